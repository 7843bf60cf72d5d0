"""Quantised models, against ONNX Runtime and against the stored answers of qonnx's executor."""

from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnxruntime import quantization

import bitspike as bs
from bitspike._data_files import read_array
from onnx_graphs import Graph, assert_close, onnx_runtime, run
from qonnx_cases import DOMAIN, INPUTS, OPERATOR_CASES, graph_of

FOLDER = Path(__file__).parents[2] / "exports" / "quantised"


def typed(values, name):
    return np.asarray(values, onnx.helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name)))


def there_and_back(graph, value, *constants, **attributes):
    integers = graph.QuantizeLinear(value, *constants, **attributes)
    return graph.DequantizeLinear(integers, *constants, **attributes)


@pytest.mark.parametrize("kind", ["UINT8", "INT8", "UINT16", "INT16", "UINT4", "INT4"])
@pytest.mark.parametrize("axis", [None, 1, -1])
def test_linear_quantisers_round_and_saturate_as_in_onnx_runtime(tmp_path, device, kind, axis):
    graph = Graph((3, 5, 3), opset=21)
    scale, zero = np.float32([0.3, 0.25, 0.011]), typed([3, 0, 6], kind)
    ties = (graph.rng.integers(-600, 600, (40, 3, 5, 3)) / 2).astype(np.float32)
    inputs = ties * graph.rng.choice([*scale, 0.03, 999], ties.shape).astype(np.float32)
    if axis is None:
        there_and_back(graph, "x", scale[0], zero[0])
    else:
        there_and_back(graph, graph.Transpose("x", perm=[0, 3, 2, 1]), scale, zero, axis=axis)
    simulator = bs.Simulator(graph.load(tmp_path), bs.Float(), device=device)
    expected = onnx_runtime(tmp_path / "model.onnx", inputs)
    np.testing.assert_array_equal(simulator.run(inputs).outputs, expected)


@pytest.mark.parametrize("options", [{}, {"output_dtype": TensorProto.INT8}])
def test_without_a_zero_point_the_levels_are_bytes(tmp_path, options):
    graph = Graph((50,), opset=21)
    graph.DequantizeLinear(graph.QuantizeLinear("x", 0.004, **options), 0.004)
    [layer] = graph.check(tmp_path).layers.values()
    assert (layer.low, layer.high) == ((-128, 127) if options else (0, 255))


@pytest.mark.parametrize("case", OPERATOR_CASES)
def test_qonnx_operators_give_the_answers_of_its_executor(tmp_path, case):
    expected = np.load(FOLDER / "operators.npz")[case]
    network = graph_of(case).load(tmp_path)
    for device in "cpu", "cpu:scalar":
        outputs = bs.Simulator(network, bs.Float(), device=device).run(INPUTS).outputs
        np.testing.assert_array_equal(outputs, expected)
    if not case.startswith("trunc"):
        network = graph_of(case, of_constant=True).load(tmp_path)
        np.testing.assert_array_equal(run(network, 0 * INPUTS)[0], expected[0])


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.onnx")), ids=lambda path: path.stem)
def test_an_export_keeps_its_arithmetic_under_every_design(path, device):
    network, stored = bs.load(path), np.load(path.with_suffix(".npz"))
    inputs, expected = stored["inputs"], stored["outputs"]
    weighted = [name for name, layer in network.layers.items() if hasattr(layer, "unit")]
    assert all(network.layers[name].unit is not None for name in weighted)
    own = {weighted[0]: bs.Float()} if "qkeras" in path.stem else {}
    for design in bs.Float(), bs.Fixed(8, layers=own):
        assert_close(bs.Simulator(network, design, device=device).run(inputs).outputs, expected)
    streams = bs.Simulator(network, bs.Stochastic(4096, layers=own), device=device).run(inputs)
    assert np.linalg.norm(streams.outputs - expected) < 0.1 * np.linalg.norm(expected)


def residual_cnn():
    graph = Graph((3, 8, 8))
    first = graph.Relu(graph.Conv("x", graph.normal(6, 3, 3, 3), graph.normal(6), pads=[1] * 4))
    pooled = graph.MaxPool(first, kernel_shape=[2, 2], strides=[2, 2])
    branch = graph.Conv(pooled, graph.normal(6, 2, 3, 3) / 4, group=3, pads=[1] * 4)
    last = graph.Conv(graph.Add(pooled, branch), graph.normal(5, 6, 2, 2))
    features = graph.Flatten(graph.GlobalAveragePool(last))
    hidden = graph.Gemm(features, graph.normal(7, 5), graph.normal(7), transB=1)
    graph.MatMul(graph.Gemm(graph.Relu(hidden), graph.normal(7, 7)), graph.normal(7, 4))
    return graph


class Samples(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.batches = iter([{"x": inputs}])

    def get_next(self):
        return next(self.batches, None)


def quantised_by_onnx_runtime(folder, graph, inputs, activations, **options):
    """The network, and ONNX Runtime's outputs. Ten of the inputs calibrate it."""
    real, path = folder / "model.onnx", folder / "quantised.onnx"
    onnx.save(graph.model(), real)
    kind = quantization.QuantType[activations]
    quantization.quantize_static(real, path, Samples(inputs[:10]), activation_type=kind, **options)
    return bs.load(path), onnx_runtime(path, inputs)


@pytest.mark.parametrize(
    ("activations", "weights", "per_channel", "options"),
    [
        ("QUInt8", "QInt8", True, {}),
        ("QInt8", "QInt8", False, {}),
        ("QUInt8", "QUInt8", False, {"AddQDQPairToWeight": True, "DedicatedQDQPair": True}),
        ("QInt8", "QInt4", True, {"ActivationSymmetric": True, "UseQDQContribOps": True}),
    ],
)
def test_what_onnx_runtime_quantises(tmp_path, activations, weights, per_channel, options):
    graph = residual_cnn()
    inputs = graph.normal(20, 3, 8, 8)
    network, expected = quantised_by_onnx_runtime(
        tmp_path,
        graph,
        inputs,
        activations,
        per_channel=per_channel,
        weight_type=quantization.QuantType[weights],
        extra_options=options,
    )
    step = network.layers[network.output].scale.item()
    for design in bs.Float(), bs.Fixed(8):
        # The order of a float sum decides a rare tie.
        wrong = np.abs(bs.Simulator(network, design).run(inputs).outputs - expected) / step
        assert np.mean(wrong > 0.01) <= 0.1
        assert wrong.max() < 2.01
    streams = bs.Simulator(network, bs.Stochastic(4096)).run(inputs).outputs
    assert np.linalg.norm(streams - expected) < 0.05 * np.linalg.norm(expected)


def attention_block():
    graph = Graph((5, 8))

    def heads(order):
        tokens = graph.Add(graph.MatMul("x", graph.normal(8, 8) / 3), graph.normal(8) / 3)
        return graph.Transpose(graph.Reshape(tokens, [-1, 5, 2, 4]), perm=order)

    scores = graph.MatMul(heads([0, 2, 1, 3]), heads([0, 2, 3, 1]), name="scores")
    shares = graph.Softmax(graph.Mul(scores, 0.5), axis=-1)
    mixed = graph.MatMul(shares, heads([0, 2, 1, 3]), name="mixed")
    tokens = graph.Reshape(graph.Transpose(mixed, perm=[0, 2, 1, 3]), [-1, 5, 8])
    graph.Add("x", graph.MatMul(tokens, graph.normal(8, 8) / 3))
    return graph


@pytest.mark.parametrize("activations", ["QUInt8", "QInt8"])
@pytest.mark.parametrize("operators", [None, ["MatMul"]])
def test_attention_that_onnx_runtime_quantises(tmp_path, device, activations, operators):
    graph = attention_block()
    inputs = graph.normal(20, 5, 8)
    network, expected = quantised_by_onnx_runtime(
        tmp_path, graph, inputs, activations, op_types_to_quantize=operators
    )
    for design in bs.Float(), bs.Fixed(8):
        simulator = bs.Simulator(network, design, device=device)
        # The order of a float sum decides a rare tie.
        assert np.mean(np.abs(simulator.run(inputs).outputs - expected) > 1e-5) < 0.02
    assert simulator.run(inputs, record="mixed").records["mixed"].levels.max() > 127
    streams = bs.Simulator(network, bs.Stochastic(4096), device=device).run(inputs).outputs
    assert np.linalg.norm(streams - expected) < 0.02 * np.linalg.norm(expected)


@pytest.mark.parametrize("batch", ["N", 2])
def test_learnt_queries_keep_their_levels(tmp_path, batch):
    graph = Graph((2, 3, 3), batch=batch)
    levels = graph.rng.integers(-100, 100, (2, 3, 3), dtype=np.int8)
    queries = graph.DequantizeLinear(levels, np.float32([0.1, 0.02, 0.7]), axis=1)
    queries = graph.SequenceAt(
        graph.SplitToSequence(graph.Concat(queries, queries, axis=0), [2, 2]), 1
    )
    keys = there_and_back(graph, "x", 0.013, np.uint8(77))
    graph.MatMul(graph.Expand(queries, graph.Shape("x")), keys, name="scores")
    network, inputs = graph.load(tmp_path), graph.normal(2, 2, 3, 3)
    np.testing.assert_array_equal(network.layers["scores"].unit, np.float32([0.1, 0.02, 0.7] * 2))
    outputs = bs.Simulator(network, bs.Fixed(8)).run(inputs).outputs
    assert_close(outputs, onnx_runtime(tmp_path / "model.onnx", inputs))


def test_fixed_multiplies_the_integers_of_the_file(tmp_path, device):
    graph = Graph((40,))
    levels, zeros = graph.rng.integers(256, size=(40, 3), dtype=np.uint8), np.uint8([0, 128, 201])
    weights = graph.DequantizeLinear(levels, np.float32([0.1, 0.02, 0.7]), zeros)
    graph.MatMul(there_and_back(graph, "x", 0.013, np.uint8(77)), weights, name="dense")
    inputs = graph.normal(9, 40)
    simulator = bs.Simulator(graph.load(tmp_path), bs.Fixed(8), device=device)
    result = simulator.run(inputs, record="dense")

    integers = Graph((40,))
    given = integers.QuantizeLinear("x", 0.013, np.uint8(77))
    integers.Cast(integers.MatMulInteger(given, levels, np.uint8(77), zeros), to=TensorProto.FLOAT)
    onnx.save(integers.model(), tmp_path / "integers.onnx")
    expected = onnx_runtime(tmp_path / "integers.onnx", inputs)
    np.testing.assert_array_equal(result.records["dense"].sums, expected)


@pytest.mark.parametrize("on_the_left", [False, True])
def test_the_scales_of_weights_are_followed_through_other_operators(tmp_path, on_the_left):
    graph = Graph((6,))
    scale, gain = np.float32([0.1, 0.2, 0.7]), np.float32([[3], [-0.3], [0]])
    levels = graph.rng.integers(-9, 9, (3, 2, 3), np.int8)
    weights = graph.Reshape(graph.DequantizeLinear(levels, scale, axis=0), np.array([3, 6]))
    weights = graph.Transpose(graph.Mul(gain, weights))
    if on_the_left:
        graph.Transpose(graph.Gemm(weights, "x", transA=1, transB=1, alpha=-0.5, name="dense"))
    else:
        graph.Gemm("x", weights, alpha=-0.5, name="dense")
    np.testing.assert_allclose(graph.check(tmp_path).layers["dense"].unit, [0.15, 0.03, 1], 1e-6)


@pytest.mark.parametrize("design", [bs.Float(), bs.Fixed(2), bs.Stochastic(1)], ids=repr)
def test_finns_two_bit_network(outside_data, device, design):
    images = read_array(outside_data / "mnist" / "t10k-images-idx3-ubyte.gz")[:1000, None]
    labels = read_array(outside_data / "mnist" / "t10k-labels-idx1-ubyte.gz")[:1000]
    simulator = bs.Simulator(
        bs.load(outside_data / "qonnx" / "TFC_2W2A.onnx"), design, None, device
    )
    assert simulator.run(images / np.float32(255), labels).correct == 966


def test_verilog_refuses_a_scale_for_each_channel(tmp_path):
    simulator = bs.Simulator(bs.load(FOLDER / "brevitas_mobile.onnx"), bs.Fixed(8))
    with pytest.raises(ValueError, match="Quant': a quantiser is built only with one scale"):
        bs.hardware.write_verilog(simulator, tmp_path)


def quant(graph, *inputs, **attributes):
    return graph.Quant("x", *inputs, domain=DOMAIN, **attributes)


def with_weights(graph, **attributes):
    weights = graph.DequantizeLinear(
        np.ones((4, 2), np.int8), np.float32([1, 2, 3, 4]), **attributes
    )
    return graph.MatMul("x", weights)


REFUSALS = {
    "not its integers": lambda g: g.QuantizeLinear("x", 0.1),
    "QDQ format": lambda g: g.Cast(g.QuantizeLinear("x", 0.1), to=TensorProto.FLOAT),
    "those of its QuantizeLinear": lambda g: g.DequantizeLinear(g.QuantizeLinear("x", 0.1), 0.2),
    "come from QuantizeLinear": lambda g: g.DequantizeLinear("x", 0.1),
    "not float8e4m3fn": lambda g: there_and_back(g, "x", 0.1, typed(0, "FLOAT8E4M3FN")),
    "block_size must be 0": lambda g: there_and_back(g, "x", np.float32([[1, 2]]), block_size=2),
    "in float32": lambda g: there_and_back(g, "x", np.float16(0.1)),
    "must be a constant": lambda g: there_and_back(g, "x", g.Relu("x")),
    "from sample to sample": lambda g: there_and_back(g, "x", np.float32([1, 2]), axis=0),
    "scale must be from": lambda g: there_and_back(g, "x", 0.0),
    "one for each output channel": partial(with_weights, axis=0),
    r"does not fit \(4, 2\)": with_weights,
    "4 inputs": lambda g: quant(g, 0.1, 0.0),
    "whole numbers, not 0.5": lambda g: quant(g, 0.1, 0.5, 4.0),
    "bit width": lambda g: quant(g, 0.1, 0.0, 2.5),
    "low must be from": lambda g: quant(g, 0.1, 0.0, 32.0),
    "rounding_mode must be": lambda g: quant(g, 0.1, 0.0, 4.0, rounding_mode="STOCHASTIC"),
    "not supported: dither": lambda g: quant(g, 0.1, 0.0, 4.0, dither=1),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(tmp_path, message):
    graph = Graph((4,), opset=21)
    REFUSALS[message](graph)
    with pytest.raises(ValueError, match=f"1 of its nodes(.|\n)*{message}"):
        graph.load(tmp_path)
