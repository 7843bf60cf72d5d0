"""Arithmetic in float32."""

from ..parts import ADDER, COMPARATOR, GATE, HALF_ADDER, MULTIPLEXER, NOTHING, XOR, Parts
from ..unit import Unit
from .basics import formula, low_zeros, register, rounds
from .integers import clip, product, quotient, shifter

_MANTISSA, _INFINITY = 24, 0x7F800000


def _significant(unit: Unit) -> int:
    """A real that was just made of a short integer has only zeros behind those bits."""
    source = unit.sources["in_data"]
    return (
        min(int(source.parameters["in_bits"]), _MANTISSA)
        if source.module == "to_reals"
        else _MANTISSA
    )


@formula
def real_round(unit: Unit, bits: int) -> Parts:
    exponent = bits.bit_length() * 8 * HALF_ADDER
    rounding = (bits > _MANTISSA) * 31 * HALF_ADDER
    return (shifter(bits, bits) + bits * GATE + exponent + rounding).at(unit.given)


@formula
def real_fma(
    unit: Unit, multiplies: int, factor: int | None = None, term: int | None = None
) -> Parts:
    found, product_bits = NOTHING, _MANTISSA
    if multiplies:
        mantissa = None if factor is None else factor & 0x7FFFFF | 1 << 23
        own, other = _significant(unit), _MANTISSA - low_zeros(mantissa or 1)
        found = product(own, _MANTISSA, 2 * _MANTISSA, mantissa, is_added=False) + 10 * ADDER
        product_bits = max(own + other, _MANTISSA)
    # Even with nothing to add, the product is negated and turned back.
    bits, signs = product_bits + (3 if term == 0 else 30), 2 * (XOR + GATE)
    found += bits * signs
    if term != 0:
        found += 0.4 * shifter(bits, bits) + (bits + 10) * ADDER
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
    bits, divisor = divisor_bits + 26, unit.constant("divisor")
    each = quotient(bits, divisor_bits + 1, divisor).at(unit.given)
    return lanes * (each + (divisor != 1) * real_round(unit, bits)) + register(unit, lanes * 32)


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
    each = shifter(2 * out_bits + 4, out_bits) + 8 * HALF_ADDER + 2 * _MANTISSA * GATE
    each += out_bits * (HALF_ADDER + XOR + GATE)
    return (lanes * each).at(unit.given) + clip(unit, lanes, out_bits + 2, out_bits, low, high)
