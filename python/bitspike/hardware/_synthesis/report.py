"""What synthesis found."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..._support.html import Row, html_table, text_table


@dataclass(frozen=True)
class Resources:
    """What a layer takes, or all of them.

    Attributes:
        area: Of the logic with its flip-flops, in the library's unit. None on an FPGA.
        cells: All gates, buffers and flip-flops, and no memory.
        flip_flops: Those among the cells.
        memory_bits: Of RAM and ROM.
        rom_bits: Those among the memory bits that are only read.
        cell_types: How many there are of each of the library's or the FPGA's cells.
    """

    area: float | None
    cells: int
    flip_flops: int
    memory_bits: int
    rom_bits: int
    cell_types: Mapping[str, int]


@dataclass(frozen=True, repr=False)
class Synthesis:
    """What ``synthesize`` found. It prints as a table.

    Attributes:
        target: The library's name, or the FPGA's.
        layers: By name. One that is only wires, or is part of another's circuit, has zeros.
        total: Their sum.
        clock_mhz: The fastest clock, or None where the tool for it is missing.
        clock_note: How the clock was found, or why it was not.
        tools: The version of each program that ran.
    """

    target: str
    layers: Mapping[str, Resources]
    total: Resources
    clock_mhz: float | None
    clock_note: str
    tools: Mapping[str, str]

    def _table(self) -> tuple[str, Row, list[Row]]:
        columns = ["layer", "logic area", "cells", "flip-flops", "memory bits"]
        rows: list[Row] = [
            [name, *(f"{n:,.0f}" for n in (own.area, own.cells, own.flip_flops, own.memory_bits))]
            for name, own in [*self.layers.items(), ("total", self.total)]
        ]
        tools = ", ".join(f"{name} {version}" for name, version in self.tools.items())
        return f"Synthesis for {self.target}, by {tools}", columns, rows

    def __repr__(self) -> str:
        title, columns, rows = self._table()
        return text_table(title, [columns, *rows], whole=True)

    def _repr_html_(self) -> str:
        title, columns, rows = self._table()
        return html_table(title, rows, columns)
