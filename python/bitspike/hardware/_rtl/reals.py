"""The units for what the simulator computes in float32, such as a residual sum.

Integers that stand for reals exactly, as spikes do, stay integers for as long as they can.
"""

from dataclasses import replace
from math import frexp
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .flows import Flow, Real, Whole, by_element, unit
from .integers import Bounds, bounds_of, clipped, held_within, rescaled
from .netlist import Integers, Literal, Netlist, Signal, UnbuildableError

# Up to here float32 holds every whole number.
EXACT = 2**24
_HALF_EVEN, _HALF_UP, _DOWN, _UP = range(4)
_MOST_TRIED = 2**20
_LARGEST = 1e38


def real(largest: float) -> Real:
    if not largest < _LARGEST:
        raise UnbuildableError("its values could overflow float32; scale its constants down")
    # With room for its rounding.
    return Real(largest * (1 + 2**-20))


def float_bits(values: ArrayLike) -> Integers:
    return np.ravel(np.asarray(values, np.float32)).view(np.uint32).astype(np.int64)


def power_of(value: float) -> int | None:
    """If it is a power of two, and far from the ends of float32."""
    fraction, exponent = frexp(value)
    return exponent - 1 if fraction == 0.5 and abs(exponent) < 60 else None


def as_reals(net: Netlist, flow: Flow) -> Flow:
    if not isinstance(form := flow.form, Whole):
        return flow
    power = form.power or 0
    parameters = {"lanes": flow.lanes, "in_bits": form.bits, "power": power}
    flow = unit(net, flow, "to_reals", real(form.largest * 2.0**power), parameters)
    if form.divisor == 1:
        return flow
    return divided(net, flow, Literal(form.divisor.bit_length(), form.divisor), form.divisor)


def divided(net: Netlist, flow: Flow, divisor: Signal, largest: int) -> Flow:
    parameters = {"lanes": flow.lanes, "divisor_bits": largest.bit_length()}
    return unit(net, flow, "real_divide", flow.form, parameters, {"divisor": divisor})


def largest_of(flow: Flow) -> float:
    assert isinstance(flow.form, Real)
    return flow.form.largest


def fused(
    net: Netlist, flow: Flow, factor: Signal | None, term: Signal, largest: float, **more: Any
) -> Flow:
    parameters = {"lanes": flow.lanes, "multiplies": factor is not None, **more}
    inputs = {"factor": Literal(32, 0, flow.lanes) if factor is None else factor, "term": term}
    return unit(net, flow, "real_linear", real(largest), parameters, inputs)


def affine(net: Netlist, flow: Flow, factors: Any = None, terms: Any = None, **more: Any) -> Flow:
    """With constants that repeat through the elements. Either can be missing."""
    flow = as_reals(net, flow)
    factor, term, largest = None, Literal(32, 0, flow.lanes), largest_of(flow)
    added: Signal = term
    if factors is not None:
        factor = by_element(net, flow, "factors", float_bits(factors), 32, is_trained=True)
        largest *= max(float(np.abs(factors).max()), 1 if more else 0)
    if terms is not None:
        added = by_element(net, flow, "terms", float_bits(terms), 32, is_trained=True)
        largest += float(np.abs(terms).max())
    return fused(net, flow, factor, added, largest, **more)


def scaled(net: Netlist, flow: Flow, scale: Any, bias: Any) -> Flow:
    """Sums as the reals that they stand for."""
    power = power_of(float(scale[0]))
    if power is None or net.loads or bias.any() or (scale != scale[0]).any():
        return affine(net, flow, scale, bias)
    return replace(flow, form=replace(flow.whole, power=power))


def held(net: Netlist, flow: Flow, low: float, high: float) -> Flow:
    """ReLU of reals or of levels, and clipping."""
    if isinstance(form := flow.form, Whole):
        # The bounds in its units. Rounding to float32 keeps its order, and leaves small ones alone.
        ends = [each * 2.0 ** -(form.power or 0) * form.divisor for each in (low, high)]
        is_exact = [each in (0, np.inf, -np.inf) or form.divisor == 1 for each in ends]
        if all(is_exact) and all(np.isinf(e) or (e.is_integer() and abs(e) < EXACT) for e in ends):
            least, most = (int(np.clip(each, -(2**62), 2**62)) for each in ends)
            return clipped(net, flow, (least, most))
    flow = as_reals(net, flow)
    largest = float(np.abs(np.clip([-largest_of(flow), largest_of(flow)], low, high)).max())
    limits = {"low": Literal(32, float_bits(low)[0]), "high": Literal(32, float_bits(high)[0])}
    return unit(net, flow, "real_clip", real(largest), {"lanes": flow.lanes, **limits})


def quantised(net: Netlist, flow: Flow, rule: dict[str, Any]) -> Flow:
    """Levels of reals, before any offset."""
    bounds, factor = (rule["low"], rule["high"]), rule["factor"]
    if isinstance(flow.form, Whole) and (exact := _in_integers(net, flow, rule, bounds)):
        return exact
    flow = as_reals(net, flow)
    power = None if net.loads else power_of(factor)
    if power is None or power < 0:
        flow, power = affine(net, flow, [factor]), 0
    form = Whole(*bounds)
    if not net.loads:
        reach = int(largest_of(flow) * 2**power) + 1
        form = held_within(Whole(-reach, reach), bounds)
    parameters = {"lanes": flow.lanes, "power": power, **bounds_of(form)}
    parameters |= {name: rule[name] for name in ("rounding", "by_magnitude")}
    return unit(net, flow, "to_levels", form, parameters)


def _in_integers(net: Netlist, flow: Flow, rule: dict[str, Any], bounds: Bounds) -> Flow | None:
    """A multiplier and a shift, if some give the same level for every input."""
    form = flow.whole
    step = rule["factor"] * 2.0 ** (form.power or 0) / form.divisor
    if step == 0:
        return None
    # Beyond these, both ways are clipped.
    reach = (int(min(bounds[0] - 2, 0) / step) - 1, int(max(bounds[1] + 2, 0) / step) + 1)
    tried = held_within(form, reach)
    if tried.high - tried.low > _MOST_TRIED or tried.largest > EXACT or step > EXACT:
        return None
    inputs = np.arange(tried.low, tried.high + 1)
    reals = np.float32(inputs * 2.0 ** (form.power or 0)) / np.float32(form.divisor)
    levels = np.clip(_rounded(np.float64(reals * np.float32(rule["factor"])), rule), *bounds)
    for shift in range(31):
        multiplier, one = round(step * 2**shift), 1 << shift
        if multiplier > 2**36:
            break
        bias = {_HALF_UP: one // 2, _UP: one - 1}.get(rule["rounding"], 0)
        floors = rule["rounding"] != _HALF_EVEN
        quotients = (inputs * multiplier + bias) / one
        if np.array_equal(
            np.clip(np.floor(quotients) if floors else np.rint(quotients), *bounds), levels
        ):
            flow = replace(flow, form=Whole(form.low, form.high))
            if multiplier == one:
                return clipped(net, flow, bounds)
            scale = {"multiplier": multiplier, "bias": bias, "shift": shift}
            flow = clipped(net, flow, reach)
            return rescaled(net, flow, scale, bounds, floors=floors, is_trained=False)
    return None


def _rounded(values: Any, rule: dict[str, Any]) -> Any:
    sign = np.where(values < 0, -1, 1) if rule["by_magnitude"] else 1
    ways: dict[int, Any] = {_HALF_EVEN: np.rint, _DOWN: np.floor, _UP: np.ceil}
    return sign * ways.get(rule["rounding"], lambda own: np.floor(own + 0.5))(sign * values)
