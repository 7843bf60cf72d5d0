"""The ports, and the units that only move elements."""

from ..parts import (
    COUNTER,
    FLIP_FLOP,
    GATE,
    HELD_BIT,
    NOTHING,
    XOR,
    Parts,
)
from ..unit import Unit
from .basics import FLAG, counter, formula, ram, register, rounds, state
from .integers import saturate


@formula
def input_(
    unit: Unit, bits: int, low: int, high: int, burst_beats: int, bursts: int, sequences: int
) -> Parts:
    counters = rounds(unit, burst_beats) + rounds(unit.every(burst_beats), bursts)
    level = saturate(unit, 32, bits, low, high) + register(unit, bits - (low >= 0))
    return counters + level + sequences * FLAG + 4 * GATE


@formula
def output(
    unit: Unit,
    bits: int,
    burst_beats: int,
    bursts: int,
    queued: int,
    sequences: int,
    step_bits: int,
    **_: int,
) -> Parts:
    depth = queued * burst_beats
    up_and_down = queued.bit_length() + depth.bit_length() + sequences * step_bits
    return (
        rounds(unit, burst_beats)
        + rounds(unit.every(burst_beats), bursts)
        + 2 * counter(unit, depth)
        + up_and_down * (FLIP_FLOP + COUNTER + XOR)
        + (2 + sequences) * (FLAG + GATE)
        + ram(unit, bits, depth, bits * unit.clocks)
    )


@formula
def credit(unit: Unit, bursts: int, steps: int) -> Parts:
    idle = unit.every(unit.clocks)
    return rounds(idle, bursts) + rounds(idle, steps) + 2 * GATE


@formula
def gather(unit: Unit, width: int, beats: int, cycles: int) -> Parts:
    width = unit.live(width)
    shifting = ((beats - (cycles > 1)) * width * HELD_BIT).at(unit.given)
    shown = (beats * width * HELD_BIT).at(unit.made) if cycles > 1 else NOTHING
    counters = rounds(unit, beats) + counter(unit.every(beats / cycles), cycles)
    return counters + shifting + shown + FLAG + GATE


@formula
def scatter(unit: Unit, width: int, beats: int) -> Parts:
    width = unit.live(width)
    loading = ((beats - 1) * width * GATE).at(unit.given)
    return (
        rounds(unit.every(1 / beats), beats)
        + FLAG
        + loading
        + (beats * width * HELD_BIT).at(unit.made)
    )


@formula
def delay(unit: Unit, width: int, delay: int, period: int) -> Parts:
    held = state(unit, width, delay, 0) + (width * GATE).at(unit.made)
    return held + (rounds(unit, period) if period else NOTHING) + register(unit, width)
