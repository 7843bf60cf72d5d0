"""The units between layers that pass streams."""

from ..._rtl.netlist import Memory
from ..parts import ADDER, COUNTER, GATE, HALF_ADDER, MULTIPLEXER, XOR, Parts
from ..unit import Unit
from .basics import counter, formula, low_zeros, register, state, table
from .integers import overflow, product


@formula
def signs(unit: Unit, lanes: int, rails: int, **_: int) -> Parts:
    return (lanes * (rails - 1) * (XOR + GATE)).at(unit.given)


@formula
def senders(
    unit: Unit,
    lanes: int,
    in_bits: int,
    bits: int,
    wraps: int,
    rails: int,
    threshold: int,
    depth: int,
    length: int,
    **_: int,
) -> Parts:
    sum_bits = max(in_bits, bits) + 1
    # The bits below the threshold's lowest one are not changed by firing.
    changed = bits - low_zeros(threshold)
    each = sum_bits * ADDER + 2 * bits * GATE + changed * rails * (HALF_ADDER + GATE)
    each = each.at(unit.given) + overflow(unit, sum_bits, bits, wraps)
    held = state(unit.making(unit.given), lanes * bits, depth, length)
    return lanes * each + held + register(unit, lanes * rails)


@formula
def spread(unit: Unit, lanes: int, out_bits: int, cycle_bits: int, **_: int) -> Parts:
    each = product(16, cycle_bits, 16, None) if unit.constant("bias") is None else 24 * ADDER
    sums = (lanes * (each + out_bits * ADDER)).at(unit.given)
    return sums + register(unit, lanes * out_bits)


@formula
def machines(
    unit: Unit,
    lanes: int,
    in_bits: int,
    rails: int,
    bits: int,
    file: Memory,
    depth: int,
    length: int,
    **_: int,
) -> Parts:
    index = (lanes * (max(bits, in_bits) * ADDER + 2 * bits * GATE)).at(unit.given)
    moves = table(unit, lanes, bits + rails, file)
    return index + moves + state(unit, lanes * bits, depth, length) + register(unit, lanes * rails)


@formula
def changes(unit: Unit, lanes: int, rails: int, depth: int, length: int, **_: int) -> Parts:
    sent = (lanes * rails * (XOR + 2 * GATE)).at(unit.made)
    return sent + state(unit, lanes * rails, depth, length) + register(unit, lanes * rails)


@formula
def toggles(unit: Unit, lanes: int, reach: int, depth: int, length: int) -> Parts:
    count_bits = reach.bit_length() + 1 if reach else 0
    each = count_bits * (COUNTER + XOR + GATE) + XOR + MULTIPLEXER + 2 * GATE
    held = state(unit, lanes * (count_bits + 1), depth, length)
    return (lanes * each).at(unit.given) + held + register(unit, lanes)


@formula
def pick(unit: Unit, width: int, taps: int, bits: int) -> Parts:
    chosen = (bits * XOR + width * GATE).at(unit.given)
    return counter(unit, taps) + chosen + register(unit, width)
