"""Where a batch of sequences has got to."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments, _core

Arrays = dict[str, NDArray[Any]]
_T = TypeVar("_T")
_UNIT = "bitspike_unit"


class _LayerArrays(Arrays):
    """One layer's arrays, which keep their units in a state that is made of them."""

    units: dict[str, float]


class State(Mapping[str, Arrays]):
    """The state of each layer that has one, as ``state[layer][name]``, with a row per sequence.

    It is immutable. A run that starts from it returns a new one, which stays on the device until
    it is read. ``step`` is how many steps lie behind, and numbers the cycles and streams to come.

    Arrays are float32, or int32 levels of ``units[layer][name]``. A run converts those that are not
    in its own units, so a state can pass from one design to another. What ``state[layer]`` returns
    keeps its units, edited or not, and so do copies and slices of its arrays. Other integers
    without a unit are read in that of the design, or with a warning at 16 state bits if it gives
    none.

    >>> net = bs.Network([bs.CausalConvLayer([[1, 1, 1]])], input_shape=(1,))
    >>> state = bs.Simulator(net, bs.Float()).run([[[4], [5], [6]]]).state
    >>> state.step, state["causalconv1"]["window"]
    (3, array([[[5., 6.]]], dtype=float32))
    """

    # The layers and arrays that were given as integers without a unit, and are not all zero.
    _unitless: frozenset[tuple[str, str]] = frozenset()

    def __init__(
        self,
        layers: Mapping[str, Mapping[str, ArrayLike]],
        step: int = 0,
        units: Mapping[str, Mapping[str, float]] | None = None,
    ) -> None:
        arrays = _checked("layers", "arrays", layers, _state_array)
        known = {
            layer: remembered
            for layer, own in layers.items()
            if (remembered := _remembered_units(own, arrays[layer]))
        }
        given = _checked("units", "numbers", {} if units is None else units, _arguments.real)
        for layer, named in given.items():
            known[layer] = known.get(layer, {}) | named
        self._native = _core.State(arrays, _arguments.integer("step", step), known)
        self._unitless = frozenset(
            (layer, name)
            for layer, own in arrays.items()
            for name, array in own.items()
            if array.dtype == np.int32 and name not in known.get(layer, {}) and array.any()
        )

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

    @property
    def units(self) -> dict[str, dict[str, float]]:
        """What one level stands for, in each int32 array that has a unit."""
        return self._native.units

    @cached_property
    def _on_host(self) -> dict[str, Arrays]:
        layers = self._native.values()
        for layer, units in self.units.items():
            for name, unit in units.items():
                # Unlike a subclass, a dtype also survives np.array and np.stack.
                dtype = np.dtype(np.int32, metadata={_UNIT: unit})
                layers[layer][name] = layers[layer][name].view(dtype)
        for arrays in layers.values():
            for array in arrays.values():
                array.flags.writeable = False
        return layers

    def __getitem__(self, layer: str) -> Arrays:
        arrays = _LayerArrays(self._on_host[layer])
        arrays.units = self.units.get(layer, {})
        return arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._native.shapes)

    def __len__(self) -> int:
        return len(self._native.shapes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, State) and self._bits() == other._bits()

    def _bits(self) -> tuple[Any, ...]:
        arrays = [(each.dtype, each.tobytes()) for own in self.values() for each in own.values()]
        return self.step, self._native.shapes, self.units, arrays

    def __reduce__(self) -> tuple[Any, ...]:
        return State, (self._on_host, self.step, self.units)

    def __repr__(self) -> str:
        return f"State(step={self.step}, shapes={self._native.shapes})"


def _checked(
    argument: str,
    what: str,
    given: Mapping[str, Mapping[str, Any]],
    convert: Callable[[str, Any], _T],
) -> dict[str, dict[str, _T]]:
    if not isinstance(given, Mapping) or not all(
        isinstance(each, Mapping) for each in given.values()
    ):
        raise _arguments.wrong_type(argument, f"a dict of dicts of {what}", given)
    return {
        _arguments.word("a layer's name", layer): {
            _arguments.word("an array's name", name): convert(name, value)
            for name, value in named.items()
        }
        for layer, named in given.items()
    }


def _remembered_units(given: Mapping[str, ArrayLike], arrays: Arrays) -> dict[str, float]:
    """An array's own unit comes before that of the array that it has replaced."""
    units = dict(given.units) if isinstance(given, _LayerArrays) else {}
    for name, array in given.items():
        if isinstance(array, np.ndarray) and _UNIT in (metadata := array.dtype.metadata or {}):
            units[name] = metadata[_UNIT]
    return {name: units[name] for name in arrays.keys() & units if arrays[name].dtype == np.int32}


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
    return State(arrays, pieces[0].step, pieces[0].units)


def wrapped_state(native: _core.State) -> State:
    state = object.__new__(State)
    state._native = native
    return state
