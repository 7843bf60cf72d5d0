"""What a run returns."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _arguments, _core
from ._state import State, wrapped_state
from ._streams import Streams


class Clipping(NamedTuple):
    """How many of a layer's inputs were outside its range, over the whole run."""

    clipped: int
    total: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Record:
    """The signals of one layer, with samples on the first axis. Those not recorded are None.

    Integers are raw, as hardware holds them. ``signal * scales[name]`` is the real value.
    """

    output: NDArray[Any] | None = None
    """float32, or int32 levels (not yet clipped) on the way to a layer that takes levels."""
    levels: NDArray[np.int32] | None = None
    """A fixed-point or stochastic layer's signed input levels, after clipping."""
    streams: Streams | None = None
    """The streams of those levels, as (rail, sample, ...)."""
    counts: NDArray[np.int64] | None = None
    """A stochastic layer's positive less its negative counts, before the bias."""
    sums: NDArray[np.int64] | None = None
    """A fixed-point layer's accumulators, before the bias."""
    scales: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    """For each integer signal, what one unit stands for, shaped to broadcast against it."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Result:
    """The outcome of ``Simulator.run``."""

    outputs: NDArray[np.float32]
    """The last layer's output for each sample."""
    correct: int | None
    """How many predictions equal the labels, if there were labels."""
    accuracy: float | None
    """The same as a fraction."""
    records: dict[str, Record]
    """The recorded layers by name."""
    clipping: dict[str, Clipping]
    """The clipping at the input of each fixed-point or stochastic layer."""
    overflows: dict[str, int]
    """For each layer with a limited accumulator, how many sums overflowed it."""
    state: State | None
    """The state after the last step, if the network has any."""

    @property
    def predictions(self) -> NDArray[np.int64]:
        """For each sample, the flat index of the first maximum of its outputs summed over steps."""
        return _core.predictions(_arguments.reals("outputs", self.outputs), self.state is not None)

    def __repr__(self) -> str:
        parts = [f"outputs=array{self.outputs.shape}"]
        if self.accuracy is not None:
            parts.append(f"accuracy={self.accuracy:.4f}")
        if self.clipping:
            parts.append(f"clipped={sum(each.clipped for each in self.clipping.values())}")
        if self.overflows:
            parts.append(f"overflows={sum(self.overflows.values())}")
        if self.records:
            parts.append(f"records={list(self.records)}")
        return f"Result({', '.join(parts)})"


def _scale(signal: _core.Signal) -> NDArray[np.float64]:
    per_channel = (-1, 1, 1) if "channel" in signal.axes else (-1,)
    return np.reshape(signal.scale, per_channel if len(signal.scale) > 1 else ())


def _record(signals: dict[str, _core.Signal], length: int) -> Record:
    values: dict[str, Any] = {name: signal.values for name, signal in signals.items()}
    if "streams" in values:
        words = np.moveaxis(values["streams"], signals["streams"].axes.index("rail"), 0)
        values["streams"] = Streams.from_words(words, length)
    return Record(**values, scales={name: _scale(s) for name, s in signals.items() if s.scale})


def wrapped_result(native: _core.Result, lengths: dict[str, int]) -> Result:
    return Result(
        outputs=native.outputs,
        correct=native.correct,
        accuracy=native.accuracy,
        overflows=native.overflows,
        state=None if (state := native.state) is None else wrapped_state(state),
        records={
            name: _record(signals, lengths.get(name, 0)) for name, signals in native.records.items()
        },
        clipping={name: Clipping(c.clipped, c.total) for name, c in native.clipping.items()},
    )
