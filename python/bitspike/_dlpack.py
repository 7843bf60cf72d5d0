"""Other libraries' arrays on a CUDA device, taken where they lie."""

import sys
from contextlib import suppress
from functools import cache
from typing import Any

from . import _core

CPU, CUDA, OPENCL = 1, 2, 4
# DLPack's number for CUDA's default stream, which is also the driver's.
DEFAULT_STREAM = 1


def _torch_of(values: Any) -> Any:
    """Whoever has a tensor has imported torch."""
    torch = sys.modules.get("torch")
    return torch if torch is not None and isinstance(values, torch.Tensor) else None


@cache
def _usable(ordinal: int) -> str | None:
    try:
        return _core.device(f"cuda:{ordinal}").name
    except ValueError:
        return None


def cuda_device(values: Any) -> str | None:
    """The name of the one that holds them. None without its compiler: they go through the host."""
    if (torch := _torch_of(values)) is not None:
        return _usable(values.device.index) if values.is_cuda and not torch.version.hip else None
    if isinstance(values, type) or not hasattr(values, "__dlpack_device__"):
        return None
    kind, ordinal = values.__dlpack_device__()
    return _usable(ordinal) if kind == CUDA else None


def shared(values: Any, *, as_reals: bool = False) -> _core.DeviceArray | None:
    """As ``borrowed``, or None if they lie elsewhere or are of a type such as bfloat16."""
    with suppress(TypeError):
        return None if cuda_device(values) is None else borrowed(values, as_reals=as_reals)
    return None


def borrowed(values: Any, *, as_reals: bool = False) -> _core.DeviceArray:
    """Good only while they do not change. All that is done with it follows their stream."""
    if isinstance(own := getattr(values, "_native", None), _core.DeviceArray):
        return own
    if (torch := _torch_of(values)) is not None:
        values = values.detach().to_dense()
        if values.is_floating_point() or (as_reals and not values.is_complex()):
            values = values.float()
        capsule = torch.utils.dlpack.to_dlpack(values.resolve_neg().contiguous())
        return _core.from_dlpack(capsule, torch.cuda.current_stream(values.device).cuda_stream)
    try:
        capsule = values.__dlpack__(stream=DEFAULT_STREAM, max_version=(1, 0))
    except TypeError:
        capsule = values.__dlpack__(stream=DEFAULT_STREAM)
    return _core.from_dlpack(capsule, DEFAULT_STREAM)
