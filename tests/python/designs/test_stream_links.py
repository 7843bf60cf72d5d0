"""Streams between layers of any design, cycle by cycle against the NumPy model."""

import pickle
import warnings
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import bitspike as bs
from bitspike.adders import Apc, Counter, Exact, Mux, Or, Tree
from gate_reference import damaged
from reference import assert_same_bits, real_outputs
from stream_reference import cycle_sums, encoded, recorded, rescaled, signed, taps_of, toggled

LENGTH = 70
DESIGNS = [
    {"inputs": bs.Lfsr(7, delay=3), "weights": bs.Lfsr(8, delay=5)},
    {"coding": "bipolar"},
    {"coding": "unipolar", "adder": Or(4)},
    {"coding": "bipolar", "multiplier": "conditional", "adder": Counter(4)},
    {"multiplier": "conditional", "adder": Or("column", n=2)},
    {"adder": Or(channels=1)},
    {"adder": Or("column", channels=2)},
    {"coding": "bipolar", "adder": Apc()},
    {"adder": Counter(2, 5)},
    {"adder": Mux(bs.Sobol(9, 7), group=5)},
    {"adder": Tree([[[0, 1], [1, 2]], np.indices((3, 3)).max(0)], 2)},
    {"coding": "unipolar", "multiplier": bs.blocks.TruthTable([[0, 0], [1, 1]])},
]


def conv(rng, filters, channels, size=2, *, positive=False, bias=0.3, **options):
    weights = rng.normal(size=(filters, channels, size, size)) / 3
    return bs.ConvLayer(
        abs(weights) if positive else weights, bias * rng.normal(size=filters), **options
    )


def scales(layer):
    return abs(layer.weights).max(axis=(1, 2, 3)).astype(np.float64)


def run(network, design, images, device, tmp_path):
    """Records every output, and checks that this changes none and that the trace replays."""
    assert pickle.loads(pickle.dumps(design)) == design
    simulator = bs.Simulator(network, design, images, device)
    record = dict.fromkeys(network.names, "output") | {"conv1": ["output", "streams"]}
    result = simulator.run(images, record=record, trace=tmp_path / "run.h5")
    assert_same_bits(simulator.run(images).outputs, result.outputs)
    assert bs.verify(tmp_path / "run.h5", "cpu").ok
    bits = result.records["conv1"].streams.bits()
    return simulator, result, signed(bits if bits.ndim == 6 else bits[None], design.coding)


def sent(simulator, name, stream, to_range, rectified):
    layer, ranges = simulator.network.layers[name], simulator.ranges
    sums, units = cycle_sums(simulator, name, stream, scales(layer))
    return rescaled(
        sums, units * ranges[name], layer.bias, to_range, simulator.design.coding, rectified
    )


def assert_counts(simulator, name, stream, input_range, outputs):
    layer = simulator.network.layers[name]
    sums, units = cycle_sums(simulator, name, stream, scales(layer))
    expected = real_outputs(sums.sum(-1), units * input_range / LENGTH, layer.bias)
    np.testing.assert_allclose(outputs, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("options", DESIGNS, ids=str)
def test_a_chain_of_any_design(options, device, rng, images, tmp_path):
    design = bs.Stochastic(LENGTH, streaming=True, **options)
    positive = design.coding == "unipolar"
    layers = [
        conv(rng, 5, 2, 3, positive=positive, pads=(1, 0)),
        bs.ReluLayer(),
        bs.MaxPoolLayer(3, stride=2, pads=1),
        conv(rng, 3, 5, positive=positive),
        bs.AvgPoolLayer((2, 1)),
        conv(rng, 2, 3, positive=positive),
    ]
    simulator, result, x = run(bs.Network(layers, (2, 9, 10)), design, images[:2], device, tmp_path)
    ranges = simulator.ranges
    x = sent(simulator, "conv1", x, ranges["conv2"], rectified=True)
    np.testing.assert_array_equal(recorded(result, "relu1"), x)
    x = np.diff(taps_of(layers[2], x.cumsum(-1), fill=-LENGTH).max(0), prepend=0)
    np.testing.assert_array_equal(recorded(result, "maxpool1"), x)
    x = sent(simulator, "conv2", x, ranges["avgpool1"], rectified=False)
    np.testing.assert_array_equal(recorded(result, "conv2"), x)
    x = rescaled(
        taps_of(layers[4], x).sum(0),
        ranges["avgpool1"] / 2,
        0,
        ranges["conv3"],
        design.coding,
        positive,
    )
    np.testing.assert_array_equal(recorded(result, "avgpool1"), x)
    assert_counts(simulator, "conv3", x, ranges["conv3"], result.outputs)


def test_whole_streams_have_the_bits_of_a_plain_chain(cnn, images, device):
    layers = cnn.layers | {
        "avgpool1": bs.AvgPoolLayer(2, stride=1, pads=(1, 0), count_include_pad=True)
    }
    network, design = bs.Network(layers, cnn.input_shape), bs.Stochastic(LENGTH, streaming=True)
    record = dict.fromkeys(network.names[:-1], "output")
    plain, whole = (
        bs.Simulator(network, each, images, device).run(images, record=record)
        for each in (design, replace(design, link="rescaled"))
    )
    for name in record:
        np.testing.assert_array_equal(whole.records[name].output, plain.records[name].output, name)
    np.testing.assert_allclose(whole.outputs, plain.outputs, atol=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("depth", "link"), [(8, "rescaled"), (9, "regenerated")])
def test_a_deep_network_regenerates_by_default(depth, link, device, rng, tmp_path):
    dense = [bs.DenseLayer(rng.normal(0, 24**-0.5, (48, 48))) for _ in range(depth)]
    layers = [each for layer in dense for each in (bs.ReluLayer(), layer)][1:]
    network, x = bs.Network(layers, 48), rng.normal(size=(32, 48))
    design = bs.Stochastic(256, streaming=True)
    named = replace(design, layers={f"dense{i + 1}": design for i in range(depth)})
    designs = {None: design, "named": named}
    designs |= {kind: replace(design, link=kind) for kind in ("rescaled", "regenerated")}
    built = {key: bs.Simulator(network, each, x, device) for key, each in designs.items()}
    found = {key: each.run(x, trace=tmp_path / f"{key}.h5").outputs for key, each in built.items()}
    np.testing.assert_allclose(found[None], found[link], atol=1e-4)
    np.testing.assert_allclose(found["named"], found["rescaled"], atol=1e-4)
    right = bs.Simulator(network, bs.Float()).run(x).outputs
    errors = {key: np.linalg.norm(each - right) for key, each in found.items()}
    assert errors["regenerated"] < errors["rescaled"] / 2
    for key in None, "named":
        bs.assert_replays(tmp_path / f"{key}.h5")
        bs.assert_replays(tmp_path / f"{key}.h5", built[key])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "case", ["deep", "regenerated", "running on", "skip", "two heads", "other coding"]
)
def test_options_that_make_streams_for_later_are_not_idle(case, rng, tmp_path):
    def dense():
        return bs.DenseLayer(rng.normal(0, 0.3, (12, 12)))

    design, ranges = bs.Stochastic(100, streaming=True), {}
    own = replace(design, inputs=bs.Sobol(5, restart=case != "running on"))
    layers, edges = {"a": dense(), "relu": bs.ReluLayer(), "b": dense(), "c": dense()}, None
    if case == "deep":
        layers, design = [dense() for _ in range(9)], own
    elif case == "skip":
        layers["add"], design = bs.ElementwiseLayer("add"), replace(design, layers={"b": own})
        edges = [*pairwise(["input", "a", "relu", "b", "add", "c"]), ("input", "add")]
    elif case == "two heads":
        layers["add"], design = bs.ElementwiseLayer("add"), replace(own, link="regenerated")
        edges = [*pairwise(["input", "a", "relu", "b", "add"]), ("relu", "c"), ("c", "add")]
        ranges = {"b": 2, "c": 3}
    elif case == "other coding":
        layers = {name: layers[name] for name in ("a", "relu", "b")}
        design = replace(own, link="regenerated", blocks={"relu": bs.blocks.counter_relu()})
    else:
        design = replace(design, layers={"b": replace(own, link="regenerated")})
    network, x = bs.Network(layers, 12, edges=edges), rng.normal(size=(8, 12))
    simulator = bs.Simulator(network, design, x, "cpu", ranges=ranges)
    outputs = simulator.run(x, trace=tmp_path / "run.h5").outputs
    trace = bs.Trace(tmp_path / "run.h5")
    again = bs.Simulator(network, trace.design, device="cpu", ranges=trace.ranges)
    assert_same_bits(again.run(x).outputs, outputs)


def test_regenerated_streams_have_a_use_for_state_bits_only_in_sums(rng):
    design = bs.Stochastic(64, streaming=True, state_bits=6)
    x = rng.random((4, 2, 6, 6))
    layers = [conv(rng, 2, 2, 1) for _ in range(9)]
    with pytest.warns(UserWarning, match="no use for state_bits, .* through counter-adders"):
        bs.Simulator(bs.Network(layers, x.shape[1:]), design, x, "cpu")
    layers.insert(4, bs.AvgPoolLayer(2))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        bs.Simulator(bs.Network(layers, x.shape[1:]), design, x, "cpu")


def test_a_rescaled_link_staggers_given_generators_as_a_plain_chain_does(rng):
    layers = [bs.DenseLayer(rng.normal(0, 0.3, (12, 12))) for _ in range(8)]
    network, x = bs.Network(layers, 12), rng.normal(size=(8, 12))
    plain = bs.Stochastic(64, inputs=bs.Sobol(1), weights=bs.Sobol(2), streaming=True)
    designs = plain, replace(plain, link="rescaled")
    found = [bs.Simulator(network, each, x, "cpu").run(x).outputs for each in designs]
    np.testing.assert_allclose(*found, atol=1e-4)


def test_naming_a_layer_leaves_the_links_of_the_others(rng):
    layers = [bs.DenseLayer(rng.normal(0, 0.3, (12, 12))) for _ in range(9)]
    network, x = bs.Network(layers, 12), rng.normal(size=(8, 12))
    design = bs.Stochastic(64, streaming=True)
    named = replace(design, layers={"dense5": replace(design, link="regenerated")})
    found = [bs.Simulator(network, each, x, "cpu").run(x).outputs for each in (design, named)]
    assert_same_bits(*found)


def test_a_relu_beside_a_skip_regenerates_its_bipolar_streams(rng):
    layers = {name: bs.DenseLayer(rng.normal(0, 0.2, (24, 24))) for name in "abc"}
    layers |= {"relu": bs.ReluLayer(), "add": bs.ElementwiseLayer("add")}
    edges = [*pairwise(["input", "a", "relu", "b", "add", "c"]), ("a", "add")]
    network, x = bs.Network(layers, 24, edges=edges), rng.normal(size=(32, 24))
    design = bs.Stochastic(1024, coding="bipolar", streaming=True, link="regenerated")
    # With the widest range, "b" takes the ReLU's streams as they are.
    found = bs.Simulator(network, design, x, "cpu", ranges={"b": 6}).run(x).outputs
    right = bs.Simulator(network, bs.Float()).run(x).outputs
    assert np.linalg.norm(found - right) < 0.15 * np.linalg.norm(right)


def test_a_machine_behind_a_regenerated_link_meets_weights_that_do_not_toggle(rng):
    dense = [bs.DenseLayer(rng.normal(0, 0.3, (24, 24))) for _ in range(2)]
    network, x = bs.Network([dense[0], bs.ReluLayer(), dense[1]], 24), rng.normal(size=(32, 24))
    relu = {"relu": bs.blocks.counter_relu()}
    design = bs.Stochastic(1024, coding="bipolar", streaming=True, link="regenerated", blocks=relu)
    found = bs.Simulator(network, design, x, "cpu").run(x).outputs
    right = bs.Simulator(network, bs.Float()).run(x).outputs
    assert np.linalg.norm(found - right) < 0.5 * np.linalg.norm(right)


def test_geos_seeds_do_not_regenerate_streams(rng):
    network = bs.Network([bs.DenseLayer(rng.uniform(0.5, 0.9, (6, 6))) for _ in range(9)], 6)
    design = replace(bs.Stochastic.geo(64), streaming=True)
    with pytest.raises(ValueError, match="seeds cannot regenerate the streams"):
        bs.Simulator(network, design)
    for link in "rescaled", bs.Link("regenerated", generator=bs.Sobol(1)):
        assert bs.Simulator(network, replace(design, link=link)).run(np.ones((1, 6))).outputs.any()


@pytest.mark.parametrize("coding", ["split-unipolar", "bipolar"])
def test_a_residual_block(coding, device, rng, images, tmp_path):
    layers = {
        "conv1": conv(rng, 3, 2),
        "conv2": conv(rng, 3, 3, 3, pads=1),
        "relu": bs.ReluLayer(),
        "conv3": conv(rng, 2, 3),
    }
    edges = [
        ("input", "conv1"),
        ("conv1", "conv2"),
        ("conv1", "relu"),
        ("conv2", "relu"),
        ("relu", "conv3"),
    ]
    network, design = (
        bs.Network(layers, (2, 9, 10), edges=edges),
        bs.Stochastic(LENGTH, streaming=True, coding=coding),
    )
    simulator, result, x = run(network, design, images[:2], device, tmp_path)
    ranges = simulator.ranges
    assert ranges["conv2"] < ranges["relu"]
    skip = sent(simulator, "conv1", x, ranges["relu"], rectified=False)
    finer = rescaled(skip, ranges["relu"], 0, ranges["conv2"], coding, rectified=False)
    branch = sent(simulator, "conv2", finer, ranges["relu"], rectified=False)
    counts, unit = (skip + branch) * 2**14, ranges["relu"] / 2**14
    x = rescaled(counts, unit, 0, ranges["conv3"], coding, rectified=True)
    np.testing.assert_array_equal(recorded(result, "relu"), x)
    assert_counts(simulator, "conv3", x, ranges["conv3"], result.outputs)


@pytest.mark.parametrize("link", [None, "regenerated"])
@pytest.mark.parametrize(
    "other", [bs.DenseLayer([[1.0]]), bs.TanhLayer()], ids=["streams", "counts"]
)
def test_streams_hold_what_each_of_their_readers_needs(other, link):
    one, x = bs.DenseLayer([[1.0]]), [[-1], [-0.5], [0.1]]
    layers = {"a": one, "relu": bs.ReluLayer(), "b": one, "c": other, "both": bs.ConcatLayer(0)}
    edges = [("input", "a"), ("a", "relu"), ("relu", "b"), ("a", "c"), ("b", "both"), ("c", "both")]
    network = bs.Network(layers, (1,), edges=edges)
    outputs = (
        bs.Simulator(network, bs.Stochastic(4096, streaming=True, link=link), x).run(x).outputs
    )
    np.testing.assert_allclose(outputs, bs.Simulator(network, bs.Float()).run(x).outputs, atol=0.01)


def test_streams_cannot_add_in_a_dense_layer():
    edges = [("input", "a"), ("a", "b"), ("a", "c"), ("b", "c")]
    network = bs.Network(dict.fromkeys("abc", bs.DenseLayer([[1.0]])), (1,), edges=edges)
    with pytest.raises(ValueError, match=r"'c'.*put an ElementwiseLayer"):
        bs.Simulator(network, bs.Stochastic(16, streaming=True), [[1]])


def test_joins_and_mixed_stretches_converge(rng, images):
    layers = {
        "a": conv(rng, 3, 2, 1),
        "b": conv(rng, 3, 3, 3, pads=1),
        "relu": bs.ReluLayer(),
        "concat": bs.ConcatLayer(),
        "c": conv(rng, 4, 6),
        "d": conv(rng, 4, 4),
        "e": conv(rng, 4, 4),
        "f": conv(rng, 2, 4),
    }
    edges = [
        ("input", "a"),
        ("a", "b"),
        ("b", "relu"),
        ("a", "concat"),
        ("relu", "concat"),
        ("concat", "c"),
        ("c", "d"),
        ("d", "e"),
        ("e", "f"),
    ]
    network = bs.Network(layers, (2, 9, 10), edges=edges)
    exact = bs.Simulator(network, bs.Float()).run(images).outputs

    def error(length):
        later = bs.Stochastic(2 * length, streaming=True)
        design = bs.Stochastic(
            length, streaming=True, layers={"d": bs.Fixed(16), "e": later, "f": later}
        )
        result = bs.Simulator(network, design, images).run(images, record=list("bce"))
        assert [result.records[name].output.shape[1] for name in "bce"] == [length, 4, 2 * length]
        return abs(result.outputs - exact).mean() / abs(exact).mean()

    assert error(4096) < min(0.03, error(64) / 8)


@pytest.fixture
def pair(rng):
    return bs.Network([conv(rng, 3, 2, bias=0), conv(rng, 2, 3, bias=0)], (2, 9, 10))


@pytest.mark.parametrize(
    ("coding", "adder", "worth"),
    [("split-unipolar", Or(), 1), ("bipolar", Mux(bs.Sobol(9, 7)), 8), ("bipolar", Counter(3), 3)],
)
def test_a_direct_link_passes_the_adders_bits(coding, adder, worth, pair, images, device, tmp_path):
    design = bs.Stochastic(LENGTH, streaming=True, coding=coding, adder=adder, link="direct")
    simulator, result, x = run(pair, design, images[:2], device, tmp_path)
    x, _ = cycle_sums(simulator, "conv1", x, 1)
    np.testing.assert_array_equal(recorded(result, "conv1"), x)
    if coding == "split-unipolar":
        return
    first, second = (scales(layer).max() for layer in pair.layers.values())
    x, scale = cycle_sums(simulator, "conv2", x, second)
    expected = x.mean(-1) * simulator.ranges["conv1"] * first * worth * scale
    np.testing.assert_allclose(result.outputs, expected, rtol=1e-6)


@pytest.mark.parametrize("generator", [None, bs.Lfsr(6, delay=7), bs.Philox(4, 8)], ids=repr)
@pytest.mark.parametrize("coding", ["split-unipolar", "bipolar"])
def test_a_regenerated_link_encodes_the_total(generator, coding, pair, images, device, tmp_path):
    link = bs.Link("regenerated", generator=generator)
    design = bs.Stochastic(LENGTH, streaming=True, coding=coding, inputs=bs.Sobol(1, 7), link=link)
    simulator, result, x = run(pair, design, images[:2], device, tmp_path)
    sums, units = cycle_sums(simulator, "conv1", x, scales(pair.layers["conv1"]))
    totals = real_outputs(sums.sum(-1), units * simulator.ranges["conv1"] / LENGTH, np.zeros(3))
    x = encoded(totals / simulator.ranges["conv2"], generator or design.inputs, LENGTH, coding, 11)
    np.testing.assert_array_equal(recorded(result, "conv1"), x)
    assert_counts(simulator, "conv2", x, simulator.ranges["conv2"], result.outputs)


@pytest.mark.parametrize("delay", [1, 65, 200])
def test_a_link_delays(delay, pair, images, device, tmp_path):
    design = bs.Stochastic(LENGTH, streaming=True, link=bs.Link(delay=delay))
    simulator, result, x = run(pair, design, images[:2], device, tmp_path)
    x = sent(simulator, "conv1", x, simulator.ranges["conv2"], rectified=False)
    x = np.concatenate([np.zeros((*x.shape[:-1], delay), int), x], -1)[..., :LENGTH]
    np.testing.assert_array_equal(recorded(result, "conv1"), x)
    assert_counts(simulator, "conv2", x, simulator.ranges["conv2"], result.outputs)


def test_faults_hit_the_streams_that_a_layer_is_given(pair, images, device):
    faults = bs.Faults(0.1, 0.05, 0.05, seed=3, on="inputs")
    design = bs.Stochastic(LENGTH, streaming=True, coding="bipolar", faults=faults)
    result = bs.Simulator(pair, design, images, device).run(
        images[:1], record={"conv1": "output", "conv2": "streams"}
    )
    given = np.moveaxis(recorded(result, "conv1")[0] > 0, 0, 2)
    expected = damaged(given.reshape(-1, LENGTH), faults, 256 + 5, words=False).reshape(given.shape)
    np.testing.assert_array_equal(
        result.records["conv2"].streams.bits()[0], np.moveaxis(expected, 2, 0)
    )


def test_muxs_in_a_row_select_independently(rng):
    pool, weights = bs.AvgPoolLayer(2), rng.uniform(0.5, 1, (2, 4, 4, 1, 1))
    layers = [bs.ConvLayer(weights[0]), pool, bs.ConvLayer(weights[1]), pool]
    network, images = bs.Network(layers, (4, 4, 4)), rng.random((9, 4, 4, 4)) ** 3
    options = {
        "coding": "unipolar",
        "adder": "mux",
        "link": "direct",
        "blocks": {"avgpool": bs.blocks.Mux()},
    }
    outputs = (
        bs.Simulator(network, bs.Stochastic(2**14, streaming=True, **options), images)
        .run(images)
        .outputs
    )
    np.testing.assert_allclose(
        outputs, bs.Simulator(network, bs.Float()).run(images).outputs, rtol=0.05
    )


def test_regenerated_streams_are_as_accurate_as_counts_through_a_join(rng, images):
    layers = {
        "a": conv(rng, 9, 2),
        "b": conv(rng, 9, 9, 3, pads=1),
        "relu": bs.ReluLayer(),
        "c": conv(rng, 9, 9, 3),
    }
    edges = [("input", "a"), ("a", "b"), ("a", "relu"), ("b", "relu"), ("relu", "c")]
    network = bs.Network(layers, (2, 9, 10), edges=edges)
    exact = bs.Simulator(network, bs.Float()).run(images).outputs
    counted, regenerated = (
        bs.Simulator(network, design, images).run(images).outputs
        for design in (bs.Stochastic(256), bs.Stochastic(256, streaming=True, link="regenerated"))
    )
    assert np.std(regenerated - exact) < 1.3 * np.std(counted - exact)


def test_layers_of_two_codings_meet(pair, images, device, tmp_path):
    second = bs.Stochastic(LENGTH, streaming=True, coding="bipolar")
    design = bs.Stochastic(LENGTH, streaming=True, state_bits=16, layers={"conv2": second})
    simulator, result, x = run(pair, design, images[:2], device, tmp_path)
    x = toggled(sent(simulator, "conv1", x, simulator.ranges["conv2"], rectified=False))
    assert_counts(simulator, "conv2", x, simulator.ranges["conv2"], result.outputs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"link": "direct"}, "'conv1': a direct link needs an adder that puts out one bit"),
        ({"link": "direct", "adder": "or"}, "'conv1': a direct link has no place for its bias"),
        ({"adder": Exact(5)}, "'conv1': a counter of 5 bits holds a total"),
        ({"coding": "bipolar", "adder": Mux(group=3)}, "only if their group divides the 8 inputs"),
        ({"multiplier": "counter"}, "reads the bits of numbers, so it cannot stream"),
        ({"input_levels": bs.Levels(scale="channel")}, "have one range"),
        ({"cycles_per_step": 2}, "is for neurons, which cannot stream"),
        ({"link": "other"}, "a link must be one of"),
    ],
)
def test_what_no_circuit_does_is_refused_with_the_reason(options, message, rng, images):
    network = bs.Network([conv(rng, 3, 2), conv(rng, 2, 3)], (2, 9, 10))
    with pytest.raises(ValueError, match=message):
        bs.Simulator(network, bs.Stochastic(16, streaming=True, **options), images)
