"""How designs and their parts print."""

import reprlib
from dataclasses import fields
from typing import Any

from numpy.typing import NDArray


def shown_fields(value: Any) -> dict[str, str]:
    """A dataclass's arguments. Those with ``repr=False`` come last, and only if they are set."""
    parts = {}
    for each in sorted(fields(value), key=lambda own: (not own.repr, own.name == "layers")):
        given = getattr(value, each.name)
        if each.repr or (given != {} and given is not each.default and given != each.default):
            parts[each.name] = reprlib.repr(given) if isinstance(given, tuple) else repr(given)
    return parts


def short_repr(value: Any) -> str:
    parts = (f"{name}={text}" for name, text in shown_fields(value).items())
    return f"{type(value).__name__}({', '.join(parts)})"


def nested_tuples(table: NDArray[Any]) -> tuple[Any, ...]:
    """So that a value that holds it can be compared and hashed."""
    return tuple(table.tolist() if table.ndim == 1 else map(nested_tuples, table))
