"""A file that is cut short or has a flipped bit is refused by name, or reads as it did."""

import gzip
import pickle
import struct

import h5py
import numpy as np
import onnx
import pytest

import bitspike as bs
import writers
from bitspike._data_files import read_array
from onnx_graphs import Graph

PIXELS = np.random.default_rng(1).integers(256, size=(5, 4, 6), dtype=np.uint8)
IDX = struct.pack(">HBB3I", 0, 8, 3, *PIXELS.shape) + PIXELS.tobytes()


def write_trace(path):
    simulator = bs.Simulator(writers.NETWORK, bs.Stochastic(8), writers.STEPS, "cpu")
    state, names = simulator.run(writers.STEPS).state, writers.NETWORK.names
    simulator.run(writers.STEPS, range(9), state=state, durations=[3] * 9, record=names, trace=path)


def write_onnx(path):
    graph = Graph((20,))
    graph.Relu(graph.Gemm(graph.input, graph.normal(20, 9), graph.normal(9)))
    onnx.save(graph.model(), path)


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["images"] = PIXELS


def replayed(path):
    return bs.verify(path, "cpu").message, bs.load(path), bs.State.load(path)


FORMATS = {
    "model.h5": (writers.NETWORK.save, bs.load),
    "state.h5": (writers.WRITERS["state é.h5"], bs.State.load),
    "trace.h5": (write_trace, replayed),
    "graph.nir": (writers.NETWORK.save, bs.load),
    "model.onnx": (write_onnx, bs.load),
    "images.npy": (lambda path: np.save(path, PIXELS), read_array),
    "images.npz": (lambda path: np.savez_compressed(path, PIXELS), read_array),
    "images.h5": (write_hdf5, read_array),
    "images.idx": (lambda path: path.write_bytes(IDX), read_array),
    "images.gz": (lambda path: path.write_bytes(gzip.compress(IDX, mtime=0)), read_array),
}
WITH_CHECKSUMS = ["model.h5", "state.h5", "trace.h5", "images.npz", "images.gz"]


def flips(path, rng, count=120):
    """Writes the file again and again, with another bit flipped."""
    whole = path.read_bytes()
    for bit in rng.choice(8 * len(whole), count, replace=False):
        changed = bytearray(whole)
        changed[bit // 8] ^= 1 << bit % 8
        path.write_bytes(changed)
        yield bit


def outcome(path):
    """None if it is refused."""
    try:
        return pickle.dumps(FORMATS[path.name][1](path))
    except (OSError, ValueError) as error:
        assert f"'{path}'" in str(error)
        return None


@pytest.fixture
def path(tmp_path, name):
    FORMATS[name][0](tmp_path / name)
    return tmp_path / name


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_cut_anywhere_is_refused(path):
    whole = path.read_bytes()
    assert outcome(path) is not None
    size = len(whole)
    for kept in {*range(20), *range(0, size, size // 60), *range(size - 20, size)}:
        path.write_bytes(whole[:kept])
        assert outcome(path) is None, kept


@pytest.mark.parametrize("name", WITH_CHECKSUMS)
def test_a_flipped_bit_is_refused_or_harmless(path, rng):
    expected = outcome(path)
    found = {bit: outcome(path) for bit in flips(path, rng)}
    assert [bit for bit, each in found.items() if each not in (None, expected)] == []
    assert list(found.values()).count(None) > len(found) / 4
    assert expected is not None


@pytest.mark.parametrize("name", ["model.onnx", "images.npy", "images.idx"])
def test_without_checksums_a_flipped_bit_is_refused_or_changes_a_value(path, rng):
    assert {outcome(path) is None for _ in flips(path, rng)} == {False, True}
