"""Fits the sizes behind ``bitspike.hardware.estimate``, and holds it against other designs.

    python benchmarks/hardware_costs.py DATA --cache FOLDER [--only-fit]

DATA has cells/sky130hd_tt.lib.gz, mnist/ and nir/. It needs Yosys, Icarus, SciPy, a Verilator that
cosimulate accepts, and 20 minutes unless the cache has their results. The fit is printed, for
_costs/parts.py; the tables are those of the sizes that are there now.
"""

import argparse
import hashlib
import json
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

import bitspike as bs
import gate_toggles
import hardware_designs
from bitspike.hardware._costs.cells import Cells
from bitspike.hardware._costs.layers import parts_by_layer
from bitspike.hardware._costs.parts import GATES, SPREAD, SPREAD_OF, Parts
from bitspike.hardware._rtl.hardware import Options, hardware_of

COSTS = bs.hardware.Costs()
SIMULATED = 2
# The plainest circuit of each kind, in gates. The fit leans on it where layers cannot decide.
PLAIN = {
    "gate": 1.2,
    "xor": 2.3,
    "multiplexer": 3,
    "comparator": 3,
    "half_adder": 3.5,
    "adder": 7,
    "product": 8.2,
    "counter": 5,
}
LEANING = 0.1


def version(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()[0]


def reference(case, cells, cache):
    """What Yosys finds, and what a simulation of two samples does."""
    simulator, samples = case.simulator(), case.samples[:SIMULATED]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        bs.hardware.write_verilog(simulator, folder, samples, **case.options)
        digest = hashlib.sha256(version("yosys", "-V").encode())
        for file in sorted([*folder.glob("*.v"), *folder.glob("*.hex")]):
            digest.update(file.read_bytes())
        netlist, areas, run = (
            cache / f"{digest.hexdigest()[:24]}.{end}" for end in ("v", "json", "run")
        )
        if not areas.exists():
            report = bs.hardware.synthesize(
                folder, liberty=cells.file, timing=False, netlist=netlist
            )
            areas.write_text(json.dumps({name: vars(own) for name, own in report.layers.items()}))
        if not run.exists():
            if case.is_small:
                found = gate_toggles.measured(simulator, samples, folder, netlist, cells)
            else:
                same = bs.hardware.cosimulate(simulator, folder, samples, tool="verilator")
                found = {"cycles": same.cycles}
            run.write_text(json.dumps(found))
    return {"layers": json.loads(areas.read_text())} | json.loads(run.read_text())


class Study:
    """One design, as it is estimated and as it was found."""

    def __init__(self, case, cells, cache):
        simulator, samples = case.simulator(), case.samples[:SIMULATED]
        self.found = reference(case, cells, cache)
        self.table = bs.hardware.estimate(simulator, samples, **case.options)
        hardware = hardware_of(simulator, Options(**case.options))
        self.parts = parts_by_layer(hardware, samples)
        self.whole = sum(self.parts.values(), Parts())
        self.cycles = hardware.clocks(len(samples), self.table.attrs["steps"])

    def total(self, name):
        return sum(own[name] for own in self.found["layers"].values())


def fitted_gates(studies):
    """By the relative error of each layer's area, without its flip-flops."""
    rows, wanted = (
        list(LEANING * np.diag([1 / PLAIN[kind] for kind in GATES])),
        [LEANING] * len(GATES),
    )
    for study in studies:
        for name, parts in study.parts.items():
            found = study.found["layers"][name]
            # A layer counts by the root of its share, so that small ones count too.
            scale = np.sqrt(found["area"] * study.total("area")) or 1
            rows.append(parts.counts[:-1] * COSTS.gate_area / scale)
            wanted.append((found["area"] - found["flip_flops"] * COSTS.flip_flop_area) / scale)
    return dict(
        zip(GATES, nnls(np.array(rows), np.array(wanted))[0].round(2).tolist(), strict=True)
    )


def fitted_spread(studies, gates):
    """By the relative error of each design's switching energy."""
    sizes = np.array([[gates[kind] * (SPREAD_OF[kind] == own) for own in SPREAD] for kind in gates])
    rows, wanted = [], []
    for study in studies:
        whole, found = study.whole, study.found["switching"]
        rows.append(whole.toggles[:-1] @ sizes * COSTS.gate_toggle_energy / found)
        wanted.append(1 - whole.flip_flop_toggles * COSTS.flip_flop_toggle_energy / found)
    return dict(
        zip(SPREAD, nnls(np.array(rows), np.array(wanted))[0].round(2).tolist(), strict=True)
    )


def errors_of(study):
    """Estimated over found, less one. Energies are of the logic, since Yosys maps no memory."""
    whole, found, sums = study.whole, study.found, study.table.sum()
    errors = {
        "logic area": sums.logic_area / study.total("area") - 1,
        "flip-flops": sums.flip_flops / study.total("flip_flops") - 1,
    }
    if "switching" in found:
        interval = study.table.attrs["interval"]
        switching = whole.gate_toggles * COSTS.gate_toggle_energy
        switching += whole.flip_flop_toggles * COSTS.flip_flop_toggle_energy
        energy = switching + sums.flip_flops * interval * COSTS.flip_flop_clock_energy
        errors["energy"] = energy / (found["switching"] + found["clock"] * interval) - 1
        errors["without the clock"] = switching / found["switching"] - 1
        errors["bits accessed"] = (whole.bits_read + whole.bits_written) / (
            found["read"] + found["written"]
        ) - 1
    return errors


def print_table(title, studies):
    errors = {name: errors_of(study) for name, study in studies.items()}
    columns = list(max(errors.values(), key=len))
    rows = [["design", "Yosys, um2", "cycles", "memory bits", *columns]]
    rows.append(["---"] * len(rows[0]))
    for name, study in studies.items():
        memory = {layer: own["memory_bits"] for layer, own in study.found["layers"].items()}
        has_memory = all(
            study.table.memory_bits.get(layer, 0) == bits for layer, bits in memory.items()
        )
        exact = [
            "equal" if own else "DIFFER"
            for own in (study.cycles == study.found["cycles"], has_memory)
        ]
        shown = [f"{errors[name][own]:+.1%}" if own in errors[name] else "" for own in columns]
        rows.append([name, f"{study.total('area'):,.0f}", *exact, *shown])
    for label, summary in ("mean size", np.mean), ("largest", np.max):
        sizes = [[abs(each[own]) for each in errors.values() if own in each] for own in columns]
        rows.append([label, "", "", "", *(f"{summary(own):.1%}" for own in sizes)])
    print(f"\n{title}\n", *(f"| {' | '.join(row)} |" for row in rows), sep="\n")


def print_neurons(studies):
    print(
        "\nThe layer of neurons alone\n\n| model | Yosys, um2 | logic area |\n| --- | --- | --- |"
    )
    for name, study in studies.items():
        area = study.found["layers"]["neurons"]["area"]
        print(f"| {name} | {area:,.0f} | {study.table.logic_area['neurons'] / area - 1:+.1%} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True, help="a folder for the tools' results")
    parser.add_argument("--only-fit", action="store_true", help="leave the other designs unseen")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", UserWarning)
    cells = Cells(arguments.data / "cells" / "sky130hd_tt.lib.gz")

    def studied(cases):
        return {name: Study(case, cells, arguments.cache) for name, case in cases.items()}

    print(version("yosys", "-V"), version("iverilog", "-V"), sep="\n")
    studies = studied(hardware_designs.fitted())
    gates = fitted_gates(studies.values())
    print(f"GATES = {gates}\nSPREAD = {fitted_spread(studies.values(), gates)}")
    print_table("The designs of the fit", studies)
    if not arguments.only_fit:
        print_table("Other designs", studied(hardware_designs.held_out(arguments.data)))
        print_table("The chips' integers", studied(hardware_designs.chips()))
        print_neurons(studied(hardware_designs.neuron_models()))


if __name__ == "__main__":
    main()
