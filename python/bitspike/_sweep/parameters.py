"""A design as a line of text, and as the cells of a row."""

from dataclasses import fields, is_dataclass
from typing import Any

from .._bitstream.generators import Generator
from .._bitstream.streams import Streams
from .._design.designs import Design
from .content import arguments, changed_arguments, digest
from .grid import AUTO

_LONGEST_LIST = 8
_LONGEST_TABLE = 40
# The cells of what a design leaves to be chosen for it.
_UNCHOSEN = {"inputs": AUTO, "weights": AUTO, "state_bits": None, "coefficient_bits": None}


def short_text(value: Any) -> str:
    """Much as it is written in Python, without the options that are at their defaults."""
    if is_dataclass(value):
        given = _leading_arguments(value) | changed_arguments(value)
        names = sorted(given, key=lambda name: name == "layers")
        parts = [f"{name}={short_text(given[name])}" for name in names]
        return f"{type(value).__name__}({', '.join(parts)})"
    if isinstance(value, dict):
        parts = [f"{name!r}: {short_text(value[name])}" for name in sorted(value)]
        return "{" + ", ".join(parts) + "}"
    if isinstance(value, Streams):
        return f"<Streams {digest(value)[:8]}>"
    if (
        isinstance(value, tuple)
        and value
        and isinstance(value[0], tuple)
        and len(repr(value)) > _LONGEST_TABLE
    ):
        return f"<table {digest(value)[:8]}>"
    if isinstance(value, tuple) and len(value) > _LONGEST_LIST:
        return f"<{len(value)} numbers {digest(value)[:8]}>"
    return repr(list(value) if isinstance(value, tuple) else value)


def parameters(value: Any, prefix: str = "") -> dict[str, Any]:
    """Each argument. One that has parts is there as text, and part by part behind a dot."""
    cells: dict[str, Any] = {}
    if isinstance(value, Design):
        cells[f"{prefix}arithmetic"] = type(value).__name__.lower()
    for name, each in arguments(value).items():
        if each is None and name in _UNCHOSEN:
            cells[prefix + name] = _UNCHOSEN[name]
        if each is None or (name in ("layers", "blocks") and not each):
            continue
        is_whole = is_dataclass(each) or isinstance(each, dict | tuple | Streams)
        cells[prefix + name] = short_text(each) if is_whole else each
        if name == "layers":
            for layer, own in each.items():
                cells |= parameters(own, f"layers.{layer}.")
        elif is_dataclass(each):
            cells |= parameters(each, f"{prefix}{name}.")
    return cells


def _leading_arguments(value: Any) -> dict[str, Any]:
    """A width or a dimension says most, even at its default."""
    if not isinstance(value, Design | Generator):
        return {}
    given = arguments(value)
    leading = (field.name for field in fields(value) if not field.kw_only)
    return {name: given[name] for name in leading if given[name] is not None}
