"""A range for each channel of a layer's input."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import bitspike as bs
from bitspike._run.layer_runner import LayerRunner
from reference import assert_same_bits

BY_CHANNEL = bs.Stochastic(64, input_levels=bs.Levels(scale="channel"))
SIZES = np.geomspace(1, 1 / 100, 8)


def error_of(simulator, x):
    exact = bs.Simulator(simulator.network, bs.Float()).run(x).outputs
    return np.linalg.norm(simulator.run(x).outputs - exact)


@pytest.fixture
def uneven(rng):
    """Its depthwise layer has two filters a channel, which are as large as that is faint."""
    first = bs.ConvLayer(rng.uniform(0.2, 1, (8, 2, 1, 1)) * SIZES[:, None, None, None])
    weights = rng.uniform(-1, 1, (16, 1, 2, 2)) / SIZES.repeat(2)[:, None, None, None]
    layers = [first, bs.ReluLayer(), bs.ConvLayer(weights, groups=8)]
    return bs.Network(layers, (2, 3, 3)), rng.random((40, 2, 3, 3), np.float32)


@pytest.mark.parametrize("groups", [1, 2, 4])
def test_they_are_gains_of_the_inputs_that_the_weights_undo(groups, device, rng, tmp_path):
    ranges, x = np.array([4, 0.5, 2, 0.125]), rng.normal(size=(3, 4, 5, 6)).astype(np.float32)
    weights, gains = rng.normal(size=(8, 4 // groups, 3, 2)), 4 / ranges

    def simulator(weights, design, ranges):
        network = bs.Network([bs.ConvLayer(weights, pads=1, groups=groups)], x.shape[1:])
        return bs.Simulator(network, design, ranges={"conv1": ranges}, device=device)

    undone = weights / gains.reshape(groups, -1).repeat(8 // groups, 0)[..., None, None]
    expected = simulator(undone, bs.Stochastic(64), 4).run(x * gains[:, None, None]).outputs
    own = simulator(weights, BY_CHANNEL, ranges)
    assert_same_bits(own.run(x, trace=tmp_path / "run.h5").outputs, expected)
    assert own.ranges == bs.Trace(tmp_path / "run.h5").ranges == {"conv1": tuple(ranges)}
    assert bs.verify(tmp_path / "run.h5", "cpu").ok
    assert_same_bits(pickle.loads(pickle.dumps(own)).run(x).outputs, expected)


@pytest.mark.parametrize("groups", [4, 8])
def test_calibration_gives_faint_channels_their_bits(groups, rng):
    x = rng.uniform(0, 1, (20, 8, 6, 6)) * SIZES[:, None, None]
    weights = rng.normal(size=(8, 8 // groups, 3, 3)) / SIZES[:, None, None, None]
    network = bs.Network([bs.ConvLayer(weights, groups=groups)], x.shape[1:])
    one, each = (
        bs.Simulator(network, design, x, range_rule="max")
        for design in (bs.Stochastic(64), BY_CHANNEL)
    )
    seen = x.max((0, 2, 3))
    mixed, lone = np.minimum(np.sqrt(2.5 * seen * x.max()), x.max()), seen**0.75 * x.max() ** 0.25
    np.testing.assert_allclose(each.ranges["conv1"], lone if groups == 8 else mixed, rtol=1e-6)
    assert error_of(each, x) < error_of(one, x) / 2


@pytest.mark.parametrize("design", [bs.Fixed(6), bs.Stochastic(64)], ids=str)
def test_an_uneven_depthwise_layer_gets_them_by_default(design, uneven, device, tmp_path):
    network, x = uneven
    usual = bs.Simulator(network, design, x, device)
    asked = replace(design, layers={"conv2": replace(design, input_levels=BY_CHANNEL.input_levels)})
    expected = bs.Simulator(network, asked, x, "cpu:scalar").run(x).outputs
    assert_same_bits(usual.run(x, trace=tmp_path / "run.h5").outputs, expected)
    assert bs.verify(tmp_path / "run.h5", device).ok
    assert bs.Trace(tmp_path / "run.h5").ranges == usual.ranges
    assert_same_bits(pickle.loads(pickle.dumps(usual)).run(x).outputs, expected)
    for one in (
        bs.Simulator(network, design, x, range_rule="max"),
        bs.Simulator(network, design, x, ranges={"conv2": max(usual.ranges["conv2"])}),
        bs.Simulator(network, replace(design, input_levels=bs.Levels(scale="tensor")), x),
    ):
        assert isinstance(one.ranges["conv2"], float) and error_of(usual, x) < error_of(one, x) / 2


def test_channels_that_are_only_quiet_keep_one_range(uneven, rng):
    network, x = uneven
    layers = network.layers
    layers["conv1"] = bs.ConvLayer(np.repeat([1] * 5 + [0.01] * 3, 2).reshape(8, 2, 1, 1))
    layers["conv2"] = bs.ConvLayer(rng.uniform(0.8, 1, (16, 1, 2, 2)), groups=8)
    simulator = bs.Simulator(bs.Network(layers, network.input_shape), bs.Fixed(6), x)
    assert isinstance(simulator.ranges["conv2"], float)


@pytest.mark.parametrize(
    "design",
    [
        bs.Stochastic(16, streaming=True),
        bs.Fixed(6, weight_levels=bs.Levels(scale="tensor")),
        bs.Fixed(6, input_levels=bs.Levels(scale="power_of_two")),
    ],
    ids=["streams", "one scale for the weights", "one for the inputs"],
)
def test_designs_that_cannot_undo_them_keep_one_range(design, uneven):
    network, x = uneven
    assert isinstance(bs.Simulator(network, design, x).ranges["conv2"], float)
    ranges = bs.Simulator(network, bs.Fixed(8), x).ranges
    assert bs.Simulator(network, design, ranges=ranges).ranges["conv2"] == max(ranges["conv2"])


def test_a_first_layer_that_is_given_them_refuses_streams():
    network = bs.Network([bs.ConvLayer(np.ones((2, 1, 1, 1)), groups=2)], (2, 1, 1))
    simulator = bs.Simulator(network, bs.Stochastic(8), ranges={"conv1": (1, 0.125)})
    assert simulator.run([[[[0.5]], [[1 / 64]]]]).outputs.ravel().tolist() == [0.5, 1 / 64]
    with pytest.raises(ValueError, match="streams, which have one range"):
        simulator.run(bs.Streams.from_bits(np.ones((1, 2, 1, 1, 8), bool)))


@pytest.mark.parametrize(
    ("design", "message"),
    [
        (bs.Fixed(6), "'conv2' has ranges by channel"),
        (BY_CHANNEL, "'conv1' has ranges by channel"),
        (bs.Stochastic(16, streaming=True), "'conv1' passes streams"),
    ],
    ids=["by default", "asked for", "streams"],
)
def test_such_a_layer_cannot_run_alone(design, message, uneven):
    with pytest.raises(ValueError, match=message):
        LayerRunner(bs.Simulator(uneven[0], design, uneven[1]))


def test_lengths_are_found_with_the_default_ones(uneven):
    network, x = uneven
    labels = bs.Simulator(network, bs.Float()).run(x).predictions
    simulator = bs.Simulator(network, bs.Stochastic(256), x)
    found = bs.find_lengths(
        simulator, x[:20], labels[:20], check_inputs=x[20:], check_labels=labels[20:], loss=0.5
    )
    assert found.work < 1 and found.ranges == simulator.ranges


@pytest.mark.filterwarnings("ignore:.* beyond what a stream holds")
@pytest.mark.parametrize("design", [bs.Fixed(4), bs.Stochastic.geo(32)], ids=["fixed", "geo"])
def test_tune_puts_a_gain_on_each_edge(design, uneven):
    (network, x), edges = uneven, [("input", "a"), ("input", "b"), ("a", "dw"), ("b", "dw")]
    first, _, last = network.layers.values()
    joined = bs.Network({"a": first, "b": first, "dw": last}, network.input_shape, edges=edges)
    tuned = bs.tune(joined, design, x)
    assert {"dw.input_gain", "dw.input_gain_"} <= set(tuned.network.names)
    exact = bs.Simulator(joined, bs.Float()).run(x).outputs
    usual = bs.Simulator(joined, design, x)
    errors = [np.linalg.norm(own.run(x).outputs - exact) for own in (tuned, usual)]
    assert errors[0] < errors[1]


def test_the_default_ones_are_diagnosed_and_built(uneven, tmp_path):
    network, x = uneven
    simulator = bs.Simulator(network, bs.Fixed(6), x, "cpu")
    assert bs.diagnose(simulator, x)["own_error"].max() < 0.1
    exact = bs.Simulator(network, bs.Float(), ranges=simulator.ranges)
    assert error_of(exact, x) == 0
    assert bs.hardware.estimate(simulator, x).area["conv2"] > 0
    bs.hardware.write_verilog(simulator, tmp_path)
    assert bs.hardware.cosimulate(simulator, tmp_path, x[:1]).ok


@pytest.mark.parametrize("are_given", [False, True])
def test_tune_keeps_what_the_default_ones_gain(are_given, uneven):
    network, x = uneven
    usual = bs.Simulator(network, bs.Fixed(4), x)
    given = {"conv2": usual.ranges["conv2"]} if are_given else {}
    tuned = bs.tune(network, bs.Fixed(4), x, ranges=given)
    assert tuned.ranges == tuned.ranges | given
    assert error_of(tuned, x) <= error_of(usual, x) * (1 if are_given else 0.9)
    assert ("conv2.input_gain" in tuned.network.names) != are_given


@pytest.mark.parametrize("tune", [False, True])
def test_training_learns_one_range(tune, uneven):
    model = bs.torch.convert(uneven[0], bs.Fixed(6), uneven[1], tune=tune)
    assert isinstance(model.simulator().ranges["conv2"], float)
    with pytest.raises(ValueError, match="'conv2': ranges by channel are not learnt"):
        bs.torch.convert(uneven[0], bs.Fixed(6), ranges={"conv1": 1, "conv2": [1] * 8})


@pytest.mark.parametrize(
    ("design", "ranges", "message"),
    [
        (BY_CHANNEL, [1, 2], "has 3 channels, not 2"),
        (BY_CHANNEL, [1, 0, 2], "positive"),
        (bs.Stochastic(64), [1, 2, 3], "has one range, since"),
    ],
)
def test_wrong_ranges_are_refused(design, ranges, message):
    with pytest.raises(ValueError, match=message):
        bs.Simulator(
            bs.Network([bs.DenseLayer([[1, 2, 3]])], (3,)), design, ranges={"dense1": ranges}
        )
