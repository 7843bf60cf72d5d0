"""Arithmetic on each element, and sums."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _arguments, _core, _dlpack
from .._bitstream.device_array import DeviceArray, wrapped_array
from ._call import Call, Operand, Where, integers, reals


def _combine(
    operation: Callable[..., _core.DeviceArray], a: Operand, b: Operand, device: Where
) -> Any:
    call = Call(device, a, b)
    return call.result(operation(reals("a", a), reals("b", b), call.device))


def add(a: Operand, b: Operand, *, device: Where = None) -> Any:
    """Return ``a + b`` in float32, correctly rounded, with NumPy's broadcasting."""
    return _combine(_core.add, a, b, device)


def subtract(a: Operand, b: Operand, *, device: Where = None) -> Any:
    """Return ``a - b`` in float32, correctly rounded, with NumPy's broadcasting."""
    return _combine(_core.subtract, a, b, device)


def multiply(a: Operand, b: Operand, *, device: Where = None) -> Any:
    """Return ``a * b`` in float32, correctly rounded, with NumPy's broadcasting."""
    return _combine(_core.multiply, a, b, device)


def divide(a: Operand, b: Operand, *, device: Where = None) -> Any:
    """Return ``a / b`` in float32, correctly rounded, with NumPy's broadcasting."""
    return _combine(_core.divide, a, b, device)


def sum(a: Operand, axis: int | None = None, *, device: Where = None) -> Any:
    """Add up all elements, or those along one axis.

    Reals add in float32, in a fixed tree of neighbours. Integers, which must fit int32 or uint32,
    add exactly into int64 or uint64.

    >>> bs.ops.sum([[1.0, 2.0], [3.0, 4.0]], axis=-1)
    array([3., 7.], dtype=float32)
    >>> int(bs.ops.sum([2**31 - 1, 1]))
    2147483648
    """
    call = Call(device, a)
    if _dlpack.cuda_device(a) is not None:
        a = wrapped_array(_dlpack.borrowed(a))
    values = a if isinstance(a, DeviceArray) else _arguments.array("a", a)
    if values.dtype.kind in "biu":
        operand = integers("a", values, np.uint32 if values.dtype.kind == "u" else np.int32)
    else:
        operand = reals("a", values)
    along = None if axis is None else _arguments.integer("axis", axis)
    total = call.result(_core.sum(operand, along, call.device))
    return total if isinstance(total, DeviceArray) else total[()]
