"""The convolutional SNN of scripts/train_snn.py, on the first of Fashion-MNIST's test images."""

from pathlib import Path

import numpy as np
import pytest

import bitspike as bs
from nir_graphs import run

EXPORT = Path(__file__).parents[2] / "exports" / "fashion_snn.nir"


@pytest.fixture(scope="module")
def network():
    return bs.load(EXPORT, preset="snntorch")


def first(samples, steps):
    images, labels = (array[:samples] for array in bs.load_demo()[1:])
    return np.repeat(images[:, None], steps, axis=1), labels


def test_it_has_the_spike_counts_of_snntorch(network, device):
    result = run(network, first(32, 16)[0], device)
    expected = np.load(EXPORT.with_suffix(".npz"))["counts"][:32]
    np.testing.assert_array_equal(result.outputs.sum(1), expected)
    np.testing.assert_array_equal(result.predictions, expected.argmax(1))


@pytest.mark.parametrize(
    ("design", "steps", "right"),
    [
        (bs.Fixed(8), 16, 185),
        (bs.Stochastic(64), 64, 149),
        (bs.Stochastic(16, cycles_per_step=16), 16, 171),
    ],
)
def test_it_classifies_in_integers(network, design, steps, right):
    inputs, labels = first(200, steps)
    assert bs.Simulator(network, design, inputs[:32], "cpu").run(inputs, labels).correct == right
