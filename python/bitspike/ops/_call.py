"""Where an operation runs, and in which form its operands and results travel."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments, _core, _dlpack
from .._arguments import Sizes
from .._bitstream.device_array import DeviceArray, resident, wrapped_array
from .._bitstream.devices import Device, chosen

Operand = ArrayLike | DeviceArray
Where = str | Device | None
Layout = Literal["NCHW", "NHWC"]


def _home(operand: Operand | None) -> _core.Device | str | None:
    if isinstance(operand, DeviceArray):
        return operand._native.device
    return _dlpack.cuda_device(operand)


class Call:
    def __init__(self, device: Where, *operands: Operand | None) -> None:
        homes = [home for each in operands if (home := _home(each)) is not None]
        self._resident = bool(homes)
        if device is None and homes:
            self.device = chosen(homes[0]) if isinstance(homes[0], str) else homes[0]
        else:
            self.device = chosen("auto" if device is None else device)

    def result(self, native: _core.DeviceArray) -> Any:
        return wrapped_array(native) if self._resident else native.numpy()


def reals(name: str, values: Operand) -> _core.DeviceArray:
    return resident(values, np.float32) or _core.DeviceArray(_arguments.reals(name, values))


def integers(name: str, values: Operand, dtype: type[np.integer[Any]]) -> _core.DeviceArray:
    if (held := resident(values, dtype)) is not None:
        return held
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
