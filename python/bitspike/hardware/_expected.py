"""The testbench's files: what goes in, and what the simulator says must come of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._bitstream.streams import Streams
from .._run.simulator import Simulator
from ._hex import beat_lines
from ._rtl.flows import order_of
from ._rtl.text import expected_file

_LAYER_BITS = 64


@dataclass(frozen=True)
class Signal:
    """``values`` are (samples, steps, *shape), and the hardware has a step's in this ``order``."""

    layer: str
    name: str
    values: NDArray[Any]
    order: NDArray[np.int64]


class Expected:
    def __init__(
        self,
        simulator: Simulator,
        manifest: dict[str, Any],
        samples: Any,
        durations: ArrayLike | None,
    ) -> None:
        first, last = manifest["input"]["layer"], manifest["output"]
        checked = {own["identifier"]: own for own in manifest["layers"] if "checked" in own}
        record = {own["name"]: [own["checked"]["signal"]] for own in checked.values()}
        record[first].append("levels")
        if isinstance(samples, Streams) and not simulator.network.has_state:
            raise ValueError(
                "the hardware is given levels, so the samples must be numbers, not Streams"
            )
        records = simulator.run(samples, record=record, durations=durations, progress=False).records

        units = {own["name"]: own["checked"].get("unit") for own in checked.values()}

        def recorded(layer: str, name: str) -> NDArray[Any]:
            values = getattr(records[layer], name)
            if unit := units[layer]:
                # The highest levels are rounded to 2^31, which the testbench does to this one too.
                values = np.minimum(values.astype(np.float64) / unit, 2**31 - 1)
            values = np.moveaxis(values.bits(), -1, 1) if isinstance(values, Streams) else values
            return np.asarray(values if manifest["has_steps"] else values[:, None], np.int64)

        def at_port(layer: str, name: str) -> Signal:
            values = recorded(layer, name)
            return Signal(layer, name, values, np.arange(prod(values.shape[2:])))

        self.inputs, self.output = at_port(first, "levels"), at_port(last["layer"], last["signal"])
        self.samples, steps = self.inputs.values.shape[:2]
        self.steps = (
            np.full(self.samples, steps) if durations is None else np.ravel(durations).astype(int)
        )
        if self.samples == 0 or self.steps.min() == 0:
            raise ValueError("there must be a sample, and a step in each sequence")
        self.output_bits = manifest["ports"]["m_axis_tdata"]["bits"]
        self.layers: dict[str, Signal] = {}
        for identifier, own in checked.items():
            name, how = own["name"], own["checked"]
            values = recorded(name, how["signal"])
            held = np.arange(prod(values.shape[2:])).reshape(values.shape[2:])
            if held.size != how["elements"]:
                raise ValueError(
                    f"the hardware is another network's: layer {name!r} has {how['elements']} "
                    f"results there, and {held.size} in the simulator"
                )
            if len(simulator._native.layer(name).output_shape) == 3:
                held = np.moveaxis(held, 0, 2)
            order = held.ravel()[order_of(held.size, how["transposes"])]
            self.layers[identifier] = Signal(name, how["signal"], values, order)

    def files(self) -> dict[str, Iterator[bytes]]:
        """The lines of each, without a title."""
        return {
            "inputs.hex": self._lines(self.inputs, 32),
            "expected.hex": self._lines(self.output, self.output_bits),
            **{
                expected_file(name): self._lines(own, _LAYER_BITS)
                for name, own in self.layers.items()
            },
        }

    def place(self, signal: Signal, line: int) -> tuple[int, int, tuple[int, ...]]:
        """The sample, the step and the position of a line of its file."""
        step, element = divmod(line, signal.order.size)
        sample = int(np.searchsorted(np.cumsum(self.steps), step, "right"))
        position = np.unravel_index(signal.order[element], signal.values.shape[2:])
        return sample, step - int(self.steps[:sample].sum()), tuple(map(int, position))

    def _lines(self, signal: Signal, bits: int) -> Iterator[bytes]:
        for values, steps in zip(signal.values, self.steps, strict=True):
            beats = values.reshape(len(values), -1)[:steps, signal.order].ravel()
            yield from beat_lines(beats, bits, np.arange(beats.size) == beats.size - 1)
