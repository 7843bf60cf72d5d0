"""The counts of ones in products of streams."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from .. import _arguments, _core, adders
from .._bitstream.devices import Device, chosen
from .._bitstream.streams import Streams, native_streams
from ._call import Layout, geometry


def dense_counts(
    x: Streams,
    w: Streams,
    gate: Literal["and", "xnor"] = "and",
    adder: adders._AnyAdder = "exact",
    *,
    device: str | Device = "auto",
) -> NDArray[np.int64]:
    """Count the ones of ``x AND w``, or ``x XNOR w``, over inputs and cycles.

    ``x`` is (batch, inputs), ``w`` is (neurons, inputs) and the result is (batch, neurons). With
    another ``adder`` of ``bs.adders``, or its word, the count is of what that puts out: under "or",
    a cycle counts once if any product is one.

    OR, OR-n and APC add only products that are independent, and the streams are not checked for
    that. If ``x`` has one shared generator and so has ``w``, as by default, OR gives little more
    than the largest product. Encode both with a generator for each stream, such as ``Philox``.

    >>> x = bs.encode([[0.5, 1.0]], 256, bs.Sobol(1))
    >>> w = bs.encode([[0.5, 0.25]], 256, bs.Sobol(2))
    >>> bs.ops.dense_counts(x, w) / 256
    array([[0.5]])

    Eight products of 0.1, whose OR is ``1 - 0.9**8`` if they are independent:

    >>> values, ones = np.full((1, 8), 0.1), bs.encode(np.ones((1, 8)), 4096)
    >>> for generator in bs.Sobol(1), bs.Philox(1):
    ...     x = bs.encode(values, 4096, generator)
    ...     print((bs.ops.dense_counts(x, ones, adder="or") / 4096).round(1))
    [[0.1]]
    [[0.6]]
    """
    return _core.dense_counts(
        native_streams("x", x),
        native_streams("w", w),
        _arguments.word("gate", gate),
        _core.Adder(adders._fields(adder)),
        chosen(device),
    )


def conv2d_counts(
    x: Streams,
    w: Streams,
    gate: Literal["and", "xnor"] = "and",
    adder: adders._AnyAdder = "exact",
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
    ``adder`` is as for ``dense_counts``: OR, OR-n and APC need a generator for each stream.

    >>> ones = bs.encode(np.ones((1, 1, 2, 2)), 10)
    >>> bs.ops.conv2d_counts(ones, ones, pads=(0, 1))
    array([[[[20, 40, 20]]]])
    """
    return _core.conv2d_counts(
        native_streams("x", x),
        native_streams("w", w),
        _arguments.word("gate", gate),
        _core.Adder(adders._fields(adder)),
        geometry(stride, dilation, pads, groups, layout),
        chosen(device),
    )
