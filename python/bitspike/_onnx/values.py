"""What a name in an ONNX graph can stand for."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Shape = tuple[int, ...]
Array = NDArray[Any]


@dataclass(frozen=True)
class Flow:
    """A batch of samples that the network computes: the sum of the outputs of ``sources``."""

    sources: tuple[str, ...]
    shape: Shape  # of one sample


@dataclass(frozen=True)
class PerBatch:
    """A constant that depends on a symbolic batch size, worked out for each stand-in size."""

    arrays: tuple[Array, ...]


Value = Flow | PerBatch | Array
