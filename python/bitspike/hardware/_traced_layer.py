"""One layer of a trace, on some of its samples: as it was recorded, or else as it replays."""

from collections.abc import Iterable, Iterator
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _arguments
from .._bitstream.streams import Streams
from .._diagnosis.variants import without_repeated_warnings
from .._layers.traits import is_product
from .._run.record import Record
from .._run.state import State
from .._trace.reader import Trace, opened
from ._layout import Axes, Layout, layouts

Samples = int | Iterable[int]

_MOST_VALUES = 2**28


class TracedLayer:
    def __init__(
        self, trace: Trace | _arguments.PathLike, layer: str, samples: Samples | None
    ) -> None:
        self.trace = opened("trace", trace)
        self.name = _arguments.word("layer", layer)
        self.samples = _sample_indices(self.trace, samples)
        with without_repeated_warnings():
            self._simulator = self.trace.simulator("cpu")
        network = self._simulator.network
        self.resolved = self._simulator._native.layer(layer)
        self.layer = network.layers[layer]
        if is_product(self.layer):
            raise ValueError(
                f"layer {layer!r} is a product of two computed values, which has no test vectors; "
                "read its levels and sums from the trace"
            )
        self.design = self._simulator._built_design(layer)
        self._state = self.trace.state
        self.first_step = 0 if self._state is None else self._state.step
        self.streaming = self._simulator._native.stepped_cycles > 0
        self.steps = self._steps()
        self._require_distinct_names()

        time: Axes = {"sample": (len(self.samples),)}
        self.layouts = {"samples": Layout(time, 32)}
        time = time if self.steps is None else time | {"step": (self.steps,)}
        self.layouts |= layouts(self.resolved, self.design, time)
        source = next(source for source, target in network.edges if target == layer)
        if source == "input" and not network.has_state and isinstance(self.trace.inputs, Streams):
            self.layouts.pop("levels", None)
            self.layouts.pop("seeds", None)

    def _steps(self) -> int | None:
        if not self._simulator.network.has_state:
            return self._simulator._native.stepped_cycles or None
        inputs = self.trace.inputs
        steps = inputs.length if isinstance(inputs, Streams) else inputs.shape[1]
        if steps == 0:
            raise ValueError("the trace has no steps")
        return int(steps)

    def _require_distinct_names(self) -> None:
        """Those of variables are the user's. Parameters, and some file systems, ignore case."""
        taken = ["samples", "weight_streams", *(own.name for own in self.resolved.memories)]
        known = {name.upper(): name for name in taken}
        for name in self.resolved.signals:
            if name.upper() in known:
                raise ValueError(
                    f"layer {self.name!r}: as signals, {name!r} and {known[name.upper()]!r} would "
                    "have one name; rename the variable"
                )
            known[name.upper()] = name

    def chosen(self, signals: str | Iterable[str] | None) -> dict[str, Layout]:
        names = list(self.layouts) if signals is None else _arguments.names("signals", signals)
        if not names:
            raise ValueError("signals is empty")
        for name in names:
            if name not in self.layouts:
                raise ValueError(
                    f"under this design, layer {self.name!r} has no signal {name!r}; "
                    f"it has {', '.join(self.layouts)}"
                )
            if (count := prod(self.layouts[name].shape)) > _MOST_VALUES:
                raise ValueError(
                    f"{name} of layer {self.name!r} has {count:,} values, past the limit of 2^28: "
                    "choose fewer samples or other signals"
                )
        return {name: self.layouts[name] for name in names}

    def values(self, name: str) -> NDArray[Any]:
        """In the shape of its layout."""
        layout = self.layouts[name]
        if name == "samples":
            return np.array(self.samples)
        if name == "weight_streams":
            bits = self._simulator.weight_streams(self.name).bits()
            by_rail = bits.reshape(
                -1, *layout.axes["filter"], *layout.bit_axes["weight"], bits.shape[-1]
            )
            return np.moveaxis(by_rail, (-1, 1), (0, 1)).reshape(layout.shape)
        if name in self.resolved.signals:
            parts = [self._signal(name, rows) for rows in self._row_ranges()]
            return self._checked(name, parts[0] if len(parts) == 1 else np.concatenate(parts))
        constant = self._constant(name)
        if np.size(constant) == prod(layout.shape):
            return np.reshape(constant, layout.shape)
        return np.broadcast_to(constant, layout.shape)

    def _constant(self, name: str) -> int | NDArray[Any]:
        layer = self.resolved
        if name == "seeds" and layer.input_lfsr:
            return layer.input_lfsr.seeds(self.samples)
        if name == "weight_seeds" and layer.weight_lfsr:
            return layer.weight_lfsr.seeds([0])
        if name == "weight_levels" and layer.weights:
            return layer.weights.levels
        return next(memory.values for memory in layer.memories if memory.name == name)

    def _row_ranges(self) -> Iterator[slice]:
        rows = np.array(self.samples) - self.trace.first_sample
        for run in np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1):
            yield slice(int(run[0]), int(run[-1]) + 1)

    def _signal(self, name: str, rows: slice) -> NDArray[Any]:
        if name in self.trace.signals.get(self.name, ()):
            record = self.trace.read(self.name, signals=name, rows=rows)
        else:
            with without_repeated_warnings():
                record = self._replayed(name, rows)
        signal = record.variables[name] if name in record.variables else getattr(record, name)
        values: NDArray[Any] = signal.bits() if isinstance(signal, Streams) else signal
        layout = self.layouts[name]
        last_time = len(layout.time_shape) - 1
        if "rail" in layout.all_axes:
            rail = 0 if name == "streams" else -2
            return np.moveaxis(values, (-1, rail), (last_time, last_time + 1))
        if name in ("streams", "cycle_counts", "spikes"):
            return np.moveaxis(values, -1, last_time)
        return values

    def _replayed(self, name: str, rows: slice) -> Record:
        inputs, state, durations = self.trace.inputs, self._state, self.trace.durations
        # Only two rails stand before the samples.
        railed = isinstance(inputs, Streams) and len(inputs.shape) > 1 + len(
            self._simulator.network.input_shape
        )
        if state is not None:
            arrays = {own: {key: each[rows] for key, each in state[own].items()} for own in state}
            state = State(arrays, state.step, state.units)
        return self._simulator.run(
            inputs[:, rows] if railed else inputs[rows],
            record={self.name: name},
            state=state,
            durations=None if durations is None else durations[rows],
            first_sample=self.trace.first_sample + rows.start,
            progress=False,
        ).records[self.name]

    def _checked(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        """A word would otherwise drop the high bits of what another program wrote in the trace."""
        layout = self.layouts[name]
        what = f"{name} of layer {self.name!r} in the trace"
        if values.shape != layout.shape:
            raise ValueError(f"{what} has shape {values.shape}, and not {layout.shape}")
        low, high = layout.bounds
        if layout.encoding != "float32" and not low <= values.min() <= values.max() <= high:
            raise ValueError(f"{what} is not within {low} to {high}, as its design would give")
        return values


def _sample_indices(trace: Trace, samples: Samples | None) -> list[int]:
    held = range(trace.first_sample, trace.first_sample + trace.samples)
    if not held:
        raise ValueError("the trace has no samples")
    given: Any = held if samples is None else samples
    indices = []
    for each in given if np.iterable(given) else [given]:
        if (index := _arguments.integer("a sample", each)) not in held:
            raise ValueError(f"the trace has the samples {held[0]} to {held[-1]}, and not {index}")
        indices.append(index)
    if not indices:
        raise ValueError("samples is empty")
    return indices
