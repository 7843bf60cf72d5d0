"""The few kinds of part that every module is counted in."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

# GATES and SPREAD are fitted by benchmarks/hardware_costs.py, to Yosys 0.23 on sky130.
# The area of each kind of logic in NAND2 gates, with its share of the buffers.
GATES = {
    "gate": 1.14,
    "xor": 2.31,
    "multiplexer": 2.99,
    "comparator": 2.91,
    "half_adder": 3.15,
    "adder": 7.99,
    "product": 8.66,
    "counter": 4.18,
}
# How often a gate toggles for one toggle of a bit that its part is given: in parts that mask most
# changes, and in those that pass each one on.
SPREAD = {"masking": 0.6, "passing": 1.17}
SPREAD_OF = dict.fromkeys(GATES, "masking") | dict.fromkeys(
    ["xor", "half_adder", "adder", "product"], "passing"
)
KINDS = (*GATES, "flip_flop")


def _none() -> NDArray[np.float64]:
    return np.zeros(len(KINDS))


@dataclass(frozen=True, eq=False)
class Parts:
    """How many there are of each of ``KINDS``, and all their toggles and accesses in a sample."""

    counts: NDArray[np.float64] = field(default_factory=_none)
    toggles: NDArray[np.float64] = field(default_factory=_none)
    memory_bits: float = 0
    bits_read: float = 0
    bits_written: float = 0

    def __add__(self, other: "Parts") -> "Parts":
        return Parts(*(own + vars(other)[name] for name, own in vars(self).items()))

    def __rmul__(self, copies: float) -> "Parts":
        return Parts(*(own * copies for own in vars(self).values()))

    def at(self, toggles: float) -> "Parts":
        """Each of them toggles so many more times."""
        return replace(self, toggles=self.toggles + self.counts * toggles)

    @property
    def gates(self) -> float:
        return float(self.counts[:-1] @ list(GATES.values()))

    @property
    def gate_toggles(self) -> float:
        return float(self.toggles[:-1] @ [GATES[kind] * SPREAD[SPREAD_OF[kind]] for kind in GATES])

    @property
    def flip_flops(self) -> int:
        return round(float(self.counts[-1]))

    @property
    def flip_flop_toggles(self) -> float:
        return float(self.toggles[-1])


NOTHING = Parts()
# Each is for one bit. A PRODUCT is a cell of a binary multiplier, and a COUNTER the logic that
# increments, holds and clears a flip-flop.
GATE, XOR, MULTIPLEXER, COMPARATOR, HALF_ADDER, ADDER, PRODUCT, COUNTER, FLIP_FLOP = map(
    Parts, np.eye(len(KINDS))
)
# The multiplexer holds it while it is not enabled.
HELD_BIT = FLIP_FLOP + MULTIPLEXER
