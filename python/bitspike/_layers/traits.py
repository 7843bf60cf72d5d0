"""What a layer declares of itself. Ask for these, and not for its class."""

from typing import TypeGuard

from .basic import ConvLayer, DenseLayer, Layer, native_layer
from .graph import Graph


def is_weighted(layer: Layer) -> TypeGuard[ConvLayer | DenseLayer]:
    return native_layer(layer).role == "weighted"


def is_neuron(layer: Layer) -> bool:
    """Integrators are, too."""
    return native_layer(layer).role == "neuron"


def is_product(layer: Layer) -> bool:
    """Of two computed values, which each have a range."""
    return native_layer(layer).role == "product"


def has_neurons(network: Graph) -> bool:
    return any(map(is_neuron, network.layers.values()))


def has_own_design(layer: Layer) -> bool:
    return is_weighted(layer) or is_neuron(layer) or is_product(layer)


def fires(layer: Layer) -> bool:
    return native_layer(layer).fires


def state_needs_range(layer: Layer) -> bool:
    """Whether it is neurons whose parameters give their state no scale."""
    return native_layer(layer).state_needs_range


def is_summing_pool(layer: Layer) -> bool:
    native = native_layer(layer)
    return (native.effect, native.role) == ("adds", "follows_input")
