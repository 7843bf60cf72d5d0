"""Run the SNN of train_snn.py on Fashion-MNIST's test set under each design, beside snnTorch."""

import argparse
from pathlib import Path

import numpy as np

import bitspike as bs
from bitspike._data_files import read_array

EXPORT = Path(__file__).resolve().parents[1] / "tests" / "exports" / "fashion_snn.nir"
TRAINED_STEPS = 16
PART = 250


def designs(steps: int) -> dict[str, bs.Float | bs.Fixed | bs.Stochastic]:
    return {
        "Float()": bs.Float(),
        "Fixed(8)": bs.Fixed(8),
        "Fixed(4)": bs.Fixed(4),
        "Stochastic": bs.Stochastic(steps),
        "Stochastic, Philox": bs.Stochastic(steps, inputs=bs.Philox(1), weights=bs.Philox(2)),
    }


def spike_counts(
    design: bs.Float | bs.Fixed | bs.Stochastic, images: np.ndarray, steps: int
) -> np.ndarray:
    network = bs.load(EXPORT, preset="snntorch")
    repeated = np.broadcast_to(images[:, None], (len(images), steps, *network.input_shape))
    simulator = bs.Simulator(network, design, repeated[:256, :TRAINED_STEPS])
    results = (
        simulator.run(repeated[first : first + PART], first_sample=first)
        for first in range(0, len(images), PART)
    )
    return np.concatenate([result.outputs.sum(1) for result in results])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--steps", type=int, default=TRAINED_STEPS)
    parser.add_argument("--samples", type=int, help="only the first so many images")
    given = parser.parse_args()
    images = read_array(given.data / "t10k-images-idx3-ubyte.gz")[:, None] / np.float32(255)
    labels = read_array(given.data / "t10k-labels-idx1-ubyte.gz")
    theirs = np.load(EXPORT.with_suffix(".npz"))["counts"]
    images, labels, theirs = (each[: given.samples] for each in (images, labels, theirs))
    print(f"snnTorch, {TRAINED_STEPS} steps: {np.mean(theirs.argmax(1) == labels):.2%}")
    for name, design in designs(given.steps).items():
        ours = spike_counts(design, images, given.steps)
        print(
            f"{name}, {given.steps} steps: {np.mean(ours.argmax(1) == labels):.2%}; unlike "
            f"snnTorch in {np.sum(ours.argmax(1) != theirs.argmax(1))} predictions and "
            f"{np.sum(ours != theirs)} spike counts",
            flush=True,
        )
