"""The stages: a port or a window, the lines that it reads, and the credit between them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from math import gcd, lcm
from typing import NamedTuple

import numpy as np

from .flows import Bits, Flow, Form, Whole, narrowed
from .netlist import Instance, Integers, Literal, Netlist, Wire, ceil_div, divisors
from .schedule import Link, Stage, size_lines


class Axis(NamedTuple):
    size: int = 1
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    pad_before: int = 0
    pad_after: int = 0
    outputs: int = 1

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    def places(self) -> Integers:
        """(outputs, taps): the input under each, which lies outside the axis in the padding."""
        starts = np.arange(self.outputs)[:, None] * self.stride - self.pad_before
        return starts + np.arange(self.kernel) * self.dilation

    def taps_within(self, low: int, high: int) -> Integers:
        return np.asarray(np.sum((self.places() >= low) & (self.places() < high), 1))


def plain_axis(size: int) -> Axis:
    return Axis(size, outputs=size)


@dataclass(frozen=True)
class Image:
    rows: Axis
    columns: Axis
    channels: int

    @property
    def taps(self) -> int:
        return self.rows.kernel * self.columns.kernel

    @property
    def pixels(self) -> int:
        """Of the output."""
        return self.rows.outputs * self.columns.outputs

    @property
    def elements(self) -> int:
        return self.rows.size * self.columns.size * self.channels

    def taps_inside(self, with_pads: bool = False) -> Integers:
        """For each pixel of the output."""
        rows, columns = (
            axis.taps_within(-axis.pad_before * with_pads, axis.size + axis.pad_after * with_pads)
            for axis in (self.rows, self.columns)
        )
        return np.outer(rows, columns).ravel()


@dataclass(frozen=True)
class Reading:
    """The loops of ``bitspike_window``, under the same names."""

    groups: int
    group_words: int = 1
    run_words: int = 1
    runs: int = 1
    rows_first: bool = True
    folds: int = 1
    fold_beats: int = 1
    fold_cycles: int = 1
    replays: int = 1
    bursts: int = 1
    repeats: int = 1


@dataclass
class Lines:
    instance: Instance
    reader: Stage
    image: Image
    stored: Form


class Stages:
    """All of one network, in order. ``pace`` is the clocks that each may take for a sample."""

    def __init__(self, net: Netlist, pace: int, has_sequences: bool) -> None:
        self.net = net
        self.pace = pace
        self.has_sequences = has_sequences
        self.all: list[Stage] = []
        self._heads: dict[Stage, Instance] = {}
        self._conditions: dict[Stage, list[Wire]] = {}
        self._holders: dict[Link, Instance] = {}

    def input(self, form: Whole, elements: int, bursts: int) -> Flow:
        beats = self.net.clocks = elements
        beats //= bursts
        parameters = {"bits": form.bits, "low": form.low, "high": form.high, "burst_beats": beats}
        port = self.net.add(
            "input",
            parameters | {"bursts": bursts, "sequences": self.has_sequences},
            {name: f"s_axis_{name}" for name in ("tdata", "tvalid", "tready", "tlast")},
            dict.fromkeys(["start", "ends_step", "has_begun", "has_ended", "out_valid"], 1)
            | {"out_data": form.bits},
        )
        none = np.zeros(bursts, np.int64)
        stage = Stage(self.net.layer, beats, bursts, 1, port["start"].name, none, none, 0)
        self._begin(stage, port)
        return Flow(stage, port["out_valid"], port["out_data"], form, 1, elements, 1, beats)

    def output(self, flow: Flow, port_bits: int) -> None:
        flow = self.in_order(flow)
        if flow.lanes > 1:
            flow = self.passed_on([flow], lanes=1)[0]
        bursts, source = flow.stage.bursts, self._heads[self.all[0]]
        beats, self.net.clocks = flow.elements // bursts, flow.elements
        parameters = {"bits": flow.form.bits, "port_bits": port_bits, "burst_beats": beats}
        port = self.net.add(
            "output",
            parameters | {"bursts": bursts, "sequences": self.has_sequences},
            {name: f"m_axis_{name}" for name in ("tdata", "tvalid", "tready", "tlast")}
            | {"clear": "clear", "in_valid": flow.valid, "in_data": flow.data}
            | {name: source[name] for name in ("ends_step", "has_ended")},
            {"room": 1},
        )
        each = np.arange(1, bursts + 1)
        self.all.append(Stage(self.net.layer, beats, bursts, 1, "", each, each, beats))
        self._connect(
            flow, port, Link(flow.stage, self.all[-1], bursts, 1, 1, flow.done + 2 - beats)
        )

    def lanes_for(self, channels: int, clocks: int) -> int:
        """The fewest that keep the pace, where one lane would take so many clocks."""
        return next((each for each in divisors(channels) if clocks <= each * self.pace), channels)

    def window(
        self, flows: Sequence[Flow], image: Image, lanes: int, reading: Reading, fill: int = 0
    ) -> tuple[list[Flow], Wire]:
        """What a new stage reads of each, in the order in which they come; and which is padding."""
        opened = self.open(
            [each.form for each in flows], flows[0].steps, image, lanes, reading, fill
        )
        for flow, (lines, _) in zip(flows, opened, strict=True):
            self.feed(lines, flow)
        return [flow for _, flow in opened], opened[0][0].instance["out_padding"]

    def passed_on(self, flows: Sequence[Flow], lanes: int = 0, repeats: int = 1) -> list[Flow]:
        """The same elements in one stage, side by side."""
        if len({flow.transposes for flow in flows}) > 1:
            flows = [self.in_order(flow) for flow in flows]
        first = flows[0]
        rows = first.stage.bursts
        channels = first.elements // rows
        lanes = lanes or self.lanes_for(channels, first.elements * first.steps * repeats)
        image = Image(plain_axis(rows), Axis(), channels)
        read, _ = self.window(flows, image, lanes, Reading(channels // lanes, repeats=repeats))
        return [replace(flow, transposes=first.transposes) for flow in read]

    def in_order(self, flow: Flow, rows_wanted: int = 0) -> Flow:
        """As the simulator holds it."""
        for rows, columns in flow.transposes:
            bursts = rows_wanted if rows_wanted and columns % rows_wanted == 0 else columns
            image = Image(Axis(), Axis(flow.elements, rows, 1, columns, outputs=columns), 1)
            [flow], _ = self.window([flow], image, 1, Reading(1, folds=rows, bursts=bursts))
        return flow

    def open(
        self,
        forms: Sequence[Form],
        steps: int,
        image: Image,
        lanes: int,
        reading: Reading,
        fill: int = 0,
    ) -> list[tuple[Lines, Flow]]:
        """A stage whose lines have yet to be fed."""
        rows, columns = (
            axis._replace(stride=1) if axis.outputs == 1 else axis
            for axis in (image.rows, image.columns)
        )
        folds = columns.outputs // reading.bursts * reading.groups * reading.replays * reading.folds
        bursts, clocks = rows.outputs * reading.bursts, folds * reading.fold_cycles
        beats = bursts * folds * reading.fold_beats
        parameters = {"pad_top": rows.pad_before, "pad_left": columns.pad_before}
        for name, axis in ("rows", rows), ("columns", columns):
            parameters |= {name: axis.size, f"output_{name}": axis.outputs}
            parameters |= {f"kernel_{name}": axis.kernel, f"stride_{name}": axis.stride}
            parameters[f"dilation_{name}"] = axis.dilation
        steps *= reading.repeats
        self.net.clocks = bursts * clocks * steps
        window = self.net.add(
            "window",
            parameters | asdict(reading),
            {},
            dict.fromkeys(["wanted", "start", "read", "padding", "offset", "freed"], 1),
        )
        needs, frees = _rows_by_burst(rows, reading, steps // reading.repeats)
        stage = Stage(
            self.net.layer, clocks, bursts, steps, window["start"].name, needs, frees, clocks + 2
        )
        self._begin(stage, window)

        self.net.clocks, opened = beats * steps, []
        for form in forms:
            is_unsigned = isinstance(form, Whole) and form.low >= 0
            stored = Bits(form.bits - 1) if is_unsigned else form
            made = self.net.add(
                "lines",
                {"bits": stored.bits, "read_lanes": lanes, "fill": Literal(stored.bits, fill)}
                | {"row_words": columns.size * image.channels // lanes},
                dict(window.outputs),
                dict.fromkeys(["room", "has_wanted", "out_valid", "out_padding"], 1)
                | {"out_data": lanes * stored.bits},
            )
            self._conditions[stage].append(made["has_wanted"])
            done = clocks - reading.fold_cycles + reading.fold_beats + 3
            flow = Flow(
                stage,
                made["out_valid"],
                made["out_data"],
                stored,
                lanes,
                beats * lanes,
                steps,
                done,
            )
            opened.append((Lines(made, stage, image, stored), narrowed(self.net, flow, form)))
        return opened

    def feed(self, lines: Lines, flow: Flow, starts_full: bool = False) -> None:
        flow, parameters = narrowed(self.net, flow, lines.stored), lines.instance.parameters
        burst, row = flow.elements // flow.stage.bursts, flow.elements // lines.image.rows.size
        grain, word = gcd(burst, row), lcm(flow.lanes, parameters["read_lanes"])
        link = Link(
            flow.stage,
            lines.reader,
            flow.stage.bursts * flow.steps,
            burst // grain,
            row // grain,
            flow.done + 1,
            word // gcd(word, row),
            lines.image.rows.size * starts_full,
        )
        parameters |= {"write_lanes": flow.lanes, "word_lanes": word}
        parameters |= {"row_grains": link.row_grains, "burst_grains": link.burst_grains}
        parameters |= {"burst_beats": burst // flow.lanes, "blank_rows": link.blank_rows}
        lines.instance.inputs |= {"in_valid": flow.valid, "in_data": flow.data}
        lines.instance.facts["writes"] = flow.beats * flow.steps
        self._connect(flow, lines.instance, link)

    def finish(self) -> None:
        """Sizes all lines, and with them the counters."""
        size_lines(self.all, self.has_sequences)
        for stage, head in self._heads.items():
            if stage.earliest:
                self._conditions[stage].append(self._heads[self.all[0]]["has_begun"])
            head.inputs["may_start"] = " && ".join(map(str, self._conditions[stage]))
            if stage.reads:
                self._size_window(stage, head)
        [queue] = self.all[-1].reads
        # No more steps can be under way than all the lines hold, and a burst in each stage.
        steps = sum(ceil_div(link.rows, int(link.reader.frees[-1])) + 2 for link in self._holders)
        self._holders[queue].parameters |= {
            "queued": queue.rows,
            "step_bits": steps.bit_length() if self.has_sequences else 1,
        }

    def _size_window(self, stage: Stage, window: Instance) -> None:
        own, holders = window.parameters, [self._holders[link] for link in stage.reads]
        span = (own["kernel_rows"] - 1) * own["dilation_rows"] + 1
        padded = own["output_rows"] * own["stride_rows"] + max(span, own["pad_top"] + own["rows"])
        grains = max(link.rows * link.row_grains for link in stage.reads)
        words = max(link.rows for link in stage.reads) * holders[0].parameters["row_words"]
        bits = {"row_bits": max(padded, grains).bit_length(), "offset_bits": words.bit_length() + 1}
        window["wanted"].bits = window["freed"].bits = bits["row_bits"]
        window["offset"].bits = bits["offset_bits"]
        own |= bits
        for link, lines in zip(stage.reads, holders, strict=True):
            lines.parameters |= bits | {"rows": link.rows}

    def _begin(self, stage: Stage, head: Instance) -> None:
        self.all.append(stage)
        self._heads[stage], self._conditions[stage] = head, []

    def _connect(self, flow: Flow, holder: Instance, link: Link) -> None:
        self._holders[link], writer = holder, flow.stage
        holder.inputs["claim"], room = writer.start, holder["room"]
        if flow.steps < writer.steps:
            credit = self.net.add(
                "credit",
                {"bursts": writer.bursts, "steps": writer.steps},
                {"start": writer.start, "room": room},
                {"may_start": 1, "claim": 1},
            )
            holder.inputs["claim"], room = credit["claim"], credit["may_start"]
        self._conditions[writer].append(room)


def _rows_by_burst(rows: Axis, reading: Reading, steps: int) -> tuple[Integers, Integers]:
    """``Stage.needs`` and ``Stage.frees``, as ``bitspike_window`` counts them."""
    tops = np.arange(rows.outputs) * rows.stride - rows.pad_before
    needs = np.clip(tops + max(rows.span, rows.stride), 1, rows.size)
    frees = np.clip(tops + rows.stride, 0, rows.size)
    needs[-1] = frees[-1] = rows.size
    shape = (reading.repeats, rows.outputs, reading.bursts)
    all_needs, all_frees = np.full(shape, rows.size), np.zeros(shape, np.int64)
    all_needs[0] = needs[:, None]
    all_frees[-1, 1:] = frees[:-1, None]
    all_frees[-1, :, -1] = frees
    before = rows.size * np.arange(steps)[:, None]
    return (before + all_needs.ravel()).ravel(), (before + all_frees.ravel()).ravel()
