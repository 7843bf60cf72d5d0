"""What synthesis found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape

from ..._support.html import Row, html_table, printable, text_table

_COLUMNS = {
    "area": "logic area",
    "cells": "cells",
    "luts": "LUTs",
    "flip_flops": "flip-flops",
    "dsp_blocks": "DSP blocks",
    "memory_blocks": "memory blocks",
    "memory_bits": "memory bits",
}


@dataclass(frozen=True)
class Resources:
    """What a layer takes, or all of them. What the target does not have is None.

    Attributes:
        cells: All gates, buffers, flip-flops and other primitives, but no memory blocks.
        flip_flops: Those among the cells.
        memory_bits: Of RAM and ROM, as the Verilog declares them.
        rom_bits: Those among the memory bits that are only read.
        cell_types: How many there are of each of the library's or the FPGA's cells.
        area: Of the logic with its flip-flops, in the library's unit.
        luts: With those of carry chains, and those that the smaller memories become.
        memory_blocks: The FPGA's block RAMs.
        dsp_blocks: The FPGA's multipliers.
    """

    cells: int
    flip_flops: int
    memory_bits: int
    rom_bits: int
    cell_types: Mapping[str, int] = field(repr=False)
    area: float | None = None
    luts: int | None = None
    memory_blocks: int | None = None
    dsp_blocks: int | None = None


@dataclass(frozen=True, repr=False)
class Synthesis:
    """What ``synthesize`` found. It prints as a table.

    Attributes:
        target: The library's name, or the FPGA's.
        layers: By name. One that is only wires, or is part of another's circuit, has zeros.
        total: Their sum.
        tools: The version of each program that ran.
        clock_mhz: The fastest clock, or None if it was not timed.
        clock_note: How the clock was found, or why it was not.
        utilisation: Of an FPGA that was placed and routed: (used, available), by nextpnr's names.
    """

    target: str
    layers: Mapping[str, Resources]
    total: Resources
    tools: Mapping[str, str]
    clock_mhz: float | None = None
    clock_note: str = "timing=False"
    utilisation: Mapping[str, tuple[int, int]] = field(default_factory=dict)

    def _table(self) -> tuple[str, Row, list[Row]]:
        shown = [name for name in _COLUMNS if getattr(self.total, name) is not None]
        rows: list[Row] = [
            [layer, *(f"{getattr(own, name):,.0f}" for name in shown)]
            for layer, own in [*self.layers.items(), ("total", self.total)]
        ]
        tools = " and ".join(f"{name} {version}" for name, version in self.tools.items())
        return (
            f"Synthesis for {self.target}, by {tools}",
            ["layer", *map(_COLUMNS.get, shown)],
            rows,
        )

    def _notes(self) -> list[str]:
        clock = "not found" if self.clock_mhz is None else f"{self.clock_mhz:,.1f} MHz"
        notes = [f"clock: {clock} ({printable(self.clock_note)})"]
        return notes + [
            f"{name}: {used:,} of {available:,} ({used / available:.0%})"
            for name, (used, available) in self.utilisation.items()
        ]

    def __repr__(self) -> str:
        title, columns, rows = self._table()
        return "\n".join([text_table(title, [columns, *rows], whole=True), *self._notes()])

    def _repr_html_(self) -> str:
        title, columns, rows = self._table()
        notes = "<br>".join(map(escape, self._notes()))
        table = html_table(title, rows, columns)
        return f'{table}<p class="tex2jax_ignore mathjax_ignore">{notes}</p>'
