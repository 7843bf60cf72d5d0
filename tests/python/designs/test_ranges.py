"""Ranges from calibration."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import bitspike as bs

LEVELS = bs.Levels(scale="levels")


@pytest.fixture(scope="module")
def demo():
    return bs.load_demo()


def heavy_tailed_layer(rng, inputs=256):
    network = bs.Network([bs.DenseLayer(rng.laplace(size=(16, inputs)))], inputs)
    return network, np.float32(rng.exponential(size=(200, inputs)) ** 1.5)


@pytest.mark.parametrize(
    "design",
    [
        bs.Fixed(4),
        bs.Fixed(8, accumulator_bits=14),
        bs.Stochastic(32),
        bs.Stochastic(100),
        bs.Stochastic(256, coding="bipolar"),
        bs.Stochastic(64, inputs=bs.Philox(1), weights=bs.Philox(2)),
        bs.Stochastic(1024, inputs=bs.Lfsr(5), weights=bs.Lfsr(5, seed=19)),
        bs.Stochastic(1024, adder="or"),
        bs.Stochastic(1024, adder=bs.adders.Or(n=2)),
        bs.Stochastic(1024, adder=bs.adders.Or(16, n=2)),
        bs.Stochastic(1024, adder=bs.adders.Or(n=6)),
        bs.Stochastic(1024, adder=bs.adders.Exact(9)),
    ],
    ids=repr,
)
def test_the_error_is_near_the_least_of_any_range(design, rng):
    network, x = heavy_tailed_layer(rng)
    exact = bs.Simulator(network, bs.Float()).run(x).outputs

    def error(**options):
        simulator = bs.Simulator(network, design, x, "cpu", **options)
        return np.linalg.norm(simulator.run(x).outputs - exact)

    least = min(error(ranges={"dense1": x.max() * 2 ** (step / 2)}) for step in range(-8, 7))
    assert error() < 1.25 * least
    assert error() < error(range_rule="max")


def test_or_n_needs_less_room_than_or(rng):
    network, x = heavy_tailed_layer(rng)
    designs = (bs.Stochastic(1024, adder=bs.adders.Or(n=n)) for n in (1, 2, 4))
    first, second, third = (bs.Simulator(network, each, x).ranges["dense1"] for each in designs)
    assert first > second > third


@pytest.mark.parametrize(("span", "size"), [(None, 12), ("column", 6), ("tap", 2)])
def test_an_or_by_channels_has_the_range_of_groups_of_its_size(span, size, rng):
    x = rng.exponential(size=(8, 16, 5, 5))
    network = bs.Network([bs.ConvLayer(rng.normal(size=(4, 16, 3, 2)))], x.shape[1:])
    divided, numbered, whole = (
        bs.Simulator(network, bs.Stochastic(1024, adder=adder), x).ranges
        for adder in (bs.adders.Or(span, channels=2), bs.adders.Or(size), bs.adders.Or(span))
    )
    assert divided == numbered != whole


def test_max_is_the_largest_magnitude(rng):
    network, x = heavy_tailed_layer(rng)
    assert bs.Simulator(network, bs.Fixed(4), -x, range_rule="max").ranges == {"dense1": x.max()}
    with pytest.raises(ValueError, match="range_rule must be one of 'least_error', 'max'"):
        bs.Simulator(network, bs.Fixed(4), x, range_rule="percentile")


def test_a_finer_design_clips_less(rng):
    network, x = heavy_tailed_layer(rng)
    ranges = [bs.Simulator(network, bs.Fixed(bits), x).ranges["dense1"] for bits in (3, 5, 16)]
    assert ranges[0] < ranges[1] < ranges[2] == x.max()


def test_a_channel_that_hardly_matters_does_not_set_the_range(rng):
    x = np.float32(rng.random((50, 2, 4, 4)) * np.reshape([1, 1000], (2, 1, 1)))
    depthwise = bs.ConvLayer(np.ones((2, 1, 1, 1)), groups=2)
    network = bs.Network([depthwise, bs.BatchNormLayer([0, 0], [1, 1], [1, 1e-6])], (2, 4, 4))
    assert 0.9 < bs.Simulator(network, bs.Fixed(8), x).ranges["conv1"] < 1.5


@pytest.mark.parametrize("design", [bs.Fixed(4), bs.Stochastic(24)], ids=repr)
def test_ranges_are_the_same_on_any_device_and_in_any_batches(design, demo, device, set_threads):
    network, images = demo[0], demo[1][:40]
    expected = bs.Simulator(network, design, images, "cpu:scalar").ranges
    set_threads(3)
    for samples in images, iter(np.split(images[::-1], [1, 1, 30])):
        assert bs.Simulator(network, design, samples, device).ranges == expected


def test_calibration_holds_one_batch_at_a_time(rng):
    network, x = heavy_tailed_layer(rng, 2048)
    repeated = np.broadcast_to(x[:1], (20_000, 2048))
    for samples in (x + 0 for _ in range(100)), repeated:
        tracemalloc.start()
        bs.Simulator(network, bs.Fixed(), samples, "cpu")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < repeated.nbytes / 4


@pytest.mark.parametrize(("length", "right"), [(16, 895), (32, 913), (50, 909), (64, 916)])
def test_the_demo_keeps_its_accuracy(length, right, demo):
    network, images, labels = demo
    simulator = bs.Simulator(network, bs.Stochastic(length), images[:256])
    assert simulator.run(images, labels).correct == right


def test_the_old_defaults_give_the_old_numbers(demo):
    network, images, labels = demo
    design = bs.Stochastic(256, inputs=bs.Sobol(1), weights=bs.Sobol(2))
    result = bs.Simulator(network, design, images[:256], range_rule="max").run(
        images, labels, record={"dense1": "counts"}
    )
    assert result.correct == 910
    assert result.records["dense1"].counts[0, :4].tolist() == [-577, -818, -375, -547]


@pytest.mark.parametrize(
    ("coding", "zero", "one"), [("split-unipolar", 0, 64), ("bipolar", 32, 32)]
)
def test_given_levels_are_calibrated_as_what_they_stand_for(coding, zero, one, rng):
    x, w = (rng.integers(-32, 33, shape) / 32 for shape in [(9, 2, 4, 4), (3, 2, 3, 3)])
    plain = bs.Stochastic(64, coding=coding)
    own = replace(plain, input_levels=LEVELS, weight_levels=LEVELS)

    def network(weights):
        last = bs.DenseLayer(np.ones((1, 48)))
        return bs.Network([bs.ConvLayer(weights, pads=1), bs.FlattenLayer(), last], (2, 4, 4))

    expected = bs.Simulator(network(w), plain, x).ranges["dense1"]
    given = replace(plain, layers={"conv1": own})
    found = bs.Simulator(network(zero + one * w), given, zero + one * x).ranges
    assert found == {"dense1": expected}


def test_streams_need_no_range_and_can_calibrate(rng):
    x, w = rng.integers(0, 17, (5, 4)) / 32, rng.integers(-16, 17, (3, 4)) / 16
    inputs = bs.encode(x, 64, bs.Sobol(1))
    given = bs.Stochastic(64, weights=bs.encode(w, 64, bs.Sobol(2), "split-unipolar"))
    alone = bs.Simulator(bs.Network([bs.DenseLayer(np.zeros((3, 4)))], 4), given)
    for simulator in alone, pickle.loads(pickle.dumps(alone)):
        np.testing.assert_allclose(simulator.run(inputs).outputs, x @ w.T, atol=0.06)
        with pytest.raises(ValueError, match=r"needs an input range.* dense1"):
            simulator.run(x)

    chain = bs.Network([bs.DenseLayer(np.zeros((3, 4))), bs.DenseLayer(np.eye(3))], 4)
    design = bs.Stochastic(64, layers={"dense1": given})
    ranges = bs.Simulator(chain, design, inputs, range_rule="max").ranges
    assert ranges == {"dense1": 1, "dense2": abs(x @ w.T).max()}
