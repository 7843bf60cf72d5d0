"""Plots of the tables that ``sweep`` and ``diagnose`` return."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from .. import _arguments
from .._support.extras import needing
from .._support.html import printable
from ._axes import axes, legend, literal, percent_ticks, require_at_most, tick_labels
from ._families import Row, families

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

_SCORES = ["accuracy", "accuracy_low", "accuracy_high"]
_MARKERS = "os^D"
_DASHES = (":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 4)))
_LABEL_WIDTH = 50
_LEGEND_ROWS_INSIDE = 7
_MOST_LINES = 30
_MOST_LAYERS = 200


def _require_columns(table: "pandas.DataFrame", columns: list[str], source: str) -> None:
    with needing("pandas", "plotting a table"):
        import pandas
    _arguments.instance("table", table, pandas.DataFrame, f"a DataFrame from {source}")
    if missing := [name for name in columns if name not in table.columns]:
        raise ValueError(f"the table must come from {source}, but lacks {', '.join(missing)}")


def _label(*parts: object) -> str:
    texts = [printable(part, 200) for part in parts]
    lines = [joined] if len(joined := ", ".join(texts)) <= _LABEL_WIDTH else texts
    return literal("\n".join(textwrap.fill(line, _LABEL_WIDTH) for line in lines))


def accuracy(table: "pandas.DataFrame", *, ax: "Axes | None" = None) -> "Axes":
    """Draw a sweep's accuracy against length, with its intervals as bars.

    Stochastic designs that differ only in length are one curve, labelled by what sets it apart.
    So are those whose generators have ``bits=log2(length)``. Float and fixed-point designs are
    level lines, the first with a band. Failed designs are left out, and counted in the legend.
    There can be up to 30 curves and lines.

    >>> net, images, labels = bs.load_demo()
    >>> designs = [bs.Float(), bs.Stochastic(16), bs.Stochastic(64)]
    >>> table = bs.sweep(net, designs, images[:8], labels[:8], calibration=images[:8])
    >>> bs.plot.accuracy(table).get_legend_handles_labels()[1]
    ['Float()', 'Stochastic']
    """
    _require_columns(table, ["design", "arithmetic", "length", *_SCORES], "bs.sweep")
    done = table[table["accuracy"].notna()]
    rows: list[Row] = done.astype(object).where(done.notna(), None).to_dict("records")
    if not rows:
        raise ValueError("no design in the table has an accuracy to plot")
    curves = families([row for row in rows if row["arithmetic"] == "stochastic"])
    levels = [row for kind in ("float", "fixed") for row in rows if row["arithmetic"] == kind]
    lines = len(curves) + len(levels)
    require_at_most(_MOST_LINES, lines, "curves and lines", "select rows of the table")
    labels = [_label(*parts) for parts, _ in curves]
    legend_rows = sum(
        text.count("\n") + 1 for text in [*labels, *(_label(r["design"]) for r in levels)]
    )
    beside = legend_rows > _LEGEND_ROWS_INSIDE

    ax = axes(ax, max(4, 1 + 0.15 * legend_rows + 0.06 * lines), 10) if beside else axes(ax)
    _draw_levels(ax, levels)
    for number, (_, own) in enumerate(curves):
        middle, low, high = (np.array([row[name] for row in own], float) for name in _SCORES)
        ax.errorbar(
            [row["length"] for row in own],
            middle,
            np.maximum([middle - low, high - middle], 0),
            marker=_MARKERS[number % len(_MARKERS)],
            markersize=4,
            elinewidth=0.8,
            capsize=2,
            label=labels[number],
        )
    if curves:
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter("{x:,.10g}")
        ax.set_xlabel("length (cycles)")
    else:
        ax.set_xticks([])
    ax.set_ylabel("accuracy")
    percent_ticks(ax, "y")
    ax.grid(alpha=0.3)
    legend(
        ax, f"{len(table) - len(rows)} failed" if len(rows) < len(table) else None, beside=beside
    )
    return ax


def _draw_levels(ax: "Axes", rows: list[Row]) -> None:
    for number, row in enumerate(rows):
        if number == 0:
            ax.axhspan(row["accuracy_low"], row["accuracy_high"], color="0.5", alpha=0.15, lw=0)
        ax.axhline(
            row["accuracy"],
            color="0.25" if number <= len(_DASHES) else f"C{number}",
            linestyle=_DASHES[(number - 1) % len(_DASHES)] if number else "--",
            linewidth=1,
            label=_label(row["design"]),
        )


def errors(table: "pandas.DataFrame", *, ax: "Axes | None" = None) -> "Axes":
    """Draw the two errors of each layer in a table from ``diagnose``, for up to 200 layers.

    >>> net, images, _ = bs.load_demo()
    >>> table = bs.diagnose(bs.Simulator(net, bs.Fixed(4), images[:8]), images[:8])
    >>> [label.get_text() for label in bs.plot.errors(table).get_yticklabels()]
    ['conv1', 'conv2', 'dense1']
    """
    bars = {"own_error": "this layer alone", "error_so_far": "all layers so far"}
    _require_columns(table, list(bars), "bs.diagnose")
    if table.empty:
        raise ValueError("the table has no layer to plot")
    require_at_most(_MOST_LAYERS, len(table), "layers", "select rows of the table")

    ax = axes(ax, 1.6 + 0.25 * len(table))
    places = np.arange(len(table))
    for offset, (column, label) in zip((-0.2, 0.2), bars.items(), strict=True):
        values = table[column].to_numpy(float)
        endless = np.isinf(values)
        if not np.isnan(values).all():
            ax.barh(places + offset, np.where(endless, 0, values), 0.4, label=label)
        for place in places[endless]:
            ax.text(0, place + offset, " infinite", va="center", fontsize="small")
    ax.set_yticks(places, tick_labels(table.index))
    ax.set(ylim=(len(table) - 0.5, -0.5), xlabel="error against float")
    percent_ticks(ax, "x")
    ax.grid(axis="x", alpha=0.3)
    ax.set_axisbelow(True)
    legend(ax)
    return ax
