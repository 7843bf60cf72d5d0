"""Packed bitstreams, and the encoder that makes them."""

from collections.abc import Iterator
from functools import reduce
from math import prod
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments, _core
from .._support.html import html_table
from .devices import Device, chosen
from .generators import Generator, Sobol, generator_fields

Coding = Literal["unipolar", "bipolar", "split-unipolar"]

_FIRST_SOBOL = Sobol(1)
_SHOWN_STREAMS = 8


class Streams:
    """An immutable array of bitstreams of one length, on one device.

    ``encode``, ``Streams.from_bits`` and ``Streams.from_words`` make them.

    >>> streams = bs.Streams.from_bits([[1, 0, 1, 1], [0, 0, 0, 1]])
    >>> streams.shape, streams.length
    ((2,), 4)
    >>> streams.words
    array([[13],
           [ 8]], dtype=uint64)
    >>> streams.decode("bipolar")
    array([ 0.5, -0.5])

    ``&``, ``|``, ``^`` and ``~`` are gates, as in ``circuits``. Indexing is NumPy's, over
    ``shape``, and ``==`` says whether two whole arrays have the same shape, length and bits.

    >>> (streams[0] & ~streams[1]).bits()
    array([1, 0, 1, 0], dtype=uint8)
    >>> len(streams), streams[::-1][0] == streams[1]
    (2, True)
    """

    def __init__(self, _native: _core.Streams, /) -> None:
        if not isinstance(_native, _core.Streams):
            raise TypeError("make Streams with encode, Streams.from_bits or Streams.from_words")
        self._native = _native

    @staticmethod
    def from_bits(bits: ArrayLike) -> "Streams":
        """Pack zeros and ones, with cycles on the last axis."""
        array = _arguments.whole_numbers("bits", bits, np.uint8, "0 or 1")
        return Streams(_core.Streams.from_bits(array))

    @staticmethod
    def from_words(words: ArrayLike, length: int) -> "Streams":
        """Copy 64-bit words from the last axis. The bits past ``length`` must be zero."""
        if not hasattr(words, "dtype"):
            words = _exact_words(words)
        array = _arguments.whole_numbers("words", words, np.uint64, "unsigned 64-bit integers")
        return Streams(_core.Streams.from_words(array, _arguments.integer("length", length)))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape without the cycles."""
        return tuple(self._native.shape)

    @property
    def length(self) -> int:
        """The number of cycles."""
        return self._native.length

    @property
    def device(self) -> str:
        """The name of the device that holds the bits."""
        return self._native.device.name

    @property
    def words(self) -> NDArray[np.uint64]:
        """The packed bits, read-only: cycle ``t`` is bit ``t % 64`` of word ``t // 64``."""
        words = self._native.words()
        words.flags.writeable = False
        return words

    def bits(self) -> NDArray[np.uint8]:
        """Return zeros and ones, with cycles on the last axis."""
        return self._native.bits()

    def counts(self) -> NDArray[np.int64]:
        """Return the number of ones in each stream."""
        return self._native.counts()

    def decode(self, coding: Coding = "unipolar") -> NDArray[np.float64]:
        """Return the value that each stream, or each pair of rails, stands for."""
        return self._native.decode(_arguments.word("coding", coding))

    def to(self, device: str | Device) -> "Streams":
        """Return the same streams on a device, where operations then need no transfer."""
        return Streams(self._native.to(chosen(device)))

    def __and__(self, other: "Streams") -> "Streams":
        return Streams(_core.and_gate(self._native, native_streams("an operand of &", other)))

    def __or__(self, other: "Streams") -> "Streams":
        return Streams(_core.or_gate(self._native, native_streams("an operand of |", other)))

    def __xor__(self, other: "Streams") -> "Streams":
        return Streams(_core.xor_gate(self._native, native_streams("an operand of ^", other)))

    def __invert__(self) -> "Streams":
        return Streams(_core.not_gate(self._native))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a single stream has no len(); its number of cycles is .length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return 0 not in self.shape

    def __iter__(self) -> Iterator["Streams"]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> "Streams":
        if type(index) is int and self.shape and -len(self) <= index < len(self):
            return Streams(self._native.entry(index))
        words = self.words
        # With a whole stream as one element, no index can reach the axis of words.
        streams = words.view([("words", np.uint64, words.shape[-1:])])[..., 0]
        return Streams.from_words(streams[index]["words"], self.length).to(self.device)

    def __eq__(self, other: object) -> bool:
        return self._native.equals(other._native) if isinstance(other, Streams) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.shape, self.length, self.words.tobytes()))

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            "Streams are not an array of real numbers: use bits(), counts() or decode()"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Streams.from_words, (self.words, self.length)

    def __repr__(self) -> str:
        return f"Streams(shape={self.shape}, length={self.length}, device={self.device!r})"

    def _repr_html_(self) -> str:
        rows: list[tuple[object, ...]] = []
        for flat in range(min(prod(self.shape), _SHOWN_STREAMS)):
            index = [int(at) for at in np.unravel_index(flat, self.shape)]
            stream = reduce(Streams.__getitem__, index, self)
            cycles = f"{int(stream.words[0]):064b}"[::-1][: self.length] + "..." * (
                self.length > 64
            )
            rows.append((index or "", cycles, f"{int(stream.counts()):,} of {self.length:,}"))
        if (hidden := prod(self.shape) - len(rows)) > 0:
            rows.append((f"... {hidden:,} more",))
        return html_table(repr(self), rows, ["stream", "cycles from 0", "ones"])


def _exact_words(words: ArrayLike) -> NDArray[np.uint64]:
    """Left to itself, NumPy rounds a list with words on both sides of 2**63 to float64."""
    numbers = np.array(words, dtype=object)
    for number in numbers.flat:
        if not isinstance(number, int | np.integer) or not 0 <= int(number) < 2**64:
            raise ValueError(f"words must be unsigned 64-bit integers, not {number!r}")
    return numbers.astype(np.uint64)


def native_streams(name: str, streams: Streams) -> _core.Streams:
    return _arguments.instance(name, streams, Streams, "Streams, such as encode returns")._native


def encode(
    values: ArrayLike,
    length: int,
    generator: Generator = _FIRST_SOBOL,
    coding: Coding = "unipolar",
    device: str | Device = "auto",
) -> Streams:
    """Make a stream of ``length`` cycles for each value, on ``device``, and leave them there.

    Unipolar values are from 0 to 1, the others from -1 to 1; NaN or any other value is refused.
    Split-unipolar coding adds a leading axis of two rails, positive first.

    >>> bs.encode([0.75, -0.25], 16, bs.Sobol(1), coding="split-unipolar").counts()
    array([[12,  0],
           [ 0,  4]])
    """
    return Streams(
        _core.encode(
            _arguments.reals("values", values),
            _arguments.integer("length", length),
            generator_fields("generator", generator),
            _arguments.word("coding", coding),
            chosen(device),
        )
    )
