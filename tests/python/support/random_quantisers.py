"""Give a random network levels of its own."""

from dataclasses import replace
from typing import get_args

import numpy as np

import bitspike as bs
from bitspike._layers.graph import output_shapes
from bitspike._layers.quantise import Rounding


def sometimes_quantised(dice, network, family):
    """No quantiser has a circuit for streams."""
    is_quantised = family in ("plain", "sequence", "spiking") and dice.chance(0.2)
    return quantised(dice, network) if is_quantised else network


def quantised(dice, network):
    layers, edges, shapes = network.layers, network.edges, output_shapes(network)
    for name, layer in network.layers.items():
        if not isinstance(layer, bs.ConvLayer | bs.DenseLayer):
            continue
        if dice.chance(0.85):
            layers[name] = _with_unit(dice, layer)
        sources = [source for source, target in edges if target == name]
        is_delayed = any(target == name for _, target in network.delayed_edges)
        if dice.chance(0.85) and not is_delayed:
            is_depthwise = layer.weights.shape[1] == 1
            layers[own := f"{name} levels"] = quantiser(dice, shapes[sources[0]], is_depthwise)
            edges = [(source, own if target == name else target) for source, target in edges]
            edges.append((own, name))
    return bs.Network(layers, network.input_shape, edges=edges, output=network.output)


def quantiser(dice, shape, may_have_channels):
    levels, rounding = dice.pick(2, 4, 4, 16, 16, 256), dice.pick(*get_args(Rounding))
    rounding = dice.pick(rounding, "nearest")
    by_channel = (shape[0], *[1] * len(shape[1:]))
    scale = dice.pick(2, 3, dice.rng.uniform(1, 4)) / levels
    if may_have_channels and dice.chance(0.5):
        scale = scale * dice.rng.uniform(0.5, 1, by_channel)
    if rounding == "sign":
        return bs.QuantiseLayer(scale, -1, 1, rounding=rounding)
    low = dice.pick(0, -levels // 2)
    zero = dice.pick(0, 0, low + levels // 3, low + dice.rng.integers(2, size=by_channel))
    return bs.QuantiseLayer(
        scale,
        low,
        low + levels - 1,
        zero_point=zero,
        rounding=rounding,
        adds_first=dice.chance(0.3),
    )


def _with_unit(dice, layer):
    rows = layer.weights.reshape(len(layer.weights), -1)
    largest = np.abs(rows).max(axis=dice.pick(1, None), initial=2**-10)
    unit = np.reshape(largest / np.float32(dice.pick(1, 1, 3, 7, 127)), (-1, 1))
    weights = (np.rint(rows / unit) * unit).reshape(layer.weights.shape)
    return replace(layer, weights=weights, unit=unit.ravel())
