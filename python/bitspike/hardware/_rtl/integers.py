"""The units that work on integers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .flows import Bits, Flow, Whole, by_element, narrowed, unit, unit_and_instance, working_on
from .netlist import Integers, Literal, Netlist, Signal, Wire, signed_bits

Bounds = tuple[int, int]
ANY_LEVEL: Bounds = (1 - 2**31, 2**31 - 1)

# Of a requantiser whose constants are loaded: all that the arithmetic allows them.
_MULTIPLIER_BITS, _SUM_BITS, _SHIFT_BITS = 30, 63, 7


def held_within(form: Whole, bounds: Bounds) -> Whole:
    low, high = (min(max(each, bounds[0]), bounds[1]) for each in (form.low, form.high))
    return replace(form, low=low, high=high)


def bounds_of(form: Whole) -> dict[str, Any]:
    limits = {"low": Literal(form.bits, form.low), "high": Literal(form.bits, form.high)}
    return {"out_bits": form.bits, **limits}


def clipped(net: Netlist, flow: Flow, bounds: Bounds) -> Flow:
    form = held_within(flow.whole, bounds)
    if form == flow.form:
        return flow
    parameters = {"lanes": flow.lanes, "in_bits": flow.form.bits, **bounds_of(form)}
    return unit(net, flow, "clip", form, parameters)


def linear(
    net: Netlist, flow: Flow, factors: Sequence[int], form: Whole, offset: Signal | int = 0
) -> Flow:
    """Of neighbouring elements. An ``offset`` that is a signal has ``linear_bits``."""
    terms, bits = len(factors), linear_bits(flow, form)
    result = unit(
        net,
        flow,
        "linear",
        Bits(bits),
        {"lanes": flow.lanes // terms, "terms": terms, "in_bits": flow.form.bits, "out_bits": bits},
        {
            "factors": Literal(
                terms * bits, sum(own % 2**bits << i * bits for i, own in enumerate(factors))
            ),
            "offset": Literal(bits, offset) if isinstance(offset, int) else offset,
        },
        lanes=flow.lanes // terms,
        elements=flow.elements // terms,
    )
    return narrowed(net, result, form)


def linear_bits(flow: Flow, form: Whole) -> int:
    return max(form.bits, flow.form.bits) + 1


def shifted(net: Netlist, flow: Flow, factor: int, offsets: Any) -> Flow:
    """Each element times the factor, plus the offset of its pixel."""
    given = np.ravel(offsets)
    if factor == 1 and not given.any():
        return flow
    low, high = flow.whole.low * factor + given.min(), flow.whole.high * factor + given.max()
    form = Whole(int(low), int(high))
    offset = working_on(net, flow).constants(
        "offsets",
        flow.valid,
        given[:, None],
        linear_bits(flow, form),
        hold=flow.beats // given.size,
    )
    return linear(net, flow, [factor], form, offset)


def combined(net: Netlist, flows: Sequence[Flow], factors: Sequence[int]) -> Flow:
    """The sum of two flows of one stage, each times its factor."""
    first, second = flows
    ends = [
        sorted((own.whole.low * by, own.whole.high * by))
        for own, by in zip(flows, factors, strict=True)
    ]
    form = Whole(ends[0][0] + ends[1][0], ends[0][1] + ends[1][1])
    bits = max(first.form.bits, second.form.bits)
    first, second = (widened(net, flow, bits) for flow in flows)
    both = replace(
        first,
        data=net.pair(first.lanes, first.data, bits, second.data, bits),
        lanes=2 * first.lanes,
        elements=2 * first.elements,
    )
    return linear(net, both, factors, form)


def widened(net: Netlist, flow: Flow, bits: int) -> Flow:
    """With its sign repeated."""
    if flow.form.bits == bits:
        return replace(flow, form=Bits(bits))
    made = net.add(
        "saturate",
        {"in_bits": flow.form.bits, "out_bits": bits},
        {"value": flow.data},
        {"held": flow.lanes * bits},
        purpose="widened",
        copies=flow.lanes,
    )
    return replace(flow, data=made["held"], form=Bits(bits))


def rescaled(
    net: Netlist,
    flow: Flow,
    scale: dict[str, Any],
    bounds: Bounds,
    *,
    floors: bool = False,
    is_trained: bool = True,
) -> Flow:
    """By the ``multiplier``, ``bias`` and ``shift`` of each channel, and then clipped."""
    multiplier, bias, shift = (
        np.ravel(scale[name]).astype(np.int64) for name in ("multiplier", "bias", "shift")
    )
    if is_trained and net.loads:
        multiplier_bits, sum_bits, form = _MULTIPLIER_BITS, _SUM_BITS, Whole(*bounds)
    else:
        multiplier, bias, shift = _with_one_shift(multiplier, bias, shift, flow.whole.largest)
        low, high = (
            multiplier.astype(object) * end + bias for end in (flow.whole.low, flow.whole.high)
        )
        multiplier_bits = max(int(multiplier.max()).bit_length(), 1)
        sum_bits = signed_bits(min(low.min(), bias.min()), max(high.max(), bias.max()))
        places = shift.astype(object)
        form = held_within(Whole((low >> places).min(), -(-high >> places).min()), bounds)
    sum_bits = max(sum_bits, multiplier_bits + 1, flow.form.bits)
    constants = {
        "multiplier": by_element(
            net, flow, "multiplier", multiplier, multiplier_bits, is_trained=is_trained
        ),
        "bias": by_element(net, flow, "bias", bias, sum_bits, is_trained=is_trained),
    }
    parameters = {"lanes": flow.lanes, "in_bits": flow.form.bits, "sum_bits": sum_bits}
    parameters |= {"multiplier_bits": multiplier_bits, "floors": floors, **bounds_of(form)}
    result, made = unit_and_instance(net, flow, "rescale", form, parameters, constants, 2)
    made.outputs["summed"] = Wire(f"{made.name}__summed", 1)
    later = replace(flow, valid=made["summed"])
    made.inputs["shift"] = by_element(
        net, later, "shift", shift, _SHIFT_BITS, is_trained=is_trained
    )
    return result


def _with_one_shift(
    multiplier: Integers, bias: Integers, shift: Integers, largest: int
) -> tuple[Integers, Integers, Integers]:
    """The same quotients over one power of two, which takes no shifter, if they then fit."""
    more = (shift.max() - shift).astype(object)
    wide_multiplier, wide_bias = multiplier.astype(object) << more, bias.astype(object) << more
    ones = int(np.bitwise_or.reduce(wide_multiplier | wide_bias)) | 1 << int(shift.max())
    spare = (ones & -ones).bit_length() - 1
    wide_multiplier, wide_bias = wide_multiplier >> spare, wide_bias >> spare
    if (wide_multiplier * max(largest, 1) + abs(wide_bias)).max() >= 2**62:
        return multiplier, bias, shift
    common = np.full_like(shift, shift.max() - spare)
    return wide_multiplier.astype(np.int64), wide_bias.astype(np.int64), common


def accumulated(
    net: Netlist,
    flow: Flow,
    depth: int,
    steps: int,
    largest: int | None = None,
    *,
    stops_at: int | None = None,
    runs: bool = False,
) -> Flow:
    """Each of ``depth`` beats, added up over so many steps within a burst or a sample.

    No total is beyond ``largest``. One that ``stops_at`` a bound is held there.
    """
    form = replace(flow.whole, low=flow.whole.low * steps, high=flow.whole.high * steps)
    form = replace(form, low=min(form.low, flow.whole.low), high=max(form.high, flow.whole.high))
    if largest is not None:
        form = held_within(form, (-largest, largest))
    most = stops_at if stops_at is not None and stops_at < form.high else 0
    if most:
        form = replace(form, high=most)
    if steps == 1:
        return clipped(net, flow, (form.low, form.high)) if most else narrowed(net, flow, form)
    parameters = {"lanes": flow.lanes, "in_bits": flow.form.bits, "out_bits": form.bits}
    parameters |= {"depth": depth, "steps": steps, "signed": form.low < 0, "runs": runs}
    changes: dict[str, Any] = {}
    if not runs:
        over_steps = depth == flow.beats and steps == flow.steps
        changes = {"steps": 1} if over_steps else {"elements": flow.elements // steps}
    return unit(
        net, flow, "accumulate", form, parameters | {"most": Literal(form.bits, most)}, **changes
    )
