"""Open a network, whichever format it is in."""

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
