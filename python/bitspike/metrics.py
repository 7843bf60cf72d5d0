"""Measures of ``Streams``. They are worked out on the CPU, wherever the streams are."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments, _core
from ._bitstream.streams import Coding, Streams, native_streams

__all__ = ["running_error", "scc", "settling_cycle", "toggles"]


def scc(a: Streams, b: Streams) -> NDArray[np.float64]:
    """Return Alaghi and Hayes's correlation of each pair of streams. Shapes broadcast.

    It is 1 where the ones overlap as much as they can, -1 where as little, and 0 where they are
    independent or a stream is constant.

    >>> others = bs.Streams.from_bits([[1, 0, 0, 0], [0, 0, 1, 0], [1, 0, 1, 0], [1, 1, 1, 1]])
    >>> bs.scc(bs.Streams.from_bits([1, 1, 0, 0]), others)
    array([ 1., -1.,  0.,  0.])
    """
    return _core.scc(native_streams("a", a), native_streams("b", b))


def running_error(
    streams: Streams, expected: ArrayLike, coding: Coding = "unipolar"
) -> NDArray[np.float64]:
    """Return, for each cycle t on a last axis, the value of cycles 0 to t less ``expected``.

    >>> bs.metrics.running_error(bs.Streams.from_bits([1, 0, 0, 1]), 0.5).round(2)
    array([ 0.5 ,  0.  , -0.17,  0.  ])
    """
    return _core.running_error(
        native_streams("streams", streams),
        _arguments.doubles("expected", expected),
        _arguments.word("coding", coding),
    )


def settling_cycle(
    streams: Streams, expected: ArrayLike, bound: float, coding: Coding = "unipolar"
) -> NDArray[np.int64]:
    """Return the first cycle from which ``abs(running_error)`` stays at or below ``bound``.

    Cycles count from 0, and a stream that ends outside the bound gives its length.

    >>> streams = bs.Streams.from_bits([[1, 0, 0, 1], [1, 1, 1, 1]])
    >>> bs.metrics.settling_cycle(streams, 0.5, bound=0.2)
    array([1, 4])
    """
    return _core.settling_cycle(
        native_streams("streams", streams),
        _arguments.doubles("expected", expected),
        _arguments.real("bound", bound),
        _arguments.word("coding", coding),
    )


def toggles(streams: Streams) -> NDArray[np.int64]:
    """Return how many cycles of each stream differ from the one before.

    >>> bs.metrics.toggles(bs.Streams.from_bits([[1, 0, 1, 0], [1, 1, 0, 0]]))
    array([3, 1])
    """
    return _core.toggles(native_streams("streams", streams))
