import re
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest

import bitspike as bs
from trace_files import delete, flip_bit

RECORD = {"conv1": ["levels", "streams", "counts"], "relu1": [], "dense1": ["cycle_counts"]}
DESIGN = bs.Stochastic(70, inputs=bs.Philox(1))


@pytest.fixture
def simulator(cnn, images):
    return bs.Simulator(cnn, DESIGN, images[:2], "cpu")


@pytest.fixture
def write(tmp_path, monkeypatch, cnn, images, simulator):
    """Writes a.h5, and gives the way to write b.h5."""
    monkeypatch.chdir(tmp_path)
    simulator.run(images, record=RECORD, trace="a.h5", first_sample=100)

    def other(design=DESIGN, inputs=images, network=cnn, ranges=simulator.ranges, **options):
        built = bs.Simulator(network, design, None, "cpu:scalar", ranges=ranges)
        return built.run(inputs, trace="b.h5", **{"record": RECORD, "first_sample": 100} | options)

    return other


def test_the_device_is_no_difference(write):
    write()
    with h5py.File("b.h5", "r+") as file:
        file.attrs["written_by"] = file.attrs["device"] = np.bytes_("another")
    found = bs.compare("a.h5", bs.Trace("b.h5"))
    assert found == bs.Verification(
        ok=True, message="the same bits in both traces (samples: 6, signals: 6)"
    )


def test_two_seeds(write, simulator, images):
    a = simulator.run(images, record=RECORD, first_sample=100).records["conv1"].streams
    b = write(bs.Stochastic(70, inputs=bs.Philox(2))).records["conv1"].streams
    a, b = (each.bits().swapaxes(0, 1) for each in (a, b))
    row, *place, cycle = first = tuple(np.argwhere(a != b)[0].tolist())
    found = bs.compare("a.h5", "b.h5")
    assert (found.ok, found.layer, found.signal) == (False, "conv1", "streams")
    assert (found.sample, found.position, found.cycle) == (100 + row, (*place, cycle // 64), cycle)
    assert found.values == (a[first], b[first])
    assert found.message.startswith(
        "the designs differ in conv1/inputs/seed ('a.h5' has 1 and 'b.h5' has 2); layer 'conv1'"
    )


@pytest.mark.parametrize(
    ("golden", "name", "at", "bit", "words", "more"),
    [
        ("streams", "a%2Fb/streams", (1, 1, 2, 1), 3, "rail 1, feature 2, cycle 67", {"cycle": 67}),
        ("streams", "a%2Fb/cycle_counts", (2, 1, 0, 9), 2, "cycle 9, bit 2", {"cycle": 9}),
        (
            "streaming",
            "dense1/counts",
            (2, 13, 1),
            40,
            "cycle 13, feature 1, bit 40",
            {"cycle": 13},
        ),
        ("spiking_float", "lif/spikes", (1, 5, 0), 7, "step 5, neuron 7", {"step": 5, "neuron": 7}),
        ("spiking_float", "lif/voltage", (0, 6, 8), 31, "step 6, feature 8, bit 31", {"step": 6}),
    ],
)
def test_verify_and_compare_name_one_bit_alike(
    tmp_path, repository, golden, name, at, bit, words, more
):
    golden = repository / "tests" / "golden" / f"{golden}.h5"
    changed = shutil.copy(golden, tmp_path)
    flip_bit(changed, f"records/{name}", at, bit)
    values = []
    for path in (changed, golden):
        with h5py.File(path) as file:
            value = file["records"][name][at]
        values.append(value.item() >> bit & 1 if value.dtype == np.uint64 else value.item())
    layer, signal = (part.replace("%2F", "/") for part in name.split("/"))
    place = {"layer": layer, "signal": signal, "sample": at[0], "position": at[1:], "bit": bit}
    for found in (bs.verify(changed, "cpu"), bs.compare(changed, golden)):
        assert found == bs.Verification(
            ok=False, message=found.message, values=tuple(values), **place, **more
        )
        shown = re.search(rf"{words}\]: .* has (\S+) and .* has (\S+)$", found.message).groups()
        assert np.array_equal(np.array(shown, float).astype("f4"), np.array(values, "f4"))


@pytest.mark.parametrize("shape", [(2, 3, 700, 600), (1, 1, 1, 2**20 + 70), (40, 3, 100, 100)])
def test_signals_larger_than_a_piece(tmp_path, shape):
    a, b = tmp_path / "a.h5", tmp_path / "b.h5"
    simulator = bs.Simulator(bs.Network([bs.ReluLayer()], shape[1:]), bs.Float(), device="cpu")
    simulator.run(np.zeros(shape, np.float32), trace=a)
    shutil.copy(a, b)
    for flat in (np.prod(shape) - 1, 2**20, 2**20 - 1):
        at = np.unravel_index(flat, shape)
        flip_bit(b, "outputs", at, 31)
        found = bs.compare(a, b)
        assert (found.sample, *found.position) == at
        assert re.search("has 0 and .* has -0$", found.message)


def test_other_inputs(write, images):
    images[4, 1, 2, 3] += 1
    write()
    found = bs.compare("a.h5", "b.h5")
    assert found.message.startswith("they differ in inputs, sample 104, position (1, 2, 3)")
    assert (found.layer, found.signal, found.sample, found.position) == (
        ("conv1", "levels", 104, (1, 2, 3))
    )


def test_another_network(write, cnn):
    last = cnn.layers["dense1"]
    write(network=bs.Network(cnn.layers | {"dense1": bs.DenseLayer(-last.weights)}, (2, 9, 10)))
    found = bs.compare("a.h5", "b.h5")
    assert found.message.startswith("the networks differ in dense1/bias; layer 'dense1' differs")


def test_other_ranges(write, simulator):
    write(ranges=simulator.ranges | {"conv2": 9.0})
    found = bs.compare("b.h5", "a.h5")
    assert found.message.startswith("the ranges differ in conv2/input_range ('b.h5' has 9 and")
    assert found.layer == "relu1"


def test_other_shapes(write):
    write(bs.Stochastic(200, inputs=bs.Philox(1)))
    found = bs.compare("a.h5", "b.h5")
    assert "differ in conv1/length ('a.h5' has 70 and 'b.h5' has 200)" in found.message
    assert "in records/conv1/streams ('a.h5' has uint64 of shape (2, 2, 9, 10, 2)" in found.message
    assert (found.layer, found.signal) == ("conv1", "counts")


def test_other_signals(write):
    write(record=["relu1", "conv2"], labels=[0] * 6)
    found = bs.compare("a.h5", "b.h5")
    assert (found.ok, found.layer) == (False, None)
    assert found.message.split("; ") == [
        "only 'a.h5' has records/conv1/levels, records/conv1/streams, "
        "records/conv1/counts and 1 more",
        "only 'b.h5' has labels, records/conv2/levels, records/conv2/counts and 1 more",
        "the signals in common have the same bits (samples: 6, signals: 2)",
    ]


def test_rows_are_lined_up_by_sample(write, images):
    write(inputs=images[2:5], first_sample=102)
    assert bs.compare("a.h5", "b.h5").message == (
        "the samples differ ('a.h5' has 100 to 105 and 'b.h5' has 102 to 104); "
        "the signals in common have the same bits (samples: 3, signals: 6)"
    )
    flip_bit("b.h5", "outputs", (1, 0))
    assert bs.compare("a.h5", "b.h5").sample == bs.compare("b.h5", "a.h5").sample == 103
    write(first_sample=0)
    assert bs.compare("a.h5", "b.h5").message.endswith("no signal of a sample in common")


@pytest.mark.parametrize(
    ("name", "attribute", "words"),
    [
        ("design/lif", "leak", "the designs differ in lif/leak"),
        ("state", "step", "the starting states differ in state/step"),
        ("records/lif/voltage", "scale", "the attributes of records/lif/voltage differ in scale"),
        ("totals/sum", "overflows", "the totals differ in sum/overflows"),
    ],
)
def test_any_other_difference_is_named(tmp_path, repository, name, attribute, words):
    golden = repository / "tests" / "golden" / "spiking_fixed.h5"
    with h5py.File(changed := shutil.copy(golden, tmp_path), "r+") as file:
        file[name].attrs[attribute] += 1
    found = bs.compare(golden, changed)
    assert (found.ok, found.message[: len(words)]) == (False, words)


@pytest.mark.parametrize(
    ("name", "layer", "signal"),
    [("records/conv1/streams", "conv1", "streams"), ("records/relu1", "relu1", "output")],
)
def test_a_deleted_signal_is_noticed(write, simulator, name, layer, signal):
    delete("a.h5", name)
    found = bs.verify("a.h5", "cpu")
    assert (found.ok, found.layer, found.signal) == (False, layer, signal)
    with pytest.raises(AssertionError, match=f"the trace has lost records/{layer}/{signal}"):
        bs.assert_replays("a.h5", simulator)


def test_deleted_labels_are_noticed(write):
    write(labels=[0] * 6)
    delete("b.h5", "labels")
    assert "the totals differ in correct" in bs.verify("b.h5", "cpu").message


def test_a_simulator_must_give_the_trace(write, simulator, cnn, images, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    bs.assert_replays("a.h5", simulator)
    for design, words in [
        (bs.Stochastic(70, inputs=bs.Philox(2)), r"seed \(the trace has 1 and the simulator has 2"),
        (bs.Float(), "cannot repeat the run: .* has no signal 'counts'"),
    ]:
        with pytest.raises(AssertionError, match=f"'a.h5' does not replay: .*{words}"):
            bs.assert_replays("a.h5", bs.Simulator(cnn, design, images[:2], "cpu"))
    assert [each.name for each in tmp_path.iterdir()] == ["a.h5"]
    with pytest.raises(ValueError, match="its own device"):
        bs.assert_replays("a.h5", simulator, device="cpu")


def test_the_failure_that_pytest_prints(write, tmp_path):
    level = write().records["relu1"].output[3, 1, 2, 4]
    flip_bit("a.h5", "records/relu1/output", (3, 1, 2, 4))
    (tmp_path / "test_mine.py").write_text(
        "import bitspike as bs\n\ndef test_it():\n"
        "    bs.assert_replays('a.h5', device='cpu:scalar')"
    )
    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", "test_mine.py"]
    child = subprocess.run(command, capture_output=True, text=True)
    assert child.returncode == 1
    assert (
        "E       AssertionError: 'a.h5' does not replay: layer 'relu1' differs in "
        "records/relu1/output, sample 103, position (1, 2, 4) [channel 1, row 2, column 4, bit 0]: "
        f"the trace has {level ^ 1} and the replay on cpu:scalar has {level}\n"
    ) in child.stdout
    assert "_verify.py" not in child.stdout
