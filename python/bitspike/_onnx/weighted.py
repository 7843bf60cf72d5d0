"""Convolutions and matrix products."""

import math

import numpy as np

from .._layers.basic import ConvLayer, DenseLayer
from .batch_axis import placed, spread, whole_shape
from .builder import Builder
from .constants import per_sample
from .node import Array, Flow, Node
from .windows import slide, window_of


def conv(node: Node, builder: Builder) -> Flow:
    weights = node.constant(1)
    node.require("kernel_shape", list(weights.shape[2:]))
    window = window_of(node, weights.shape[2:])
    layer = ConvLayer(
        weights.reshape(weights.shape[:2] + window.kernel),
        node.constant(2) if node.has(2) else None,
        stride=window.stride,
        dilation=window.dilation,
        pads=window.pads,
        groups=node.attribute("group", 1),
    )
    return slide(node, builder, layer, node.flow())


def gemm(node: Node, builder: Builder) -> Flow:
    side = _side_of_samples(node)
    transposed = [bool(node.attribute(name, 0)) for name in ("transA", "transB")]
    weights = node.attribute("alpha", 1.0) * _weights(node, side, transposed[1 - side])
    addend = np.atleast_2d(node.constant(2, 0.0))
    bias = node.attribute("beta", 1.0) * per_sample(addend.T if side else addend, weights.shape[:1])
    return _either_side(
        node, builder, transposed[side], weights, np.broadcast_to(bias, len(weights))
    )


def matmul(node: Node, builder: Builder) -> Flow:
    return _either_side(node, builder, False, _weights(node, _side_of_samples(node), False), None)


def _side_of_samples(node: Node) -> int:
    return 0 if isinstance(node.inputs[0], Flow) else 1


def _weights(node: Node, side: int, transposed: bool) -> Array:
    """As (outputs, inputs)."""
    matrix = node.constant(1 - side)
    if matrix.ndim != 2:
        raise ValueError(f"its weights must be a matrix, not of shape {matrix.shape}")
    return matrix.T if transposed == bool(side) else matrix


def _either_side(
    node: Node, builder: Builder, transposed: bool, weights: Array, bias: Array | None
) -> Flow:
    """Samples must be rows on the left of a product, or columns on its right."""
    side = _side_of_samples(node)
    flow = node.flow(side, stacked=not side, turned=True)
    if len(whole_shape(flow, 1)) > 2 or flow.stacked:
        return _along_last_axis(node, builder, transposed or bool(side), weights, bias)
    if (bool(flow.turned) != transposed) != bool(side):
        raise ValueError("with these transposes it would sum over the samples of a batch")
    result = product(node, builder, flow.with_batch_at(0, ""), weights, bias)
    return result.with_batch_at(side, node.name)


def _along_last_axis(
    node: Node, builder: Builder, is_other_axis: bool, weights: Array, bias: Array | None
) -> Flow:
    """Of samples that have several rows."""
    flow = node.flow(_side_of_samples(node), stacked=True, turned=True)
    rank = len(whole_shape(flow, 1))
    if rank == 1:
        raise ValueError(f"'{flow.name}' before it drops the batch axis; export a batch of 2")
    if is_other_axis or (flow.batch_axis == rank - 1 and builder.batches != (1,)):
        raise ValueError("with these transposes it would sum over the samples of a batch")
    if not flow.stacked and flow.batch_axis < rank - 1:
        result = product(node, builder, flow.with_batch_at(0, ""), weights, bias)
        return result.with_batch_at(flow.batch_axis, flow.turned)
    bare, place = spread(flow)
    return placed(builder, product(node, builder, bare, weights, bias), place, flow.name)


def product(node: Node, builder: Builder, flow: Flow, weights: Array, bias: Array | None) -> Flow:
    """Applies (outputs, inputs) weights along the last axis."""
    if flow.shape[-1:] != weights.shape[1:]:
        raise ValueError(f"its weights take {weights.shape[1]} inputs, not samples of {flow.shape}")
    rows = flow.shape[:-1]
    if math.prod(rows) == 1:
        # Reordering the weights takes the place of any transpose of the samples.
        places = np.arange(weights.shape[1]).reshape(flow.held).transpose(flow.order).ravel()
        name = flow.name or node.name_before
        flat = Flow.of(flow.source, flow.held).reshaped(weights.shape[1:], name)
        layer = DenseLayer(weights[:, np.argsort(places)], bias)
        result = builder.add(node.name, layer, builder.plain(flat))
    else:
        image = builder.transposed(flow, [len(rows), *range(len(rows))], node.name_before)
        if len(rows) != 2 or rows[1] == 1:
            image = image.reshaped((weights.shape[1], math.prod(rows)), node.name_before)
        result = slide(node, builder, ConvLayer(weights[:, :, None, None], bias), image)
        result = builder.transposed(result, [*range(1, len(result.shape)), 0], node.name_after)
    return result.reshaped((*rows, len(weights)), node.name_after)
