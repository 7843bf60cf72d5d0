"""One NIR node and the arguments of ``load``, as the converters see them."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _arguments
from .._layers.basic import Layer

Shape = tuple[int, ...]

# The key, in the metadata of a graph or a node, of what NIR has no field for.
NOTES = "bitspike"
# How far a quotient of a file's float32 numbers can be from the one that was meant.
ROUNDING = 2.0**-22
# Exporters and nir's own inference get these wrong, so shapes come from the input alone.
_DECLARED_SHAPES = ("input_shape", "input_type", "output_type")


class Flow(NamedTuple):
    """A signal's shape in NIR, and the one that the network holds its values in."""

    shape: Shape
    held: Shape


class Converted(NamedTuple):
    layer: Layer
    takes: Shape
    # NIR's shape of the output, if it may differ from the layer's.
    shape: Shape | None = None


class Node:
    """Reading a field takes it out of ``unread``, so that none can be ignored."""

    def __init__(self, fields: Any, name: str = "") -> None:
        metadata = fields.get("metadata") if isinstance(fields, dict) else None
        notes = metadata.get(NOTES) if isinstance(metadata, dict) else None
        self.name = name
        self.notes: dict[str, Any] = dict(notes) if isinstance(notes, dict) else {}
        # A node that was restated for one tool's importer keeps what it means in NIR.
        fields = self.notes.pop("meant", fields)
        if not isinstance(fields, dict) or not isinstance(fields.get("type"), str):
            raise ValueError("it has no type")
        skipped = (*_DECLARED_SHAPES, "metadata")
        self.unread = {key: value for key, value in fields.items() if key not in skipped}
        self.type: str = self.unread.pop("type")

    def stated_input(self) -> Shape:
        """The shape that its matrix or its neurons take, or else an empty one."""
        is_matrix = self.type in ("Affine", "Linear")
        shape: Shape = getattr(self.unread.get("weight" if is_matrix else "r"), "shape", ())
        return shape[:-2] + shape[-1:] if is_matrix else shape

    def field(self, name: str, default: Any = None) -> Any:
        if name not in self.unread and default is None:
            raise ValueError(f"it lacks the field '{name}'")
        return self.unread.pop(name, default)

    def numbers(self, name: str, default: float | None = None) -> NDArray[Any]:
        array = np.asarray(self.field(name, default))
        if array.dtype.kind not in "biuf":
            raise ValueError(f"{name} must be real numbers, not {array.dtype}")
        return array

    def integers(self, name: str, count: int | None = None) -> Shape:
        """With a ``count``, one number stands for that many."""
        values = _arguments.whole_numbers(name, self.numbers(name), np.int64, "whole").ravel()
        if count is not None and len(values) not in (1, count):
            raise ValueError(f"{name} must be one number or {count}, not {values.tolist()}")
        return tuple(np.resize(values, count or len(values)).tolist())

    def each(self, name: str, flow: Flow, default: float | None = None) -> NDArray[Any]:
        """A field with one number for each element, or fewer that broadcast."""
        return spread(name, self.numbers(name, default), flow)


def spread(name: str, values: NDArray[Any], flow: Flow) -> NDArray[Any]:
    """As the network holds them, or as a scalar if they are all the same."""
    fitting = values.reshape(flow.shape) if same_axes(values.shape, flow.shape) else values
    try:
        everywhere = np.broadcast_to(fitting, (1,) * (fitting.ndim - len(flow.shape)) + flow.shape)
    except ValueError:
        raise ValueError(mismatch(f"{name} has shape {values.shape}", flow)) from None
    first = values.flat[0]
    return np.asarray(first) if (values == first).all() else everywhere.reshape(flow.held)


def same_axes(one: Shape, other: Shape) -> bool:
    """Whether they differ only in axes of size 1."""
    return [size for size in one if size != 1] == [size for size in other if size != 1]


def mismatch(needed: str, flow: Flow) -> str:
    return f"{needed}, but its input has shape {flow.shape}"


def merged(shape: Shape, first: int, last: int) -> Shape:
    return (*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :])


def unused(wanted: str, taken: set[str]) -> str:
    """Takes a name, with a number after it if need be."""
    numbered = (f"{wanted}_{number}" for number in itertools.count(2))
    name = next(each for each in itertools.chain([wanted], numbered) if each not in taken)
    taken.add(name)
    return name


def refusal(name: str, kind: str, cause: object) -> str:
    return f"\n  '{name}' ({kind}): {cause}"


class Options:
    """Each argument is for all nodes, or is a dict from nodes' names to their own."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.preset: str | None = given.get("preset")
        self.dt: float | None = given.get("dt")
        self.warnings: list[str] = []
        self._given = given
        self._asked: set[tuple[str, str]] = set()

    def of(self, node: str, *names: str) -> dict[str, Any]:
        self._asked.update((name, node) for name in names)
        found = {name: self._given.get(name) for name in names}
        own = {
            name: each.get(node) if isinstance(each, dict) else each for name, each in found.items()
        }
        return {name: each for name, each in own.items() if each is not None}

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def report_idle(self) -> None:
        idle = []
        for name, value in self._given.items():
            takers = sorted(node for asked, node in self._asked if asked == name)
            if isinstance(value, dict) and (others := sorted(value.keys() - set(takers))):
                raise ValueError(f"{name} is given for {others}, but only {takers} can take it")
            if not takers:
                idle.append(name)
        if idle:
            self.warn(f"none of its nodes has a use for {', '.join(idle)}")
