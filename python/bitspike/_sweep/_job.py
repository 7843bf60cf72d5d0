"""All that a sweep's results depend on, checked before any of it runs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import inf, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments, _core
from .._batches import Batches, are_batches, batches, gathered, one_batch
from .._designs import Design, Float, require_design
from .._inputs import Inputs
from .._network import Network
from .._simulator import Simulator, checked_ranges
from .._streams import Streams

Batch = NDArray[np.float32] | Streams


class Block(NamedTuple):
    """A design, by its position, on the samples from ``start`` up to ``stop``."""

    design: int
    start: int
    stop: int


class Scores(NamedTuple):
    """For each sample of a block, how many classes came out ahead of its label."""

    ranks: NDArray[np.int64]
    seconds: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Job:
    network: Network
    designs: list[Design]
    inputs: NDArray[Any]
    """Numbers in their own dtype, which is often smaller than float32, or the words of trains."""
    train_length: int | None
    labels: NDArray[np.int64]
    calibration: Batch | None
    ranges: dict[str, float]
    input_spikes: int | None
    numerics_version: int

    def batch(self, start: int, stop: int) -> Batch:
        if self.train_length is None:
            return _arguments.reals("inputs", self.inputs[start:stop])
        return Streams.from_words(self.inputs[start:stop], self.train_length)


def checked_job(
    network: Network,
    designs: Iterable[Design],
    inputs: Inputs | Batches,
    labels: ArrayLike | None,
    calibration: Inputs | Batches | None,
    ranges: Mapping[str, float] | None,
    input_spikes: int | None,
) -> Job:
    """Raises for what is wrong whatever the design."""
    _arguments.instance("network", network, Network, "a Network")
    if not isinstance(designs, Iterable):
        raise _arguments.wrong_type("designs", "a list of designs", designs)
    listed = [require_design(f"designs[{at}]", design) for at, design in enumerate(designs)]
    typical = None if calibration is None else one_batch("calibration", calibration, network)
    if typical is not None and not isinstance(typical, Streams):
        typical = _arguments.reals("calibration", typical)
    # Building it checks the calibration data and input_spikes.
    Simulator(network, Float(), typical, "cpu", input_spikes=input_spikes)
    given_ranges = checked_ranges({} if ranges is None else ranges)
    if unknown := given_ranges.keys() - network.names:
        raise ValueError(f"ranges: no layer {min(unknown)!r}, only {', '.join(network.names)}")
    for name, value in given_ranges.items():
        if not 0 < value < inf:
            raise ValueError(f"ranges[{name!r}] must be positive and finite, not {value}")
    samples, own_labels = _whole(inputs, network)
    if (labels is None) == (own_labels is None):
        raise ValueError("a sweep needs labels once: as its argument, or else in the batches")
    _check_inputs(samples, network)
    return Job(
        network=network,
        designs=listed,
        inputs=samples.words if isinstance(samples, Streams) else samples,
        train_length=samples.length if isinstance(samples, Streams) else None,
        labels=_checked_labels(
            own_labels if labels is None else labels, len(samples), prod(network.output_shape)
        ),
        calibration=typical,
        ranges=given_ranges,
        input_spikes=input_spikes,
        numerics_version=_core.numerics_version,
    )


def _whole(given: Any, network: Network) -> tuple[NDArray[Any] | Streams, NDArray[np.int64] | None]:
    """All samples as one batch, with the labels that came with them."""
    labels = None
    if are_batches("inputs", given, network):
        given, labels, *_ = gathered(batches("inputs", given, network), network)
    return given if isinstance(given, Streams) else _arguments.array("inputs", given), labels


def _check_inputs(samples: NDArray[Any] | Streams, network: Network) -> None:
    if isinstance(samples, Streams) and not network.has_state:
        raise TypeError("a sweep takes Streams only as spike trains, and this network has no state")
    axes = ["batch", "steps"][: 1 + (network.has_state and not isinstance(samples, Streams))]
    if len(samples.shape) < len(axes) or samples.shape[len(axes) :] != network.input_shape:
        wanted = ", ".join([*axes, *map(str, network.input_shape)])
        raise ValueError(f"the inputs must have shape ({wanted}), not {samples.shape}")
    if len(samples) == 0:
        raise ValueError(f"a sweep needs at least one sample, but the inputs are {samples.shape}")


def _checked_labels(labels: Any, samples: int, classes: int) -> NDArray[np.int64]:
    whole = _arguments.whole_numbers("labels", labels, np.int64, "whole class numbers")
    if whole.shape != (samples,):
        raise ValueError(f"{samples} samples take labels of shape ({samples},), not {whole.shape}")
    if (outside := (whole < 0) | (whole >= classes)).any():
        row = outside.argmax()
        raise ValueError(
            f"labels must be classes from 0 to {classes - 1}, "
            f"but the one in row {row} is {whole[row]}"
        )
    return whole
