import os
import runpy
import shutil
import subprocess

import numpy as np
import pytest

import bitspike as bs
import spiking_networks
from vector_files import read_memory, read_parameters, small_trace

NAME = 'a\u2028`define X */ "\\ é/../$finish;\\'


@pytest.fixture(autouse=True)
def icarus():
    if not shutil.which("iverilog"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Icarus Verilog is not installed")


@pytest.fixture
def example(repository):
    return runpy.run_path(repository / "examples" / "verilog" / "check_dense.py")


def test_the_example_matches_at_every_cycle(example, tmp_path):
    example["export"](tmp_path)
    weights = read_memory(tmp_path / "weight_levels.hex")
    assert weights.shape == (10, 1568) and weights.min() < 0 < weights.max()
    cycles, totals = example["check"](tmp_path)
    assert cycles.ok and "all 640 values" in cycles.message, cycles
    assert totals.ok, totals


def test_one_changed_seed_is_found_at_its_first_cycle(example, tmp_path):
    example["export"](tmp_path, samples=1)
    inputs = read_memory(tmp_path / "streams.hex")[0, :, 0]
    weights = read_memory(tmp_path / "weight_streams.hex")[:, 7, 1]
    levels = read_memory(tmp_path / "weight_levels.hex")[7]
    seeds = read_memory(tmp_path / "weight_seeds.hex")[7]
    # A negative weight takes the seed of another of its level, and so has that one's stream.
    busiest = np.argmax(inputs.sum(0) * -levels)
    donor = np.flatnonzero((levels == levels[busiest]) & (seeds != seeds[busiest]))[0]
    first = np.flatnonzero(inputs[:, busiest] & (weights[:, busiest] ^ weights[:, donor]))[0]
    lines = (tmp_path / "weight_seeds.hex").read_text().splitlines()
    lines[3 + 7 * 1568 + busiest] = f"{seeds[donor]:x}"
    (tmp_path / "weight_seeds.hex").write_text("\n".join(lines))

    found, _ = example["check"](tmp_path)
    assert (found.ok, found.sample, found.position) == (False, 0, (first, 1, 7))
    assert found.cycle == first
    assert f"sample 0, cycle {first}, rail 1, output 7" in found.message


def assert_icarus_reads(trace, layer, folder):
    """Icarus loads each file without a warning, and dumps the same values again."""
    names = [file.stem for file in bs.hardware.write_vectors(trace, layer, folder)[:-1]]
    lines = ["module again;", '`include "parameters.vh"']
    for name in names:
        lines += [
            f"reg [{name.upper()}_WIDTH-1:0] {name}_ [0:{name.upper()}_DEPTH-1];",
            f'initial begin $readmemh("{name}.hex", {name}_);',
            f'$writememh("{name}.out", {name}_); end',
        ]
    (folder / "again.v").write_text("\n".join([*lines, "endmodule\n"]))
    for command in (["iverilog", "-Wall", "again.v"], ["vvp", "a.out"]):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
        assert not done.stdout + done.stderr
    for name in names:
        assert bs.hardware.compare(trace, layer, name, folder / f"{name}.out"), name
    return set(names)


def test_icarus_reads_every_kind_of_file(tmp_path, rng):
    trace, seen = tmp_path / "run.h5", set()
    conv = bs.ConvLayer(rng.normal(size=(2, 4, 3, 3)), pads=1)
    lfsrs = bs.Stochastic(9, inputs=bs.Lfsr(5), weights=bs.Lfsr(7, rotation=-1))
    for design in (lfsrs, bs.Fixed(16), bs.Stochastic(4, streaming=True), bs.Float()):
        small_trace(trace, design, conv, NAME)
        seen |= assert_icarus_reads(trace, NAME, tmp_path)
    case = spiking_networks.recurrent(rng)
    case.simulator(bs.Fixed(8)).run(case.inputs[:, :9], trace=trace)
    seen |= assert_icarus_reads(trace, "lif", tmp_path)
    assert len(seen) == 26 and read_parameters(tmp_path)["SPIKES_WIDTH"] == 70
