"""Generators are plain values. Cycle t of a stream is one if the generator's r[t] < level."""

from dataclasses import dataclass, fields
from typing import Any

from . import _arguments, _core


@dataclass(frozen=True)
class Generator:
    """What Sobol, Philox and Lfsr have in common."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(self, field.name, _arguments.integer(field.name, value))
        _core.check_generator(generator_fields("generator", self))


@dataclass(frozen=True)
class Sobol(Generator):
    """One dimension (1 to 32) of the unscrambled Sobol sequence, shared by all streams.

    Its numbers have ``bits`` bits, by default ``ceil(log2(length))``.

    >>> bs.encode(0.5, 8, bs.Sobol(1)).bits()
    array([1, 0, 0, 1, 1, 0, 0, 1], dtype=uint8)
    """

    dimension: int = 1
    bits: int | None = None


@dataclass(frozen=True)
class Philox(Generator):
    """Philox4x32-10: independent numbers for every stream, sample, layer and operand.

    ``seed`` is from 0 to 2**32 - 1. Two calls of ``encode`` with one seed use the same numbers.
    """

    seed: int
    bits: int = 16


@dataclass(frozen=True)
class Lfsr(Generator):
    """A maximal Fibonacci LFSR of 2 to 24 bits that starts at ``seed``, shared by all streams.

    Its missing zero state is put in, after 10...0, so the period is ``2**bits`` and a whole period
    counts each level exactly.

    >>> bs.encode([0, 0.25, 1], 256, bs.Lfsr(8)).counts()
    array([  0,  64, 256])
    """

    bits: int
    seed: int = 1


def same_sequence(a: Generator, b: Generator) -> bool:
    """Whether a layer's two operands would be compared with the same numbers."""
    if isinstance(a, Sobol) and isinstance(b, Sobol):
        return a.dimension == b.dimension
    return a == b and not isinstance(a, Philox)


def generator_fields(name: str, generator: Generator) -> dict[str, Any]:
    _arguments.instance(name, generator, Generator, "a generator such as Sobol(1) or Philox(0)")
    return {"generator": type(generator).__name__, **vars(generator)}
