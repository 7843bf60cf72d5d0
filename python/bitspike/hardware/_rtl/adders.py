"""The adders of a stochastic dense or convolution layer."""

from dataclasses import replace
from typing import Any

import numpy as np

from ... import adders
from ..._design.designs import Stochastic
from .flows import Flow, Whole, unit, working_on
from .generators import Generators, Timing, compared, timing_of, with_sign_bit
from .integers import accumulated, linear, shifted
from .netlist import Literal, Signal, Wire, ceil_div, index_bits
from .weighted import Weighted, scattered

_EXACT = {"group": 1, "limit": 1, "scale": 1, "worth": 1}
_APC_GROUP = 4


class Adders:
    def __init__(self, layer: Weighted, design: Stochastic) -> None:
        self.layer, self.design, self.net = layer, design, layer.net
        self.adder = adders._adder(design.adder)
        self.wiring: dict[str, Any] = layer.part.get("wiring", _EXACT)
        self.rails = 2 if design.coding == "split-unipolar" else 1
        self.fan_in = layer.weights.levels[0].size
        self.is_mux = isinstance(self.adder, adders.Mux)
        self.is_apc = isinstance(self.adder, adders.Apc)
        self.group = _APC_GROUP if self.is_apc else self.wiring["scale" if self.is_mux else "group"]
        self.tree = [
            own
            for _, own in sorted(self.wiring.get("tree", {}).items(), key=lambda pair: int(pair[0]))
        ]
        bits = self.adder.bits if isinstance(self.adder, adders.Exact) else None
        self.most = None if bits is None else 2**bits - 1
        self.sends_bits = layer.part.get("sends", {}).get("kind") == "bits"
        self.keeps_rails = self.rails == 2 and (self.sends_bits or self.most is not None)

    @property
    def heeds_order(self) -> bool:
        is_one_or = isinstance(self.adder, adders.Or) and self.group >= self.fan_in
        return self.group > 1 and not is_one_or

    def work(self) -> dict[str, Any]:
        found: dict[str, Any] = {"group": self.group, "may_span": not (self.is_apc or self.tree)}
        channels = self.layer.weights.levels.shape[1]
        if isinstance(self.adder, adders.Or) and self.adder.channels and self.group > 1:
            found["run"] = min(self.adder.channels, channels)
            found["run_is_outermost"] = self.adder.group != "tap"
        return found

    def passed(self, rails: Wire, timing: Timing) -> Wire:
        """What the MUXs pass. Each one is then the OR of its group."""
        if not self.is_mux or self.group == 1:
            return rails
        folding, image = self.layer.folding, self.layer.image
        channels = folding.work.channels
        # The resolved layer counts a product in (row, column, channel).
        products = np.reshape(self.layer.layer.selected, (self.design.length, -1))[:, 0]
        row, column = np.divmod(products // channels, image.columns.kernel)
        places = (column * image.rows.kernel + row) * channels + products % channels
        bits = index_bits(max(self.group, folding.span * folding.inputs))
        selected = Generators.listing(places, bits).numbers(self.net, "select_generator", timing)
        made = self.net.add(
            "select",
            {"inputs": folding.inputs, "group": self.group, "span": folding.span, "bits": bits},
            {"next_pass": timing.next_pass, "selected": selected, "rails": rails},
            {"passed": rails.bits},
        )
        return made["passed"]

    def counts(
        self, flow: Flow, products: Wire, timing: Timing, amounts: tuple[Signal, int] | None
    ) -> Flow:
        net, folding = self.net, self.layer.folding
        cycles, folds = folding.work.cycles, folding.folds
        counts, high = self._of_fold(products, timing, amounts)
        form, lanes = Whole(0, high), folding.filters * self.rails
        flow = replace(flow, data=counts, form=form, **self.layer.by_filter(flow, self.rails))
        flow = unit(net, flow, "register", form, {"width": lanes * form.bits})

        # The most that a whole window gives in one cycle.
        largest = self.fan_in * (amounts[1] if amounts else 1)
        if isinstance(self.adder, adders.Counter):
            flow = self._counter_adders(accumulated(net, flow, cycles, folds, largest))
            folds = largest = 1
        elif self.group > 1 and not self.is_apc:
            limit = self.wiring["limit"]
            largest = ceil_div(folding.work.places, self.group) * limit
            if folding.span > 1 and not self.is_mux:
                flow = accumulated(net, flow, cycles, folding.span, stops_at=limit)
                folds //= folding.span
        if self.rails == 2 and not self.keeps_rails:
            flow = linear(net, flow, [1, -1], Whole(-flow.whole.high, flow.whole.high))
        flow = accumulated(net, flow, 1, cycles * folds, cycles * largest, stops_at=self.most)
        return scattered(net, flow, folding.output_lanes * (2 if self.keeps_rails else 1))

    def totals(self, flow: Flow) -> Flow:
        """The layer's ``counts``, from those of each step."""
        net = self.net
        flow = accumulated(net, flow, flow.beats, flow.steps, stops_at=self.most)
        if self.keeps_rails:
            flow = linear(net, flow, [1, -1], Whole(-flow.whole.high, flow.whole.high))
        if self.design.coding != "bipolar":
            return shifted(net, flow, self.wiring["worth"], 0)
        return shifted(net, flow, 2 * self.wiring["worth"], -self.wiring["bits"])

    def _of_fold(
        self, products: Wire, timing: Timing, amounts: tuple[Signal, int] | None
    ) -> tuple[Wire, int]:
        """Each adder's count of one fold in this cycle, and the most that it can be."""
        net, folding = self.net, self.layer.folding
        terms, copies = folding.inputs, folding.filters * self.rails
        if self.is_apc:
            return self._approximate(products, timing), terms
        bits, most, group, limit = 1, 1, 1, self.wiring["limit"]
        if amounts:
            most, bits = amounts[1], amounts[1].bit_length()
            inputs = {"products": products, "amounts": amounts[0]}
            made = net.add(
                "amounts",
                {"inputs": terms, "bits": bits},
                inputs,
                {"terms": products.bits * bits},
                copies=copies,
            )
            products = made["terms"]
        for level in self.tree:
            terms, most = terms // level["inputs"], max(int(level["table"].max()), 1)
            bits, index = most.bit_length(), level["inputs"] * level["bits"]
            parameters = {"count": terms * copies, "index_bits": index, "bits": bits}
            table = net.table("tree", level["table"], bits)
            made = net.add(
                "table",
                parameters | {"file": table},
                {"indices": products},
                {"entries": terms * copies * bits},
                purpose="tree",
            )
            products = made["entries"]
        if self.group > 1 and not self.tree:
            group = terms if folding.work.has_one_group else min(self.group, terms)
            most = min(limit, group)
        high = terms // group * most
        size = Whole(0, high).bits
        parameters = {"terms": terms, "term_bits": bits, "group": group, "out_bits": size}
        made = net.add(
            "adder",
            parameters | {"limit": limit if group > 1 else 1},
            {"terms": products},
            {"count": copies * size},
            copies=copies,
        )
        return made["count"], high

    def _approximate(self, products: Wire, timing: Timing) -> Wire:
        net, folding = self.net, self.layer.folding
        copies, size = folding.filters * self.rails, Whole(0, folding.inputs).bits
        folds = net.add(
            "rounds",
            {"count": folding.folds},
            {"advance": timing.next_pass},
            {"first": 1, "last": 1},
            purpose="folds",
        )
        odd = (self.fan_in - 1) % folding.inputs if self.fan_in % 2 else -1
        made = net.add(
            "approximate",
            {"terms": folding.inputs, "odd": odd, "out_bits": size},
            {"terms": products, "last_pass": folds["last"]},
            {"count": copies * size},
            copies=copies,
        )
        return made["count"]

    def _counter_adders(self, flow: Flow) -> Flow:
        net, folding = working_on(self.net, flow), self.layer.folding
        scale, bound, levels = self.wiring["scale"], self.wiring["bound"], self.layer.part["bias"]
        length, cycles = self.design.length, folding.work.cycles
        offsets = self.layer.image.taps_inside() * folding.work.channels + (levels.size > 0) - scale
        offsets *= self.design.coding == "bipolar"
        reach = 2 * (bound + scale + flow.whole.high + 1) + int(np.abs(offsets).max())
        bits = max(Whole(-reach, reach).bits, flow.form.bits + 1, Whole(0, 2 * bound).bits) + 1
        offset = net.constants(
            "offsets", flow.valid, offsets[:, None], bits, hold=flow.beats // offsets.size
        )
        bias: Signal = Literal(1, 0, flow.lanes)
        if levels.size > 0:
            own = Generators(self.layer.part["generators"])
            timing = timing_of(net, flow.valid, length, cycles, flow.beats // cycles)
            words = with_sign_bit(levels, own.bits + 1).reshape(folding.tiles, -1)
            held = net.constants(
                "bias_levels", timing.next_pass, words, own.bits + 2, is_trained=True
            )
            numbers = own.numbers(net, "bias_generator", timing)
            bias = compared(net, held, folding.filters, own.bits + 2, numbers, own.bits, self.rails)
        parameters = {
            "lanes": flow.lanes,
            "in_bits": flow.form.bits,
            "scale": scale,
            "bound": bound,
        }
        parameters |= {
            "sum_bits": bits,
            "length": length,
            "depth": flow.beats if flow.steps > 1 else 1,
        }
        return unit(
            net, flow, "counter_adders", Whole(0, 1), parameters, {"bias": bias, "offset": offset}
        )
