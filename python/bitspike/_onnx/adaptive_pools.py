"""PyTorch's adaptive pools in ONNX's operators. Its exporter takes a node for each tap of an uneven
average, and has nothing for an uneven maximum."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from onnxscript import ir
from onnxscript import opset18 as op

from .node import Array


def translations(graph: torch.fx.Graph) -> dict[Any, Callable[..., Any]]:
    """They take over every pool of their kinds, and rename it. Only uneven ones need that."""
    if not any(map(_is_uneven_pool, graph.nodes)):
        return {}
    aten = torch.ops.aten
    return {aten._adaptive_avg_pool2d.default: _average, aten.adaptive_max_pool2d.default: _largest}


def _is_uneven_pool(node: Any) -> bool:
    if not str(node.target).startswith(("aten.adaptive_", "aten._adaptive_")):
        return False
    images, counts = node.args[0].meta["val"], node.args[1]
    return any(size % count for size, count in zip(images.shape[::-1], counts[::-1], strict=False))


def _constant(values: Array) -> Any:
    tensor: Any = ir.tensor(values)
    return op.Constant(value=tensor)


def _windows(size: int, count: int) -> tuple[Array, Array]:
    """The entries of each window, of which a short one repeats its last; and which are its own."""
    firsts = np.arange(count)[:, None] * size // count
    ends = -(-np.arange(1, count + 1)[:, None] * size // count)
    taps = firsts + np.arange((ends - firsts).max())
    return np.minimum(taps, ends - 1), taps < ends


def _side_by_side(images: Any, output_size: Sequence[int]) -> tuple[Any, list[int], Array]:
    """Images in which the windows do not overlap, their size, and the weights of their taps."""
    sizes, kernel, factors = list(images.shape)[-2:], [], []
    for axis, size, count in zip((-2, -1), sizes, output_size, strict=True):
        taps, own = _windows(size, count)
        if size % count:
            images = op.Gather(images, _constant(taps.ravel()), axis=axis)
        kernel.append(taps.shape[1])
        factors.append(own / own.mean(1, keepdims=True))
    return images, kernel, np.outer(*factors).astype(np.float32)


def _average(images: Any, output_size: Sequence[int]) -> Any:
    images, kernel, factors = _side_by_side(images, output_size)
    if (factors != 1).any():
        images = op.Mul(images, _constant(factors))
    return op.AveragePool(images, kernel_shape=kernel, strides=kernel)


def _largest(images: Any, output_size: Sequence[int]) -> Any:
    images, kernel, _ = _side_by_side(images, output_size)
    return op.MaxPool(images, kernel_shape=kernel, strides=kernel)
