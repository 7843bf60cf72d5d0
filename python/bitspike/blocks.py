"""Circuits as values, which a design puts in place of a multiplier, an activation or a pool.

``Stochastic(256, blocks={"tanh": bs.blocks.stanh(8)})`` gives one to every layer of a kind, and a
layer's name as the key to that layer alone.
"""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _arguments, _core
from ._bitstream.generators import Generator, Halton, Ramp, generator_fields, generator_of
from ._bitstream.streams import Coding
from ._support.values import nested_tuples, short_repr

__all__ = [
    "FittedBtanh",
    "Machine",
    "Mux",
    "Skip",
    "TruthTable",
    "btanh",
    "counter_relu",
    "stanh",
    "stochastic_max",
]

_SEVENTHS, _IN_TURN = Halton(7, 24), Ramp(24)


@dataclass(frozen=True)
class TruthTable:
    """A ``multiplier`` of one gate: ``outputs[x][w]`` for those bits of the input and the weight.

    >>> either = bs.blocks.TruthTable([[0, 1], [1, 1]])
    >>> design = bs.Stochastic(16, coding="unipolar", multiplier=either)
    >>> net = bs.Network([bs.DenseLayer([[1.0, 0.0]])], input_shape=(2,))
    >>> bs.Simulator(net, design, ranges={"dense1": 1}).run([[0, 0.5]]).outputs
    array([[1.5]], dtype=float32)
    """

    outputs: ArrayLike

    def __post_init__(self) -> None:
        bits = _arguments.whole_numbers("outputs", self.outputs, np.int64, "bits")
        if bits.shape != (2, 2) or not np.isin(bits, (0, 1)).all():
            raise ValueError(f"a truth table is two rows of two bits, not {bits.tolist()}")
        object.__setattr__(self, "outputs", nested_tuples(bits))


@dataclass(frozen=True, repr=False)
class _Block:
    def __post_init__(self) -> None:
        _core.check_block(self._fields())

    def _fields(self) -> dict[str, Any]:
        parts = {name: generator_fields(name, own) for name, own in vars(self).items()}
        return {"block": type(self).__name__, **parts}

    __repr__ = short_repr


@dataclass(frozen=True, repr=False)
class Machine(_Block):
    """A state machine for each output of an activation or a pool.

    Over "bits", ``next_state`` has a row for each state, and a column for each bit of a stream of
    one rail. For a pool it has four, for ``a + 2 * b``, and a tree of machines takes the window.

    Over "counts" it reads each cycle's signed count: of the adder before an activation, with the
    bias, or of a pool's window. Of ``2k + 1`` columns, column j is for the count ``j - k``, and the
    outer ones also for those beyond. With one axis, the count is first added to the state, which is
    held within its states and then looked up.

    Args:
        output: Of the same shape, or one for each state: a bit, or over counts also -1.
        coding: Of the bits that it reads and sends. By default, that of the streams around it.
        input_range: What all ones stand for at its input. By default the layers after it choose.
        output_range: The same at its output, and by default as at its input, or as one count.
        needs_random_bits: Its input is encoded anew by Philox, unless the design's ``link`` is
            direct or has a generator.

    >>> sign = bs.blocks.Machine([[0, 0, 0]], output=[[-1, 0, 1]], reads="counts", output_range=1)
    >>> net = bs.Network([bs.DenseLayer([[1.0, -1.0]]), bs.TanhLayer()], input_shape=(2,))
    >>> design = bs.Stochastic(16, inputs=bs.Sobol(1), weights=bs.Sobol(2), blocks={"tanh": sign})
    >>> bs.Simulator(net, design, ranges={"dense1": 1}).run([[0.25, 1]]).outputs
    array([[-0.75]], dtype=float32)
    """

    next_state: ArrayLike
    output: ArrayLike
    first_state: int = 0
    _: KW_ONLY
    reads: Literal["bits", "counts"] = "bits"
    coding: Coding | None = field(default=None, repr=False)
    input_range: float | None = field(default=None, repr=False)
    output_range: float | None = field(default=None, repr=False)
    needs_random_bits: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        saved = self._fields()
        _core.check_block(saved)
        for name in "next_state", "output":
            object.__setattr__(self, name, nested_tuples(saved[name]))

    def _fields(self) -> dict[str, Any]:
        tables = {"next_state": self.next_state, "output": self.output}
        ranges = {"input_range": self.input_range, "output_range": self.output_range}
        return {
            "block": "Machine",
            **{
                n: _arguments.whole_numbers(n, own, np.int64, "whole numbers")
                for n, own in tables.items()
            },
            "first_state": _arguments.integer("first_state", self.first_state),
            "reads": _arguments.word("reads", self.reads),
            "coding": None if self.coding is None else _arguments.word("coding", self.coding),
            **{n: _arguments.real(n, own) for n, own in ranges.items() if own is not None},
            "needs_random_bits": _arguments.flag("needs_random_bits", self.needs_random_bits),
        }


@dataclass(frozen=True, repr=False)
class FittedBtanh(_Block):
    """``btanh``, with as many states as give each layer's tanh its slope.

    The layer before is bipolar, with the exact adder or APC. Printing a simulator shows the states.
    """


@dataclass(frozen=True, repr=False)
class Mux(_Block):
    """An average or sum pool that passes tap ``floor(r[t] * taps / 2**bits)`` in cycle t."""

    select: Generator = _SEVENTHS


@dataclass(frozen=True, repr=False)
class Skip(_Block):
    """ACOUSTIC's average pool, which stands right behind a convolution and before any ReLU.

    The convolution computes each pixel only in the cycles in which a ``Mux`` would pass it.
    """

    select: Generator = _IN_TURN


def stanh(states: int) -> Machine:
    """Return tanh of a bipolar stream, by a saturating counter of an even number of ``states``.

    That is ``bs.circuits.tanh``. Its input has the range ``states / 2``, and independent bits.

    >>> bs.blocks.stanh(4).next_state
    ((0, 1), (0, 2), (1, 3), (2, 3))
    """
    return _machine_of(_core.stanh(_arguments.integer("states", states)))


def btanh(states: int) -> Machine:
    """Return tanh of a bipolar adder's counts, as the top bit of a counter that they move.

    >>> bs.blocks.btanh(4).output
    (0, 0, 1, 1)
    """
    return _machine_of(_core.btanh(_arguments.integer("states", states)))


def counter_relu(states: int = 256) -> Machine:
    """Return UnarySim's ReLU of a bipolar stream, which is ``bs.circuits.relu``.

    >>> bs.blocks.counter_relu(2).output
    ((1, 1), (0, 1))
    """
    return _machine_of(_core.counter_relu(_arguments.integer("states", states)))


def stochastic_max(states: int = 16) -> Machine:
    """Return a max pool of ``bs.circuits.maximum``, which can lose ``states - 1`` ones of a stream.

    >>> bs.blocks.stochastic_max(2).output
    ((0, 0, 1, 1), (0, 1, 1, 1))
    """
    return _machine_of(_core.stochastic_max(_arguments.integer("states", states)))


def _machine_of(saved: dict[str, Any]) -> Machine:
    arguments = {name: own for name, own in saved.items() if name != "block"}
    arguments["needs_random_bits"] = bool(saved.get("needs_random_bits"))
    return Machine(**arguments)


def _block_of(saved: dict[str, Any]) -> _Block:
    if saved["block"] == "Machine":
        return _machine_of(saved)
    if saved["block"] == "FittedBtanh":
        return FittedBtanh()
    return (Mux if saved["block"] == "Mux" else Skip)(generator_of(saved["select"]))
