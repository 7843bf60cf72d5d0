"""Inputs on another scale than the calibration data are warned of."""

import pickle

import numpy as np
import pytest

import bitspike as bs

NETWORK, IMAGES, _ = bs.load_demo()
SHARES = IMAGES[:16]
BYTES = np.uint8(SHARES * 255)


def warnings_of(simulator, inputs):
    with pytest.warns(UserWarning) as caught:
        simulator.run(inputs)
    return [str(each.message) for each in caught]


@pytest.mark.parametrize("design", [bs.Fixed(8), bs.Stochastic(64)], ids=repr)
def test_bytes_beside_shares(design):
    for_bytes = bs.Simulator(NETWORK, design, BYTES)
    for simulator in for_bytes, pickle.loads(pickle.dumps(for_bytes)):
        for inputs in SHARES, iter(np.split(SHARES, 4)):
            (said,) = warnings_of(simulator, inputs)
            assert said.startswith("the inputs use almost none of their range")
    (said,) = warnings_of(bs.Simulator(NETWORK, design, SHARES), BYTES)
    assert said.startswith("most inputs are far beyond their range")


def test_behind_a_normalisation():
    layers = [bs.BatchNormLayer([128], [64**2], [1], [0], 1e-3), *NETWORK.layers.values()]
    simulator = bs.Simulator(bs.Network(layers, NETWORK.input_shape), bs.Fixed(8), BYTES)
    assert "almost none of their range" in warnings_of(simulator, SHARES)[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("design", [bs.Float(), bs.Fixed(4), bs.Stochastic(256, adder="or")])
def test_inputs_that_fit_are_not_warned_of(design):
    simulator = bs.Simulator(NETWORK, design, SHARES)
    one_dark_batch = iter([SHARES[:1] / 255, SHARES[1:4]])
    for inputs in SHARES[:2] / 8, SHARES[:2] * 4, SHARES[:2] * 0, one_dark_batch:
        assert np.isfinite(simulator.run(inputs).outputs).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("padding", [0, 1, -999, np.nan])
def test_padding_neither_causes_a_warning_nor_hides_one(padding):
    network = bs.Network([bs.DenseLayer([[1, 1]]), bs.LifLayer()], input_shape=(2,))
    simulator = bs.Simulator(network, bs.Fixed(8), ranges={"dense1": 1})

    def run(value):
        inputs = np.full((2, 2000, 2), padding, np.float32)
        inputs[0, :2] = inputs[1, :3] = value
        simulator.run(inputs, durations=[2, 3])

    run(0.5)
    run(0)
    with pytest.warns(UserWarning, match="almost none of their range"):
        run(0.5 / 255)
    with pytest.warns(UserWarning, match="far beyond their range"):
        run(0.5 * 255)


@pytest.mark.filterwarnings("error")
def test_an_outlier_that_the_range_clips_is_no_other_scale(rng):
    samples = rng.random((2000, 16))
    samples[0, 0] = 50
    network = bs.Network([bs.DenseLayer(np.ones((1, 16)))], 16)
    simulator = bs.Simulator(network, bs.Fixed(4), samples)
    assert simulator.ranges["dense1"] < 32
    assert simulator.run(samples[1:]).clipping["dense1"].clipped == 0
