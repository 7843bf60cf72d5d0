"""``bitspike verilog`` and ``bitspike estimate``: a model and a design as hardware."""

import argparse
import re
from pathlib import Path
from typing import Any

from .. import hardware
from .._support.html import printable, text_table
from ..hardware._file_set import require_folder
from . import building, model_and_data, sweep_table

_USUAL_SAMPLES = 16


def add_verilog_arguments(parser: argparse.ArgumentParser) -> None:
    _add_arguments(parser)
    parser.add_argument("folder", type=Path, help="for the Verilog, its memories and its testbench")
    parser.add_argument(
        "--cosimulate", action="store_true", help="then run it in Icarus or Verilator, and compare"
    )


def add_estimate_arguments(parser: argparse.ArgumentParser) -> None:
    _add_arguments(parser)
    add = parser.add_argument
    add("--liberty", type=Path, metavar="FILE", help="take the costs from this library, not sky130")
    add("--table", type=Path, metavar="FILE.csv", help="save the table")


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    model_and_data.add_arguments(parser, usual_limit=_USUAL_SAMPLES)
    building.add_arguments(parser, allows_float=False)
    add = parser.add_argument
    add(
        "--cycles", type=int, metavar="N", help="the most clocks of any layer, for a sample or step"
    )
    add(
        "--parallelism",
        type=_parallelism,
        action="append",
        metavar="LAYER=FxI",
        help="a layer multiplies F filters by I inputs at a time",
    )
    add("--load-weights", action="store_true", help="add a port for the weights, in place of ROMs")


def _parallelism(text: str) -> tuple[str, tuple[int, int]]:
    if not (found := re.fullmatch(r"(.+)=(\d+)x(\d+)", text, re.S)):
        raise argparse.ArgumentTypeError(f"'{text}' is not such as conv1=8x25")
    return found[1], (int(found[2]), int(found[3]))


def _folding(options: argparse.Namespace) -> dict[str, Any]:
    given = options.parallelism or []
    if len(dict(given)) < len(set(given)):
        raise ValueError("--parallelism gives one layer two values")
    return {
        "cycles": options.cycles,
        "parallelism": dict(given),
        "load_weights": options.load_weights,
    }


def verilog(options: argparse.Namespace) -> bool:
    design, folding = building.design_of(options), _folding(options)
    require_folder(options.folder)
    given = model_and_data.read(options)
    built = building.Built(given, design, options)
    manifest = hardware.write_verilog(built.simulator, options.folder, given.inputs, **folding)
    built.print()
    each = "step" if manifest["has_steps"] else "sample"
    print(
        f"wrote {len(manifest['files']) + 1} files into '{printable(options.folder)}': "
        f"a {each} takes {manifest['latency']:,} cycles, "
        f"and its slowest layer {manifest['interval']:,}"
    )
    if not options.cosimulate:
        return True
    found = hardware.cosimulate(built.simulator, options.folder, given.inputs)
    print(f"{'ok' if found.ok else 'MISMATCH'}: {printable(found.message)}")
    return found.ok


def estimate(options: argparse.Namespace) -> bool:
    design, settings = building.design_of(options), _folding(options)
    model_and_data.check_targets(options, {"table": [".csv"]})
    if options.liberty is not None:
        settings["costs"] = hardware.Costs.from_liberty(options.liberty)
    given = model_and_data.read(options)
    built = building.Built(given, design, options)
    table = hardware.estimate(built.simulator, given.inputs, **settings)
    # Each is tried whatever becomes of the other: a full disk, or a pipe that was closed.
    try:
        if options.table is not None:
            sweep_table.save(table.rename_axis("layer").reset_index(), options.table, "layer")
    finally:
        built.print()
        totals = table.sum().to_dict() | {"cycles": table.attrs["interval"]}
        rows = [*table.to_dict("index").items(), ("all", totals)]
        cells = [[name, *(_cell(column, row[column]) for column in table)] for name, row in rows]
        latency = f"a latency of {table.attrs['latency']:,} cycles"
        title = f"areas in µm², energy in joules a sample, and {latency}"
        print(text_table(title, [["layer", *table], *cells], whole=True))
    return True


def _cell(column: str, value: float) -> str:
    return f"{value:.3g}" if column == "energy" else f"{value:,.0f}"
