"""Arithmetic in float32."""

from ..parts import ADDER, COMPARATOR, GATE, HALF_ADDER, MULTIPLEXER, XOR, Parts
from ..unit import Unit
from .basics import formula, register, rounds
from .integers import clip, product, quotient, shifter

_MANTISSA, _INFINITY = 24, 0x7F800000


@formula
def real_round(unit: Unit, bits: int) -> Parts:
    exponent = bits.bit_length() * 8 * HALF_ADDER
    rounding = (bits > _MANTISSA) * 31 * HALF_ADDER
    return (shifter(bits, bits) + bits * GATE + exponent + rounding).at(unit.given)


@formula
def real_fma(
    unit: Unit, multiplies: int, factor: int | None = None, term: int | None = None
) -> Parts:
    bits = _MANTISSA * (1 + multiplies) + 30
    mantissa = None if factor is None else factor & 0x7FFFFF | 1 << 23
    found = multiplies * (product(_MANTISSA, _MANTISSA, 48, mantissa) + 10 * ADDER)
    if term == 0:
        return found.at(unit.given) + real_round(unit, bits - 27)
    found += 0.6 * shifter(bits, bits) + 10 * ADDER + bits * (ADDER + 2 * XOR + 2 * GATE)
    return found.at(unit.given) + real_round(unit, bits)


@formula
def real_linear(unit: Unit, lanes: int, multiplies: int, only_negative: int = 0) -> Parts:
    each = real_fma(unit, multiplies, unit.constant("factor"), unit.constant("term"))
    return lanes * (each + only_negative * 32 * MULTIPLEXER) + register(unit, lanes * 32)


@formula
def real_sum(unit: Unit, lanes: int, run: int, line: int) -> Parts:
    each = real_fma(unit, 0) + (32 * MULTIPLEXER).at(unit.given)
    return lanes * each + rounds(unit, run) + rounds(unit, line) + register(unit, lanes * 32)


@formula
def real_divide(unit: Unit, lanes: int, divisor_bits: int) -> Parts:
    bits = divisor_bits + 26
    each = quotient(bits, divisor_bits + 1, unit.constant("divisor")).at(unit.given)
    return lanes * (each + real_round(unit, bits)) + register(unit, lanes * 32)


@formula
def real_clip(unit: Unit, lanes: int, low: int, high: int) -> Parts:
    each = 32 * (GATE + ((low != 0) + (high != _INFINITY)) * COMPARATOR)
    return (lanes * each).at(unit.given) + register(unit, lanes * 32)


@formula
def to_reals(unit: Unit, lanes: int, in_bits: int, **_: int) -> Parts:
    magnitude = (not unit.is_unsigned("given")) * in_bits * (XOR + GATE)
    each = (magnitude + shifter(in_bits, in_bits)).at(unit.given)
    return lanes * each + register(unit, lanes * min(in_bits + 7, 32))


@formula
def to_levels(unit: Unit, lanes: int, out_bits: int, low: int, high: int, **_: int) -> Parts:
    each = shifter(out_bits + 2, out_bits) + 8 * HALF_ADDER + 2 * _MANTISSA * GATE
    each += out_bits * (HALF_ADDER + XOR + GATE)
    return (lanes * each).at(unit.given) + clip(unit, lanes, out_bits + 2, out_bits, low, high)
