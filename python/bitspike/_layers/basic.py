"""The nodes of a network. The extension checks each one and keeps its own copy of the weights."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import partial
from typing import Any, ClassVar, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments, _core
from .._arguments import Sizes
from .annotations import converters

_KINDS: dict[str, type["Layer"]] = {}


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
@dataclass(frozen=True, eq=False, repr=False)
class Layer:
    """What all layers have in common. Their arguments become read-only attributes."""

    _kind: ClassVar[str]

    def __init_subclass__(cls, kind: str = "") -> None:
        dataclass(frozen=True, eq=False, repr=False)(cls)
        if kind:
            cls._kind = kind
            _KINDS[kind] = cls

    def __post_init__(self) -> None:
        self._make({})

    def _make(self, extra: dict[str, Any]) -> None:
        given = extra | {
            name: convert(name, getattr(self, name))
            for name, convert in converters(type(self)).items()
        }
        try:
            self._adopt(_core.Layer({"kind": self._kind, **given}))
        except ValueError as error:
            raise ValueError(f"{type(self).__name__}: {error}") from None

    def _adopt(self, native: _core.Layer) -> None:
        resolved = native.fields()
        for name, convert in converters(type(self)).items():
            value = convert(name, resolved[name]) if name in resolved else None
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
            object.__setattr__(self, name, value)
        object.__setattr__(self, "_native", native)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **{f.name: getattr(self, f.name) for f in fields(self)}), ()

    def __repr__(self) -> str:
        def shown(value: object) -> str:
            if isinstance(value, Mapping):
                return f"{{{', '.join(f'{name!r}: {shown(own)}' for name, own in value.items())}}}"
            return f"array{value.shape}" if isinstance(value, np.ndarray) else repr(value)

        values = [(each, getattr(self, each.name)) for each in fields(self)]
        parts = [
            f"{each.name}={shown(own)}" for each, own in values if each.repr or own is not None
        ]
        return f"{type(self).__name__}({', '.join(parts)})"


def native_layer(layer: Layer) -> _core.Layer:
    _arguments.instance(
        "a network's layer", layer, Layer, "one such as DenseLayer(w) or ReluLayer()"
    )
    native: _core.Layer = vars(layer)["_native"]
    return native


def wrapped_layer(native: _core.Layer) -> Layer:
    layer = object.__new__(_KINDS[native.fields()["kind"]])
    layer._adopt(native)
    return layer


class DenseLayer(Layer, kind="dense"):
    """``weights @ input + bias``, with finite weights of shape (neurons, inputs).

    Weights that are quantised already have a ``unit``, one number or one for each neuron, and are
    whole numbers of it. ``Fixed`` and ``Stochastic`` then keep those levels.
    """

    weights: ArrayLike
    bias: ArrayLike | None = None
    _: KW_ONLY
    unit: ArrayLike | None = field(default=None, repr=False)


class ConvLayer(Layer, kind="conv"):
    """A cross-correlation of (channels, height, width), in which padding contributes nothing.

    ``weights`` is (filters, channels / groups, kh, kw). ``stride``, ``dilation`` and ``pads`` are
    one number or (h, w), and ``pads`` may be (top, left, bottom, right). ``unit`` is as in
    ``DenseLayer``.

    >>> bs.ConvLayer(np.ones((8, 1, 5, 5)), pads=2).pads
    (2, 2, 2, 2)
    """

    weights: ArrayLike
    bias: ArrayLike | None = None
    _: KW_ONLY
    stride: Sizes = 1
    dilation: Sizes = 1
    pads: Sizes = 0
    groups: int = 1
    unit: ArrayLike | None = field(default=None, repr=False)


class _PoolLayer(Layer):
    kernel: Sizes
    _: KW_ONLY
    stride: Sizes | None = None
    pads: Sizes = 0
    ceil_mode: bool = False


class MaxPoolLayer(_PoolLayer, kind="maxpool"):
    """The largest value under each window of each channel. Padding never wins.

    ``stride`` is ``kernel`` by default. With ``ceil_mode`` a last, partial window gives an output.
    """


class SumPoolLayer(_PoolLayer, kind="sumpool"):
    """The sum under each window of each channel, with the arguments of ``MaxPoolLayer``."""


class AvgPoolLayer(_PoolLayer, kind="avgpool"):
    """The mean under each window of each channel, with the arguments of ``MaxPoolLayer``.

    Padding counts, as zeros, only with ``count_include_pad``.
    """

    _: KW_ONLY
    count_include_pad: bool = False


class ReluLayer(Layer, kind="relu"):
    """``max(input, 0)``."""


class FlattenLayer(Layer, kind="flatten"):
    """All axes of a sample as one, in row-major order."""
