"""A network that is being changed."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._layers.basic import Layer, native_layer
from .._layers.float_layers import BatchNormLayer, ElementwiseLayer
from .._layers.graph import output_shapes, sources_of
from .._network import Network

Doubles = NDArray[np.float64]


def doubles(values: ArrayLike | None) -> Doubles:
    return np.asarray(values, np.float64)


def along_first(values: ArrayLike, axes: int) -> Doubles:
    return doubles(values).reshape(-1, *[1] * (axes - 1))


def norm_gain(norm: Any) -> Doubles:
    return doubles(norm.scale / np.sqrt(doubles(norm.variance) + norm.epsilon))


def is_gain(layer: Layer) -> bool:
    return (
        isinstance(layer, ElementwiseLayer)
        and layer.operation == "multiply"
        and layer.constant is not None
    )


def works_by_channel(layer: Layer) -> bool:
    """Whether a positive factor on one channel comes out on that channel: a ReLU or a pool."""
    native = native_layer(layer)
    return native.role == "follows_input" and native.effect in ("adds", "picks", "rectifies")


class Draft:
    def __init__(self, network: Network) -> None:
        self.layers: dict[str, Any] = network.layers
        self.sources = sources_of(network)
        self.shapes = output_shapes(network)
        self.output = network.output
        self.gains: list[str] = []
        """The layers that were added."""
        self.units: dict[str, tuple[Doubles | float, Doubles | float]] = {}
        """By layer, the factors by which its weights and its bias were rescaled."""
        self.readers: dict[str, list[str]] = {name: [] for name in self.shapes}
        for source, target in network.edges:
            self.readers[source].append(target)

    def network(self) -> Network:
        edges = [(source, name) for name in self.layers for source in self.sources[name]]
        return Network(
            self.layers,
            self.shapes["input"],
            edges=edges,
            output=self.output,
        )

    def change(self, name: str, **arguments: Any) -> None:
        self.layers[name] = replace(self.layers[name], **arguments)

    def note_units(self, name: str, of_weights: Doubles | float, of_bias: Doubles | float) -> None:
        before = self.units.get(name, (1, 1))
        self.units[name] = before[0] * of_weights, before[1] * of_bias

    def scale_output(self, name: str, factor: Doubles | float) -> None:
        """Of a layer with weights, a batch norm or a gain: overall, or for each channel."""
        layer = self.layers[name]
        self.note_units(name, factor, factor)
        if is_gain(layer):
            by_channel = along_first(factor, len(self.shapes[name]))
            self.change(name, constant=layer.constant * by_channel)
        elif isinstance(layer, BatchNormLayer):
            self.change(
                name, scale=doubles(layer.scale) * factor, bias=doubles(layer.bias) * factor
            )
        else:
            weights = layer.weights * along_first(factor, layer.weights.ndim)
            self.change(name, weights=weights, bias=layer.bias * doubles(factor))

    def expect_scaled(self, norm: str, factor: ArrayLike) -> None:
        """Makes a batch norm give what it gave, from inputs that are ``factor`` times as large."""
        layer = self.layers[norm]
        squares = doubles(factor) ** 2
        variance = (doubles(layer.variance) + layer.epsilon) * squares - layer.epsilon
        held = np.maximum(variance, doubles(layer.variance) * squares / 2)
        scale = layer.scale * np.sqrt((held + layer.epsilon) / (variance + layer.epsilon))
        self.change(norm, mean=layer.mean * doubles(factor), variance=held, scale=scale)

    def add_gain_before(self, name: str, factor: ArrayLike) -> str:
        """On each of its edges. Returns the first."""
        gains = []
        for source in self.sources[name]:
            gains.append(gain := self._add_gain(f"{name}.input_gain", factor, [source]))
            self.readers[source] = [gain if at == name else at for at in self.readers[source]]
            self.readers[gain] = [name]
        self.sources[name] = gains
        return gains[0]

    def add_gain_after(self, name: str, factor: ArrayLike) -> str:
        gain = self._add_gain(f"{name}.gain", along_first(factor, len(self.shapes[name])), [name])
        for reader in self.readers[name]:
            self.sources[reader] = [gain if at == name else at for at in self.sources[reader]]
        self.readers[gain], self.readers[name] = self.readers[name], [gain]
        self.output = gain if self.output == name else self.output
        return gain

    def remove(self, name: str) -> None:
        """A layer with one source, which passes it on as it is."""
        [source] = self.sources.pop(name)
        readers = self.readers.pop(name)
        for reader in readers:
            self.sources[reader] = [source if at == name else at for at in self.sources[reader]]
        self.readers[source] = [at for at in self.readers[source] if at != name] + readers
        self.output = source if self.output == name else self.output
        del self.layers[name]

    def _add_gain(self, name: str, factor: ArrayLike, sources: list[str]) -> str:
        while name in self.layers:
            name += "_"
        self.layers[name] = ElementwiseLayer("multiply", factor)
        self.sources[name], self.shapes[name] = sources, self.shapes[sources[0]]
        self.gains.append(name)
        return name
