import os
import pickle
import shutil
from dataclasses import fields
from pathlib import Path

import h5py
import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits, with_chosen_generators
from trace_files import damage_chunk, flip_bit

GOLDEN = sorted((Path(__file__).parents[2] / "golden").glob("*.h5"))
RECORD = {"dense1": [], "conv1": ["counts", "streams", "levels"], "conv2": []}


@pytest.fixture
def simulator(cnn, images):
    design = bs.Stochastic(70, inputs=bs.Philox(3), layers={"conv2": bs.Fixed(6)})
    return bs.Simulator(cnn, design, images[:2], "cpu")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.h5"


@pytest.fixture
def result(path, simulator, images):
    return simulator.run(images, [0, 1, 2, 3, 4, 0], record=RECORD, trace=path, first_sample=100)


def assert_same_record(found, expected, rows=slice(None)):
    for name in [each.name for each in fields(bs.Record)] + ["output"]:
        value = getattr(expected, name)
        if isinstance(value, np.ndarray):
            assert_same_bits(getattr(found, name), value[rows])
        elif isinstance(value, bs.Streams):
            assert getattr(found, name) == value[:, rows]
        else:
            np.testing.assert_equal(getattr(found, name), value)


def test_a_trace_gives_back_the_run(path, result, simulator, images):
    trace = bs.Trace(path)
    assert (trace.path, trace.first_sample, trace.samples) == (path, 100, 6)
    assert trace.device.startswith(simulator.device)
    assert list(trace.signals.items()) == [
        ("conv1", ["levels", "streams", "counts"]),
        ("conv2", ["levels", "sums", "output"]),
        ("dense1", ["levels", "counts", "output"]),
    ]
    assert (trace.ranges, repr(trace.network)) == (simulator.ranges, repr(simulator.network))
    weights = bs.Sobol(2, 7, xor=with_chosen_generators(simulator, "conv1").weights.xor)
    assert trace.design == bs.Stochastic(
        70, inputs=bs.Philox(3), weights=weights, layers={"conv2": bs.Fixed(6)}
    )
    assert_same_bits(trace.inputs, images)
    assert_same_bits(trace.outputs, result.outputs)
    assert (trace.labels.tolist(), trace.durations, trace.state) == ([0, 1, 2, 3, 4, 0], None, None)
    assert (trace.accuracy, trace.clipping) == (result.accuracy, result.clipping)
    assert trace.records.keys() == result.records.keys()
    for name, record in trace.records.items():
        assert_same_record(record, result.records[name])


@pytest.mark.filterwarnings("ignore:layer ")
@pytest.mark.parametrize("golden", GOLDEN, ids=lambda path: path.stem)
def test_its_simulator_gives_the_same_trace_and_records(golden):
    trace = bs.Trace(golden)
    simulator = trace.simulator("cpu")
    bs.assert_replays(golden, simulator)
    given = {name: getattr(trace, name) for name in ("state", "durations", "first_sample")}
    result = simulator.run(trace.inputs, record=trace.signals, **given)
    # Numerics version 1 counted those of the padding.
    assert trace.overflows == result.overflows or golden.stem in (
        "released_padding",
        "released_saturation",
    )
    for name, record in result.records.items():
        assert_same_record(trace.records[name], record)


@pytest.mark.parametrize(
    "design",
    [
        bs.Fixed(5, weight_bits=3, fold_batch_norm=False),
        bs.Stochastic(16, adder="or", fold_batch_norm=True),
        bs.Stochastic(16, adder=bs.adders.Counter(2, bias_input=True), coding="unipolar"),
        bs.Stochastic(16, inputs=bs.Lfsr(4, taps=[4, 1], seeds=[3, 5, 7], with_zero=False)),
        bs.Stochastic(16, weights=bs.encode(np.eye(3), 16, bs.Sobol(2), coding="split-unipolar")),
    ],
)
def test_designs_that_no_golden_trace_has(path, rng, design):
    layers = [
        bs.DenseLayer(rng.random((3, 3)), rng.random(3)),
        bs.BatchNormLayer(*rng.random((4, 3))),
    ]
    inputs = rng.random((4, 3))
    bs.Simulator(bs.Network(layers, (3,)), design, inputs, "cpu").run(inputs, trace=path)
    bs.assert_replays(path, bs.Trace(path).simulator("cpu"))


@pytest.mark.parametrize("coding", ["unipolar", "split-unipolar"])
def test_input_streams_come_back_as_they_were_given(path, rng, coding):
    streams = bs.encode(rng.random((3, 4)), 70, bs.Philox(1), coding=coding)
    network = bs.Network([bs.DenseLayer(rng.normal(size=(2, 4)))], (4,))
    simulator = bs.Simulator(network, bs.Stochastic(70), None, "cpu", ranges={"dense1": 1})
    simulator.run(streams, trace=path)
    assert bs.Trace(path).inputs == streams
    bs.assert_replays(path, bs.Trace(path).simulator("cpu"))


def test_spike_trains_a_state_and_durations(path, rng):
    network = bs.Network([bs.DenseLayer(rng.random((70, 4))), bs.LifLayer(0.9)], (4,))
    simulator = bs.Simulator(network, bs.Fixed(8), device="cpu", input_spikes=1)
    trains = bs.Streams.from_bits(rng.integers(2, size=(3, 4, 9)))
    state = simulator.run(trains).state
    result = simulator.run(trains, record="lif1", state=state, durations=[9, 0, 4], trace=path)
    trace = bs.Trace(path)
    assert (trace.inputs, trace.state, trace.durations.tolist()) == (trains, state, [9, 0, 4])
    assert trace.read("lif1", signals="output", rows=2).spikes == result.records["lif1"].spikes[2:]
    bs.assert_replays(path, trace.simulator("cpu"))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [(2, slice(2, 3)), (-1, slice(5, 6)), (slice(4, 99), slice(4, 6)), (slice(5, 2), slice(0))],
)
def test_some_rows(path, result, rows, expected):
    assert_same_record(bs.Trace(path).read("conv1", rows=rows), result.records["conv1"], expected)


def test_only_what_is_asked_for_is_read(path, result):
    for name in ("inputs", "outputs", "labels", "records/conv1/streams", "records/dense1/levels"):
        damage_chunk(path, name)
    trace = bs.Trace(path)
    assert "dense1" in trace.records
    assert_same_record(trace.records["conv2"], result.records["conv2"])
    some = trace.read("conv1", signals=["counts"])
    assert_same_bits(some.counts, result.records["conv1"].counts)
    assert (some.levels, some.streams) == (None, None)
    with pytest.raises(OSError, match=r"cannot read '.*run\.h5'"):
        trace.records["dense1"]


def test_other_rows_are_not_read(path, rng):
    inputs = rng.random((3, 1 << 16), np.float32)
    network = bs.Network([bs.ReluLayer()], inputs.shape[1:])
    bs.Simulator(network, bs.Float(), device="cpu").run(inputs, record="relu1", trace=path)
    damage_chunk(path, "records/relu1/output", 0)
    assert_same_bits(bs.Trace(path).read("relu1", rows=slice(1, None)).output, inputs[1:])
    with pytest.raises(OSError, match="cannot read"):
        bs.Trace(path).read("relu1", rows=0)


@pytest.mark.parametrize("change", ["run again", "h5py", "remove"])
def test_a_file_that_changes_is_refused(path, result, simulator, images, change):
    os.utime(path, (0, 0))
    trace = bs.Trace(path)
    pickled = pickle.dumps(trace)
    assert trace.records["conv1"].levels.shape == images.shape
    if change == "run again":
        simulator.run(-images, record=RECORD, trace=path, first_sample=100)
    elif change == "h5py":
        flip_bit(path, "outputs", (0, 0))
    else:
        path.unlink()
    for use in (lambda t: t.outputs, lambda t: t.records["conv1"], lambda t: bs.compare(t, t)):
        with pytest.raises(OSError, match="changed or removed since it was opened"):
            use(trace)
    with pytest.raises(OSError, match=r"changed since the Trace was pickled|No such file"):
        pickle.loads(pickled)


def test_it_pickles_and_outlives_the_working_folder(path, result, monkeypatch):
    monkeypatch.chdir(path.parent)
    trace = bs.Trace(path.name)
    monkeypatch.chdir("/")
    for each in (trace, pickle.loads(pickle.dumps(trace))):
        assert_same_bits(each.outputs, result.outputs)


def test_names_are_escaped(path):
    name = "<b>/\x9b[2J"
    network = bs.Network({name: bs.ReluLayer()}, (1,))
    bs.Simulator(network, bs.Float(), device="cpu").run([[1], [2]], record=name, trace=path)
    trace = bs.Trace(path)
    assert repr(trace) == f"Trace of samples 0 to 1, in '{path}'\n  <b>/\\x9b[2J  output"
    assert "&lt;b&gt;/\\x9b[2J" in trace._repr_html_()
    assert trace.records[name].output.tolist() == [[1], [2]]


@pytest.mark.parametrize(
    ("layer", "options", "message"),
    [
        ("relu1", {}, "no record of 'relu1'; it has conv1, conv2, dense1"),
        ("conv1", {"signals": "output"}, "no signal 'output' of 'conv1'; it has levels, streams"),
        ("conv1", {"signals": []}, "at least one"),
        ("conv1", {"rows": 100}, "has 6 rows, and no row 100"),
        ("conv1", {"rows": slice(0, 4, 2)}, "consecutive"),
    ],
)
def test_what_it_lacks_is_named(path, result, layer, options, message):
    with pytest.raises(ValueError, match=message):
        bs.Trace(path).read(layer, **options)
    assert bs.Trace(path).records.get("relu1") is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (None, "link to somewhere else"),
        ({"shape": (2, 2**20, 2**20), "dtype": "u8", "chunks": True}, "claims shape"),
        ({"data": np.zeros((3, 7, 1), "u8")}, r"has shape \(3, 7, 1\), not \(2, 7, 1\)"),
        ({"data": np.zeros((2, 7, 2), "u8")}, r"has shape \(2, 7, 2\), not \(2, 7, 1\)"),
        ({"data": np.zeros((2, 7), "u8")}, "but the axes sample, step, neuron_word"),
        ({"data": np.zeros((2, 7, 1), "f4")}, "wrong element type"),
    ],
)
def test_a_false_signal_is_refused(path, repository, options, cause):
    shutil.copy(repository / "tests" / "golden" / "spiking_float.h5", path)
    with h5py.File(path, "r+") as file:
        attributes = dict(file["records/lif"].pop("spikes").attrs)
        if options:
            file.create_dataset("records/lif/spikes", **options).attrs.update(attributes)
        else:
            file["records/lif/spikes"] = h5py.ExternalLink("other.h5", "spikes")
    for read in (lambda: bs.Trace(path).records["lif"], lambda: bs.compare(path, path)):
        with pytest.raises(OSError, match=cause):
            read()


def test_an_open_trace_can_be_replayed_until_it_changes(tmp_path):
    sim = bs.Simulator(bs.Network([bs.ReluLayer()], (1,)), bs.Float(), device="cpu")
    sim.run([[1]], trace=tmp_path / "run.h5")
    trace = bs.Trace(tmp_path / "run.h5")
    assert bs.verify(trace, "cpu")
    bs.assert_replays(trace, sim)
    sim.run([[1], [2]], trace=tmp_path / "run.h5")
    with pytest.raises(OSError, match="changed"):
        bs.verify(trace, "cpu")
