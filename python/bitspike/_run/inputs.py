"""What a network is run on."""

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments, _core
from .._bitstream.device_array import DeviceArray, resident
from .._bitstream.streams import Streams

Inputs = ArrayLike | Streams | DeviceArray


def native_inputs(name: str, inputs: Inputs, *, has_steps: bool = False) -> _core.Inputs:
    """Steps that are broadcast stay so, if the second axis ``has_steps``."""
    if has_steps and isinstance(inputs, np.ndarray) and inputs.strides[1:2] == (0,) and inputs.size:
        return _core.Inputs(_arguments.reals(name, inputs[:, :1]), inputs.shape[1])
    if isinstance(inputs, Streams):
        return _core.Inputs(inputs._native)
    if (held := resident(inputs, np.float32)) is not None:
        return _core.Inputs(held)
    return _core.Inputs(_arguments.reals(name, inputs))


def sample_count(inputs: _core.Inputs | None) -> int:
    return inputs.shape[0] if inputs is not None and inputs.shape else 0
