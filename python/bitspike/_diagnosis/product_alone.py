"""A product as a network of its own, on the operands that it has in float."""

from itertools import pairwise, zip_longest
from math import prod

import numpy as np

from .._design.designs import Design, Float
from .._layers.basic import Layer
from .._layers.float_layers import GatherLayer, ReshapeLayer
from .._layers.quantise import QuantiseLayer
from .._network import Network
from .._run.simulator import Simulator
from .reference import Error, FloatBatch, Reference
from .variants import with_layers, without_repeated_warnings


class ProductAlone:
    def __init__(self, reference: Reference, name: str, design: Design) -> None:
        self.error = Error()
        self._reference, self._name = reference, name
        layers: dict[str, Layer] = {}
        edges: list[tuple[str, str]] = []
        size = 0
        grids = [each.grid for each in reference.simulator._native.layer(name).operands]
        for side, source, grid in zip_longest(("first", "second"), reference.sources[name], grids):
            shape = reference.shapes[source]
            layers[f"{side} row"] = GatherLayer(size + np.arange(prod(shape)), 0)
            layers[side] = ReshapeLayer(shape)
            path = ["input", f"{side} row", side]
            if grid:
                # It changes no value, and tells the product the levels that it has in the network.
                layers[f"{side} levels"] = QuantiseLayer(*grid)
                path.append(f"{side} levels")
            edges += pairwise([*path, "0"])
            size += prod(shape)
        for at, own in enumerate(reference.chain(name)):
            layers[str(at)] = reference.layers[own]
            edges += [(str(at - 1), str(at))] * (at > 0)
        with without_repeated_warnings():
            self._simulator = Simulator(
                Network(layers, size, edges=edges),
                with_layers(Float(), {"0": design}),
                device=reference.simulator.device,
                ranges={"0": reference.ranges[name]} if name in reference.ranges else {},
            )

    def run(self, batch: FloatBatch) -> None:
        edges, wanted = batch.edges(self._name), batch.wanted(self._name)
        lead = edges[0].shape[: 1 + self._reference.has_steps]
        rows = np.concatenate([edge.reshape(prod(lead), -1) for edge in edges], 1)
        first = batch.first * prod(lead[1:])
        outputs = self._simulator.run(rows, first_sample=first, progress=False).outputs
        found = outputs.astype(np.float64).reshape(*lead, *outputs.shape[1:])
        self.error.add(found.mean(1) if self._reference.by_rate else found, wanted)
