"""Walk an ONNX graph, and gather every node that cannot be converted into one error."""

from collections import Counter
from enum import Enum
from functools import cached_property

import onnx
import onnx.inliner

from .._network import Network
from .builder import Builder
from .constants import evaluate
from .node import Flow, Node, Shape, Value
from .operators import OPERATORS

_FLOAT32 = onnx.TensorProto.FLOAT
_OLDEST_OPSET = 7
_STAND_IN_BATCHES = (3, 7)
_STANDARD_DOMAINS = ("", "ai.onnx")
# These look only at the shape or the type of their last input.
_VALUES_READ = {"Shape": 0, "CastLike": 1}


class Lost(Enum):
    """The output of a node that was refused."""

    CONSTANT = 0
    FLOW = 1


def network_of(model: onnx.ModelProto) -> Network:
    return _Walk(onnx.inliner.inline_local_functions(model) if model.functions else model).network()


class _Walk:
    def __init__(self, model: onnx.ModelProto) -> None:
        graph = model.graph
        self._model = model
        self._opset = _opset(model)
        self._values: dict[str, Value | Lost] = {t.name: _weights(t) for t in graph.initializer}
        source = _only("input", [value for value in graph.input if value.name not in self._values])
        self._output = _only("output", list(graph.output)).name
        self._nodes = _needed(list(graph.node), self._output)
        self._readers = Counter(
            name for node in self._nodes for name in node.input[: _VALUES_READ.get(node.op_type)]
        )
        self._readers[self._output] += 1
        self._builder = Builder(*_input_sizes(source))
        self._values[source.name] = self._builder.input

    def network(self) -> Network:
        refusals = []
        for proto in self._nodes:
            name = str(proto.name or proto.output[0])
            try:
                outputs = self._convert(proto, name)
            except (ValueError, TypeError) as error:
                operator = f"{proto.domain}.{proto.op_type}".lstrip(".")
                refusals.append(f"\n  '{name}' ({operator}): {error}")
                outputs = self._placeholders(proto)
            for output, value in zip(proto.output, outputs, strict=False):
                self._values[output] = value
                if isinstance(value, Flow) and self._readers[output] > 1:
                    self._builder.shared.add(value.source)
        if refusals:
            raise ValueError(f"{len(refusals)} of its nodes cannot be run:{''.join(refusals)}")
        result = self._values.get(self._output)
        if not isinstance(result, Flow):
            raise ValueError(f"its output '{self._output}' is not computed from its input")
        return self._builder.network(result)

    def _convert(self, proto: onnx.NodeProto, name: str) -> list[Value | Lost]:
        if proto.op_type == "CastLike" and any(
            _flows(self._values.get(n)) for n in proto.input[1:]
        ):
            proto = onnx.helper.make_node("Cast", proto.input[:1], proto.output, to=_FLOAT32)
        flows = self._reads_flow(proto)
        if proto.domain not in _STANDARD_DOMAINS or (flows and proto.op_type not in OPERATORS):
            raise ValueError("the operator is not supported")
        if any(attribute.HasField("g") for attribute in proto.attribute):
            raise ValueError("control flow is not supported")
        _check_form(proto, self._opset)
        known: dict[str, Value] = {}
        for source in filter(None, proto.input):
            if source not in self._values:
                raise ValueError(f"nothing before it computes its input '{source}'")
            if isinstance(value := self._values[source], Lost):
                return self._placeholders(proto)
            known[source] = value
        if not flows:
            constants = {n: value for n, value in known.items() if not isinstance(value, Flow)}
            return list(evaluate(proto, self._opset, constants))
        if any(output and self._readers[output] for output in proto.output[1:]):
            raise ValueError("only its first output can be used")
        node = Node(proto, name, self._opset, [known.get(source) for source in proto.input])
        result = OPERATORS[proto.op_type](node, self._builder)
        if node.unread:
            raise ValueError(f"it has attributes that are not supported: {', '.join(node.unread)}")
        if isinstance(result, Flow) and result.stacked and proto.output[0] == self._output:
            raise ValueError("the output must keep the batch as the first axis")
        if isinstance(result, Flow) and result.turned and proto.output[0] == self._output:
            raise ValueError("the output must keep the batch first")
        return [result]

    def _reads_flow(self, proto: onnx.NodeProto) -> bool:
        return any(_flows(self._values.get(name)) for name in proto.input)

    def _placeholders(self, proto: onnx.NodeProto) -> list[Value | Lost]:
        """Stand-ins for a refused node's outputs, so that the nodes after it are judged too."""
        if proto.op_type == "Shape" or not self._reads_flow(proto):
            return [Lost.CONSTANT for _ in proto.output]
        shapes = self._inferred_shapes
        return [
            Flow.of(name, shapes[name]) if name in shapes else Lost.FLOW for name in proto.output
        ]

    @cached_property
    def _inferred_shapes(self) -> dict[str, Shape]:
        try:
            values = onnx.shape_inference.infer_shapes(self._model).graph.value_info
        except onnx.shape_inference.InferenceError:
            return {}
        samples = {value.name: _sizes(value)[1:] for value in values}
        return {name: shape for name, shape in samples.items() if shape and min(shape) > 0}


def _flows(value: Value | Lost | None) -> bool:
    return isinstance(value, Flow) or value is Lost.FLOW


def _opset(model: onnx.ModelProto) -> int:
    versions = [entry.version for entry in model.opset_import if entry.domain in _STANDARD_DOMAINS]
    opset: int = max(versions, default=_OLDEST_OPSET)
    newest = onnx.defs.onnx_opset_version()
    if not 1 <= opset <= newest:
        raise ValueError(
            f"it has opset {opset}, and the installed onnx package knows 1 to {newest}"
        )
    return opset


def _check_form(proto: onnx.NodeProto, opset: int) -> None:
    context = onnx.checker.C.CheckerContext()
    context.ir_version = onnx.IR_VERSION
    context.opset_imports = dict.fromkeys(_STANDARD_DOMAINS, opset)
    try:
        onnx.checker.check_node(proto, context)
    except onnx.checker.ValidationError as error:
        raise ValueError(str(error).splitlines()[0]) from None
    if opset < onnx.defs.get_schema(proto.op_type, max(opset, _OLDEST_OPSET)).since_version:
        raise ValueError(f"its form in opset {opset} is too old; export with opset 7 or later")


def _weights(tensor: onnx.TensorProto) -> Value:
    try:
        return onnx.numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError) as error:
        raise ValueError(f"its weights '{tensor.name}' are damaged: {error}") from None


def _only(what: str, values: list[onnx.ValueInfoProto]) -> onnx.ValueInfoProto:
    if len(values) != 1:
        raise ValueError(f"a network has one {what}, but it has {[v.name for v in values]}")
    return values[0]


def _needed(nodes: list[onnx.NodeProto], output: str) -> list[onnx.NodeProto]:
    wanted, kept = {output}, []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            wanted.update(filter(None, node.input))
            kept.append(node)
    return kept[::-1]


def _sizes(value: onnx.ValueInfoProto) -> Shape:
    """A size that is symbolic or unknown is below 1."""
    return tuple(dim.dim_value for dim in value.type.tensor_type.shape.dim)


def _input_sizes(source: onnx.ValueInfoProto) -> tuple[Shape, tuple[int, ...]]:
    tensor, sizes = source.type.tensor_type, _sizes(source)
    if tensor.elem_type != _FLOAT32:
        kind = onnx.TensorProto.DataType.Name(tensor.elem_type).lower()
        raise ValueError(f"its input '{source.name}' must be float32, not {kind}")
    if len(sizes) < 2 or min(sizes[1:]) < 1:
        shown = [dim.dim_param or dim.dim_value or "?" for dim in tensor.shape.dim]
        raise ValueError(
            f"its input '{source.name}' must have a batch axis and then axes of fixed size, "
            f"not shape {shown}"
        )
    return sizes[1:], sizes[:1] if sizes[0] > 0 else _STAND_IN_BATCHES
