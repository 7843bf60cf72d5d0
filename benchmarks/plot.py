"""Draw the bit-MAC rates of a run: ``plot.py ROWS.json PICTURE.png``."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from measure import Row, figure, load_sections

OURS, CEILING, OTHERS = "#1f6fb2", "#c9ced4", "#d9822b"


def colour(work: str) -> str:
    if work.startswith("Ceiling"):
        return CEILING
    return OTHERS if work.startswith(("The same", "That ")) or "one group" in work else OURS


def draw(axes: Axes, rows: list[Row], title: str) -> None:
    rates = [row.bit_macs_per_second / 1e12 for row in rows]
    bars = axes.barh(range(len(rows)), rates, color=[colour(row.work) for row in rows])
    axes.bar_label(bars, [figure(rate) for rate in rates], padding=3)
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
    picture.savefig(options.picture, dpi=100)


if __name__ == "__main__":
    main()
