"""The plot of a sweep's accuracy against what its designs cost."""

from typing import TYPE_CHECKING

from .. import _arguments
from ._accuracy import axes_with_room_for, label_of
from ._axes import legend, percent_ticks, require_at_most, require_columns
from ._families import Row
from ._series import series_of

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

# What each axis is called, and its unit with the size of that in the table's, unless it is a count.
_COSTS = {
    "energy": ("energy for a sample", "µJ", 1e-6),
    "area": ("area", "mm²", 1e6),
    "logic_area": ("area of logic", "mm²", 1e6),
    "cycles": ("cycles from sample to sample", "", 1),
    "latency": ("cycles of latency", "", 1),
    "gates": ("gates", "", 1),
    "memory_bits": ("bits of memory", "", 1),
}
_MARKERS = "os^Dv"
_MOST_SERIES = 30


def pareto(table: "pandas.DataFrame", cost: str = "energy", *, ax: "Axes | None" = None) -> "Axes":
    """Draw a sweep's accuracy against a ``cost``, and the front of designs that no other beats.

    The table is that of ``sweep(..., estimate=True)``, and ``cost`` is "energy", "area",
    "logic_area", "cycles", "latency", "gates" or "memory_bits". Designs are named as in
    ``accuracy``, and each point has its length beside it. Its bar is the 95% interval, or over
    seeds one standard deviation to either side. ``Float()`` is a level line. Other designs
    without a cost are left out, and counted in the legend.

    >>> net, images, labels = bs.load_demo()
    >>> designs = [bs.Fixed(8), bs.Stochastic(16), bs.Stochastic(64)]
    >>> table = bs.sweep(net, designs, images[:8], labels[:8], images[:8], estimate=True)
    >>> bs.plot.pareto(table, "area").get_legend_handles_labels()[1]
    ['Stochastic', 'Fixed(bits=8)', 'Pareto front']
    """
    if _arguments.word("cost", cost) not in _COSTS:
        raise ValueError(f"cost must be one of {', '.join(map(repr, _COSTS))}, not {cost!r}")
    columns = ["design", "arithmetic", "accuracy", "accuracy_low", "accuracy_high", cost]
    require_columns(table, columns, "bs.sweep(estimate=True)")
    is_priced = table[cost].notna() | (table["arithmetic"] == "float")
    done = table[table["accuracy"].notna() & is_priced]
    rows: list[Row] = done.astype(object).where(done.notna(), None).to_dict("records")
    if all(row[cost] is None for row in rows):
        raise ValueError(f"no design in the table has both an accuracy and its {cost}")
    curves, levels = series_of(rows)
    require_at_most(_MOST_SERIES, len(curves + levels), "kinds of design", "select rows")

    name, unit, size = _COSTS[cost]
    ax, drawn = axes_with_room_for(curves + levels, ax), []
    for number, series in enumerate(curves + levels):
        label = label_of(*series.name)
        if series.points[0][cost] is None:
            ax.axhline(series.points[0]["accuracy"], color="0.25", ls="--", lw=1, label=label)
            continue
        points = [(point[cost] / size, point["accuracy"]) for point in series.points]
        drawn += points
        marker = _MARKERS[number % len(_MARKERS)]
        costs, accuracies = zip(*points, strict=True)
        (line,) = ax.plot(costs, accuracies, marker=marker, markersize=5, lw=0.8, label=label)
        for place, point in zip(points, series.points, strict=True):
            ax.vlines(place[0], *_bar(point), color=line.get_color(), lw=0.8, alpha=0.4)
            if point["length"] is not None:
                # A table that was read from a file has it as a float.
                length = f"{point['length']:.0f}"
                ax.annotate(length, place, (4, -9), textcoords="offset points", size=7)
    front = _front(drawn)
    front.append((max(own for own, _ in drawn), front[-1][1]))
    ax.step(
        *zip(*front, strict=True), where="post", color="0.8", lw=5, zorder=0, label="Pareto front"
    )
    _log_axis(ax, is_count=not unit)
    ax.set(xlabel=f"{name} ({unit})" if unit else name, ylabel="accuracy")
    percent_ticks(ax, "y")
    ax.grid(alpha=0.3)
    left_out = len(table) - len(rows)
    notes = [f"{left_out} failed or not built"] * bool(left_out) + ["numbers: length"] * bool(
        curves
    )
    if any(point["spread"] is not None for each in curves + levels for point in each.points):
        notes.append("seeds: mean ± s.d.")
    legend(ax, "\n".join(notes) or None, beside=True)
    return ax


def _bar(point: Row) -> tuple[float, float]:
    if (spread := point["spread"]) is None:
        return point["accuracy_low"], point["accuracy_high"]
    return point["accuracy"] - spread, point["accuracy"] + spread


def _front(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    front: list[tuple[float, float]] = []
    for cost, accuracy in sorted(points, key=lambda point: (point[0], -point[1])):
        if not front or accuracy > front[-1][1]:
            front.append((cost, accuracy))
    return front


def _log_axis(ax: "Axes", *, is_count: bool) -> None:
    """With few and short labels, which do not run into each other."""
    from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter

    ax.set_xscale("log")
    low, high = ax.get_xlim()
    if high < 5 * low:
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    elif high < 100 * low:
        ax.xaxis.set_major_locator(LogLocator(subs=[1, 2, 5]))
    ax.xaxis.set_major_formatter(EngFormatter(sep="") if is_count else "{x:,.10g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
