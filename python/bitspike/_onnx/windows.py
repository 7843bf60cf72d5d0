"""The geometry that convolutions and pools share. A 1-D one works on images of one row."""

from typing import NamedTuple

from .._layers.basic import Layer
from .builder import Builder
from .node import Flow, Node, Shape


class Window(NamedTuple):
    kernel: Shape
    stride: Shape
    dilation: Shape
    pads: Shape


def window_of(node: Node, kernel: Shape) -> Window:
    sample = node.flow().shape
    sizes = sample[1:]
    if len(sizes) not in (1, 2) or len(kernel) != len(sizes):
        raise ValueError(f"it must be 1-D or 2-D, not kernel {kernel} on samples of {sample}")
    stride = _per_axis(node, "strides", len(sizes), 1)
    dilation = _per_axis(node, "dilations", len(sizes), 1)
    pads = _per_axis(node, "pads", 2 * len(sizes), 0)
    mode = node.attribute("auto_pad", "NOTSET")
    if mode != "NOTSET" and any(pads):
        raise ValueError(f"it has both pads and auto_pad {mode}")
    if mode in ("SAME_UPPER", "SAME_LOWER"):
        totals = list(map(_same_padding, sizes, kernel, stride, dilation))
        less, more = [total // 2 for total in totals], [-(-total // 2) for total in totals]
        pads = (*less, *more) if mode == "SAME_UPPER" else (*more, *less)
    elif mode not in ("NOTSET", "VALID"):
        raise ValueError(f"auto_pad must be NOTSET, VALID, SAME_UPPER or SAME_LOWER, not {mode}")
    if len(sizes) == 1:
        return Window((1, *kernel), (1, *stride), (1, *dilation), (0, pads[0], 0, pads[1]))
    return Window(kernel, stride, dilation, pads)


def slide(node: Node, builder: Builder, layer: Layer, flow: Flow) -> Flow:
    """Adds a layer that takes images, for samples of (channels, length) too."""
    if len(flow.shape) == 3:
        return builder.add(node.name, layer, builder.plain(flow))
    row = flow.reshaped((flow.shape[0], 1, flow.shape[1]), flow.name or node.name_before)
    result = slide(node, builder, layer, row)
    return result.reshaped(result.shape[::2], node.name_after)


def _per_axis(node: Node, name: str, count: int, least: int) -> Shape:
    values = tuple(node.attribute(name, [least] * count))
    if len(values) != count or min(values) < least:
        raise ValueError(f"{name} must be {count} numbers of at least {least}, not {values}")
    return values


def _same_padding(size: int, kernel: int, stride: int, dilation: int) -> int:
    last_start = (size - 1) // stride * stride
    return max(last_start + (kernel - 1) * dilation + 1 - size, 0)
