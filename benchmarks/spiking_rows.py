"""The Open Neuromorphic workload and a recurrent layer: whole calls, on resident data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from time import sleep

import numpy as np

import bitspike as bs
from measure import Row, median_seconds, require_equal
from workloads import gpu_name

BATCH, STEPS, INPUT_RATE, DECAY = 16, 500, 0.1, 0.75
DESIGNS = {"Float()": bs.Float(), "Fixed(8)": bs.Fixed(8), "Stochastic(256)": bs.Stochastic(256)}


@dataclass(frozen=True)
class Workload:
    name: str
    trains: bs.Streams
    weights: np.ndarray
    feedback: np.ndarray | None

    def simulator(
        self, design: bs.Float | bs.Fixed | bs.Stochastic, tool: str, device: str
    ) -> bs.Simulator:
        layers = {"in": bs.DenseLayer(self.weights), "lif": bs.LifLayer(DECAY, preset=tool.lower())}
        path = ["input", "in", "lif"]
        if self.feedback is not None:
            layers["back"] = bs.DenseLayer(self.feedback)
            path += ["back", "lif"]
        network = bs.Network(layers, self.trains.shape[1:], edges=pairwise(path))
        return bs.Simulator(network, design, device=device, input_spikes=1)


def workload(name: str, size: int, recurrent: bool) -> Workload:
    """The inputs of a step add up to 0.3 or so, and about a tenth of the neurons fire."""
    rng, firing = np.random.default_rng(size), INPUT_RATE * size
    weights = rng.normal(0.3 / firing, 0.2 / firing**0.5, (size, size)).astype(np.float32)
    feedback = (
        rng.normal(0, 0.1 / firing**0.5, (size, size)).astype(np.float32) if recurrent else None
    )
    trains = bs.spikes.rate(np.full((BATCH, size), INPUT_RATE), STEPS, device="cpu")
    return Workload(name, trains, weights, feedback)


def peer_rows(work: Workload, device: str, fastest: dict[str, float]) -> Iterator[Row]:
    """Stops unless a peer fires as often as `Float()` does with its conventions."""
    import torch

    import spiking_peers

    if device == "gpu" and not torch.cuda.is_available():
        return
    torch.set_num_threads(bs.threads())
    on = "cuda" if device == "gpu" else "cpu"
    rates = {
        tool: work.simulator(bs.Float(), tool, device).run(work.trains).outputs.mean()
        for tool in ("snnTorch", "SpikingJelly")
    }
    raster = np.moveaxis(work.trains.bits(), -1, 0)
    for peer in spiking_peers.timings(raster, work.weights, work.feedback, DECAY, on):
        if abs(peer.rate / rates[peer.tool] - 1) > (1e-3 if peer.float32 else 1e-2):
            raise SystemExit(
                f"{peer.tool} fires at {peer.rate}, and bitspike at {rates[peer.tool]}"
            )
        if peer.float32:
            fastest[peer.tool] = min(peer.seconds, fastest.get(peer.tool, np.inf))
        name = f"{work.name} in {peer.tool}, {peer.usage}"
        yield Row(name, on, peer.seconds, None, f"{peer.rate:.2%} fire")


def rows(work: Workload, device: str) -> Iterator[Row]:
    peers: dict[str, float] = {}
    if find_spec("torch"):
        yield from peer_rows(work, device, peers)
        sleep(0.2)  # PyTorch's idle threads spin for a while.
    trains = work.trains.to(device)
    for name, design in DESIGNS.items():
        simulator = work.simulator(design, "snnTorch", device)
        run = partial(simulator.run, trains, download=False, progress=False)
        seconds, spikes = median_seconds(run), run().outputs
        if device == "gpu":
            require_equal(
                name, spikes, work.simulator(design, "snnTorch", "cpu").run(trains).outputs
            )
        remarks = [f"{spikes.mean():.2%} fire"]
        remarks += [f"{theirs / seconds:.1f}× {tool}" for tool, theirs in peers.items()]
        yield Row(f"{work.name}, `{name}`", simulator.device, seconds, None, "; ".join(remarks))


def spiking(_build: Path, _data: Path) -> Iterator[Row]:
    dense, recurrent = workload("Dense 4,096", 4096, False), workload("Recurrent 1,024", 1024, True)
    for device in ["gpu", "cpu"] if gpu_name() else ["cpu"]:
        yield from rows(dense, device)
        yield from rows(recurrent, device)
