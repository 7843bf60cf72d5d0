"""All that a sweep's results depend on, checked before any of it runs."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments, _core, _tune
from .._design.designs import Float
from .._network import Network
from .._run.batches import Batches
from .._run.calibration import RangeRule
from .._run.inputs import Inputs, checked_steps
from .._run.simulator import Ranges, Simulator, checked_ranges
from .data import checked_labels, labelled, typical_samples
from .entries import Designs, Entry, listed, marked_for_tuning, under_seeds
from .models import Model
from .overheard import overheard
from .pricing import checked_options
from .samples import Samples
from .seeds import checked_seeds


class Block(NamedTuple):
    """The design of an entry, by its row, on the samples from ``start`` up to ``stop``.

    One without samples stands for its estimate.
    """

    design: int
    start: int
    stop: int


class Scores(NamedTuple):
    """What a block gave. One from a store of version 1 has no ``clipping`` or ``overflows``."""

    ranks: NDArray[np.int64]
    """For each sample, the classes that came out ahead of its label: all, if it has no number."""
    seconds: float
    clipping: dict[str, tuple[int, int]] | None = None
    overflows: int | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Job:
    model: Model
    """That of the entries that bring none. Without a network, the first entry's stands in."""
    entries: list[Entry]
    inputs: Samples
    labels: NDArray[np.int64]
    durations: NDArray[np.int64] | None
    """None unless a sample is padded."""
    calibration: Samples | None
    range_rule: RangeRule
    numerics_version: int
    tune_version: int | None
    estimate: dict[str, Any] | None
    """Its options, if designs are priced."""

    @property
    def classes(self) -> int:
        return prod(self.model.network.output_shape)

    def durations_between(self, start: int, stop: int) -> NDArray[np.int64] | None:
        return None if self.durations is None else self.durations[start:stop]

    def setting(self, entry: Entry | None = None) -> dict[str, Any]:
        """What blocks depend on besides their design. By default, those of the sweep's model."""
        model, calibration = self.model, self.calibration
        if entry is not None and entry.has_own_model:
            model, calibration = entry.model, None
        return model.content | {
            "numerics_version": self.numerics_version,
            "calibration": calibration,
        }


def checked_job(
    network: Network | None,
    designs: Designs,
    inputs: Inputs | Batches,
    labels: ArrayLike | None,
    calibration: Inputs | Batches | None,
    *,
    ranges: Ranges | None,
    range_rule: RangeRule,
    input_spikes: int | None,
    seeds: _arguments.Sizes | None,
    tune: bool,
    estimate: bool | Mapping[str, Any] = False,
    steps: int | None = None,
    durations: ArrayLike | None = None,
) -> Job:
    """Raises for what is wrong whatever the design."""
    given_ranges = checked_ranges({} if ranges is None else ranges)
    shared = None if network is None else _shared_model(network, given_ranges, input_spikes)
    entries = listed(designs, shared)
    if shared is None and not entries:
        raise ValueError("a sweep needs a network, or else a Simulator or a model in designs")
    model = shared or entries[0].model
    if _arguments.flag("tune", tune):
        entries = marked_for_tuning(entries)
        if calibration is None:
            raise ValueError("tune needs calibration: the samples on which it tries its changes")
        if _arguments.word("range_rule", range_rule) == "max":
            raise ValueError("tune searches for the ranges, so it cannot go with range_rule='max'")
    if seeds is not None:
        entries = under_seeds(entries, checked_seeds(seeds))

    network = model.network
    steps = checked_steps("steps", steps, network)
    typical = None if calibration is None else typical_samples(calibration, network, steps)
    # Building it checks the calibration data, input_spikes and range_rule. The sweep warns itself.
    with overheard():
        Simulator(
            network, Float(), typical, "cpu", input_spikes=input_spikes, range_rule=range_rule
        )
    if entries and all(entry.has_own_model for entry in entries):
        _warn_of_unused(
            calibration=calibration is not None,
            ranges=bool(given_ranges),
            range_rule=range_rule != "least_error",
            input_spikes=input_spikes is not None,
        )
        typical = None
    elif calibration is None and range_rule != "least_error":
        warnings.warn("the sweep has no use for range_rule, which is for calibration", stacklevel=3)
    samples, classes, lasting = labelled(inputs, labels, durations, network, steps)
    if len(samples) == 0:
        raise ValueError(f"a sweep needs at least one sample, but the inputs are {samples.shape}")
    if tune and network.has_state and typical is not None and _lacks_steps(typical, network):
        raise ValueError(
            "tune needs calibration with a batch axis and an axis of steps, as the inputs have, "
            f"but it is {typical.shape}"
        )
    return Job(
        model=model,
        entries=entries,
        inputs=samples,
        labels=checked_labels(classes, len(samples), prod(network.output_shape)),
        durations=lasting,
        calibration=typical,
        range_rule=range_rule,
        numerics_version=_core.numerics_version,
        tune_version=_tune.VERSION if tune else None,
        estimate=checked_options(estimate),
    )


def _lacks_steps(samples: Samples, network: Network) -> bool:
    return samples.length is None and samples.shape[1:] == network.input_shape


def _shared_model(network: Network, ranges: dict[str, float], input_spikes: int | None) -> Model:
    expected = "a Network, or None if designs has only simulators and trained models"
    _arguments.instance("network", network, Network, expected)
    if unknown := ranges.keys() - network.names:
        raise ValueError(f"ranges: no layer {min(unknown)!r}, only {', '.join(network.names)}")
    for name, value in ranges.items():
        own = value if isinstance(value, tuple) else (value,)
        if not any(own) or not all(0 <= each < inf for each in own):
            raise ValueError(f"ranges[{name!r}] must be positive and finite, not {value}")
    return Model(network, ranges, input_spikes)


def _warn_of_unused(**are_given: bool) -> None:
    if names := [name for name, is_given in are_given.items() if is_given]:
        warnings.warn(
            "every entry of designs brings its own ranges and input_spikes, "
            f"so the sweep has no use for {' or '.join(names)}",
            stacklevel=4,
        )
