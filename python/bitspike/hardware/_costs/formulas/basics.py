"""Wiring, counters, registers and memories."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ..._rtl.netlist import Memory, ceil_div, index_bits
from ..parts import COUNTER, FLIP_FLOP, GATE, HELD_BIT, MULTIPLEXER, NOTHING, Parts
from ..unit import Unit

_Formula = TypeVar("_Formula", bound=Callable[..., Parts])

FORMULAS: dict[str, Callable[..., Parts]] = {}
FLAG = FLIP_FLOP + GATE


def formula(function: _Formula) -> _Formula:
    FORMULAS[function.__name__.rstrip("_")] = function
    return function


def low_zeros(number: int) -> int:
    return (number & -number).bit_length() - 1


@formula
def field(unit: Unit, **_: int) -> Parts:
    return NOTHING


@formula
def pair(unit: Unit, **_: int) -> Parts:
    return NOTHING


@formula
def counter(unit: Unit, count: int, bits: int = 0) -> Parts:
    if count == 1:
        return NOTHING
    bits = bits or index_bits(count)
    # A step toggles two bits on average.
    return (bits * (COUNTER + FLIP_FLOP)).at(unit.clocks * min(2 / bits, 1))


@formula
def rounds(unit: Unit, count: int) -> Parts:
    return counter(unit, count) if count else FLAG


@formula
def register(unit: Unit, width: int) -> Parts:
    if unit.instance.module == "register":
        width = unit.live(width)
    return FLAG + (width * HELD_BIT).at(unit.made)


@formula
def ram(unit: Unit, width: int, depth: int, written: float) -> Parts:
    """A word is read in each of the unit's clocks."""
    return Parts(memory_bits=width * depth, bits_read=width * unit.clocks, bits_written=written)


@formula
def rom(unit: Unit, width: int, depth: int) -> Parts:
    return ram(unit, width, depth, written=0)


@formula
def state(unit: Unit, width: int, depth: int, steps: int) -> Parts:
    counters = counter(unit, depth) + rounds(unit.every(depth), steps)
    if depth == 1:
        return counters + (width * HELD_BIT).at(unit.made)
    return counters + index_bits(depth) * GATE + ram(unit, width, depth, width * unit.clocks)


@formula
def cursor(unit: Unit, depth: int, hold: int) -> Parts:
    address = (depth > 1) * index_bits(depth) * GATE
    return rounds(unit, hold) + counter(unit.every(hold), depth) + address


@formula
def constants(unit: Unit, width: int, depth: int, hold: int, **_: Memory) -> Parts:
    return cursor(unit, depth, hold) + rom(unit.every(hold), width, depth)


@formula
def loaded(unit: Unit, width: int, depth: int, hold: int) -> Parts:
    beats, idle = ceil_div(width, 32), unit.every(np.inf)
    loading = counter(idle, beats) + counter(idle, depth) + FLAG + (beats + 3) * GATE
    stored = 32 * beats if beats > 1 else width
    return loading + cursor(unit, depth, hold) + ram(unit.every(hold), stored, depth, written=0)


@formula
def loader(unit: Unit) -> Parts:
    return 32 * FLIP_FLOP + 4 * FLAG + 3 * GATE


@formula
def table(unit: Unit, count: int, bits: int, file: Memory, **_: int) -> Parts:
    return (count * _decisions(file.words[:, 0], bits) * 0.6 * MULTIPLEXER).at(unit.given / 2)


def _decisions(entries: np.ndarray, bits: int) -> float:
    """The nodes of its decision diagram. One that has a constant branch is only half of one."""
    nodes, total, known = entries >> np.arange(bits)[:, None] & 1, 0.0, 2
    while nodes.shape[1] > 1:
        low, high = nodes[:, 0::2], nodes[:, 1::2]
        pairs, numbers = np.unique(low * known + high, return_inverse=True)
        first, second = np.divmod(pairs, known)
        total += float(np.sum((first != second) * (1.0 * (first > 1) + (second > 1)))) / 2
        nodes = np.where(low == high, low, known + numbers.reshape(low.shape))
        known += len(pairs)
    return total
