"""From numbers to spike trains."""

from numpy.typing import ArrayLike

from .. import _arguments, _core
from .._bitstream.devices import Device, chosen
from .._bitstream.generators import Generator, Philox, generator_fields
from .._bitstream.streams import Streams

_FIRST_PHILOX = Philox(0)


def rate(
    values: ArrayLike,
    steps: int,
    generator: Generator = _FIRST_PHILOX,
    *,
    first_sample: int = 0,
    device: str | Device = "auto",
) -> Streams:
    """Take each of the (batch, ...) values, from 0 to 1, as its chance of a spike in every step.

    The trains are made on ``device`` and left there. ``first_sample`` is the index of the first row
    in the whole data set: with it, a sample has the same spikes in any batch.

    >>> bs.spikes.rate([[0.0, 0.2, 1.0]], 1000).decode().round(1)
    array([[0. , 0.2, 1. ]])
    """
    return Streams(
        _core.rate_code(
            _arguments.reals("values", values),
            _arguments.integer("steps", steps),
            generator_fields("generator", generator),
            _arguments.integer("first_sample", first_sample),
            chosen(device),
        )
    )


def latency(
    values: ArrayLike, steps: int, *, threshold: float = 0.01, tau: float | None = None
) -> Streams:
    """Fire once for each of the (batch, ...) values, from 0 to 1, that is above ``threshold``.

    The spike is at the step nearest to ``(1 - value) * (steps - 1)``. With ``tau``, in steps, it is
    nearest to ``tau * log(value / (value - threshold))``, and is lost if that is too late.

    >>> bs.spikes.latency([[1.0, 0.25, 0.0]], 5).bits()[0]
    array([[1, 0, 0, 0, 0],
           [0, 0, 0, 1, 0],
           [0, 0, 0, 0, 0]], dtype=uint8)
    """
    return Streams(
        _core.latency_code(
            _arguments.reals("values", values),
            _arguments.integer("steps", steps),
            _arguments.real("threshold", threshold),
            None if tau is None else _arguments.real("tau", tau),
        )
    )


def delta(signal: ArrayLike, threshold: float, *, track: bool = False) -> Streams:
    """Turn (batch, steps, ...) into trains of shape (batch, 2, ...): its falls, and then its rises.

    A spike is a change of at least ``threshold`` from the step before, and at first from zero. With
    ``track``, it is a change from ``threshold`` times the rises less the falls so far, so that a
    slow drift fires too.

    >>> ramp = [[0.5, 1.0, 1.5, 2.0, 0.0]]
    >>> bs.spikes.delta(ramp, 1).bits()[0]
    array([[0, 0, 0, 0, 1],
           [0, 0, 0, 0, 0]], dtype=uint8)
    >>> bs.spikes.delta(ramp, 1, track=True).bits()[0]
    array([[0, 0, 0, 0, 1],
           [0, 1, 0, 1, 0]], dtype=uint8)
    """
    return Streams(
        _core.delta_code(
            _arguments.reals("the signal", signal),
            _arguments.real("threshold", threshold),
            _arguments.flag("track", track),
        )
    )
