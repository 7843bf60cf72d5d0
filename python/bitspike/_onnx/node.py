"""One ONNX node as the operators see it, and what its inputs can stand for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import onnx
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
    stacked: bool = False  # whether the batch is a factor of `batch_axis`, which `shape` then has
    turned: str = ""  # the node that moved the batch away from the first axis, if one did
    batch_axis: int = 0
    outer: int = 1  # if it is stacked, the entries of that axis that come before the batch

    @staticmethod
    def of(source: str, shape: Shape) -> "Flow":
        return Flow(source, shape, tuple(range(len(shape))), shape)

    def reshaped(self, shape: Shape, name: str) -> "Flow":
        return self if shape == self.shape else replace(self, shape=shape, name=name)

    def with_batch_at(self, axis: int, name: str) -> "Flow":
        return replace(self, batch_axis=axis, turned=name if axis else "")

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


@dataclass(frozen=True)
class Parts:
    """An ONNX sequence."""

    flows: tuple[Flow, ...]


Value = Flow | Parts | PerBatch | Array


class Node:
    """Reading an attribute takes it out of ``unread``, so that none can be ignored."""

    def __init__(
        self, proto: onnx.NodeProto, name: str, opset: int, inputs: Sequence[Value | None]
    ) -> None:
        self.name = name
        # For the rearranging that its layer may need around it.
        self.name_before, self.name_after = f"{name}/in", f"{name}/out"
        self.operator = proto.op_type
        self.opset = opset
        self.inputs = inputs
        # A list if its flows are whole batches of one. It then gets the axes that are asked for.
        self.used_axes: list[int] | None = None
        self.outputs = len(list(filter(None, proto.output)))
        self.unread = {a.name: onnx.helper.get_attribute_value(a) for a in proto.attribute}

    def attribute(self, name: str, default: Any = None) -> Any:
        value = self.unread.pop(name, default)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def require(self, name: str, only: Any) -> None:
        """For an attribute of which only the default can be honoured."""
        if (value := self.attribute(name, only)) != only:
            raise ValueError(f"{name} must be {only}, not {value}")

    def choice(self, name: str, words: Sequence[str]) -> str:
        """The first is the default."""
        word: str = self.attribute(name, words[0])
        if word not in words:
            raise ValueError(f"{name} must be one of {', '.join(words)}, not {word}")
        return word

    def has(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def flow(self, index: int = 0, *, stacked: bool = False, turned: bool = False) -> Flow:
        value = self.inputs[index]
        if not isinstance(value, Flow):
            raise ValueError(f"its input {index} must be computed from the network's input")
        if value.stacked and not stacked:
            raise ValueError(f"'{value.name}' before it must keep the batch as the first axis")
        if value.turned and not turned:
            raise ValueError(f"'{value.turned}' before it must keep the batch first")
        return value

    def constant(self, index: int, default: Any = None) -> Array:
        value = self.inputs[index] if self.has(index) else np.asarray(default)
        if not isinstance(value, np.ndarray):
            cause = "the batch size" if isinstance(value, PerBatch) else "the network's input"
            raise ValueError(f"its input {index} must be a constant, but depends on {cause}")
        if self.has(index) and value.dtype.kind in "cOSU":
            raise ValueError(f"its input {index} must be real numbers, not {value.dtype}")
        return value

    def sizes(self, index: int) -> Array | PerBatch:
        """An input that is a shape, which may have the batch size in it."""
        value = self.inputs[index]
        if not isinstance(value, np.ndarray | PerBatch):
            raise ValueError("its shape must not depend on the values of the network's input")
        return value

    def integers(self, name: str, index: int, default: Sequence[int] = ()) -> list[int]:
        """What older opsets give as the attribute ``name``, and newer ones as an input."""
        return integers_of(name, self.constant(index, self.attribute(name, default)))

    def number(self, name: str, index: int, default: float) -> float:
        """Like ``integers``, for one real number."""
        value = self.constant(index, self.attribute(name, default))
        if value.size != 1:
            raise ValueError(f"{name} must be one number, not of shape {value.shape}")
        return float(value.item())

    def sample_axes(self, axes: Sequence[int], index: int = 0) -> list[int]:
        """Which axes of a sample these axes of an input are."""
        if self.used_axes is not None:
            self.used_axes += (found := axes_among(axes, len(self.flow(index).shape)))
            return found
        found = axes_among(axes, len(self.flow(index).shape) + 1)
        if 0 in found:
            raise ValueError("it must not work along the batch axis")
        return [axis - 1 for axis in found]


def integers_of(name: str, values: Array) -> list[int]:
    if values.size and values.dtype.kind not in "iu":
        raise ValueError(f"{name} must be integers, not {values.dtype}")
    return [int(i) for i in values.flat]


def axes_among(axes: Sequence[int], rank: int) -> list[int]:
    """Counted from 0, where ``axes`` may count from the end."""
    found = [axis % rank for axis in axes if -rank <= axis < rank]
    if len(set(found)) != len(axes):
        raise ValueError(f"{list(axes)} must be different ones of its {rank} axes")
    return found
