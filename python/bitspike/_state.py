"""Where a batch of sequences has got to."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments, _core

Arrays = dict[str, NDArray[Any]]


class State(Mapping[str, Arrays]):
    """The state of each layer that has one, as ``state[layer][name]``, with a row per sequence.

    It is immutable. A run that starts from it returns a new one, which stays on the device until
    it is read. ``step`` is how many steps lie behind, and numbers the cycles and streams to come.
    Arrays are float32, but those of integer neurons are raw int32, and must be given as such.

    >>> net = bs.Network([bs.CausalConvLayer([[1, 1, 1]])], input_shape=(1,))
    >>> state = bs.Simulator(net, bs.Float()).run([[[4], [5], [6]]]).state
    >>> state.step, state["causalconv1"]["window"]
    (3, array([[[5., 6.]]], dtype=float32))
    """

    def __init__(self, layers: Mapping[str, Mapping[str, ArrayLike]], step: int = 0) -> None:
        if not isinstance(layers, Mapping) or not all(
            isinstance(each, Mapping) for each in layers.values()
        ):
            raise _arguments.wrong_type("layers", "a dict of dicts of arrays", layers)
        arrays = {
            _arguments.word("a layer's name", layer): {
                _arguments.word("an array's name", name): _state_array(name, values)
                for name, values in named.items()
            }
            for layer, named in layers.items()
        }
        self._native = _core.State(arrays, _arguments.integer("step", step))

    @staticmethod
    def load(path: _arguments.PathLike) -> "State":
        """Read a saved state, or the one that a trace started from."""
        return wrapped_state(_core.State.load(_arguments.path("path", path)))

    def save(self, path: _arguments.PathLike) -> None:
        """Write an HDF5 file. An existing one is replaced only once the new one is whole."""
        self._native.save(_arguments.path("path", path))

    @property
    def step(self) -> int:
        """The number of steps since rest."""
        return self._native.step

    @cached_property
    def _on_host(self) -> dict[str, Arrays]:
        layers = self._native.values()
        for arrays in layers.values():
            for array in arrays.values():
                array.flags.writeable = False
        return layers

    def __getitem__(self, layer: str) -> Arrays:
        return dict(self._on_host[layer])

    def __iter__(self) -> Iterator[str]:
        return iter(self._native.shapes)

    def __len__(self) -> int:
        return len(self._native.shapes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, State) and self._bits() == other._bits()

    def _bits(self) -> tuple[Any, ...]:
        arrays = [(each.dtype, each.tobytes()) for own in self.values() for each in own.values()]
        return self.step, self._native.shapes, arrays

    def __reduce__(self) -> tuple[Any, ...]:
        return State, (dict(self), self.step)

    def __repr__(self) -> str:
        return f"State(step={self.step}, shapes={self._native.shapes})"


def _state_array(name: str, values: ArrayLike) -> NDArray[Any]:
    array = _arguments.array(name, values)
    if array.dtype.type is np.int32:
        return np.require(array, np.int32, ["C", "A"])
    return _arguments.reals(name, array)


def joined_state(pieces: list[State]) -> State:
    """The sequences of each piece, behind those of the one before."""
    arrays = {
        layer: {name: np.concatenate([each[layer][name] for each in pieces]) for name in own}
        for layer, own in pieces[0].items()
    }
    return State(arrays, pieces[0].step)


def wrapped_state(native: _core.State) -> State:
    state = object.__new__(State)
    state._native = native
    return state
