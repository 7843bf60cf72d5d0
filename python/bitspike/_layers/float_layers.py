"""The layers that run in float32 under every design. Axes are those of one sample."""

import math
from dataclasses import KW_ONLY
from typing import Literal

from numpy.typing import ArrayLike

from .._arguments import Sizes
from .basic import Layer


class BatchNormLayer(Layer, kind="batchnorm"):
    """``(input - mean) / sqrt(variance + epsilon) * scale + bias``, for each entry of axis 0.

    A quantised design folds it into the dense or convolution layer before it, unless told not to.
    """

    mean: ArrayLike
    variance: ArrayLike
    scale: ArrayLike | None = None
    bias: ArrayLike | None = None
    epsilon: float = 1e-5


class ElementwiseLayer(Layer, kind="elementwise"):
    """Add, subtract, multiply or divide two operands, which broadcast as in NumPy.

    The operands are the two edges into the node, in their order. With a finite ``constant`` there
    is one edge, and the constant is the second operand, or with ``constant_first`` the first.

    >>> gated = bs.Network(
    ...     {"gate": bs.SigmoidLayer(), "silu": bs.ElementwiseLayer("multiply")},
    ...     input_shape=(4,),
    ...     edges=[("input", "gate"), ("input", "silu"), ("gate", "silu")],
    ... )
    """

    operation: Literal["add", "subtract", "multiply", "divide"]
    constant: ArrayLike | None = None
    _: KW_ONLY
    constant_first: bool = False


class MeanLayer(Layer, kind="mean"):
    """The mean over ``axes``, which stay, with size 1."""

    axes: Sizes


class ConcatLayer(Layer, kind="concat"):
    """The edges into the node, in their order, one after another along ``axis``."""

    axis: int = 0


class PadLayer(Layer, kind="pad"):
    """Lengthen each axis by ``before`` and ``after`` entries, with a ``mode`` of ``numpy.pad``.

    A negative number cuts entries off first.

    >>> bs.Network([bs.PadLayer((0, 1, 1), (0, 2, -1))], input_shape=(3, 8, 8)).output_shape
    (3, 11, 8)
    """

    before: Sizes
    after: Sizes
    _: KW_ONLY
    mode: Literal["constant", "edge", "reflect", "wrap"] = "constant"
    value: float = 0.0


class ReshapeLayer(Layer, kind="reshape"):
    """The same values in row-major order, under another ``shape``."""

    shape: Sizes


class TransposeLayer(Layer, kind="transpose"):
    """Axis ``i`` of the output is axis ``axes[i]`` of the input."""

    axes: Sizes


class LeakyReluLayer(Layer, kind="leakyrelu"):
    """``input``, or ``slope * input`` where the input is negative."""

    slope: float = 0.01


class ClipLayer(Layer, kind="clip"):
    """``min(max(input, low), high)``."""

    low: float = -math.inf
    high: float = math.inf


class SigmoidLayer(Layer, kind="sigmoid"):
    """``1 / (1 + exp(-input))``."""


class TanhLayer(Layer, kind="tanh"):
    """``tanh(input)``."""


class SoftmaxLayer(Layer, kind="softmax"):
    """``exp(input)`` over its sum along ``axis``, or with ``log`` the logarithm of that."""

    axis: int = -1
    _: KW_ONLY
    log: bool = False
