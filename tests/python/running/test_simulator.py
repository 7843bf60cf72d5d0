import numpy as np
import pytest

import bitspike as bs
import reference
from reference import assert_same_bits

DESIGNS = [
    bs.Stochastic(1),
    bs.Stochastic(100),
    bs.Stochastic(256),
    bs.Stochastic(256, inputs=bs.Sobol(1), weights=bs.Sobol(2)),
    bs.Stochastic(100, inputs=bs.Lfsr(6, xor=37), weights=bs.Sobol(3, xor=101)),
    bs.Stochastic(64, weights=bs.Lfsr(8)),
    bs.Stochastic(65, inputs=bs.Philox(1), weights=bs.Philox(1, bits=7)),
    bs.Stochastic(64, inputs=bs.Lfsr(6), weights=bs.Philox(2)),
]


def one_neuron(weights, design, device, bias=0.0):
    network = bs.Network([bs.DenseLayer([weights], [bias])], (len(weights),))
    return bs.Simulator(network, design, device=device, ranges={"dense1": 1})


def test_float_is_close_to_float64(device, cnn, images):
    result = bs.Simulator(cnn, bs.Float(), device=device).run(images, record=cnn.names)
    for name, expected in zip(cnn.names, reference.run_float64(cnn, images)[1:], strict=True):
        np.testing.assert_allclose(result.records[name].output, expected, rtol=1e-4, atol=1e-5)


def test_a_float_sum_is_one_fused_chain_from_the_bias(device):
    def total(weights, inputs, bias=0.0):
        return one_neuron(weights, bs.Float(), device, bias).run([inputs]).outputs[0]

    assert total([1, 1, -1], [1, 2**24, 2**24]) == 0
    assert total([1, -1, 1], [2**24, 2**24, 1]) == 1
    assert total([1, -1], [2**24, 2**24], bias=1) == 0
    assert total([1 + 2**-12], [1 + 2**-12], bias=-1) == 2**-11 + 2**-24
    assert total([2**-100], [2**-49]) == 2**-149
    assert_same_bits(total([-(2**-100)], [2**-100]), np.float32([0]))
    assert total([1, -1], [np.inf, np.inf]).view(np.uint32) == 0x7FC00000


@pytest.mark.parametrize("design", DESIGNS, ids=repr)
@pytest.mark.parametrize("rule", reference.RANGE_RULES)
def test_every_stochastic_signal_is_what_the_manual_says(device, cnn, images, design, rule):
    simulator = bs.Simulator(cnn, design, images[:2], device, range_rule=rule)
    expected = reference.run_quantised(simulator, images, first_sample=41)
    record = {name: [] for name in cnn.names} | {"conv2": ["levels", "streams", "counts", "output"]}
    result = simulator.run(images, record=record, first_sample=41)
    reference.assert_same_signals(result, expected)
    positive, negative = result.records["conv2"].streams.bits().astype(int)
    np.testing.assert_array_equal(positive - negative, expected["conv2"]["bits"])
    assert_same_bits(result.outputs, expected["dense1"]["output"])
    assert_same_bits(simulator.run(images, first_sample=41).outputs, result.outputs)


def test_the_rule_max_takes_the_largest_magnitudes_under_float(cnn, images):
    seen = dict(zip(cnn.names, reference.run_float64(cnn, images), strict=False))
    expected = {name: np.abs(seen[name]).max() for name in ("conv1", "dense1")} | {"conv2": 7.0}
    simulator = bs.Simulator(cnn, bs.Stochastic(8), images, ranges={"conv2": 7}, range_rule="max")
    assert simulator.ranges == pytest.approx(expected, rel=1e-5)


def test_scales_turn_raw_signals_into_real_values(cnn, images):
    records = bs.Simulator(cnn, bs.Stochastic(2**14), images).run(images, record=cnn.names).records
    real = reference.run_float64(cnn, images)
    conv = records["conv2"]
    for signal, expected in [("levels", real[3]), ("counts", real[4]), ("output", real[4])]:
        np.testing.assert_allclose(getattr(conv, signal) * conv.scales[signal], expected, atol=0.05)


def test_a_layer_with_its_own_design_is_built_in_it(device, cnn, images):
    design = bs.Stochastic(4096, layers={"conv2": bs.Float(), "dense1": bs.Stochastic(8192)})
    simulator = bs.Simulator(cnn, design, images, device)
    lines = {line.split()[0]: line for line in str(simulator).splitlines()}
    assert "Float()" in lines["conv2"]
    assert "float32" in lines["relu1"]
    assert "length=8192, inputs=Sobol(bits=13, dimension=1)" in lines["dense1"]
    result = simulator.run(images)
    assert set(result.clipping) == {"conv1", "dense1"}
    np.testing.assert_allclose(result.outputs, reference.run_float64(cnn, images)[-1], atol=0.2)


def test_forks_and_joins_leave_the_integers(device, rng):
    w1, w2, w3 = rng.normal(size=(3, 6, 6))
    layers = {"a": bs.DenseLayer(w1), "r": bs.ReluLayer(), "b": bs.DenseLayer(w2)}
    edges = [("input", "a"), ("a", "r"), ("r", "b"), ("b", "c"), ("r", "c")]
    network = bs.Network(layers | {"c": bs.DenseLayer(w3)}, (6,), edges=edges)
    x = rng.normal(size=(9, 6))
    result = bs.Simulator(network, bs.Stochastic(2**14), x, device).run(x, record=["a", "b"])
    assert {record.output.dtype.name for record in result.records.values()} == {"float32"}
    hidden = np.maximum(x @ w1.T, 0)
    np.testing.assert_allclose(result.outputs, (hidden + hidden @ w2.T) @ w3.T, atol=0.1)


def test_error_falls_with_length_at_a_large_fan_in(rng):
    weights, x = rng.uniform(0, 1, 784), rng.uniform(0, 1, (20, 784))
    errors = [
        np.abs(
            one_neuron(weights, bs.Stochastic(n), "cpu").run(x).outputs[:, 0] - x @ weights
        ).mean()
        for n in (2**8, 2**12, 2**16)
    ]
    assert errors[2] < errors[1] / 4 < errors[0] / 16


def test_zero_weights_leave_the_bias_and_infinity_is_clipped(device):
    assert one_neuron([0, 0], bs.Stochastic(8), device, bias=0.3).run(
        [[1, 1]]
    ).outputs == np.float32(0.3)
    result = one_neuron([1, 1], bs.Stochastic(8), device).run([[-np.inf, 0.25]])
    assert (result.outputs, result.clipping) == (-0.75, {"dense1": (1, 2)})


def test_accuracy_takes_the_first_maximum():
    simulator = bs.Simulator(bs.Network([bs.ReluLayer()], (3,)), bs.Float())
    result = simulator.run([[1, 2, 2], [0, 0, 0], [np.nan, 1, 2], [5, 1, 1]], labels=[1, 0, 2, 1])
    assert (result.predictions.tolist(), result.correct, result.accuracy) == ([1, 0, 2, 0], 3, 0.75)


def test_any_dtype_order_or_batch_size(device, cnn, images):
    simulator = bs.Simulator(cnn, bs.Stochastic(32), images, device)
    expected = simulator.run(images).outputs
    for same in (images.astype(">f8"), np.asfortranarray(images), images.tolist()):
        assert_same_bits(simulator.run(same).outputs, expected)
    assert_same_bits(simulator.run(images[::-2]).outputs, expected[::-2])
    empty = simulator.run(images[:0], record="conv1")
    assert (empty.outputs.shape, empty.records["conv1"].levels.shape) == ((0, 5), (0, 2, 9, 10))


def test_a_long_recording_is_put_together_from_blocks(tmp_path):
    x = np.repeat(np.arange(-9, 9, dtype=np.float32)[:, None], 2**19, axis=1)
    simulator = bs.Simulator(bs.Network([bs.ReluLayer()], x.shape[1]), bs.Float(), device="cpu")
    result = simulator.run(x, record="relu1", trace=tmp_path / "long.h5")
    assert np.array_equal(result.records["relu1"].output, np.maximum(x, 0))
    assert bs.verify(tmp_path / "long.h5", "cpu").ok


def test_nan_is_refused_with_its_sample(device, cnn, images):
    simulator = bs.Simulator(cnn, bs.Stochastic(8), images, device)
    images[4, 1, 2, 3] = np.nan
    with pytest.raises(ValueError, match=r"'conv1'.*NaN.* sample 14 has one at \(1, 2, 3\)"):
        simulator.run(images, first_sample=10)


@pytest.mark.parametrize(
    ("design", "options", "error", "message"),
    [
        (bs.Stochastic(8), {}, ValueError, "calibration.* or ranges for conv1, conv2, dense1"),
        (bs.Stochastic(8), {"calibration": np.zeros((1, 2, 9, 10))}, ValueError, "only zeros"),
        (bs.Stochastic(8), {"calibration": np.full((1, 2, 9, 10), np.nan)}, ValueError, "NaN"),
        (bs.Float(), {"calibration": np.ones(3)}, ValueError, "calibration must have shape"),
        (bs.Float(), {"ranges": {"conv1": 0}}, ValueError, "'conv1' must be a positive"),
        (bs.Float(), {"ranges": {"fc": 1}}, ValueError, "'fc'; the layers are conv1, relu1"),
        (bs.Float(layers={"fc": bs.Float()}), {}, ValueError, "'fc'; the layers are conv1"),
        (bs.Float(layers={"relu1": bs.Float()}), {}, ValueError, "'relu1' is a relu layer"),
        (
            bs.Float(),
            {"device": "tpu"},
            ValueError,
            "'tpu'; choose from auto, cpu, gpu, cpu:scalar",
        ),
        (bs.Float, {}, TypeError, "design must be"),
    ],
)
def test_bad_simulators_are_refused(cnn, design, options, error, message):
    with pytest.raises(error, match=message):
        bs.Simulator(cnn, design, **options)


@pytest.mark.parametrize("generator", [bs.Sobol(1), bs.Lfsr(8)], ids=repr)
def test_one_sequence_for_both_operands_warns(generator):
    with pytest.warns(UserWarning, match="minimum"):
        design = bs.Stochastic(256, inputs=generator, weights=generator)
    assert one_neuron([0.5, 1], design, "cpu").run([[0.5, 0]]).outputs == 0.5


def test_bad_designs_are_refused():
    with pytest.raises(ValueError, match="length must be from 1"):
        bs.Stochastic(0)
    with pytest.raises(ValueError, match="cannot have layers"):
        bs.Float(layers={"a": bs.Float(layers={"b": bs.Float()})})
    with pytest.raises(ValueError, match=r"'dense1'.* limit of 2\^31"):
        one_neuron(np.ones(128), bs.Stochastic(2**24), "cpu")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": np.ones((2, 9, 10))}, "one sample needs a batch axis"),
        ({"inputs": np.ones((6, 9, 10, 2))}, r"\(batch, 2, 9, 10\), not \(6, 9, 10, 2\)"),
        ({"labels": [0, 1]}, r"labels of shape \(6,\), not \(2,\)"),
        ({"labels": [0, 1, 2, 3, 4, 5]}, "from 0 to 4, but the one in row 5 is 5"),
        ({"labels": np.full(6, 0.5)}, "whole class numbers"),
        ({"record": ["conv9"]}, "'conv9'; the layers are conv1"),
        ({"record": {"conv1": "counts"}}, "no signal 'counts'; it has output"),
        ({"first_sample": -1}, "first_sample must be from 0"),
        ({"keep_records": False}, "a trace is needed"),
    ],
)
def test_bad_runs_are_refused(cnn, images, options, message):
    with pytest.raises(ValueError, match=message):
        bs.Simulator(cnn, bs.Float()).run(**{"inputs": images} | options)
