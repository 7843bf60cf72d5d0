"""A sweep's samples and labels, checked against the network."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments
from .._bitstream.streams import Streams
from .._network import Network
from .._run.batches import are_batches, batches, form_of, steps_of
from .._run.held_steps import repeated, steps_advice
from .._run.packed_counts import PackedCounts
from .._run.stated_durations import checked_durations
from .._run.step_axis import unpadded
from .._support.rows import Rows
from .samples import Given, Samples


class Labelled(NamedTuple):
    samples: Samples
    labels: Any
    durations: NDArray[np.int64] | None


def labelled(
    inputs: Any,
    labels: ArrayLike | None,
    durations: ArrayLike | None,
    network: Network,
    steps: int | None,
) -> Labelled:
    own_labels, own_steps, form = Rows(), Rows(), form_of(network, steps)

    def require_labels_once(in_batches: bool) -> None:
        if (labels is not None) == in_batches:
            raise ValueError("a sweep needs labels once: as its argument, or else in the batches")

    def unlabelled() -> Iterator[Any]:
        for batch in batches("inputs", inputs, form, has_durations=durations is not None):
            require_labels_once(batch.labels is not None)
            if batch.labels is None:
                batch.require_order("labels")
            else:
                own_labels.append(batch.labels)
            if durations is not None:
                batch.require_order("durations")
            rows = _checked("the inputs", batch.inputs, network, steps)
            known = steps_of(rows, network) if batch.durations is None else batch.durations
            own_steps.append(np.full(len(rows), known, np.int64))
            yield rows

    if are_batches("inputs", inputs, form):
        samples = Samples.copied(unlabelled())
        labels, most = own_labels.array() if labels is None else labels, own_steps.array()
    else:
        require_labels_once(False)
        samples = Samples.of(_checked("the inputs", inputs, network, steps))
        most = samples.held_steps()
    if not network.has_state:
        if durations is not None:
            raise ValueError("durations were given, but the network has no state, and so no steps")
        return Labelled(samples, labels, None)
    lasting = most if durations is None else checked_durations(durations, most)
    return Labelled(samples, labels, lasting if (lasting < samples.held_steps()).any() else None)


def typical_samples(given: Any, network: Network, steps: int | None) -> Samples:
    """They may lack an axis of steps, and then last for ``steps`` too."""

    def checked(batch: Any) -> Given:
        samples = _rows("calibration", batch)
        is_plain = isinstance(samples, np.ndarray) and samples.shape[1:] == network.input_shape
        if is_plain and steps is None:
            return samples
        return _checked("calibration", samples, network, steps if is_plain else None)

    if not are_batches("calibration", given, network):
        return Samples.of(checked(given))
    pieces = batches("calibration", given, network, labelled=False)
    return Samples.copied(
        checked(own) for batch in pieces for own in unpadded(batch.inputs, batch.durations)
    )


def _rows(name: str, given: Any) -> Given:
    return given if isinstance(given, Streams | PackedCounts) else _arguments.array(name, given)


def _checked(name: str, given: Any, network: Network, steps: int | None) -> Given:
    if isinstance(given, Streams) and not network.has_state:
        raise TypeError("a sweep takes Streams only as spike trains, and this network has no state")
    samples = _rows(name.removeprefix("the "), given)
    if steps is not None and not isinstance(samples, np.ndarray):
        raise ValueError(f"steps was given, but {name} are spikes, which have steps of their own")
    has_steps = network.has_state and steps is None and not isinstance(samples, Streams)
    axes = ["batch", "steps"][: 1 + has_steps]
    if len(samples.shape) < len(axes) or samples.shape[len(axes) :] != network.input_shape:
        wanted = ", ".join([*axes, *map(str, network.input_shape)])
        advice = steps_advice(samples.shape, network) * has_steps
        raise ValueError(f"{name} must have shape ({wanted}), not {samples.shape}{advice}")
    return samples if steps is None else repeated(np.asarray(samples), steps)


def checked_labels(labels: Any, samples: int, classes: int) -> NDArray[np.int64]:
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
