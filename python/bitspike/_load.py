"""Open a network, whichever format it is in."""

import importlib
from typing import Any

from . import _arguments, _core
from ._network import Network, wrapped_network


def load(path: _arguments.PathLike) -> Network:
    """Read an ONNX model (``.onnx``), or the network of a bitspike model or trace (HDF5).

    ONNX needs the ``onnx`` package. A node that bitspike cannot run is refused by name.
    """
    file = _arguments.path("path", path)
    if file.suffix.lower() != ".onnx":
        return wrapped_network(_core.load(file))
    try:
        from ._onnx import load_onnx
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"reading '{file}' needs the onnx package: pip install onnx", name="onnx"
        ) from error
    return load_onnx(file)


def from_torch(module: Any, example: Any) -> Network:
    """Convert a ``torch.nn.Module``, as it is in evaluation mode, by way of its ONNX export.

    ``example`` is a batch of inputs, as a tensor or an array. Layers are named after their modules.
    It needs the packages ``torch``, ``onnx`` and ``onnxscript``.
    """
    try:
        for package in ("torch", "onnxscript"):
            importlib.import_module(package)
        from ._onnx.from_torch import export
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"from_torch needs the {error.name} package: pip install torch onnx onnxscript",
            name=error.name,
        ) from error
    return export(module, example)
