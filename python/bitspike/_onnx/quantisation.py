"""Follow a quantised model's integers to where they are reals again, and its weights' scales."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import onnx

from .._layers.traits import is_weighted
from . import quantisers
from .builder import Builder
from .constants import evaluate, for_batch, merged
from .node import Array, Flow, Node, PerBatch, Value
from .quantisers import Levelled, Quantiser

# ONNX Runtime writes its own domain for integers that the model's opset lacks.
_LINEAR_DOMAINS = ("", "ai.onnx", "com.microsoft")
_QONNX_DOMAINS = ("qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas")
_QONNX: dict[str, Callable[[Node, Builder], Flow | Levelled]] = {
    "BipolarQuant": quantisers.bipolar_quant,
    "IntQuant": quantisers.quant,
    "Quant": quantisers.quant,
    "Trunc": quantisers.trunc,
}
# On the units of a constant, these give the units of their result, but for the sign.
_KEEP_LEVELS = {"Cast", "Div", "Expand", "Flatten", "Gather", "Identity", "Mul", "Neg", "Reshape"}
_KEEP_LEVELS |= {"SequenceAt", "Slice", "Split", "SplitToSequence", "Squeeze", "Tile", "Transpose"}
_KEEP_LEVELS |= {"Unsqueeze"}


class _Integers(NamedTuple):
    """What ``QuantizeLinear`` has made of a flow. Its layer gives the reals already."""

    source: Flow
    rule: Quantiser
    stored_as: int


class Quantisation:
    def __init__(self, output: str) -> None:
        self._output = output
        self._integers: dict[str, _Integers] = {}
        self._units: dict[str, Array | PerBatch] = {}

    def operator(self, proto: onnx.NodeProto) -> Callable[[Node, Builder], Value] | None:
        """None for a node that has nothing to do with quantisation."""
        if proto.domain in _QONNX_DOMAINS and proto.op_type in _QONNX:
            return lambda node, builder: self._noted(proto, _QONNX[proto.op_type](node, builder))
        reads = [name in self._integers for name in proto.input]
        if proto.domain in _LINEAR_DOMAINS and reads and not any(reads[1:]):
            if proto.op_type == "DequantizeLinear":
                return partial(self._dequantise, proto)
            if proto.op_type == ("Clip" if reads[0] else "QuantizeLinear"):
                return partial(self._clip if reads[0] else self._quantise, proto)
        if any(reads):
            raise ValueError(
                "only Clip and DequantizeLinear can read integers; quantise in the QDQ format"
            )
        return None

    def follow(
        self, proto: onnx.NodeProto, opset: int, inputs: dict[str, Array | PerBatch]
    ) -> None:
        """Through a standard operator on constants."""
        known = [name in self._units for name in proto.input]
        if proto.op_type == "Concat" and all(known):
            changed = list(proto.input)
        elif proto.op_type in _KEEP_LEVELS and (known[0] or proto.op_type == "Mul") and any(known):
            changed = [proto.input[known.index(True)]]
        else:
            return
        results = evaluate(proto, opset, inputs | {name: self._units[name] for name in changed})
        for name, units in zip(proto.output, results, strict=False):
            cases = units.arrays if isinstance(units, PerBatch) else [units]
            if cases[0].dtype.kind in "fO":
                self._units[name] = merged([np.abs(each) for each in cases])

    def give_units(self, proto: onnx.NodeProto, builder: Builder, new_layers: int) -> None:
        """To the layer that a node with quantised weights has just become."""
        side = next((at for at, name in enumerate(proto.input[:2]) if name in self._units), None)
        if side is None or proto.op_type not in ("Conv", "Gemm", "MatMul"):
            return
        given = {each.name: onnx.helper.get_attribute_value(each) for each in proto.attribute}
        units = for_batch(self._units[proto.input[side]], 0) * np.float32(
            abs(given.get("alpha", 1))
        )
        if proto.op_type == "MatMul":
            units, *others = units.reshape(-1, *units.shape[-2:])
            if any((units != each).any() for each in others):
                raise ValueError("all matrices of its weights must have the same scales")
        if proto.op_type != "Conv" and bool(side) != bool(given.get(f"trans{'AB'[side]}")):
            units = units.T
        rows = units.reshape(len(units), -1)
        if (rows != rows[:, :1]).any():
            raise ValueError("its weights must have one scale, or one for each output channel")
        for name in list(islice(reversed(builder.layers), new_layers)):
            if is_weighted(layer := builder.layers[name]):
                # A filter of zeros has no scale.
                unit = np.resize(np.where(rows[:, 0], rows[:, 0], 1), np.shape(layer.weights)[0])
                builder.layers[name] = replace(layer, unit=unit)

    def _noted(self, proto: onnx.NodeProto, result: Flow | Levelled) -> Value:
        if isinstance(result, Flow):
            return result
        self._units[proto.output[0]] = result.units
        return result.values

    def _quantise(self, proto: onnx.NodeProto, node: Node, builder: Builder) -> Value:
        rule, stored_as = quantisers.linear(node)
        if isinstance(node.inputs[0], Flow):
            made = _Integers(quantisers.operand(node, rule), rule, stored_as)
            return self._stored(proto, node, builder, made)
        return rule.levels(node.constant(0)).astype(onnx.helper.tensor_dtype_to_np_dtype(stored_as))

    def _clip(self, proto: onnx.NodeProto, node: Node, builder: Builder) -> Flow:
        """Brevitas narrows 8 bits to fewer so."""
        given = self._integers[proto.input[0]]
        ends = given.rule.low, given.rule.high
        least, most = node.number("min", 1, ends[0]), node.number("max", 2, ends[1])
        if not np.isfinite([least, most]).all():
            raise ValueError(f"the bounds of integers must be finite, not {least} and {most}")
        low, high = (int(min(max(end, least), most)) for end in ends)
        rule = replace(given.rule, low=low, high=high)
        return self._stored(proto, node, builder, given._replace(rule=rule))

    def _stored(self, proto: onnx.NodeProto, node: Node, builder: Builder, made: _Integers) -> Flow:
        if proto.output[0] == self._output:
            raise ValueError("the output must be float32, and not its integers")
        self._integers[proto.output[0]] = made
        return made.rule.apply(node.name, builder, made.source)

    def _dequantise(self, proto: onnx.NodeProto, node: Node, builder: Builder) -> Value:
        if not isinstance(flow := node.inputs[0], Flow):
            rule, _ = quantisers.linear(node, quantisers.type_of(node.constant(0)))
            return self._noted(proto, rule.reals(node.constant(0)))
        if (given := self._integers.get(proto.input[0])) is None:
            raise ValueError("its input must come from QuantizeLinear")
        rule, _ = quantisers.linear(node, given.stored_as)
        pairs = (rule.scale, given.rule.scale), (rule.zero_point, given.rule.zero_point)
        if not all(np.all(own == before) for own, before in pairs):
            raise ValueError("its scale and zero point must be those of its QuantizeLinear")
        return flow
