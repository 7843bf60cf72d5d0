"""Arithmetic on integers."""

from ..parts import (
    ADDER,
    COMPARATOR,
    GATE,
    HALF_ADDER,
    HELD_BIT,
    MULTIPLEXER,
    NOTHING,
    PRODUCT,
    XOR,
    Parts,
)
from ..unit import Unit
from .basics import FLAG, formula, low_zeros, register, rounds, state


def product(
    bits: int, other_bits: int, into: int, constant: int | None = None, is_added: bool = True
) -> Parts:
    """A signed number times another or a constant, in a sum of ``into`` bits."""
    rows = [row for row in range(min(other_bits, into)) if constant is None or constant >> row & 1]
    rows = rows if is_added or constant is None else rows[1:]
    # Half a cell in each row is for the sign.
    cells = sum(min(bits + 0.5, into - row) for row in rows)
    return cells * (PRODUCT if constant is None else ADDER)


def quotient(bits: int, divisor_bits: int, constant: int | None = None) -> Parts:
    if constant is None:
        return bits * divisor_bits * (ADDER + MULTIPLEXER)
    if constant.bit_count() == 1:
        return NOTHING
    return bits * constant.bit_length() * (HALF_ADDER + MULTIPLEXER)


def shifter(bits: int, places: int) -> Parts:
    return bits * places.bit_length() * MULTIPLEXER


@formula
def saturate(
    unit: Unit, in_bits: int, out_bits: int, low: int | None = None, high: int = 0
) -> Parts:
    if low is None:
        return NOTHING
    return ((in_bits + out_bits) * GATE).at(unit.given)


@formula
def overflow(unit: Unit, in_bits: int, out_bits: int, wraps: int) -> Parts:
    return NOTHING if wraps else ((in_bits + 1) * GATE).at(unit.given)


@formula
def round_(unit: Unit, bits: int, floors: int, shift: int | None) -> Parts:
    if shift is None:
        rounding = (not floors) * bits * (HALF_ADDER + 2 * GATE)
        return (shifter(bits, bits) + rounding).at(unit.given)
    if floors or shift == 0:
        return NOTHING
    return (max(bits - shift, 0) * HALF_ADDER + shift / 2 * GATE).at(unit.given)


@formula
def clip(unit: Unit, lanes: int, in_bits: int, out_bits: int, low: int, high: int) -> Parts:
    held = saturate(unit, in_bits, out_bits, low, high)
    return lanes * held + register(unit, lanes * (out_bits - (low >= 0)))


@formula
def magnitudes(unit: Unit, lanes: int, bits: int) -> Parts:
    return (lanes * (bits - 2) * (XOR + GATE)).at(unit.given) + register(unit, lanes * bits)


@formula
def linear(unit: Unit, lanes: int, terms: int, in_bits: int, out_bits: int) -> Parts:
    # Its top bit is never read.
    kept, live = out_bits - 1, in_bits - unit.is_unsigned("given")
    packed, offset = unit.constant("factors") or 0, unit.constant("offset")
    factors = [packed >> term * out_bits & (1 << out_bits) - 1 for term in range(terms)]
    rows = sum(min(own, (1 << out_bits) - own).bit_count() for own in factors) + (offset is None)
    sums = max(rows - 1, 0) * live * ADDER + bool(offset) * live * HALF_ADDER
    width = kept if rows > 1 or offset else live
    return (lanes * sums).at(unit.given) + register(unit, lanes * width)


@formula
def accumulate(
    unit: Unit,
    lanes: int,
    in_bits: int,
    out_bits: int,
    depth: int,
    steps: int,
    signed: int,
    most: int,
    **_: int,
) -> Parts:
    kept = out_bits - (not signed)
    added = kept if signed else min(in_bits - 1, kept)
    sums = added * ADDER + (kept - added) * HALF_ADDER + kept * (1 + 2 * bool(most)) * GATE
    shown = register(unit, lanes * kept * (depth > 1))
    toggles = (unit.given + unit.made) / 2
    return (lanes * sums).at(toggles) + state(unit, lanes * kept, depth, steps) + shown


@formula
def rescale(
    unit: Unit,
    lanes: int,
    in_bits: int,
    multiplier_bits: int,
    sum_bits: int,
    out_bits: int,
    floors: int,
    low: int,
    high: int,
) -> Parts:
    multiplier, shift = unit.constant("multiplier"), unit.constant("shift")
    sums = product(in_bits, multiplier_bits, sum_bits, multiplier, unit.constant("bias") is None)
    summed = unit.taking(unit.ports["sums"])
    # A chip's shift to the left leaves constant bits.
    is_fixed = shift is not None and unit.constant("bias") is not None
    idle = max(low_zeros(multiplier) - (shift or 0), 0) if multiplier and is_fixed else 0
    sum_bits, out_bits = sum_bits - idle, max(out_bits - idle, 1)
    whole = max(sum_bits - (shift or 0), 1)
    return (
        (lanes * sums).at(max(unit.given, (unit.given + summed.given) / 2))
        + register(unit.making(summed.given), lanes * (whole if floors else sum_bits))
        + lanes * round_(summed, sum_bits, floors, shift)
        + clip(summed, lanes, whole, out_bits, low, high)
    )


@formula
def maximum(unit: Unit, lanes: int, bits: int, taps: int, reals: int) -> Parts:
    bits -= unit.is_unsigned("given")
    larger = (bits * (COMPARATOR + 2 * reals * XOR)).at(unit.given)
    return rounds(unit, taps) + FLAG + lanes * (larger + (bits * HELD_BIT).at(unit.made))


@formula
def mean(unit: Unit, lanes: int, in_bits: int, out_bits: int) -> Parts:
    signs = (not unit.is_unsigned("given")) * (in_bits + out_bits) * (XOR + GATE)
    means = quotient(in_bits, in_bits, unit.constant("divisor")) + out_bits * HALF_ADDER + signs
    return (lanes * means).at(unit.given) + register(unit, lanes * out_bits)
