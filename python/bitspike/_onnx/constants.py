"""Work out the nodes that do not depend on the network's input."""

import math
from collections.abc import Sequence

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from .values import Array, PerBatch

_MAX_ELEMENTS = 2**28
_RANDOM = ("Random", "Bernoulli", "Multinomial")
_GROWING = ("ConstantOfShape", "Expand", "Range", "Tile", "Pad")


def merged(arrays: Sequence[Array]) -> Array | PerBatch:
    """One constant, if the batch size makes no difference to it."""
    same = all(np.array_equal(arrays[0], other) for other in arrays[1:])
    return arrays[0] if same else PerBatch(tuple(arrays))


def evaluate(
    proto: onnx.NodeProto, opset: int, inputs: dict[str, Array | PerBatch]
) -> list[Array | PerBatch]:
    if proto.op_type.startswith(_RANDOM):
        raise ValueError("its result is random")
    if any(attribute.HasField("g") for attribute in proto.attribute):
        raise ValueError("control flow is not supported")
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
        if proto.op_type in _GROWING:
            _limit_size(proto, opset, inputs)
        with np.errstate(all="ignore"):
            outputs = ReferenceEvaluator(proto, opsets={"": opset}).run(None, inputs)
        return [np.asarray(output) for output in outputs]
    except Exception as error:  # the evaluator passes on whatever NumPy raises
        raise ValueError(f"its constant cannot be worked out: {error}") from None


def _limit_size(proto: onnx.NodeProto, opset: int, inputs: dict[str, Array]) -> None:
    data = {name: onnx.numpy_helper.from_array(array) for name, array in inputs.items()}
    types = {n: onnx.helper.make_tensor_type_proto(t.data_type, t.dims) for n, t in data.items()}
    schema = onnx.defs.get_schema(proto.op_type, opset)
    for output in onnx.shape_inference.infer_node_outputs(schema, proto, types, data).values():
        shape = tuple(dim.dim_value for dim in output.tensor_type.shape.dim)
        if math.prod(shape) > _MAX_ELEMENTS:
            raise ValueError(f"shape {shape} is past the limit of 2^28 elements")
