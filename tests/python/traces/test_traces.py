import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits
from trace_files import flip_bit

GOLDEN = sorted((Path(__file__).parents[2] / "golden").glob("*.h5"))


@pytest.fixture
def simulator(cnn, images):
    return bs.Simulator(cnn, bs.Stochastic(70, inputs=bs.Philox(3)), images[:2], "cpu")


@pytest.fixture
def trace(tmp_path, simulator, images):
    record = {name: [] for name in simulator.network.names} | {"conv1": ["streams", "levels"]}
    simulator.run(images, [0] * 6, record=record, trace=tmp_path / "run.h5", first_sample=100)
    return tmp_path / "run.h5"


def datasets(group):
    names = []
    group.visit(names.append)
    return [group[name] for name in names if isinstance(group[name], h5py.Dataset)]


@pytest.mark.parametrize("golden", GOLDEN, ids=lambda path: path.stem)
def test_golden_traces_replay(device, golden):
    bs.assert_replays(golden, device=device)


def test_a_trace_is_plain_hdf5(trace, simulator, images):
    result = simulator.run(images, record="conv2", first_sample=100)
    with h5py.File(trace) as file:
        assert file.attrs["format"] == b"bitspike trace"
        assert_same_bits(file["inputs"][:], images)
        assert_same_bits(file["outputs"][:], result.outputs)
        counts = file["records/conv2/counts"]
        assert_same_bits(counts[:], result.records["conv2"].counts)
        assert counts.attrs["axes"] == b"sample, channel, row, column"
        assert counts.attrs["scale"].shape == (4,)
        assert file["design/conv2"].attrs["input_range"] == simulator.ranges["conv2"]
        assert all(each.fletcher32 and each.compression == "gzip" for each in datasets(file))
    assert repr(bs.load(trace)) == repr(simulator.network)


def test_a_trace_replays_everywhere(trace, device):
    assert bs.verify(trace, device).ok


def test_one_changed_value_in_any_signal_is_found(tmp_path, rng, repository):
    golden = repository / "tests" / "golden" / "demo_gpu.h5"
    with h5py.File(golden) as file:
        shapes = {each.name: each.shape for each in datasets(file["records"])}
    assert {name.split("/")[2] for name in shapes} == set(bs.load(golden).names)
    for name, shape in shapes.items():
        changed = shutil.copy(golden, tmp_path / "changed.h5")
        sample, *position = (int(rng.integers(size)) for size in shape)
        flip_bit(changed, name, (sample, *position))
        found = bs.verify(changed, "cpu")
        assert (found.ok, f"/records/{found.layer}/{found.signal}") == (False, name)
        assert (found.sample, found.position) == (sample, tuple(position))


def test_the_first_layer_that_differs_is_named(trace):
    flip_bit(trace, "outputs", (0, 0))
    assert bs.verify(trace).layer == "dense1"
    flip_bit(trace, "records/relu1/output", (5, 0, 0, 0))
    flip_bit(trace, "records/relu1/output", (3, 1, 2, 4))
    assert "'relu1' differs in records/relu1/output, sample 103, position (1, 2, 4)" in str(
        bs.verify(trace)
    )


@pytest.mark.parametrize(
    ("name", "attribute", "value"),
    [
        ("inputs", None, 0.5),
        ("inputs", None, np.nan),
        ("labels", None, 1),
        ("network/conv2/weights", None, 0.5),
        ("design/conv1/multiplier", None, 5),
        ("design/dense1/weight_scale", None, 5),
        ("design/conv2", "input_range", 2.0),
        ("design/conv1/inputs", "seed", 4),
        ("records/conv2/levels", "scale", [1.0]),
        ("totals/conv1", "clipped", 999),
        ("/", "first_sample", 0),
    ],
)
def test_any_other_changed_value_fails(trace, simulator, images, name, attribute, value):
    if name == "labels":
        value = simulator.run(images, first_sample=100).predictions
    with h5py.File(trace, "r+") as file:
        if attribute:
            file[name].attrs[attribute] = value
        else:
            file[name][...] = value
    assert bs.verify(trace).ok is False


def test_records_can_go_to_the_trace_alone(tmp_path, simulator, images):
    result = simulator.run(images, record="relu1", trace=tmp_path / "t.h5", keep_records=False)
    assert result.records == {}
    assert "signals: 2" in bs.verify(tmp_path / "t.h5").message


def test_an_empty_run_has_a_trace(tmp_path, simulator, images):
    simulator.run(images[:0], [], record="conv1", trace=tmp_path / "t.h5")
    assert bs.verify(tmp_path / "t.h5").ok


def test_a_failed_run_leaves_the_old_trace(trace, simulator, images):
    before = trace.read_bytes()
    with pytest.raises(ValueError, match="NaN"):
        simulator.run(images * np.nan, trace=trace)
    assert (trace.read_bytes(), list(trace.parent.iterdir())) == (before, [trace])


@pytest.mark.parametrize("limit", [100, 5_000, 30_000])
def test_a_write_that_runs_out_of_room_leaves_the_old_trace(trace, limit):
    before = trace.read_bytes()
    script = f"""
import resource, sys, numpy as np, bitspike as bs
simulator = bs.Simulator(bs.load(sys.argv[1]), bs.Float(), device="cpu")
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
simulator.run(np.random.default_rng(0).random((99, 2, 9, 10)), trace=sys.argv[1])
"""
    child = subprocess.run([sys.executable, "-c", script, trace], capture_output=True, text=True)
    assert child.returncode == 1
    assert child.stderr.endswith(f"OSError: cannot write '{trace}': File too large\n")
    assert (trace.read_bytes(), list(trace.parent.iterdir())) == (before, [trace])


@pytest.mark.parametrize("read", [bs.load, bs.verify, bs.Trace])
def test_unreadable_files_are_named(tmp_path, trace, read):
    content = trace.read_bytes()
    (tmp_path / "cut.h5").write_bytes(content[: len(content) // 2])
    (tmp_path / "empty.h5").touch()
    h5py.File(tmp_path / "other.h5", "w").close()
    with h5py.File(trace, "r+") as file:
        file.attrs["format_version"] = 99
    for name, cause in [
        ("missing.h5", "No such file"),
        ("cut.h5", "truncated"),
        ("empty.h5", "not an HDF5 file"),
        ("other.h5", "not a bitspike"),
        ("run.h5", "format_version is 99.*upgrade"),
    ]:
        with pytest.raises(OSError, match=f"{name}.*{cause}"):
            read(tmp_path / name)


def test_a_model_is_no_trace(tmp_path, cnn):
    cnn.save(tmp_path / "model.h5")
    with pytest.raises(OSError, match="not a bitspike trace, but a bitspike model"):
        bs.verify(tmp_path / "model.h5")


def test_no_flipped_byte_gives_another_network(tmp_path, rng, cnn, images):
    cnn.save(tmp_path / "model.h5")
    content = (tmp_path / "model.h5").read_bytes()
    expected = bs.Simulator(cnn, bs.Float(), device="cpu").run(images).outputs
    refused = 0
    for at in rng.choice(len(content), 150):
        flipped = content[:at] + bytes([content[at] ^ 0x10]) + content[at + 1 :]
        (tmp_path / f"{at}.h5").write_bytes(flipped)
        try:
            network = bs.load(tmp_path / f"{at}.h5")
        except OSError:
            refused += 1
        else:
            outputs = bs.Simulator(network, bs.Float(), device="cpu").run(images).outputs
            assert_same_bits(outputs, expected)
    assert refused > 50


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (None, "link to somewhere else"),
        ({"shape": (5, 16), "external": "weights.bin"}, "in another file"),
        ({"shape": (2**20, 2**20), "chunks": True}, "claims shape"),
    ],
)
def test_a_file_cannot_point_outside_or_claim_terabytes(trace, options, cause):
    with h5py.File(trace, "r+") as file:
        del file["network/dense1/weights"]
        if options:
            file.create_dataset("network/dense1/weights", dtype="f4", **options)
        else:
            file["network/dense1/weights"] = h5py.ExternalLink("other.h5", "weights")
    with pytest.raises(OSError, match=cause):
        bs.load(trace)


def test_a_replaced_file_keeps_its_permissions(trace, cnn):
    trace.chmod(0o600)
    cnn.save(trace)
    assert trace.stat().st_mode & 0o777 == 0o600


def test_an_unwritable_path_is_named(tmp_path, cnn):
    with pytest.raises(OSError, match=r"nowhere.*No such file"):
        cnn.save(tmp_path / "nowhere" / "model.h5")
    with pytest.raises(OSError, match="not a regular file"):
        cnn.save(tmp_path)
