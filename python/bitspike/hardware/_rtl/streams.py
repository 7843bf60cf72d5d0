"""The units between layers that pass streams. A step is one cycle of all of them."""

from dataclasses import replace
from typing import Any

import numpy as np

from .flows import Bits, Flow, Whole, by_element, carrying, narrowed, unit, working_on
from .generators import Generators, timing_of
from .integers import ANY_LEVEL, accumulated, clipped, combined, rescaled, shifted
from .netlist import Literal, Netlist, Signal, index_bits
from .pools import image_of, largest, summed, taps_of
from .stages import Stages

_BIAS_FRACTION_BITS = 16


def signs(net: Netlist, flow: Flow, is_bipolar: bool) -> Flow:
    """What each stream counts in a cycle."""
    parameters = {"lanes": flow.lanes, "rails": flow.form.bits, "bipolar": is_bipolar}
    made = working_on(net, flow).add(
        "signs", parameters, {"bits": flow.data}, {"counts": 2 * flow.lanes}
    )
    return replace(flow, data=made["counts"], form=Whole(-(is_bipolar or flow.form.bits == 2), 1))


def counted(net: Netlist, flow: Flow, part: dict[str, Any]) -> Flow:
    return accumulated(
        net, signs(net, flow, bool(part["wires"]["bipolar"])), flow.beats, flow.steps
    )


def sent(net: Netlist, counts: Flow, sends: dict[str, Any]) -> Flow:
    """Streams of each cycle's signed counts."""
    if sends["kind"] == "machine":
        counts = clipped(
            net, _with_bias(net, counts, sends["bias"]), (-sends["reach"], sends["reach"])
        )
        held, bits = np.divmod(sends["table"], 4)
        rails = np.array([2, 0, 1])[bits] & (1 << sends["rails"]) - 1
        return _machines(net, counts, held, rails, sends["rails"], sends["first"])
    levels = rescaled(net, counts, sends, _telling(sends))
    parameters = {name: sends[name] for name in ("bits", "wraps", "rails", "threshold")}
    parameters |= {"in_bits": levels.form.bits, "lowest": max(sends["lowest"], ANY_LEVEL[0])}
    return unit(net, levels, "senders", Bits(sends["rails"]), parameters | levels.state())


def _telling(sends: dict[str, Any]) -> tuple[int, int]:
    """Beyond these, every level saturates a counter-adder."""
    reach = ANY_LEVEL[1] if sends["wraps"] else min((1 << sends["bits"]) - 1, ANY_LEVEL[1])
    return -reach, reach


def _with_bias(net: Netlist, counts: Flow, bias: Any) -> Flow:
    if not bias.any() and not net.loads:
        return counts
    reach = 2**20 if net.loads else int(np.abs(bias).max()) >> _BIAS_FRACTION_BITS
    form = Whole(-(counts.whole.largest + reach + 1), counts.whole.largest + reach + 1)
    bits = max(form.bits, counts.form.bits + 1)
    timing = timing_of(working_on(net, counts), counts.valid, counts.steps, 1, counts.beats)
    cycle = timing.instance["cycle"]
    parameters = {"lanes": counts.lanes, "in_bits": counts.form.bits, "out_bits": bits}
    held = by_element(net, counts, "bias", bias, bits + _BIAS_FRACTION_BITS, is_trained=True)
    result = unit(
        net,
        counts,
        "spread",
        Bits(bits),
        parameters | {"cycle_bits": cycle.bits},
        {"bias": held, "cycle": cycle},
    )
    return narrowed(net, result, form)


def _machines(net: Netlist, flow: Flow, held: Any, bits: Any, rails: int, first: int) -> Flow:
    size = index_bits(held.size)
    parameters: dict[str, Any] = {"in_bits": flow.form.bits, "rails": rails, "bits": size}
    parameters |= {"first": first, "last": held.size - 1}
    parameters["file"] = net.table("machine", held << rails | bits, size + rails)
    return unit(net, flow, "machines", Bits(rails), parameters | flow.state())


def through_machine(stages: Stages, flows: list[Flow], part: dict[str, Any]) -> Flow:
    net = stages.net
    flow, *others = stages.passed_on(flows) if len(flows) > 1 else flows
    for other in others:
        flow = carrying(net, flow, other.data, 1)
    symbols = 2 ** len(flows)
    flow = narrowed(net, flow, Whole(0, symbols - 1))
    states, bits = np.divmod(part["table"].ravel(), 2)
    return _machines(net, flow, states * symbols, bits, 1, part["first"] * symbols)


def sum_of_streams(stages: Stages, flows: list[Flow], part: dict[str, Any]) -> Flow:
    net, image, sends = stages.net, image_of(part["window"]), part["sends"]
    counts = [signs(net, flow, bool(own)) for flow, own in zip(flows, part["bipolar"], strict=True)]
    if len(flows) == 2:
        return sent(net, combined(net, stages.passed_on(counts), part["weights"]), sends)
    is_each_alone = image.taps == 1 and image.pixels * image.channels == image.elements
    total = counts[0] if is_each_alone else summed(stages, counts[0], image)
    return sent(net, shifted(net, total, part["weights"][0], 0), sends)


def largest_streams(stages: Stages, flow: Flow, part: dict[str, Any]) -> Flow:
    net, rails = stages.net, flow.form.bits
    running = accumulated(net, signs(net, flow, False), flow.beats, flow.steps, runs=True)
    most = largest(stages, running, image_of(part["window"]))
    return unit(
        net, most, "changes", Bits(rails), {"bits": most.form.bits, "rails": rails} | most.state()
    )


def toggled(net: Netlist, flow: Flow, part: dict[str, Any]) -> Flow:
    counts = signs(net, flow, bool(part["wires"]["bipolar"]))
    parameters = {"reach": min(part["depth"], flow.steps)} | flow.state()
    return unit(net, counts, "toggles", Bits(1), parameters)


def selected(stages: Stages, flow: Flow, part: dict[str, Any]) -> Flow:
    net, image, length = stages.net, image_of(part["window"]), flow.steps
    taps, padding = taps_of(stages, flow, image)
    timing, bits = (
        timing_of(working_on(net, taps), taps.valid, length, 1, taps.beats),
        index_bits(image.taps),
    )

    def by_cycle(purpose: str, values: Any, size: int) -> Signal:
        if np.all(values == values[0]):
            return Literal(size, values[0])
        return Generators.listing(values, size).numbers(net, purpose, timing)

    masks, fill = (
        np.unpackbits(part[name].view(np.uint8), -1, length, "little") for name in ("masks", "fill")
    )
    inputs = {
        "padding": padding,
        "selected": by_cycle("select_generator", part["taps"][masks.argmax(0)], bits),
        "fill": by_cycle("fill_generator", fill, 1),
    }
    parameters = {"width": taps.lanes * taps.form.bits, "taps": image.taps, "bits": bits}
    return unit(
        net, taps, "pick", taps.form, parameters, inputs, elements=taps.elements // image.taps
    )


def delayed(net: Netlist, flow: Flow, part: dict[str, Any], has_sequences: bool) -> Flow:
    """By cycles of streams, or by steps of a sequence."""
    steps = int(part["steps"].max())
    if steps == 0:
        return flow
    form = flow.form
    if isinstance(form, Whole):
        form = replace(form, low=min(form.low, 0), high=max(form.high, 0))
    parameters = {"width": flow.lanes * form.bits, "delay": steps * flow.beats}
    parameters["period"] = 0 if has_sequences else flow.steps * flow.beats
    return unit(net, flow, "delay", form, parameters)
