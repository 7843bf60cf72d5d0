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
