"""Codings, multipliers, adders and levels, cycle by cycle against the NumPy model."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import bitspike as bs
from bitspike.adders import Apc, Counter, Exact, Mux, Or, Tree
from gate_reference import add, comparator_levels, convolve, missing_bits, numbers, rails, width
from reference import assert_same_bits, run_float64, with_chosen_generators

CODINGS = ["split-unipolar", "unipolar", "bipolar"]
ADDERS = [
    Exact(),
    Exact(7),
    Or(),
    Or(5),
    Or("column"),
    Or(n=2),
    Or(n=7),
    Or(5, n=2),
    Or(4, n=4),
    Or("column", n=3),
    Mux(),
    Mux(bs.Philox(5, 6)),
    Or("tap"),
    Or(channels=1),
    Or(n=2, channels=2),
    Or("column", channels=1),
    Or("column", channels=2),
    Or("tap", channels=2),
    Or("tap", n=2, channels=2),
    Mux(group=3),
    Mux(bs.Lfsr(5), group=8),
    Tree([np.indices((2, 2, 2)).sum(0) >= 2], 3),
    Tree([[[0, 1], [1, 2]], np.minimum(np.indices((3, 3)).sum(0), 3), np.indices((4, 4))[0]]),
    Tree([[[1, 0], [0, 0]], [[1, 1], [1, 0]]], 2),
    Apc(),
    Counter(),
    Counter(3, 4),
]


def is_allowed(adder, coding, multiplier):
    return not (isinstance(adder, Or) and coding == "bipolar") and not (
        isinstance(adder, Mux) and multiplier != "gate"
    )


def check_layer(design, device, rng, tmp_path):
    weights = rng.normal(size=(4, 3, 3, 3)).astype(np.float32)
    weights = abs(weights) if design.coding == "unipolar" else weights
    layer = bs.ConvLayer(weights, rng.normal(size=4), stride=(2, 1), pads=(1, 0, 2, 1), groups=2)
    x = (rng.integers(-140, 140, (2, 6, 4, 3)) / 64).astype(np.float32)
    simulator = bs.Simulator(
        bs.Network([layer], (6, 4, 3)), design, device=device, ranges={"conv1": 2}
    )
    signals = {"conv1": ["levels", "streams", "counts", "cycle_counts", "rail_counts"]}
    result = simulator.run(x, record=signals, first_sample=3, trace=tmp_path / "run.h5")

    assert pickle.loads(pickle.dumps(design)) == design
    design = with_chosen_generators(simulator, "conv1")
    length, coding, found = design.length, design.coding, result.records["conv1"]
    scales = abs(weights).max(axis=(1, 2, 3), keepdims=True).astype(np.float64)
    if design.weight_levels.scale in ("tensor", "power_of_two"):
        scales = np.full_like(scales, scales.max())
    if "power_of_two" in str(design.weight_levels.scale):
        scales = 2 ** np.ceil(np.log2(scales))
    levels = comparator_levels(x / 2, width(design.inputs, length), design.input_levels, coding)
    r = np.stack([numbers(design.inputs, length, (6, 4, 3), 72, 1, sample) for sample in (3, 4)])
    x_bits = rails(
        levels, r, coding, missing_bits(design.input_levels, width(design.inputs, length), length)
    )
    w_levels = comparator_levels(
        weights / scales, width(design.weights, length), design.weight_levels, coding
    )
    w_bits = rails(
        w_levels,
        numbers(design.weights, length, weights.shape, 27, 2),
        coding,
        missing_bits(design.weight_levels, width(design.weights, length), length),
    )
    cycles, counts, scale, overflows = convolve(design, layer, x_bits, w_bits)

    np.testing.assert_array_equal(found.levels, levels)
    np.testing.assert_array_equal(found.streams.bits(), x_bits.squeeze())
    np.testing.assert_array_equal(simulator.weight_streams("conv1").bits(), w_bits.squeeze())
    np.testing.assert_array_equal(found.cycle_counts, cycles)
    most = 2 ** (getattr(design.adder, "bits", None) or 31) - 1
    np.testing.assert_array_equal(found.rail_counts, np.minimum(cycles.sum(-1), most))
    np.testing.assert_array_equal(found.counts, counts)
    assert result.overflows.get("conv1", 0) == overflows
    expected = counts * 2 * scales[..., 0] * scale / length + layer.bias[:, None, None]
    np.testing.assert_allclose(result.outputs, expected, rtol=1e-5, atol=1e-5)
    assert_same_bits(simulator.run(x, first_sample=3).outputs, result.outputs)
    assert bs.verify(tmp_path / "run.h5", "cpu").ok
    return result


@pytest.mark.parametrize("adder", ADDERS, ids=repr)
def test_every_adder_in_every_cycle(adder, device, rng, tmp_path):
    for coding in CODINGS:
        for multiplier, length in ("gate", 100), ("conditional", 65):
            if is_allowed(adder, coding, multiplier):
                design = bs.Stochastic(length, coding=coding, multiplier=multiplier, adder=adder)
                check_layer(design, device, rng, tmp_path)


@pytest.mark.parametrize(
    ("inputs", "weights"),
    [
        (bs.Lfsr(6, restart=False), bs.Halton(3, delay=5)),
        (bs.Lfsr(8, seeds=range(72), compare_bits=5), bs.Sobol(2, rotation=1, sharing="input")),
        (bs.Philox(1, 6, sharing="layer"), bs.Philox(1, 9, sharing="input")),
        (bs.Ramp(), bs.Table([5, 0, 3, 6, 1, 4, 7], skip=2)),
        (bs.Lfsr(8, compare_bits=5, delay=3, xor=22), bs.Sobol(2, rotation=2, xor=75)),
        (bs.Halton(3, restart=False, xor=99), None),
        (None, bs.Sobol(1)),
    ],
)
def test_shared_generators_in_a_layer(inputs, weights, device, rng, tmp_path):
    check_layer(
        bs.Stochastic(70, inputs=inputs, weights=weights, adder=Exact()), device, rng, tmp_path
    )


@pytest.mark.parametrize(
    ("rounding", "top", "scale"),
    [
        ("half_up", "2^n", "tensor"),
        ("floor", "2^n", "power_of_two"),
        ("ceil", "2^n-1", "channel_power_of_two"),
        ("nearest", "2^n-1", "channel"),
    ],
)
def test_the_rules_for_levels(rounding, top, scale, device, rng, tmp_path):
    rules = {
        "input_levels": bs.Levels(rounding, top),
        "weight_levels": bs.Levels(rounding, top, scale),
    }
    for coding in CODINGS:
        result = check_layer(
            bs.Stochastic(32, coding=coding, adder=Exact(), **rules), device, rng, tmp_path
        )
        assert (result.clipping["conv1"].clipped > 60) == (coding == "unipolar")


@pytest.mark.parametrize("rounding", ["nearest", "half_up", "floor", "ceil"])
@pytest.mark.parametrize(("grid_bits", "signed"), [(3, True), (6, False), (None, False)])
def test_a_grid_and_unsigned_inputs(rounding, grid_bits, signed, device, rng, tmp_path):
    rule = bs.Levels(rounding, grid_bits=grid_bits)
    rules = {"input_levels": replace(rule, signed=signed), "weight_levels": rule}
    for coding in CODINGS:
        check_layer(bs.Stochastic(32, coding=coding, adder=Exact(), **rules), device, rng, tmp_path)


@pytest.mark.parametrize(
    "table", [[[0, 1], [1, 0]], [[1, 1], [0, 1]], [[1, 0], [0, 0]], [[0, 0], [0, 1]]], ids=str
)
def test_a_multiplier_as_a_truth_table(table, device, rng, tmp_path):
    for coding, adder in [("unipolar", Or(5)), ("bipolar", Exact()), ("bipolar", Mux(group=4))]:
        design = bs.Stochastic(
            70, coding=coding, multiplier=bs.blocks.TruthTable(table), adder=adder
        )
        check_layer(design, device, rng, tmp_path)


@pytest.mark.parametrize(
    ("load_bits", "load_cycles", "grid_bits"), [(2, 2, 7), (1, 30, None), (3, None, None)]
)
def test_progressive_loading(load_bits, load_cycles, grid_bits, device, rng, tmp_path):
    rule = bs.Levels(grid_bits=grid_bits, load_bits=load_bits, load_cycles=load_cycles)
    generators = {"inputs": bs.Lfsr(7, delay=5, restart=False), "weights": bs.Sobol(2, rotation=1)}
    for coding in CODINGS:
        design = bs.Stochastic(
            100, coding=coding, adder=Exact(), input_levels=rule, weight_levels=rule, **generators
        )
        check_layer(design, device, rng, tmp_path)


def test_a_later_layer_rounds_its_inputs_by_its_own_rule(cnn, images):
    design = bs.Stochastic(64, input_levels=bs.Levels("ceil", scale="power_of_two"))
    simulator = bs.Simulator(cnn, design, images)
    records = simulator.run(images, record=["flatten1", "dense1"]).records
    span = 2 ** np.ceil(np.log2(simulator.ranges["dense1"]))
    expected = comparator_levels(
        records["flatten1"].output / span, 6, design.input_levels, design.coding
    )
    np.testing.assert_array_equal(records["dense1"].levels, expected)


@pytest.mark.parametrize(
    "options",
    [
        {"coding": "bipolar"},
        {"coding": "bipolar", "adder": Counter(32, 20), "multiplier": "conditional"},
        {"adder": "mux"},
        {"adder": Counter(8)},
        {"inputs": bs.Lfsr(14, delay=99), "weights": bs.Halton(3)},
    ],
    ids=str,
)
def test_whole_networks_converge(options, cnn, images):
    exact = run_float64(cnn, images)[-1]

    def error(length):
        outputs = bs.Simulator(cnn, bs.Stochastic(length, **options), images).run(images).outputs
        return abs(outputs - exact).mean() / abs(exact).mean()

    assert error(16384) < min(0.1, error(64) / 4)


def test_adders_converge_to_their_formulas(device):
    p, length = np.array([0.1, 0.5, 0.3, 0.2, 0.05]), 2**16
    x, w = bs.encode([p], length, bs.Philox(1)), bs.encode(np.ones((1, 5)), length)
    for adder, value in [
        (Or(), 1 - np.prod(1 - p)),
        (Or(3), 2 - np.prod(1 - p[:3]) - np.prod(1 - p[3:])),
        (Or(n=2), 2 - np.prod(1 - p) * (2 + np.sum(p / (1 - p)))),
        (Or(n=5), p.sum()),
        (Mux(), p.mean()),
        (Apc(), 2 * p[0] * p[1] + 2 * (1 - np.prod(1 - p[2:4])) + p[4]),
    ]:
        found = bs.ops.dense_counts(x, w, adder=adder, device=device) / length
        assert found == pytest.approx(value, abs=0.01)


@pytest.mark.parametrize("gate", ["and", "xnor"])
@pytest.mark.parametrize("adder", [Or(), Or(4), Or(n=2), Or(9, n=3), Mux(), Apc()], ids=repr)
def test_the_counting_operations_take_adders(adder, gate, device, rng):
    x, w = (
        rng.random((3, 1, 37, 100)) < 0.2,
        rng.random((5, 37, 100)) < (0.2 if gate == "and" else 0.99),
    )
    terms = x & w if gate == "and" else x == w
    expected = add(bs.Stochastic(100, adder=adder), terms, np.ones(37), 37)[0].sum(-1)
    streams = bs.Streams.from_bits(x[:, 0]), bs.Streams.from_bits(w)
    for other in "apc", adder:
        found = bs.ops.dense_counts(*streams, gate, other, device=device)
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize(("n", "expected"), [(1, 32), (2, 48), (3, 56), (16, 60)])
def test_or_on_one_generator_adds_only_the_largest_products(n, expected):
    x, w = bs.encode([[1 / 8, 1 / 2, 1 / 16, 1 / 4]], 64), bs.encode(np.ones((1, 4)), 64)
    assert bs.ops.dense_counts(x, w, adder=Or(n=n)) == expected


@pytest.mark.parametrize("multiplier", ["gate", "conditional"])
def test_or_n_counts_a_faulty_product_once(multiplier, device, rng):
    """Flips put ones on both rails of an operand, and so through both gates of a product."""
    faults = bs.Faults(0.3, 0.05, 0.05, on=["inputs", "weights"])
    design = bs.Stochastic(70, multiplier=multiplier, adder=Or(7, n=3), faults=faults)
    layer, x = bs.ConvLayer(rng.normal(size=(3, 2, 3, 3)), pads=1), rng.normal(size=(2, 2, 4, 3))
    simulator = bs.Simulator(bs.Network([layer], x.shape[1:]), design, x, device)
    found = simulator.run(x, record={"conv1": ["streams", "cycle_counts"]}).records["conv1"]
    bits = found.streams.bits(), simulator.weight_streams("conv1").bits()
    np.testing.assert_array_equal(found.cycle_counts, convolve(design, layer, *bits)[0])


@pytest.mark.filterwarnings("error")
def test_or_n_of_no_more_than_n_is_the_exact_adder(cnn, images, device):
    exact, wide = (
        bs.Simulator(cnn, bs.Stochastic(64, adder=adder), images, device)
        for adder in ("exact", Or(3, n=3))
    )
    assert wide.ranges == exact.ranges
    assert_same_bits(wide.run(images).outputs, exact.run(images).outputs)


def test_n_is_shown_and_saved_unless_it_is_one(tmp_path):
    assert repr(Or(4, n=1)) == "Or(group=4)"
    assert repr(Or("column", n=2)) == "Or(group='column', n=2)"
    network = bs.Network([bs.DenseLayer([[1, 0.5, 1]])], (3,))
    for adder in Or(2), Or(n=2), Or(3, n=2), Or("column", n=16):
        design = bs.Stochastic(16, adder=adder)
        bs.Simulator(network, design, [[1, 1, 1]]).run([[1, 0, 1]], trace=tmp_path / "run.h5")
        assert (f"n={adder.n}" in repr(design)) == (adder.n > 1)
        assert bs.Trace(tmp_path / "run.h5").design.adder == adder


@pytest.mark.parametrize("adder", [Or(channels=2), Or("column", channels=2)], ids=repr)
@pytest.mark.parametrize(
    "options",
    [
        {"inputs": bs.Philox(1), "weights": bs.Philox(2)},
        {"weights": bs.Lfsr(8, delay=5, rotation=1), "weight_levels": bs.Levels(load_bits=2)},
        {"coding": "unipolar", "multiplier": bs.blocks.TruthTable([[1, 0], [0, 0]])},
    ],
    ids=["philox", "loaded late", "ones from zeros"],
)
def test_gathered_groups_keep_each_stream_and_the_padding(adder, options, device, rng, tmp_path):
    check_layer(bs.Stochastic(70, adder=adder, **options), device, rng, tmp_path)
    assert bs.Trace(tmp_path / "run.h5").design.adder == adder


def test_what_channels_cannot_do_is_refused():
    with pytest.raises(ValueError, match=r"channels divide a filter, .* not a group of 4 products"):
        Or(4, channels=2)
    with pytest.raises(ValueError, match=r"an OR adder's channels must be .*, not 0"):
        Or(channels=0)
    ones = bs.encode(np.ones((1, 4, 2, 2)), 10)
    assert bs.ops.conv2d_counts(ones, ones, adder=Or("tap", channels=2)) == 80
    with pytest.raises(ValueError, match=r"or\(channels=1\) are not neighbours .* a Simulator"):
        bs.ops.conv2d_counts(ones, ones, adder=Or(channels=1))


@pytest.mark.parametrize("group", [None, 4, "column"])
def test_a_bad_n_is_refused(group):
    for n in 0, -1, 17, 2**32 + 2:
        with pytest.raises(ValueError, match=f"an OR adder's n must be .*1 .* 16, not {n}"):
            Or(group, n=n)
    for n in None, 2.5, "2":
        with pytest.raises(TypeError, match="n must be"):
            Or(group, n=n)


def test_a_convolution_of_streams_with_an_or_adder(device, rng):
    x, w = rng.random((1, 2, 4, 5, 4, 70)) < 0.3, rng.random((1, 6, 2, 2, 3, 70)) < 0.3
    options = {"stride": (1, 2), "pads": 1, "groups": 2}
    design, layer = (
        bs.Stochastic(70, coding="unipolar", adder=Or()),
        bs.ConvLayer(w[0, ..., 0], **options),
    )
    streams = bs.Streams.from_bits(x[0]), bs.Streams.from_bits(w[0])
    found = bs.ops.conv2d_counts(*streams, adder="or", device=device, **options)
    np.testing.assert_array_equal(found, convolve(design, layer, x, w)[1])


@pytest.mark.parametrize("coding", CODINGS)
def test_operands_can_be_given_as_streams_or_as_levels(coding, device, rng, tmp_path):
    weights, x = rng.random((3, 2, 2, 2)), rng.uniform(-1, 1, (2, 2, 3, 4))

    def simulator(weights, **options):
        network = bs.Network([bs.ConvLayer(weights), bs.ReluLayer()], (2, 3, 4))
        unscaled = {"input_levels": bs.Levels(scale="none")}
        return bs.Simulator(
            network, bs.Stochastic(70, coding=coding, **unscaled | options), device=device
        )

    def simulator_with(streams):
        network = bs.Network([bs.ConvLayer(weights), bs.ReluLayer()], (2, 3, 4))
        design = bs.Stochastic(70, coding=coding, weights=streams)
        return bs.Simulator(network, design, device=device, ranges={"conv1": 1})

    usual = simulator(weights, weight_levels=bs.Levels(scale="none"))
    expected = usual.run(x, record={"conv1": ["levels", "streams"]})
    record, trace = expected.records["conv1"], tmp_path / "run.h5"
    given = simulator_with(usual.weight_streams("conv1"))
    assert_same_bits(given.run(record.streams, trace=trace).outputs, expected.outputs)
    assert bs.verify(trace).ok
    assert_same_bits(given.run(x).outputs, expected.outputs)
    levels = bs.Levels(scale="levels")
    raw = simulator(
        comparator_levels(np.float32(weights), 7, levels, coding),
        input_levels=levels,
        weight_levels=levels,
    )
    assert_same_bits(raw.run(record.levels).outputs, expected.outputs)
    with pytest.raises(ValueError, match=r"must have length 70 and shape \(batch, 2, 3, 4\)"):
        usual.run(bs.encode(abs(x), 64))


def test_one_rail_of_input_streams_is_the_positive_one(rng):
    network, x = bs.Network([bs.DenseLayer(rng.normal(size=(3, 5)))], (5,)), rng.random((2, 5))
    simulator = bs.Simulator(network, bs.Stochastic(64), ranges={"dense1": 1})
    assert_same_bits(simulator.run(bs.encode(x, 64)).outputs, simulator.run(x).outputs)
    with pytest.raises(ValueError, match="the inputs are streams, which takes neurons, or else"):
        bs.Simulator(network, bs.Float()).run(bs.encode(x, 64))


@pytest.mark.parametrize("adder", ["exact", "mux", Counter(9)], ids=repr)
def test_the_border_of_a_bipolar_convolution_adds_zero(adder, device):
    network = bs.Network([bs.ConvLayer(np.ones((1, 1, 3, 3)), pads=1)], (1, 3, 3))
    design = bs.Stochastic(4096, coding="bipolar", adder=adder)
    outputs = (
        bs.Simulator(network, design, device=device, ranges={"conv1": 1})
        .run(np.ones((1, 1, 3, 3)))
        .outputs
    )
    np.testing.assert_allclose(outputs[0, 0], [[4, 6, 4], [6, 9, 6], [4, 6, 4]], atol=0.02)


@pytest.mark.parametrize(
    ("adder", "output", "overflows"),
    [
        (Counter(), 0, 1),
        (Counter(depth=13), 1100, 0),
        (Exact(10), 1023 / 16, 1),
        (Exact(15), 1100, 0),
    ],
)
def test_an_adder_too_narrow_for_its_inputs_says_so(adder, output, overflows, device):
    network, ones = bs.Network([bs.DenseLayer(np.ones((1, 1100)))], (1100,)), np.ones((1, 1100))
    design = bs.Stochastic(16, adder=adder)
    result = bs.Simulator(network, design, ones, device, range_rule="max").run(ones)
    assert (result.outputs, result.overflows) == (output, {"dense1": overflows})


@pytest.mark.parametrize("coding", CODINGS)
def test_no_bias_grows_with_784_inputs(coding, device, rng):
    weights, x = rng.random((4, 784)), rng.random((2, 784))
    network = bs.Network([bs.DenseLayer(weights)], (784,))

    def error(length, **generators):
        design = bs.Stochastic(length, coding=coding, **generators)
        return abs(bs.Simulator(network, design, x, device).run(x).outputs - x @ weights.T).max()

    plain = {"inputs": bs.Sobol(1), "weights": bs.Sobol(2)}
    assert max(error(16384), error(16384, **plain)) < min(0.03, error(256, **plain) / 16)


def test_batch_norm_is_not_folded_into_or_and_saturating_adders(rng):
    layers = [bs.DenseLayer(rng.normal(size=(3, 4))), bs.BatchNormLayer(*rng.uniform(1, 2, (4, 3)))]

    def folds(**options):
        simulator = bs.Simulator(
            bs.Network(layers, (4,)), bs.Stochastic(16, **options), np.ones((1, 4))
        )
        return "folded into" in repr(simulator)

    assert [folds(adder=adder) for adder in ("exact", "mux", "apc")] == [True] * 3
    assert [folds(adder=adder) for adder in ("or", "counter", Exact(9))] == [False] * 3
    assert [folds(adder=adder) for adder in (Or(1), Or(n=2), Or(3, n=2))] == [False] * 3
    assert folds(adder=Or(2, n=2))
    assert folds(adder="or", fold_batch_norm=True)


def test_batch_norm_is_not_folded_into_given_weights():
    layers = [bs.DenseLayer([[1, 0.5]]), bs.BatchNormLayer([0], [1], [-3], [0])]
    streams = bs.encode([[1, 0.5]], 256, bs.Sobol(2), "split-unipolar")
    simulator = bs.Simulator(
        bs.Network(layers, (2,)), bs.Stochastic(256, weights=streams), [[1, 1]]
    )
    assert simulator.run([[1, 0.5]]).outputs == pytest.approx(-3.75, abs=1e-3)
    with pytest.raises(ValueError, match="cannot be folded into weights that are given"):
        bs.Stochastic(16, weight_levels=bs.Levels(scale="levels"), fold_batch_norm=True)


def test_a_filter_of_zeros_keeps_a_bias_that_is_an_input():
    network = bs.Network([bs.DenseLayer([[1, 0.5], [0, 0]], [0.25, 0.25])], (2,))
    simulator = bs.Simulator(network, bs.Stochastic(1024, adder=Counter(bias_input=True)), [[1, 1]])
    np.testing.assert_allclose(simulator.run([[1, 0.5]]).outputs, [[1.5, 0.25]], atol=0.01)


def test_weights_that_no_stream_holds_warn():
    network = bs.Network([bs.DenseLayer([[0.5, 3]])], (2,))
    with pytest.warns(UserWarning, match="'dense1': 1 of its weights are beyond"):
        assert bs.Simulator(network, bs.Stochastic.geo(16)).run([[0, 0.5]]).outputs < 0.6


STREAMS = bs.encode(np.ones((1, 2)), 16)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adder": "abacus"}, "adder must be one of 'apc', 'counter', 'exact', 'mux', 'or'"),
        ({"adder": "or", "coding": "bipolar"}, "OR does not add bipolar streams"),
        ({"adder": Or(n=2), "coding": "bipolar"}, "OR does not add bipolar streams"),
        ({"adder": "mux", "multiplier": "conditional"}, "MUX adder cannot follow"),
        ({"coding": "unipolar"}, r"its weights must be at least 0 .*, not -0.5 at \(0, 1\)"),
        ({"weights": bs.Sobol(2, restart=False)}, "their generator must restart"),
        (
            {"weights": bs.Lfsr(8, seeds=[9, 7, 5])},
            "'dense1'.*2 generators take as many seeds, not 3",
        ),
        ({"input_levels": bs.Levels(scale="none")}, "unscaled, so it has no use for a range"),
        ({"weight_levels": bs.Levels(scale="levels")}, "must be whole levels from -16 to 16"),
        ({"weights": STREAMS}, r"take streams of shape \(2, 1, 2\), not \(1, 2\)"),
        ({"weights": STREAMS, "length": 8}, "streams have length 16, and the design 8"),
    ],
)
def test_designs_that_cannot_be_built_are_refused(options, message):
    network = bs.Network([bs.DenseLayer([[1, -0.5]])], (2,))
    with pytest.raises(ValueError, match=message):
        bs.Simulator(network, replace(bs.Stochastic(16), **options), ranges={"dense1": 1})


def test_operations_refuse_adders_whose_saturation_they_cannot_report():
    with pytest.raises(ValueError, match="can saturate"):
        bs.ops.dense_counts(STREAMS, STREAMS, adder="counter")


def test_a_tree_too_large_to_be_inlined_at_once_gives_its_cycles(device, rng):
    """Left to itself, NVRTC 13.0 compiles this one to read memory that nothing has written."""
    first = np.reshape([0, 1, 2, 2, 0, 0, 1, 2, 1, 1, 2, 1, 0, 1, 2, 2], (2,) * 4)
    second = [[0, 2, 2], [1, 0, 0], [2, 1, 1]]
    digits = "024422022453551301001055030233510224550151224134234254345145040533110120501433510"
    tree = Tree([first, second, np.reshape([*map(int, digits)], (3,) * 4)], 1)
    network = bs.Network([bs.DenseLayer(rng.random((3, 144)))], (144,))
    design, inputs = bs.Stochastic(40, coding="unipolar", adder=tree), rng.random((2, 144))
    found, expected = (
        bs.Simulator(network, design, inputs, each)
        .run(inputs, record={"dense1": "cycle_counts"})
        .records["dense1"]
        .cycle_counts
        for each in (device, "cpu:scalar")
    )
    assert expected.any()
    assert_same_bits(found, expected)
