"""Integer neurons."""

from ..parts import ADDER, COMPARATOR, COUNTER, GATE, HALF_ADDER, MULTIPLEXER, NOTHING, Parts
from ..unit import Unit
from .basics import formula, low_zeros, register, state
from .integers import overflow, product, quotient, round_

# Its sums are much wider than they need be, and synthesis keeps some of the extended sign.
_SIGN_COPIES = 4


@formula
def neuron(
    unit: Unit,
    in_bits: int,
    bits: int,
    factor_bits: int,
    shift: int,
    floors: int,
    truncates: int,
    shifts: int,
    wraps: int,
    current_wraps: int,
    current_bits: int,
    adds_first: int,
    limited: int,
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
        zeros = 0 if factor is None else low_zeros(factor)
        rows = product(
            operand_bits + _SIGN_COPIES, factor_bits, wide + _SIGN_COPIES, factor, is_added=False
        )
        # Rounding by the sign takes what rounding to the nearest does: a test and an increment.
        is_shift = shifts and port.endswith("leak")
        by_sign = truncates or is_shift
        rounded = round_(unit, wide - zeros, floors and not by_sign, max(shift - zeros, 0))
        # A shift takes at least 1 from a positive number.
        rows += is_shift * operand_bits * COMPARATOR
        return rows.at(unit.given) + rounded + (max(wide - shift, bits) * ADDER).at(unit.given)

    held = overflow(unit, bits + 4, bits, wraps)
    found = term(bits + 1, "leak") + term(current_bits if has_current else in_bits, "gain") + held
    if has_current:
        found += term(current_bits, "current_leak") + term(in_bits, "current_gain")
        found += overflow(unit, bits + 4, bits, wraps or current_wraps)
        found += (current_wraps * 2 * bits * GATE).at(unit.given)
        found += (limited * 2 * bits * (COMPARATOR + MULTIPLEXER)).at(unit.given)
    found += 2 * adds_first * held

    def by_port(port: str, varying: Parts, constant: Parts) -> Parts:
        return bits * (varying if unit.constant(port) is None else constant)

    drifts = unit.constant("v_leak" if truncates or shifts else "leak") != 0
    rest = drifts * by_port("v_leak", ADDER, HALF_ADDER)
    if unit.constant("v_floor") != -(1 << bits - 1):
        rest += by_port("v_floor", COMPARATOR + MULTIPLEXER, 2 * GATE)
    if max_spikes:
        rest += by_port("threshold", COMPARATOR, GATE)
        spent = product(max_spikes.bit_length(), bits, bits, unit.constant("threshold"))
        spent += bits * HALF_ADDER
        rest += spent if reset else by_port("v_reset", MULTIPLEXER, GATE)
    if max_spikes > 1:
        rest += quotient(bits - 1, bits // 2, unit.constant("threshold"))
    return found + rest.at(unit.given)


@formula
def neurons(
    unit: Unit, lanes: int, depth: int, out_bits: int, has_wait: int, wait_bits: int, **own: int
) -> Parts:
    width = own["bits"] + own["has_current"] * own["current_bits"] + has_wait * wait_bits
    width += (own["reset"] == 2) * max(own["max_spikes"].bit_length(), 1)
    inner = unit.taking(unit.ports["voltages"])
    each = neuron(inner, **own) + (width * GATE).at(inner.given)
    each += has_wait * (wait_bits * COUNTER + own["bits"] * GATE)
    held = state(inner.making(inner.given), lanes * width, depth, 0)
    return lanes * each + held + register(unit, lanes * (out_bits - (own["max_spikes"] > 0)))
