"""The nodes that have no state. A 1-D convolution works on images of one row."""

import math

import numpy as np

from .._layers.basic import AvgPoolLayer, ConvLayer, DenseLayer, FlattenLayer, SumPoolLayer
from .._layers.float_layers import ElementwiseLayer, ReshapeLayer
from .node import Converted, Flow, Node, Shape, merged, mismatch


def affine(node: Node, flow: Flow) -> Converted:
    weights = node.numbers("weight")
    if weights.ndim < 2:
        raise ValueError(f"weight must have at least 2 axes, not shape {weights.shape}")
    *stack, outputs, inputs = weights.shape
    groups = math.prod(stack)
    if groups * inputs != math.prod(flow.shape):
        raise ValueError(mismatch(f"it takes shape {(*stack, inputs)}", flow))
    shape, bias = (*stack, outputs), None
    if node.type == "Affine":
        bias = np.resize(node.each("bias", Flow(shape, shape)), groups * outputs)
    if groups == 1:
        return Converted(DenseLayer(weights.reshape(outputs, inputs), bias), (inputs,))
    layer = ConvLayer(weights.reshape(-1, inputs, 1, 1), bias, groups=groups)
    return Converted(layer, (groups * inputs, 1, 1), shape)


def convolution(node: Node, flow: Flow) -> Converted:
    axes = 1 if node.type == "Conv1d" else 2
    weights, groups = node.numbers("weight"), node.integers("groups", 1)[0]
    if weights.ndim != axes + 2:
        raise ValueError(f"weight must have {axes + 2} axes, not shape {weights.shape}")
    channels, *sizes = _image(flow, axes)
    stride, dilation = node.integers("stride", axes), node.integers("dilation", axes)
    pads = _pads(node, weights.shape[2:], stride, dilation)
    if axes == 1:
        weights, sizes, stride, dilation = (
            weights[:, :, None],
            [1, *sizes],
            (1, *stride),
            (1, *dilation),
        )
        pads = (0, pads[0], 0, pads[1])
    bias = node.numbers("bias")
    layer = ConvLayer(weights, bias, stride=stride, dilation=dilation, pads=pads, groups=groups)
    return Converted(layer, (channels, *sizes))


def same_pads(kernel: Shape, dilation: Shape) -> Shape:
    """As in PyTorch: those before each axis, then those after it, which may be one more."""
    totals = [(size - 1) * gap for size, gap in zip(kernel, dilation, strict=True)]
    return (*(total // 2 for total in totals), *(total - total // 2 for total in totals))


def _pads(node: Node, kernel: Shape, stride: Shape, dilation: Shape) -> Shape:
    if not isinstance(node.unread.get("padding"), str):
        return node.integers("padding", len(kernel)) * 2
    mode = node.field("padding")
    if mode == "valid":
        return (0, 0) * len(kernel)
    if mode != "same":
        raise ValueError(f"padding must be numbers, 'same' or 'valid', not '{mode}'")
    if set(stride) != {1}:
        raise ValueError(f"padding 'same' needs a stride of 1, not {stride}")
    return same_pads(kernel, dilation)


def pool(node: Node, flow: Flow) -> Converted:
    kernel, stride, pads = (node.integers(name, 2) for name in ("kernel_size", "stride", "padding"))
    if node.type == "SumPool2d":
        return Converted(SumPoolLayer(kernel, stride=stride, pads=pads), _image(flow, 2))
    layer = AvgPoolLayer(kernel, stride=stride, pads=pads, count_include_pad=any(pads))
    return Converted(layer, _image(flow, 2))


def _image(flow: Flow, axes: int) -> Shape:
    """Channels and ``axes`` more. An exporter may have kept, or dropped, a first axis of 1."""
    shape = (1, *flow.shape)
    if len(shape) <= axes or math.prod(shape[: -axes - 1]) != 1:
        raise ValueError(f"it takes {axes + 1} axes, but its input has shape {flow.shape}")
    return shape[-axes - 1 :]


def flatten(node: Node, flow: Flow) -> Converted:
    rank = len(flow.shape)
    given = [node.integers(name, 1)[0] for name in ("start_dim", "end_dim")]
    first, last = (axis + rank if axis < 0 else axis for axis in given)
    # Older exporters count the batch axis, which on a flat input points past the end.
    if not 0 <= first <= last + (rank == 1) or last >= rank:
        raise ValueError(f"it joins axes {given[0]} to {given[1]} of shape {flow.shape}")
    shape = merged(flow.shape, min(first, last), last)
    if "shape" in node.notes:
        return Converted(ReshapeLayer(node.notes["shape"]), flow.held, shape)
    return Converted(FlattenLayer() if len(shape) == 1 else ReshapeLayer(shape), flow.held)


def scale(node: Node, flow: Flow) -> Converted:
    return Converted(ElementwiseLayer("multiply", node.each("scale", flow)), flow.held, flow.shape)


def identity(node: Node, flow: Flow) -> Converted:
    node.field("shape", ())
    return Converted(ReshapeLayer(flow.held), flow.held, flow.shape)
