"""The bits at a random choice of a stochastic layer's multipliers, in pairs that share an adder."""

from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import adders
from .._bitstream.streams import Streams
from .._design.designs import Stochastic
from .._layers.basic import ConvLayer, DenseLayer

_MOST_PAIRS = 2048
_MOST_BITS = 1 << 20

Bits = NDArray[np.bool_]
Indices = NDArray[np.int64]


class Wires(NamedTuple):
    """The words of streams, behind an axis of one or two rails."""

    words: NDArray[np.uint64]
    length: int

    @staticmethod
    def of(streams: Streams, design: Stochastic) -> "Wires":
        words = streams.words
        return Wires(words if design.coding == "split-unipolar" else words[None], streams.length)

    def bits(self, at: tuple[Indices, ...]) -> Bits:
        words = np.stack([rail[at] for rail in self.words])
        return Streams.from_words(words, self.length).bits().view(bool)


class Operands(NamedTuple):
    """Bits are (rail, 2, pair, cycle)."""

    inputs: Bits
    weights: Bits
    real: Bits
    """For each multiplier of a pair, that it is not in the padding."""
    meet: Bits
    """For each pair, that these are two different multipliers, and both real."""


def operands(
    layer: ConvLayer | DenseLayer,
    output_shape: tuple[int, ...],
    design: Stochastic,
    inputs: Wires,
    weights: Wires,
    rng: np.random.Generator,
) -> Operands:
    pairs = min(max(_MOST_BITS // max(inputs.length, weights.length), 1), _MOST_PAIRS)
    neurons, *window = np.shape(layer.weights)
    places = _places(_groups(design, window), pairs, rng)
    filters = np.broadcast_to(rng.integers(neurons, size=pairs), places.shape)
    at_weight = (filters, *np.unravel_index(places, window, order="F"))
    at_input = at_weight[1:]
    if isinstance(layer, ConvLayer):
        at_input = _taps(layer, at_weight, rng.integers(output_shape[1:], size=(pairs, 2)))
    sizes = inputs.words.shape[1:-1]
    real = np.all([(at >= 0) & (at < size) for at, size in zip(at_input, sizes, strict=True)], 0)
    x = inputs.bits(tuple(np.where(real, at, 0) for at in at_input))
    w = weights.bits(at_weight)
    if weights.length != inputs.length:
        w = w[..., np.arange(inputs.length) % weights.length]
    return Operands(x, w, real, real.all(0) & (places[0] != places[1]))


def _groups(design: Stochastic, window: list[int]) -> Indices:
    """For each place in an adder, the gate or counter in which its product meets others."""
    match design.adder:
        case "apc" | adders.Apc() | adders.Tree():
            return np.arange(prod(window)) // 2
        case adders.Or() as adder:
            return adder._groups(window)
    return np.zeros(prod(window), np.intp)


def _places(groups: Indices, pairs: int, rng: np.random.Generator) -> Indices:
    """Any place in an adder, and another of its group unless it is alone there."""
    places = np.argsort(groups, kind="stable")
    ordered = groups[places]
    first = rng.integers(len(places), size=pairs)
    start = np.searchsorted(ordered, ordered[first])
    size = np.bincount(groups)[ordered[first]]
    second = start + (first - start + rng.integers(1, np.maximum(size, 2))) % size
    return np.take(places, np.stack([first, second]))


def _taps(layer: ConvLayer, at_weight: tuple[Indices, ...], pixels: Indices) -> tuple[Indices, ...]:
    """The input that each weight meets, at its pair's output pixel."""
    filters, channels, *offsets = at_weight
    all_filters, group_channels = np.shape(layer.weights)[:2]
    group = filters // (all_filters // layer.groups)
    at = pixels * layer.stride + np.stack(offsets, -1) * layer.dilation - np.array(layer.pads)[:2]
    return group * group_channels + channels, at[..., 0], at[..., 1]
