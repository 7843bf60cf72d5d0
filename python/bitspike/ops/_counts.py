"""The exact counts of ones in products of streams."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from .. import _arguments, _core
from .._devices import Device, chosen
from .._streams import Streams, native_streams
from ._call import Layout, geometry


def _require_adder(adder: str) -> None:
    if adder != "exact":
        raise ValueError(f"adder must be 'exact', not {adder!r}")


def dense_counts(
    x: Streams,
    w: Streams,
    gate: Literal["and", "xnor"] = "and",
    adder: Literal["exact"] = "exact",
    *,
    device: str | Device = "auto",
) -> NDArray[np.int64]:
    """Count the ones of ``x AND w``, or ``x XNOR w``, over inputs and cycles.

    ``x`` is (batch, inputs), ``w`` is (neurons, inputs) and the result is (batch, neurons).

    >>> x = bs.encode([[0.5, 1.0]], 256, bs.Sobol(1))
    >>> w = bs.encode([[0.5, 0.25]], 256, bs.Sobol(2))
    >>> bs.ops.dense_counts(x, w) / 256
    array([[0.5]])
    """
    _require_adder(adder)
    return _core.dense_counts(
        native_streams("x", x),
        native_streams("w", w),
        _arguments.word("gate", gate),
        chosen(device),
    )


def conv2d_counts(
    x: Streams,
    w: Streams,
    gate: Literal["and", "xnor"] = "and",
    adder: Literal["exact"] = "exact",
    *,
    stride: _arguments.Sizes = 1,
    dilation: _arguments.Sizes = 1,
    pads: _arguments.Sizes = 0,
    groups: int = 1,
    layout: Layout = "NCHW",
    device: str | Device = "auto",
) -> NDArray[np.int64]:
    """Count the ones of ``x AND w``, or ``x XNOR w``, over each window and all cycles.

    ``layout`` orders the axes of ``x`` and of the result; ``w`` is always (filters,
    channels / groups, kh, kw). ``stride``, ``dilation`` and ``pads`` are one number or (h, w), and
    ``pads`` may be (top, left, bottom, right). A padded tap counts nothing under either gate.

    >>> ones = bs.encode(np.ones((1, 1, 2, 2)), 10)
    >>> bs.ops.conv2d_counts(ones, ones, pads=(0, 1))
    array([[[[20, 40, 20]]]])
    """
    _require_adder(adder)
    return _core.conv2d_counts(
        native_streams("x", x),
        native_streams("w", w),
        _arguments.word("gate", gate),
        geometry(stride, dilation, pads, groups, layout),
        chosen(device),
    )
