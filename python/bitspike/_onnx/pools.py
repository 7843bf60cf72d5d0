"""Pools and reductions."""

import math
from typing import Any

from .._layers.basic import AvgPoolLayer, MaxPoolLayer
from .._layers.float_layers import MeanLayer
from .builder import Builder
from .node import Flow, Node
from .windows import slide, window_of


def max_pool(node: Node, builder: Builder) -> Flow:
    node.attribute("storage_order")  # concerns only the second output, which cannot be used
    return slide(node, builder, MaxPoolLayer(**_geometry(node)), node.flow())


def average_pool(node: Node, builder: Builder) -> Flow:
    with_pads = bool(node.attribute("count_include_pad", 0))
    layer = AvgPoolLayer(**_geometry(node), count_include_pad=with_pads)
    return slide(node, builder, layer, node.flow())


def global_pool(node: Node, builder: Builder) -> Flow:
    return _reduced(node, builder, list(range(1, len(node.flow().shape))), keep_axes=True)


def reduce(node: Node, builder: Builder) -> Flow:
    axes, keep_axes = node.sample_axes(node.integers("axes", 1)), node.attribute("keepdims", 1)
    if not node.attribute("noop_with_empty_axes", 0) and not axes:
        raise ValueError("without axes it would reduce over the samples of a batch")
    return _reduced(node, builder, axes, keep_axes)


def _reduced(node: Node, builder: Builder, axes: list[int], keep_axes: bool) -> Flow:
    flow, largest = node.flow(), "Max" in node.operator
    kept = [axis for axis in range(len(flow.shape)) if axis not in axes]
    sizes = [size if axis in kept else 1 for axis, size in enumerate(flow.shape)]
    shape = tuple(sizes if keep_axes else (sizes[axis] for axis in kept))
    axes = [axis for axis in axes if flow.shape[axis] > 1]
    if not axes:
        return flow.reshaped(shape, node.name)

    flow, held_axes = builder.with_axes(flow, axes)
    # As a pool, it can work on a quantised design's levels.
    if len(flow.held) == 3 and 0 not in held_axes:
        kernel = [flow.held[axis] if axis in held_axes else 1 for axis in (1, 2)]
        pool = (MaxPoolLayer if largest else AvgPoolLayer)(kernel, stride=1)
        result = flow.over(builder.add(node.name, pool, flow))
    elif largest:
        others = [axis for axis in range(len(flow.shape)) if axis not in axes]
        count = math.prod(flow.shape[axis] for axis in axes)
        rows = builder.transposed(flow, others + axes, node.name_before)
        rows = rows.reshaped((math.prod(shape), count), node.name_before)
        result = slide(node, builder, MaxPoolLayer((1, count), stride=1), rows)
    else:
        result = flow.over(builder.add(node.name, MeanLayer(held_axes), flow))
    return result.reshaped(shape, node.name_after)


def _geometry(node: Node) -> dict[str, Any]:
    ceil_mode = bool(node.attribute("ceil_mode", 0))
    if ceil_mode and node.unread.get("auto_pad") == b"VALID":
        raise ValueError("ceil_mode with auto_pad VALID is ambiguous; give pads instead")
    kernel, stride, dilation, pads = window_of(node, tuple(node.attribute("kernel_shape")))
    if max(dilation) > 1:
        raise ValueError(f"dilations must be 1, not {dilation}")
    return {"kernel": kernel, "stride": stride, "pads": pads, "ceil_mode": ceil_mode}
