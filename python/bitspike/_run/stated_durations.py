"""Padded batches that say how long each sample is: ``spikes.Frames`` and ``PackedSequence``."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments
from .packed_counts import PackedCounts

_FRAMES = ("counts", "durations")
_PACKED_SEQUENCE = ("data", "batch_sizes", "sorted_indices", "unsorted_indices")


def states_durations(batch: object) -> bool:
    return isinstance(batch, tuple) and getattr(batch, "_fields", ()) in (_FRAMES, _PACKED_SEQUENCE)


def leads_with_durations(item: object) -> bool:
    """Whether it is such a batch, perhaps with its labels."""
    first = item[0] if isinstance(item, tuple | list) and item else None
    return states_durations(item) or states_durations(first)


def without_durations(item: Any) -> tuple[Any, NDArray[np.int64] | None]:
    """With the padded inputs in place of such a batch, whose durations come second."""
    if not leads_with_durations(item):
        return item, None
    batch, *labels = [item] if states_durations(item) else item
    if batch._fields == _PACKED_SEQUENCE:
        from torch.nn.utils.rnn import pad_packed_sequence

        batch = pad_packed_sequence(batch, batch_first=True)
    inputs, durations = batch
    if not isinstance(inputs, PackedCounts):
        inputs = _arguments.array("its inputs", inputs)
    if len(inputs.shape) < 2:
        raise ValueError(f"its inputs must have shape (batch, steps, ...), not {inputs.shape}")
    most = np.full(inputs.shape[0], inputs.shape[1])
    return (inputs, *labels) if labels else inputs, checked_durations(durations, most)


def checked_durations(durations: ArrayLike, most: NDArray[np.int64]) -> NDArray[np.int64]:
    whole = _arguments.whole_numbers("durations", durations, np.int64, "whole steps")
    if whole.shape != most.shape:
        raise ValueError(
            f"{len(most)} samples take durations of shape {most.shape}, not {whole.shape}"
        )
    if (outside := (whole < 0) | (whole > most)).any():
        row = outside.argmax()
        raise ValueError(
            f"the duration of sample {row} must be from 0 to {most[row]} steps, not {whole[row]}"
        )
    return whole
