"""The clock of a netlist of standard cells, from OpenSTA."""

import re
import shutil
from pathlib import Path

from .. import _tools
from .._rtl.text import TOP
from .yosys import LAYER_MODULES, Project

_STAND_INS = "memories_as_registers.v"
# Any would do, but the slack is a float32, which is most exact when small.
_PERIOD_NS = 10
_SCRIPT = f"""\
read_liberty cells.lib
read_verilog timed.v
link_design {TOP}
set_cmd_units -time ns
create_clock -name clk -period {_PERIOD_NS} [get_ports clk]
set_input_delay 0 -clock clk [get_ports {{rst_n s_axis* m_axis*}} -filter {{direction == input}}]
set_output_delay 0 -clock clk [all_outputs]
report_checks -path_delay max -digits 4
"""
_ASSUMPTIONS = "before layout, with an ideal clock, and with memories as fast as flip-flops"


def preparation(project: Project, map_to_cells: list[str]) -> list[str]:
    """Yosys's commands that make a mapped design into what ``clock`` reads."""
    shutil.copyfile(Path(__file__).with_name(_STAND_INS), project.place / _STAND_INS)
    return [
        f"techmap -autoproc -map {_STAND_INS} {LAYER_MODULES}",
        f"techmap {LAYER_MODULES}",
        *map_to_cells,
        # OpenSTA reads neither parameters nor an assignment to several wires at once.
        "splitnets",
        "opt_clean -purge",
        f"select {TOP}*",
        "write_verilog -selected -noattr -noexpr -nohex -nodec -simple-lhs timed.v",
    ]


def clock(project: Project) -> tuple[float, str]:
    """In MHz, and a note on it."""
    (project.place / "timing.tcl").write_text(_SCRIPT)
    printed = _tools.run(["sta", "-no_init", "-no_splash", "-exit", "timing.tcl"], project.place)
    slack = re.search(r"(-?[\d.]+) +slack", printed)
    # It goes on after an error, and ends with status 0.
    if slack is None or re.search("^Error", printed, re.M):
        raise _tools.failure("sta", printed)
    end = next(
        (
            f"layer {name!r}"
            for name, identifier in project.identifiers.items()
            if f"Endpoint: {TOP}_{identifier}/" in printed
        ),
        "a port",
    )
    return 1000 / (_PERIOD_NS - float(slack[1])), f"{_ASSUMPTIONS}; the slowest path ends in {end}"
