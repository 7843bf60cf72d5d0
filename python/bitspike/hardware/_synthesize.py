"""From the Verilog of a network to its area and its clock."""

import tempfile
from pathlib import Path

from .. import _arguments
from .._support.whole_file import require_writable
from . import _tools
from ._rtl.manifest import read_manifest
from ._synthesis.cells import for_library
from ._synthesis.liberty import read_library
from ._synthesis.report import Synthesis
from ._synthesis.yosys import Project


def synthesize(
    folder: _arguments.PathLike,
    *,
    liberty: _arguments.PathLike,
    netlist: _arguments.PathLike | None = None,
) -> Synthesis:
    """Map what ``write_verilog`` wrote to a library's cells with Yosys, and report it by layer.

    Args:
        folder: With the Verilog and its memories. Nothing in it changes.
        liberty: A Liberty file, which may be gzipped.
        netlist: Where to write the mapped logic with models of its cells and memories, as one
            file that ``cosimulate`` runs.
    """
    source = _arguments.path("folder", folder)
    manifest = read_manifest(source)
    target = None if netlist is None else _arguments.path("netlist", netlist)
    if target is not None:
        require_writable(target)
    library = read_library(_arguments.path("liberty", liberty))
    _tools.require("yosys", "synthesize")
    with tempfile.TemporaryDirectory(prefix="bitspike-") as temporary:
        return for_library(Project(source, manifest, Path(temporary)), library, target)
