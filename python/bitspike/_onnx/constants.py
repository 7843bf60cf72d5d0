"""Work out the nodes that do not depend on the network's input."""

import math
from collections.abc import Sequence

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from .. import _core
from .node import Array, PerBatch, Shape

_RANDOM = ("Random", "Bernoulli", "Multinomial")
# Only inputs this small can be a shape, pads or the like, whose values decide an output's size.
_MOST_SIZES = 64
_LEAST_MASK = 100  # larger entries are masks, and no measure of the others' rounding


def merged(arrays: Sequence[Array]) -> Array | PerBatch:
    """One constant, if the batch size makes no difference to it."""
    same = all(_are_equal(arrays[0], other) for other in arrays[1:])
    return arrays[0] if same else PerBatch(tuple(arrays))


def _are_equal(first: Array, second: Array) -> bool:
    if _is_sequence(first) and _is_sequence(second):
        return len(first) == len(second) and all(map(np.array_equal, first, second))
    return np.array_equal(first, second)


def _sequence(parts: list[Array]) -> Array:
    """An ONNX sequence of constants is held as an array of arrays, whose shapes may differ."""
    require_size((sum(map(np.size, parts)),))
    return np.fromiter(map(np.asarray, parts), object)


def _is_sequence(value: Array) -> bool:
    return value.dtype == object and all(isinstance(each, np.ndarray) for each in value.flat)


def evaluate(
    proto: onnx.NodeProto, opset: int, inputs: dict[str, Array | PerBatch]
) -> list[Array | PerBatch]:
    if proto.op_type.startswith(_RANDOM):
        raise ValueError("its result is random")
    cases = max((len(v.arrays) for v in inputs.values() if isinstance(v, PerBatch)), default=1)
    results = [
        _run(proto, opset, {name: for_batch(value, case) for name, value in inputs.items()})
        for case in range(cases)
    ]
    return [merged(arrays) for arrays in zip(*results, strict=True)]


def for_batch(value: Array | PerBatch, case: int) -> Array:
    return value.arrays[case] if isinstance(value, PerBatch) else value


def _run(proto: onnx.NodeProto, opset: int, inputs: dict[str, Array]) -> list[Array]:
    try:
        sequences = {name: list(value) for name, value in inputs.items() if _is_sequence(value)}
        if not sequences:
            _limit_size(proto, opset, inputs)
        # Given a bare node, the evaluator would read it as being of the newest opset.
        ends = [map(onnx.helper.make_empty_tensor_value_info, n) for n in (inputs, proto.output)]
        graph = onnx.helper.make_graph([proto], "constant", list(ends[0]), list(ends[1]))
        with np.errstate(all="ignore"):
            outputs = ReferenceEvaluator(graph, opsets={"": opset}).run(None, inputs | sequences)
        return [_sequence(each) if isinstance(each, list) else np.asarray(each) for each in outputs]
    except Exception as error:  # the evaluator passes on whatever NumPy raises
        raise ValueError(f"its constant cannot be worked out: {error}") from None


def _limit_size(proto: onnx.NodeProto, opset: int, inputs: dict[str, Array]) -> None:
    data = {n: onnx.numpy_helper.from_array(a) for n, a in inputs.items() if a.size <= _MOST_SIZES}
    types = {
        name: onnx.helper.make_tensor_type_proto(
            onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
        )
        for name, array in inputs.items()
    }
    schema = onnx.defs.get_schema(proto.op_type, opset)
    try:
        outputs = onnx.shape_inference.infer_node_outputs(schema, proto, types, data)
    except onnx.checker.ValidationError:  # old exports use types that their opset lacks
        return
    for output in outputs.values():
        require_size(tuple(dim.dim_value for dim in output.tensor_type.shape.dim))


def require_size(shape: Shape) -> None:
    if math.prod(shape) > _core.max_layer_elements:
        raise ValueError(f"shape {shape} is past the limit of 2^28 elements")


def are_alike(rows: Array) -> bool:
    """But for rounding: where a constant is worked out for a batch, its sums differ in order."""
    if rows.dtype != np.float32 or len(rows) == 1:
        return bool((rows[1:] == rows[0]).all())
    tolerance = np.abs(rows[0]).max(initial=0, where=np.abs(rows[0]) < _LEAST_MASK) * 2.0**-20
    return np.allclose(rows, rows[0], rtol=0, atol=tolerance)


def per_sample(constant: Array, sample: Shape) -> Array:
    """What a constant is to each sample, with as many axes as a sample has."""
    pairs = zip(constant.shape[::-1], sample[::-1], strict=False)
    clash = any(a != b and 1 not in (a, b) for a, b in pairs)
    if clash or constant.ndim > len(sample) + 1 or constant.size == 0:
        raise ValueError(f"a constant of shape {constant.shape} does not fit samples of {sample}")
    rows = constant.reshape((1,) * (len(sample) + 1 - constant.ndim) + constant.shape)
    if not are_alike(rows):
        raise ValueError(f"its constant of shape {constant.shape} differs from sample to sample")
    return np.asarray(rows[0])
