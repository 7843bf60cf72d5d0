"""What all plots share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from .. import _arguments
from .._support.extras import needing
from .._support.html import printable

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

_LONGEST_NAME = 40


def axes(ax: "Axes | None", height: float = 3.6, width: float = 6.4) -> "Axes":
    with needing("matplotlib", "plotting"):
        from matplotlib.axes import Axes
    if ax is not None:
        return _arguments.instance("ax", ax, Axes, "matplotlib's Axes")
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def row_points(ax: "Axes", rows: int) -> float:
    """About how high each of so many rows will be."""
    return 72 * ax.bbox.height / ax.figure.dpi / rows


def require_at_most(limit: int, count: int, what: str, advice: str) -> None:
    if count > limit:
        raise ValueError(f"a plot takes at most {limit:,} {what}, not {count:,}: {advice}")


def require_columns(table: "pandas.DataFrame", columns: list[str], source: str) -> None:
    with needing("pandas", "plotting a table"):
        import pandas
    _arguments.instance("table", table, pandas.DataFrame, f"a DataFrame from {source}")
    if missing := [name for name in columns if name not in table.columns]:
        raise ValueError(f"the table must come from {source}, but lacks {', '.join(missing)}")


def literal(text: str) -> str:
    """Matplotlib reads what is between dollar signs as a formula."""
    return text.replace("$", r"\$")


def tick_labels(names: Iterable[object]) -> list[str]:
    return [literal(printable(name, _LONGEST_NAME)) for name in names]


def whole_ticks(ax: "Axes", axis: str) -> None:
    from matplotlib.ticker import MaxNLocator

    locator = MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
    getattr(ax, f"{axis}axis").set_major_locator(locator)


def percent_ticks(ax: "Axes", axis: str) -> None:
    from matplotlib.ticker import FuncFormatter

    formatter = FuncFormatter(lambda share, _: f"{100 * share:.4g}%")
    getattr(ax, f"{axis}axis").set_major_formatter(formatter)


def legend(ax: "Axes", title: str | None = None, *, beside: bool = False) -> None:
    if beside:
        ax.legend(title=title, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    else:
        ax.legend(title=title, fontsize="small")
