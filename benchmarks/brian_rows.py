"""A second of the CUBA and COBA networks beside Brian2: whole calls, with every spike kept."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import bitspike as bs
import brian_networks as networks
from measure import Row, median_seconds, pace, require_equal
from workloads import gpu_name

NEURONS, STEPS = 4000, 10_000
SILENCE = np.zeros((1, NEURONS), np.float32)
WAYS = {
    "one input, `Float()`": (networks.with_one_input, bs.Float()),
    "one input, `Fixed(8)`": (networks.with_one_input, bs.Fixed(8)),
    "two inputs, `Float()`": (networks.with_two_inputs, bs.Float()),
}


def timed(simulator: bs.Simulator) -> tuple[float, np.ndarray]:
    latest = {}

    def run() -> None:
        latest["spikes"] = simulator.run(SILENCE, steps=STEPS, progress=False).outputs

    return median_seconds(run), latest["spikes"][0] > 0


def rows(circuit: networks.Circuit, folder: Path) -> Iterator[Row]:
    peers = {}
    for target in ("cython", "cpp_standalone") if find_spec("brian2") else ():
        import brian_peer

        peer = peers[target] = brian_peer.simulate(circuit, STEPS, target, folder, pace.calls)
        remark = (
            f"{networks.hertz(peer.raster):.2f} Hz; "
            f"{peer.preparing_seconds:.1f} s more to build, and to compile what is not cached"
        )
        yield Row(f"{circuit.name} in Brian2, {target}", "cpu", peer.seconds, None, remark)
    rasters = {}
    for device in ["cpu", "gpu"] if gpu_name() else ["cpu"]:
        for way, (build, design) in WAYS.items():
            work = f"{circuit.name}, {way}"
            simulator = bs.Simulator(build(circuit), design, SILENCE, device, calibration_steps=100)
            seconds, raster = timed(simulator)
            require_equal(work, raster, rasters.setdefault(way, raster))
            # Without Brian2, each way is still held to the first.
            expected = peers["cpp_standalone"].raster if peers else next(iter(rasters.values()))
            networks.require_alike(work, raster, expected, design == bs.Float())
            remarks = [f"{networks.hertz(raster):.2f} Hz"]
            if peers:
                alike = networks.steps_alike(raster, expected)
                remarks.append(f"Brian2's spikes for {alike:,} steps")
            remarks += [f"{peer.seconds / seconds:.2f}× {name}" for name, peer in peers.items()]
            yield Row(work, simulator.device, seconds, None, "; ".join(remarks))


def brian(build: Path, _data: Path) -> Iterator[Row]:
    for name in networks.WEIGHTS:
        yield from rows(networks.random_circuit(name, NEURONS), build / "brian")
