"""Convolutions and matrix products."""

from dataclasses import replace

import numpy as np

from .._layers import ConvLayer, DenseLayer
from .builder import Builder
from .node import Node
from .values import Array, Flow, Shape
from .windows import window_of


def conv(node: Node, builder: Builder) -> Flow:
    flow, weights = node.flow(), node.constant(1)
    node.require("kernel_shape", list(weights.shape[2:]))
    window = window_of(node, flow.shape, weights.shape[2:])
    layer = ConvLayer(
        weights,
        node.constant(2) if node.has(2) else None,
        stride=window.stride,
        dilation=window.dilation,
        pads=window.pads,
        groups=node.attribute("group", 1),
    )
    return builder.add(node.name, layer, flow)


def gemm(node: Node, builder: Builder) -> Flow:
    if node.attribute("transA", 0):
        raise ValueError("transA would sum over the samples of a batch")
    flow, matrix = node.flow(), _matrix(node)
    weights = node.attribute("alpha", 1.0) * (matrix if node.attribute("transB", 0) else matrix.T)
    bias = node.attribute("beta", 1.0) * per_sample(node.constant(2, 0.0), weights.shape[:1])
    return builder.add(node.name, DenseLayer(weights, np.broadcast_to(bias, len(weights))), flow)


def matmul(node: Node, builder: Builder) -> Flow:
    flow = node.flow()
    return builder.add(node.name, DenseLayer(_matrix(node).T), flow)


def _matrix(node: Node) -> Array:
    matrix = node.constant(1)
    if matrix.ndim != 2:
        raise ValueError(f"its weights must be a matrix, not of shape {matrix.shape}")
    return matrix


def per_sample(constant: Array, sample: Shape) -> Array:
    """What a constant is to each sample, with as many axes as a sample has."""
    if constant.ndim > len(sample) + 1 or constant.size == 0:
        raise ValueError(f"a constant of shape {constant.shape} does not fit samples of {sample}")
    rows = constant.reshape((1,) * (len(sample) + 1 - constant.ndim) + constant.shape)
    if not all(np.array_equal(rows[0], row) for row in rows[1:]):
        raise ValueError(f"its constant of shape {constant.shape} differs from sample to sample")
    if any(
        1 not in pair and pair[0] != pair[1] for pair in zip(rows.shape[1:], sample, strict=True)
    ):
        raise ValueError(f"a constant of shape {constant.shape} does not fit samples of {sample}")
    return np.asarray(rows[0])


def fold_bias(builder: Builder, flow: Flow, offset: Array) -> bool:
    """Adds ``offset`` to the bias of the layer that made ``flow``, if nothing else sees that."""
    name = flow.sources[0]
    layer = builder.layers.get(name)
    if not isinstance(layer, ConvLayer | DenseLayer) or name in builder.shared:
        return False
    if len(flow.sources) > 1 or offset.size != len(offset) or len(offset) > flow.shape[0]:
        return False
    builder.layers[name] = replace(layer, bias=np.asarray(layer.bias) + offset.ravel())
    return True
