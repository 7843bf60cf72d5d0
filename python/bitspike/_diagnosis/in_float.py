"""What a design stands for, computed in float."""

from dataclasses import replace
from itertools import count, filterfalse, pairwise

import numpy as np

from .._bitstream.streams import Streams
from .._design.designs import Float, Stochastic
from .._layers.basic import ConvLayer, DenseLayer, Layer
from .._layers.float_layers import ElementwiseLayer, ReshapeLayer
from .._network import Network
from .._run.simulator import Simulator
from .variants import as_built, output_shapes, sources_of, stochastic_layers


def takes_levels(design: Stochastic) -> bool:
    """Or streams, in the place of numbers."""
    scales = (design.input_levels.scale, design.weight_levels.scale)
    return "levels" in scales or isinstance(design.weights, Streams)


def in_float(simulator: Simulator) -> Simulator:
    """Its layers keep their names. Levels that the design is given become the reals they mean."""
    network = simulator.network
    if names := [name for name, own in stochastic_layers(simulator).items() if takes_levels(own)]:
        network = _with_reals(simulator, names)
    spikes = simulator._input_spikes
    return Simulator(network, Float(), device=simulator.device, input_spikes=spikes)


def _with_reals(simulator: Simulator, names: list[str]) -> Network:
    network = simulator.network
    layers, shapes, sources = network.layers, output_shapes(network), sources_of(network)
    unused = filterfalse(layers.__contains__, map("levels{}".format, count()))
    entries: dict[str, str] = {}
    added: list[tuple[str, str]] = []
    for name in names:
        built, layer = as_built(simulator, name), layers[name]
        design = built.design
        assert isinstance(design, Stochastic) and isinstance(layer, ConvLayer | DenseLayer)
        span, low = (2, -1) if design.coding == "bipolar" else (1, 0)
        if isinstance(design.weights, Streams):
            layers[name] = replace(layer, weights=design.weights.decode(design.coding))
        elif design.weight_levels.scale == "levels":
            generator = vars(design.weights)
            top = 1 << (generator.get("compare_bits") or generator["bits"])
            layers[name] = replace(layer, weights=np.asarray(layer.weights) * span / top + low)
        if design.input_levels.scale == "levels" and built.encodes:
            steps: list[Layer] = [
                # Edges into an element-wise layer do not add, so they meet before it.
                ReshapeLayer(shapes[sources[name][0]]),
                ElementwiseLayer("multiply", 1 / built.input_top),
                ElementwiseLayer("add", low),
            ]
            chain = {next(unused): step for step in steps}
            layers |= chain
            entries[name] = next(iter(chain))
            added += pairwise([*chain, name])
    edges = [(source, entries.get(target, target)) for source, target in network.edges]
    return Network(layers, network.input_shape, edges=edges + added, output=network.output)
