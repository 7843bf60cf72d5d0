"""Instances of the hand-written modules, the wires between them, and what their memories hold."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Integers = NDArray[np.int64]

_MOST_ENTRIES = 2**20


class UnbuildableError(ValueError):
    """What a layer needs and the hardware lacks, with what to change."""


@dataclass(eq=False)
class Wire:
    name: str
    bits: int

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Literal:
    """So many ``copies`` of a number in two's complement."""

    bits: int
    value: int
    copies: int = 1

    def __str__(self) -> str:
        text = f"{self.bits}'h{int(self.value) & (1 << self.bits) - 1:x}"
        return text if self.copies == 1 else f"{{{self.copies}{{{text}}}}}"


# A string is an expression of wires.
Signal = Wire | Literal | str


@dataclass(frozen=True)
class Memory:
    """(address, field) of numbers that have so many ``bits`` each, the first field lowest."""

    name: str
    words: Integers
    bits: int

    @property
    def width(self) -> int:
        return int(self.words.shape[1]) * self.bits

    def __str__(self) -> str:
        return f'"{self.name}.hex"'


@dataclass(eq=False)
class Instance:
    module: str  # without its prefix
    name: str
    layer: str
    parameters: dict[str, Any]
    inputs: dict[str, Signal]
    outputs: dict[str, Wire]
    copies: int
    clocks: int  # in which it works, for one sample or one step of a sequence
    facts: dict[str, Any] = field(default_factory=dict)  # that its cost depends on

    def __getitem__(self, port: str) -> Wire:
        return self.outputs[port]


class Netlist:
    """Whatever is added belongs to ``layer``, and works in so many ``clocks``."""

    def __init__(self, identifiers: dict[str, str], loads: bool) -> None:
        self.identifiers = identifiers
        self.loads = loads
        self.instances: list[Instance] = []
        self.files: list[Memory] = []
        self.loaded: list[Memory] = []
        self.load: Signal = "load"
        self.layer = next(iter(identifiers))
        self.clocks = 0
        self._names: Counter[str] = Counter()

    def named(self, purpose: str) -> str:
        name = f"{self.identifiers[self.layer]}_{purpose}"
        self._names[name] += 1
        return name if self._names[name] == 1 else f"{name}{self._names[name]}"

    def add(
        self,
        module: str,
        parameters: dict[str, Any],
        inputs: dict[str, Signal],
        outputs: dict[str, int],
        *,
        purpose: str | None = None,
        copies: int = 1,
    ) -> Instance:
        """Each output gets a new wire of so many bits."""
        name = self.named(purpose or module)
        wires = {
            port: Wire(f"{name}__{port.removeprefix('out_')}", bits)
            for port, bits in outputs.items()
        }
        made = Instance(module, name, self.layer, parameters, inputs, wires, copies, self.clocks)
        self.instances.append(made)
        return made

    def field(
        self, words: Signal, count: int, size: int, low: int, bits: int, into: int = 0
    ) -> Wire:
        """So many bits of each of ``count`` words, filled up ``into`` more with zeros."""
        into = into or bits
        parameters = {"count": count, "in_bits": size, "low": low, "bits": bits, "out_bits": into}
        return self.add("field", parameters, {"words": words}, {"fields": count * into})["fields"]

    def pair(self, count: int, low: Signal, low_bits: int, high: Signal, high_bits: int) -> Wire:
        parameters = {"count": count, "low_bits": low_bits, "high_bits": high_bits}
        size = count * (low_bits + high_bits)
        return self.add("pair", parameters, {"low": low, "high": high}, {"words": size})["words"]

    def table(self, purpose: str, entries: ArrayLike, bits: int) -> Memory:
        """For ``bitspike_table``, whose size is a power of two."""
        given = np.asarray(entries, np.int64).ravel()
        if given.size > _MOST_ENTRIES:
            raise UnbuildableError(
                f"its {purpose} takes a table of {given.size:,} entries, past the limit of 2^20"
            )
        whole = np.pad(given, (0, (1 << index_bits(given.size)) - given.size))
        self.files.append(Memory(self.named(f"{purpose}_table"), whole[:, None], bits))
        return self.files[-1]

    def constants(
        self,
        purpose: str,
        advance: Signal,
        values: ArrayLike,
        bits: int,
        index: ArrayLike | None = None,
        *,
        hold: int = 1,
        is_trained: bool = False,
    ) -> Signal:
        """Shows ``values[index]``, which is (beats, lanes), a row for every ``hold`` advances.

        What ``is_trained`` can be loaded at run time, and its memory then ignores its values.
        """
        given = np.asarray(values, np.int64)
        loads = is_trained and self.loads
        if index is None:
            words = given
            if not loads:
                words, hold = _shortest(words, hold)
        elif loads:
            places, hold = _shortest(np.asarray(index), hold)
            words = given[places]
        else:
            words, hold = _shortest(given[np.asarray(index)], hold)
        # Weights stay in a memory even where they are all alike.
        if not loads and purpose != "weights" and np.all(words == words.flat[0]):
            return Literal(bits, int(words.flat[0]), words.shape[1])

        memory = Memory(self.named(f"{purpose}_memory"), words, bits)
        parameters: dict[str, Any] = {"width": memory.width, "depth": len(words), "hold": hold}
        inputs, outputs = {"advance": advance}, {"value": memory.width}
        if not loads:
            self.files.append(memory)
            parameters["file"] = memory
            return self.add("constants", parameters, inputs, outputs, purpose=purpose)["value"]
        self.loaded.append(memory)
        inputs |= {"rewind": "rewind", "load": self.load, "load_data": "load_data"}
        made = self.add("loaded", parameters, inputs, outputs | {"load_next": 1}, purpose=purpose)
        self.load = made["load_next"]
        return made["value"]


def _shortest(rows: NDArray[Any], hold: int) -> tuple[NDArray[Any], int]:
    """The fewest rows that give the same when each is held, and all are repeated."""
    changes = np.flatnonzero((rows[1:] != rows[:-1]).any(1)) + 1
    if changes.size == 0:
        return rows[:1], 1
    run = int(np.gcd.reduce(changes, initial=len(rows)))
    rows = rows[::run]
    period = next(
        size
        for size in divisors(len(rows))
        if np.array_equal(rows[size % len(rows)], rows[0])
        and np.array_equal(rows[size:], rows[: len(rows) - size])
    )
    return rows[:period], hold * run


@cache
def divisors(number: int) -> tuple[int, ...]:
    small = [each for each in range(1, isqrt(number) + 1) if number % each == 0]
    return tuple(sorted({*small, *(number // each for each in small)}))


def ceil_div(number: int, divisor: int) -> int:
    return -(-number // divisor)


def index_bits(count: int) -> int:
    return max((count - 1).bit_length(), 1)


def signed_bits(low: int, high: int) -> int:
    return max(max(int(high), 1).bit_length(), max(-int(low) - 1, 0).bit_length()) + 1
