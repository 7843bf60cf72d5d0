"""All that a sweep's results depend on, checked before any of it runs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from math import inf, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments, _core
from .._bitstream.streams import Streams
from .._design.designs import Design, Float, require_design
from .._network import Network
from .._run.batches import Batches, are_batches, batches
from .._run.calibration import RangeRule
from .._run.inputs import Inputs
from .._run.simulator import Simulator, checked_ranges
from .._support.rows import Rows
from .samples import Samples


class Block(NamedTuple):
    """A design, by its position, on the samples from ``start`` up to ``stop``."""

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
    network: Network
    designs: list[Design]
    inputs: Samples
    labels: NDArray[np.int64]
    calibration: Samples | None
    ranges: dict[str, float]
    range_rule: RangeRule
    input_spikes: int | None
    numerics_version: int

    @property
    def classes(self) -> int:
        return prod(self.network.output_shape)

    @property
    def setting(self) -> dict[str, Any]:
        """What the blocks of every design depend on."""
        names = ("numerics_version", "network", "calibration", "ranges", "input_spikes")
        return {name: getattr(self, name) for name in names}


def checked_job(
    network: Network,
    designs: Iterable[Design],
    inputs: Inputs | Batches,
    labels: ArrayLike | None,
    calibration: Inputs | Batches | None,
    ranges: Mapping[str, float] | None,
    range_rule: RangeRule,
    input_spikes: int | None,
) -> Job:
    """Raises for what is wrong whatever the design."""
    _arguments.instance("network", network, Network, "a Network")
    if not isinstance(designs, Iterable):
        raise _arguments.wrong_type("designs", "a list of designs", designs)
    listed = [require_design(f"designs[{at}]", design) for at, design in enumerate(designs)]
    typical = None if calibration is None else _held("calibration", calibration, network)
    # Building it checks the calibration data, input_spikes and range_rule.
    Simulator(network, Float(), typical, "cpu", input_spikes=input_spikes, range_rule=range_rule)
    given_ranges = checked_ranges({} if ranges is None else ranges)
    if unknown := given_ranges.keys() - network.names:
        raise ValueError(f"ranges: no layer {min(unknown)!r}, only {', '.join(network.names)}")
    for name, value in given_ranges.items():
        if not 0 < value < inf:
            raise ValueError(f"ranges[{name!r}] must be positive and finite, not {value}")
    samples, classes = _labelled(inputs, labels, network)
    if len(samples) == 0:
        raise ValueError(f"a sweep needs at least one sample, but the inputs are {samples.shape}")
    return Job(
        network=network,
        designs=listed,
        inputs=samples,
        labels=_checked_labels(classes, len(samples), prod(network.output_shape)),
        calibration=typical,
        ranges=given_ranges,
        range_rule=range_rule,
        input_spikes=input_spikes,
        numerics_version=_core.numerics_version,
    )


def _labelled(inputs: Any, labels: ArrayLike | None, network: Network) -> tuple[Samples, Any]:
    own_labels = Rows()

    def require_labels_once(in_batches: bool) -> None:
        if (labels is not None) == in_batches:
            raise ValueError("a sweep needs labels once: as its argument, or else in the batches")

    def unlabelled() -> Iterator[Any]:
        for batch in batches("inputs", inputs, network):
            require_labels_once(batch.labels is not None)
            if batch.labels is None:
                batch.require_order("labels")
            else:
                own_labels.append(batch.labels)
            yield _checked("the inputs", batch.inputs, network)

    if not are_batches("inputs", inputs, network):
        require_labels_once(False)
        return Samples.of(_checked("the inputs", inputs, network)), labels
    return Samples.copied(unlabelled()), own_labels.array() if labels is None else labels


def _held(name: str, given: Any, network: Network) -> Samples:
    if not are_batches(name, given, network):
        return Samples.of(_checked(name, given, network))
    pieces = batches(name, given, network, labelled=False)
    return Samples.copied(_checked(name, batch.inputs, network) for batch in pieces)


def _checked(name: str, given: Any, network: Network) -> NDArray[Any] | Streams:
    if isinstance(given, Streams) and not network.has_state:
        raise TypeError("a sweep takes Streams only as spike trains, and this network has no state")
    samples = (
        given if isinstance(given, Streams) else _arguments.array(name.removeprefix("the "), given)
    )
    axes = ["batch", "steps"][: 1 + (network.has_state and not isinstance(samples, Streams))]
    if len(samples.shape) < len(axes) or samples.shape[len(axes) :] != network.input_shape:
        wanted = ", ".join([*axes, *map(str, network.input_shape)])
        raise ValueError(f"{name} must have shape ({wanted}), not {samples.shape}")
    return samples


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
