"""The candidates of a tuning, and the choice among them."""

# So that help() shows the names of the types, and not all that they stand for.
from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _arguments
from .._bitstream.devices import Device
from .._bitstream.streams import Streams
from .._design.designs import Design, Float, require_design, uses_chip
from .._diagnosis.variants import takes_levels, without_repeated_warnings
from .._layers.graph import output_shapes
from .._layers.quantise import refuse_quantised
from .._layers.traits import has_own_design, is_product, is_weighted
from .._network import Network
from .._run.batches import Batches, are_batches, batches, gathered
from .._run.held_steps import distinct_steps, held_for, held_reals, steps_advice
from .._run.inputs import Inputs
from .._run.layer_runner import LayerRunner, Reals, weightings
from .._run.simulator import Ranges, Simulator
from .._run.step_axis import in_durations, own_steps, unpadded
from .._support.progress import progress_bar
from .draft import Doubles, Draft
from .equalising import Channels, channel_sizes, equalise, gains_for_ranges, scalable_channels
from .fitting import Fitted, fitted
from .stand_ins import counted, with_one_range
from .walk import Walk

VERSION = 2
"""Raised whenever the same arguments would give another network."""

_MOST_VALUES = 1 << 25
_MOST_SAMPLES = 2048
_SHARES = (0.5, 1.0)
_ALL = slice(None)
_HALVES = (slice(0, None, 2), slice(1, None, 2))
_LEAST_TO_SPLIT = 8
_WIDENINGS = [percent / 100 for percent in range(1, 9)]


class Tuned(Simulator):
    """A simulator whose ``changes`` say, a sentence each, how it differs from the default."""

    changes: list[str]

    def _table(self) -> tuple[str, list[tuple[object, ...]]]:
        title, rows = super()._table()
        return f"{title}, tuned: see its changes", rows

    def __reduce__(self) -> tuple[Any, ...]:
        return _as_tuned, (_Plain(super().__reduce__()), self.changes)


@dataclass
class _Plain:
    reduced: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.reduced


def _as_tuned(simulator: Simulator, changes: list[str]) -> Tuned:
    tuned = object.__new__(Tuned)
    vars(tuned).update(vars(simulator), changes=changes)
    return tuned


def warn_if_on_chip(design: Design) -> None:
    if uses_chip(design):
        warnings.warn(
            "a chip scales weights with their thresholds, and has no gains, so nothing is tuned",
            stacklevel=3,
        )


def tune(
    network: Network,
    design: Design,
    calibration: Inputs | Batches,
    device: str | Device = "auto",
    *,
    ranges: Ranges | None = None,
    input_spikes: int | None = None,
    steps: int | None = None,
    progress: bool = True,
) -> Tuned:
    """Return a ``Simulator`` of a network that has been fitted to the design, without labels.

    It evens out channels, searches each layer's range, clips weights, and corrects gains and
    biases, as far as each brings the layer closer to ``Float`` on the ``calibration`` samples.
    For a design that scales nothing, such as ``geo``, it rescales the network. The simulator's
    ``changes`` say what was done, and its ``network`` and ``ranges`` hold the outcome.

    On those samples, which it holds in memory, it is never worse than the default simulator: in
    the square error of the outputs, or in the predictions that equal ``Float``'s. The other
    arguments are those of ``Simulator``; ``ranges`` are kept as they are given. ``steps`` is
    as in ``run``, for ``calibration``.

    >>> net, images, labels = bs.load_demo()
    >>> sim = bs.tune(net, bs.Fixed(3), images[:64])
    >>> sim.changes[-1].split(":")[0], sim.run(images, labels).accuracy > 0.8
    ('dense1', True)
    """
    shown = _arguments.flag("progress", progress)
    _arguments.instance("network", network, Network, "a Network")
    refuse_quantised("tune", network)
    calibration = held_for(steps, "calibration", calibration, network)
    tuning = Tuning(network, design, calibration, device, ranges, input_spikes)
    warn_if_on_chip(design)
    if not tuning.has_work:
        return _as_tuned(tuning.build(network, tuning.default.ranges, quiet=False), [])
    with progress_bar("tuning", shown, unit="layers") as report:
        layers = sum(each.is_quantised for each in weightings(tuning.default).values())
        done = count(1)
        default = tuning.judged(tuning.default, [])
        equalised = [tuning.judged(*each) for each in tuning.equalised(tuning.lasting_shares())]
        candidates = [default, *equalised]
        start = min(candidates, key=lambda each: each.error)
        # Neurons magnify small errors by chance, so each half of the samples is tried too.
        parts = [_ALL, *_HALVES * (network.has_state and len(tuning.in_search) > 1)]
        total = layers * len(parts)
        for part in parts:
            candidates += tuning.searched(start, part, lambda: report(next(done), total))
        # Before any rescaling, what equalising is worth may have been chance.
        has_gained = min(each.error for each in candidates) < start.error
        if start is not default and (tuning.is_unscaled or not has_gained):
            candidates += tuning.searched(default, _ALL, lambda: report(next(done), total + layers))
        candidates += tuning.redrawn(min(candidates, key=lambda each: each.error), default.agreeing)
    no_worse = [each for each in candidates if each.agreeing >= default.agreeing]
    best = min(no_worse, key=lambda each: each.error)
    found = best.simulator
    return _as_tuned(tuning.build(found.network, found.ranges, quiet=False), best.changes)


@dataclass(frozen=True)
class _Candidate:
    simulator: Simulator
    changes: list[str]
    error: float
    agreeing: int


def held_samples(calibration: Any, network: Network) -> tuple[Reals, NDArray[np.int64] | None]:
    """With their durations, if any is padded."""
    durations = None
    if calibration is None:
        raise TypeError("calibration must be typical samples, not None")
    if are_batches("calibration", calibration, network):
        whole = gathered(batches("calibration", calibration, network, labelled=False), network)
        calibration, durations = whole.inputs, whole.durations
    if isinstance(calibration, Streams):
        if not network.has_state:
            raise TypeError("calibration must be numbers, not Streams, since it runs under Float")
        calibration = np.moveaxis(calibration.bits(), -1, 1)
    samples = held_reals("calibration", calibration)
    lead = 1 + network.has_state
    if samples.shape[lead:] != network.input_shape or samples.ndim <= lead or samples.size == 0:
        wanted = ["samples", *["steps"] * network.has_state, *map(str, network.input_shape)]
        raise ValueError(
            f"calibration must have shape ({', '.join(wanted)}) and not be empty, "
            f"but has {samples.shape}{steps_advice(samples.shape, network)}"
        )
    if durations is not None:
        samples[~in_durations(samples, durations)] = 0
    if not (finite := np.isfinite(distinct_steps(samples)).reshape(len(samples), -1).all(1)).all():
        raise ValueError(f"calibration sample {np.argmin(finite)} has a value that is not finite")
    if durations is None:
        return samples, None
    if not (lasts := durations > 0).any():
        raise ValueError("calibration must not be empty, but all its durations are 0")
    samples, durations = samples[lasts, : durations.max()], durations[lasts]
    return samples, durations if np.ptp(durations) else None


class Tuning:
    def __init__(
        self,
        network: Network,
        design: Design,
        calibration: Any,
        device: str | Device,
        ranges: Ranges | None,
        input_spikes: int | None,
    ) -> None:
        self._design = require_design("design", design)
        self._samples, self._durations = held_samples(calibration, network)
        self._device, self._input_spikes = device, input_spikes
        self.default = self.build(network, ranges)
        self._held_ranges = dict(ranges or {})
        places = weightings(self.default).values()
        products = [name for name, layer in network.layers.items() if is_product(layer)]
        designs = [each.design for each in places] + list(map(self.default._built_design, products))
        self.is_unscaled = any(at.has_unscaled_inputs or at.weight_scale == "none" for at in places)
        self.has_work = any(each != Float() for each in designs) and not (
            any(map(takes_levels, designs)) or uses_chip(design)
        )
        largest = max(map(prod, output_shapes(network).values()))
        steps = self._samples.shape[1] if network.has_state else 1
        most = min(max(_MOST_VALUES // (largest * steps), 1), _MOST_SAMPLES)
        self.in_search = range(0, len(self._samples), -(-len(self._samples) // most))
        self._reference: Any = None

    def _unpadded(self, part: slice) -> Reals | list[Reals]:
        samples = self._samples[part]
        return samples if self._durations is None else unpadded(samples, self._durations[part])

    def build(
        self,
        network: Network,
        ranges: Ranges | None = None,
        design: Design | None = None,
        *,
        quiet: bool = True,
    ) -> Simulator:
        def built() -> Simulator:
            return Simulator(
                network,
                design or self._design,
                self._unpadded(_ALL),
                self._device,
                ranges=ranges,
                input_spikes=self._input_spikes,
                progress=False,
            )

        if not quiet:
            return built()
        with without_repeated_warnings():
            return built()

    def judged(self, simulator: Simulator, changes: list[str]) -> _Candidate:
        def outcome(of: Simulator) -> tuple[Doubles, Any]:
            with without_repeated_warnings():
                result = of.run(self._samples, durations=self._durations, progress=False)
            outputs = result.outputs.astype(np.float64)
            return outputs.sum(1) if of.network.has_state else outputs, result.predictions

        if self._reference is None:
            self._reference = outcome(self.build(self.default.network, design=Float()))
        outputs, predictions = outcome(simulator)
        error = np.nan_to_num(np.mean((outputs - self._reference[0]) ** 2), nan=np.inf)
        return _Candidate(simulator, changes, error, np.sum(predictions == self._reference[1]))

    @cached_property
    def _scalable(self) -> list[Channels]:
        draft = Draft(self.default.network)
        return scalable_channels(draft, weightings(self.default), set(self._held_ranges))

    def lasting_shares(self) -> Sequence[float]:
        """Those that also help unseen samples, in which a faint channel may be strong, and clip."""
        if not self._scalable or self.is_unscaled or len(self._samples) < _LEAST_TO_SPLIT:
            return _SHARES

        def on_half(half: slice, ranges: Ranges) -> Tuning:
            network, samples = self.default.network, self._unpadded(half)
            return Tuning(network, self._design, samples, self._device, ranges, self._input_spikes)

        try:
            seen = on_half(_HALVES[0], self._held_ranges)
            tried = [seen.default, *(each for each, _ in seen.equalised(_SHARES))]
        except ValueError:
            # One half leaves a layer silent, so that it has no range.
            return ()
        # It only judges, so it needs no calibration of its own.
        unseen = on_half(_HALVES[1], self.default.ranges)
        usual, *errors = (unseen.judged(each, []).error for each in tried)
        return [share for share, error in zip(_SHARES, errors, strict=False) if error < usual]

    def equalised(self, shares: Sequence[float]) -> list[tuple[Simulator, list[str]]]:
        network, groups = self.default.network, self._scalable
        readers = [name for group in groups for name in group.readers]
        if not readers or not shares:
            return []
        walk, sizes = self._walks(network, self.in_search)[0], {}
        for name in network.names:
            edges = walk.take(name)
            if name in readers:
                sizes[name] = channel_sizes(
                    own_steps(sum(edges[1:], edges[0]), walk.durations), 1 + network.has_state
                )
            walk.run(name, edges)
        said = [f"equalised the channels that go into {', '.join(readers)}"]
        found = []
        for share in shares:
            draft = Draft(network)
            for group in groups:
                equalise(draft, group, sizes, share)
            found.append((self.build(draft.network(), self._held_ranges), said))
        return found

    def searched(
        self, start: _Candidate, part: slice, report: Callable[[], None]
    ) -> list[_Candidate]:
        even, said = self._with_gains(start.simulator)
        fit = self.fit(even, report, part=part)
        try:
            built = self.build(fit.draft.network(), fit.ranges)
        except ValueError:
            if not fit.draft.gains or counted(self._design) == self._design:
                raise
            # Streams cannot pass through the gains that some scales need.
            return []
        return [self.judged(built, start.changes + said + fit.changes)]

    def _with_gains(self, start: Simulator) -> tuple[Simulator, list[str]]:
        """In place of the ranges by channel that calibration chose, which no search could move."""
        draft, ranges, said = Draft(start.network), start.ranges, []
        for name in _with_channel_ranges(start):
            design: Any = self._design.layers.get(name, self._design)
            if name not in self._held_ranges and design.input_levels.scale is None:
                gain = gains_for_ranges(draft, name, ranges[name])
                ranges[name] = max(ranges[name])
                said.append(f"{name}: took one range, and '{gain}' for those by channel")
        return (self.build(draft.network(), ranges) if said else start), said

    def redrawn(self, closest: _Candidate, agreeing: int) -> list[_Candidate]:
        """Rounding decides a near tie by chance, which should not cost all that was gained.

        Ranges that are a little wider round anew, with about the same error.
        """
        network, ranges = closest.simulator.network, closest.simulator.ranges
        free = [
            name
            for name, layer in network.layers.items()
            if is_weighted(layer) and name in ranges and name not in self._held_ranges
        ]
        for share in _WIDENINGS if free and closest.agreeing < agreeing else ():
            wider = {name: np.multiply(ranges[name], 1 + share).tolist() for name in free}
            said = f"widened the ranges by {share:.0%}, so that no more predictions differ"
            found = self.judged(self.build(network, ranges | wider), [*closest.changes, said])
            if found.agreeing >= agreeing:
                return [found]
        return []

    def fit(
        self,
        start: Simulator,
        report: Callable[[], None],
        held_biases: Collection[str] = (),
        *,
        for_training: bool = False,
        part: slice = _ALL,
    ) -> Fitted:
        design = counted(self._design)
        stands_in = design != self._design or _with_channel_ranges(start)
        if stands_in:
            layers = start.network.layers
            held = {
                name: np.max(own) if is_weighted(layers[name]) else own
                for name, own in self._held_ranges.items()
                if has_own_design(layers[name])
            }
            start = self.build(start.network, design=with_one_range(design), ranges=held)
        reference, walk = self._walks(start.network, self.in_search[part])
        fit = fitted(start, reference, walk, self._held_ranges, held_biases, for_training, report)
        return replace(fit, ranges=fit.ranges | self._held_ranges) if stands_in else fit

    def _walks(self, network: Network, rows: range) -> tuple[Walk, Callable[[LayerRunner], Walk]]:
        """The one in float, and a maker of others. In all, loops carry the float spikes."""
        part = slice(rows.start, rows.stop, rows.step)
        samples = self._samples[part]
        durations = None if self._durations is None else self._durations[part]
        in_float = self.build(network, design=Float())
        closing = sorted({source for source, _ in network.delayed_edges})
        delayed = {}
        if closing:
            records = in_float.run(samples, record=closing, progress=False).records
            for name in closing:
                delayed[name] = np.roll(np.asarray(records[name].output, np.float32), 1, 1)
                delayed[name][:, 0] = 0

        def walk(runner: LayerRunner) -> Walk:
            return Walk(network, runner, samples, delayed, durations)

        return walk(LayerRunner(in_float)), walk


def _with_channel_ranges(simulator: Simulator) -> list[str]:
    layers = simulator.network.layers
    return [
        name
        for name, own in simulator.ranges.items()
        if isinstance(own, tuple) and is_weighted(layers[name])
    ]
