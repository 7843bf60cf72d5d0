"""The product of two computed values, against NumPy."""

import pickle

import numpy as np
import pytest

import bitspike as bs
from attention_networks import attention, in_a_row, product_of
from reference import assert_same_bits, numbers, width, with_chosen_generators

SHAPES = [((1, 1), (1, 1)), ((3, 5, 7), (3, 7, 2)), ((2, 1, 9, 67), (2, 1, 67, 35))]
RANGES = 1.5, 2.25


def operands(rng, shapes):
    return [rng.normal(size=(3, *shape)).astype(np.float32) for shape in shapes]


def levels_of(values, span, top):
    return np.clip(np.rint(values * np.float32(top / span)), -top, top).astype(np.int64)


def run(design, both, device, **options):
    network = product_of(*(each.shape[1:] for each in both))
    simulator = bs.Simulator(network, design, device=device, ranges={"product": RANGES}, **options)
    return simulator, simulator.run(in_a_row(*both), record="product", first_sample=7)


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_float_is_the_chain_of_a_dense_layer(device, rng, shapes):
    first, second = both = operands(rng, shapes)
    found = run(bs.Float(), both, device)[1].outputs
    np.testing.assert_allclose(found, first.astype(np.float64) @ second, atol=1e-5)
    last = (-1,) * (first.ndim - 2)
    dense = bs.Network([bs.DenseLayer(second[last].T)], first.shape[-1:])
    assert_same_bits(found[last], bs.Simulator(dense, bs.Float()).run(first[last]).outputs)


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
@pytest.mark.parametrize("bits", [2, 8, 16])
def test_fixed_sums_are_exact(device, rng, shapes, bits):
    both, top = operands(rng, shapes), 2 ** (bits - 1) - 1
    result = run(bs.Fixed(5, activation_bits=bits), both, device)[1]
    record = result.records["product"]
    first, second = (levels_of(*pair, top) for pair in zip(both, RANGES, strict=True))
    np.testing.assert_array_equal(record.levels, first)
    np.testing.assert_array_equal(record.second_levels, second)
    np.testing.assert_array_equal(record.sums, first @ second)
    unit = np.float32(np.prod(RANGES) / top**2)
    assert_same_bits(result.outputs, record.sums.astype(np.float32) * unit)
    beyond = [
        abs(np.rint(x * np.float32(top / r))) > top for x, r in zip(both, RANGES, strict=True)
    ]
    assert result.clipping["product"] == (sum(map(np.sum, beyond)), sum(map(np.size, both)))


@pytest.mark.parametrize("overflow", ["saturate", "wrap"])
def test_a_limited_accumulator_takes_the_products_in_order(device, rng, overflow):
    both = operands(rng, SHAPES[2])
    result = run(bs.Fixed(8, accumulator_bits=16, overflow=overflow), both, device)[1]
    first, second = (levels_of(*pair, 127) for pair in zip(both, RANGES, strict=True))
    sums, overflowed = 0, False
    for k in range(first.shape[-1]):
        exact = sums + first[..., k, None] * second[..., k, None, :]
        sums = exact.astype(np.int16) if overflow == "wrap" else exact.clip(-(2**15), 2**15 - 1)
        overflowed |= sums != exact
    np.testing.assert_array_equal(result.records["product"].sums, sums)
    assert 0 < result.overflows["product"] == overflowed.sum() < sums.size


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
@pytest.mark.parametrize(
    "design",
    [
        bs.Stochastic(100),
        bs.Stochastic(31, inputs=bs.Lfsr(5), weights=bs.Sobol(3, bits=7)),
        bs.Stochastic(65, inputs=bs.Philox(3, bits=9), weights=bs.Philox(4, bits=5)),
    ],
    ids=str,
)
def test_counts_are_those_of_the_streams(device, rng, shapes, design):
    both = operands(rng, shapes)
    simulator, result = run(design, both, device)
    built, node = (
        with_chosen_generators(simulator, "product"),
        simulator.network.names.index("product"),
    )

    def signed_streams(values, span, generator, role):
        levels = levels_of(values, span, 2 ** width(generator, design.length))
        drawn = [
            numbers(generator, design.length, values.shape[1:], 256 * node + role, 7 + sample)
            for sample in range(len(values))
        ]
        bits = [own < abs(each)[..., None] for own, each in zip(drawn, levels, strict=True)]
        return np.sign(levels)[..., None] * bits

    first = signed_streams(both[0], RANGES[0], built.inputs, 1)
    second = signed_streams(both[1], RANGES[1], built.weights, 2)
    counts = np.einsum("...ikt,...kjt->...ij", first, second)
    np.testing.assert_array_equal(result.records["product"].counts, counts)
    unit = np.float32(np.prod(RANGES) / design.length)
    assert_same_bits(result.outputs, counts.astype(np.float32) * unit)
    assert_same_bits(run(design, both, device, shortcuts=False)[1].outputs, result.outputs)


@pytest.mark.parametrize("operand", ["inputs", "weights"])
def test_philox_follows_a_sample_among_sequences_of_unequal_length(device, rng, operand):
    layers = {"late": bs.DelayLayer(1), "product": bs.MatMulLayer()}
    edges = [("input", "late"), ("late", "product"), ("input", "product")]
    network = bs.Network(layers, (3, 3), edges=edges)
    design = bs.Stochastic(32, **{operand: bs.Philox(5)})
    simulator = bs.Simulator(network, design, device=device, ranges={"product": RANGES})
    inputs, durations = rng.normal(size=(40, 4, 3, 3)), np.arange(40) % 3 + 2
    together = simulator.run(inputs, durations=durations).outputs
    for row, steps in enumerate(durations[:6]):
        alone = simulator.run(inputs[row : row + 1, :steps], first_sample=row).outputs[0]
        assert_same_bits(together[row, :steps], alone)


def test_each_operand_is_calibrated_on_its_own(rng):
    first, second = rng.standard_t(3, (2, 20, 9, 9)).astype(np.float32)
    network, x = product_of((9, 9), (9, 9)), in_a_row(first, 100 * second)
    for design in bs.Fixed(4), bs.Stochastic(32):
        widest = bs.Simulator(network, design, x, range_rule="max")
        assert widest.ranges == {"product": (abs(first).max(), abs(100 * second).max())}
        chosen, widest = (
            np.linalg.norm(each.run(x).outputs - 100 * first @ second)
            for each in (bs.Simulator(network, design, x), widest)
        )
        assert chosen < 0.8 * widest
    with pytest.raises(ValueError, match="'product' sees only zeros"):
        bs.Simulator(network, bs.Fixed(8), in_a_row(first, 0 * second))


def test_one_range_serves_both_operands():
    simulator = bs.Simulator(product_of((1, 1), (1, 1)), bs.Fixed(8), ranges={"product": 2})
    assert "operands of range 2 and range 2" in str(simulator)
    np.testing.assert_allclose(simulator.run([[3, -5]]).outputs, [[[-4]]], rtol=1e-6)


@pytest.mark.parametrize("design", [bs.Fixed(6), bs.Stochastic(70)], ids=str)
def test_it_is_saved_pickled_and_replayed(tmp_path, rng, design):
    x = rng.normal(size=(4, 6, 1, 5))
    attention(rng).save(tmp_path / "model.h5")
    simulator = bs.Simulator(bs.load(tmp_path / "model.h5"), design, x)
    result = simulator.run(x, record=["scores", "mixed"], trace=tmp_path / "run.h5")
    trace = bs.Trace(tmp_path / "run.h5")
    assert bs.verify(tmp_path / "run.h5", "cpu:scalar").ok
    assert trace.ranges == simulator.ranges
    assert_same_bits(trace.records["mixed"].second_levels, result.records["mixed"].second_levels)
    for again in trace.simulator(), pickle.loads(pickle.dumps(simulator)):
        assert_same_bits(again.run(x).outputs, result.outputs)


@pytest.mark.parametrize(
    ("first", "second"),
    [((3,), (3,)), ((2, 3), (2, 3)), ((2, 2, 3), (3, 2)), ((2, 1, 1), (1, 1, 1))],
)
def test_shapes_that_do_not_fit_are_refused(first, second):
    with pytest.raises(ValueError, match=r"'product'.*must be \(\.\.\., rows, depth\)"):
        product_of(first, second)


@pytest.mark.parametrize(
    ("design", "reason"),
    [
        (bs.Stochastic(16, adder="or"), "AND and exact counting"),
        (bs.Stochastic(16, coding="bipolar"), "split-unipolar"),
        (bs.Stochastic(16, faults=bs.Faults(flip=0.1, on="stored_weights")), "no faults"),
        (bs.Fixed(8, faults=bs.Faults(flip=0.1)), "no faults"),
        (bs.Fixed(8, input_levels=bs.Levels(scale="none")), "by their ranges"),
        (bs.Fixed.loihi(), "chip"),
    ],
    ids=str,
)
def test_a_design_that_it_cannot_have_is_refused(design, reason):
    with pytest.raises(ValueError, match=f"'product'.*{reason}.*a design of its own"):
        bs.Simulator(product_of((1, 1), (1, 1)), design, [[1, 1]])


def test_misuse_is_named():
    network = product_of((1, 1), (1, 1))
    with pytest.raises(ValueError, match="each of its 2 operands, not 3"):
        bs.Simulator(network, bs.Fixed(8), ranges={"product": (1, 2, 3)})
    with pytest.raises(ValueError, match="NaN"):
        bs.Simulator(network, bs.Fixed(8), [[1, 1]]).run([[1, np.nan]])
    with pytest.warns(UserWarning, match="no use for weight_bits"):
        bs.Simulator(network, bs.Fixed(8, weight_bits=4), [[1, 1]])
    with pytest.warns(UserWarning, match="'product'.*correlated"):
        bs.Simulator(network, bs.Stochastic(16, inputs=bs.Sobol(1), weights=bs.Sobol(1)), [[1, 1]])


def test_hardware_refuses_it(tmp_path, rng):
    x = rng.normal(size=(2, 6, 1, 5))
    simulator = bs.Simulator(attention(rng), bs.Fixed(8), x)
    simulator.run(x, record="scores", trace=tmp_path / "run.h5")
    for call in (
        lambda: bs.hardware.estimate(simulator, x),
        lambda: bs.hardware.write_verilog(simulator, tmp_path / "rtl"),
        lambda: bs.hardware.write_vectors(tmp_path / "run.h5", "scores", tmp_path / "vectors"),
    ):
        with pytest.raises(ValueError, match=r"'scores'.* a product of two computed values"):
            call()


def test_diagnosis_finds_the_coarse_product(rng):
    x = rng.normal(size=(8, 6, 1, 5))
    design = bs.Stochastic(1024, layers={"mixed": bs.Stochastic(8)})
    table = bs.diagnose(bs.Simulator(attention(rng), design, x), x)
    assert table.own_error.idxmax() == "mixed"
    assert 0 < table.own_error["scores"] < 0.02


def test_the_search_shortens_products_too(rng):
    network, (x, unseen) = attention(rng), rng.normal(size=(2, 200, 6, 1, 5))
    labels, answers = (
        bs.Simulator(network, bs.Float()).run(each).predictions for each in (x, unseen)
    )
    simulator = bs.Simulator(network, bs.Stochastic(1024), x)
    found = bs.find_lengths(
        simulator, x, labels, check_inputs=unseen, check_labels=answers, loss=0.1
    )
    assert all(found.design.layers[name].length < 1024 for name in ("scores", "mixed"))
    assert bs.Simulator(network, found.design, x).run(x, labels).accuracy > 0.85


def test_tuning_evens_out_a_norm_and_keeps_given_ranges(rng):
    network, (x, unseen) = attention(rng), rng.normal(size=(2, 64, 6, 1, 5))
    design, wanted = bs.Stochastic(32), bs.Simulator(network, bs.Float()).run(unseen).outputs
    tuned = bs.tune(network, design, x, ranges={"scores": (3.0, 2.5)})
    usual = bs.Simulator(network, design, x, ranges={"scores": (3.0, 2.5)})
    errors = [np.linalg.norm(each.run(unseen).outputs - wanted) for each in (tuned, usual)]
    assert errors[0] < 0.7 * errors[1]
    assert tuned.changes[0].startswith("equalised the channels")
    assert tuned.ranges["scores"] == (3.0, 2.5)


def test_tuning_moves_the_ranges_of_a_product(rng):
    first, second = rng.standard_t(2, (2, 32, 4, 16)).astype(np.float32)
    network, x = product_of((4, 16), (16, 4)), in_a_row(first, second)
    wanted = first @ second.reshape(-1, 16, 4)
    design = bs.Fixed(3, input_levels=bs.Levels("ceil"))
    tuned, usual = bs.tune(network, design, x), bs.Simulator(network, design, x)
    assert tuned.changes[0].startswith("product: moved the ranges")
    errors = [np.linalg.norm(each.run(x).outputs - wanted) for each in (tuned, usual)]
    assert errors[0] < errors[1]


def test_tuning_evens_out_the_channels_behind_a_gelu(rng):
    sizes = np.array([100, *[1] * 15])
    first = bs.DenseLayer(rng.normal(size=(16, 8)) * sizes[:, None])
    layers = [first, bs.GeluLayer(), bs.DenseLayer(rng.normal(size=(4, 16)) / sizes)]
    network, x = bs.Network(layers, 8), rng.normal(size=(64, 8))
    tuned, wanted = (
        bs.tune(network, bs.Fixed(6), x),
        bs.Simulator(network, bs.Float()).run(x).outputs,
    )
    assert "gelu1.gain" in tuned.network.names
    assert np.linalg.norm(tuned.run(x).outputs - wanted) < 0.2 * np.linalg.norm(wanted)
