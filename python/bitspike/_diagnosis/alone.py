"""One layer as a network of its own, on the inputs that it has in float."""

from dataclasses import replace
from math import ceil

import numpy as np
from numpy.typing import NDArray

from .._design.designs import Design, Float, Stochastic
from .._layers.basic import AvgPoolLayer, FlattenLayer, Layer
from .._layers.neurons import LifLayer
from .._layers.quantise import QuantiseLayer
from .._layers.traits import is_neuron, is_product
from .._network import Network
from .._run.simulator import Simulator
from .product_alone import ProductAlone
from .reference import Error, FloatBatch, Reference, real_output
from .variants import without_repeated_warnings


def alone(reference: Reference, name: str, design: Design) -> "Alone | ProductAlone":
    return (ProductAlone if is_product(reference.layers[name]) else Alone)(reference, name, design)


class Alone:
    def __init__(self, reference: Reference, name: str, design: Design) -> None:
        self.error = Error()
        self._reference, self._name = reference, name
        self._simulator = None
        if isinstance(design, Float):
            return
        chain = reference.chain(name)
        own = dict(zip(["layer", *map(str, range(len(chain) - 1))], chain, strict=True))
        layers: dict[str, Layer] = {new: reference.layers[old] for new, old in own.items()}
        self._probe = list(layers)[-1]
        shape = reference.shapes[reference.sources[name][0]]
        # A layer that is named keeps its generators as they are.
        if isinstance(design, Stochastic):
            with without_repeated_warnings():
                design = replace(design, blocks={}, streaming=False, link=None)
        designs = {"layer": design}
        self._top, self._divisor = None, 1
        if reference.by_rate and not is_neuron(layers["layer"]):
            # It takes neurons to make a step one cycle.
            layers["neurons"], designs["neurons"] = LifLayer(), Float()
            built = reference.simulator._native.layer(name)
            encodes = built.signals.keys() & {"streams", "bits"}
            if built.inputs and name not in reference.ranges and not encodes:
                self._top = built.inputs.top
                self._divisor = round(built.inputs.top / built.inputs.range)
        inputs = reference.simulator._native.layer(name).inputs
        if inputs and inputs.grid:
            # It changes no value, and tells the layer the levels that it has in the network.
            units, low, high = inputs.grid
            scale = np.reshape(units, (-1, *[1] * len(shape[1:])))
            layers = {"levels": QuantiseLayer(scale, low, high), **layers}
        if self._divisor > 1:
            # Spikes that an average pool has divided are known as such only behind one.
            flatten = {"flatten": FlattenLayer()} if len(shape) == 1 else {}
            layers = {"pool": AvgPoolLayer((1, self._divisor)), **flatten, **layers}
            channels, rows, columns = (*shape, 1, 1)[:3]
            shape = (channels, rows, columns * self._divisor)
        with without_repeated_warnings():
            self._simulator = Simulator(
                Network(layers, shape),
                replace(design, layers=designs),
                device=reference.simulator.device,
                ranges={"layer": reference.ranges[name]} if name in reference.ranges else {},
                input_spikes=self._top and ceil(self._top / self._divisor),
            )

    def run(self, batch: FloatBatch) -> None:
        if self._simulator is None:
            return
        inputs, wanted = self._as_spikes(batch.given(self._name)), batch.wanted(self._name)
        by_rate, shape = self._reference.by_rate, self._simulator.network.input_shape
        inputs = inputs.reshape(*inputs.shape[:2] if by_rate else [-1], *shape)
        first = batch.first * (len(inputs) // len(wanted))
        with without_repeated_warnings():
            result = self._simulator.run(
                inputs, record={self._probe: ["output"]}, first_sample=first, progress=False
            )
        self.error.add(
            real_output(result.records[self._probe], by_rate).reshape(wanted.shape), wanted
        )

    def _as_spikes(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """Each count is shared out over its window of the pool."""
        if self._top is None:
            return values
        counts = np.minimum(np.rint(values * self._divisor), self._top)
        return (counts[..., None] + np.arange(self._divisor, dtype=np.float32)) // self._divisor
