"""What ONNX's and QONNX's quantisers compute, of constants and of a network's values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import onnx

from .._layers.basic import native_layer
from .._layers.float_layers import ElementwiseLayer
from .._layers.quantise import QuantiseLayer, Rounding
from .builder import Builder
from .constants import per_sample
from .node import Array, Flow, Node, axes_among

_TYPES = onnx.TensorProto
_BOUNDS = {
    getattr(_TYPES, f"{sign}INT{bits}"): (0, 2**bits - 1) if sign else (-half, half - 1)
    for bits, half in ((4, 8), (8, 2**7), (16, 2**15), (32, 2**31))
    for sign in ("", "U")
}
_MODES: dict[str, Rounding] = {
    "ROUND": "nearest",
    "HALF_EVEN": "nearest",
    "HALF_UP": "half_away",
    "HALF_DOWN": "half_towards_zero",
    "FLOOR": "floor",
    "CEIL": "ceil",
    "UP": "away",
    "DOWN": "towards_zero",
}
_ROUNDED: dict[Rounding, Callable[[Array], Array]] = {
    "nearest": np.rint,
    "half_away": lambda x: np.sign(x) * np.floor(np.abs(x) + 0.5),
    "half_towards_zero": lambda x: np.sign(x) * np.ceil(np.abs(x) - 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
    "away": lambda x: np.sign(x) * np.ceil(np.abs(x)),
    "towards_zero": np.trunc,
    "sign": lambda x: np.where(x >= 0, 1, -1),
}
_ONE, _ZERO = np.ones((), np.float32), np.zeros((), np.float32)
_ANY_LEVEL = (-(2**30), 2**30)


class Levelled(NamedTuple):
    """A constant, each element of which is a whole number of its unit."""

    values: Array
    units: Array


@dataclass(frozen=True)
class Quantiser:
    """As a ``QuantiseLayer``, with constants that broadcast to a whole batch."""

    scale: Array
    zero_point: Array
    low: int
    high: int
    rounding: Rounding = "nearest"
    adds_first: bool = False

    def __post_init__(self) -> None:
        if (odd := self.zero_point[self.zero_point != np.rint(self.zero_point)]).size:
            raise ValueError(f"its zero point must be whole numbers, not {odd[0]}")

    def levels(self, values: Array) -> Array:
        self._require_fit(values)
        # A sign needs no scale, and a filter of zeros has none.
        is_plain_sign = self.rounding == "sign" and not self.zero_point.any()
        shares = values if is_plain_sign else values / self.scale
        before, after = (self.zero_point, 0) if self.adds_first else (0, self.zero_point)
        rounded = _ROUNDED[self.rounding]((shares + before).astype(np.float64))
        return np.asarray(np.clip(rounded + after, self.low, self.high))

    def reals(self, levels: Array) -> Levelled:
        self._require_fit(levels)
        whole = (levels.astype(np.float64) - self.zero_point).astype(np.float32)
        values = np.asarray(whole * self.scale)
        return Levelled(values, np.broadcast_to(np.abs(self.scale), values.shape))

    def apply(self, name: str, builder: Builder, flow: Flow) -> Flow:
        scale, zero_point = self.scale, self.zero_point
        if scale.size == zero_point.size == 1:
            scale, zero_point = scale.ravel(), zero_point.ravel()
        else:
            (_, scale), (flow, zero_point) = (
                builder.with_constant(flow, per_sample(each, flow.shape))
                for each in np.broadcast_arrays(scale, zero_point)
            )
        layer = QuantiseLayer(
            scale,
            self.low,
            self.high,
            zero_point=zero_point,
            rounding=self.rounding,
            adds_first=self.adds_first,
        )
        if _changes_nothing(layer, builder, flow.source):
            return flow
        return flow.over(builder.add(name, layer, flow))

    def _require_fit(self, values: Array) -> None:
        for each in self.scale, self.zero_point:
            pairs = zip(each.shape[::-1], values.shape[::-1], strict=False)
            if each.size > 1 and (each.ndim > values.ndim or any(1 != a != b for a, b in pairs)):
                raise ValueError(
                    f"a scale or zero point of shape {each.shape} does not fit {values.shape}"
                )


def _changes_nothing(layer: QuantiseLayer, builder: Builder, source: str) -> bool:
    """ONNX Runtime repeats a quantiser behind each max pool and reshape."""

    def arguments(of: QuantiseLayer) -> tuple[object, ...]:
        return np.ravel(of.scale).tolist(), np.ravel(of.zero_point).tolist(), of.low, of.high

    while (before := builder.layers.get(source)) and native_layer(before).effect in (
        "moves",
        "picks",
    ):
        [source] = builder.sources[source]
    # Past 16 bits, a level times the scale may not divide back to itself.
    is_exact = np.size(layer.scale) == 1 and max(-layer.low, layer.high) < 2**16
    return (
        isinstance(before, QuantiseLayer)
        and layer.rounding == "nearest"
        and is_exact
        and arguments(before) == arguments(layer)
    )


def linear(node: Node, stored_as: int | None = None) -> tuple[Quantiser, int]:
    """That of ``QuantizeLinear``, or of ``DequantizeLinear`` of such integers; and their type."""
    node.require("block_size", 0)
    node.attribute("saturate")  # concerns only floats of 8 bits
    given_type = node.attribute("output_dtype", 0)
    real_type = node.attribute("precision", 0) if stored_as is None else given_type
    scale, zero_point = node.constant(1), node.constant(2, 0)
    if real_type not in (0, _TYPES.FLOAT) or scale.dtype != np.float32:
        raise ValueError("it must compute in float32")
    if stored_as is None:
        stored_as = type_of(zero_point) if node.has(2) else given_type or _TYPES.UINT8
    if stored_as not in _BOUNDS:
        kind = _TYPES.DataType.Name(stored_as).lower()
        raise ValueError(f"its levels must be integers of 4 to 32 bits, not {kind}")
    source, axis = node.inputs[0], node.attribute("axis", 1)
    rank = len(source.shape) + 1 if isinstance(source, Flow) else node.constant(0).ndim

    def along_axis(values: Array) -> Array:
        if values.size == 1:
            return values.reshape(())
        if values.ndim != 1 or not values.size:
            raise ValueError(f"its scale and zero point must be lists, not of shape {values.shape}")
        return values.reshape(-1, *[1] * (rank - 1 - axes_among([axis], rank)[0]))

    zero_point = along_axis(zero_point.astype(np.float64))
    return Quantiser(along_axis(scale), zero_point, *_BOUNDS[stored_as]), stored_as


def type_of(integers: Array) -> int:
    return int(onnx.helper.np_dtype_to_tensor_dtype(integers.dtype))


def quant(node: Node, builder: Builder) -> Flow | Levelled:
    _require_inputs(node, 4)
    bits, signed = _bits(node, 3), node.attribute("signed", 1)
    low, high = _bounds(bits, signed, node.attribute("narrow", 0))
    scale, zero_point = _reals(node, 1), _reals(node, 2)
    rule = Quantiser(scale, zero_point, low, high, _mode(node, "ROUND"), bool(zero_point.any()))
    if bits == 1 and signed:
        rule = replace(rule, low=-1, high=1, rounding="sign")
    return _quantised(node, builder, rule)


def bipolar_quant(node: Node, builder: Builder) -> Flow | Levelled:
    _require_inputs(node, 2)
    return _quantised(node, builder, Quantiser(_reals(node, 1), _ZERO, -1, 1, "sign"))


def trunc(node: Node, builder: Builder) -> Flow:
    """It rounds to whole levels, and then drops their low bits. Its first form does not clip."""
    _require_inputs(node, 5, 6)
    flow, scale, zero_point = node.flow(), _reals(node, 1), _reals(node, 2)
    if len(node.inputs) == 5:
        step = np.asarray(2.0 ** (_bits(node, 3) - _bits(node, 4)), np.float32)
        output_scale, bounds, offset = scale, _ANY_LEVEL, zero_point * step
    else:
        output_scale, offset = _reals(node, 4), zero_point
        step = np.asarray(2 ** np.rint(np.log2(output_scale / scale)))
        bounds = _bounds(_bits(node, 5), node.attribute("signed", 1), node.attribute("narrow", 0))

    def combined(flow: Flow, operation: str, constant: Array, idle: int) -> Flow:
        if (constant == idle).all():
            return flow
        flow, held = builder.with_constant(flow, per_sample(np.asarray(constant), flow.shape))
        layer = ElementwiseLayer(operation, held)  # type: ignore[arg-type]
        return flow.over(builder.add(f"{node.name}/{operation}", layer, flow))

    flow = combined(combined(flow, "divide", scale, 1), "add", zero_point, 0)
    flow = Quantiser(_ONE, _ZERO, *_ANY_LEVEL).apply(f"{node.name}/levels", builder, flow)
    flow = Quantiser(step, _ZERO, *bounds, _mode(node, "FLOOR")).apply(node.name, builder, flow)
    return combined(combined(flow, "subtract", offset, 0), "multiply", output_scale / step, 1)


def operand(node: Node, rule: Quantiser) -> Flow:
    """With one scale for all, it does not matter where the batch is."""
    is_alike = rule.scale.size == rule.zero_point.size == 1
    return node.flow(stacked=is_alike, turned=is_alike)


def _quantised(node: Node, builder: Builder, rule: Quantiser) -> Flow | Levelled:
    if isinstance(node.inputs[0], Flow):
        return rule.apply(node.name, builder, operand(node, rule))
    return rule.reals(rule.levels(_reals(node, 0)))


def _require_inputs(node: Node, *counts: int) -> None:
    if len(node.inputs) not in counts or not all(map(node.has, range(len(node.inputs)))):
        raise ValueError(f"it must have {' or '.join(map(str, counts))} inputs")


def _reals(node: Node, index: int) -> Array:
    """QKeras's converter writes float64 and integers."""
    return node.constant(index).astype(np.float32, copy=False)


def _bits(node: Node, index: int) -> int:
    widths = np.unique(node.constant(index))
    if len(widths) != 1 or widths[0] not in range(1, 65):
        raise ValueError(f"its bit width must be one whole number from 1 to 64, not {widths}")
    return int(widths[0])


def _bounds(bits: int, signed: bool, narrow: bool) -> tuple[int, int]:
    if signed:
        return bool(narrow) - 2 ** (bits - 1), 2 ** (bits - 1) - 1
    return 0, 2**bits - 1 - bool(narrow)


def _mode(node: Node, default: str) -> Rounding:
    word = str(node.attribute("rounding_mode", default))
    if word.upper() not in _MODES:
        raise ValueError(f"rounding_mode must be one of {', '.join(_MODES)}, not {word}")
    return _MODES[word.upper()]
