"""Gates and small state machines on ``Streams``, stream by stream.

Shapes broadcast as in NumPy, and lengths must be equal. The work and the result are on the streams'
device: that of the first operand on a GPU, or else that of the first operand.
AND, OR, XOR and NOT are the operators ``&``, ``|``, ``^`` and ``~``.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments, _core
from ._bitstream.generators import Generator, generator_fields
from ._bitstream.streams import Streams, native_streams

__all__ = [
    "StateMachine",
    "absolute_difference",
    "correlated_max",
    "correlated_min",
    "delay",
    "divide",
    "maximum",
    "mux",
    "regenerate",
    "relu",
    "tanh",
    "toggle_add",
    "xnor",
]


def _pair(a: Streams, b: Streams) -> tuple[_core.Streams, _core.Streams]:
    return native_streams("a", a), native_streams("b", b)


def xnor(a: Streams, b: Streams) -> Streams:
    """Multiply independent bipolar streams.

    >>> a = bs.encode([0.5, -0.5], 64, bs.Sobol(1), "bipolar")
    >>> b = bs.encode(-0.5, 64, bs.Sobol(2), "bipolar")
    >>> bs.circuits.xnor(a, b).decode("bipolar")
    array([-0.25,  0.25])
    """
    return Streams(_core.xnor_gate(*_pair(a, b)))


def mux(select: Streams, a: Streams, b: Streams) -> Streams:
    """Take ``a`` in the cycles in which ``select`` is one, and ``b`` in the others.

    With an independent ``select`` of value s, that is ``s * a + (1 - s) * b``.

    >>> half = bs.encode(0.5, 64, bs.Sobol(2))
    >>> bs.circuits.mux(half, bs.encode([0.25, 1], 64), bs.encode(0.75, 64)).decode()
    array([0.5  , 0.875])
    """
    return Streams(_core.mux(native_streams("select", select), *_pair(a, b)))


def delay(a: Streams, cycles: int = 1) -> Streams:
    """Pass a stream through ``cycles`` flip-flops that start at zero. The length stays.

    >>> bs.circuits.delay(bs.Streams.from_bits([1, 0, 1, 1])).bits()
    array([0, 1, 0, 1], dtype=uint8)
    """
    cycles = _arguments.integer("cycles", cycles)
    return Streams(_core.delay_streams(native_streams("a", a), cycles))


def correlated_min(a: Streams, b: Streams) -> Streams:
    """AND, which gives the smaller of two streams from one generator.

    >>> bs.circuits.correlated_min(bs.encode([0.25, 0.75], 16), bs.encode(0.5, 16)).decode()
    array([0.25, 0.5 ])
    """
    return Streams(_core.and_gate(*_pair(a, b)))


def correlated_max(a: Streams, b: Streams) -> Streams:
    """OR, which gives the larger of two streams from one generator.

    >>> bs.circuits.correlated_max(bs.encode([0.25, 0.75], 16), bs.encode(0.5, 16)).decode()
    array([0.5 , 0.75])
    """
    return Streams(_core.or_gate(*_pair(a, b)))


def absolute_difference(a: Streams, b: Streams) -> Streams:
    """XOR, which gives ``abs(a - b)`` of two unipolar streams from one generator.

    >>> bs.circuits.absolute_difference(bs.encode([0.25, 1], 16), bs.encode(0.5, 16)).decode()
    array([0.25, 0.5 ])
    """
    return Streams(_core.xor_gate(*_pair(a, b)))


def toggle_add(a: Streams, b: Streams) -> Streams:
    """Return half of the ones of both, rounded down, whatever their correlation.

    Equal bits pass. Where they differ, a flip-flop that starts at zero is sent out, and toggled.

    >>> bs.circuits.toggle_add(bs.encode([0.25, 1], 16), bs.encode(0.5, 16)).decode()
    array([0.375, 0.75 ])
    """
    return Streams(_core.toggle_add(*_pair(a, b)))


def divide(a: Streams, b: Streams) -> Streams:
    """CORDIV: ``a / b``, for unipolar streams from the same random numbers with ``a <= b``.

    Where ``b`` is one, ``a`` passes. Elsewhere the last output repeats, which at first is zero.

    >>> a, b = (bs.encode(values, 65536, bs.Philox(1)) for values in ([0.2, 0.3], [0.8, 0.5]))
    >>> bs.circuits.divide(a, b).decode().round(2)
    array([0.25, 0.6 ])
    """
    return Streams(_core.divide_streams(*_pair(a, b)))


def tanh(a: Streams, states: int) -> Streams:
    """Return about ``tanh(a * states / 2)``, for a bipolar stream of independent bits.

    A saturating counter of an even number of ``states`` starts at ``states / 2``. Each cycle it
    sends a one if it is in its upper half, and then counts up on a one and down on a zero.

    >>> a = bs.encode([-0.2, 0.5], 65536, bs.Philox(1), "bipolar")
    >>> bs.circuits.tanh(a, 8).decode("bipolar").round(1)
    array([-0.7,  1. ])
    """
    states = _arguments.integer("states", states)
    return Streams(_core.tanh_streams(native_streams("a", a), states))


def relu(a: Streams, states: int = 256) -> Streams:
    """Return ``max(a, 0)`` of a bipolar stream.

    The counter of ``tanh`` follows the output, and forces it to one while in its lower half.

    >>> bs.circuits.relu(bs.encode([-0.5, 0.5], 1024, coding="bipolar")).decode("bipolar").round(2)
    array([0. , 0.5])
    """
    states = _arguments.integer("states", states)
    return Streams(_core.relu_streams(native_streams("a", a), states))


def maximum(a: Streams, b: Streams, states: int = 16) -> Streams:
    """Return the larger of two streams, whatever their correlation.

    The ones of ``b`` pass. A saturating counter from 0 to ``states - 1`` holds the lead of ``a``,
    whose other ones pass only while that is full. So ``a`` loses up to ``states - 1`` ones.

    >>> a, b = bs.encode([0.25, 0.75], 4096, bs.Sobol(1)), bs.encode(0.5, 4096, bs.Sobol(2))
    >>> bs.circuits.maximum(a, b).decode().round(2)
    array([0.5 , 0.75])
    """
    return Streams(_core.maximum_streams(*_pair(a, b), _arguments.integer("states", states)))


def regenerate(a: Streams, generator: Generator) -> Streams:
    """Count each stream, and encode that share of ones anew, which resets its correlation.

    >>> a = bs.encode([0.5, 0.75], 16, bs.Sobol(1))
    >>> (a & bs.circuits.regenerate(a, bs.Sobol(2))).decode()
    array([0.25  , 0.5625])
    """
    fields = generator_fields("generator", generator)
    return Streams(_core.regenerate(native_streams("a", a), fields))


class StateMachine:
    """A finite-state machine of up to 65,536 states. Call it on one to three ``Streams``.

    ``next_state`` has a row for each state and a column for each symbol: ``a``, ``a + 2 * b`` or
    ``a + 2 * b + 4 * c``. ``output`` has the same shape (a Mealy machine), or a bit for each state
    (a Moore machine). Each cycle sends its output from the state that it starts in.

    >>> rising_edges = bs.circuits.StateMachine([[0, 1], [0, 1]], output=[[0, 1], [0, 0]])
    >>> rising_edges(bs.Streams.from_bits([1, 1, 0, 1, 1])).bits()
    array([1, 0, 0, 1, 0], dtype=uint8)
    """

    def __init__(self, next_state: ArrayLike, output: ArrayLike, first_state: int = 0) -> None:
        self._definition = (
            _table("next_state", next_state),
            _table("output", output),
            _arguments.integer("first_state", first_state),
        )
        self._native = _core.StateMachine(*self._definition)

    def __call__(self, *operands: Streams) -> Streams:
        """Give each stream a machine of its own, and return their outputs."""
        return Streams(self._native.run([native_streams("an operand", one) for one in operands]))

    def __reduce__(self) -> tuple[Any, ...]:
        return StateMachine, self._definition

    def __repr__(self) -> str:
        states, symbols = self._definition[0].shape
        return f"StateMachine(states={states}, symbols={symbols})"


def _table(name: str, entries: ArrayLike) -> NDArray[np.int64]:
    return _arguments.whole_numbers(name, entries, np.int64, "whole numbers").copy()
