"""Arrays that stay on a device between operations."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _arguments, _core
from ._devices import Device, chosen

_KEPT_INTEGERS = ("int8", "int32", "uint32")


class DeviceArray:
    """An immutable copy of ``values`` on a device.

    int8, int32 and uint32 stay as they are, and all else becomes float32. An operation with such
    an operand runs on its device, unless told otherwise, and leaves its results there.

    >>> x = bs.DeviceArray([1, 2, 3], device="cpu:scalar")
    >>> bs.ops.multiply(x, x)
    DeviceArray(shape=(3,), dtype=float32, device='cpu:scalar')
    >>> bs.ops.sum(bs.ops.multiply(x, x)).numpy()
    array(14., dtype=float32)
    """

    def __init__(self, values: ArrayLike, device: str | Device = "auto") -> None:
        array = np.asarray(values)
        if array.dtype.name in _KEPT_INTEGERS:
            array = np.require(array, array.dtype.name, ["C", "A"])
        else:
            array = _arguments.reals("values", array)
        self._native = _core.DeviceArray.copy_of(array, chosen(device))

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each axis."""
        return tuple(self._native.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
        return np.dtype(self._native.dtype)

    @property
    def device(self) -> str:
        """The name of the device that holds the elements."""
        return self._native.device.name

    def to(self, device: str | Device) -> "DeviceArray":
        """Return the same array on another device."""
        return wrapped_array(self._native.to(chosen(device)))

    def numpy(self) -> NDArray[Any]:
        """Return the elements in host memory, read-only."""
        array = self._native.numpy()
        array.flags.writeable = False
        return array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return self.numpy().astype(self.dtype if dtype is None else dtype, copy=bool(copy))

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device={self.device!r})"


def wrapped_array(native: _core.DeviceArray) -> DeviceArray:
    array = object.__new__(DeviceArray)
    array._native = native
    return array
