"""The layers, arithmetics, generators, codings, adders and blocks that a user can choose from."""

from typing import get_args

import bitspike as bs
from bitspike._bitstream.generators import Generator
from bitspike._bitstream.streams import Coding
from bitspike._design.designs import Design
from bitspike._design.parts import LinkKind
from bitspike._layers.basic import Layer

_EXPORTED = [getattr(bs, name) for name in bs.__all__]
PUBLIC_PARTS = {
    *(
        each.__name__
        for each in _EXPORTED
        if isinstance(each, type) and issubclass(each, Layer | Design | Generator)
    ),
    *bs.adders.__all__,
    *(name for name in bs.blocks.__all__ if name[0].isupper()),
    *get_args(Coding),
    *get_args(LinkKind),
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
            parts |= {type(each).__name__ for each in [own.multiplier, *own.blocks.values()]}
            parts.add(own.link and own.link.kind)
    return parts - {"Streams", "NoneType", "str", None}
