"""A sweep's samples and labels, checked against the network."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments
from .._bitstream.streams import Streams
from .._network import Network
from .._run.batches import are_batches, batches
from .._support.rows import Rows
from .samples import Samples


def labelled(inputs: Any, labels: ArrayLike | None, network: Network) -> tuple[Samples, Any]:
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


def held(name: str, given: Any, network: Network) -> Samples:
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
