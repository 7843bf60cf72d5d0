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
        self.operator = proto.op_type
        self.opset = opset
        self.inputs = inputs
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

    def flow(self, index: int = 0) -> Flow:
        value = self.inputs[index]
        if not isinstance(value, Flow):
            raise ValueError(f"its input {index} must be computed from the network's input")
        return value

    def constant(self, index: int, default: Any = None) -> Array:
        value = self.inputs[index] if self.has(index) else np.asarray(default)
        if not isinstance(value, np.ndarray):
            cause = "the batch size" if isinstance(value, PerBatch) else "the network's input"
            raise ValueError(f"its input {index} must be a constant, but depends on {cause}")
        return value

    def integers(self, name: str, index: int, default: Sequence[int] = ()) -> list[int]:
        """What older opsets give as the attribute ``name``, and newer ones as an input."""
        return [int(i) for i in self.constant(index, self.attribute(name, default)).flat]


def axis_among(axis: int, rank: int) -> int:
    """Counted from 0, where ``axis`` may count from the end."""
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is not among its {rank} axes")
    return axis % rank
