"""A model's network and design, and the engine that runs its layers."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import isfinite
from typing import Any

from .. import _core
from .._bitstream.devices import chosen
from .._design.designs import Design, Float, uses_chip
from .._diagnosis.variants import without_repeated_warnings
from .._layers.basic import native_layer
from .._layers.equations import NeuronLayer
from .._layers.float_layers import ClipLayer
from .._network import Network
from .._run.layer_runner import LayerRunner, Weighting, weightings
from .._run.simulator import Simulator
from .._tune.draft import Draft, is_gain
from ._equations import noise_of
from ._graph import Graph


def _listed(ranges: float | tuple[float, ...]) -> tuple[float, ...]:
    return ranges if isinstance(ranges, tuple) else (ranges,)


@dataclass
class Blueprint:
    """What training does not change. Its pickle leaves out all that follows from the fields."""

    network: Network
    """As it starts, with a layer that changes nothing in the place of each dropout."""
    dropouts: list[str]
    design: Design
    ranges: dict[str, Any]
    input_spikes: int | None
    device: str
    redraws_faults: bool

    def simulator(self, draft: Draft, ranges: dict[str, float], device: Any = None) -> Simulator:
        for name in self.dropouts:
            draft.remove(name)
        return Simulator(
            draft.network(),
            self.design,
            device=self.device if device is None else device,
            ranges=ranges,
            input_spikes=self.input_spikes,
        )

    @cached_property
    def _first(self) -> Simulator:
        with without_repeated_warnings():
            return self.simulator(Draft(self.network), self.ranges)

    @cached_property
    def weightings(self) -> dict[str, Weighting]:
        return weightings(self._first)

    @cached_property
    def _runners(self) -> dict[str | None, LayerRunner]:
        return {}

    def runner(self, home: str | None, current: Callable[[], Simulator]) -> LayerRunner:
        """For a model that is on the CUDA device ``home``, or on none."""
        if uses_chip(self.design):
            # Its units follow the weights of several layers.
            return LayerRunner(current(), chosen(self.device_for(home)))
        if home not in self._runners:
            self._runners[home] = LayerRunner(self._first, chosen(self.device_for(home)))
        return self._runners[home]

    @cached_property
    def _noise_runners(self) -> dict[str | None, LayerRunner]:
        return {}

    def noise_runner(self, home: str | None) -> LayerRunner:
        """Its neurons show the numbers that the model's draw, which no layer records."""
        if home not in self._noise_runners:
            draft = Draft(self._first.network)
            for name, layer in draft.layers.items():
                if isinstance(layer, NeuronLayer):
                    draft.layers[name] = noise_of(layer)
            with without_repeated_warnings():
                twin = Simulator(draft.network(), Float(), device=self.device_for(home))
            self._noise_runners[home] = LayerRunner(twin)
        return self._noise_runners[home]

    def resolved(self, name: str) -> _core.ResolvedLayer:
        return self._first._native.layer(name)

    def device_for(self, home: str | None) -> str:
        if home is None or self.device not in ("auto", "gpu"):
            return self.device
        try:
            return chosen(home).name
        except ValueError as error:
            warnings.warn(f"the model's tensors go through the host, as {error}", stacklevel=2)
            return self.device

    @cached_property
    def added_levels(self) -> dict[str, tuple[float, str]]:
        """By layer that adds whole levels: their first unit, and the layer that they are for."""
        draft, found = Draft(self._first.network), {}
        for name, layer in draft.layers.items():
            unit = self._first._native.layer(name).input_unit
            adds_edges = len(draft.sources[name]) > 1 and not native_layer(layer).joins
            if unit is not None and (adds_edges or native_layer(layer).effect == "adds"):
                reader = name
                while (
                    draft.readers[reader]
                    and native_layer(draft.layers[reader]).role == "follows_input"
                ):
                    reader = draft.readers[reader][0]
                found[name] = unit, reader
        return found

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.network)

    @cached_property
    def traits(self) -> dict[str, tuple[bool, bool]]:
        """By layer: whether its edges are its operands, and whether it passes a factor on."""
        return {
            name: (
                native_layer(layer).joins,
                native_layer(layer).effect != "other" or is_gain(layer),
            )
            for name, layer in self.network.layers.items()
        }

    @cached_property
    def clips(self) -> dict[str, ClipLayer]:
        layers = self.network.layers
        return {name: layer for name, layer in layers.items() if isinstance(layer, ClipLayer)}

    def calibrated(self) -> list[float]:
        """All that depends on the calibration samples, and that no part of the model holds."""
        bounds = [bound for clip in self.clips.values() for bound in (clip.low, clip.high)]
        ranges = [each for name in sorted(self.ranges) for each in _listed(self.ranges[name])]
        return ranges + list(filter(isfinite, bounds))

    def recalibrated(self, numbers: list[float]) -> "Blueprint":
        draft, unread = Draft(self.network), iter(numbers)
        ranges: dict[str, Any] = {
            name: tuple(next(unread) for _ in own) if isinstance(own, tuple) else next(unread)
            for name, own in sorted(self.ranges.items())
        }
        for name, clip in self.clips.items():
            low, high = (next(unread) if isfinite(each) else each for each in (clip.low, clip.high))
            draft.change(name, low=low, high=high)
        return replace(self, network=draft.network(), ranges=ranges)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}
