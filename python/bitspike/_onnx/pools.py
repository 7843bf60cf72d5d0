"""Pools and reductions."""

import math
from collections.abc import Iterator

import numpy as np

from .. import _core
from .._layers.basic import AvgPoolLayer, MaxPoolLayer, SumPoolLayer
from .._layers.float_layers import ElementwiseLayer, MeanLayer, SqrtLayer
from .builder import Builder
from .constants import require_size
from .node import Array, Flow, Node
from .windows import Window, slide, window_of


def max_pool(node: Node, builder: Builder) -> Flow:
    node.attribute("storage_order")  # concerns only the second output, which cannot be used
    window, ceil_mode = _geometry(node)
    flow = node.flow()
    if max(window.dilation) > 1:
        # Each window's taps are laid side by side. One in the padding repeats another.
        for axis, taps, inside, _ in _dilated_taps(flow, window, ceil_mode):
            first_inside = np.take_along_axis(taps, inside.argmax(1)[:, None], 1)
            entries = np.where(inside, taps, first_inside).ravel()
            flow = builder.gathered(f"{node.name}/taps", flow, axis, entries)
        return slide(node, builder, MaxPoolLayer(window.kernel), flow)
    layer = MaxPoolLayer(window.kernel, stride=window.stride, pads=window.pads, ceil_mode=ceil_mode)
    return slide(node, builder, layer, flow)


def average_pool(node: Node, builder: Builder) -> Flow:
    with_pads = bool(node.attribute("count_include_pad", 0))
    window, ceil_mode = _geometry(node)
    flow = node.flow()
    if max(window.dilation) > 1:
        for axis, taps, inside, padded in _dilated_taps(flow, window, ceil_mode):
            weights = inside / (padded if with_pads else inside).sum(1, keepdims=True)
            flow = builder.resampled(node.name, flow, axis, taps * inside, weights)
        return flow
    layer = AvgPoolLayer(
        window.kernel,
        stride=window.stride,
        pads=window.pads,
        ceil_mode=ceil_mode,
        count_include_pad=with_pads,
    )
    return slide(node, builder, layer, flow)


def global_pool(node: Node, builder: Builder) -> Flow:
    return _reduced(node, builder, node.flow(), list(range(1, len(node.flow().shape))), True)


def reduce(node: Node, builder: Builder) -> Flow:
    axes, keep_axes = node.sample_axes(node.integers("axes", 1)), node.attribute("keepdims", 1)
    if not node.attribute("noop_with_empty_axes", 0) and not axes:
        raise ValueError("without axes it would reduce over the samples of a batch")
    flow = node.flow()
    if node.operator != "ReduceL2":
        return _reduced(node, builder, flow, axes, keep_axes)
    squares = builder.add(f"{node.name}/squares", ElementwiseLayer("multiply"), flow, flow)
    flow = _reduced(node, builder, flow.over(squares), axes, keep_axes)
    return flow.over(builder.add(f"{node.name}/root", SqrtLayer(), flow))


def _reduced(node: Node, builder: Builder, flow: Flow, axes: list[int], keep_axes: bool) -> Flow:
    largest, sums = "Max" in node.operator, node.operator in ("ReduceSum", "ReduceL2")
    kept = [axis for axis in range(len(flow.shape)) if axis not in axes]
    sizes = [size if axis in kept else 1 for axis, size in enumerate(flow.shape)]
    shape = tuple(sizes if keep_axes else (sizes[axis] for axis in kept))
    axes = [axis for axis in axes if flow.shape[axis] > 1]
    if not axes:
        return flow.reshaped(shape, node.name)

    flow, held_axes = builder.with_axes(flow, axes)
    count = math.prod(flow.shape[axis] for axis in axes)
    # As a pool, it can work on a quantised design's levels.
    if len(flow.held) == 3 and 0 not in held_axes:
        kernel = [flow.held[axis] if axis in held_axes else 1 for axis in (1, 2)]
        pool = (MaxPoolLayer if largest else SumPoolLayer if sums else AvgPoolLayer)(
            kernel, stride=1
        )
        result = flow.over(builder.add(node.name, pool, flow))
    elif largest:
        others = [axis for axis in range(len(flow.shape)) if axis not in axes]
        rows = builder.transposed(flow, others + axes, node.name_before)
        rows = rows.reshaped((math.prod(shape), count), node.name_before)
        result = slide(node, builder, MaxPoolLayer((1, count), stride=1), rows)
    else:
        result = flow.over(builder.add(node.name, MeanLayer(held_axes), flow))
        if sums:
            times = ElementwiseLayer("multiply", count)
            result = result.over(builder.add(f"{node.name}/sum", times, result))
    return result.reshaped(shape, node.name_after)


def _geometry(node: Node) -> tuple[Window, bool]:
    ceil_mode = bool(node.attribute("ceil_mode", 0))
    if ceil_mode and node.unread.get("auto_pad") == b"VALID":
        raise ValueError("ceil_mode with auto_pad VALID is ambiguous; give pads instead")
    return window_of(node, tuple(node.attribute("kernel_shape"))), ceil_mode


def _dilated_taps(
    flow: Flow, window: Window, ceil_mode: bool
) -> Iterator[tuple[int, Array, Array, Array]]:
    """Each axis, its (outputs, taps), and which are in the image, and in the padded one."""
    # No pool of the engine has a dilation, so a convolution checks the limits of the spacing.
    spacing = {"stride": window.stride, "dilation": window.dilation, "pads": window.pads}
    _core.Layer({"kind": "conv", "weights": np.ones((1,) * 4, np.float32), "groups": 1, **spacing})
    for axis, size in enumerate(flow.shape[1:], 1):
        own = axis - len(flow.shape)
        kernel, stride, dilation = (each[own] for each in window[:3])
        before, after = window.pads[own - 2], window.pads[own]
        room = size + before + after - (kernel - 1) * dilation - 1
        count = (room + (stride - 1) * ceil_mode) // stride + 1
        if ceil_mode and (count - 1) * stride >= size + before:
            count -= 1
        if count < 1 or kernel < 1:
            raise ValueError(f"a kernel of {kernel}, dilated by {dilation}, does not fit {size}")
        require_size((count, kernel))
        taps = np.arange(count)[:, None] * stride + np.arange(kernel) * dilation - before
        inside = (taps >= 0) & (taps < size)
        if not inside.any(1).all():
            raise ValueError("one of its windows has only padding under it")
        yield axis, taps, inside, taps < size + after
