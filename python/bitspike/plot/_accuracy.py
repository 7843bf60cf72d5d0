"""The plot of the table that ``sweep`` returns."""

import textwrap
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from .._support.html import printable
from ._axes import axes, legend, literal, percent_ticks, require_at_most, require_columns
from ._families import Row
from ._series import Series, series_of

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

_SCORES = ["accuracy", "accuracy_low", "accuracy_high"]
_MARKERS = "os^D"
_DASHES = (":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 4)))
_LABEL_WIDTH = 50
_LEGEND_ROWS_INSIDE = 7
_MOST_LINES = 30
# How far the band of a single point reaches to either side, as a factor of its length.
_LONE_BAND = 1.06


def label_of(*parts: object) -> str:
    texts = [printable(part, 200) for part in parts]
    lines = [joined] if len(joined := ", ".join(texts)) <= _LABEL_WIDTH else texts
    text = literal("\n".join(textwrap.fill(line, _LABEL_WIDTH) for line in lines))
    # A legend leaves out what starts with an underscore.
    return "\N{ZERO WIDTH SPACE}" * text.startswith("_") + text


def _legend_rows(series: list[Series]) -> list[str]:
    return [row for each in series for row in label_of(*each.name).split("\n")]


def axes_with_room_for(series: list[Series], ax: "Axes | None") -> "Axes":
    """A new figure grows with the legend beside it."""
    rows = _legend_rows(series)
    height = max(4, 1 + 0.15 * len(rows) + 0.06 * len(series))
    return axes(ax, height, 7 + 0.06 * max(map(len, rows)))


def accuracy(table: "pandas.DataFrame", *, ax: "Axes | None" = None) -> "Axes":
    """Draw a sweep's accuracy against length, with its intervals as bars.

    Stochastic designs that differ only in length are one curve, labelled by what sets it apart.
    So are those whose generators have ``bits=log2(length)``. Float and fixed-point designs are
    level lines, the first with a band. Failed designs are left out, and counted in the legend.
    There can be up to 30 curves and lines.

    The seeds of a design are drawn as their mean, in a band of one standard deviation to either
    side. Designs with one ``label`` and different lengths are one curve of that name.

    >>> net, images, labels = bs.load_demo()
    >>> designs = [bs.Float(), bs.Stochastic(16), bs.Stochastic(64)]
    >>> table = bs.sweep(net, designs, images[:8], labels[:8], calibration=images[:8])
    >>> bs.plot.accuracy(table).get_legend_handles_labels()[1]
    ['Float()', 'Stochastic']
    """
    require_columns(table, ["design", "arithmetic", "length", *_SCORES], "bs.sweep")
    done = table[table["accuracy"].notna()]
    rows: list[Row] = done.astype(object).where(done.notna(), None).to_dict("records")
    if not rows:
        raise ValueError("no design in the table has an accuracy to plot")
    curves, levels = series_of(rows)
    lines = len(curves) + len(levels)
    require_at_most(_MOST_LINES, lines, "curves and lines", "select rows of the table")
    # Given axes may have no room beside them.
    beside = ax is None or len(_legend_rows(curves + levels)) > _LEGEND_ROWS_INSIDE

    ax = axes_with_room_for(curves + levels, ax)
    for number, level in enumerate(levels):
        _draw_level(ax, level, number)
    for number, curve in enumerate(curves):
        _draw_curve(ax, curve, number)
    if curves:
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter("{x:,.10g}")
        ax.set_xlabel("length (cycles)")
    else:
        ax.set_xticks([])
    ax.set_ylabel("accuracy")
    percent_ticks(ax, "y")
    ax.grid(alpha=0.3)
    notes = [f"{len(table) - len(rows)} failed"] * (len(rows) < len(table))
    if any(point["spread"] is not None for each in curves + levels for point in each.points):
        notes.append("seeds: mean ± s.d.")
    legend(ax, "; ".join(notes) or None, beside=beside)
    return ax


def _draw_curve(ax: "Axes", curve: Series, number: int) -> None:
    points = curve.points
    middle, low, high = (np.array([point[name] for point in points], float) for name in _SCORES)
    has_bar = np.array([point["spread"] is None for point in points])
    bars = np.where(has_bar, np.maximum([middle - low, high - middle], 0), np.nan)
    drawn = ax.errorbar(
        [point["length"] for point in points],
        middle,
        bars if has_bar.any() else None,
        marker=_MARKERS[number % len(_MARKERS)],
        markersize=4,
        elinewidth=0.8,
        capsize=2,
        label=label_of(*curve.name),
    )
    for has_band, stretch in groupby(points, lambda point: point["spread"] is not None):
        if has_band:
            lengths, mean, spread = np.array(
                [(each["length"], each["accuracy"], each["spread"]) for each in stretch], float
            ).T
            if len(lengths) == 1:
                lengths = lengths * [1 / _LONE_BAND, _LONE_BAND]
            color = drawn.lines[0].get_color()
            ax.fill_between(lengths, mean - spread, mean + spread, color=color, alpha=0.2, lw=0)


def _draw_level(ax: "Axes", level: Series, number: int) -> None:
    [point] = level.points
    middle, spread = point["accuracy"], point["spread"]
    color = "0.25" if number <= len(_DASHES) else f"C{number}"
    if spread is not None:
        ax.axhspan(middle - spread, middle + spread, color=color, alpha=0.15, lw=0)
    elif number == 0:
        ax.axhspan(point["accuracy_low"], point["accuracy_high"], color="0.5", alpha=0.15, lw=0)
    ax.axhline(
        middle,
        color=color,
        linestyle=_DASHES[(number - 1) % len(_DASHES)] if number else "--",
        linewidth=1,
        label=label_of(*level.name),
    )
