"""Run the Verilog of a network, and hold it against the simulator."""

import json
import os
import re
import shutil
import tempfile
import warnings
from pathlib import Path
from typing import Any, Literal

from numpy.typing import ArrayLike

from .. import _arguments
from .._run.batches import Batches
from .._run.held_steps import held_for
from .._run.inputs import Inputs
from .._run.simulator import Simulator
from .._trace.verify import Verification
from . import _tools
from ._expected import Expected
from ._read_manifest import read_manifest
from ._rtl.hardware import Hardware
from ._rtl.manifest import conversions_of
from ._rtl.scope import Scope, with_whole_streams
from ._rtl.text import TESTBENCH
from ._verilog import titled

Tool = Literal["icarus", "verilator"]

# Clocks times the size of the design that Icarus gets through while Verilator is still compiling.
_ICARUS_WORK = 2_000_000
_DIFFERENCE = re.compile(r"^DIFFERS (\w+) (\d+): (\S+), expected (\S+)$", re.M)


def cosimulate(
    simulator: Simulator,
    folder: _arguments.PathLike,
    samples: Inputs | Batches,
    *,
    steps: int | None = None,
    durations: ArrayLike | None = None,
    tool: Tool | None = None,
    stalls: float = 0.0,
    reset_at: int | None = None,
    seed: int = 0,
    netlist: _arguments.PathLike | None = None,
) -> Verification:
    """Run what ``write_verilog`` wrote on the samples, and compare every layer with the simulator.

    The result has the ``cycles`` from the first beat in to the last one out. Or it names the first
    sample, layer and position that differ, with the simulator's and the hardware's ``values``.
    It also fails if the manifest's factors are not the simulator's. Nothing in the folder changes.

    Args:
        simulator: That says what is right.
        folder: With the Verilog and its memories, as they are now.
        samples: As ``run`` takes them.
        steps: As in ``run``.
        durations: The steps of each sequence, where they differ.
        tool: By default Icarus for a small job, and Verilator for a large one if it is installed.
        stalls: The share of clocks in which each port is made to wait, at most 0.99.
        reset_at: Resets the hardware after so many clocks, and then sends all samples again.
        seed: For the stalls.
        netlist: One that ``synthesize`` wrote, in place of the sources. Only its output is seen.

    >>> net = bs.Network([bs.DenseLayer([[0.5, -1.0]])], input_shape=(2,))
    >>> sim = bs.Simulator(net, bs.Stochastic(64), ranges={"dense1": 1.0})
    >>> _ = bs.hardware.write_verilog(sim, "rtl")
    >>> print(bs.hardware.cosimulate(sim, "rtl", [[1.0, 0.25]], tool="icarus"))
    the same bits in icarus (samples: 1, layers: 1, cycles: 79)
    """
    source = _arguments.path("folder", folder).resolve()
    manifest = read_manifest(source)
    options = _plus_arguments(stalls, reset_at, seed)
    if tool not in (None, "icarus", "verilator"):
        raise ValueError(f"tool must be 'icarus' or 'verilator', not {tool!r}")
    _arguments.instance("simulator", simulator, Simulator, "a Simulator")
    if missing := [
        own["name"] for own in manifest["layers"] if own["name"] not in simulator.network.names
    ]:
        raise ValueError(f"the hardware is another network's, which has a layer {missing[0]!r}")
    samples = held_for(steps, "samples", samples, simulator.network)
    stale = _stale_conversion(simulator, manifest)
    expected = Expected(with_whole_streams(simulator), manifest, samples, durations)
    tool = tool or _usual_tool(manifest, int(expected.steps.sum()))

    with tempfile.TemporaryDirectory(prefix="bitspike-") as temporary:
        place = Path(temporary)
        for name, lines in expected.files().items():
            with (place / name).open("wb") as file:
                file.writelines(titled(name, lines))
        for name in manifest["files"]:
            if not (place / name).exists():
                shutil.copyfile(source / name, place / name)
        sources = [*TESTBENCH, *manifest["sources"]]
        if netlist is not None:
            shutil.copyfile(_arguments.path("netlist", netlist), place / "netlist.v")
            sources = ["-DPORTS_ONLY", *TESTBENCH, "netlist.v"]
        command = _icarus(place, sources) if tool == "icarus" else _verilator(place, sources)
        printed = _tools.run([*command, *options], place, may_fail=True)
    found = _verification(printed, expected, manifest, tool, netlist is None)
    if found and stale:
        message = f"the bits are the same, but the manifest's {stale} is not the simulator's"
        return Verification(ok=False, message=message, cycles=found.cycles)
    return found


def _stale_conversion(simulator: Simulator, manifest: dict[str, Any]) -> str | None:
    """The first entry with which a host would get other levels or reals than the simulator."""
    own = conversions_of(Hardware(Scope(simulator), manifest["interval"], {}, False))
    differences = [
        (port, key, manifest[port].get(key), right.get(key))
        for port, right in json.loads(json.dumps(own)).items()
        for key in right | manifest[port]
        if manifest[port].get(key) != right.get(key)
    ]
    for port, key, stated, right in differences:
        if key in ("layer", "shape", "signal"):
            raise ValueError(
                f"the hardware is another network's or design's: its {port} {key} is {stated!r}, "
                f"and the simulator's is {right!r}"
            )
    return next((f"{port} {key}" for port, key, *_ in differences), None)


def _plus_arguments(stalls: float, reset_at: int | None, seed: int) -> list[str]:
    share = _arguments.real("stalls", stalls)
    if not 0 <= share <= 0.99:
        raise ValueError(f"stalls must be from 0 to 0.99, not {share}")
    found = {"stalls": max(round(100 * share), int(share > 0))}
    for name, given, least in ("seed", seed, 0), ("reset_at", reset_at, 1):
        if given is not None:
            found[name] = _arguments.integer(name, given)
            if not least <= found[name] < 2**31:
                raise ValueError(f"{name} must be from {least} to 2^31 - 1, not {given}")
    return [f"+{name}={value}" for name, value in found.items()]


def _usual_tool(manifest: dict[str, Any], steps: int) -> Tool:
    size = sum(
        20 + own[0] * own[1] for layer in manifest["layers"] if (own := layer.get("parallelism"))
    )
    is_large = size * (manifest["latency"] + steps * manifest["interval"]) > _ICARUS_WORK
    wants_verilator = is_large or not _tools.is_installed("iverilog")
    if not (wants_verilator and _tools.is_installed("verilator")):
        return "icarus"
    refusal = _tools.verilator_refusal()
    if refusal and is_large:
        warnings.warn(f"this is a long job for Icarus, but {refusal}", stacklevel=3)
    return "icarus" if refusal else "verilator"


def _icarus(place: Path, sources: list[str]) -> list[str]:
    _tools.require("iverilog", "cosimulate")
    _tools.run(["iverilog", "-g2005", "-s", "testbench", "-o", "run", *sources], place)
    return ["vvp", "-n", "run"]


def _verilator(place: Path, sources: list[str]) -> list[str]:
    _tools.require("verilator", "cosimulate")
    if refusal := _tools.verilator_refusal():
        raise RuntimeError(refusal)
    options = [
        "--binary",
        "--top-module",
        "testbench",
        "-Wno-fatal",
        "-Wno-lint",
        "-Wno-style",
        "-O3",
    ]
    _tools.run(["verilator", *options, "-j", str(os.cpu_count() or 1), *sources], place)
    # What no reset reaches starts as noise, as it would in a chip.
    return [str(place / "obj_dir" / "Vtestbench"), "+verilator+rand+reset+2", "+verilator+seed+1"]


def _verification(
    printed: str, expected: Expected, manifest: dict[str, Any], tool: str, sees_layers: bool
) -> Verification:
    ended = re.search(r"(PASS|FAIL): (.*)", printed)
    if ended is None:
        raise _tools.failure(tool, printed)
    counted = re.search(r"in (\d+) cycles", ended[2])
    cycles = int(counted[1]) if counted else None
    if ended[1] == "PASS":
        counts = (
            f"samples: {expected.samples}, layers: {len(expected.layers) if sees_layers else 1}"
        )
        message = f"the same bits in {tool} ({counts}, cycles: {cycles})"
        return Verification(ok=True, message=message, cycles=cycles)

    signals = expected.layers | {"output": expected.output}
    differences = [
        (*expected.place(signals[name], int(line)), list(signals).index(name), name, found, right)
        for name, line, found, right in _DIFFERENCE.findall(printed)
    ]
    if not differences:
        return Verification(ok=False, message=f"the hardware fails in {tool}: {ended[2]}")
    sample, step, position, _, name, found, right = min(
        differences, key=lambda own: (*own[:2], own[3])
    )
    signal, at_step = signals[name], f", step {step}" if manifest["has_steps"] else ""
    values = int(right), int(found) if re.fullmatch(r"-?\d+", found) else float("nan")
    return Verification(
        ok=False,
        message=(
            f"layer {signal.layer!r}, {signal.name}{' at the output port' * (name == 'output')}, "
            f"sample {sample}{at_step}, position {position}: "
            f"the simulator has {right} and the hardware {found}"
        ),
        layer=signal.layer,
        signal=signal.name,
        sample=sample,
        step=step if manifest["has_steps"] else None,
        position=position,
        values=values,
        cycles=cycles,
    )
