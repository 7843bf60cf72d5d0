"""A LIF that is written as equations, beside `LifLayer`: alone, and in the spiking workloads."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import bitspike as bs
from measure import Row, median_seconds
from spiking_rows import BATCH, DECAY, STEPS, workload
from workloads import gpu_name

LIF = bs.NeuronLayer(
    "v = decay * v + x", "v > 1", "v = 0", state={"v": 0}, parameters={"decay": DECAY}
)
DESIGNS = {"Float()": bs.Float(), "Fixed(8)": bs.Fixed(8)}


def compared(name: str, network: bs.Network, inputs: object, device: str) -> Iterator[Row]:
    """The layer "lif" is replaced."""
    spikes = 1 if isinstance(inputs, bs.Streams) else None
    for title, design in DESIGNS.items():
        seconds, rates = [], []
        for neurons in bs.LifLayer(DECAY), LIF:
            own = bs.Network(
                network.layers | {"lif": neurons}, network.input_shape, edges=network.edges
            )
            ranges = {"lif": 1} if neurons is LIF and not spikes else {}
            simulator = bs.Simulator(own, design, device=device, ranges=ranges, input_spikes=spikes)
            run = partial(simulator.run, inputs, download=False, progress=False)
            rates.append(run().outputs.mean())
            seconds.append(median_seconds(run))
        if abs(rates[1] / rates[0] - 1) > 0.01:
            raise SystemExit(
                f"{name}: the equations fire at {rates[1]}, and LifLayer at {rates[0]}"
            )
        remark = f"{seconds[1] / seconds[0]:.2f}× the time of `LifLayer`"
        yield Row(f"{name}, `{title}`", simulator.device, seconds[1], None, remark)


def equations(_build: Path, _data: Path) -> Iterator[Row]:
    currents = np.random.default_rng(0).random((BATCH, STEPS, 4096), np.float32) * 0.6
    alone = bs.Network({"lif": LIF}, 4096)
    works = workload("Dense 4,096", 4096, False), workload("Recurrent 1,024", 1024, True)
    for device in ["gpu", "cpu"] if gpu_name() else ["cpu"]:
        yield from compared("4,096 neurons alone", alone, bs.DeviceArray(currents, device), device)
        for work in works:
            network = work.simulator(bs.Float(), "snnTorch", device).network
            yield from compared(work.name, network, work.trains.to(device), device)
