"""The quantisers of a network that was trained or calibrated with levels of its own."""

from dataclasses import KW_ONLY
from typing import Literal

from numpy.typing import ArrayLike

from .basic import Layer
from .graph import Graph
from .traits import is_weighted

Rounding = Literal[
    "nearest", "half_away", "half_towards_zero", "floor", "ceil", "away", "towards_zero", "sign"
]


class QuantiseLayer(Layer, kind="quantise"):
    """``(clip(round(input / scale) + zero_point, low, high) - zero_point) * scale``.

    ``scale`` and the whole ``zero_point`` broadcast to a sample. With ``adds_first``, the zero
    point is added before rounding. "nearest" takes a half to the even level, and "sign" gives -1
    below zero and else 1. A dense or convolution layer behind it takes these levels, and no range.

    >>> net = bs.Network([bs.QuantiseLayer(0.5, low=0, high=3)], input_shape=(4,))
    >>> bs.Simulator(net, bs.Float()).run([[-1, 0.25, 0.8, 9]]).outputs.tolist()
    [[0.0, 0.0, 1.0, 1.5]]
    """

    scale: ArrayLike
    low: int
    high: int
    _: KW_ONLY
    zero_point: ArrayLike = 0
    rounding: Rounding = "nearest"
    adds_first: bool = False


def refuse_quantised(verb: str, network: Graph) -> None:
    """For what changes weights and scales, which would take them off their levels."""
    for name, layer in network.layers.items():
        if isinstance(layer, QuantiseLayer) or (is_weighted(layer) and layer.unit is not None):
            raise ValueError(
                f"cannot {verb} a network that is quantised already, as layer '{name}' is, since "
                "its levels would be lost; start from the model in float"
            )
