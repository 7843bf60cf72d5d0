"""Generators are plain values. Cycle t of a stream is one if the generator's r[t] < level."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments, _core
from .._support.values import short_repr


def _numbers(name: str, values: ArrayLike) -> tuple[int, ...]:
    return tuple(_arguments.whole_numbers(name, values, np.int32, "whole numbers").ravel().tolist())


def _table(name: str, values: ArrayLike) -> tuple[int, ...]:
    if np.ndim(values) != 1:
        raise ValueError(f"a Table's numbers must have one axis, not shape {np.shape(values)}")
    return _numbers(name, values)


_CONVERTERS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(["sharing", "form"], _arguments.word),
    **dict.fromkeys(["restart", "with_zero"], _arguments.flag),
    **dict.fromkeys(["dimension", "base", "seed", "bits", "compare_bits"], _arguments.integer),
    **dict.fromkeys(["delay", "rotation", "skip", "xor", "geo_channels"], _arguments.integer),
    "taps": _arguments.sizes,
    "numbers": _table,
    "seeds": lambda name, given: given if isinstance(given, str) else _numbers(name, given),
}


@dataclass(frozen=True, repr=False)
class Generator:
    """What all generators have in common: which streams share one.

    With ``sharing="layer"`` all streams of an operand have the same numbers, with "input" those at
    one input of the neurons (in ``encode``, at one place on the last axis), and with "stream" none.
    By default they share, unless something tells the generators apart.
    """

    sharing: Literal["layer", "input", "stream"] | None = field(
        default=None, kw_only=True, repr=False
    )

    def __post_init__(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            if value is not None or each.default is not None:
                convert = _CONVERTERS[each.name]
                object.__setattr__(self, each.name, convert(each.name, value))
        _core.check_generator(generator_fields("generator", self))

    __repr__ = short_repr


@dataclass(frozen=True, repr=False, kw_only=True)
class _Sequence(Generator):
    delay: int = field(default=0, repr=False)
    rotation: int = field(default=0, repr=False)
    skip: int = field(default=0, repr=False)
    restart: bool = field(default=True, repr=False)
    xor: int = field(default=0, repr=False)


@dataclass(frozen=True, repr=False)
class Sobol(_Sequence):
    """One dimension (1 to 32) of the unscrambled Sobol sequence.

    By default all streams of an operand share one generator. With ``delay`` or ``rotation`` each
    has its own, numbered g in row-major order.

    Args:
        dimension: Give the two operands of a product different ones.
        bits: The width of its numbers; by default ``ceil(log2(length))``.
        delay: Generator g runs ``g * delay`` cycles behind the first.
        rotation: Generator g has its bits turned ``g * rotation`` places.
        sharing: "input" makes one generator for each input of the neurons, not for each stream.
        skip: All start so many cycles in.
        restart: With False, sample s starts another s lengths in.
        xor: The bits of each number that are inverted, before any rotation.

    >>> bs.encode(0.5, 8, bs.Sobol(1)).bits()
    array([1, 0, 0, 1, 1, 0, 0, 1], dtype=uint8)
    >>> bs.encode([0.5, 0.5], 8, bs.Sobol(1, delay=1)).bits()[1]
    array([1, 1, 0, 0, 1, 1, 0, 0], dtype=uint8)
    """

    dimension: int = 1
    bits: int | None = None


@dataclass(frozen=True, repr=False)
class Halton(_Sequence):
    """The digits of the cycle's number in ``base``, mirrored at the point.

    The other arguments are those of ``Sobol``.

    >>> bs.encode(0.3, 9, bs.Halton(3)).bits()
    array([1, 0, 0, 1, 0, 0, 1, 0, 0], dtype=uint8)
    """

    base: int = 2
    bits: int | None = None


@dataclass(frozen=True, repr=False)
class Ramp(_Sequence):
    """Rises evenly over the length, which gives a thermometer code.

    The arguments are those of ``Sobol``.

    >>> bs.encode(0.375, 8, bs.Ramp()).bits()
    array([1, 1, 1, 0, 0, 0, 0, 0], dtype=uint8)
    """

    bits: int | None = None


@dataclass(frozen=True, repr=False)
class Table(_Sequence):
    """One period of your own whole numbers, as a generator.

    ``bits`` is by default as many as the largest needs. The other arguments are those of ``Sobol``.

    >>> bs.encode(0.5, 6, bs.Table([3, 0, 1, 2])).bits()
    array([0, 1, 1, 0, 0, 1], dtype=uint8)
    """

    numbers: ArrayLike
    bits: int | None = None


@dataclass(frozen=True, repr=False)
class Philox(Generator):
    """Philox4x32-10: independent numbers for every stream, sample, layer and operand.

    ``seed`` is from 0 to 2**32 - 1. Two calls of ``encode`` with one seed use the same numbers.
    ``sharing`` can be "layer" or "input", so that streams have the same numbers within a sample.
    """

    seed: int
    bits: int = 16


@dataclass(frozen=True, repr=False)
class Lfsr(_Sequence):
    """A linear-feedback shift register of 2 to 24 bits that starts at ``seed``.

    ``delay``, ``rotation``, ``sharing``, ``skip``, ``restart`` and ``xor`` are as in ``Sobol``.

    Args:
        taps: Its bits that take part in the feedback, counted from 1. By default they give the
            longest period.
        form: "fibonacci" shifts left and feeds the XOR of the taps into the lowest bit. "galois"
            shifts right and XORs the bit that leaves into them.
        with_zero: Puts in the state that a plain register lacks, so that the period is ``2**bits``
            and counts each level exactly.
        compare_bits: Only so many of its top bits reach the comparator.
        seeds: One for each generator, or GEO's rule: "geo" for its modes "1d_bin" and "yz_bin",
            "geo_2d" for "2d_bin", and "geo_full" for the others.
        geo_channels: Under GEO's rule, the seeds start again after so many channels.

    >>> bs.encode([0, 0.25, 1], 256, bs.Lfsr(8)).counts()
    array([  0,  64, 256])
    """

    bits: int
    seed: int = 1
    _: KW_ONLY
    taps: Sequence[int] | None = field(default=None, repr=False)
    form: Literal["fibonacci", "galois"] = field(default="fibonacci", repr=False)
    with_zero: bool = field(default=True, repr=False)
    compare_bits: int | None = field(default=None, repr=False)
    seeds: ArrayLike | Literal["geo", "geo_2d", "geo_full"] | None = field(default=None, repr=False)
    geo_channels: int | None = field(default=None, repr=False)


_KINDS: list[type[Generator]] = [Philox, *_Sequence.__subclasses__()]
GENERATORS = {kind.__name__: kind for kind in _KINDS}


def generator_fields(name: str, generator: Generator) -> dict[str, Any]:
    _arguments.instance(name, generator, Generator, "a generator such as Sobol(1) or Philox(0)")
    arrays = {
        own: np.array(value, np.int32)
        for own, value in vars(generator).items()
        if own in ("numbers", "seeds") and isinstance(value, tuple)
    }
    return {"generator": type(generator).__name__, **vars(generator), **arrays}


def generator_of(saved: dict[str, Any]) -> Generator:
    arguments = dict(saved)
    generator: Generator = GENERATORS[arguments.pop("generator")](**arguments)
    return generator
