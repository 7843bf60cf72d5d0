"""The plot of the table that ``diagnose`` returns."""

from typing import TYPE_CHECKING

import numpy as np

from ._axes import axes, legend, percent_ticks, require_at_most, require_columns, tick_labels

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

_MOST_LAYERS = 200


def errors(table: "pandas.DataFrame", *, ax: "Axes | None" = None) -> "Axes":
    """Draw the two errors of each layer in a table from ``diagnose``, for up to 200 layers.

    >>> net, images, _ = bs.load_demo()
    >>> table = bs.diagnose(bs.Simulator(net, bs.Fixed(4), images[:8]), images[:8])
    >>> [label.get_text() for label in bs.plot.errors(table).get_yticklabels()]
    ['conv1', 'conv2', 'dense1']
    """
    bars = {"own_error": "this layer alone", "error_so_far": "all layers so far"}
    require_columns(table, list(bars), "bs.diagnose")
    if table.empty:
        raise ValueError("the table has no layer to plot")
    require_at_most(_MOST_LAYERS, len(table), "layers", "select rows of the table")

    # Given axes may have no room beside them.
    beside = ax is None
    ax = axes(ax, 1.6 + 0.25 * len(table), 7.6)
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
    legend(ax, beside=beside)
    return ax
