"""From the Verilog of a network to its area and its clock."""

import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Literal

from .. import _arguments
from .._support.whole_file import real_path, require_writable
from . import _tools
from ._read_manifest import read_manifest
from ._rtl import manifest as manifests
from ._synthesis.cells import for_library
from ._synthesis.fpga import FAMILIES, for_fpga
from ._synthesis.liberty import read_library
from ._synthesis.report import Synthesis
from ._synthesis.yosys import Project

Flow = Callable[[Project], Synthesis]


def synthesize(
    folder: _arguments.PathLike,
    *,
    liberty: _arguments.PathLike | None = None,
    fpga: Literal["ice40", "ecp5"] | None = None,
    part: str | None = None,
    timing: bool = True,
    netlist: _arguments.PathLike | None = None,
) -> Synthesis:
    """Synthesize what ``write_verilog`` wrote with Yosys, and report what each layer takes.

    For a library of cells, RAM and ROM stay black boxes, whose bits are counted apart from the
    area. The logic is buffered and sized, and OpenSTA times it before layout, with an ideal clock,
    the library's default wire loads, and a flip-flop in place of each pin of a memory. For an FPGA,
    nextpnr places and routes it, and a design that does not fit is a ``ValueError``. Without
    OpenSTA or nextpnr, ``clock_mhz`` is None, and ``clock_note`` says how to install them.

    Args:
        folder: With the Verilog and its memories, as they are now. None of them changes.
        liberty: A Liberty file, which may be gzipped. Give either this or ``fpga``.
        fpga: A family of Lattice's.
        part: An iCE40's "hx8k", "hx1k", "lp8k", "lp1k" or "up5k"; an ECP5's "85k", "45k" or "25k".
            By default the first.
        timing: False leaves out the clock, and with it an FPGA's place and route.
        netlist: With ``liberty``, where to write the mapped logic and models of its cells and
            memories, as one file for ``cosimulate``. All its state starts at zero.

    >>> net = bs.Network([bs.DenseLayer([[0.5, -1.0]])], input_shape=(2,))
    >>> sim = bs.Simulator(net, bs.Stochastic(64), ranges={"dense1": 1.0})
    >>> _ = bs.hardware.write_verilog(sim, "rtl")
    >>> report = bs.hardware.synthesize("rtl", fpga="ice40", timing=False)
    >>> report.target, report.layers["dense1"].luts < 1000
    ('ice40 hx8k', True)
    """
    source = _arguments.path("folder", folder)
    is_timed = _arguments.flag("timing", timing)
    if (liberty is None) == (fpga is None):
        raise ValueError("synthesize needs either liberty or fpga, and not both")
    if part is not None and fpga is None:
        raise ValueError("part goes with fpga, not with liberty")
    if netlist is not None and liberty is None:
        raise ValueError("netlist goes with liberty, not with fpga")
    manifest = read_manifest(source)
    if liberty is None:
        flow = _fpga_flow(fpga, part, is_timed)
    else:
        own_files = [source / name for name in [manifests.FILE, *manifest["files"]]]
        flow = _library_flow(_arguments.path("liberty", liberty), netlist, own_files, is_timed)
    _tools.require("yosys", "synthesize")
    with tempfile.TemporaryDirectory(prefix="bitspike-") as temporary:
        return flow(Project(source, manifest, Path(temporary)))


def _fpga_flow(fpga: object, part: object, timing: bool) -> Flow:
    family = FAMILIES[_one_of("fpga", fpga, FAMILIES)]
    chosen = next(iter(family.parts)) if part is None else _one_of("part", part, family.parts)
    if part is not None and timing:
        _tools.require(family.router, "placing on a part")
    return partial(for_fpga, family=family, part=chosen, timing=timing)


def _library_flow(
    liberty: Path, netlist: _arguments.PathLike | None, own_files: list[Path], timing: bool
) -> Flow:
    target = None if netlist is None else _arguments.path("netlist", netlist)
    if target is not None:
        if real_path(target) in map(real_path, [liberty, *own_files]):
            raise ValueError(f"netlist would replace '{target}', which synthesize reads")
        require_writable(target)
    return partial(for_library, library=read_library(liberty), netlist=target, timing=timing)


def _one_of(name: str, value: object, choices: Iterable[str]) -> str:
    if (word := _arguments.word(name, value)) not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {word!r}")
    return word
