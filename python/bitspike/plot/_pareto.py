"""The plot of a sweep's accuracy against what its designs cost."""

from typing import TYPE_CHECKING

from .. import _arguments
from ._accuracy import label_of
from ._axes import axes, legend, percent_ticks, require_at_most, require_columns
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
    ``accuracy``, and each point has its length beside it. ``Float()`` is a level line. Other
    designs without a cost are left out, and counted in the legend.

    >>> net, images, labels = bs.load_demo()
    >>> designs = [bs.Fixed(8), bs.Stochastic(16), bs.Stochastic(64)]
    >>> table = bs.sweep(net, designs, images[:8], labels[:8], images[:8], estimate=True)
    >>> bs.plot.pareto(table, "area").get_legend_handles_labels()[1]
    ['Stochastic', 'Fixed(bits=8)', 'Pareto front']
    """
    if _arguments.word("cost", cost) not in _COSTS:
        raise ValueError(f"cost must be one of {', '.join(map(repr, _COSTS))}, not {cost!r}")
    require_columns(table, ["design", "arithmetic", "accuracy", cost], "bs.sweep(estimate=True)")
    is_priced = table[cost].notna() | (table["arithmetic"] == "float")
    done = table[table["accuracy"].notna() & is_priced]
    rows: list[Row] = done.astype(object).where(done.notna(), None).to_dict("records")
    if all(row[cost] is None for row in rows):
        raise ValueError(f"no design in the table has both an accuracy and its {cost}")
    curves, levels = series_of(rows)
    require_at_most(_MOST_SERIES, len(curves + levels), "kinds of design", "select rows")

    name, unit, size = _COSTS[cost]
    ax, drawn = axes(ax, 4, 8.5), []
    for number, series in enumerate(curves + levels):
        label = label_of(*series.name)
        if series.points[0][cost] is None:
            ax.axhline(series.points[0]["accuracy"], color="0.25", ls="--", lw=1, label=label)
            continue
        points = [(point[cost] / size, point["accuracy"]) for point in series.points]
        drawn += points
        marker = _MARKERS[number % len(_MARKERS)]
        ax.plot(*zip(*points, strict=True), marker=marker, markersize=5, lw=0.8, label=label)
        for place, point in zip(points, series.points, strict=True):
            if point["length"] is not None:
                # A table that was read from a file has it as a float.
                length = f"{point['length']:.0f}"
                ax.annotate(length, place, (4, -9), textcoords="offset points", size=7)
    front = _front(drawn)
    front.append((max(own for own, _ in drawn), front[-1][1]))
    ax.step(
        *zip(*front, strict=True), where="post", color="0.8", lw=5, zorder=0, label="Pareto front"
    )
    _plain_log_axis(ax)
    ax.set(xlabel=f"{name} ({unit})" if unit else name, ylabel="accuracy")
    percent_ticks(ax, "y")
    ax.grid(alpha=0.3)
    left_out = len(table) - len(rows)
    legend(ax, f"{left_out} failed or not built" if left_out else None, beside=True)
    return ax


def _front(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    front: list[tuple[float, float]] = []
    for cost, accuracy in sorted(points, key=lambda point: (point[0], -point[1])):
        if not front or accuracy > front[-1][1]:
            front.append((cost, accuracy))
    return front


def _plain_log_axis(ax: "Axes") -> None:
    from matplotlib.ticker import LogFormatter

    class Plain(LogFormatter):
        def __call__(self, x: float, pos: int | None = None) -> str:
            return super().__call__(x, pos) and f"{x:,.10g}"

    ax.set_xscale("log")
    ax.xaxis.set_major_formatter(Plain())
    ax.xaxis.set_minor_formatter(Plain(minor_thresholds=(2, 0.4)))
