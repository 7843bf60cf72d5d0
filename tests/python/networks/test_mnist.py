"""The ONNX model zoo's MNIST network, on the whole test set."""

import numpy as np
import pytest

import bitspike as bs
from bitspike._data_files import read_array
from reference import assert_same_bits, assert_same_signals, run_quantised


@pytest.fixture(scope="module")
def mnist(outside_data):
    folder = outside_data / "mnist"
    images = read_array(folder / "t10k-images-idx3-ubyte.gz")[:, None] / np.float32(255)
    return (
        bs.load(folder / "mnist-8.onnx"),
        images,
        read_array(folder / "t10k-labels-idx1-ubyte.gz"),
    )


@pytest.mark.parametrize(
    ("design", "right"),
    [(bs.Float(), 9890), (bs.Fixed(8), 9890), (bs.Stochastic(1024), 9893)],
    ids=repr,
)
def test_accuracy_and_the_same_bits_everywhere(mnist, design, right, set_threads):
    network, images, labels = mnist
    whole = bs.Simulator(network, design, images[:256], "cpu").run(images, labels)
    assert whole.correct == right
    set_threads(3)
    for device in bs.devices():
        simulator = bs.Simulator(network, design, images[:256], device)
        first = 9900 if device.name == "cpu:scalar" else 0
        for rows in (slice(first, 9963), slice(9963, 9999), slice(9999, None)):
            assert_same_bits(simulator.run(images[rows]).outputs, whole.outputs[rows])


@pytest.mark.parametrize(("length", "right"), [(16, 9872), (32, 9887), (64, 9890), (256, 9892)])
def test_accuracy_at_short_lengths(mnist, length, right):
    network, images, labels = mnist
    simulator = bs.Simulator(network, bs.Stochastic(length), images[:256])
    assert simulator.run(images, labels).correct == right


@pytest.mark.parametrize("design", [bs.Fixed(8), bs.Stochastic(16), bs.Stochastic(256)], ids=repr)
def test_every_signal_is_that_of_the_numpy_model(mnist, design):
    network, images, _ = mnist
    simulator = bs.Simulator(network, design, images[:256])
    result = simulator.run(images[:4], record=network.names)
    assert_same_signals(result, run_quantised(simulator, images[:4]))
