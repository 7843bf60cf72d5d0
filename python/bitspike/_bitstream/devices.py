"""Where work runs."""

from dataclasses import dataclass
from importlib.util import find_spec

from .. import _arguments, _core

# PyTorch's wheels for CUDA bring its compiler, which the system's loader would not find there.
for _folder in getattr(find_spec("nvidia"), "submodule_search_locations", None) or ():
    _core.add_nvidia_folder(_folder)


@dataclass(frozen=True)
class Device:
    """A back end. Pass it, or its name, as ``device=``."""

    name: str
    description: str


def devices() -> list[Device]:
    """List this processor's instruction sets, then the CUDA and OpenCL devices that work.

    Besides these names, ``device=`` takes "cpu" (the best instruction set), "gpu" (the fastest
    real GPU) and "auto" (that, else the CPU). Every device gives the same bits.

    >>> bs.devices()[0].name
    'cpu:scalar'
    """
    return [Device(found.name, found.description) for found in _core.devices()]


def set_threads(count: int) -> None:
    """Set how many CPU threads later runs use. No result depends on it."""
    _core.set_threads(_arguments.integer("the number of threads", count))


def threads() -> int:
    """Return how many CPU threads runs use: by default, the cores that this process may use."""
    return _core.threads()


def device_name(device: str | Device) -> str:
    if isinstance(device, Device):
        return device.name
    return _arguments.instance("device", device, str, 'a name such as "auto", "cpu" or "gpu"')


def chosen(device: str | Device) -> _core.Device:
    return _core.device(device_name(device))
