"""Walk an ONNX graph, and gather every node that cannot be converted into one error."""

from collections import Counter
from enum import Enum
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import onnx
import onnx.inliner

from .._network import Network
from .builder import Builder
from .constants import evaluate, require_size
from .masks import require_open_rows, without_guards
from .node import Flow, Node, Parts, Shape, Value
from .operators import OPERATORS
from .quantisation import Quantisation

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


class Imported(NamedTuple):
    network: Network
    origins: dict[str, set[str]]
    """By layer, the initialisers that went into the nodes that it stands for."""


def imported(model: onnx.ModelProto, input_shape: Shape | None = None) -> Imported:
    inlined = onnx.inliner.inline_local_functions(model) if model.functions else model
    walk = _Walk(inlined, input_shape)
    return Imported(walk.network(), walk.layer_origins)


class _Walk:
    def __init__(self, model: onnx.ModelProto, input_shape: Shape | None) -> None:
        graph = model.graph
        self._model = model
        self._opset = _opset(model)
        self._values: dict[str, Value | Lost] = {t.name: _weights(t) for t in graph.initializer}
        self._origins = {name: {name} for name in self._values}
        self.layer_origins: dict[str, set[str]] = {}
        source = _only("input", [value for value in graph.input if value.name not in self._values])
        self._output = _only("output", list(graph.output)).name
        self._quantisation = Quantisation(self._output)
        nodes, self._had_guards = without_guards(list(graph.node))
        self._nodes = _needed(nodes, self._output)
        self._readers = Counter(
            name for node in self._nodes for name in node.input[: _VALUES_READ.get(node.op_type)]
        )
        self._readers[self._output] += 1
        if input_shape is not None:
            _fix_sizes(source, input_shape)
        self._source, self._builder = source, Builder(*_input_sizes(source))
        self._values[source.name] = self._builder.input

    def network(self) -> Network:
        refusals = []
        for proto in self._nodes:
            name, earlier = str(proto.name or proto.output[0]), len(self._builder.layers)
            try:
                outputs = self._convert(proto, name)
                self._quantisation.give_units(
                    proto, self._builder, len(self._builder.layers) - earlier
                )
            except (ValueError, TypeError) as error:
                operator = f"{proto.domain}.{proto.op_type}".lstrip(".")
                refusals.append(f"\n  '{name}' ({operator}): {error}")
                outputs = self._placeholders(proto)
            for output, value in zip(proto.output, outputs, strict=False):
                self._values[output] = value
                if isinstance(value, Flow) and self._readers[output] > 1:
                    self._builder.shared.add(value.source)
            self._note_origins(proto, outputs, len(self._builder.layers) - earlier)
        if refusals:
            raise ValueError(f"{len(refusals)} of its nodes cannot be run:{''.join(refusals)}")
        result = self._values.get(self._output)
        if not isinstance(result, Flow):
            raise ValueError(f"its output '{self._output}' is not computed from its input")
        network = self._builder.network(result)
        if self._had_guards:
            require_open_rows(network)
        return network

    def _note_origins(self, proto: onnx.NodeProto, outputs: list[Value | Lost], new: int) -> None:
        read = proto.input[: _VALUES_READ.get(proto.op_type)]
        origins = {origin for name in read for origin in self._origins.get(name, ())}
        # A bias may have gone into a layer that was there already.
        layers = [each.source for each in outputs if isinstance(each, Flow)]
        if not layers:
            self._origins.update(dict.fromkeys(proto.output, origins))
        for layer in (*layers, *islice(reversed(self._builder.layers), new)):
            self.layer_origins.setdefault(layer, set()).update(origins)

    def _convert(self, proto: onnx.NodeProto, name: str) -> list[Value | Lost]:
        if proto.op_type == "CastLike" and any(
            _flows(self._values.get(n)) for n in proto.input[1:]
        ):
            proto = onnx.helper.make_node("Cast", proto.input[:1], proto.output, to=_FLOAT32)
        flows = self._reads_flow(proto)
        own, is_standard = self._quantisation.operator(proto), proto.domain in _STANDARD_DOMAINS
        if not own and (not is_standard or (flows and proto.op_type not in OPERATORS)):
            raise ValueError("the operator is not supported")
        if any(attribute.HasField("g") for attribute in proto.attribute):
            raise ValueError("control flow is not supported")
        if is_standard:
            _check_form(proto, self._opset)
        known: dict[str, Value] = {}
        for source in filter(None, proto.input):
            if source not in self._values:
                raise ValueError(f"nothing before it computes its input '{source}'")
            if isinstance(value := self._values[source], Lost):
                return self._placeholders(proto)
            known[source] = value
        if not flows and not own:
            constants = {
                n: value for n, value in known.items() if not isinstance(value, Flow | Parts)
            }
            worked_out = evaluate(proto, self._opset, constants)
            self._quantisation.follow(proto, self._opset, constants)
            return list(worked_out)
        if proto.op_type != "Split" and any(
            self._readers[name] for name in filter(None, proto.output[1:])
        ):
            raise ValueError("only its first output can be used")
        node = Node(proto, name, self._opset, [known.get(source) for source in proto.input])
        result = (own or OPERATORS[proto.op_type])(node, self._builder)
        if node.unread:
            raise ValueError(f"it has attributes that are not supported: {', '.join(node.unread)}")
        results: list[Value | Lost] = [*result] if isinstance(result, list) else [result]
        for output, flow in zip(proto.output, results, strict=False):
            if output == self._output and isinstance(flow, Flow) and (flow.stacked or flow.turned):
                raise ValueError("the output must keep the batch as the first axis")
        return results

    def _reads_flow(self, proto: onnx.NodeProto) -> bool:
        return any(_flows(self._values.get(name)) for name in proto.input)

    def _placeholders(self, proto: onnx.NodeProto) -> list[Value | Lost]:
        """Stand-ins for a refused node's outputs, so that the nodes after it are judged too."""
        if proto.op_type == "Shape" or not self._reads_flow(proto):
            return [Lost.CONSTANT for _ in proto.output]
        if proto.op_type == "QuantizeLinear":
            return [Lost.FLOW]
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
        batch = _shown_sizes(self._source)[:1]
        samples = {
            each.name: _sizes(each)[1:] for each in values if _shown_sizes(each)[:1] == batch
        }
        return {name: shape for name, shape in samples.items() if shape and min(shape) > 0}


def _flows(value: Value | Lost | None) -> bool:
    return isinstance(value, Flow | Parts) or value is Lost.FLOW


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


def _shown_sizes(source: onnx.ValueInfoProto) -> list[int | str]:
    return [dim.dim_param or dim.dim_value or "?" for dim in source.type.tensor_type.shape.dim]


def _fix_sizes(source: onnx.ValueInfoProto, sample: Shape) -> None:
    """Writes them into the model, where ONNX's inference of shapes finds them too."""
    tensor = source.type.tensor_type
    if not tensor.HasField("shape"):
        for _ in range(len(sample) + 1):
            tensor.shape.dim.add()
    stated = _sizes(source)[1:]
    pairs = zip(stated, sample, strict=False)
    if len(stated) != len(sample) or any(new < 1 or 0 < old != new for old, new in pairs):
        raise ValueError(
            f"input_shape must be that of one sample of its input '{source.name}', whose batches "
            f"have shape {_shown_sizes(source)}, not {sample}"
        )
    for dim, size in zip(tensor.shape.dim[1:], sample, strict=True):
        dim.dim_value = size


def _input_sizes(source: onnx.ValueInfoProto) -> tuple[Shape, tuple[int, ...]]:
    tensor, sizes = source.type.tensor_type, _sizes(source)
    if tensor.elem_type != _FLOAT32:
        kind = onnx.TensorProto.DataType.Name(tensor.elem_type).lower()
        raise ValueError(f"its input '{source.name}' must be float32, not {kind}")
    if len(sizes) < 2 or min(sizes[1:]) < 1:
        advice = "" if len(sizes) == 1 else "; give a sample's input_shape"
        raise ValueError(
            f"its input '{source.name}' must have a batch axis and then axes of fixed size, "
            f"not shape {_shown_sizes(source)}{advice}"
        )
    require_size(sizes[1:])
    return sizes[1:], sizes[:1] if sizes[0] > 0 else _STAND_IN_BATCHES
