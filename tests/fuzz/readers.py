"""Each of ``READERS`` writes a damaged file into a folder, and returns the call that reads it."""

import argparse
import contextlib
import gzip
import io
import json
import math
import shutil
import struct
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from operator import attrgetter, methodcaller
from pathlib import Path

import h5py
import numpy as np
import onnx
import scipy.io
from damage import damage_bytes, other_array
from damage_hdf5 import damage_hdf5
from damage_onnx import damage_onnx
from text_readers import design_file, equations, hex_dump, liberty, manifest, sweep_store, table

import bitspike as bs
from bitspike import _nir, _onnx  # noqa: F401  (each child would import them anew)
from bitspike._cli import show
from bitspike._data_files import read_array
from data_formats import save_matlab_7, save_matlab_73
from onnx_graphs import onnx_runtime, run

TESTS = Path(__file__).parents[1]
TRACES = sorted(path for path in TESTS.glob("golden/*.h5") if path.stat().st_size < 100_000)
NIR_WORDS = ["Affine", "AvgPool2d", "Conv1d", "Conv2d", "CubaLI", "CubaLIF", "Delay", "Flatten"]
NIR_WORDS += ["I", "IF", "Input", "LI", "LIF", "Linear", "NIRGraph", "Output", "Scale", "SumPool2d"]
NIR_WORDS += ["Threshold", "same", "valid", "metadata"]


@cache
def trace_words():
    """The names and words in the attributes of all traces."""
    words = set()

    def collect(_, member):
        words.update(member.attrs)
        words.update(each.decode() for each in member.attrs.values() if isinstance(each, bytes))

    for path in TRACES:
        with h5py.File(path) as file:
            file.visititems(collect)
    return sorted(words)


def copied(source, folder):
    return Path(shutil.copy(source, folder))


def damage_either_way(dice, path, words):
    """Returns whether only bytes were damaged, which a checksum must notice if it matters."""
    if dice.random() < 0.15:
        damage_bytes(dice, path)
        return True
    damage_hdf5(dice, path, words)
    return False


def same_networks(one, other):
    def plain(value):
        if isinstance(value, Mapping):
            return {name: plain(own) for name, own in value.items()}
        return np.asarray(value).tolist()

    def values(network):
        return [
            [plain(value) for name, value in vars(layer).items() if name[0] != "_"]
            for layer in network.layers.values()
        ]

    return (repr(one), one.edges, values(one)) == (repr(other), other.edges, values(other))


def is_small(network):
    """A network may rightly be large, but then running it says nothing about its reader."""
    shapes = [network.input_shape, *(shape for _, _, shape in network._native.nodes)]
    return sum(map(math.prod, shapes)) < 10**6


def exercise(network, dice, folder):
    """What has loaded must come back from a file as it is, and run."""
    network.save(folder / "again.h5")
    try:
        assert same_networks(bs.load(folder / "again.h5"), network), "it changed in a file"
    except (ValueError, OSError) as error:
        raise AssertionError(f"a saved network does not load: {error}") from None
    if not is_small(network):
        return
    inputs = np.random.default_rng(0).random((2, *[3] * network.has_state, *network.input_shape))
    design = dice.choice([bs.Float(), bs.Fixed(8), bs.Stochastic(16)])
    outputs = bs.Simulator(network, design, inputs, "cpu").run(inputs).outputs
    assert outputs.shape[1 + network.has_state :] == network.output_shape


def model(dice, folder):
    original, path = bs.load(dice.choice(TRACES)), folder / "model.h5"
    original.save(path)
    is_checksummed = damage_either_way(dice, path, trace_words())

    def read():
        network = bs.load(path)
        assert not is_checksummed or same_networks(network, original), "damage went unnoticed"
        exercise(network, dice, folder)

    return read


@cache
def stateful_simulators():
    found = []
    for network in filter(lambda each: each.has_state, map(bs.load, TRACES)):
        steps = np.random.default_rng(0).random((2, 12, *network.input_shape))
        found.append((bs.Simulator(network, bs.Float(), device="cpu"), steps))
        # The weights of a trace that is made to saturate fit no stream.
        with suppress(ValueError):
            found.append((bs.Simulator(network, bs.Stochastic(16), steps, "cpu"), steps))
    return found


def state(dice, folder):
    simulator, inputs = dice.choice(stateful_simulators())
    original, path = simulator.run(inputs).state, folder / "state.h5"
    original.save(path)
    is_checksummed = damage_either_way(dice, path, trace_words())

    def read():
        found = bs.State.load(path)
        assert not is_checksummed or found == original, "damage went unnoticed"
        simulator.run(inputs, state=found)

    return read


def verify(dice, folder):
    path = copied(dice.choice(TRACES), folder)
    is_checksummed = damage_either_way(dice, path, trace_words())

    def read():
        found = bs.verify(path, "cpu", progress=False)
        assert found.ok or not is_checksummed, f"damage was taken for a result: {found}"

    return read


def trace(dice, folder):
    source = dice.choice(TRACES)
    path = copied(source, folder)
    is_checksummed = damage_either_way(dice, path, trace_words())

    def summarise(opened):
        with contextlib.redirect_stdout(io.StringIO()):
            show.show(argparse.Namespace(file=opened.path, plots=None, sample=None))

    def compare(opened):
        found = bs.compare(*dice.sample([source, opened], 2))
        assert found.ok or not is_checksummed, f"damage was taken for a result: {found}"

    def read_records(opened):
        return [(each.output, each.spikes) for each in opened.records.values()]

    def read():
        opened, refusals = bs.Trace(path), []
        parts = [attrgetter(n) for n in ("inputs", "labels", "durations", "outputs", "accuracy")]
        # That one part is refused says nothing about the others.
        for part in (summarise, compare, read_records, methodcaller("simulator", "cpu"), *parts):
            try:
                part(opened)
            except (ValueError, TypeError, OSError) as error:
                refusals.append(error)
        if refusals:
            raise refusals[0]

    return read


def onnx_model(dice, folder):
    path = copied(dice.choice(sorted(TESTS.glob("exports/**/*.onnx"))), folder)
    if dice.random() < 0.15:
        damage_bytes(dice, path)
    else:
        graph = onnx.load(path)
        damage_onnx(dice, graph)
        path.write_bytes(graph.SerializeToString())

    def read():
        network = bs.load(path)
        if is_small(network):
            compare_with_onnx_runtime(network, path)
        exercise(network, dice, folder)

    return read


def compare_with_onnx_runtime(network, path):
    inputs = np.random.default_rng(0).standard_normal((2, *network.input_shape), np.float32)
    try:
        expected = onnx_runtime(path, inputs)
    except Exception:  # It has no answer, and an exception class of its own for each reason.
        return
    # The two treat NaN differently, and round differently where huge terms cancel.
    if any(isinstance(layer, bs.QuantiseLayer) for layer in network.layers.values()):
        return  # A tie can go either way, by the order of a sum.
    weights = (getattr(layer, "weights", 0) for layer in network.layers.values())
    if np.abs(expected).max() < 1e6 and all(np.abs(each).max() < 1e6 for each in weights):
        found = run(network, inputs).ravel()
        assert np.allclose(found, expected.ravel(), 1e-3, 1e-3), "ONNX Runtime disagrees"


def nir_graph(dice, folder):
    source = dice.choice(sorted(TESTS.glob("exports/nir/*.nir")))
    with np.load(source.with_suffix(".npz")) as case:
        options = json.loads(case["options"].item())
    path = copied(source, folder)
    if dice.random() < 0.3:
        # bitspike's own files carry their options.
        bs.load(source, **options).save(path)
        options = {}
    damage_either_way(dice, path, NIR_WORDS)
    return lambda: exercise(bs.load(path, **options), dice, folder)


def data_file(dice, folder):
    array, path = np.arange(60, dtype=np.uint8).reshape(5, 3, 4), folder / "data"
    kind = dice.choice(["npy", "npz", "compressed", "hdf5", "idx", "gzip"])
    if kind == "hdf5":
        with h5py.File(path, "w", libver=dice.choice(["earliest", "latest"])) as file:
            file.create_dataset("test/images", data=array, compression=dice.choice([None, "gzip"]))
            file["labels"] = [1, 2]
        damage_either_way(dice, path, ["x", "images"])
    else:
        idx = struct.pack(">HBB3I", 0, 8, 3, *array.shape) + array.tobytes()
        with path.open("wb") as stream:
            if kind == "npy":
                np.save(stream, other_array(dice, array))
            elif kind in ("idx", "gzip"):
                stream.write(idx)
            else:
                save = np.savez if kind == "npz" else np.savez_compressed
                save(stream, images=other_array(dice, array), labels=[1, 2])
        if kind == "gzip":
            path.write_bytes(gzip.compress(idx, mtime=0))
        damage_bytes(dice, path)
    return lambda: np.array(read_array(path, ["images", "x"]))


def matlab_file(dice, folder):
    arrays = {"images": np.arange(60.0).reshape(3, 4, 5), "labels": np.arange(5, dtype=np.uint8)}
    path, version = folder / "data.mat", dice.choice([4, 6, 6, 7, 7.3])
    if version == 7.3:
        save_matlab_73(path, **arrays)
        damage_either_way(dice, path, ["double", "char", "MATLAB_class", "MATLAB_empty"])
    else:
        if version == 7:
            save_matlab_7(path, test=arrays)
        elif version == 6:
            scipy.io.savemat(path, dice.choice([arrays, {"test": arrays, "name": "text"}]))
        else:
            scipy.io.savemat(path, {"images": arrays["images"][0]}, format="4")
        damage_bytes(dice, path)
    return lambda: np.array(read_array(path, ["images", "x"]))


READERS = {
    "model": model,
    "state": state,
    "verify": verify,
    "trace": trace,
    "onnx": onnx_model,
    "nir": nir_graph,
    "data": data_file,
    "matlab": matlab_file,
    "table": table,
    "designs": design_file,
    "equations": equations,
    "store": sweep_store,
    "hex": hex_dump,
    "liberty": liberty,
    "manifest": manifest,
}
