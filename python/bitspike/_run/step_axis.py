"""Which of a batch's first two axes has the steps, and how many of them each sample fills."""

from itertools import groupby
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .collation import Collated
from .loaders import declares_steps_first, has_own_collation
from .packed_counts import PackedCounts


def _first_steps(inputs: Any, steps: int) -> Any:
    if not isinstance(inputs, PackedCounts):
        return inputs[:, :steps]
    samples, held, *within = inputs.shape
    sample, place = np.divmod(inputs.places, held * prod(within))
    size = steps * prod(within)
    kept = place < size
    return PackedCounts(
        (samples, steps, *within), (sample * size + place)[kept], inputs.counts[kept]
    )


def own_steps(values: NDArray[Any], durations: NDArray[np.int64] | None) -> NDArray[Any]:
    """All steps that are no padding, as if they were those of one sample."""
    return values if durations is None else values[in_durations(values, durations)][None]


def in_durations(values: NDArray[Any], durations: NDArray[np.int64]) -> NDArray[np.bool_]:
    """For each sample and step."""
    return np.arange(values.shape[1]) < durations[:, None]


def unpadded(inputs: Any, durations: NDArray[np.int64] | None) -> list[Any]:
    """The samples in order, in batches that each have one number of steps."""
    if durations is None:
        return [inputs]
    pieces, first = [], 0
    for steps, alike in groupby(durations):
        stop = first + len(list(alike))
        pieces.append(_first_steps(inputs[first:stop], steps))
        first = stop
    return pieces


class StepAxis:
    """For the batches of one source, in order.

    With ``has_durations``, the caller knows each sample's steps, so hidden padding does no harm.
    """

    def __init__(self, source: object, has_durations: bool) -> None:
        self._comes_first = declares_steps_first(source)
        self._may_hide_padding = has_own_collation(source) and not has_durations
        self._shapes: list[tuple[int, ...]] = []
        self._hid_samples = self._steps_differ = False

    def arranged(
        self, inputs: NDArray[Any], seen: Collated | None, labels: int | None
    ) -> tuple[NDArray[Any], NDArray[np.int64] | None]:
        """With the samples first, and with their durations if any is padded."""
        if seen is not None:
            self._learn_axis(inputs.shape, seen, labels)
        if self._comes_first:
            inputs = inputs.swapaxes(0, 1)
        self._shapes.append(inputs.shape[:2])
        steps = None if seen is None else seen.steps
        self._hid_samples |= steps is None and len(inputs) > 1
        is_padded = steps is not None and any(own < inputs.shape[1] for own in steps)
        self._steps_differ |= is_padded or inputs.shape[1] != self._shapes[0][1]
        if self._may_hide_padding and self._hid_samples and self._steps_differ:
            raise ValueError(
                "the loader's samples differ in steps, and its padding cannot be told from the "
                "samples' own steps; give the DataLoader itself, with a collate_fn that only puts "
                "zeros after the samples, or else give durations, or a batch size of 1"
            )
        return inputs, np.array(steps, np.int64) if is_padded else None

    def _learn_axis(self, shape: tuple[int, ...], seen: Collated, labels: int | None) -> None:
        samples = seen.samples if labels is None else labels
        if seen.steps_first is not None:
            self._comes_first = seen.steps_first
        elif self._comes_first is None and shape[:2] != (1, 1):
            # A collate_fn may drop or split samples, so only labels count them for certain.
            if shape[1] == samples and (labels is None or shape[0] == samples):
                raise ValueError(
                    f"it has {samples} samples and as many entries on its second axis, so its "
                    "steps may come first; set the attribute batch_first of the loader's collate_fn"
                )
            self._comes_first = shape[1] == samples

    def refuse_unlike_a_loader(self) -> None:
        """For tensors that nothing else speaks for. Only a loader's last batch is smaller."""
        if self._comes_first is not None or len(self._shapes) < 2:
            return
        first, before, last = self._shapes[0], *self._shapes[-2:]
        if last[0] > first[0] or before[0] != first[0]:
            raise ValueError(
                f"its first axis has {last[0]} entries, after {before[0]}, as if the steps came "
                "first; give the DataLoader itself, or batches with their labels, or NumPy arrays "
                "with the samples first"
            )
