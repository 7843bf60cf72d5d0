"""Pools, means and sums of edges."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from . import reals
from .flows import Flow, Real, Whole, unit, working_on
from .integers import ANY_LEVEL, accumulated, clipped, combined
from .netlist import Literal, Wire, ceil_div
from .stages import Axis, Image, Reading, Stages, plain_axis

_MINUS_INFINITY = 0xFF800000


def image_of(window: dict[str, Any]) -> Image:
    return Image(Axis(*window["rows"]), Axis(*window["columns"]), window["channels"])


def taps_of(stages: Stages, flow: Flow, image: Image, fill: int = 0) -> tuple[Flow, Wire]:
    """Each output's taps one after another, by rows and then columns; and which are padding."""
    flow = stages.in_order(flow, image.rows.size)
    lanes = stages.lanes_for(
        image.channels, image.pixels * image.channels * image.taps * flow.steps
    )
    reading = Reading(image.channels // lanes, folds=image.taps)
    [taps], padding = stages.window([flow], image, lanes, reading, fill)
    return taps, padding


def largest(stages: Stages, flow: Flow, image: Image) -> Flow:
    least = flow.form.low if isinstance(flow.form, Whole) else _MINUS_INFINITY
    taps, _ = taps_of(stages, flow, image, least)
    parameters = {"lanes": taps.lanes, "bits": taps.form.bits, "taps": image.taps}
    parameters["reals"] = isinstance(flow.form, Real)
    return unit(
        stages.net, taps, "maximum", taps.form, parameters, elements=taps.elements // image.taps
    )


def summed(stages: Stages, flow: Flow, image: Image) -> Flow:
    if isinstance(form := flow.form, Whole):
        # Padding counts as 0.
        flow = replace(flow, form=replace(form, low=min(form.low, 0), high=max(form.high, 0)))
        return accumulated(stages.net, taps_of(stages, flow, image)[0], 1, image.taps)
    return _real_sums(stages, taps_of(stages, flow, image)[0], image.taps, image.taps)


def _real_sums(stages: Stages, flow: Flow, run: int, line: int) -> Flow:
    return unit(
        stages.net,
        flow,
        "real_sum",
        reals.real(reals.largest_of(flow) * run),
        {"lanes": flow.lanes, "run": run, "line": line},
        elements=flow.elements // line * ceil_div(line, run),
    )


def _adds_exactly(flow: Flow, terms: int) -> bool:
    form = flow.form
    return isinstance(form, Whole) and form.divisor == 1 and form.largest * terms <= reals.EXACT


def pooled(stages: Stages, flow: Flow, pool: dict[str, Any]) -> Flow:
    net, image, takes = stages.net, image_of(pool["window"]), pool["takes"]
    if takes == "max":
        return largest(stages, flow, image)
    form, by_pixel = flow.form, image.taps_inside(takes == "mean_with_pads")
    most = int(by_pixel.max())
    of_levels = isinstance(form, Whole) and form.power is None
    stays_whole = _adds_exactly(flow, image.taps) and (takes == "sum" or by_pixel.min() == most)
    sums = summed(stages, flow if of_levels or stays_whole else reals.as_reals(net, flow), image)
    if takes == "sum":
        return clipped(net, sums, ANY_LEVEL) if of_levels else sums
    if stays_whole and not of_levels:
        return _over(sums, most)

    bits = sums.form.bits if of_levels else most.bit_length()
    divisor = working_on(net, sums).constants(
        "divisors", sums.valid, by_pixel[:, None], bits, hold=sums.beats // image.pixels
    )
    if not isinstance(form, Whole) or not of_levels:
        return reals.divided(net, sums, divisor, most)
    mean = Whole(min(form.low, 0), max(form.high, 0))
    parameters = {"lanes": sums.lanes, "in_bits": bits, "out_bits": mean.bits}
    return unit(net, sums, "mean", mean, parameters, {"divisor": divisor})


def _over(flow: Flow, divisor: int) -> Flow:
    twos = (divisor & -divisor).bit_length() - 1
    form = replace(flow.whole, power=(flow.whole.power or 0) - twos, divisor=divisor >> twos)
    return replace(flow, form=form)


def along_axis(stages: Stages, flow: Flow, shape: Sequence[int]) -> Flow:
    """(outer, length, inner) -> (outer, inner), as a tree of neighbours."""
    outer, length, inner = shape
    image = Image(plain_axis(outer), Axis(length, length), inner)
    if length == 1:
        return flow
    if _adds_exactly(flow, length):
        return summed(stages, flow, image)
    flow, _ = taps_of(stages, reals.as_reals(stages.net, flow), image)
    while length > 1:
        flow, length = _real_sums(stages, flow, 2, length), ceil_div(length, 2)
    return flow


def elementwise_problems(part: dict[str, Any]) -> list[str]:
    found, is_long = [], np.greater(part["shape"], 1)
    edges = [part[name] for name in ("first", "second") if "constant" not in part[name]]
    if any(np.any(np.equal(edge["strides"], 0) & is_long) for edge in edges):
        found.append("it repeats an edge along an axis; give its edges one shape")
    if part["operation"] == "power":
        found.append("a power has no circuit; multiply instead")
    if part["operation"] == "prelu" and "constant" not in part["second"]:
        found.append("its slopes must be constants")
    if part["operation"] == "divide":
        divisors = np.unique(part["second"].get("constant", [])).tolist()
        if not (len(divisors) == 1 and 0 < divisors[0] < reals.EXACT):
            found.append("it can only divide by one positive number below 2^24; multiply instead")
    return found


def elementwise(stages: Stages, flows: list[Flow], part: dict[str, Any]) -> Flow:
    operation, shape = part["operation"], part["shape"]
    places = np.indices(shape).reshape(len(shape), -1)
    first, second = (np.dot(part[name]["strides"], places) for name in ("first", "second"))
    if len(flows) == 2:
        return _joined(stages, flows, operation)
    is_first = "constant" in part["first"]
    constant = part["first" if is_first else "second"]["constant"].ravel()
    return _with_constant(
        stages, flows[0], operation, constant[first if is_first else second], is_first
    )


def _with_constant(stages: Stages, flow: Flow, operation: str, values: Any, is_first: bool) -> Flow:
    net = stages.net
    if operation == "multiply":
        return reals.affine(net, flow, values)
    if operation == "prelu":
        return reals.affine(net, flow, values, only_negative=True)
    if operation == "add":
        return reals.affine(net, flow, terms=values)
    if operation == "subtract":
        return (
            reals.affine(net, flow, [-1], values)
            if is_first
            else reals.affine(net, flow, terms=-values)
        )
    # Any float is a whole number over a power of two, by which a product is exact.
    divisor, power_of_two = float(values[0]).as_integer_ratio()
    if power_of_two > 1:
        flow = reals.affine(net, flow, [power_of_two])
    if _adds_exactly(flow, 1):
        return _over(flow, divisor)
    whole = Literal(divisor.bit_length(), divisor)
    return reals.divided(net, reals.as_reals(net, flow), whole, divisor)


def hard_sigmoid(stages: Stages, flow: Flow, slope: float, offset: float) -> Flow:
    net = stages.net
    return reals.held(
        net, reals.affine(net, reals.affine(net, flow, [slope]), terms=[offset]), 0, 1
    )


def hard_swish(stages: Stages, flow: Flow) -> Flow:
    net = stages.net
    gate = reals.affine(net, reals.held(net, reals.affine(net, flow, terms=[3]), 0, 6), [1 / 6])
    return _joined(stages, [flow, gate], "multiply")


def _joined(stages: Stages, flows: list[Flow], operation: str) -> Flow:
    net, sign = stages.net, -1 if operation == "subtract" else 1
    flows = stages.passed_on(flows)
    if operation == "add_levels":
        return clipped(net, combined(net, flows, [1, 1]), ANY_LEVEL)
    if operation != "multiply" and all(_adds_exactly(flow, 2) for flow in flows):
        power = flows[0].whole.power
        if flows[1].whole.power == power:
            sums = combined(net, flows, [1, sign])
            return replace(sums, form=replace(sums.whole, power=power))
    first, second = (reals.as_reals(net, flow) for flow in flows)
    while first.done != second.done:
        first, second = (
            _later(stages, own) if own.done < max(first.done, second.done) else own
            for own in (first, second)
        )
    sizes = reals.largest_of(first), reals.largest_of(second)
    if operation == "multiply":
        return reals.fused(
            net, first, second.data, Literal(32, 0, first.lanes), sizes[0] * sizes[1]
        )
    signs = Literal(32, 1 << 31, second.lanes)
    term = second.data if sign > 0 else f"{second.data} ^ {signs}"
    return reals.fused(net, first, None, term, sum(sizes))


def _later(stages: Stages, flow: Flow) -> Flow:
    return unit(stages.net, flow, "register", flow.form, {"width": flow.lanes * flow.form.bits})
