"""A seed stands for a small network and a design, whose Verilog must have the simulator's bits.

Run as a script, it checks many: python random_hardware.py FIRST COUNT [TOOL [equations]].
"""

import re
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

import bitspike as bs
from bitspike.hardware._rtl.hardware import Options, hardware_of
from random_designs import random_design
from random_networks import Builder, Dice
from random_quantisers import sometimes_quantised

MOST_PRODUCTS = 25_000
REFUSAL = re.compile("layer|this cannot be built|cycles=")


class HardwareDice(Dice):
    """It seldom picks what has no circuit."""

    def pick(self, *options):
        unbuilt = (bs.Philox, bs.Float, bs.SigmoidLayer, bs.TanhLayer, bs.SoftmaxLayer)
        unbuilt += (bs.EluLayer, bs.GeluLayer, bs.ErfLayer, bs.LayerNormLayer)

        def is_built(each):
            return not any(each is kind or isinstance(each, kind) for kind in unbuilt) and not (
                isinstance(each, str) and each in ("concat", "divide", "normal() * {}", "uniform()")
            )

        return super().pick(*filter(is_built, options))


class SmallBuilder(Builder):
    share_without_circuit = 0

    def blocks(self, at):
        """Between two layers that have a design, since the hardware has no others at its ends."""
        if self.family in ("streaming", "passing"):
            at = super().blocks(at)
            return self.weighted(at) if self.dice.chance(0.5) else at
        at = super().blocks(self.weighted(at))
        return (
            self.neurons(at)
            if self.family == "spiking" and self.dice.chance(0.6)
            else self.weighted(at)
        )

    def width(self):
        return self.dice.pick(1, 2, 3, 4, 6, 7, 12)

    def channels(self):
        return self.dice.pick(1, 1, 2, 2, 3, 4, 6)

    def pad(self, at):
        return self.relu(at)

    def transpose(self, at):
        return self.relu(at)

    def delay(self, at):
        return self.add(bs.DelayLayer(self.dice.pick(0, 1, 2)), at)


@dataclass
class HardwareCase:
    simulator: bs.Simulator
    samples: np.ndarray
    durations: np.ndarray | None
    options: dict


def _without_faults(design):
    layers = {name: _without_faults(own) for name, own in design.layers.items()}
    if design.faults and design.faults.on != ("stored_weights",):
        design = replace(design, faults=None)
    return replace(design, layers=layers)


def _tried_case(dice, only_equations):
    family = dice.pick(
        "plain",
        "plain",
        "plain",
        "spiking",
        "spiking",
        "streaming",
        "passing",
        "passing",
        "passing",
    )
    family = "spiking" if only_equations else family
    explicit = family == "passing" or (family == "plain" and dice.chance(0.7))
    coding = (
        dice.pick("split-unipolar", "split-unipolar", "bipolar", "unipolar") if explicit else None
    )
    builder = SmallBuilder(dice, family, False, signed=coding != "unipolar")
    if only_equations:
        builder.share_of_equations = 1
    network = builder.network()
    work = builder.products + 4 * builder.values
    if work * 7 > MOST_PRODUCTS:
        return None
    design = _without_faults(
        random_design(dice, network, family, coding, min(MOST_PRODUCTS // work, 100))
    )
    network = sometimes_quantised(dice.apart(), network, family)
    steps = [dice.pick(1, 4, 7)] * network.has_state
    shape = (3, *steps, *network.input_shape)
    spikes = dice.pick(None, 1, 1, 3) if family == "spiking" else None
    samples = (
        dice.rng.integers(spikes + 1, size=shape) if spikes else dice.rng.normal(0.3, 1, shape)
    )
    simulator = bs.Simulator(network, design, samples, "cpu", input_spikes=spikes)
    durations = dice.rng.integers(1, steps[0] + 1, 3) if steps and dice.chance(0.5) else None

    options = {"load_weights": dice.chance(0.15)}
    usual = hardware_of(simulator, Options())
    if dice.chance(0.7):
        options["cycles"] = usual.interval * dice.pick(1, 2, 5, 30)
    else:
        name, folding = dice.pick(*usual.foldings.items())
        inputs = dice.between(1, folding.work.places) * dice.pick(1, folding.work.group)
        options["parallelism"] = {name: (dice.pick(1, folding.filters), inputs)}
    hardware = hardware_of(simulator, Options(**options))
    return (
        HardwareCase(simulator, samples, durations, options) if hardware.clocks(1) < 6000 else None
    )


def hardware_case(seed, only_equations=False):
    """The first of the seed's that is small, and is not refused."""
    for attempt in count():
        try:
            if case := _tried_case(HardwareDice(seed, attempt), only_equations):
                return case
        except ValueError as error:
            if type(error) is not ValueError or not REFUSAL.match(str(error)):
                raise


def lint(folder):
    sources = sorted(file.name for file in Path(folder).glob("*.v"))
    checks = "hierarchy -check -top bitspike_top; proc; flatten; check -assert"
    for command in (
        ["verilator", "--lint-only", "-Wall", *sources],
        ["yosys", "-q", "-p", f"{checks}; select -assert-none t:$*latch*", *sources],
    ):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        # A recent Verilator always reports its times, in lines that begin with a dash.
        printed = re.sub(r"(?m)^- .*\n", "", done.stdout + done.stderr)
        assert done.returncode == 0 and not printed, printed


def check(seed, folder, tool="icarus", only_equations=False):
    """Returns the modules that it was built of. ``only_equations`` makes all neurons so."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        case, dice = hardware_case(seed, only_equations), Dice(seed, 2**31)
        simulator, samples = case.simulator, case.samples
        manifest = bs.hardware.write_verilog(simulator, folder, samples, **case.options)
        costs = bs.hardware.estimate(simulator, samples, **case.options)
        assert (costs.area > 0).all() and (costs.energy > 0).all(), costs
        run = {"tool": tool, "durations": case.durations}
        if dice.chance(0.3):
            found = bs.hardware.cosimulate(simulator, folder, samples, **run)
            hardware = hardware_of(simulator, Options(**case.options))
            if simulator.network.has_state:
                steps = [samples.shape[1]] * 3 if case.durations is None else case.durations
                cycles = sum(hardware.clocks(1, own) + 1 for own in steps) - 1
            else:
                cycles = hardware.clocks(3)
            assert found and found.cycles == cycles, f"{found}; {cycles} were estimated"
        else:
            reset_at = dice.pick(None, dice.between(1, manifest["latency"]))
            stalls = dice.pick(0.1, 0.5, 0.9)
            found = bs.hardware.cosimulate(
                simulator, folder, samples, stalls=stalls, reset_at=reset_at, seed=seed, **run
            )
            assert found, found.message
    return manifest["sources"]


if __name__ == "__main__":
    first, cases, used, failed = int(sys.argv[1]), int(sys.argv[2]), Counter(), 0
    for each in range(first, first + cases):
        with tempfile.TemporaryDirectory() as place:
            try:
                used.update(check(each, place, *sys.argv[3:]))
                lint(place)
            except Exception as error:
                failed += 1
                print(f"seed {each}: {type(error).__name__}: {error}", flush=True)
    print(f"{cases - failed} of {cases} passed, with {len(used)} modules")
    sys.exit(failed > 0)
