"""What can be converted: linear layers, max pools, and the rectifiers that become neurons."""

import math
from typing import Any

import numpy as np

from .._layers.basic import FlattenLayer, Layer, MaxPoolLayer, ReluLayer
from .._layers.float_layers import (
    BatchNormLayer,
    ClipLayer,
    ConcatLayer,
    ElementwiseLayer,
    GatherLayer,
    MeanLayer,
    PadLayer,
    ResampleLayer,
    ReshapeLayer,
    SoftmaxLayer,
    TransposeLayer,
)
from .._layers.quantise import refuse_quantised
from .._layers.traits import is_summing_pool, is_weighted
from .._network import Network

_LINEAR = (
    BatchNormLayer,
    ConcatLayer,
    FlattenLayer,
    GatherLayer,
    MeanLayer,
    PadLayer,
    ResampleLayer,
    ReshapeLayer,
    TransposeLayer,
)


def bounds(layer: Layer) -> tuple[float, float] | None:
    """Those of a rectifier's output, or None for any other layer."""
    if isinstance(layer, ClipLayer) and -math.inf < layer.low < layer.high:
        return layer.low, layer.high
    return (0, math.inf) if isinstance(layer, ReluLayer) else None


def refuse(reasons: dict[str, str], layers: dict[str, Any]) -> None:
    if reasons:
        lines = (f"\n  '{at}' ({type(layers[at]).__name__}): {why}" for at, why in reasons.items())
        raise ValueError(f"to_spiking cannot convert {len(reasons)} of the layers:{''.join(lines)}")


def require_convertible(network: Network) -> None:
    if network.has_state:
        raise ValueError("the network has state already, so it runs in steps as it is")
    refuse_quantised("convert", network)
    layers = network.layers
    refuse({name: why for name, layer in layers.items() if (why := _obstacle(layer))}, layers)
    if not any(map(bounds, layers.values())):
        raise ValueError("the network has no ReluLayer or ClipLayer that could become neurons")


def _obstacle(layer: Layer) -> str | None:
    if isinstance(layer, ElementwiseLayer) and layer.operation not in ("power", "prelu"):
        return _obstacle_in_arithmetic(layer)
    if bounds(layer) or is_weighted(layer) or is_summing_pool(layer):
        return None
    if isinstance(layer, (MaxPoolLayer, *_LINEAR)):
        return None
    if isinstance(layer, ClipLayer):
        return "it needs a finite low that is below high, at which its neurons are silent"
    if isinstance(layer, SoftmaxLayer):
        return "it is not linear. At the output it changes no prediction, and can be left out"
    return "it is neither linear nor a ReLU, a clip or a max pool"


def _obstacle_in_arithmetic(layer: ElementwiseLayer) -> str | None:
    if layer.operation in ("add", "subtract"):
        return None
    if layer.constant is None or (layer.operation == "divide" and layer.constant_first):
        return "spikes can only be multiplied or divided by a constant"
    return "it divides by 0" if layer.operation == "divide" and not np.all(layer.constant) else None
