"""Replay a trace."""

from dataclasses import dataclass

from . import _arguments, _core
from ._devices import Device, device_name
from ._progress import progress_bar


@dataclass(frozen=True, kw_only=True)
class Verification:
    """Whether a trace replayed to the same bits. It is true if ``ok`` is."""

    ok: bool
    message: str
    """One line: what was compared, or the first difference with both values."""
    layer: str | None
    """The first layer with a signal that differs."""
    signal: str | None
    """The name of that signal."""
    sample: int | None
    """Its first differing sample, as an index in the whole data set."""
    position: tuple[int, ...] | None
    """The first differing position in that sample."""

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self.message


def verify(
    path: _arguments.PathLike, device: str | Device = "auto", *, progress: bool = True
) -> Verification:
    """Replay a trace on ``device`` and compare every recorded bit and constant.

    Any differing value gives ``ok=False``. Only a file that cannot be read as a trace raises
    ``OSError``.
    """
    with progress_bar("verifying", _arguments.flag("progress", progress)) as report:
        found = _core.verify(_arguments.path("path", path), device_name(device), report)
    return Verification(
        ok=found.ok,
        message=found.message,
        layer=found.layer,
        signal=found.signal,
        sample=found.sample,
        position=None if found.position is None else tuple(found.position),
    )
