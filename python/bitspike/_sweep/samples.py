"""A data set that is held once, in its own dtype, and becomes float32 a few rows at a time."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _arguments
from .._bitstream.streams import Streams
from .._support.rows import joined

_MOST_CONVERTED = 1 << 23

Part = NDArray[np.float32] | Streams


class Samples:
    """Rows of numbers, or with a ``length`` of the words of spike trains.

    An axis that is broadcast is held, and travels, with one entry.
    """

    def __init__(self, pieces: list[NDArray[Any]], length: int | None = None) -> None:
        self.length = length
        self._pieces = [(_unrepeated(piece), piece.shape) for piece in pieces]
        self._starts = [0, *accumulate(len(piece) for piece in pieces)]
        self.shape = (self._starts[-1], *pieces[0].shape[1:])

    @staticmethod
    def of(whole: NDArray[Any] | Streams) -> "Samples":
        if isinstance(whole, Streams):
            return Samples([whole.words], whole.length)
        return Samples([whole])

    @staticmethod
    def copied(batches: Iterable[Any]) -> "Samples":
        """From at least one batch, all of one form."""
        shape, length = (0,), None

        def arrays() -> Iterator[NDArray[Any]]:
            nonlocal shape, length
            for batch in batches:
                length = batch.length if isinstance(batch, Streams) else None
                array = np.asarray(batch if length is None else batch.words)
                shape = array.shape
                yield _unrepeated(array, first_axis=1)

        alike = groupby(arrays(), lambda array: (array.dtype, array.shape[1:]))
        pieces = [joined(own) for _, own in alike]
        return Samples([np.broadcast_to(own, (len(own), *shape[1:])) for own in pieces], length)

    def __len__(self) -> int:
        return self._starts[-1]

    def between(self, start: int, stop: int) -> "Samples":
        """A view of at least one row."""
        views = []
        for at in range(bisect_right(self._starts, start) - 1, len(self._pieces)):
            if (first := self._starts[at]) >= stop:
                break
            views.append(np.broadcast_to(*self._pieces[at])[max(start - first, 0) : stop - first])
        return Samples(views, self.length)

    def __iter__(self) -> Iterator[Part]:
        """All rows in order, as batches. There is one even if it has no rows."""
        rows = max(_MOST_CONVERTED // (prod(self.shape[1:]) or 1), 1)
        for held, shape in self._pieces:
            piece = np.broadcast_to(held, shape)
            is_ready = piece.dtype == np.float32 and piece.flags.c_contiguous
            size = max(len(piece), 1) if is_ready else rows
            for first in range(0, len(piece) or len(self) == 0, size):
                part = piece[first : first + size]
                if self.length is None:
                    yield _arguments.reals("inputs", part)
                else:
                    yield Streams.from_words(part, self.length)


def _unrepeated(array: NDArray[Any], first_axis: int = 0) -> NDArray[Any]:
    repeats = [axis >= first_axis and step == 0 for axis, step in enumerate(array.strides)]
    return array[tuple(slice(1 if repeated else None) for repeated in repeats)]
