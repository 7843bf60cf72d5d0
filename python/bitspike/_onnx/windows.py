"""The geometry that convolutions and pools share."""

from typing import NamedTuple

from .node import Node
from .values import Shape


class Window(NamedTuple):
    kernel: Shape
    stride: Shape
    dilation: Shape
    pads: Shape


def window_of(node: Node, sample: Shape, kernel: Shape) -> Window:
    sizes = sample[1:]
    if len(sizes) != 2 or len(kernel) != len(sizes):
        raise ValueError(f"it must be 2-D, not kernel {kernel} on samples of {sample}")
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
    return Window(kernel, stride, dilation, pads)


def _per_axis(node: Node, name: str, count: int, least: int) -> Shape:
    values = tuple(node.attribute(name, [least] * count))
    if len(values) != count or min(values) < least:
        raise ValueError(f"{name} must be {count} numbers of at least {least}, not {values}")
    return values


def _same_padding(size: int, kernel: int, stride: int, dilation: int) -> int:
    last_start = (size - 1) // stride * stride
    return max(last_start + (kernel - 1) * dilation + 1 - size, 0)
