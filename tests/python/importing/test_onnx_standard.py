"""The ONNX standard's own cases, from Debian's libonnx-testdata."""

import os
import re
from pathlib import Path

import numpy as np
import onnx
import onnx.version_converter
import pytest

import bitspike as bs
from bitspike._onnx.operators import OPERATORS
from onnx_graphs import onnx_runtime, run

FOLDER = Path("/usr/share/libonnx-testdata/data")
BLIND_TO_AXES = {"Add", "Sub", "Mul", "Div", "Relu", "LeakyRelu", "Clip", "Sigmoid", "Tanh"}
BLIND_TO_AXES |= {"Abs", "Celu", "Elu", "Erf", "HardSigmoid", "HardSwish", "Neg", "Pow", "Selu"}
BLIND_TO_AXES |= {"PRelu", "Reciprocal", "Sqrt"}
WITH_AN_AXIS = {"Concat": 0, "Gather": 0, "LayerNormalization": -1, "Split": 0}  # and its default

# The cases that must be refused, and what the error must say. All others must give their answer.
REFUSED = {
    "must be 1-D or 2-D": r".*(pool|Pool|Conv)_?3d.*",
    "one output": r"batchnorm_.*_training_mode",
    "training mode": r"training_dropout.*",
    "must have a batch axis": r"dropout_default_old|operator_view"
    r"|clip_default_inbounds_expanded|split_zero_size_splits|operator_chunk",
    "must be a constant": r"operator_addmm",
    "does not fit": r"reshape_allowzero_reordered|PReLU_.d_multiparam",
    "from sample to sample": r"gemm_default_matrix_bias|operator_concat2",
    "differs along the batch axis": r"matmul_3d",
    "over the samples of a batch": r"gemm_(all_attributes|transposeA)|reduce_.*_default_axes_.*",
    "along the batch axis": r"(log)?softmax_axis_0|gathernd_.*|mvn_expanded|tile.*",
    "output must keep the batch": r"transpose_(default|all_permutations_[2-5])",
    "keep the batch as the first axis": r"flatten_(axis[023]|negative_axis[124])|squeeze"
    r"|reshape_(negative_extended_dims|one_dim|reordered_all_dims)|unsqueeze_axis_0"
    r"|expand_(dim_changed|shape_model[34])",
    "not tf_crop_and_resize": r"resize_tf_crop_and_resize",
    "leaves nothing": r"slice_start_out_of_bounds",
}
# Their answers align the corners of an image whose size is not whole. PyTorch does not.
AS_ONNX_RUNTIME = r"resize_downsample_scales_.*_align_corners"


def tensor(path):
    return onnx.numpy_helper.to_array(onnx.load_tensor(path))


def is_in_scope(model):
    values = [model.graph.input[0], *model.graph.output] if model.graph.input else []
    kinds = {value.type.tensor_type.elem_type for value in values}
    operators = {node.op_type for node in model.graph.node}
    return kinds == {onnx.TensorProto.FLOAT} and operators <= {*OPERATORS, "Constant"}


CASES = [
    path.parent for path in sorted(FOLDER.glob("*/*/model.onnx")) if is_in_scope(onnx.load(path))
]


def as_network(case, output=0):
    """The model with all inputs but the first as weights, that input, and one of the answers."""
    model, data = onnx.load(case / "model.onnx"), case / "test_data_set_0"
    graph = model.graph
    weights = {each.name for each in graph.initializer}
    source, *others = (value for value in graph.input if value.name not in weights)
    [node, *more] = graph.node
    operators = {each.op_type for each in graph.node}
    # These cases have no batch axis, and can be given one.
    has_axis = not more and node.op_type in WITH_AN_AXIS and case.parent.name == "node"
    is_slice = case.name.startswith("test_slice")
    gets_batch = has_axis or is_slice or (operators <= BLIND_TO_AXES and "PReLU" not in case.name)
    if has_axis:
        given = {each.name: each for each in node.attribute}
        axis = given["axis"].i if "axis" in given else WITH_AN_AXIS[node.op_type]
        others_kept = [each for name, each in given.items() if name != "axis"]
        node.ClearField("attribute")
        node.attribute.extend(
            [*others_kept, onnx.helper.make_attribute("axis", axis + (axis >= 0))]
        )
    if is_slice and len(node.input) < 4:
        node.input.append("all")
        graph.initializer.append(onnx.numpy_helper.from_array(np.arange(1, 4), "all"))
    for index, value in enumerate(others, 1):
        array = tensor(data / f"input_{index}.pb")
        if is_slice and value.name == "axes":
            array = array + (array >= 0)
        if has_axis and node.op_type == "Concat":
            array = array[None]
        graph.initializer.append(onnx.numpy_helper.from_array(array, value.name))
    if node.op_type in ("LayerNormalization", "Split"):
        del graph.output[output + 1 :], graph.output[:output]
    if model.opset_import[0].version < 7:
        model = onnx.version_converter.convert_version(model, 8)
    inputs, expected = tensor(data / "input_0.pb"), tensor(data / f"output_{output}.pb")
    if gets_batch:
        inputs, expected = inputs[None], expected[None]
        batch = onnx.helper.make_tensor_value_info(
            source.name, onnx.TensorProto.FLOAT, inputs.shape
        )
        model.graph.input[0].CopyFrom(batch)
    return model, inputs, expected


def test_the_cases_are_installed():
    if not CASES and not os.environ.get("CI"):
        pytest.skip("the package libonnx-testdata is not installed")
    assert len(CASES) >= 398


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}-{case.name}")
def test_a_standard_case(tmp_path, case):
    model, inputs, expected = as_network(case, output=int("test_split_" in case.name))
    onnx.save(model, tmp_path / "model.onnx")
    name = case.name.removeprefix("test_")
    if reason := next((why for why, names in REFUSED.items() if re.fullmatch(names, name)), None):
        with pytest.raises(ValueError, match=reason):
            bs.load(tmp_path / "model.onnx")
    else:
        outputs = run(bs.load(tmp_path / "model.onnx"), inputs)
        if re.fullmatch(AS_ONNX_RUNTIME, name):
            expected = onnx_runtime(tmp_path / "model.onnx", inputs)
        expected = expected[:, None] if expected.ndim == 1 else expected
        assert outputs.shape == expected.shape
        np.testing.assert_allclose(outputs, expected, rtol=1e-4, atol=1e-6)
