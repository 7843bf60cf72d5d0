"""Integer neurons."""

from ..parts import ADDER, COMPARATOR, COUNTER, GATE, HALF_ADDER, MULTIPLEXER, NOTHING, Parts
from ..unit import Unit
from .basics import formula, register, state
from .integers import overflow, product, quotient, round_


@formula
def neuron(
    unit: Unit,
    in_bits: int,
    bits: int,
    factor_bits: int,
    shift: int,
    floors: int,
    wraps: int,
    has_current: int,
    max_spikes: int,
    reset: int,
    **_: int,
) -> Parts:
    def term(operand_bits: int, port: str) -> Parts:
        """A product that is rounded, and added to a register."""
        factor = unit.constant(port)
        if factor == 0:
            return NOTHING
        wide = operand_bits + (factor_bits if factor is None else factor.bit_length())
        zeros = 0 if factor is None else (factor & -factor).bit_length() - 1
        rows = product(operand_bits, factor_bits, wide, factor)
        rows += -1 * product(operand_bits, 1, wide, 1)
        rounded = round_(unit, wide - zeros, floors, max(shift - zeros, 0))
        return rows.at(unit.given) + rounded + (max(wide - shift, bits) * ADDER).at(unit.given)

    held = overflow(unit, bits + 4, bits, wraps)
    found = term(bits + 1, "leak") + term(bits if has_current else in_bits, "gain") + held
    if has_current:
        found += term(bits, "current_leak") + term(in_bits, "current_gain") + held

    def by_port(port: str, varying: Parts, constant: Parts) -> Parts:
        return bits * (varying if unit.constant(port) is None else constant)

    rest = (unit.constant("leak") != 0) * by_port("v_leak", ADDER, HALF_ADDER)
    if unit.constant("v_floor") != -(1 << bits - 1):
        rest += by_port("v_floor", COMPARATOR + MULTIPLEXER, 2 * GATE)
    if max_spikes:
        rest += by_port("threshold", COMPARATOR, GATE)
        spent = max_spikes.bit_length() * by_port("threshold", ADDER + GATE, HALF_ADDER)
        rest += spent if reset else by_port("v_reset", MULTIPLEXER, GATE)
    if max_spikes > 1:
        rest += quotient(bits - 1, bits // 2, unit.constant("threshold"))
    return found + rest.at(unit.given)


@formula
def neurons(
    unit: Unit, lanes: int, depth: int, out_bits: int, has_wait: int, wait_bits: int, **own: int
) -> Parts:
    width = own["bits"] * (1 + own["has_current"]) + has_wait * wait_bits
    width += (own["reset"] == 2) * max(own["max_spikes"].bit_length(), 1)
    inner = unit.taking(unit.ports["voltages"])
    each = neuron(inner, **own) + (width * GATE).at(inner.given)
    each += has_wait * (wait_bits * COUNTER + own["bits"] * GATE)
    held = state(inner.making(inner.given), lanes * width, depth, 0)
    return lanes * each + held + register(unit, lanes * (out_bits - (own["max_spikes"] > 0)))
