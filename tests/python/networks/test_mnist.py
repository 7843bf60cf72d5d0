"""The ONNX model zoo's MNIST network, on the whole test set."""

import numpy as np
import pytest

import bitspike as bs
from bitspike._data_files import read_array
from reference import assert_same_bits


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
    [
        (bs.Float(), [9890]),
        (bs.Fixed(8), range(9870, 10001)),
        (bs.Stochastic(1024), range(9870, 10001)),
    ],
    ids=repr,
)
def test_accuracy_and_the_same_bits_everywhere(mnist, design, right, set_threads):
    network, images, labels = mnist
    whole = bs.Simulator(network, design, images[:256], "cpu").run(images, labels)
    assert whole.correct in right
    set_threads(3)
    for device in bs.devices():
        simulator = bs.Simulator(network, design, images[:256], device)
        first = 9900 if device.name == "cpu:scalar" else 0
        for rows in (slice(first, 9963), slice(9963, 9999), slice(9999, None)):
            assert_same_bits(simulator.run(images[rows]).outputs, whole.outputs[rows])


@pytest.mark.parametrize(
    ("length", "accuracy"), [(16, 0.958), (32, 0.983), (64, 0.987), (256, 0.989)]
)
def test_accuracy_at_short_lengths_is_that_of_a_table_model(mnist, length, accuracy):
    network, images, labels = mnist
    design = bs.Stochastic(length, inputs=bs.Sobol(1), weights=bs.Sobol(2))
    result = bs.Simulator(network, design, images[:256], range_rule="max").run(images, labels)
    assert result.accuracy == pytest.approx(accuracy, abs=0.004)


@pytest.mark.parametrize("length", [16, 32, 64, 256])
def test_the_defaults_stay_within_a_point_of_float_at_short_lengths(mnist, length):
    network, images, labels = mnist
    result = bs.Simulator(network, bs.Stochastic(length), images[:256]).run(images, labels)
    assert result.correct >= 9890 - 100
