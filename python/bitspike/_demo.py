"""A small CNN on Fashion-MNIST, in float and as bitstreams."""

import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ._designs import Design, Float, Stochastic
from ._devices import chosen
from ._load import load
from ._network import Network
from ._simulator import Simulator
from ._verify import verify

_DATA = Path(__file__).parent / "demo_data"
_LENGTHS = (16, 32, 64, 256, 1024)
_CALIBRATION_IMAGES = 256
_TRACED_IMAGES = 16


def demo_network() -> Network:
    return load(_DATA / "fashion_cnn.h5")


def demo_images() -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
    with np.load(_DATA / "fashion_test.npz") as arrays:
        return arrays["images"] / np.float32(255), arrays["labels"]


def run_demo(device: str) -> bool:
    """Print the table, and return whether the trace replays to the same bits."""
    found = chosen(device)
    network = demo_network()
    images, labels = demo_images()
    print(f"A small CNN on {len(images):,} Fashion-MNIST test images (Zalando Research, MIT)")
    print(f"Device: {found.name} ({found.description})\n")
    print(f"{'design':<26}{'accuracy':>9}{'time':>12}")

    designs: dict[str, Design] = {f"Stochastic(length={n})": Stochastic(n) for n in _LENGTHS}
    for name, design in {"Float()": Float(), **designs}.items():
        simulator = Simulator(network, design, images[:_CALIBRATION_IMAGES], found.name)
        start = time.perf_counter()
        accuracy = simulator.run(images, labels).accuracy
        print(f"{name:<26}{accuracy:>9.1%}{1e3 * (time.perf_counter() - start):>9.1f} ms")

    second = "cpu" if found.name == "cpu:scalar" else "cpu:scalar"
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "demo.h5"
        simulator.run(images[:_TRACED_IMAGES], record=network.names, trace=trace)
        replay = verify(trace, second, progress=False)
    print(f"\nA trace of every layer at length {_LENGTHS[-1]}, replayed: {replay.message}")
    return replay.ok
