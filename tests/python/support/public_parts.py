"""The layers, arithmetics, generators, codings and adders that a user can choose from."""

from typing import get_args

import bitspike as bs
from bitspike._bitstream.generators import Generator
from bitspike._bitstream.streams import Coding
from bitspike._design.designs import Design
from bitspike._layers.basic import Layer

_EXPORTED = [getattr(bs, name) for name in bs.__all__]
PUBLIC_PARTS = {
    *(
        each.__name__
        for each in _EXPORTED
        if isinstance(each, type) and issubclass(each, Layer | Design | Generator)
    ),
    *bs.adders.__all__,
    *get_args(Coding),
}


def parts_of(network, design):
    """The names of those that a simulator of the two would use."""
    parts = set()
    for name, layer in network.layers.items():
        parts.add(type(layer).__name__)
        if not isinstance(layer, bs.DenseLayer | bs.ConvLayer):
            continue
        own = design.layers.get(name, design)
        parts.add(type(own).__name__)
        if isinstance(own, bs.Stochastic):
            adder = own.adder.title() if isinstance(own.adder, str) else type(own.adder).__name__
            parts |= {type(own.inputs).__name__, type(own.weights).__name__, own.coding, adder}
    return parts - {"Streams", "NoneType"}
