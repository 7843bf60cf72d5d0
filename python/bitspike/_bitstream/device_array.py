"""Arrays that stay on a device between operations."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .. import _arguments, _core
from .devices import Device, chosen


def device_values(name: str, values: ArrayLike) -> NDArray[Any]:
    """In one of the types that devices compute with."""
    array = _arguments.array(name, values)
    if array.dtype.kind not in "biu":
        return _arguments.reals(name, array)
    dtype = (
        np.int8 if array.dtype == np.int8 else np.uint32 if array.dtype.kind == "u" else np.int32
    )
    return _arguments.whole_numbers(name, array, dtype, f"integers that fit {np.dtype(dtype)}")


class DeviceArray:
    """An immutable copy of ``values`` on a device.

    int8 stays as it is, other integers become int32 or uint32, and reals become float32. An
    operation with such an operand runs on its device, unless told otherwise, and leaves its results
    there. One that needs another type converts it through host memory.

    >>> x = bs.DeviceArray([1.0, 2.0, 3.0], device="cpu:scalar")
    >>> bs.ops.multiply(x, x)
    DeviceArray(shape=(3,), dtype=float32, device='cpu:scalar')
    >>> bs.ops.sum(bs.ops.multiply(x, x)).numpy()
    array(14., dtype=float32)
    """

    def __init__(self, values: ArrayLike, device: str | Device = "auto") -> None:
        self._native = _core.DeviceArray.copy_of(device_values("values", values), chosen(device))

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

    def __reduce__(self) -> tuple[Any, ...]:
        return _on_cpu, (self.numpy(),)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device={self.device!r})"


def _on_cpu(values: NDArray[Any]) -> DeviceArray:
    return wrapped_array(_core.DeviceArray.copy_of(values, chosen("cpu")))


def wrapped_array(native: _core.DeviceArray) -> DeviceArray:
    array = object.__new__(DeviceArray)
    array._native = native
    return array
