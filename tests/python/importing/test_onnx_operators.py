"""Each ONNX operator against ONNX Runtime."""

import numpy as np
import pytest

from onnx_graphs import Graph


@pytest.mark.parametrize(
    "attributes",
    [
        {"strides": [2, 3], "pads": [1, 0, 2, 3], "dilations": [2, 1], "kernel_shape": [3, 2]},
        {"auto_pad": "SAME_UPPER", "strides": [2, 1]},
        {"auto_pad": "SAME_LOWER", "strides": [3, 1]},
        {"auto_pad": "VALID"},
    ],
)
@pytest.mark.parametrize("groups", [1, 2])
def test_conv(tmp_path, attributes, groups):
    g = Graph((4, 8, 7))
    g.Conv(g.input, g.normal(6, 4 // groups, 3, 2), g.normal(6), group=groups, **attributes)
    g.check(tmp_path)


@pytest.mark.parametrize("bias", [None, (), (1,), (3,), (1, 3)])
@pytest.mark.parametrize("transposed", [0, 1])
def test_gemm(tmp_path, transposed, bias):
    g = Graph((7,))
    weights = g.normal(3, 7) if transposed else g.normal(7, 3)
    rest = [] if bias is None else [g.normal(*bias)]
    g.Gemm(g.input, weights, *rest, transB=transposed, alpha=0.3, beta=-1.7)
    g.check(tmp_path)


@pytest.mark.parametrize("left", [0, 1])
@pytest.mark.parametrize("right", [0, 1])
def test_gemm_with_the_samples_on_either_side(tmp_path, left, right):
    g = Graph((7,))
    rows = g.Transpose(g.input) if left else g.input
    hidden = g.Gemm(rows, g.normal(7, 7), g.normal(7), transA=left, transB=right)
    columns = hidden if right else g.Transpose(hidden)
    weights = g.normal(7, 3) if left else g.normal(3, 7)
    columns = g.Gemm(weights, columns, g.normal(3, 1), transA=left, transB=right, alpha=0.3)
    g.Transpose(g.MatMul(g.normal(2, 3), columns))
    g.check(tmp_path)


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"strides": [2, 2], "ceil_mode": 1},
        {"strides": [3, 2], "pads": [1, 0, 2, 1], "ceil_mode": 1},
        {"strides": [2, 2], "auto_pad": "SAME_UPPER"},
        {"strides": [2, 1], "auto_pad": "SAME_LOWER"},
    ],
)
@pytest.mark.parametrize(
    ("operator", "own"),
    [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})],
)
def test_pools(tmp_path, operator, own, attributes):
    g = Graph((3, 8, 7), opset=19)
    getattr(g, operator)(g.input, kernel_shape=[3, 2], **own, **attributes)
    g.check(tmp_path)


@pytest.mark.parametrize("operator", ["GlobalMaxPool", "GlobalAveragePool"])
def test_global_pools(tmp_path, operator):
    g = Graph((3, 5, 7))
    getattr(g, operator)(g.input)
    g.check(tmp_path)


@pytest.mark.parametrize(("opset", "batch"), [(8, 1), (13, 4), (21, "N")])
def test_a_residual_cnn_with_separate_biases(tmp_path, opset, batch):
    g = Graph((2, 5, 5), opset, batch)
    branch = g.Add(g.Conv(g.input, g.normal(2, 2, 3, 3), pads=[1] * 4), g.normal(2, 1, 1))
    rows = g.Flatten(g.Dropout(g.Relu(g.Add(branch, g.Identity(g.input)))))
    g.Add(g.normal(1, 3), g.MatMul(rows, g.Reshape(g.normal(2, 25, 3), [50, 3]), name="fc"))
    network = g.check(tmp_path)
    assert network.names[-1] == "fc"
    assert np.any(network.layers["Conv0"].bias)


@pytest.mark.parametrize("target", [[0, -1], [-1, 24], "computed"])
def test_reshape_with_a_symbolic_batch(tmp_path, target):
    g = Graph((2, 3, 4))
    if target == "computed":
        target = g.Concat(g.Unsqueeze(g.Gather(g.Shape(g.input), 0), [0]), [-1], axis=0)
    g.Reshape(g.input, target)
    g.check(tmp_path)


def kinds(network):
    return [type(layer).__name__.removesuffix("Layer") for layer in network.layers.values()]


def test_one_dimensional_layers_follow_each_other_directly(tmp_path):
    g = Graph((4, 11))
    value = g.Conv(g.input, g.normal(6, 2, 3), g.normal(6), pads=[2, 1], dilations=[2], group=2)
    value = g.MaxPool(g.Relu(value), kernel_shape=[3], strides=[2], ceil_mode=1)
    value = g.Conv(value, g.normal(3, 6, 2), auto_pad="SAME_LOWER")
    g.Flatten(g.GlobalAveragePool(value))
    expected = ["Reshape", "Conv", "Relu", "MaxPool", "Conv", "AvgPool", "Flatten"]
    assert kinds(g.check(tmp_path)) == expected


def test_the_transposes_of_a_channels_last_model_cancel(tmp_path):
    g = Graph((7, 6, 2))
    value = g.input
    for channels in (2, 3):
        value = g.Conv(g.Transpose(value, perm=[0, 3, 1, 2]), g.normal(3, channels, 2, 2))
        value = g.Relu(g.Add(g.Transpose(value, perm=[0, 2, 3, 1]), g.normal(3)))
    g.MatMul(g.Reshape(value, [-1, 60]), g.normal(60, 2))
    expected = ["Transpose", "Conv", "Relu", "Conv", "Relu", "Flatten", "Dense"]
    assert kinds(g.check(tmp_path)) == expected


def test_a_sum_is_no_bias_if_another_node_reads_the_layer(tmp_path):
    g = Graph((3,))
    product = g.Identity(g.MatMul(g.input, g.normal(3, 3)))
    g.Mul(g.Add(g.Identity(product), g.normal(3)), product)
    assert kinds(g.check(tmp_path)) == ["Dense", "Elementwise", "Elementwise"]


def test_a_product_and_a_sum_by_channel_are_a_batch_norm(tmp_path):
    g = Graph((3, 4, 5))
    g.Add(g.Mul(g.input, g.normal(3, 1, 1)), g.normal(1, 3, 1, 1))
    assert kinds(g.check(tmp_path)) == ["BatchNorm"]


@pytest.mark.parametrize("sample", [(4,), (3, 4), (2, 3, 4), (2, 1, 3, 4), (1, 1, 4)])
def test_matmul_along_the_last_axis(tmp_path, sample):
    g = Graph(sample)
    g.Add(g.MatMul(g.input, g.normal(4, 5)), g.normal(5))
    assert ("Elementwise" in kinds(g.check(tmp_path))) == (len(sample) > 3)


@pytest.mark.parametrize("batch", [1, 2, "N"])
def test_a_product_of_the_stacked_rows_of_all_samples(tmp_path, batch):
    g = Graph((3, 4), batch=batch)
    g.Reshape(g.Gemm(g.Reshape(g.input, [-1, 4]), g.normal(4, 5), g.normal(5)), [-1, 3, 5])
    g.check(tmp_path)


def test_operands_of_different_ranks_in_a_batch_of_one(tmp_path):
    g = Graph((2, 3, 4), batch=1)
    g.Sub(g.ReduceMean(g.input, axes=[1, 2], keepdims=0), g.input)
    g.check(tmp_path)


def test_a_network_that_changes_nothing(tmp_path):
    g = Graph((2, 3))
    g.Identity(g.input)
    g.check(tmp_path)


def test_constants_are_worked_out_by_the_rules_of_their_opset(tmp_path):
    g = Graph((2, 3), opset=9)
    part = g.Slice(g.normal(2, 5), starts=[1], ends=[4], axes=[1])
    g.Mul(g.input, g.Clip(g.Unsqueeze(part, axes=[0]), min=0.0))
    g.check(tmp_path)


def test_same_padding_covers_a_dilated_kernel(tmp_path):
    g = Graph((1, 6, 6))
    g.Conv(g.input, g.normal(1, 1, 3, 2), auto_pad="SAME_UPPER", dilations=[2, 3])
    assert g.load(tmp_path).layers["Conv0"].pads == (2, 1, 2, 2)


def test_a_value_that_lends_only_its_shape_and_type_is_not_computed(tmp_path):
    g = Graph((2, 3))
    other = g.Relu(g.Flatten(g.input))
    g.Mul(g.Reshape(g.Tanh(g.input), g.Shape(other)), g.CastLike(3, other))
    assert kinds(g.check(tmp_path)) == ["Tanh", "Elementwise", "Flatten"]
