"""What a name in an ONNX graph can stand for."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

Shape = tuple[int, ...]
Array = NDArray[Any]


@dataclass(frozen=True)
class Flow:
    """A view of a layer's output: each sample of shape ``held``, transposed and then reshaped.

    Views become layers only where an operator needs them to. That way the transposes around the
    convolutions of a channels-last model cancel, and 1-D convolutions follow each other directly.
    """

    source: str
    held: Shape
    order: Shape
    shape: Shape
    name: str = ""  # for the layers that the view may become
    stacked: bool = False  # whether the batch and the first axis of `shape` are one axis
    turned: str = ""  # the node that made flat samples the columns of a matrix, if one did

    @staticmethod
    def of(source: str, shape: Shape) -> "Flow":
        return Flow(source, shape, tuple(range(len(shape))), shape)

    def reshaped(self, shape: Shape, name: str) -> "Flow":
        return self if shape == self.shape else replace(self, shape=shape, name=name)

    @cached_property
    def groups(self) -> list[Shape] | None:
        """For each axis, the held axes that it is made of. None if a held axis has been split."""
        rest, groups = list(self.order), []
        for size in self.shape:
            group = [rest.pop(0)] if size == 1 and rest and self.held[rest[0]] == 1 else []
            while (found := math.prod(self.held[axis] for axis in group)) < size:
                if self.held[axis := rest.pop(0)] > 1:
                    group.append(axis)
            if found != size:
                return None
            groups.append(tuple(group))
        return groups

    def completed(self, axes: list[int]) -> Shape:
        """These held axes, and then the others."""
        return (*axes, *(axis for axis in self.order if axis not in axes))

    def over(self, result: "Flow") -> "Flow":
        """The same view of the output of a layer that keeps the held axes in their places."""
        shape = self.shape
        if result.held != self.held:
            shape = tuple(math.prod(result.held[i] for i in group) for group in self.groups or ())
        return replace(self, source=result.source, held=result.held, shape=shape)

    def way_back(self, operand: Shape) -> tuple[Shape, Shape] | None:
        """The reshape and the transpose that take an operand of the view to the held axes."""
        if self.groups is None:
            return None
        sizes = dict.fromkeys(self.order, 1)
        for size, own, group in zip(operand, self.shape, self.groups, strict=True):
            if len(group) == 1:
                sizes[group[0]] = size
            elif size == own:
                sizes.update({axis: self.held[axis] for axis in group})
            elif size > 1:
                return None
        return tuple(sizes.values()), tuple(map(self.order.index, range(len(self.order))))


@dataclass(frozen=True)
class PerBatch:
    """A constant that depends on a symbolic batch size, worked out for each stand-in size."""

    arrays: tuple[Array, ...]


Value = Flow | PerBatch | Array
