"""Neurons that are written as equations."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, field, fields
from functools import partial
from types import MappingProxyType
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments, _core
from .basic import Layer


def _named(name: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise _arguments.wrong_type(name, "a dict by name", given)
    return {_arguments.word(f"a name in {name}", key): value for key, value in given.items()}


def _per_neuron(name: str, values: Any) -> Any:
    given, held = _arguments.array(name, values), _arguments.per_neuron(name, values)
    if given.dtype.kind in "iu" and np.any(held != given):
        raise ValueError(f"{name} has whole numbers beyond 2^24, but an array is held in float32")
    return held


def _values(name: str, given: Any) -> dict[str, Any]:
    return {key: _per_neuron(f"{name}['{key}']", own) for key, own in _named(name, given).items()}


def _formats(name: str, given: Any) -> dict[str, dict[str, float]]:
    formats = {}
    for key, pair in _named(name, given).items():
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise _arguments.wrong_type(f"{name}['{key}']", "a pair of bits and unit", pair)
        formats[key] = {
            "bits": _arguments.integer(f"the bits of '{key}'", pair[0]),
            "unit": _arguments.real(f"the unit of '{key}'", pair[1]),
        }
    return formats


def _inputs(name: str, given: Any) -> str:
    if isinstance(given, set | frozenset | Mapping):
        raise _arguments.wrong_type(name, "a list of names, in the order of the edges", given)
    names = _arguments.names(name, given)
    if not all(names):
        raise ValueError(f"{name} has an empty name")
    return ", ".join(names)


class NeuronLayer(Layer, kind="neuron"):
    """A neuron for each element of its input, written as equations in Python's syntax.

    In each step ``update`` runs, and then ``reset`` where ``fires`` holds. The texts are parsed and
    never executed. They have assignments and ``if``, arithmetic, shifts, comparisons, ``and``,
    ``or``, ``not``, ``a if c else b``, and the functions ``min``, ``max``, ``abs``, ``floor``,
    ``exp``, ``log``, ``uniform()`` and ``normal()``. ``bs.neurons`` has the usual models.

    Args:
        update: Statements, which run in order. Any name that they assign is a variable.
        fires: A condition. The layer's output is 1 where it holds.
        reset: Statements for the neurons that fired.
        state: The variables that last from step to step, each with its first value.
        parameters: The constants. These and first values may be arrays that broadcast.
        inputs: The name of the sum of the edges into it. Or a name for each edge, in their order.
        output: An expression to give in place of the spikes, taken after the reset.
        formats: For a variable or an input, the ``(bits, unit)`` that an integer design holds it
            in. The unit is a power of two. The others take the design's ``state_bits`` and
            ``state_fraction_bits``, or by default a unit that suits the range of each. Unless
            its inputs are spikes or their weighted sums, that takes calibration or ``ranges``.
        seed: Of the noise.

    >>> lif = bs.NeuronLayer("v = 0.5 * v + x", "v > 1", "v -= 1", state={"v": 0})
    >>> net = bs.Network([lif], input_shape=(1,))
    >>> result = bs.Simulator(net, bs.Float()).run(np.full((1, 4, 1), 0.75), record="neuron1")
    >>> result.outputs.ravel()
    array([0., 1., 0., 1.], dtype=float32)
    >>> result.records["neuron1"].variables["v"].ravel()
    array([0.75   , 0.125  , 0.8125 , 0.15625], dtype=float32)
    """

    update: str | None = None
    fires: str | None = None
    reset: str | None = None
    _: KW_ONLY
    state: Annotated[Mapping[str, ArrayLike], _values] = field(default_factory=dict)
    parameters: Annotated[Mapping[str, ArrayLike], _values] = field(default_factory=dict)
    inputs: Annotated[str | tuple[str, ...] | list[str], _inputs] = ("x",)
    output: str | None = None
    formats: Annotated[Mapping[str, tuple[int, float]], _formats] = field(default_factory=dict)
    seed: int = 0

    def _adopt(self, native: _core.Layer) -> None:
        own = native.fields()
        own["inputs"] = tuple(own["inputs"].split(", "))
        own["formats"] = {name: (of["bits"], of["unit"]) for name, of in own["formats"].items()}
        for values in (*own["state"].values(), *own["parameters"].values()):
            if isinstance(values, np.ndarray):
                values.flags.writeable = False
        for each in fields(self):
            value = own.get(each.name)
            frozen = MappingProxyType(value) if isinstance(value, dict) else value
            object.__setattr__(self, each.name, frozen)
        object.__setattr__(self, "_native", native)

    def __reduce__(self) -> tuple[Any, ...]:
        given = {each.name: getattr(self, each.name) for each in fields(self)}
        plain: dict[str, Any] = {
            name: dict(own) if isinstance(own, Mapping) else own for name, own in given.items()
        }
        return partial(NeuronLayer, **plain), ()
