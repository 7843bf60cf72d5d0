"""The rows of a sweep as named curves and level lines, with the seeds of a design as one point."""

import re
import statistics
from collections import Counter
from typing import NamedTuple

from ._families import Row, families

_SEED = re.compile(r", seed=\d+|(?<=\()seed=\d+(, )?")
_SEED_LIST = re.compile(r"(?<=\bseeds=)(\[.*?]|<.*?>)")


class Series(NamedTuple):
    name: list[str]
    """The parts of its line in the legend."""
    points: list[Row]
    """Each has a ``spread``, which is None without several seeds, and an ``origin``."""


def series_of(rows: list[Row]) -> tuple[list[Series], list[Series]]:
    """The curves, and the level lines."""
    by_label: dict[str | None, list[Row]] = {}
    for point in _points(rows):
        by_label.setdefault(point["label"], []).append(point)
    curves, levels = [], []
    for label, points in by_label.items():
        own_curves = _curves(label, [each for each in points if each["arithmetic"] == "stochastic"])
        own_levels = [_level(each) for each in points if each["arithmetic"] in ("float", "fixed")]
        is_alone = len(own_curves) + len(own_levels) == 1
        curves += [_named(each, label, is_alone) for each in own_curves]
        levels += [_named(each, label, is_alone) for each in own_levels]
    return curves, sorted(levels, key=lambda level: level.points[0]["arithmetic"] != "float")


def _named(series: Series, label: str | None, is_alone: bool) -> Series:
    if label is None:
        return series._replace(name=series.name or ["Stochastic"])
    return series._replace(name=[label] if is_alone else [label, *series.name])


def _level(point: Row) -> Series:
    return Series([part for part in (point["design"], point["origin"]) if part], [point])


def _curves(label: str | None, points: list[Row]) -> list[Series]:
    lengths = {point["length"] for point in points}
    if label is not None and points and len(lengths) == len(points):
        return [Series([], sorted(points, key=lambda point: point["length"]))]
    # Each length is trained apart, so models part curves only where they share a design.
    designs = Counter(point["design"] for point in points if point.get("model"))
    if max(designs.values(), default=0) == 1:
        points = [each | {"origin": "own model"} if each.get("model") else each for each in points]
    return [Series(*family) for family in families(points)]


def _points(rows: list[Row]) -> list[Row]:
    """From the rows, and not their columns of means, so that tables can be cut and joined."""
    groups: dict[object, list[Row]] = {}
    for at, row in enumerate(rows):
        label = None if row.get("label") is None else str(row["label"])
        origin = row.get("model") or ("tuned" if row.get("tuned") else None)
        key = at if row.get("seeds") is None else (label, origin, _seedless(row["design"]))
        groups.setdefault(key, []).append(row | {"label": label, "origin": origin})
    return [_point(group) for group in groups.values()]


def _point(group: list[Row]) -> Row:
    point = group[0] | {"spread": None}
    if point.get("seeds") is None:
        return point
    point = {name: _seedless(own) if isinstance(own, str) else own for name, own in point.items()}
    point["label"] = group[0]["label"]
    runs = [accuracy for _, accuracy in {(row["design"], row["accuracy"]) for row in group}]
    # Seeds that have nothing to act on give rows that the table counts as one.
    if len(runs) > 1 and (len(set(runs)) > 1 or any(row["seeds"] > 1 for row in group)):
        point |= {"accuracy": statistics.mean(runs), "spread": statistics.stdev(runs)}
    return point


def _seedless(text: str) -> str:
    return _SEED_LIST.sub("...", _SEED.sub("", text))
