"""Files that claim terabytes, or keep their values elsewhere, are refused with little memory."""

import gzip
import io
import struct
import zipfile

import h5py
import numpy as np
import onnx
import pytest

import bitspike as bs
import writers
from bitspike._data_files import read_array
from limits import spare_memory
from onnx_graphs import Graph

VAST = (2**20, 2**20)


def write_data(path):
    with h5py.File(path, "w") as file:
        file["set/images"] = writers.STEPS


def write_trace(path):
    writers.run(labels=range(9), record="lif1", trace=path)


def verify(path):
    return bs.verify(path, "cpu")


HDF5_DATASETS = [
    ("model.h5", writers.NETWORK.save, bs.load, "network/dense1/weights"),
    ("state.h5", writers.WRITERS["state é.h5"], bs.State.load, "state/lif1/voltage"),
    *(("trace.h5", write_trace, verify, n) for n in ("inputs", "labels", "records/lif1/voltage")),
    ("graph.nir", writers.NETWORK.save, bs.load, "node/nodes/dense1/weight"),
    ("data.h5", write_data, lambda path: read_array(f"{path}:set/images"), "set/images"),
]


def vast(file, name, _other):
    file.create_dataset(name, VAST, "f4", chunks=True)


def vast_in_one_piece(file, name, _other):
    file.create_dataset(name, VAST, "f4")


def external_link(file, name, other):
    file[name] = h5py.ExternalLink(other.file.filename, name)


def soft_link(file, name, other):
    file["beyond"] = h5py.ExternalLink(other.file.filename, "/")
    file[name] = h5py.SoftLink(f"/beyond/{name}")


def linked_group(file, name, other):
    group = name.rpartition("/")[0] or name
    file.pop(group, None)
    external_link(file, group, other)


def virtual(file, name, other):
    layout = h5py.VirtualLayout(other.shape, other.dtype)
    layout[...] = h5py.VirtualSource(other)
    file.create_virtual_dataset(name, layout)


def raw_file(file, name, other):
    file.create_dataset(name, other.shape, other.dtype, external=other.file.filename)


def assert_refused(path, read, cause):
    with (
        pytest.raises((OSError, ValueError), match=rf"(?s){path.name}'.*({cause})"),
        spare_memory(),
    ):
        read(path)


@pytest.mark.parametrize(
    ("file_name", "write", "read", "name"), HDF5_DATASETS, ids=[each[3] for each in HDF5_DATASETS]
)
@pytest.mark.parametrize(
    ("replace", "cause"),
    [
        *((each, "claims shape") for each in (vast, vast_in_one_piece)),
        *((each, "link|elsewhere|no array") for each in (external_link, soft_link, linked_group)),
        *((each, "another file|elsewhere") for each in (virtual, raw_file)),
    ],
)
def test_an_hdf5_dataset(tmp_path, file_name, write, read, name, replace, cause):
    (tmp_path / "folder").mkdir()
    path, outside = tmp_path / "folder" / file_name, tmp_path / file_name
    write(path)
    write(outside)
    with h5py.File(path, "r+") as file, h5py.File(outside) as other:
        del file[name]
        replace(file, name, other[name])
    assert_refused(path, read, cause)


@pytest.mark.parametrize("name", ["model.h5", "graph.nir"])
def test_a_vast_input_shape(tmp_path, name):
    bs.Network([bs.LifLayer()], (2, 2)).save(path := tmp_path / name)
    with h5py.File(path, "r+") as file:
        if "network" in file:
            file["network"].attrs["input_shape"] = VAST
        else:
            file["node/nodes/input/shape"][:] = VAST
    assert_refused(path, bs.load, r"shape \(1048576, 1048576\)")


@pytest.mark.parametrize(("name", "group"), [("model.h5", "network"), ("graph.nir", "node")])
def test_a_group_that_holds_itself(tmp_path, name, group):
    writers.NETWORK.save(path := tmp_path / name)
    with h5py.File(path, "r+") as file:
        file[f"{group}/again"] = file[group]
    assert_refused(path, bs.load, "nest deeper")


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.idx", "a.gz"])
def test_a_vast_data_set(tmp_path, name):
    header, archive = io.BytesIO(), io.BytesIO()
    description = {"descr": "<f4", "fortran_order": False, "shape": VAST}
    np.lib.format.write_array_header_1_0(header, description)
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("x.npy", header.getvalue())
    idx = struct.pack(">HBB2I", 0, 0x0D, 2, *VAST)
    contents = {"npy": header.getvalue(), "npz": archive.getvalue(), "idx": idx}
    (tmp_path / name).write_bytes(contents.get(name[2:], gzip.compress(idx, mtime=0)))
    assert_refused(tmp_path / name, read_array, "truncated|TiB")


def ones(graph, *shape):
    one = onnx.numpy_helper.from_array(np.ones(1, np.float32))
    return graph.ConstantOfShape(np.array(shape), value=one)


@pytest.mark.parametrize(
    "constant",
    [
        lambda g: ones(g, *VAST),
        lambda g: g.Expand(1.0, np.array(VAST)),
        lambda g: g.Add(ones(g, VAST[0], 1), ones(g, 1, VAST[1])),
        lambda g: g.MatMul(ones(g, VAST[0], 1), ones(g, 1, VAST[1])),
        lambda g: g.Resize(ones(g, 1, 1), "", "", np.array(VAST)),
        lambda g: g.Pad(ones(g, 1, 1), np.array(VAST * 2)),
    ],
)
def test_a_vast_onnx_constant(tmp_path, constant):
    graph = Graph((4,))
    graph.MatMul(graph.input, constant(graph))
    onnx.save(graph.model(), tmp_path / "a.onnx")
    assert_refused(tmp_path / "a.onnx", bs.load, r"2\^28")


@pytest.mark.parametrize(
    ("sample", "build"),
    [
        ((2**40,), lambda g: g.Relu(g.input)),
        ((2**40,), lambda g: g.Mul(g.input, 2.0)),
        ((2**40, 1, 1), lambda g: g.Add(g.MaxPool(g.input, kernel_shape=[1, 1]), 2.0)),
        ((1, *VAST), lambda g: g.Conv(g.input, g.normal(1, 1, 3, 3))),
        ((*VAST, 4), lambda g: g.MatMul(g.input, g.normal(4, 4))),
        ((4,), lambda g: g.Pad(g.input, np.array([0, 2**40, 0, 0]))),
    ],
)
def test_a_vast_onnx_sample(tmp_path, sample, build):
    build(graph := Graph(sample))
    onnx.save(graph.model(), tmp_path / "a.onnx")
    assert_refused(tmp_path / "a.onnx", bs.load, r"2\^28|268435456")


@pytest.fixture
def split_model(tmp_path):
    """A model, its weights' description, and its path, beside which they are in weights.bin."""
    graph = Graph((20,))
    graph.MatMul(graph.input, graph.normal(20, 30))
    path = tmp_path / "folder" / "a.onnx"
    path.parent.mkdir()
    onnx.save(graph.model(), path, save_as_external_data=True, location="weights.bin")
    model = onnx.load(path, load_external_data=False)
    return model, model.graph.initializer[0], path


@pytest.mark.parametrize("claim", ["dims", "length", "offset"])
def test_vast_onnx_weights(split_model, claim):
    model, weights, path = split_model
    if claim == "dims":
        weights.dims[:] = VAST
    for entry in weights.external_data:
        entry.value = str(2**42) if entry.key == claim else entry.value
    path.write_bytes(model.SerializeToString())
    assert_refused(path, bs.load, "damaged|exceeds")


@pytest.mark.parametrize("location", ["inner/../../weights.bin", "linked/weights.bin", "hop"])
@pytest.mark.parametrize("in_a_node", [False, True])
def test_onnx_weights_reached_in_a_roundabout_way(tmp_path, split_model, location, in_a_node):
    model, weights, path = split_model
    path.with_name("weights.bin").rename(tmp_path / "weights.bin")
    path.with_name("inner").mkdir()
    path.with_name("linked").symlink_to(tmp_path)
    path.with_name("hop").symlink_to("linked/weights.bin")
    weights.external_data[0].value = location
    if in_a_node:
        model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["c0"], value=weights))
        del model.graph.initializer[0]
    path.write_bytes(model.SerializeToString())
    assert_refused(path, bs.load, "inside the model's folder")
