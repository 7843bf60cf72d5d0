"""Where an operation runs, and in which form its operands and results travel."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments, _core
from .._arguments import Sizes
from .._bitstream.device_array import DeviceArray, wrapped_array
from .._bitstream.devices import Device, chosen

Operand = ArrayLike | DeviceArray
Where = str | Device | None
Layout = Literal["NCHW", "NHWC"]


class Call:
    def __init__(self, device: Where, *operands: Operand | None) -> None:
        resident = [each for each in operands if isinstance(each, DeviceArray)]
        self._resident = bool(resident)
        if device is None and resident:
            self.device = resident[0]._native.device
        else:
            self.device = chosen("auto" if device is None else device)

    def result(self, native: _core.DeviceArray) -> Any:
        return wrapped_array(native) if self._resident else native.numpy()


def reals(name: str, values: Operand) -> _core.DeviceArray:
    if isinstance(values, DeviceArray) and values._native.dtype == "float32":
        return values._native
    return _core.DeviceArray(_arguments.reals(name, values))


def integers(name: str, values: Operand, dtype: type[np.integer[Any]]) -> _core.DeviceArray:
    if isinstance(values, DeviceArray) and values.dtype == dtype:
        return values._native
    expected = f"integers that fit {np.dtype(dtype)}"
    return _core.DeviceArray(_arguments.whole_numbers(name, values, dtype, expected))


def geometry(
    stride: Sizes, dilation: Sizes, pads: Sizes, groups: int, layout: str
) -> _core.Geometry:
    return _core.Geometry(
        {
            "stride": _arguments.sizes("stride", stride),
            "dilation": _arguments.sizes("dilation", dilation),
            "pads": _arguments.sizes("pads", pads),
            "groups": _arguments.integer("groups", groups),
            "layout": _arguments.word("layout", layout),
        }
    )
