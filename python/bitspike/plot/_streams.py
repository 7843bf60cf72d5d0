"""Plots of bitstreams."""

from collections.abc import Mapping
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _arguments
from .._bitstream.streams import Streams
from ..metrics import scc
from ._axes import axes, require_at_most, row_points, tick_labels, whole_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DRAWN_BITS = 1 << 22
_MOST_CORRELATED_BITS = 1 << 24
_MOST_CORRELATED = 1024
_MOST_NAMED = 32
_MOST_WITH_NUMBERS = 10


def _rows(given: Streams | Mapping[str, Streams], most_bits: int) -> tuple[Streams, list[str]]:
    """All streams along one axis, and their names if there are few enough to show."""
    named = given if isinstance(given, Mapping) else {"": given}
    for each in named.values():
        _arguments.instance("streams", each, Streams, "Streams, or a dict of them by name")
    count = sum(prod(each.shape) for each in named.values())
    if count == 0:
        raise ValueError("there is no stream to plot")
    length, *others = sorted({each.length for each in named.values()})
    if others:
        raise ValueError(f"the streams must have one length, not {length} and {others[0]}")
    require_at_most(most_bits, count * length, "bits", "index the streams to take fewer")

    words = np.concatenate([each.words.reshape(-1, -(-length // 64)) for each in named.values()])
    names = (
        f"{name}{list(index) or ''}"
        for name, each in named.items()
        for index in np.ndindex(each.shape)
    )
    return Streams.from_words(words, length), tick_labels(names) if count <= _MOST_NAMED else []


def _mark(ax: "Axes", axis: str, names: list[str]) -> None:
    if names:
        getattr(ax, f"set_{axis}ticks")(range(len(names)), names)
    else:
        getattr(ax, f"set_{axis}label")("stream")
        whole_ticks(ax, axis)


def streams(streams: Streams | Mapping[str, Streams], *, ax: "Axes | None" = None) -> "Axes":
    """Draw a row for each stream, dark where it is one, for up to 2**22 bits in all.

    A dict names its streams. Up to 32 rows are labelled; more are numbered in row-major order.

    >>> a, b = bs.encode(0.5, 16, bs.Sobol(1)), bs.encode(0.25, 16, bs.Sobol(2))
    >>> bs.plot.streams({"a": a, "b": b, "a & b": a & b}).images[0].get_array().shape
    (3, 16)
    """
    rows, names = _rows(streams, _MOST_DRAWN_BITS)
    ax = axes(ax, 0.7 + 0.28 * len(names)) if names else axes(ax)
    # Cycles narrower than a pixel are averaged, which must not blur a few rows into each other.
    bits = np.repeat(rows.bits(), 8, axis=0) if names and rows.length > 128 else rows.bits()
    extent = (-0.5, rows.length - 0.5, len(rows) - 0.5, -0.5)
    colours: dict[str, Any] = {
        "cmap": "Blues",
        "vmin": -0.08,
        "vmax": 1.15,
        "interpolation_stage": "data",
    }
    ax.imshow(bits, aspect="auto", extent=extent, **colours)
    if names:
        edges = np.arange(len(names) + 1) - 0.5
        gap = 0.2 * row_points(ax, len(names))
        ax.hlines(
            edges, -0.5, rows.length - 0.5, capstyle="projecting", color="white", linewidth=gap
        )
        ax.spines[:].set_visible(False)
    _mark(ax, "y", names)
    ax.set_xlabel("cycle")
    whole_ticks(ax, "x")
    return ax


def correlation(streams: Streams | Mapping[str, Streams], *, ax: "Axes | None" = None) -> "Axes":
    """Draw the ``scc`` of every pair, for up to 1,024 streams and 2**24 bits in all.

    It takes what ``streams`` takes, and adds a colour bar.

    >>> pair = bs.Streams.from_bits([[1, 1, 0, 0], [0, 0, 1, 0]])
    >>> bs.plot.correlation(pair).images[0].get_array().tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    rows, names = _rows(streams, _MOST_CORRELATED_BITS)
    require_at_most(_MOST_CORRELATED, len(rows), "streams", "index them to take fewer")
    matrix = scc(rows[:, None], rows)

    ax = axes(ax, 4.4, 5.4)
    image = ax.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="SCC", ticks=[-1, -0.5, 0, 0.5, 1])
    _mark(ax, "x", names)
    _mark(ax, "y", names)
    if sum(map(len, names)) > 24:
        ax.tick_params("x", labelrotation=90)
    if len(rows) <= _MOST_WITH_NUMBERS:
        for (row, column), value in np.ndenumerate(matrix):
            colour = "white" if abs(value) > 0.6 else "black"
            ax.text(column, row, f"{value:z.2f}", ha="center", va="center", c=colour, size="small")
    return ax
