"""A network, built in a design, on a device."""

# So that help() shows the names of the types, and not all that they stand for.
from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from .. import _arguments, _core
from .._bitstream.devices import Device, device_name
from .._bitstream.streams import Streams
from .._design.designs import Design, Float, Stochastic, design_of, require_design
from .._network import Network
from .._support.html import html_table, text_table
from .._support.progress import progress_bar
from .batches import Batch, Batches, are_batches, batches, form_of, gathered, naming_batch
from .calibration import Calibration, RangeRule
from .inputs import Inputs, checked_steps, network_inputs, sample_count
from .per_sample import PerSample
from .result import Result, wrapped_result
from .state import State

Names = str | Iterable[str]
Ranges = Mapping[str, "float | Sequence[float]"]
_Report = Callable[[int], None]


class Simulator:
    """A network built in a design, with its weights on a device.

    It holds no state from run to run, and several threads may use it at once. Printing it shows
    each layer's resolved design. Its pickle builds it anew, with the ranges that it found, on the
    ``device`` that was asked for.

    A fixed-point or stochastic layer needs an input range, from ``ranges`` or ``calibration``,
    unless it takes spikes, or is the first and is only ever given ``Streams``.

    Args:
        network: What is computed.
        design: How it is built: a ``Float``, ``Fixed`` or ``Stochastic``.
        calibration: Samples, in any form that ``run`` takes. They are run once under ``Float``,
            a batch at a time, to see each layer's inputs.
        device: Where it runs; see ``devices``. No result depends on it.
        ranges: By layer, ranges that are given outright. A depthwise layer, or one whose inputs
            are scaled by channel, may take one for each, and a ``NeuronLayer`` one for each input.
        range_rule: How the others follow from ``calibration``. "least_error" weighs clipping
            against this design's rounding and noise, and "max" takes the largest magnitude.
        input_spikes: Declares that the network's own inputs are whole numbers from 0 to this.
        calibration_steps: As ``steps`` in ``run``, for ``calibration``. Samples without an axis of
            steps need it only if a range depends on state, as that of an integrator does.
        shortcuts: False makes exact counting take every product, though a table gives its bits.
        progress: False hides the bar that a long calibration shows.

    >>> net = bs.Network([bs.DenseLayer([[0.5, -1.0]])], input_shape=(2,))
    >>> sim = bs.Simulator(net, bs.Stochastic(256), ranges={"dense1": 1.0})
    >>> sim.run([[1.0, 0.25], [0.5, 3.0]]).outputs
    array([[ 0.25],
           [-0.75]], dtype=float32)
    """

    def __init__(
        self,
        network: Network,
        design: Design,
        calibration: Inputs | Batches | None = None,
        device: str | Device = "auto",
        *,
        ranges: Ranges | None = None,
        input_spikes: int | None = None,
        shortcuts: bool = True,
        progress: bool = True,
        range_rule: RangeRule = "least_error",
        calibration_steps: int | None = None,
    ) -> None:
        self._network = _arguments.instance("network", network, Network, "a Network")
        self._design = require_design("design", design)
        self._input_spikes = (
            None if input_spikes is None else _arguments.integer("input_spikes", input_spikes)
        )
        self._asked_device = device_name(device)
        self._shortcuts = _arguments.flag("shortcuts", shortcuts)
        samples: Any = calibration
        steps = checked_steps("calibration_steps", calibration_steps, network)
        if samples is None and steps is not None:
            raise ValueError("calibration_steps needs calibration")
        if samples is not None and not isinstance(samples, Calibration):
            samples = Calibration(samples, network, steps)
        count = 0 if samples is None else samples.count
        given = checked_ranges({} if ranges is None else ranges)
        shown = _arguments.flag("progress", progress)
        with progress_bar("calibrating", shown, count) as report:
            self._native = _core.Simulator(
                network._native,
                design._arithmetic(),
                {name: own._arithmetic() for name, own in design.layers.items()},
                None if samples is None else samples.native,
                {name: own for name, own in given.items() if not isinstance(own, tuple)},
                {name: own for name, own in given.items() if isinstance(own, tuple)},
                _arguments.word("range_rule", range_rule),
                self._input_spikes,
                self._asked_device,
                self._shortcuts,
                report,
            )
        designs = {name: design.layers.get(name, design) for name in network.names}
        self._lengths = {name: d.length for name, d in designs.items() if isinstance(d, Stochastic)}
        for warning in self._native.warnings:
            warnings.warn(warning, stacklevel=2)

    @property
    def network(self) -> Network:
        """The network that it runs."""
        return self._network

    @property
    def design(self) -> Design:
        """The design as it was given."""
        return self._design

    @property
    def device(self) -> str:
        """The name of the device that it runs on."""
        return self._native.device.name

    @property
    def ranges(self) -> dict[str, Any]:
        """The range of each layer that needs one, or a tuple by channel or by variable."""
        return all_ranges(self._native.ranges, self._native.channel_ranges)

    def weight_streams(self, layer: str) -> Streams:
        """Return the streams of a stochastic layer's weights, faults included.

        They have the weights' shape, behind an axis of two rails under split-unipolar coding.
        """
        return Streams(self._native.weight_streams(_arguments.word("layer", layer)))

    def run(
        self,
        inputs: Inputs | Batches,
        labels: ArrayLike | None = None,
        *,
        steps: int | None = None,
        record: Names | Mapping[str, Names] | None = None,
        trace: _arguments.PathLike | None = None,
        keep_records: bool = True,
        state: State | None = None,
        durations: ArrayLike | None = None,
        first_sample: int = 0,
        download: bool = True,
        running: bool = False,
        stop_margin: float | None = None,
        progress: bool = True,
    ) -> Result:
        """Run a batch of shape (batch, *input_shape). Ctrl-C stops it, and other threads go on.

        A network with state takes (batch, steps, *input_shape), and returns the same two axes.

        ``inputs`` can also be an iterable of batches, or of (batch, labels) pairs, such as a
        ``DataLoader``. They run one at a time, and the result has the bits of one run on them all,
        to which the other arguments refer too. For a ``trace`` they are gathered in memory first,
        and ``download=False`` is refused. Batches may differ in steps, and a ``DataLoader`` may pad
        its samples: the result is then as if all had been padded to the longest, with their own
        steps as ``durations``.

        Args:
            inputs: Real numbers of any dtype, which become float32 and are never rescaled. A
                CUDA tensor is read where it lies, once its stream has done the work before. A
                network with state also takes ``Streams`` of shape (batch, *input_shape) as spike
                trains, with a cycle for each step. Without state, ``Streams`` go as they are
                to the multipliers of a first, stochastic layer.
            labels: The right class of each sample, for ``Result.accuracy``.
            steps: For a network with state: the inputs have no axis of steps, and each sample is
                the input of so many. What follows from it alone is computed once.
            record: Layers whose signals to keep: all but "streams", "cycle_counts" and
                "rail_counts". A dict chooses the signals, as in ``{"conv1": ["streams"]}``.
            trace: Where to write an HDF5 trace, with what is recorded, for ``verify`` to replay.
            keep_records: False sends recorded signals to the trace alone, to save memory.
            state: Where the sequences start, such as an earlier result's. By default, at rest.
            durations: The steps of each sequence, where they differ. What lies past them is
                ignored, outputs and signals there are zero, and the result has no state.
            first_sample: The index of the first row in the whole data set. With it, a batch run in
                pieces has the same ``Philox`` streams as in one.
            download: False leaves the outputs on the device until they are read.
            running: Asks for ``Result.running_accuracy`` under a design that counts: that of its
                last stochastic layer stopped after each cycle, with the layers before it whole.
            stop_margin: Asks for ``Result.stopped``: each sample stops once the total so far of
                its leading output is this far ahead. The outputs are still those of all cycles.
            progress: Whether a run that lasts over a second shows a bar.
        """
        rows = PerSample.checked(labels, durations, state)
        lasting = checked_steps("steps", steps, self._network)
        recordings = [] if record is None else _recordings(record)
        file = None if trace is None else _arguments.path("trace", trace)
        keep = _arguments.flag("keep_records", keep_records)
        first = _arguments.integer("first_sample", first_sample)
        fetch = _arguments.flag("download", download)
        follows = _arguments.flag("running", running)
        margin = None if stop_margin is None else _arguments.real("stop_margin", stop_margin)
        shown = _arguments.flag("progress", progress)
        if state is not None and state._unitless:
            _warn_of_missing_units(state._unitless & set(self._native.arrays_in_chosen_units))

        # By warning, the samples of the batches that gave it. None counts them all.
        warned: Counter[str | None] = Counter()
        losses: set[str] = set()

        def native(batch: Inputs) -> _core.Inputs:
            return network_inputs("inputs", batch, self._network, lasting)

        def part(batch: _core.Inputs, own: PerSample, before: int, report: _Report) -> _core.Result:
            result = self._native.run(
                batch,
                own.labels,
                recordings,
                file,
                keep,
                first + before,
                None if own.state is None else own.state._native,
                own.durations,
                fetch,
                follows,
                margin,
                lambda done: report(before + done),
            )
            warned.update(dict.fromkeys([None, *result.warnings], sample_count(batch)))
            losses.update(result.losses)
            return result

        def finished(parts: Iterable[_core.Result]) -> Result:
            result = wrapped_result(parts, self._lengths)
            usual = [said for said, count in warned.items() if said and 2 * count > warned[None]]
            for warning in usual + sorted(losses):
                warnings.warn(warning, stacklevel=3)
            return result

        source: Any = inputs
        form = form_of(self._network, lasting)
        if are_batches("inputs", source, form):
            if not fetch:
                raise ValueError("download=False needs the inputs as one batch, not an iterable")
            pieces = batches("inputs", source, form, has_durations=durations is not None)
            if file is None:
                return finished(_each(pieces, rows, native, part, shown))
            whole = gathered(pieces, form)
            rows.require_rows(whole.rows.stop)
            source, rows = whole.inputs, rows.of(whole)
        samples = native(source)
        with progress_bar("running", shown, sample_count(samples)) as report:
            return finished([part(samples, rows, 0, report)])

    def __reduce__(self) -> tuple[Any, ...]:
        options = {
            "device": self._asked_device,
            "ranges": self.ranges,
            "input_spikes": self._input_spikes,
            "shortcuts": self._shortcuts,
        }
        return _rebuild, (self._network, self._design, options, self._native.short_calibration)

    def _built_design(self, layer: str) -> Design:
        """With all that was left open filled in."""
        saved = self._native.layer(layer).design
        # The design that was given has had the same warnings.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return Float() if saved is None else design_of(saved)

    def _table(self) -> tuple[str, list[tuple[object, ...]]]:
        layers = map(self._native.layer, self._network.names)
        rows: list[tuple[object, ...]] = [
            (each.name, tuple(each.output_shape), each) for each in layers
        ]
        return f"Simulator on {self.device}, input {self._network.input_shape}", rows

    def __str__(self) -> str:
        return text_table(*self._table(), whole=True)

    def __repr__(self) -> str:
        return text_table(*self._table())

    def _repr_html_(self) -> str:
        return html_table(*self._table(), ["layer", "output", "built as"])


def _warn_of_missing_units(arrays: frozenset[tuple[str, str]]) -> None:
    if arrays:
        warnings.warn(
            f"the state has integers without a unit in {', '.join(map(' '.join, sorted(arrays)))}. "
            "They are read as levels of 16 state bits, which this design's own are not; give State "
            "their units, such as units=state.units of the state that they came from",
            stacklevel=3,
        )


def _each(
    pieces: Iterable[Batch],
    rows: PerSample,
    native: Callable[[Inputs], _core.Inputs],
    part: Callable[..., _core.Result],
    shown: bool,
) -> Iterator[_core.Result]:
    with progress_bar("running", shown) as report:
        for batch in pieces:
            own = rows.of(batch)
            with naming_batch("inputs", batch.number):
                result = part(native(batch.inputs), own, batch.rows.start, report)
            yield result
            report(batch.rows.stop)
    rows.require_rows(batch.rows.stop)


def _rebuild(network: Network, design: Design, options: dict[str, Any], checks: Any) -> Simulator:
    # Whoever built the original has had its warnings.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        simulator = Simulator(network, design, **options)
    simulator._native = simulator._native.with_short_calibration(*checks)
    return simulator


def checked_ranges(ranges: Ranges) -> dict[str, Any]:
    def checked(name: str, value: Any) -> float | tuple[float, ...]:
        if isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1:
            return tuple(_arguments.real(name, each) for each in value)
        return _arguments.real(name, value)

    if not isinstance(ranges, Mapping):
        raise _arguments.wrong_type("ranges", "a dict from names to numbers", ranges)
    return {
        _arguments.word("a key of ranges", name): checked(f"ranges[{name!r}]", value)
        for name, value in ranges.items()
    }


def all_ranges(single: dict[str, float], by_channel: dict[str, list[float]]) -> dict[str, Any]:
    return {**single, **{name: tuple(own) for name, own in by_channel.items()}}


def _recordings(record: Names | Mapping[str, Names]) -> list[tuple[str, list[str]]]:
    if isinstance(record, Mapping):
        return [
            (name, _arguments.names(f"record[{name!r}]", record[name]))
            for name in _arguments.names("record", record)
        ]
    return [(name, []) for name in _arguments.names("record", record)]
