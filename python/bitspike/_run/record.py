"""What was recorded of one layer."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._bitstream.streams import Streams
from .._support.html import html_table


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Record:
    """The signals of one layer, with samples on the first axis. Those not recorded are None.

    Integers are raw, as hardware holds them. ``signal * scales[name]`` is the real value.

    Attributes:
        levels: A fixed-point or stochastic layer's signed input levels, after clipping.
        second_levels: Those of a product's second operand.
        streams: The streams of those levels, as (sample, ...), behind an axis of rails if they are
            split.
        bits: In their place where a step takes one cycle: its bit, with the level's sign.
        counts: A stochastic layer's positive less its negative counts, before the bias.
        cycle_counts: What its adders put out in each cycle, as (sample, ..., rail if it has two,
            cycle).
        rail_counts: The ones of each of its adders, as (sample, ..., rail if it has two).
        sums: A fixed-point layer's accumulators, before the bias.
        voltage: Of neurons, after the reset: float32, or int32 under an integer design.
        current: The synaptic current of neurons that have one, likewise.
        variables: All those of neurons, by name, likewise. Each is an attribute too.
        scales: For each integer signal, what one unit stands for, shaped to broadcast against it.

    >>> net = bs.Network([bs.DenseLayer([[0.5, -1.0]])], input_shape=(2,))
    >>> sim = bs.Simulator(net, bs.Stochastic(256), ranges={"dense1": 1.0})
    >>> record = sim.run([[1.0, 0.25]], record="dense1").records["dense1"]
    >>> record.counts, record.counts * record.scales["counts"]
    (array([[64]]), array([[0.25]]))
    """

    levels: NDArray[np.int32] | None = None
    second_levels: NDArray[np.int32] | None = None
    streams: Streams | None = None
    bits: NDArray[np.int32] | None = None
    counts: NDArray[np.int64] | None = None
    cycle_counts: NDArray[np.int32] | None = None
    rail_counts: NDArray[np.int32] | None = None
    sums: NDArray[np.int64] | None = None
    voltage: NDArray[Any] | None = None
    current: NDArray[Any] | None = None
    variables: dict[str, NDArray[Any]] = field(default_factory=dict)
    scales: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    _output: NDArray[Any] | None = None
    _spike_words: NDArray[np.uint64] | None = None
    _neurons: tuple[int, ...] = ()

    @cached_property
    def output(self) -> NDArray[Any] | None:
        """float32, or int32 levels (not yet clipped) on the way to a layer that takes levels."""
        words = self._spike_words
        if words is None:
            return self._output
        bits = np.unpackbits(words.view(np.uint8), -1, prod(self._neurons), bitorder="little")
        return bits.reshape(*words.shape[:2], *self._neurons).astype(np.float32)

    @cached_property
    def spikes(self) -> Streams | None:
        """The output of neurons that fire at most once a step, as (sample, ...) spike trains."""
        if self._spike_words is None or self._spike_words.shape[1] == 0:
            return None
        return Streams(_core.spike_trains(self._spike_words, self._neurons))

    def __getattr__(self, name: str) -> NDArray[Any]:
        variables: dict[str, NDArray[Any]] = vars(self).get("variables", {})
        if name not in variables:
            raise AttributeError(f"a Record has no signal '{name}'", name=name, obj=self)
        return variables[name]

    def _signals(self) -> dict[str, str]:
        """The type and shape of each one that was recorded, without unpacking any."""
        found = {}
        for each in fields(self):
            value = getattr(self, each.name)
            if isinstance(value, Streams):
                found[each.name] = f"Streams{value.shape} of length {value.length}"
            elif value is self._spike_words and value is not None:
                samples, steps = value.shape[:2]
                found["spikes"] = f"Streams{(samples, *self._neurons)} of length {steps}"
                found["output"] = f"float32{(samples, steps, *self._neurons)}"
            elif isinstance(value, np.ndarray):
                found[each.name.lstrip("_")] = f"{value.dtype}{value.shape}"
        return {name: f"{own.dtype}{own.shape}" for name, own in self.variables.items()} | found

    def __getstate__(self) -> dict[str, Any]:
        # Unpacked spikes would be 32 times as large.
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __repr__(self) -> str:
        return f"Record({', '.join(f'{name}={kind}' for name, kind in self._signals().items())})"

    def _repr_html_(self) -> str:
        def unit(name: str) -> str:
            scale = self.scales.get(name)
            if scale is None or scale.size == 0:
                return ""
            return f"{scale.min():.4g}" + f" to {scale.max():.4g}" * bool(np.ptp(scale))

        rows = [(name, kind, unit(name)) for name, kind in self._signals().items()]
        return html_table("Record", rows, ["signal", "holds", "scale"])


def _scale(signal: _core.Signal) -> NDArray[np.float64]:
    per_channel = (-1, 1, 1) if "channel" in signal.axes else (-1,)
    return np.reshape(signal.scale, per_channel if len(signal.scale) > 1 else ())


def wrapped_record(
    signals: dict[str, _core.Signal], length: int, joined: dict[str, NDArray[Any]] | None = None
) -> Record:
    """``joined`` are the values of the same signals over more samples."""
    values: dict[str, Any] = joined or {name: signal.values for name, signal in signals.items()}
    if "streams" in values:
        words, axes = values["streams"], signals["streams"].axes
        if "rail" in axes:
            words = np.moveaxis(words, axes.index("rail"), 0)
            # A layer whose inputs cannot be negative has no second rail.
            words = np.concatenate([words, np.zeros_like(words[: 2 - len(words)])])
        values["streams"] = Streams.from_words(words, length)
    if "spikes" in values:
        values["_spike_words"] = values.pop("spikes")
        values["_neurons"] = tuple(signals["spikes"].neurons)
    values["_output"] = values.pop("output", None)
    variables = {name: values[name] for name in signals if _core.can_name_variable(name)}
    return Record(
        **{name: own for name, own in values.items() if name not in variables},
        **{name: variables[name] for name in ("voltage", "current") if name in variables},
        variables=variables,
        scales={name: _scale(s) for name, s in signals.items() if s.scale},
    )
