"""The multipliers of a stochastic dense or convolution layer, and the streams that meet in them."""

from typing import Any

import numpy as np

from ..._design.designs import Stochastic
from ...blocks import TruthTable
from .adders import Adders
from .flows import Bits, Flow, carrying, working_on
from .generators import Encoder, Generators, Timing, timing_of, with_sign_bit
from .netlist import Literal, Signal, UnbuildableError, Wire
from .weighted import Weighted

_AND, _XNOR = 0b1000, 0b1001


class Multipliers:
    """
    A layer that is given levels or spikes takes all the cycles of a step in each pass. One that is
    given streams takes one, and goes over its image once for each.
    """

    def __init__(self, layer: Weighted, design: Stochastic, operand: Flow | Encoder) -> None:
        self.layer, self.design, self.net = layer, design, layer.net
        self.generators = Generators(layer.part["generators"])
        self.adders = Adders(layer, design)
        self.is_conditional = design.multiplier == "conditional"
        self.complements = design.coding == "bipolar" or isinstance(design.multiplier, TruthTable)
        if isinstance(operand, Encoder):
            own = operand.generators
            if "sends" in layer.part or not (own.are_shared or own.restarts):
                operand = operand.streams(layer.stages)
        self.encoder = operand if isinstance(operand, Encoder) else None
        self.operand = operand.magnitudes(self.net) if isinstance(operand, Encoder) else operand
        self.takes_streams = isinstance(self.operand.form, Bits)
        self.input_rails = (
            self.encoder.rails
            if self.encoder
            else self.operand.form.bits
            if self.takes_streams
            else 1
        )
        self.variants = (
            2 if self.is_conditional and (self.complements or self.input_rails == 2) else 1
        )

    def counts(self) -> Flow:
        """Of one step: each filter's positive ones less its negative ones, or else each rail's."""
        layer, design = self.layer, self.design
        cycles = design.cycles_per_step if layer.stages.has_sequences else design.length
        cycles = 1 if self.takes_streams else cycles
        flow = layer.fold(self.operand, self.adders.heeds_order, cycles, **self.adders.work())
        bits, flow = flow.form.bits, self._with_generators(flow)
        needs_padding = self.complements or bool(self.encoder and self.encoder.has_offset)
        flow, padding = layer.read(flow, needs_padding)
        timing = timing_of(self.net, flow.valid, design.length, cycles, layer.folding.passes)

        own = self._field(flow, 0, bits)
        amounts = None
        if self.encoder:
            own = self._encoded(flow, bits, own, timing)
        elif not self.takes_streams:
            most = self.operand.whole.high
            amounts = (self._field(flow, 0, most.bit_length()), most) if most > 1 else None
            own = Literal(1, 1, flow.lanes) if amounts else self._field(flow, 0, 1)
        rails = self._rails(own, flow.lanes, padding)
        weights = with_sign_bit(layer.weights.levels, self.generators.bits + 1)
        numbers, count, variants = self._weight_numbers(flow, bits, rails, timing, weights)
        products = self._products(
            self.adders.passed(rails, timing), weights, numbers, count, variants, timing
        )
        return self.adders.counts(flow, products, timing, amounts)

    def _field(self, flow: Flow, low: int, bits: int) -> Signal:
        if bits == flow.form.bits:
            return flow.data
        return self.net.field(flow.data, flow.lanes, flow.form.bits, low, bits)

    def _rails(self, bits: Signal, count: int, padding: Wire | None) -> Wire:
        parameters = {"count": count, "in_rails": self.input_rails, "complement": self.complements}
        parameters["run"] = count // padding.bits if padding else count
        inputs = {"bits": bits, "padding": padding or Literal(1, 0)}
        return self.net.add("rails", parameters, inputs, {"rails": 2 * count})["rails"]

    def _with_generators(self, flow: Flow) -> Flow:
        """What belongs to an input, and not to a tap that reads it, goes through the lines."""
        net = working_on(self.net, flow)
        if self.encoder and not self.encoder.generators.are_shared:
            return carrying(
                net, flow, self.encoder.seeds(net, flow), self.encoder.generators.seed_bits
            )
        if not (self.takes_streams and self.is_conditional):
            return flow
        if not self.generators.are_shared:
            raise UnbuildableError(
                "a conditional multiplier that is given streams needs one generator for all its "
                "weights; give it one such as weights=Sobol(2)"
            )
        timing = timing_of(net, flow.valid, self.design.length, 1, flow.beats)
        rails, lanes = self._rails(flow.data, flow.lanes, None), flow.lanes
        for rail in range(self.variants):
            steps = net.field(rails, 1, 2 * lanes, rail * lanes, lanes)
            numbers = self.generators.numbers(
                net, "weight_generators", timing, lanes, None, flow.beats, steps
            )
            flow = carrying(net, flow, numbers, self.generators.bits)
        return flow

    def _encoded(self, flow: Flow, bits: int, levels: Signal, timing: Timing) -> Wire:
        assert self.encoder
        own = self.encoder.generators
        if own.are_shared:
            numbers = own.numbers(self.net, "input_generator", timing)
        else:
            seeds = self._field(flow, bits, own.seed_bits)
            numbers = own.numbers(self.net, "input_generators", timing, flow.lanes, seeds)
        return self.encoder.compared(self.net, levels, flow.lanes, bits, numbers)

    def _weight_numbers(
        self, flow: Flow, bits: int, rails: Wire, timing: Timing, weights: Any
    ) -> tuple[Signal, int, int]:
        """For all filters or for each; how many there are of a variant; and the variants."""
        own, layer, net = self.generators, self.layer, self.net
        inputs, variants = flow.lanes, self.variants
        if self.takes_streams and self.is_conditional:
            carried = [
                self._field(flow, bits + rail * own.bits, own.bits) for rail in range(variants)
            ]
            return f"{{{', '.join(map(str, carried[::-1]))}}}", inputs, variants
        if own.are_shared and not self.is_conditional:
            return own.numbers(net, "weight_generator", timing), 1, 1

        fan_in, filters = weights[0].size, 1
        by_sign = own.resolved["by_sign"]
        if by_sign and not self.is_conditional:
            variants, seeds = 2, own.seeds.reshape(2, fan_in)[:, layer.places].swapaxes(0, 1)
        elif len(own.seeds) <= fan_in and not by_sign:
            seeds = own.seeds[layer.places % len(own.seeds)][:, None].repeat(variants, 1)
        else:
            filters, each = layer.folding.filters, own.seeds
            if by_sign:
                each = each[
                    np.arange(fan_in) + fan_in * (layer.weights.levels.reshape(-1, fan_in) < 0)
                ]
            seeds = layer.by_pass(each).reshape(-1, filters, 1, inputs).repeat(variants, 2)
        seeds = seeds.reshape(len(seeds), -1)
        word = net.constants(
            "weight_seeds",
            timing.next_pass,
            seeds,
            own.seed_bits,
            is_trained=bool(by_sign and self.is_conditional),
        )
        steps = (
            f"{{{filters}{{{rails}[{variants * inputs - 1}:0]}}}}" if self.is_conditional else None
        )
        numbers = own.numbers(
            net, "weight_generators", timing, seeds.shape[1], word, len(seeds), steps
        )
        return numbers, inputs, variants

    def _products(
        self, rails: Wire, weights: Any, numbers: Signal, count: int, variants: int, timing: Timing
    ) -> Wire:
        folding, design, bits = self.layer.folding, self.design, self.generators.bits
        gate = _XNOR if design.coding == "bipolar" else _AND
        if isinstance(design.multiplier, TruthTable):
            gate = sum(int(bit) << i for i, bit in enumerate(np.ravel(design.multiplier.outputs)))
        own = self.adders.rails
        parameters = {
            "inputs": folding.inputs,
            "bits": bits,
            "rails": own,
            "gate": Literal(4, gate),
        }
        made = self.net.add(
            "multipliers",
            parameters
            | {"numbers": count, "variants": variants, "conditional": self.is_conditional},
            {
                "rails": rails,
                "weights": self.layer.weight_words(timing.next_pass, weights, bits + own),
                "numbers": numbers,
            },
            {"products": folding.filters * own * folding.inputs},
            copies=folding.filters,
        )
        made.facts["input_rails"] = 2 if self.complements else self.input_rails
        made.facts |= {"encoder": self.encoder, "generators": self.generators}
        return made["products"]
