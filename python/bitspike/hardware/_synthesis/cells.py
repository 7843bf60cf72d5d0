"""Synthesis for a library of standard cells."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from ..._support.whole_file import replacing
from .. import _tools
from .._rtl.text import TOP
from .liberty import Library
from .report import Resources, Synthesis
from .yosys import Contents, Project

# Yosys's own script for combinational logic, and then buffers and sizes. To ABC a flip-flop's
# output is a primary input, which only -p buffers.
_ABC = "strash; dc2; &get -n; &dch -f; &nf; &put; topo; buffer -p; upsize; dnsize"


def for_library(project: Project, library: Library, netlist: Path | None) -> Synthesis:
    (project.place / "cells.lib").write_text(library.text)
    commands = [
        *project.layered(),
        f"synth -top {TOP} -noabc",
        # Only newer versions would pick flip-flops with an enable, and so find other areas.
        "dffunmap",
        "dfflibmap -liberty cells.lib",
        f"abc -liberty cells.lib -script +{_ABC.replace('; ', ';').replace(' ', ',')}",
        "read_liberty -ignore_miss_func cells.lib",
        f"hierarchy -check -top {TOP}",
        "setundef -zero",
        "splitnets",
        "opt_clean -purge",
        "check -assert",
        "write_json mapped.json",
        "write_verilog -noattr mapped.v",
    ]
    project.run(commands)
    layers = project.contents("mapped.json")
    if netlist is not None:
        with replacing(netlist) as unfinished:
            parts = ["mapped.v", *project.memories]
            unfinished.write_bytes(b"".join((project.place / own).read_bytes() for own in parts))
    return Synthesis(
        target=library.name,
        layers={name: _resources([own], library) for name, own in layers.items()},
        total=_resources(layers.values(), library),
        clock_mhz=None,
        clock_note="",
        tools={"yosys": _tools.version("yosys")},
    )


def _resources(layers: Iterable[Contents], library: Library) -> Resources:
    layers = list(layers)
    cells = sum((own.cells for own in layers), Counter[str]())
    return Resources(
        area=sum(library.areas[name] * count for name, count in cells.items()),
        cells=cells.total(),
        flip_flops=sum(cells[name] for name in library.flip_flops),
        memory_bits=sum(own.ram_bits + own.rom_bits for own in layers),
        rom_bits=sum(own.rom_bits for own in layers),
        cell_types=dict(cells.most_common()),
    )
