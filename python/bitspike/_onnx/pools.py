"""The pools."""

from typing import Any

from .._layers import AvgPoolLayer, MaxPoolLayer
from .builder import Builder
from .node import Node
from .values import Flow
from .windows import window_of


def max_pool(node: Node, builder: Builder) -> Flow:
    node.attribute("storage_order")  # concerns only the second output, which cannot be used
    return builder.add(node.name, MaxPoolLayer(**_geometry(node)), node.flow())


def average_pool(node: Node, builder: Builder) -> Flow:
    with_pads = bool(node.attribute("count_include_pad", 0))
    layer = AvgPoolLayer(**_geometry(node), count_include_pad=with_pads)
    return builder.add(node.name, layer, node.flow())


def global_pool(node: Node, builder: Builder) -> Flow:
    kind = MaxPoolLayer if node.operator == "GlobalMaxPool" else AvgPoolLayer
    return builder.add(node.name, kind(node.flow().shape[1:], stride=1), node.flow())


def _geometry(node: Node) -> dict[str, Any]:
    ceil_mode = bool(node.attribute("ceil_mode", 0))
    if ceil_mode and node.unread.get("auto_pad") == b"VALID":
        raise ValueError("ceil_mode with auto_pad VALID is ambiguous; give pads instead")
    kernel = tuple(node.attribute("kernel_shape"))
    kernel, stride, dilation, pads = window_of(node, node.flow().shape, kernel)
    if max(dilation) > 1:
        raise ValueError(f"dilations must be 1, not {dilation}")
    return {"kernel": kernel, "stride": stride, "pads": pads, "ceil_mode": ceil_mode}
