"""The multipliers and adders of dense and convolution layers."""

from ..._rtl.netlist import Memory
from ..parts import (
    ADDER,
    COMPARATOR,
    COUNTER,
    FLIP_FLOP,
    GATE,
    HALF_ADDER,
    MULTIPLEXER,
    NOTHING,
    XOR,
    Parts,
)
from ..unit import Unit
from .basics import counter, formula, register, rounds, state, table
from .integers import overflow, product


@formula
def dot(
    unit: Unit, filters: int, inputs: int, input_bits: int, weight_bits: int, out_bits: int
) -> Parts:
    each = product(weight_bits, input_bits - unit.is_unsigned("given"), out_bits)
    toggles = (unit.ports["products"] + unit.made) / 2
    return (filters * inputs * each).at(toggles) + register(unit, filters * out_bits)


@formula
def limited_dot(
    unit: Unit,
    filters: int,
    inputs: int,
    input_bits: int,
    weight_bits: int,
    out_bits: int,
    folds: int,
    wraps: int,
    up: int,
    **_: int,
) -> Parts:
    # The bits below the shifted products need no adders, and only saturation sets them, all alike.
    out_bits -= max(up - 1, 0)
    bits = out_bits if wraps else max(input_bits + weight_bits, out_bits) + 1
    each = product(weight_bits, input_bits - unit.is_unsigned("given"), bits) + bits * ADDER
    each = each.at((unit.ports["products"] + unit.made) / 2) + overflow(unit, bits, out_bits, wraps)
    return filters * inputs * each + rounds(unit, folds) + register(unit, filters * out_bits)


@formula
def cycles(unit: Unit, length: int, cycles: int, passes: int, bits: int) -> Parts:
    if cycles == length:
        return rounds(unit, cycles)
    steps = counter(unit.every(cycles * passes), length)
    within = (cycles > 1) * (counter(unit, length) + bits * MULTIPLEXER)
    return rounds(unit, cycles) + rounds(unit.every(cycles), passes) + steps + within


@formula
def generators(
    unit: Unit,
    count: int,
    bits: int,
    state_bits: int,
    turn_bits: int,
    taps: int = 0,
    columns: int = 0,
    file: Memory | None = None,
    saved: int = 0,
    laps: int = 1,
    **own: int,
) -> Parts:
    cycles: int = unit.instance.facts["cycles"]
    is_seeded = unit.constant("seeds") is None
    if taps:
        logic = (taps.bit_count() - 1 + own["with_zero"]) * XOR
        logic += (1 + own["with_zero"] / 2) * state_bits * GATE
        logic += ((cycles > 1) + (unit.constant("steps") is None)) * state_bits * MULTIPLEXER
    else:
        # Neighbouring bits of a number share about half their terms.
        logic = state_bits * COUNTER + max(columns.bit_count() - bits, 0) / 2 * XOR
        logic += is_seeded * state_bits * GATE
    logic += state_bits * (saved > 0 and cycles > 1) * MULTIPLEXER + turn_bits * bits * MULTIPLEXER
    found = (count * (logic + (cycles > 1) * state_bits * FLIP_FLOP)).at(unit.made)
    if file is not None:
        found += table(unit.taking(unit.made), count, bits, file)
    if saved:
        found += state(unit.every(cycles), count * state_bits, saved, laps)
        found += (laps > 1 and saved > 1) * count * state_bits * MULTIPLEXER
    return found


@formula
def comparators(
    unit: Unit, count: int, bits: int, level_bits: int, rails: int, selects: int = 0, **_: int
) -> Parts:
    each = min(bits, level_bits - 1) * (GATE if selects else COMPARATOR)
    toggles = (unit.ports["numbers"] + unit.given + unit.made) / 2
    return count * (each.at(toggles) + (rails * GATE).at(unit.made))


@formula
def rails(unit: Unit, count: int, in_rails: int, complement: int, **_: int) -> Parts:
    is_padded = unit.constant("padding") is None
    return (count * is_padded * max(in_rails, 1 + complement) * GATE).at(unit.given)


@formula
def select(unit: Unit, inputs: int, group: int, span: int, bits: int) -> Parts:
    decoder = (span > 1) * bits * ADDER + min(group, inputs) * GATE
    found = decoder.at(unit.ports["selected"]) + (inputs * GATE).at(unit.made)
    return found + counter(unit.every(unit.clocks), span, bits)


@formula
def multipliers(
    unit: Unit, inputs: int, bits: int, rails: int, variants: int, conditional: int, **_: int
) -> Parts:
    input_rails: int = unit.instance.facts["input_rails"]
    compared = (bits * COMPARATOR + GATE) if variants == 1 else bits * (COMPARATOR + MULTIPLEXER)
    if conditional:
        compared = variants * (bits * COMPARATOR + GATE)
    toggles = (unit.ports["numbers"] + unit.ports["weights"] + unit.ports["weight_bits"]) / 2
    gates = (rails * input_rails * GATE).at((unit.given + unit.made) / 2)
    return inputs * (compared.at(toggles) + gates)


def _ones(terms: int, bits: int = 1) -> Parts:
    """A tree that adds so many terms."""
    if terms < 2:
        return NOTHING
    sum_bits = (terms * ((1 << bits) - 1)).bit_length()
    return (terms * bits - sum_bits + 1) * ADDER + (sum_bits - 2) * HALF_ADDER


@formula
def adder(unit: Unit, terms: int, term_bits: int, group: int, limit: int, **_: int) -> Parts:
    toggles = (unit.given + unit.made) / 2
    if group == 1:
        return _ones(terms, term_bits).at(toggles)
    each = (group - 1) / 2 * GATE if limit == 1 else _ones(group) + group.bit_length() * GATE
    return (terms // group * each + _ones(terms // group, limit.bit_length())).at(toggles)


@formula
def approximate(unit: Unit, terms: int, **_: int) -> Parts:
    return (terms // 2 * GATE + _ones(terms // 2)).at((unit.given + unit.made) / 2)


@formula
def amounts(unit: Unit, inputs: int, bits: int) -> Parts:
    return (inputs * bits * GATE).at(unit.given)


@formula
def counter_adders(
    unit: Unit,
    lanes: int,
    in_bits: int,
    bound: int,
    sum_bits: int,
    depth: int,
    length: int,
    **_: int,
) -> Parts:
    bits = (2 * bound).bit_length() + 1
    sums = in_bits * ADDER + (sum_bits - in_bits) * HALF_ADDER
    sums += sum_bits * (ADDER if unit.constant("offset") is None else HALF_ADDER)
    sums += bits * (HALF_ADDER + 2 * GATE)
    # A count stirs little more than its own bits of the accumulator.
    toggles = unit.given * min((in_bits + 3) / bits, 1)
    held = state(unit.making(toggles), lanes * bits, depth, length)
    return (lanes * sums).at(toggles) + held + register(unit, lanes)
