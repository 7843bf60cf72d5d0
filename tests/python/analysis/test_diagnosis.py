import sys
import tracemalloc
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest

import bitspike as bs
from bitspike._diagnosis import activity, reference
from deep_networks import count_layers, deep_network

ACTIVITY = ["scc", "input_toggles", "weight_toggles", "product_toggles"]


def relative(found, exact):
    return np.linalg.norm(np.float64(found) - exact) / np.linalg.norm(np.float64(exact))


def rounded(values, scale, bits):
    top = 2 ** (bits - 1) - 1
    return np.clip(np.rint(values / scale * top), -top, top) * scale / top


def dense(weights):
    return bs.Network([bs.DenseLayer(weights)], input_shape=np.shape(weights)[1:])


def test_errors_and_clipping_against_numpy(rng, monkeypatch):
    monkeypatch.setattr(reference, "_BATCH_ELEMENTS", 150)
    x, w1, w2 = rng.normal(size=(50, 9)), rng.normal(size=(8, 9)), rng.normal(size=(3, 8))
    net = bs.Network([bs.DenseLayer(w1), bs.ReluLayer(), bs.DenseLayer(w2)], input_shape=(9,))
    design = bs.Fixed(4, layers={"dense2": bs.Fixed(7)})
    table = bs.diagnose(bs.Simulator(net, design, ranges={"dense1": 1.5, "dense2": 20}), x)

    def fixed(inputs, weights, scale, bits):
        largest = np.abs(weights).max(1, keepdims=True)
        return rounded(inputs, scale, bits) @ rounded(weights, largest, bits).T

    first, exact = fixed(x, w1, 1.5, 4), np.maximum(x @ w1.T, 0)
    alone = [relative(first, x @ w1.T), relative(fixed(exact, w2, 20, 7), exact @ w2.T)]
    so_far = [
        relative(rounded(first, 20, 7), x @ w1.T),
        relative(fixed(np.maximum(first, 0), w2, 20, 7), exact @ w2.T),
    ]
    assert list(table.index) == ["dense1", "dense2"]
    assert list(table.own_error) == pytest.approx(alone, rel=1e-4)
    assert list(table.error_so_far) == pytest.approx(so_far, rel=1e-4)
    assert list(table.clipped) == [np.mean(np.abs(x) / 1.5 * 7 > 7.5), 0]
    assert table[ACTIVITY].isna().all(axis=None)


def test_the_layer_at_fault_stands_out(cnn, images, device):
    layers = {"conv1": bs.Float(), "conv2": bs.Stochastic(8)}
    sim = bs.Simulator(cnn, bs.Stochastic(1024, layers=layers), images, device)
    table = bs.diagnose(sim, bs.DeviceArray(images, device))
    assert list(table.design) == ["Float", "Stochastic", "Stochastic"]
    assert table.own_error["conv1"] == table.error_so_far["conv1"] == 0
    assert table.own_error["conv2"] > 10 * table.own_error["dense1"] > 0
    assert table.error_so_far["dense1"] > 10 * table.own_error["dense1"]
    assert np.isnan(table.clipped["conv1"])


def test_batches_change_nothing(cnn, images, monkeypatch):
    sim = bs.Simulator(cnn, bs.Stochastic(32, inputs=bs.Philox(1)), images / 2)
    whole = bs.diagnose(sim, images).drop(columns="design")
    monkeypatch.setattr(reference, "_BATCH_ELEMENTS", 1)
    np.testing.assert_allclose(bs.diagnose(sim, images).drop(columns="design"), whole, rtol=1e-12)


def test_memory_does_not_grow_with_the_samples(rng, monkeypatch):
    monkeypatch.setattr(reference, "_BATCH_ELEMENTS", 10_000)
    sim = bs.Simulator(dense(rng.normal(size=(500, 2))), bs.Fixed(8), ranges={"dense1": 1})
    x = rng.random((2000, 2))
    bs.diagnose(sim, x[:1])
    tracemalloc.start()
    bs.diagnose(sim, x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 500


def test_overflows_are_those_of_a_run(cnn, images):
    sim = bs.Simulator(cnn, bs.Fixed(8, accumulator_bits=14), images, range_rule="max")
    overflows = sim.run(images).overflows
    assert bs.diagnose(sim, images).overflows.to_dict() == overflows
    assert overflows["conv1"] > 0


@pytest.mark.parametrize("fold", [True, False])
def test_a_batch_norm_counts_with_its_layer(fold, rng):
    norm = bs.BatchNormLayer(np.ones(4), np.full(4, 9), np.full(4, -2), np.zeros(4))
    net = bs.Network([bs.DenseLayer(rng.normal(size=(4, 6))), norm], input_shape=(6,))
    x = rng.normal(size=(20, 6))
    sim = bs.Simulator(net, bs.Fixed(6, fold_batch_norm=fold), x)
    error = relative(sim.run(x).outputs, bs.Simulator(net, bs.Float()).run(x).outputs)
    row = bs.diagnose(sim, x).loc["dense1"]
    assert [row.own_error, row.error_so_far] == pytest.approx([error, error])


@pytest.mark.parametrize("coding", ["split-unipolar", "unipolar", "bipolar"])
def test_independent_streams_switch_as_chance_says(coding):
    sign = 1 if coding == "unipolar" else -1
    design = bs.Stochastic(512, inputs=bs.Philox(1), weights=bs.Philox(2), coding=coding)
    # Of the weights, half are 1 and half are a half. All inputs are a quarter.
    sim = bs.Simulator(dense(np.tile([1, sign / 2], (8, 40))), design, ranges={"dense1": 1})
    row = bs.diagnose(sim, np.full((2, 80), sign / 4)).loc["dense1"]
    x, w = 0.25, np.array([1, 0.5])
    product = x * w
    if coding == "bipolar":
        x, w, product = (1 - x) / 2, np.array([1, 0.25]), (1 + np.array([-1 / 4, 1 / 8])) / 2
    expected = [0, *(np.mean(2 * p * (1 - p)) for p in (x, w, product))]
    assert list(row[ACTIVITY]) == pytest.approx(expected, abs=0.015)


def test_a_shared_generator_shows_as_correlation(cnn, images):
    with pytest.warns(UserWarning, match="minimum"):
        shared = bs.Simulator(
            cnn, bs.Stochastic(256, inputs=bs.Sobol(1), weights=bs.Sobol(1)), images
        )
    assert list(bs.diagnose(shared, images[:2]).scc) == pytest.approx([1, 1, 1])
    apart = bs.Simulator(cnn, bs.Stochastic(256), images)
    assert bs.diagnose(apart, images[:2]).scc.abs().max() < 0.05


@pytest.mark.parametrize("coding", ["unipolar", "bipolar"])
def test_the_conditional_multiplier_uncorrelates_one_generator(coding, rng):
    design = bs.Stochastic(
        256, inputs=bs.Sobol(1), weights=bs.Sobol(1), multiplier="conditional", coding=coding
    )
    sim = bs.Simulator(dense(rng.random((8, 30))), design, ranges={"dense1": 1})
    assert abs(bs.diagnose(sim, rng.random((2, 30))).scc["dense1"]) < 0.1


def test_a_convolution_is_sampled_as_it_is_wired():
    """Of one busy input, only a weight of 1 in the second group's corner makes a busy product."""
    weights, x = np.zeros((2, 1, 2, 2)), np.zeros((1, 2, 4, 4))
    weights[1, 0, 1, 1], x[0, 1, 1, 3] = 1, 0.5
    conv = bs.ConvLayer(weights, stride=(3, 2), dilation=(2, 1), pads=(1, 0, 1, 0), groups=2)
    sim = bs.Simulator(bs.Network([conv], (2, 4, 4)), bs.Stochastic(64), ranges={"conv1": 1})
    row = bs.diagnose(sim, np.repeat(x, 8, 0)).loc["conv1"]
    # 2 filters meet rows 1 and 2 and columns 0 to 3 once each, and Sobol's half toggles 32 times.
    assert row.input_toggles == row.product_toggles == pytest.approx(32 / 63 / 16, rel=0.1)


def test_a_spiking_network_is_compared_by_rates(rng):
    layers = [bs.DenseLayer(rng.random((6, 12)) / 4), bs.LifLayer(0.9)]
    net = bs.Network([*layers, bs.DenseLayer(rng.normal(size=(3, 6)))], input_shape=(12,))
    spikes = bs.spikes.rate(np.full((5, 12), 0.5), 200, bs.Philox(1))
    sim = bs.Simulator(net, bs.Stochastic(64), input_spikes=1)
    table = bs.diagnose(sim, spikes)
    exact = bs.Simulator(net, bs.Float()).run(spikes).outputs
    error = relative(sim.run(spikes).outputs.mean(1), exact.mean(1))
    assert list(table.index) == ["dense1", "lif1", "dense2"]
    assert table.error_so_far["dense2"] == pytest.approx(error, rel=1e-4)
    assert table.own_error["lif1"] < table.own_error["dense1"] < 0.1
    assert table.input_toggles["dense1"] == pytest.approx(0.5, abs=0.02)
    assert table.loc["lif1", ACTIVITY].isna().all()


def test_a_sequence_is_compared_step_by_step(rng):
    layers = [bs.CausalConvLayer(rng.normal(size=(4, 2))), bs.DenseLayer(rng.normal(size=(3, 4)))]
    net, x = bs.Network(layers, input_shape=(4,)), rng.normal(size=(3, 7, 4))
    sim = bs.Simulator(net, bs.Stochastic(64), x)
    row = bs.diagnose(sim, x).loc["dense1"]
    error = relative(sim.run(x).outputs, bs.Simulator(net, bs.Float()).run(x).outputs)
    assert row.own_error == pytest.approx(error) and row.input_toggles > 0


def test_a_streaming_network_has_no_layer_alone(rng):
    layers = [bs.ConvLayer(rng.normal(size=(3, 1, 2, 2))), bs.ReluLayer(), bs.AvgPoolLayer(2)]
    layers += [bs.FlattenLayer(), bs.DenseLayer(rng.normal(size=(4, 12)))]
    net, x = bs.Network(layers, input_shape=(1, 5, 5)), rng.random((4, 1, 5, 5))
    sim = bs.Simulator(net, bs.Stochastic(512, streaming=True), x)
    table = bs.diagnose(sim, x)
    error = relative(sim.run(x).outputs, bs.Simulator(net, bs.Float()).run(x).outputs)
    assert len(table) == 3 and table.own_error.isna().all()
    assert table.error_so_far["dense1"] == pytest.approx(error, rel=1e-4)
    assert table.error_so_far.max() < 0.05
    assert (table.loc[["conv1", "dense1"], "product_toggles"] > 0).all()


def test_diagnose_refuses(cnn, images, monkeypatch):
    sim = bs.Simulator(cnn, bs.Fixed(8), images)
    with pytest.raises(TypeError, match="simulator must be a Simulator"):
        bs.diagnose(cnn, images)
    with pytest.raises(TypeError, match="inputs must be numbers, not Streams"):
        bs.diagnose(sim, bs.encode(0 * images, 8))
    with pytest.raises(ValueError, match="at least one sample"):
        bs.diagnose(sim, images[:0])
    with pytest.raises(ValueError, match=r"2, 9, 10"):
        bs.diagnose(sim, images[0])
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ModuleNotFoundError, match="pip install pandas"):
        bs.diagnose(sim, images)


def test_unscaled_inputs_toggle_as_scaled_ones_do_where_a_step_takes_one_cycle(rng):
    network = bs.Network([bs.DenseLayer(rng.random((3, 5))), bs.LifLayer()], (5,))
    inputs, unscaled = rng.random((4, 16, 5)), bs.Levels(scale="none")
    found = bs.diagnose(bs.Simulator(network, bs.Stochastic(16, input_levels=unscaled)), inputs)
    usual = bs.diagnose(bs.Simulator(network, bs.Stochastic(16), ranges={"dense1": 1}), inputs)
    assert found["input_toggles"]["dense1"] == usual["input_toggles"]["dense1"] > 0


def pooled_scc(pairs):
    """Of pairs of bit rows, from the table of how often each combination of bits occurs."""
    excess = most = least = 0
    for x, y in pairs:
        a, b, c, d = (np.sum((x == i) & (y == j)) for i in (1, 0) for j in (1, 0))
        excess += a * d - b * c
        most += len(x) * min(a + b, a + c) - (a + b) * (a + c)
        least += (a + b) * (a + c) - len(x) * max(a - d, 0)
    return excess / (most if excess > 0 else least)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_shared_generators_show_at_an_or():
    def diagnosed(inputs, weights):
        unscaled = dict.fromkeys(["input_levels", "weight_levels"], bs.Levels(scale="none"))
        design = bs.Stochastic(1024, inputs=inputs, weights=weights, adder="or", **unscaled)
        x = np.full((1, 16), 0.25)
        return bs.diagnose(bs.Simulator(dense(x), design), x).loc["dense1"]

    shared, apart = diagnosed(bs.Sobol(1), bs.Sobol(2)), diagnosed(bs.Philox(1), bs.Philox(2))
    assert (shared.scc, shared.adder_scc) == pytest.approx((0, 1))
    assert abs(apart.adder_scc) < 0.05
    assert abs(diagnosed(None, None).adder_scc) < 0.3


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("adder", "group"),
    [
        ("or", 12),
        ("apc", 2),
        (bs.adders.Or(3), 3),
        (bs.adders.Or("column"), 4),
        (bs.adders.Or(3, n=2), 3),
        (bs.adders.Or(channels=1), 6),
        (bs.adders.Or("column", channels=1), 2),
    ],
)
def test_the_adders_correlation_against_every_pair(adder, group, rng):
    """Each channel has a generator of its own, so it matters which products meet."""
    weights, x = rng.uniform(-0.5, 1, (2, 2, 2, 3)), rng.uniform(-0.5, 1, (2, 2, 3))
    seeds = np.repeat([1, 100], 6)
    design = bs.Stochastic(256, inputs=bs.Lfsr(8, seeds=seeds), weights=bs.Sobol(2), adder=adder)
    sim = bs.Simulator(bs.Network([bs.ConvLayer(weights)], x.shape), design, ranges={"conv1": 1})
    plus, minus = sim.run([x], record={"conv1": "streams"}).records["conv1"].streams.bits()
    w = sim.weight_streams("conv1").bits()
    rails = np.stack([plus & w[0] | minus & w[1], plus & w[1] | minus & w[0]])
    axes = (2, 4, 3) if getattr(adder, "channels", None) else (4, 3, 2)
    groups = rails.transpose(0, 1, *axes, 5).reshape(-1, group, 256)
    expected = pooled_scc(pair for own in groups for pair in combinations(own, 2))
    assert bs.diagnose(sim, [x] * 8).adder_scc["conv1"] == pytest.approx(expected, abs=0.015)


def test_a_single_product_meets_no_other():
    sim = bs.Simulator(dense([[0.5], [1]]), bs.Stochastic(16), ranges={"dense1": 1})
    assert np.isnan(bs.diagnose(sim, [[0.5]]).adder_scc["dense1"])


@pytest.mark.parametrize("coding", ["split-unipolar", "bipolar"])
def test_levels_are_read_as_the_design_reads_them(coding, rng):
    x, w = rng.integers(0, 65, (9, 1, 3, 3)), rng.integers(0, 33, (2, 1, 2, 2))
    last = bs.DenseLayer(rng.normal(size=(3, 32)))
    span, low = (2, -1) if coding == "bipolar" else (1, 0)

    def diagnosed(x, w, scale):
        levels = dict.fromkeys(["input_levels", "weight_levels"], bs.Levels(scale=scale))
        own = bs.Stochastic(64, inputs=bs.Sobol(1), weights=bs.Sobol(2, 5), coding=coding, **levels)
        net = bs.Network([bs.ConvLayer(w, [0.1, 0], pads=1), bs.FlattenLayer(), last], (1, 3, 3))
        sim = bs.Simulator(net, bs.Fixed(layers={"conv1": own}), ranges={"dense1": 4})
        return bs.diagnose(sim, x).drop(columns="design")

    found = diagnosed(x, w, "levels")
    np.testing.assert_allclose(found, diagnosed(x * span / 64 + low, w * span / 32 + low, "none"))
    assert found.error_so_far.max() < 0.2


def test_given_streams_are_the_weights_in_float_too(rng):
    w = rng.integers(-16, 17, (3, 8)) / 16
    design = bs.Stochastic(
        256, inputs=bs.Sobol(1), weights=bs.encode(w, 256, bs.Sobol(2), "split-unipolar")
    )
    sim, x = bs.Simulator(dense(0 * w), design, ranges={"dense1": 1}), rng.random((5, 8))
    error = relative(sim.run(x).outputs, x @ w.T)
    assert bs.diagnose(sim, x).own_error["dense1"] == pytest.approx(error, rel=1e-3)


@pytest.mark.filterwarnings("ignore:.*no use for inputs")
@pytest.mark.parametrize("design", [bs.Fixed(3), bs.Stochastic(16, inputs=bs.Ramp())])
def test_a_layer_alone_errs_as_among_float_layers(design, rng):
    """Behind spikes, pooled spikes and a sum of two edges."""
    layers = {
        "conv": bs.ConvLayer(rng.random((2, 1, 1, 1))),
        "lif": bs.LifLayer(0.9, max_spikes=2),
        "pool": bs.AvgPoolLayer(2),
        "flat": bs.FlattenLayer(),
        "a": bs.DenseLayer(rng.normal(size=(3, 8)), [0.1] * 3),
        "b": bs.DenseLayer(rng.normal(size=(3, 8))),
        "last": bs.DenseLayer(rng.normal(size=(2, 3))),
    }
    edges = [*pairwise(["input", "conv", "lif", "pool", "flat", "a", "last"])]
    net = bs.Network(layers, (1, 4, 4), edges=[*edges, ("flat", "b"), ("b", "last")])
    x = rng.random((3, 20, 1, 4, 4))
    sim = bs.Simulator(net, design, x)
    table, names = bs.diagnose(sim, x), ["conv", "lif", "a", "b", "last"]
    exact = bs.Simulator(net, bs.Float()).run(x, record=names).records
    for name in names:
        others = replace(design, layers={other: bs.Float() for other in names if other != name})
        found = bs.Simulator(net, others, ranges=sim.ranges).run(x, record=name).records[name]
        error = relative(found.output.mean(1), exact[name].output.mean(1, dtype=float))
        assert table.own_error[name] == pytest.approx(error, rel=1e-3, abs=1e-6)


def test_a_loop_gives_a_layer_the_spikes_of_the_step_before():
    layers = {"lif": bs.LifLayer(0, 0.5), "back": bs.DenseLayer([[0.25]])}
    edges = [("input", "lif"), ("lif", "back"), ("back", "lif")]
    net = bs.Network(layers, (1,), edges=edges, output="lif")
    table = bs.diagnose(bs.Simulator(net, bs.Fixed()), [[[1], [0], [1]]])
    assert list(table.own_error) == pytest.approx([0, 0], abs=1e-6)


def test_the_work_grows_as_the_layers_do(rng, monkeypatch):
    work, x = count_layers(monkeypatch), rng.normal(size=(2, 4))
    totals = []
    for depth in (2, 20):
        sim = bs.Simulator(deep_network(depth, rng), bs.Stochastic(4), x)
        work.clear()
        bs.diagnose(sim, x)
        totals.append(sum(work))
    assert totals[1] <= 10 * totals[0]


def test_layers_that_are_watched_in_turns_show_the_same(cnn, images, monkeypatch):
    sim = bs.Simulator(cnn, bs.Stochastic(16), images)
    together = bs.diagnose(sim, images)
    monkeypatch.setattr(activity, "_MOST_HELD_BITS", 1)
    assert bs.diagnose(sim, images).equals(together)


def test_a_layer_that_streams_to_no_other_is_diagnosed_as_one_that_counts(rng):
    first, second = (bs.DenseLayer(rng.normal(size=(4, 4))) for _ in range(2))
    network, x = bs.Network([first, bs.ReluLayer(), second], (4,)), rng.random((6, 4))
    counting = bs.Stochastic(32, inputs=bs.Sobol(1), weights=bs.Sobol(2))
    lone = bs.Stochastic(32, inputs=bs.Sobol(1), weights=bs.Sobol(2), streaming=True)
    found, expected = (
        bs.diagnose(bs.Simulator(network, bs.Fixed(8, layers={"dense1": own}), x), x)["own_error"]
        for own in (lone, counting)
    )
    assert found.tolist() == expected.tolist()
