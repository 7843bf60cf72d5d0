"""Convolutions in float32 and in int8."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _arguments, _core
from .._arguments import Sizes
from ._call import Call, Layout, Operand, Where, geometry, integers, reals


def conv2d(
    x: Operand,
    w: Operand,
    bias: Operand | None = None,
    *,
    stride: Sizes = 1,
    dilation: Sizes = 1,
    pads: Sizes = 0,
    groups: int = 1,
    layout: Layout = "NCHW",
    device: Where = None,
) -> Any:
    """Cross-correlate in float32, with the bits of a ``ConvLayer``.

    ``layout`` orders the axes of ``x`` and of the result; ``w`` is always (filters,
    channels / groups, kh, kw), and finite. ``stride``, ``dilation`` and ``pads`` are one number or
    (h, w), and ``pads`` may be (top, left, bottom, right). A padded tap contributes nothing.

    >>> bs.ops.conv2d(np.arange(25).reshape(1, 1, 5, 5), np.ones((1, 1, 3, 3)))[0, 0]
    array([[ 54.,  63.,  72.],
           [ 99., 108., 117.],
           [144., 153., 162.]], dtype=float32)
    """
    call = Call(device, x, w, bias)
    start = None if bias is None else reals("bias", bias)
    spacing = geometry(stride, dilation, pads, groups, layout)
    return call.result(_core.conv2d(reals("x", x), reals("w", w), start, spacing, call.device))


def conv2d_int8(
    x: Operand,
    w: Operand,
    bias: Operand | None = None,
    multiplier: Operand = 1,
    shift: int = 0,
    input_zero: int = 0,
    weight_zero: int = 0,
    output_zero: int = 0,
    *,
    stride: Sizes = 1,
    dilation: Sizes = 1,
    pads: Sizes = 0,
    groups: int = 1,
    layout: Layout = "NCHW",
    device: Where = None,
) -> Any:
    """Cross-correlate int8 into int8, with the geometry of ``conv2d`` and no wrap on the way.

    With ``a = sum((x - input_zero) * (w - weight_zero))``, an output is
    ``saturate(round_half_even((a * multiplier + bias) / 2**shift) + output_zero)``. ``bias`` is an
    int32 for each filter, ``multiplier`` one int32 or one for each filter, and ``shift`` 0 to 62.

    >>> bs.ops.conv2d_int8([[[[-7, -6, -5, 5, 6, 7]]]], [[[[1]]]], multiplier=128, shift=8)
    array([[[[-4, -3, -2,  2,  3,  4]]]], dtype=int8)
    """
    call = Call(device, x, w, bias, multiplier)
    zeros = {"input_zero": input_zero, "weight_zero": weight_zero, "output_zero": output_zero}
    result = _core.conv2d_int8(
        integers("x", x, np.int8),
        integers("w", w, np.int8),
        None if bias is None else _int32("bias", bias),
        _int32("multiplier", multiplier),
        _arguments.integer("shift", shift),
        [_arguments.integer(name, zero) for name, zero in zeros.items()],
        geometry(stride, dilation, pads, groups, layout),
        call.device,
    )
    return call.result(result)


def _int32(name: str, values: Operand) -> NDArray[np.int32]:
    return _arguments.whole_numbers(name, values, np.int32, "integers that fit int32")
