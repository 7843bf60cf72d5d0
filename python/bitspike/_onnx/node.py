"""One ONNX node, as the operators see it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from .values import Array, Flow, PerBatch, Value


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
        self.outputs = len(list(filter(None, proto.output)))
        self.unread = {a.name: onnx.helper.get_attribute_value(a) for a in proto.attribute}

    def attribute(self, name: str, default: Any = None) -> Any:
        value = self.unread.pop(name, default)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def require(self, name: str, only: Any) -> None:
        """For an attribute of which only the default can be honoured."""
        if (value := self.attribute(name, only)) != only:
            raise ValueError(f"{name} must be {only}, not {value}")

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

    def integers(self, name: str, index: int, default: Sequence[int] = ()) -> list[int]:
        """What older opsets give as the attribute ``name``, and newer ones as an input."""
        return integers_of(name, self.constant(index, self.attribute(name, default)))

    def number(self, name: str, index: int, default: float) -> float:
        """Like ``integers``, for one real number."""
        value = self.constant(index, self.attribute(name, default))
        if value.size != 1:
            raise ValueError(f"{name} must be one number, not of shape {value.shape}")
        return float(value.item())

    def sample_axes(self, axes: Sequence[int]) -> list[int]:
        """Which axes of a sample these axes of the first input are."""
        found = axes_among(axes, len(self.flow().shape) + 1)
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
