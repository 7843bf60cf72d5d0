"""The stochastic designs of a sweep, grouped by all that is not their length."""

import re
from dataclasses import fields
from typing import Any

from .._design.designs import Stochastic
from .._sweep.parameters import parameters as cells

Row = dict[str, Any]
_Parameters = tuple[tuple[str, str], ...]

_NAMES = {each.name for each in fields(Stochastic)} - {"length"} | {"origin"}
_SHORT_LABEL = 2


def families(rows: list[Row]) -> list[tuple[list[str], list[Row]]]:
    """Each family's rows by length, behind the parameters in which the families differ."""
    exact: dict[_Parameters, list[Row]] = {}
    for row in rows:
        parameters = tuple((name, str(value)) for name, value in row.items() if name in _NAMES)
        exact.setdefault(parameters, []).append(row)

    joined: dict[_Parameters, list[Row]] = {}
    for parameters, own in exact.items():
        lengths = {int(row["length"]) for row in own}
        key = _tied(parameters, *lengths) if len(lengths) == 1 else parameters
        joined.setdefault(key, []).extend(own)

    common = {pair for pair in next(iter(joined), ()) if all(pair in key for key in joined)}
    return [
        (_label([pair for pair in key if pair not in common]), sorted(own, key=_length))
        for key, own in joined.items()
    ]


def _length(row: Row) -> int:
    return int(row["length"])


def _tied(parameters: _Parameters, length: int) -> _Parameters:
    """A generator's width that is ``log2(length)`` is part of the length."""
    width = re.compile(rf"\bbits={(length - 1).bit_length()}\b")
    return tuple(
        (name, width.sub("bits=log2(length)", text) if name in ("inputs", "weights") else text)
        for name, text in parameters
    )


def _label(differing: list[tuple[str, str]]) -> list[str]:
    """A long one leaves out what is at its default."""
    shown = [(name, text) for name, text in differing if text != "None"]
    if len(shown) > _SHORT_LABEL:
        defaults = cells(Stochastic(2))
        shown = [(name, text) for name, text in shown if text != str(defaults.get(name))]
    return [text if name == "origin" else f"{name}={text}" for name, text in shown]
