"""Recordings of event sensors, binned into steps."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _arguments, _core
from .._run.packed_counts import PackedCounts


class Frames(NamedTuple):
    """A batch of binned recordings, or of any padded sequences.

    As inputs or calibration, or as one of their batches, it brings its durations along.

    Attributes:
        counts: The events in each (sample, step, polarity, y, x).
        durations: For each recording, its steps up to its last event.
    """

    counts: NDArray[np.float32] | PackedCounts
    durations: NDArray[np.int64]


def _times(name: str, given: NDArray[Any]) -> NDArray[np.float64]:
    """As float64. A float32 that is the nearest to a short decimal stands for that decimal."""
    times = _arguments.doubles(name, given)
    largest = np.abs(times).max(initial=0)
    if given.dtype.kind != "f" or given.itemsize > 4 or not 0 < largest < np.inf:
        return times
    decimals = times.round(np.finfo(given.dtype).precision - int(np.ceil(np.log10(largest))))
    return np.where(np.abs(decimals - times) <= np.abs(np.spacing(given)) / 2, decimals, times)


def _fields(name: str, events: NDArray[Any]) -> list[NDArray[Any] | None]:
    present = getattr(getattr(events, "dtype", None), "names", None) or ()
    if not {"t", "x"} <= set(present):
        raise _arguments.wrong_type(name, "a structured array with the fields t and x", events)
    places = [
        _arguments.whole_numbers(f"{field} of {name}", events[field], np.int64, "whole numbers")
        if field in present
        else None
        for field in "xyp"
    ]
    return [_times(f"t of {name}", events["t"]), *places]


def bin_events(
    recordings: Iterable[NDArray[Any]],
    sensor_size: Sequence[int],
    dt: float,
    *,
    start: float | None = None,
    max_steps: int | None = None,
    packed: bool = False,
) -> Frames:
    """Count the events of each recording in steps of ``dt``.

    Args:
        recordings: Structured arrays with the fields t, x, y and p, as Tonic gives them, sorted or
            not. A sensor of one row needs no y. One of one polarity needs no p, or any one value.
        sensor_size: (width, height, polarities), as in Tonic. An event outside it is refused.
        dt: In the unit of t. An event falls into step ``floor((t - start) / dt)``, or into the
            next if only rounding keeps it from that.
        start: By default, each recording's earliest time. An event before it is refused.
        max_steps: Drops the events of later steps.
        packed: Gives ``PackedCounts``, which take at most 12 bytes for each event. An array takes
            4 for each pixel and step, and holds at most 2**31 counts.

    >>> fields = [("x", int), ("t", int)]
    >>> sounds = [np.array([(0, 100), (1, 2300), (1, 2400)], fields), np.array([(1, 50)], fields)]
    >>> counts, durations = bs.spikes.bin_events(sounds, (2, 1, 1), dt=1000)
    >>> counts.shape, durations
    ((2, 3, 1, 1, 2), array([3, 1]))
    >>> counts[0].ravel()
    array([1., 0., 0., 0., 0., 2.], dtype=float32)
    """
    if not isinstance(recordings, Iterable) or (
        isinstance(recordings, np.ndarray) and recordings.dtype.names and recordings.ndim < 2
    ):
        raise _arguments.wrong_type("recordings", "a list of them, even of one", recordings)
    sensor = _arguments.sizes("sensor_size", sensor_size)
    if len(sensor) != 3:
        raise ValueError(f"sensor_size must be (width, height, polarities), not {sensor}")
    arguments = (
        [_fields(f"recording {at}", events) for at, events in enumerate(recordings)],
        sensor,
        _arguments.real("dt", dt),
        None if start is None else _arguments.real("start", start),
        None if max_steps is None else _arguments.integer("max_steps", max_steps),
    )
    if not _arguments.flag("packed", packed):
        return Frames(*_core.bin_events(*arguments))
    shape, places, counts, durations = _core.pack_events(*arguments)
    return Frames(PackedCounts(tuple(shape), places, counts), durations)
