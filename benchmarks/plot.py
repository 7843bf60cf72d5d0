"""Draw the bit-MAC rates of a run: ``plot.py ROWS.json PICTURE.png``."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from measure import Row, figure, load_sections

COLOURS = {"bitspike": "#1f6fb2", "a ceiling": "#8a9199", "a peer, or a plain kernel": "#d9822b"}
OURS, CEILING, OTHERS = COLOURS.values()


def colour(work: str) -> str:
    if work.startswith("Ceiling"):
        return CEILING
    return OTHERS if work.startswith(("The same", "That ")) or "one group" in work else OURS


def draw(axes: Axes, rows: list[Row], title: str) -> None:
    rates = [row.bit_macs_per_second / 1e12 for row in rows]
    # Dots, since a bar has no origin on a logarithmic axis.
    axes.scatter(rates, range(len(rows)), 50, [colour(row.work) for row in rows], zorder=2)
    for place, rate in enumerate(rates):
        axes.annotate(figure(rate), (rate, place), (7, 0), textcoords="offset points", va="center")
    axes.grid(axis="y", color="#ececec")
    axes.set_yticks(range(len(rows)), [row.work.replace("`", "") for row in rows])
    axes.set(xscale="log", xlim=(min(rates) / 2, max(rates) * 2), xlabel="T bit-MAC/s", title=title)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()
    sections = load_sections(options.rows)
    gpu, cpu = sections.get("gpu", []), sections.get("cpu", [])
    # Each instruction set's rows begin with its ceiling, and the best comes first.
    ends = [at for at, row in enumerate(cpu) if at > 0 and row.work == "Ceiling"]
    panels = [panel for panel in (gpu, cpu[: min(ends, default=None)]) if panel]

    heights = [len(panel) for panel in panels]
    picture = plt.figure(figsize=(10, 1.5 + 0.28 * sum(heights)), layout="constrained")
    for place, panel in zip(
        picture.add_gridspec(len(panels), height_ratios=heights), panels, strict=True
    ):
        draw(picture.add_subplot(place), panel, "GPU" if panel is gpu else panel[0].device)
    keys = [Line2D([], [], marker="o", linestyle="", color=each) for each in COLOURS.values()]
    picture.legend(keys, list(COLOURS), loc="outside lower right", ncols=3, frameon=False)
    picture.savefig(options.picture, dpi=100)


if __name__ == "__main__":
    main()
