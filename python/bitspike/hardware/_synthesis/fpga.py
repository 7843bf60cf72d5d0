"""Synthesis for an FPGA, and its place and route by nextpnr."""

import re
from dataclasses import dataclass, replace

from .. import _tools
from .._rtl.text import TOP
from .report import Resources, Synthesis
from .yosys import RAM, ROM, SCOPE, Contents, Project, together

_USE = re.compile(r"^Info:\s+(\w+):\s+(\d+)/\s*(\d+)\s+\d+%", re.M)
_CLOCK = re.compile(r"Max frequency for clock .*: ([\d.]+) MHz")


@dataclass(frozen=True)
class Family:
    name: str
    parts: dict[str, str]  # With Yosys's options for each. The first is the largest.
    luts: dict[str, int]  # How many each of these cells takes.
    flip_flop_prefix: str
    memory_block_prefix: str | tuple[str, ...]
    dsp_block_prefix: str

    @property
    def router(self) -> str:
        return f"nextpnr-{self.name}"


FAMILIES = {
    "ice40": Family(
        name="ice40",
        parts=dict.fromkeys(["hx8k", "hx1k"], "-device hx")
        | dict.fromkeys(["lp8k", "lp1k"], "-device lp")
        | {"up5k": "-device u -dsp"},
        luts={"SB_LUT4": 1},
        flip_flop_prefix="SB_DFF",
        memory_block_prefix="SB_RAM40_4K",
        dsp_block_prefix="SB_MAC16",
    ),
    "ecp5": Family(
        name="ecp5",
        parts=dict.fromkeys(["85k", "45k", "25k"], ""),
        luts={"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6},
        flip_flop_prefix="TRELLIS_FF",
        memory_block_prefix=("DP16KD", "PDPW16KD"),
        dsp_block_prefix="MULT18X18D",
    ),
}


def for_fpga(project: Project, family: Family, part: str, timing: bool) -> Synthesis:
    project.run(
        [
            "write_json declared.json",
            f"delete ={RAM} ={ROM}",
            f"read_verilog -defer {' '.join(project.memories)}",
            # No word is read in the clock in which it is written, so no logic need see to that.
            f"synth_{family.name} -top {TOP} -no-rw-check {family.parts[part]}",
            "check -assert",
            f"delete t:{SCOPE}",
            # The network is a core for a larger design, and small packages lack the pins for it.
            f"delete -port {TOP}/x:* {TOP}/clk %d",
            "write_json mapped.json",
        ]
    )
    declared = project.contents("declared.json")
    layers = {
        name: replace(declared[name], cells=own.cells)
        for name, own in project.contents("mapped.json").items()
    }
    found = Synthesis(
        target=f"{family.name} {part}",
        layers={name: _resources(own, family) for name, own in layers.items()},
        total=_resources(together(layers.values()), family),
        tools={"yosys": _tools.version("yosys")},
    )
    if not timing:
        return found
    if not _tools.is_installed(family.router):
        return replace(found, clock_note=_tools.needs(family.router, "it"))
    return _routed(project, family, part, found)


def _resources(contents: Contents, family: Family) -> Resources:
    cells = contents.cells

    def count(prefix: str | tuple[str, ...]) -> int:
        return sum(number for name, number in cells.items() if name.startswith(prefix))

    return Resources(
        cells=cells.total() - count(family.memory_block_prefix),
        flip_flops=count(family.flip_flop_prefix),
        memory_bits=contents.ram_bits + contents.rom_bits,
        rom_bits=contents.rom_bits,
        cell_types=dict(cells.most_common()),
        luts=sum(cells[name] * luts for name, luts in family.luts.items()),
        memory_blocks=count(family.memory_block_prefix),
        dsp_blocks=count(family.dsp_block_prefix),
    )


def _routed(project: Project, family: Family, part: str, found: Synthesis) -> Synthesis:
    command = [family.router, f"--{part}", "--json", "mapped.json", "--timing-allow-fail"]
    printed = _tools.run(command, project.place, may_fail=True)
    use = {name: (int(used), int(has)) for name, used, has in _USE.findall(printed) if int(used)}
    if lacking := [
        f"{used:,} {name} of {has:,}" for name, (used, has) in use.items() if used > has
    ]:
        raise ValueError(
            f"the design does not fit the {found.target}: it needs {' and '.join(lacking)}. "
            "Give write_verilog more cycles, or take a larger FPGA; "
            "timing=False shows what each layer takes"
        )
    # Placement prints a clock of its own, which is only an estimate.
    clock = _CLOCK.search(printed.partition("Routing complete")[2])
    if clock is None:
        raise _tools.failure(family.router, printed)
    return replace(
        found,
        tools={**found.tools, family.router: _tools.version(family.router)},
        clock_mhz=float(clock[1]),
        clock_note="placed and routed as a core, with no pins and no paths through its ports",
        utilisation=use,
    )
