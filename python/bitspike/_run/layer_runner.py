"""A simulator's layers one at a time, with weights and ranges as operands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._design.designs import Design, Fixed, Float, Stochastic, is_on_chip
from .._layers.traits import has_neurons, is_weighted
from .simulator import Simulator

Reals = NDArray[np.float32]


@dataclass(frozen=True)
class Weighting:
    """What the design and the network decide for a dense or convolution layer."""

    design: Design
    takes_spikes: bool
    has_signed_inputs: bool
    norm: str | None
    """The batch norm that alone reads it."""
    folds: bool
    weight_steps: int
    """From the level of 0 to that of the scale."""
    in_time: bool
    """Whether a stream gives one cycle in each step."""

    @property
    def is_quantised(self) -> bool:
        return not isinstance(self.design, Float)

    @property
    def weight_scale(self) -> str:
        if not isinstance(self.design, Fixed | Stochastic):
            return "channel"
        return "tensor" if is_on_chip(self.design) else self.design.weight_levels.scale or "channel"

    @property
    def has_unscaled_inputs(self) -> bool:
        if not isinstance(self.design, Fixed | Stochastic):
            return False
        return self.design.input_levels.scale == "none" and not self.takes_spikes

    @property
    def is_unipolar(self) -> bool:
        return isinstance(self.design, Stochastic) and self.design.coding == "unipolar"

    @property
    def has_range(self) -> bool:
        return self.is_quantised and not self.takes_spikes and not self.has_unscaled_inputs

    @property
    def streams_bias(self) -> bool:
        return bool(getattr(getattr(self.design, "adder", None), "bias_input", False))


@dataclass(frozen=True)
class Draw:
    """Number 0 has the design's own seeds, and each other one new ones for Philox."""

    number: int = 0
    of_faults: bool = False
    offset: int = 0
    """The samples that come before the batch."""

    @property
    def first_sample(self) -> int:
        """Far from that of the draws before, since inputs' faults follow the sample's index."""
        return self.number * 0x9E3779B1 % 2**31 + self.offset


class _Node(NamedTuple):
    shape: tuple[int, ...]
    joins: bool
    lead: int
    """How many axes stand before those of one sample."""


class BoundLayer:
    """One layer with its operands on the device. Layers with state go on where they stopped."""

    def __init__(
        self, native: _core.BoundLayer, node: _Node, first_sample: int, stream: int | None
    ) -> None:
        self.resolved, self.made, self.lead = native.resolved, native.made, node.lead
        self._native, self._node, self._first, self._stream = native, node, first_sample, stream
        self._state: _core.State | None = None

    def run(self, *edges: Reals) -> dict[str, NDArray[Any]]:
        """Images come and go channels-last in memory, where that needs no copy."""
        lead = edges[0].shape[: self.lead]
        if self._node.joins:
            rows = np.concatenate([edge.reshape(*lead, -1) for edge in edges], -1)
        else:
            total = sum(edges[1:], edges[0])
            rows = np.moveaxis(total, -3, -1) if total.ndim == len(lead) + 3 else total
        rows = np.ascontiguousarray(rows, np.float32).reshape(*lead, -1)
        signals = self.run_rows(_core.DeviceArray(rows))
        return {
            name: self.in_order(name, own.numpy(), np.moveaxis) for name, own in signals.items()
        }

    def run_rows(self, rows: _core.DeviceArray) -> dict[str, _core.DeviceArray]:
        """Each sample or step is flat, and the signals lie where the rows do."""
        state, first = self._state, self._first
        try:
            signals, self._state = self._native.run(rows, first, state, self._stream)
        except ValueError:
            # So that the error names the sample by its place in the batch.
            self._native.run(rows, 0, state, self._stream)
            raise
        return signals

    def in_order(self, signal: str, values: Any, move_axis: Callable[[Any, int, int], Any]) -> Any:
        at, shape = self.lead, values.shape
        like = self.resolved.input_shape if signal == "levels" else self._node.shape
        # What a product records lies in row-major order.
        if len(like) != 3 or (self.resolved.operands and signal != "output"):
            return values
        held = values.reshape(*shape[:at], *like[1:], like[0], *shape[at + 3 :])
        return move_axis(held, at + 2, at)


class LayerRunner:
    """Each layer keeps its generators, widths and faults, and so has the simulator's counts."""

    def __init__(self, simulator: Simulator, device: _core.Device | None = None) -> None:
        self.device = device or simulator._native.device
        self._native = _core.LayerRunner(simulator._native, self.device)
        self._nodes = {
            name: _Node(tuple(shape), layer.joins, 1 + simulator.network.has_state)
            for name, layer, shape in simulator.network._native.nodes
        }

    def bind(
        self,
        name: str,
        rows: int,
        weights: NDArray[Any] | None = None,
        bias: NDArray[Any] | None = None,
        input_range: float | Sequence[float] | None = None,
        first_sample: int = 0,
    ) -> BoundLayer:
        """``rows`` is how many samples times steps it will be given. A product has two ranges."""
        arrays = [
            None if each is None else _core.DeviceArray(np.ascontiguousarray(each, np.float32))
            for each in (weights, bias, input_range)
        ]
        return self.bind_arrays(name, rows, arrays, (), Draw(offset=first_sample), None)

    def bind_arrays(
        self,
        name: str,
        rows: int,
        operands: list[_core.DeviceArray | None],
        signals: Sequence[str],
        draw: Draw,
        stream: int | None,
    ) -> BoundLayer:
        """All its work goes to the CUDA ``stream``, if there is one, and is not waited for."""
        weights, bias, span = operands
        native = self._native.bind(
            name, weights, bias, span, draw.number % 2**32, draw.of_faults, rows, signals, stream
        )
        return BoundLayer(native, self._nodes[name], draw.first_sample, stream)


def weightings(simulator: Simulator) -> dict[str, Weighting]:
    network = simulator.network
    norms = dict(network._native.sole_norms())
    found, in_time = {}, has_neurons(network)
    for name, layer in network.layers.items():
        if is_weighted(layer):
            resolved, norm = simulator._native.layer(name), norms.get(name)
            found[name] = Weighting(
                simulator._built_design(name),
                resolved.inputs is not None and resolved.inputs.are_spikes,
                resolved.has_signed_inputs,
                norm,
                norm is not None and simulator._native.layer(norm).folded_into is not None,
                0 if resolved.weights is None else resolved.weights.one - resolved.weights.zero,
                in_time,
            )
    return found
