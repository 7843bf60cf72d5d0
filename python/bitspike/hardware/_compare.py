"""Hold what hardware put out against a signal, and find the first cycle that differs."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, compress, count
from math import prod
from operator import ne
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments
from .._trace.reader import Trace
from .._trace.verify import Verification
from ._dump import read_dump
from ._layout import SIGNED, Layout, blocks, words
from ._traced_layer import Samples, TracedLayer

# A value's index, what the dump has there if that is a number, and the same in words.
_Difference = tuple[int, float | None, str]


def compare(
    trace: Trace | _arguments.PathLike,
    layer: str,
    signal: str,
    dump: _arguments.PathLike | ArrayLike,
    *,
    samples: Samples | None = None,
    latency: int = 0,
    width: int | None = None,
) -> Verification:
    """Compare a signal with what hardware gave. A dump that is too short or too long differs.

    The result's ``position`` is the cycle or step, if the signal has them, and then the element.

    Args:
        trace: A trace, or its path. A signal that it did not record is replayed.
        layer: The layer's name.
        signal: As in ``write_vectors``, whose file for it shows the order of the values.
        dump: The path of a hex file as ``$writememh`` writes them, or an array of the values in
            the same order, with a stream's or a spike's bits unpacked.
        samples: The indices in the data set of those that the hardware ran. By default all.
        latency: How many cycles of the dump to pass over, whatever they hold: once at its start,
            or before each sample if its length says so. A signal without cycles has one a sample.
        width: Of a hex file's numbers, where the hardware's register is not the signal's width.

    >>> net = bs.Network([bs.DenseLayer([[1.0, 0.5]])], input_shape=(2,))
    >>> sim = bs.Simulator(net, bs.Stochastic(4, coding="unipolar"), ranges={"dense1": 1.0})
    >>> _ = sim.run([[1.0, 1.0]], trace="run.h5")
    >>> found = bs.hardware.compare("run.h5", "dense1", "cycle_counts", [0, 1, 2, 2, 2], latency=1)
    >>> found.ok, found.sample, found.cycle, found.values
    (False, 0, 2, (1, 2))
    """
    if _arguments.integer("latency", latency) < 0:
        raise ValueError(f"latency must be at least 0, not {latency}")
    traced = TracedLayer(trace, layer, samples)
    layout = traced.chosen([_arguments.word("signal", signal)])[signal]
    if latency and not layout.time_shape:
        raise ValueError(f"{signal} has neither samples nor cycles, so it has no latency")
    given: _HexWords | _Array
    if isinstance(dump, str | os.PathLike):
        given = _HexWords(dump, layout, width)
    elif width is None:
        given = _Array(dump, layout)
    else:
        raise ValueError("width is for a hex file: an array holds the values themselves")

    expected = traced.values(signal)
    timing, difference = _best_reading(given, expected, _Timing.possible(layout, given, latency))
    what = f"{signal} of layer {layer!r}"
    wrong_size = (
        f"the dump is too {'short' if given.size < timing.size else 'long'}: it has {given.size:,} "
        f"{given.unit}, and {what} takes {timing.size:,} with a latency of {latency}"
    )
    if difference is not None:
        index, found, text = difference
        where, outcome = _differing_at(traced, signal, index)
        own = expected.flat[index]
        message = f"{what} first differs at {where}: bitspike has {own!s}, and {text}"
        message += "" if given.size == timing.size else f". Also, {wrong_size}"
        values = None if found is None else (own.item(), found)
        return replace(outcome, message=message, values=values)
    if given.size == timing.size:
        message = f"all {expected.size:,} values of {what} are the same in the dump"
        return Verification(ok=True, message=message)
    if given.size > timing.size:
        return Verification(ok=False, message=wrong_size, layer=layer, signal=signal)
    missing = timing.reached(given.size) * (expected.size // timing.wanted)
    where, outcome = _differing_at(traced, signal, missing)
    return replace(outcome, message=f"{wrong_size}. It ends before {where}")


def _best_reading(
    given: "_HexWords | _Array", expected: NDArray[Any], timings: list["_Timing"]
) -> tuple["_Timing", _Difference | None]:
    """A dump that ends early or late does not say where its latency is: go by what agrees."""
    readings = [(timing, given.first_difference(expected, timing)) for timing in timings]
    return max(readings, key=lambda reading: expected.size if reading[1] is None else reading[1][0])


def _differing_at(traced: TracedLayer, signal: str, index: int) -> tuple[str, Verification]:
    """The place of the value with a flat index: in words, and as a result without a message."""
    layout = traced.layouts[signal]
    indices = iter(np.unravel_index(index, layout.shape))
    at = {axis: tuple(int(next(indices)) for _ in own) for axis, own in layout.all_axes.items()}
    if "sample" in at:
        at["sample"] = (traced.samples[at["sample"][0]],)
    where = ", ".join(f"{axis} {own[0] if len(own) == 1 else own}" for axis, own in at.items())
    (sample,), (step,), (cycle,) = (at.get(axis, (None,)) for axis in ("sample", "step", "cycle"))
    return where, Verification(
        ok=False,
        message="",
        layer=traced.name,
        signal=signal,
        sample=sample,
        position=tuple(each for axis in at if axis != "sample" for each in at[axis]),
        step=step,
        cycle=step if cycle is None and traced.streaming else cycle,
        neuron=index % layout.width if signal == "spikes" else None,
    )


@dataclass(frozen=True)
class _Timing:
    """The dump is ``bursts`` times ``idle`` entries that are passed over, and then ``valid``."""

    bursts: int
    idle: int
    valid: int

    @staticmethod
    def possible(layout: Layout, given: "_HexWords | _Array", latency: int) -> list["_Timing"]:
        """The one that has the dump's size, or else both, with the nearer size first."""
        wanted = given.per_cycle * prod(layout.time_shape)
        (samples,) = layout.axes.get("sample", (1,))
        once = _Timing(1, int(latency) * given.per_cycle, wanted)
        each = _Timing(samples, once.idle, wanted // samples)
        both = sorted([once, each], key=lambda timing: abs(timing.size - given.size))
        return both[:1] if both[0].size == given.size or once.size == each.size else both

    @property
    def size(self) -> int:
        return self.bursts * (self.idle + self.valid)

    @property
    def wanted(self) -> int:
        return self.bursts * self.valid

    def spans(self, size: int) -> list[slice]:
        """The valid parts of a dump of this size."""
        period = self.idle + self.valid
        starts = range(self.idle, min(size, self.size), period)
        return [slice(start, min(start + self.valid, size)) for start in starts]

    def reached(self, size: int) -> int:
        return sum(span.stop - span.start for span in self.spans(size))

    def address(self, index: int) -> int:
        return index + (index // self.valid + 1) * self.idle


class _Array:
    unit = "values"

    def __init__(self, dump: ArrayLike, layout: Layout) -> None:
        array = _arguments.array("dump", dump)
        own = layout.cycle_shape
        self.per_cycle = prod(own)
        # The right values in another order, such as a record's, would seem a fault of the hardware.
        time, rail = layout.time_shape, layout.all_axes.get("rail", ())
        by_cycle = [own, (self.per_cycle,), (*rail, self.per_cycle // prod(rail))]
        fits = any(
            array.shape[lead:] == shape and (lead < 2 or array.shape[0] == time[0])
            for shape in by_cycle
            for lead in range(len(time) + 1)
        )
        if array.ndim != 1 and not fits:
            raise ValueError(
                f"an array for this signal is flat, or has shape {layout.shape} for "
                f"({', '.join(layout.all_axes)}) but for its latency, and not {array.shape}"
            )
        self._values = array.ravel()
        self.size = array.size

    def first_difference(self, expected: NDArray[Any], timing: _Timing) -> _Difference | None:
        parts = [self._values[span] for span in timing.spans(self.size)]
        found = np.concatenate([self._values[:0], *parts])
        wanted = expected.ravel()[: len(found)]
        differs = found != wanted
        if wanted.dtype.kind == "f":
            differs |= np.signbit(found) != np.signbit(wanted)
            differs &= ~(np.isnan(found) & np.isnan(wanted))
        if not differs.any():
            return None
        index = int(differs.argmax())
        return index, found[index].item(), f"the dump has {found[index]!s}"


class _HexWords:
    unit = "words"

    def __init__(self, path: _arguments.PathLike, layout: Layout, width: int | None) -> None:
        self._takes_width = not layout.bit_axes and layout.encoding != "float32"
        if width is not None and not self._takes_width:
            raise ValueError("width is for integers, and not for float32 or packed bits")
        if width is not None and not 1 <= _arguments.integer("width", width) <= 128:
            raise ValueError(f"width must be from 1 to 128, not {width}")
        self._layout = layout if width is None else replace(layout, width=int(width))
        self._dump = read_dump(_arguments.path("dump", path))
        self.per_cycle = layout.depth // prod(layout.time_shape)
        self.size = self._dump.depth

    def _value(self, word: str) -> int | None:
        """None equals nothing."""
        if not word or "x" in word.lower() or "z" in word.lower():
            return None
        number, width = int(word, 16), self._layout.width
        if number >> width:
            return None
        return (
            number - (number >> width - 1 << width) if self._layout.encoding == SIGNED else number
        )

    def first_difference(self, expected: NDArray[Any], timing: _Timing) -> _Difference | None:
        layout = self._layout
        found = list(chain(*map(self._dump.words, timing.spans(self.size))))
        value_of = {word: self._value(word) for word in set(found)}
        wanted: Iterable[int] = chain.from_iterable(
            block.ravel().tolist() if self._takes_width else words(block, layout)
            for block in blocks(expected, layout)
        )
        index = next(compress(count(), map(ne, map(value_of.get, found), wanted)), None)
        if index is None:
            return None
        bit, value, text = self._explained(found[index], expected.reshape(layout.depth, -1)[index])
        where = f"at the address @{timing.address(index):x}"
        return index * (expected.size // layout.depth) + bit, value, f"{where} the dump has {text}"

    def _explained(self, word: str, expected: NDArray[Any]) -> _Difference:
        """Which of the values in a word differs first, and what the word has for it."""
        layout, value = self._layout, self._value(word)
        if not word:
            return 0, None, "no word"
        shown = word if len(word) <= 32 else f"{word[:32]}..."
        if word.lower().startswith("0x"):
            return 0, None, f"{shown}, in which x is an unknown digit and not a prefix"
        if layout.bit_axes:
            bits = "".join(4 * d if d in "xzXZ" else f"{int(d, 16):04b}" for d in word)[::-1]
            bits = bits.ljust(layout.width, "0")
            for bit, wanted in enumerate(expected.tolist()):
                if bits[bit] != str(wanted):
                    return bit, int(bits[bit]) if bits[bit].isdigit() else None, bits[bit]
        if value is None and set(word) & set("xzXZ"):
            return 0, None, shown
        if value is None:
            advice = "; give the register's width" if self._takes_width else ""
            return 0, None, f"{shown}, which is wider than {layout.width} bits{advice}"
        if layout.encoding == "float32":
            real = np.uint32(value).view(np.float32)
            return 0, float(real), f"{real!s} ({shown})"
        return 0, value, f"{value} ({shown})"
