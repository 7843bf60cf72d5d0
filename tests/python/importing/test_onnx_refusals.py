"""What the ONNX importer refuses, and how it says so."""

import sys

import numpy as np
import onnx
import pytest

import bitspike as bs
from onnx_graphs import Graph

BRANCH = onnx.helper.make_graph([], "branch", [], [onnx.helper.make_empty_tensor_value_info("x")])


def dense_graph():
    g = Graph((40,))
    g.MatMul(g.input, g.normal(40, 30))
    return g


def test_one_error_lists_every_node_that_cannot_run(tmp_path):
    g = Graph((2, 6, 6))
    value = g.Relu(g.Sin(g.input, name="first"), name="fine")
    value = g.MaxPool(value, kernel_shape=[2, 2], auto_pad="VALID", ceil_mode=1, name="second")
    g.Cos(g.Relu(g.Secret(value, domain="vendor", name="third"), name="fine too"), name="fourth")
    with pytest.raises(ValueError, match=r"model\.onnx.*4 of its nodes") as caught:
        g.load(tmp_path)
    assert str(caught.value).splitlines()[1:] == [
        "  'first' (Sin): the operator is not supported",
        "  'second' (MaxPool): ceil_mode with auto_pad VALID is ambiguous; give pads instead",
        "  'third' (vendor.Secret): the operator is not supported",
        "  'fourth' (Cos): the operator is not supported",
    ]


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda g: g.Relu("x", colour=1), "colour"),
        (lambda g: g.Relu("nowhere"), "nothing before it computes its input 'nowhere'"),
        (lambda g: g.Reshape("x", [0.0, 72.5]), "shape must be integers, not float64"),
        (lambda g: g.Squeeze("x", [1.5]), "axes must be integers, not float64"),
        (lambda g: g.Add("x", np.complex64(1j)), "real numbers, not complex64"),
        (lambda g: g.Conv("x"), "input size"),
        (lambda g: g.Conv("x", "x"), "must be a constant"),
        (lambda g: g.Conv("x", g.normal(1, 3, 2, 2)), "take 3 channels"),
        (lambda g: g.Conv("x", g.normal(1, 2, 2, 2), kernel_shape=[3, 3]), "kernel_shape"),
        (lambda g: g.Conv("x", g.normal(1, 2, 2, 2), auto_pad="SAME"), "auto_pad"),
        (lambda g: g.Conv("x", g.normal(1, 2, 2, 2), strides=[0, 1]), "strides"),
        (lambda g: g.Conv("x", g.normal(1, 2, 2, 2) * np.inf), "finite"),
        (lambda g: g.Gemm(g.Flatten("x"), g.normal(32, 2), transA=1), "sum over the samples"),
        (lambda g: g.Gemm(g.Flatten("x"), g.normal(32, 2), g.normal(5, 2)), "sample to sample"),
        (lambda g: g.MatMul(g.normal(3, 5), g.Flatten("x")), "sum over the samples"),
        (lambda g: g.Relu(g.Transpose(g.Flatten("x"))), "batch as the first axis"),
        (lambda g: g.Gemm(g.normal(3, 32), g.Flatten("x"), transB=1), "batch as the first axis"),
        (lambda g: g.Flatten("x", axis=2), "batch as the first axis"),
        (lambda g: g.Reshape("x", [1, -1]), "batch as the first axis"),
        (lambda g: g.Reshape("x", [0, 31]), "does not fit"),
        (lambda g: g.Flatten(g.Flatten("x", axis=2, name="rows")), "'rows' before it"),
        (lambda g: g.Squeeze("x", [1]), "must have size 1"),
        (lambda g: g.Unsqueeze("x", [1, 1]), "different ones of its 6 axes"),
        (lambda g: g.Pad("x", [1, 0, 0, 0, 0, 0, 0, 0]), "along the batch axis"),
        (lambda g: g.Pad("x", [0, 1] * 4, mode="mirror"), "mode must be one of"),
        (lambda g: g.Add("x", g.Flatten("x")), "differ in rank"),
        (lambda g: g.Add("x", g.Transpose("x", perm=[0, 2, 1, 3])), "do not broadcast"),
        (lambda g: g.Concat("x", g.Flatten("x"), axis=1), "differ only along"),
        (lambda g: g.MatMul("x", g.Reshape("x", [0, 2, 2, 8])), "cannot multiply"),
        (lambda g: g.MatMul(g.Transpose("x", perm=[1, 0, 2, 3]), g.normal(4, 4)), "the first axis"),
        (lambda g: g.Slice("x", [0], [8], [0]), "along the batch axis"),
        (lambda g: g.Slice("x", [3], [1], [2]), "leaves nothing"),
        (lambda g: g.Slice("x", [0], [2], [2], [0]), "step other than 0"),
        (lambda g: g.Split("x", [1, 2], axis=2, outputs=["a", "b"]), "some of 4 entries"),
        (lambda g: g.SequenceAt(g.SplitToSequence("x", axis=1), 2), "one of its 2 parts"),
        (lambda g: g.Gather("x", 0), "along the batch axis"),
        (lambda g: g.Gather("x", [1, -5], axis=2), "no entry -5"),
        (lambda g: g.GatherND("x", [[0, 1]]), "along the batch axis"),
        (lambda g: g.Where(g.normal(4) > 0, "x", g.normal(4)), "one number"),
        (lambda g: g.Expand("x", [2, 1, 1, 1, 1]), "batch as the first axis"),
        (lambda g: g.Concat("x", g.normal(1, 2, 4, 4), axis=1), "a row for each sample"),
        (lambda g: g.Resize("x", "", np.float32([2, 1, 1, 1])), "along the batch axis"),
        (lambda g: g.Resize("x", "", np.float32([1, 1, 1e9, 1e30])), r"limit of 2\^28"),
        (lambda g: g.Resize("x", "", np.float32([1, 1, 0.1, 1])), "leaves nothing"),
        (lambda g: g.Resize("x", "", np.float32([1, 1, np.nan, 1])), "must be positive"),
        (lambda g: g.Resize("x"), "either a scale or a size"),
        (lambda g: g.MaxPool("x", kernel_shape=[3, 3], dilations=[2, 2]), "does not fit 4"),
        (
            lambda g: g.MaxPool("x", kernel_shape=[2, 2], dilations=[2, 2], pads=[2**26] * 4),
            "from 0 to 65536",
        ),
        (
            lambda g: g.MaxPool("x", kernel_shape=[2, 2], dilations=[5, 5], pads=[1] * 4),
            "only padding",
        ),
        (lambda g: g.Clip("x", g.normal(2)), "one number"),
        (lambda g: g.BatchNormalization("x", *np.ones((4, 2)), training_mode=1), "training mode"),
        (lambda g: g.Conv("x", np.ones((1, 2, 2, 2), np.complex64)), "real numbers"),
        (lambda g: g.If(True, then_branch=BRANCH, else_branch=BRANCH), "control flow"),
        (lambda g: g.Dropout("x", 0.5, True), "training mode"),
        (lambda g: g.Cast("x", to=onnx.TensorProto.INT32), "float32"),
        (lambda g: g.Add("x", g.RandomNormal(shape=[1])), "random"),
        (lambda g: g.Add("x", g.ConstantOfShape([2**20, 2**20])), r"limit of 2\^28"),
        (lambda g: g.Add("x", g.Cast(g.Gather(g.Shape("x"), 0), to=1)), "on the batch size"),
        (
            lambda g: (g.MaxPool("x", kernel_shape=[2, 2], outputs=["y", "at"]), g.Identity("at")),
            "only its first output",
        ),
    ],
)
def test_a_node_is_refused_with_its_reason(tmp_path, build, reason):
    g = Graph((2, 4, 4))
    build(g)
    with pytest.raises(ValueError, match=rf"1 of its nodes.*\n.*\): .*{reason}"):
        g.load(tmp_path)


@pytest.mark.parametrize(
    ("graph", "reason"),
    [
        (Graph((3, "height", 4)), "fixed size.*height"),
        (Graph(()), "batch axis"),
        (Graph((3,), opset=5), "too old"),
        (Graph((3,), opset=999), "opset 999"),
        (Graph((3,), opset=0), "opset 0"),
    ],
)
def test_a_model_is_refused_with_its_reason(tmp_path, graph, reason):
    graph.Relu(graph.input)
    with pytest.raises(ValueError, match=reason):
        graph.load(tmp_path)


def test_names_are_kept_and_made_unique(tmp_path):
    g = Graph((3,))
    value = g.input
    for name in ["/block/act", "input", "twin", "twin", "", "tab\there"]:
        value = g.Relu(value, name=name)
    assert g.load(tmp_path).names == ["/block/act", "input_2", "twin", "twin_2", "v4", "tab_here"]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.onnx"):
        bs.load(tmp_path / "absent.onnx")


def test_a_file_cut_anywhere_is_refused(tmp_path):
    whole = dense_graph().model().SerializeToString()
    for length in [*range(40), len(whole) // 2, *range(len(whole) - 40, len(whole))]:
        (tmp_path / "cut.onnx").write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"cut\.onnx.*truncated"):
            bs.load(tmp_path / "cut.onnx")


@pytest.fixture
def split_model(tmp_path):
    """The path of a model with its weights in weights.bin beside it."""
    path = tmp_path / "folder" / "model.onnx"
    path.parent.mkdir()
    onnx.save(dense_graph().model(), path, save_as_external_data=True, location="weights.bin")
    return path


def test_external_weights_are_read(tmp_path, split_model):
    inline = dense_graph().load(tmp_path).layers["MatMul0"].weights
    np.testing.assert_array_equal(bs.load(split_model).layers["MatMul0"].weights, inline)


@pytest.mark.parametrize("way", ["missing", "parent", "absolute", "link"])
def test_external_weights_must_be_in_the_folder(tmp_path, split_model, way):
    outside = split_model.with_name("weights.bin").rename(tmp_path / "weights.bin")
    model = onnx.load(split_model, load_external_data=False)
    locations = {"parent": "../weights.bin", "absolute": str(outside)}
    model.graph.initializer[0].external_data[0].value = locations.get(way, "weights.bin")
    split_model.write_bytes(model.SerializeToString())
    if way == "link":
        split_model.with_name("weights.bin").symlink_to(outside)
    with pytest.raises(ValueError, match=r"model\.onnx.*inside the model's folder"):
        bs.load(split_model)


def test_truncated_external_weights_are_refused(split_model):
    split_model.with_name("weights.bin").write_bytes(bytes(100))
    with pytest.raises(ValueError, match=r"model\.onnx"):
        bs.load(split_model)


def test_from_torch_names_a_missing_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ModuleNotFoundError, match=r"needs the torch package: pip install"):
        bs.from_torch(None, None)
