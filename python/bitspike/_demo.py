"""A small CNN on Fashion-MNIST, in float and as bitstreams."""

import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ._bitstream.devices import chosen
from ._design.designs import Design, Float, Stochastic
from ._load import load
from ._network import Network
from ._run.simulator import Simulator
from ._trace.verify import verify

_DATA = Path(__file__).parent / "demo_data"
_LENGTHS = (16, 32, 64, 256, 1024)
_CALIBRATION_IMAGES = 256
_TRACED_IMAGES = 16


def load_demo() -> tuple[Network, NDArray[np.float32], NDArray[np.uint8]]:
    """Return a small trained CNN, 1,000 test images with pixels from 0 to 1, and their labels.

    The images are from Fashion-MNIST (Zalando Research, MIT licence). All come with the package.

    >>> net, images, labels = bs.load_demo()
    >>> images.shape, bs.Simulator(net, bs.Float()).run(images, labels).accuracy
    ((1000, 1, 28, 28), 0.917)
    """
    with np.load(_DATA / "fashion_test.npz") as arrays:
        return load(_DATA / "fashion_cnn.h5"), arrays["images"] / np.float32(255), arrays["labels"]


def run_demo(device: str) -> bool:
    """Print the table, and return whether the trace replays to the same bits."""
    found = chosen(device)
    network, images, labels = load_demo()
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
