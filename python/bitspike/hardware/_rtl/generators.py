"""The generators of numbers, and the comparators that make streams of levels with them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .flows import Bits, Flow, Whole, unit, working_on
from .integers import shifted, widened
from .netlist import Instance, Integers, Literal, Netlist, Signal, Wire, index_bits
from .stages import Stages


@dataclass(frozen=True)
class Timing:
    """A ``bitspike_cycles``, and the clocks that it counts."""

    active: Signal
    instance: Instance

    @property
    def next_pass(self) -> str:
        return f"{self.active} && {self.instance['closes']}"

    @property
    def passes(self) -> int:
        return int(self.instance.parameters["passes"])

    @property
    def takes_all_cycles(self) -> bool:
        return bool(self.instance.parameters["cycles"] == self.instance.parameters["length"])


def timing_of(net: Netlist, active: Signal, length: int, cycles: int, passes: int) -> Timing:
    bits = index_bits(length)
    made = net.add(
        "cycles",
        {"length": length, "cycles": cycles, "passes": passes, "bits": bits},
        {"active": active},
        {"opens": 1, "closes": 1, "cycle": bits, "restarts": 1, "begins": 1},
    )
    return Timing(active, made)


@dataclass(frozen=True)
class Generators:
    """Those of one operand, as the engine resolved them."""

    resolved: dict[str, Any]

    @staticmethod
    def listing(numbers: Any, bits: int) -> "Generators":
        return Generators(
            {
                "bits": bits,
                "rotation": 0,
                "restarts": 1,
                "states": np.zeros(1, int),
                "numbers": numbers,
            }
        )

    @property
    def bits(self) -> int:
        return max(int(self.resolved["bits"]), 1)

    @property
    def restarts(self) -> bool:
        return bool(self.resolved["restarts"])

    @property
    def state_bits(self) -> int:
        lfsr = self.resolved.get("lfsr")
        return int(lfsr["bits"]) if lfsr else index_bits(len(self.resolved["numbers"]))

    @property
    def turn_bits(self) -> int:
        return index_bits(self.bits) if self.resolved["rotation"] else 0

    @property
    def seed_bits(self) -> int:
        return self.state_bits + self.turn_bits

    @cached_property
    def seeds(self) -> Integers:
        """Stream i has that of generator ``i % len(seeds)``."""
        states = np.ravel(self.resolved["states"]).astype(np.int64)
        turns = np.arange(states.size) * self.resolved["rotation"] % self.bits
        seeds: Integers = states | turns << self.state_bits
        return seeds

    @property
    def are_shared(self) -> bool:
        return len(self.seeds) == 1

    def numbers(
        self,
        net: Netlist,
        purpose: str,
        timing: Timing,
        count: int = 1,
        seeds: Signal | None = None,
        passes: int = 1,
        steps: Signal | None = None,
    ) -> Wire:
        """Of so many generators side by side, which differ through so many ``passes``."""
        parameters: dict[str, Any] = {
            "count": count,
            "bits": self.bits,
            **self._sequence(net, purpose),
        }
        parameters |= {"state_bits": self.state_bits, "turn_bits": self.turn_bits}
        if not (timing.takes_all_cycles and self.restarts):
            parameters |= {"saved": passes, "laps": timing.passes // passes}
        own = timing.instance
        inputs: dict[str, Signal] = {
            "active": timing.active,
            "opens": own["opens"],
            "closes": own["closes"],
            "restarts": own["restarts" if self.restarts else "begins"],
            "steps": Literal(1, 1, count) if steps is None else steps,
            "seeds": Literal(self.seed_bits, self.seeds[0], count) if seeds is None else seeds,
        }
        made = net.add(
            "generators", parameters, inputs, {"numbers": count * self.bits}, purpose=purpose
        )
        made.facts["cycles"] = own.parameters["cycles"]
        return made["numbers"]

    def _sequence(self, net: Netlist, purpose: str) -> dict[str, Any]:
        if lfsr := self.resolved.get("lfsr"):
            return {
                "taps": Literal(lfsr["bits"], lfsr["taps"]),
                "galois": lfsr["galois"],
                "with_zero": lfsr["with_zero"],
                "xor": Literal(self.bits, lfsr["xor"]),
            }
        numbers = np.asarray(self.resolved["numbers"], np.int64)
        columns = [
            int(numbers[(1 << bit) % len(numbers)] ^ numbers[0]) for bit in range(self.state_bits)
        ]
        mixed = numbers[:1]
        for column in columns:
            mixed = np.concatenate([mixed, mixed ^ column])
        if not np.array_equal(mixed[: len(numbers)], numbers):
            return {"period": len(numbers), "file": net.table(purpose, numbers, self.bits)}
        packed = sum(column << i * self.bits for i, column in enumerate(columns))
        return {
            "period": len(numbers),
            "columns": Literal(self.state_bits * self.bits, packed),
            "xor": Literal(self.bits, numbers[0]),
        }


@dataclass(frozen=True)
class Encoder:
    """Levels that have yet to become streams, as a sign above a magnitude."""

    levels: Flow
    part: dict[str, Any]

    @property
    def rails(self) -> int:
        return int(self.part["wires"]["rails"])

    @property
    def has_offset(self) -> bool:
        return bool(self.part.get("selects", {}).get("offset"))

    @cached_property
    def generators(self) -> Generators:
        if "selects" not in self.part:
            return Generators(self.part["generators"])
        bits, cycles = self.part["selects"]["bits"], np.arange(1, self.part["length"] + 1)
        return Generators.listing((1 << bits >> 1) // (cycles & -cycles), bits)

    def magnitudes(self, net: Netlist) -> Flow:
        flow = self.levels
        if self.has_offset:
            flow = shifted(net, flow, 1, 1 << self.part["selects"]["bits"] - 1)
        if flow.whole.low >= 0:
            return flow
        # The most negative level can need one more bit as a magnitude.
        form = Whole(flow.whole.low, flow.whole.largest)
        flow = replace(widened(net, flow, form.bits), form=form)
        return unit(
            net, flow, "magnitudes", flow.form, {"lanes": flow.lanes, "bits": flow.form.bits}
        )

    def seeds(self, net: Netlist, flow: Flow) -> Signal:
        """Of each element's own generator."""
        channels, held = self.part["channels"], flow.order()
        streams = held % channels * (flow.elements // channels) + held // channels
        own = self.generators
        return working_on(net, flow).constants(
            "seeds", flow.valid, own.seeds, own.seed_bits, streams % len(own.seeds)
        )

    def compared(self, net: Netlist, levels: Signal, count: int, bits: int, numbers: Wire) -> Wire:
        more = {"selects": "selects" in self.part, "offset": self.has_offset}
        return compared(net, levels, count, bits, numbers, self.generators.bits, self.rails, **more)

    def streams(self, stages: Stages) -> Flow:
        """A stage that goes over the levels once for each cycle."""
        net, length, own = stages.net, self.part["length"], self.generators
        [flow] = stages.passed_on([self.magnitudes(net)], repeats=length)
        timing = timing_of(working_on(net, flow), flow.valid, length, 1, flow.beats)
        if own.are_shared:
            numbers = own.numbers(net, "input_generator", timing)
        else:
            seeds = self.seeds(net, flow)
            numbers = own.numbers(net, "input_generators", timing, flow.lanes, seeds, flow.beats)
        bits = self.compared(net, flow.data, flow.lanes, flow.form.bits, numbers)
        flow = replace(flow, data=bits, form=Bits(self.rails))
        return unit(net, flow, "register", flow.form, {"width": flow.lanes * self.rails})


def compared(
    net: Netlist,
    levels: Signal,
    count: int,
    level_bits: int,
    numbers: Wire,
    bits: int,
    rails: int,
    **more: Any,
) -> Wire:
    parameters = {"count": count, "numbers": numbers.bits // bits, "bits": bits, "rails": rails}
    made = net.add(
        "comparators",
        parameters | {"level_bits": level_bits, **more},
        {"levels": levels, "numbers": numbers},
        {"bits": count * rails},
    )
    return made["bits"]


def with_sign_bit(levels: Any, magnitude_bits: int) -> Integers:
    """A sign above each magnitude."""
    given = np.asarray(levels, np.int64)
    words: Integers = np.abs(given) | (given < 0).astype(np.int64) << magnitude_bits
    return words
