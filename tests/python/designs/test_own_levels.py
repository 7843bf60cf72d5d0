"""A network that is quantised already keeps its levels, or is told that it does not."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits


def levelled(rng, low, high, *shape):
    """Weights with a unit for each filter, as arguments of a layer."""
    unit = rng.uniform(0.5, 1, shape[0]).astype(np.float32) / high
    levels = rng.integers(low, high + 1, shape).astype(np.float32)
    levels.flat[:2] = low, high
    return {"weights": (levels.T * unit).T, "bias": rng.normal(size=shape[0]), "unit": unit}


@pytest.fixture
def network(rng):
    chain = {
        "bytes": bs.QuantiseLayer(0.021, 0, 255, zero_point=114),
        "conv": bs.ConvLayer(**levelled(rng, -127, 127, 4, 2, 3, 3), pads=1),
        "relu": bs.ReluLayer(),
        "unsigned": bs.QuantiseLayer(0.023, 0, 255),
        "pool": bs.MaxPoolLayer(2),
        "mix": bs.ConvLayer(**levelled(rng, -8, 7, 3, 4, 1, 1)),
        "norm": bs.BatchNormLayer([0, 1, 2], [3, 2, 1], [1, -1, 0.5]),
        "nibbles": bs.QuantiseLayer(0.37, -8, 7),
        "flatten": bs.FlattenLayer(),
        "dense": bs.DenseLayer(**levelled(rng, -1, 1, 3, 12)),
    }
    return bs.Network(chain, (2, 4, 4))


@pytest.fixture
def inputs(rng):
    return rng.normal(size=(5, 2, 4, 4)).astype(np.float32)


def in_float(network, inputs, **options):
    return bs.Simulator(network, bs.Float()).run(inputs, **options)


def test_fixed_has_the_levels_of_float_and_stays_in_integers(network, inputs, device):
    simulator = bs.Simulator(network, bs.Fixed(8), device=device)
    result, real = (
        each(inputs, record=network.names)
        for each in (simulator.run, bs.Simulator(network, bs.Float()).run)
    )
    for name, source, scale in ("conv", "bytes", 0.021), ("mix", "pool", 0.023):
        expected = np.rint(real.records[source].output / scale)
        np.testing.assert_array_equal(result.records[name].levels, expected)
    assert result.records["mix"].levels.max() > 127
    assert "".join(result.records[name].output.dtype.kind for name in network.names) == "iiiiiffiif"
    np.testing.assert_allclose(result.outputs, real.outputs, atol=1e-5)
    assert simulator.ranges == {}
    assert "the network's input levels -114 to 141" in str(simulator)
    assert all(clipped == 0 for clipped, _ in result.clipping.values())


@pytest.mark.parametrize(
    ("design", "factor"),
    [
        (bs.Stochastic(256), 1),
        (bs.Stochastic(1000), 4),
        (bs.Stochastic(512, coding="bipolar"), 1),
        (bs.Stochastic(256, multiplier="counter"), 1),
    ],
    ids=repr,
)
def test_streams_hold_the_levels_times_a_power_of_two(network, inputs, design, factor):
    simulator, zero = bs.Simulator(network, design), 256 * (design.coding == "bipolar")
    levels = simulator.run(inputs, record="conv").records["conv"].levels
    expected = np.rint(in_float(network, inputs, record="bytes").records["bytes"].output / 0.021)
    np.testing.assert_array_equal(levels - zero, factor * expected)
    if design.length == 256:
        ones = simulator.weight_streams("conv").bits().sum(-1, dtype=int)
        layer = network.layers["conv"]
        np.testing.assert_array_equal(
            ones[0] - ones[1], 2 * np.rint(layer.weights.T / layer.unit).T
        )


BETWEEN = {
    "mean": [bs.AvgPoolLayer(3, stride=1, pads=1, count_include_pad=True)],
    "sum": [bs.SumPoolLayer(2), bs.ReluLayer()],
    "moved": [bs.TransposeLayer((0, 2, 1)), bs.PadLayer((0, 1, 0), (0, 0, 2))],
    "scaled": [bs.ElementwiseLayer("multiply", -1.7), bs.MeanLayer((1, 2))],
    "shifted": [bs.ElementwiseLayer("subtract", 0.75, constant_first=True)],
    "rounded up": [
        bs.ElementwiseLayer("divide", 3),
        bs.QuantiseLayer(0.25, -99, 99, rounding="ceil"),
    ],
}


@pytest.mark.parametrize("between", BETWEEN)
def test_levels_are_known_through_what_keeps_them_whole(rng, inputs, between):
    conv = bs.ConvLayer(**levelled(rng, -7, 7, 3, 2, 1, 1))
    network = bs.Network([bs.QuantiseLayer(0.25, -8, 7), *BETWEEN[between], conv], (2, 4, 4))
    inputs = np.concatenate([inputs, 9 + inputs, inputs - 9])
    outputs = bs.Simulator(network, bs.Fixed(8)).run(inputs).outputs
    np.testing.assert_allclose(outputs, in_float(network, inputs).outputs, atol=1e-5)


def test_a_quantiser_rounds_the_mean_and_not_its_terms(rng, inputs):
    layers = [
        bs.QuantiseLayer(0.1, -30, 30),
        bs.ConvLayer(**levelled(rng, -7, 7, 9, 2, 1, 1)),
        bs.AvgPoolLayer(2),
        bs.QuantiseLayer(0.5, -30, 30),
    ]
    network = bs.Network(layers, (2, 4, 4))
    outputs = bs.Simulator(network, bs.Fixed(8)).run(inputs).outputs
    np.testing.assert_array_equal(outputs, in_float(network, inputs).outputs)


@pytest.mark.parametrize(("other_scale", "refusal"), [(0.3, None), (0.2, "different scales")])
def test_branches_that_are_laid_side_by_side_need_one_scale(rng, other_scale, refusal):
    layers = {
        "a": bs.QuantiseLayer(0.3, 0, 3),
        "b": bs.QuantiseLayer(other_scale, -4, 0),
        "both": bs.ConcatLayer(0),
        "dense": bs.DenseLayer(**levelled(rng, -1, 1, 2, 6)),
    }
    edges = [("input", "a"), ("input", "b"), ("a", "both"), ("b", "both"), ("both", "dense")]
    network, inputs = bs.Network(layers, (3,), edges=edges), rng.normal(size=(9, 3))
    if refusal:
        with pytest.raises(ValueError, match=f"layer 'dense'.*{refusal}"):
            bs.Simulator(network, bs.Fixed(3), inputs)
    else:
        outputs = bs.Simulator(network, bs.Fixed(3)).run(inputs).outputs
        np.testing.assert_allclose(outputs, in_float(network, inputs).outputs, atol=1e-6)


@pytest.mark.parametrize(
    ("design", "options", "message"),
    [
        (bs.Fixed(7), {}, "'conv': its inputs have the levels -114 to 141, which take 8 bits"),
        (bs.Fixed(8, weight_bits=7), {}, "'conv': its weights have the levels .* more weight_bits"),
        (bs.Fixed(8), {"ranges": {"conv": 2}}, "'conv' takes the levels .* no use for a range"),
        (bs.Stochastic(256, fold_batch_norm=True), {}, "'mix': a batch norm cannot be folded"),
        (bs.Stochastic(256, streaming=True), {}, "nibbles"),
    ],
)
def test_what_cannot_keep_the_levels_is_refused(network, inputs, design, options, message):
    with pytest.raises(ValueError, match=message):
        bs.Simulator(network, design, inputs, **options)


ANEW = bs.Levels(scale="tensor")


@pytest.mark.parametrize(
    ("design", "message"),
    [
        (bs.Stochastic(64), "inputs of 'conv', 'mix'; the weights of 'conv'. .* factor of 4 in"),
        (bs.Stochastic(256, coding="bipolar"), "own: the inputs of 'conv', 'mix'. .* factor of 2"),
        (bs.Fixed(8, weight_levels=ANEW), "own: the weights of 'conv', 'mix', 'dense'$"),
        (bs.Fixed(8, layers={"mix": bs.Fixed(6, input_levels=ANEW)}), "own: the inputs of 'mix'$"),
        (bs.Fixed(8, input_levels=bs.Levels(scale="channel")), "inputs of .*; the weights of"),
        (bs.Fixed.loihi(), "own: the weights of"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*on Loihi")
def test_quantising_again_is_said(network, inputs, design, message):
    with pytest.warns(UserWarning, match=f"quantises again.*{message}"):
        simulator = bs.Simulator(network, design, inputs)
    assert np.isfinite(simulator.run(inputs).outputs).all()


def product(first, second):
    """Of a matrix and its transpose, each through a layer."""
    layers = {"first": first, "turned": bs.TransposeLayer((1, 0)), "second": second}
    edges = [("input", "first"), ("input", "turned"), ("turned", "second")]
    edges += [("first", "product"), ("second", "product")]
    return bs.Network(layers | {"product": bs.MatMulLayer()}, (5, 7), edges=edges)


BYTES = bs.QuantiseLayer(0.011, 0, 255, zero_point=30)
NIBBLES = bs.QuantiseLayer(0.3, -8, 7)


@pytest.mark.parametrize("first", [BYTES, bs.QuantiseLayer(5e-5, -32767, 32767)])
def test_a_product_multiplies_the_levels_of_its_operands(tmp_path, rng, device, first):
    network, inputs = product(first, NIBBLES), rng.normal(size=(4, 5, 7)).astype(np.float32)
    real = in_float(network, inputs, record=["first", "second"])
    left, right = (
        np.rint(real.records[name].output / network.layers[name].scale).astype(int)
        for name in ("first", "second")
    )
    simulator = bs.Simulator(network, bs.Fixed(16), device=device)
    result = simulator.run(inputs, record="product", trace=tmp_path / "run.h5")
    np.testing.assert_array_equal(result.records["product"].sums, left @ right)
    np.testing.assert_allclose(result.outputs, real.outputs, atol=1e-5)
    assert bs.verify(tmp_path / "run.h5").ok
    assert bs.diagnose(simulator, inputs)["own_error"].max() < 1e-5
    assert "and the network's levels -8 to 7" in str(simulator)


def test_a_products_streams_hold_the_levels_times_a_power_of_two(rng):
    network, inputs = product(BYTES, NIBBLES), rng.normal(size=(4, 5, 7))
    exact, streams = (
        bs.Simulator(network, design).run(inputs, record="product").records["product"]
        for design in (bs.Fixed(8), bs.Stochastic(512))
    )
    np.testing.assert_array_equal(streams.levels, 2 * exact.levels)
    np.testing.assert_array_equal(streams.second_levels, 64 * exact.second_levels)
    assert np.linalg.norm(streams.output - exact.output) < 0.03 * np.linalg.norm(exact.output)


@pytest.mark.parametrize("order", [1, -1])
def test_only_the_operand_without_levels_takes_a_range(tmp_path, rng, order):
    network, inputs = product(*[NIBBLES, bs.TanhLayer()][::order]), rng.normal(size=(40, 5, 7))
    simulator = bs.Simulator(network, bs.Fixed(8), inputs, range_rule="max")
    assert simulator.ranges == {"product": pytest.approx(np.tanh(np.abs(inputs).max()))}
    result = simulator.run(inputs, record="product", trace=tmp_path / "run.h5")
    record = result.records["product"]
    own, other = [record.levels, record.second_levels][::order]
    assert (own.min(), own.max(), np.abs(other).max()) == (-8, 7, 127)
    again = bs.Simulator(network, bs.Fixed(8), ranges=simulator.ranges)
    assert_same_bits(again.run(inputs).outputs, result.outputs)
    assert bs.verify(tmp_path / "run.h5").ok
    assert 0 < bs.diagnose(simulator, inputs)["own_error"].max() < 0.01
    with pytest.raises(ValueError, match="'product' takes one range"):
        bs.Simulator(network, bs.Fixed(8), ranges={"product": (1, 2)})


def test_a_product_says_when_it_cannot_keep_the_levels(rng):
    network, inputs = product(NIBBLES, BYTES), rng.normal(size=(4, 5, 7))
    with pytest.raises(ValueError, match="'product': its inputs have the levels -30 to 225"):
        bs.Simulator(network, bs.Fixed(7))
    with pytest.raises(ValueError, match="no use for a range"):
        bs.Simulator(network, bs.Fixed(8), ranges={"product": (1, 2)})
    by_row = bs.QuantiseLayer(np.arange(1, 6)[:, None], -8, 7)
    with pytest.raises(ValueError, match="levels of different scales"):
        bs.Simulator(product(by_row, BYTES), bs.Fixed(8))
    for design in bs.Stochastic(64), bs.Fixed(8, input_levels=ANEW):
        with pytest.warns(UserWarning, match="quantises again.*the inputs of 'product'"):
            bs.Simulator(network, design, inputs)


def test_faults_hit_the_words_that_the_levels_need(network, inputs):
    design = bs.Fixed(8, faults=bs.Faults(flip=0.5, on="inputs"))
    records = bs.Simulator(network, design).run(inputs, record="dense").records
    assert (records["dense"].levels.min(), records["dense"].levels.max()) == (-8, 7)


def test_it_is_saved_pickled_and_traced(tmp_path, network, inputs):
    network.save(tmp_path / "model.h5")
    expected = bs.Simulator(network, bs.Stochastic(256)).run(inputs, trace=tmp_path / "run.h5")
    for copy in bs.load(tmp_path / "model.h5"), pickle.loads(pickle.dumps(network)):
        outputs = bs.Simulator(copy, bs.Stochastic(256)).run(inputs).outputs
        assert_same_bits(outputs, expected.outputs)
    assert bs.verify(tmp_path / "run.h5").ok


def test_diagnosis_finds_no_loss_under_fixed(network, inputs):
    exact, streams = (
        bs.diagnose(bs.Simulator(network, design), inputs)
        for design in (bs.Fixed(8), bs.Stochastic(256))
    )
    assert exact["own_error"].max() < 1e-5 < streams["own_error"].max()


@pytest.mark.parametrize("design", [bs.Fixed(8), bs.Stochastic(16)], ids=repr)
@pytest.mark.filterwarnings("ignore:the design quantises again")
def test_its_verilog_has_its_bits(tmp_path, network, inputs, design):
    simulator = bs.Simulator(network, design)
    rule = bs.hardware.write_verilog(simulator, tmp_path)["input"]
    values = in_float(network, inputs, record="bytes").records["bytes"].output
    if grid := rule.get("grid"):
        values = np.rint(values * grid["factor"]) / 2 ** grid["bits"]
    levels = simulator.run(inputs, record="conv").records["conv"].levels
    np.testing.assert_array_equal(np.rint(values * rule["factor"]), levels)
    assert bs.hardware.cosimulate(simulator, tmp_path, inputs[:2]).ok


def test_the_hardware_is_as_wide_as_the_levels_whatever_the_design_allows(network, inputs):
    narrow, wide = (
        bs.hardware.estimate(bs.Simulator(network, bs.Fixed(bits)), inputs) for bits in (8, 16)
    )
    assert narrow["gates"].tolist() == wide["gates"].tolist()
    assert narrow["gates"].sum() > 0


def test_what_would_move_weights_off_their_levels_is_refused(network, inputs):
    torch = pytest.importorskip("bitspike.torch")
    weights_only = bs.Network([network.layers["conv"], bs.ReluLayer()], (2, 4, 4))
    for each in network, weights_only:
        for change in bs.tune, torch.convert, lambda net, _, data: bs.to_spiking(net, data):
            with pytest.raises(ValueError, match="a network that is quantised already"):
                change(each, bs.Fixed(8), inputs)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bs.DenseLayer([[0.5, 0.6]], unit=0.25), "filter 0 has 0.6 and the unit 0.25"),
        (lambda: bs.DenseLayer([[1]], unit=[1, 1]), "one for each of 1 filters"),
        (lambda: bs.DenseLayer([[1]], unit=-1), "unit must be from"),
        (lambda: replace(bs.DenseLayer([[1]], unit=1), weights=[[1.5]]), "whole numbers"),
        (lambda: bs.QuantiseLayer(np.nan, 0, 1), "scale"),
        (lambda: bs.QuantiseLayer([], 0, 1), "elements of scale"),
        (lambda: bs.QuantiseLayer(1, 3, 2), "high must be from 3"),
        (lambda: bs.QuantiseLayer(1, 0, 2, zero_point=0.5), "whole numbers"),
        (lambda: bs.QuantiseLayer(1, 0, 1, rounding="sign"), "-1 and 1"),
        (lambda: bs.QuantiseLayer(1, 0, 1, rounding="odd"), "rounding must be one of"),
        (lambda: bs.Network([bs.QuantiseLayer([[1], [2]], 0, 1)], (3,)), "does not broadcast"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(ValueError, match=message):
        make()
