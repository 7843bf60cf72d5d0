"""What adds up the products of a stochastic neuron: ``Stochastic(256, adder=bs.adders.Or(4))``.

Each rail of the neuron's output has an adder of its own. The products stand in the order of kernel
columns, kernel rows and channels, the last fastest. The words "exact", "or", "mux", "apc" and
"counter" stand for these with their defaults.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments, _core
from ._bitstream.generators import Generator, Sobol, generator_fields, generator_of
from ._support.values import nested_tuples, short_repr

__all__ = ["Apc", "Counter", "Exact", "Mux", "Or", "Tree"]

_THIRD_SOBOL = Sobol(3, 24)


@dataclass(frozen=True)
class _Adder:
    def __post_init__(self) -> None:
        _core.Adder(_fields(self))

    def _options(self) -> dict[str, Any]:
        given = vars(self).items()
        return {name: _arguments.integer(name, value) for name, value in given if value is not None}


@dataclass(frozen=True)
class Exact(_Adder):
    """Counts every one. A counter of ``bits`` bits stops at its largest value, and reports that."""

    bits: int | None = None


@dataclass(frozen=True)
class Or(_Adder):
    """ORs each ``group`` of products, or each kernel "column" or "tap", and counts the results.

    By default all products are one group. With ``n``, from 1 to 16, it is OR-n: in each cycle a
    group puts out its count of ones, but at most ``n``. With ``channels``, each run of so many
    channels has groups of its own: one, or one for each column or tap. The last run may be short.

    >>> ones = bs.encode(np.ones((1, 5)), 10)
    >>> bs.ops.dense_counts(ones, ones, adder=bs.adders.Or(4, n=2))
    array([[30]])
    >>> bs.ops.dense_counts(ones, ones, adder=bs.adders.Or(channels=2))
    array([[30]])
    """

    group: int | Literal["column", "tap"] | None = None
    n: int = field(default=1, kw_only=True)
    channels: int | None = field(default=None, kw_only=True)

    def __repr__(self) -> str:
        n = "" if self.n == 1 else f", n={self.n!r}"
        channels = "" if self.channels is None else f", channels={self.channels!r}"
        return f"Or(group={self.group!r}{n}{channels})"

    def _groups(self, window: Sequence[int]) -> NDArray[np.intp]:
        """The group of each product of a filter of this shape, in the adder's order."""
        channels, place = window[0], np.arange(prod(window))
        if isinstance(self.group, str):
            size = prod(window[: 2 if self.group == "column" else 1])
        else:
            size = self.group or len(place)
        return place // size * channels + place % channels // (self.channels or channels)

    def _options(self) -> dict[str, Any]:
        n = _arguments.integer("n", self.n)
        options = {} if n == 1 else {"n": n}
        if self.channels is not None:
            options["channels"] = _arguments.integer("channels", self.channels)
        if isinstance(self.group, str) and self.group in ("column", "tap"):
            options[f"by_{self.group}"] = 1
        elif self.group is not None:
            options["group"] = _arguments.integer("group", self.group)
        return options


@dataclass(frozen=True)
class Mux(_Adder):
    """Passes product ``floor(r[t] * products / 2**bits)`` in cycle t, by the numbers of ``select``.

    All neurons of a layer share them. With a ``group``, so many products have a MUX of their own,
    and the results are counted. A last group that is short passes nothing in its other cycles.
    """

    select: Generator = _THIRD_SOBOL
    group: int | None = field(default=None, kw_only=True, repr=False)

    __repr__ = short_repr

    def _options(self) -> dict[str, Any]:
        group = None if self.group is None else _arguments.integer("group", self.group)
        return {"select": generator_fields("select", self.select), "group": group}


@dataclass(frozen=True)
class Apc(_Adder):
    """An approximate parallel counter: pairs go through AND and OR in turn, and count twice."""


@dataclass(frozen=True)
class Counter(_Adder):
    """The counter-adder: it accumulates each cycle's count, and puts out a one for each ``scale``.

    ``scale`` is by default its number of inputs. The accumulator is held within
    ``2**(depth - 2)`` of zero, which is reported. With ``bias_input``, a bias that is not all zeros
    is one more stream, and is not added afterwards.
    """

    scale: int | None = None
    depth: int = 12
    bias_input: bool = False

    def _options(self) -> dict[str, Any]:
        return {
            "scale": None if self.scale is None else _arguments.integer("scale", self.scale),
            "depth": _arguments.integer("depth", self.depth),
            "bias_input": _arguments.flag("bias_input", self.bias_input),
        }


@dataclass(frozen=True, repr=False)
class Tree(_Adder):
    """A tree of small ``tables`` for each group of products, whose results are counted.

    The first table has an axis for each product that it reads, and each later one for each
    neighbouring result of the one before. A table reads at most 8 bits, and gives 0 to 16. Missing
    products are zeros, and all zeros must give 0. A result of 1 stands for ``scale`` ones.

    >>> majority = np.indices((2, 2, 2)).sum(0) >= 2
    >>> x = bs.Streams.from_bits([[[1, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 0]]])
    >>> bs.ops.dense_counts(x, x | ~x, adder=bs.adders.Tree([majority]))
    array([[2]])
    """

    tables: Sequence[ArrayLike]
    scale: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "tables", tuple(map(nested_tuples, self._tables())))

    __repr__ = short_repr

    def _tables(self) -> list[NDArray[np.int64]]:
        if not isinstance(self.tables, list | tuple):
            raise _arguments.wrong_type("tables", "a list with a table for each level", self.tables)
        return [
            _arguments.whole_numbers("a table", own, np.int64, "whole numbers")
            for own in self.tables
        ]

    def _options(self) -> dict[str, Any]:
        tables = {f"table{level}": own for level, own in enumerate(self._tables())}
        return {**tables, "scale": _arguments.integer("scale", self.scale)}


_AnyAdder = _Adder | Literal["exact", "or", "mux", "apc", "counter"]


def _fields(adder: _AnyAdder) -> dict[str, Any]:
    if isinstance(adder, str):
        return {"adder": adder}
    _arguments.instance("adder", adder, _Adder, "a word such as 'or', or one of bs.adders")
    return {"adder": type(adder).__name__.lower(), "adder_options": adder._options()}


def _adder(adder: _AnyAdder) -> _Adder:
    kinds = {kind.__name__.lower(): kind for kind in _Adder.__subclasses__()}
    return kinds[adder]() if isinstance(adder, str) else adder


def _adder_of(word: Any, options: dict[str, Any]) -> _AnyAdder:
    if "by_column" in options or "by_tap" in options:
        others = {name: own for name, own in options.items() if not name.startswith("by_")}
        return Or("tap" if "by_tap" in options else "column", **others)
    if word == "tree":
        return Tree(
            [options[f"table{level}"] for level in range(len(options) - 1)], options["scale"]
        )
    if word == "mux":
        return Mux(generator_of(options["select"]), group=options.get("group"))
    if word == "counter":
        return Counter(**options | {"bias_input": bool(options["bias_input"])})
    adder: _AnyAdder = {"exact": Exact, "or": Or}[word](**options) if options else word
    return adder
