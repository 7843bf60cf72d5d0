"""Synthesis for a library of standard cells."""

from dataclasses import replace
from pathlib import Path

from ..._support.whole_file import replacing
from .. import _tools
from .._rtl.text import TOP
from . import opensta
from .liberty import Library
from .report import Resources, Synthesis
from .yosys import LAYER_MODULES, RAM, Contents, Project, together

# Mapping as Yosys has it by default, and then buffers and sizes. To ABC a flip-flop's output is a
# primary input, which only -p buffers.
_ABC = "strash; dc2; &get -n; &dch -f; &nf; &put; topo; buffer -p; upsize; dnsize"
_MAP_TO_CELLS = [
    # Only newer versions would pick flip-flops with an enable, and so find other areas.
    f"dffunmap {LAYER_MODULES}",
    f"dfflibmap -liberty cells.lib {LAYER_MODULES}",
    f"abc -liberty cells.lib -script +{_ABC.replace('; ', ';').replace(' ', ',')} {LAYER_MODULES}",
]
# Gates let through an x that the sources' multiplexers stop, so in a netlist all state starts at 0.
_CLEARED_OUTPUT = "  initial read_data = 0;\n"
_CLEARED_WORDS = """\
  integer word;
  initial for (word = 0; word < DEPTH; word = word + 1) words[word] = 0;
"""


def for_library(
    project: Project, library: Library, netlist: Path | None, timing: bool
) -> Synthesis:
    (project.place / "cells.lib").write_text(library.text)
    commands = [
        f"synth -top {TOP} -noabc",
        *_MAP_TO_CELLS,
        "read_liberty -ignore_miss_func cells.lib",
        f"hierarchy -check -top {TOP}",
        "setundef -zero",
        "splitnets",
        "opt_clean -purge",
        "check -assert",
        "write_json mapped.json",
    ]
    if netlist is not None:
        commands += [
            "design -push-copy",
            f"setundef -zero -init * {TOP}* %d",
            "write_verilog -noattr mapped.v",
            "design -pop",
        ]
    is_timed = timing and _tools.is_installed("sta")
    if is_timed:
        commands += opensta.preparation(project, _MAP_TO_CELLS)
    project.run(commands)

    layers = project.contents("mapped.json")
    found = Synthesis(
        target=library.name,
        layers={name: _resources(own, library) for name, own in layers.items()},
        total=_resources(together(layers.values()), library),
        tools={"yosys": _tools.version("yosys")},
    )
    if is_timed:
        megahertz, note = opensta.clock(project)
        tools = {**found.tools, "OpenSTA": _tools.version("sta")}
        found = replace(found, tools=tools, clock_mhz=megahertz, clock_note=note)
    elif timing:
        found = replace(found, clock_note=_tools.needs("sta", "it"))
    if netlist is not None:
        _write_netlist(project, netlist)
    return found


def _resources(contents: Contents, library: Library) -> Resources:
    cells = contents.cells
    if unknown := sorted(cells.keys() - library.areas.keys()):
        raise ValueError(f"the library {library.name!r} gives no area for {unknown[0]}")
    return Resources(
        cells=cells.total(),
        flip_flops=sum(cells[name] for name in library.flip_flops),
        memory_bits=contents.ram_bits + contents.rom_bits,
        rom_bits=contents.rom_bits,
        cell_types=dict(cells.most_common()),
        area=sum((library.areas[name] * count for name, count in cells.items()), 0.0),
    )


def _write_netlist(project: Project, target: Path) -> None:
    parts = [(project.place / "mapped.v").read_text()]
    for name in project.memories:
        start = _CLEARED_OUTPUT + _CLEARED_WORDS * (name == f"{RAM}.v")
        source = (project.place / name).read_text()
        parts.append(source.replace("endmodule", f"{start}endmodule"))
    with replacing(target) as unfinished:
        unfinished.write_text("\n".join(parts))
