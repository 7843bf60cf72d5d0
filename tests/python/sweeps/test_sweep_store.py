import hashlib
import json
import shutil
from dataclasses import dataclass, field, replace

import numpy as np
import pytest

import bitspike as bs
from bitspike import _core
from bitspike._sweep.content import digest
from sweep_support import DESIGNS, SAMPLES, expected_counts, golden_sweeps, problem, watch_runs


@pytest.fixture
def runs(monkeypatch):
    return watch_runs(monkeypatch)


@pytest.fixture
def resume(tmp_path, runs):
    """Sweeps with one store, checks the counts, and gives the blocks that were run."""

    def sweep(given):
        runs.clear()
        table = bs.sweep(**given, store=tmp_path / "études 1" / "store")
        assert table["correct"].tolist() == expected_counts(given)
        return list(runs)

    return sweep


def test_a_finished_sweep_gives_the_same_table_with_no_work(tmp_path, runs):
    first = bs.sweep(**problem(), store=tmp_path)
    fresh = bs.sweep(**problem(top_k=3))
    runs.clear()
    again = bs.sweep(**problem(top_k=3, block_size=7, device="cpu:scalar"), store=tmp_path)
    assert not runs
    assert again.drop(columns="seconds").equals(fresh.drop(columns="seconds"))
    assert again["seconds"].tolist() == pytest.approx(first["seconds"].tolist(), abs=1e-8)


def test_a_grown_sweep_runs_only_what_is_new(resume):
    resume(problem(25, designs=DESIGNS[2:4]))
    assert resume(problem(40, designs=DESIGNS[1:4])) == [
        *[(DESIGNS[1], first, first + 10) for first in range(0, 40, 10)],
        *[(design, *span) for design in DESIGNS[2:4] for span in [(25, 35), (35, 40)]],
    ]


def test_files_that_link_to_themselves_are_written_anew(resume, tmp_path):
    first = resume(problem())
    for file in list(tmp_path.rglob("*.json")):
        file.unlink()
        file.symlink_to(file)
    assert resume(problem()) == first
    assert resume(problem()) == []


def test_overlapping_blocks_count_each_sample_once(resume):
    one = {"designs": DESIGNS[2:3]}
    resume(problem(**one, block_size=30))
    assert resume(problem(40, **one)) == [(DESIGNS[2], 30, 40)]
    assert resume(problem(**one)) == []


def test_blocks_that_overlap_in_part_give_exact_totals(tmp_path, runs):
    given = problem(designs=[bs.Fixed(4)], ranges={"dense1": 0.5})
    for size in (30, 20):
        bs.sweep(**given | {"block_size": size}, store=tmp_path / str(size))
    shutil.copytree(tmp_path / "20", tmp_path / "30", dirs_exist_ok=True)
    for start in (30, 40):
        next(tmp_path.glob(f"30/*/{start}-*")).unlink()
    runs.clear()
    table = bs.sweep(**given, store=tmp_path / "30")
    assert [run[1:] for run in runs] == [(40, 50), (50, 53)]
    assert table.drop(columns="seconds").equals(bs.sweep(**given).drop(columns="seconds"))


def test_the_same_content_in_another_form_is_found(resume):
    design = bs.Stochastic(8, adder="or", faults=bs.Faults(flip=0, stuck_at_0=0.25))
    resume(problem(designs=[design]))
    faults = bs.Faults(flip=0.0, stuck_at_0=np.float32(0.25), on=["weights", "inputs"])
    same = bs.Stochastic(
        np.int64(8), adder=bs.adders.Or(), faults=faults, state_overflow="saturate"
    )
    given = problem(designs=[same], ranges={})
    given["inputs"] = np.asfortranarray(given["inputs"].astype(">f8"))
    given["labels"] = given["labels"].astype(np.uint8)
    given["calibration"] = given["calibration"].tolist()
    assert resume(given) == []


def test_a_new_option_at_its_default_changes_no_key():
    @dataclass(frozen=True)
    class Fixed(bs.Fixed):
        dither: bool = field(default=False, kw_only=True)

    assert digest(Fixed(4)) == digest(bs.Fixed(4)) != digest(Fixed(4, dither=True))


def nudged(array):
    array = np.array(array)
    array.flat[-1] = np.nextafter(array.flat[-1], np.float32(2))
    return array


def other_network(given, name, layer):
    layers = given["network"].layers | {name: layer}
    return {"network": bs.Network(layers, input_shape=(7,))}


BASE = bs.Stochastic(8, inputs=bs.Lfsr(4), layers={"dense2": bs.Fixed(4)})
CHANGES = {
    "weight": lambda given: other_network(
        given, "dense2", bs.DenseLayer(nudged(given["network"].layers["dense2"].weights))
    ),
    "layer": lambda given: other_network(given, "relu1", bs.TanhLayer()),
    "edge": lambda given: {
        "network": bs.Network(
            given["network"].layers, (7,), edges=[*given["network"].edges, ("dense1", "dense2")]
        )
    },
    "length": lambda _: {"designs": [replace(BASE, length=9)]},
    "seed": lambda _: {"designs": [replace(BASE, inputs=bs.Lfsr(4, 2))]},
    "adder": lambda _: {"designs": [replace(BASE, adder="mux")]},
    "levels": lambda _: {"designs": [replace(BASE, input_levels=bs.Levels("floor"))]},
    "faults": lambda _: {"designs": [replace(BASE, faults=bs.Faults(1e-7))]},
    "override": lambda _: {"designs": [replace(BASE, layers={"dense2": bs.Fixed(5)})]},
    "overridden layer": lambda _: {"designs": [replace(BASE, layers={"dense1": bs.Fixed(4)})]},
    "calibration": lambda given: {"calibration": nudged(given["calibration"])},
    "range rule": lambda _: {"range_rule": "max"},
    "ranges": lambda _: {"ranges": {"dense1": 0.5}},
    "order of samples": lambda given: {name: given[name][::-1] for name in ("inputs", "labels")},
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_changed_input_misses_the_store(resume, change):
    given = problem(20, designs=[BASE])
    assert len(resume(given)) == len(resume(given | change(given))) == 2
    assert resume(given) == []


def test_changed_spikes_or_numerics_miss_the_store(resume, rng, monkeypatch):
    bits = rng.random((SAMPLES, 7, 9)) < 0.5
    given = problem(
        network=bs.Network([bs.DenseLayer(np.eye(6, 7)), bs.LifLayer()], input_shape=(7,)),
        designs=[bs.Fixed()],
        inputs=bs.Streams.from_bits(bits),
        calibration=None,
        input_spikes=1,
        block_size=SAMPLES,
    )
    longer = bs.Streams.from_words(given["inputs"].words, 10)
    for change in [{}, {"input_spikes": 2}, {"inputs": longer}]:
        assert len(resume(given | change)) == 1
    assert resume(given) == []
    monkeypatch.setattr(_core, "numerics_version", _core.numerics_version + 1)
    assert len(resume(given)) == 1


def test_changed_weight_streams_miss_the_store(resume, rng):
    for _ in range(2):
        own = bs.Stochastic(8, weights=bs.Streams.from_bits(rng.random((2, 6, 9, 8)) < 0.5))
        assert len(resume(problem(10, designs=[bs.Fixed(layers={"dense2": own})]))) == 1


def test_a_changed_sample_or_label_redoes_its_block_alone(resume):
    given = problem(designs=[BASE])
    resume(given)
    given["inputs"][19] = nudged(given["inputs"][19])
    given["labels"][30] += 1
    assert resume(given) == [(BASE, 10, 20), (BASE, 30, 40)]


def test_a_damaged_block_is_redone(resume, tmp_path):
    given = problem(20, designs=[BASE])
    resume(given)
    file, other = sorted(tmp_path.rglob("*-*-*.json"))
    whole = file.read_bytes()
    at = whole.index(b"[") + 1
    damages = [
        *(whole[:size] for size in (0, 1, at + 4, len(whole) - 2)),
        *(whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :] for i in range(0, len(whole), 11)),
        whole[:at] + b"1" + whole[at:],
        whole[:at] + b"9" * 30 + whole[at:],
        other.read_bytes(),
        *(bytes(len(whole)), b"\xff" * 9, b"[]", b"[" * 100_000, b'{"ranks":[[]],"nanoseconds":1}'),
    ]
    for damaged in damages:
        file.write_bytes(damaged)
        assert resume(given) == [(BASE, 0, 10)], damaged
    assert resume(given) == []


def test_a_failure_is_not_kept(tmp_path, resume, monkeypatch):
    def exhausted(*_, **__):
        raise MemoryError("no room")

    given = problem(designs=[BASE])
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="MemoryError.*no room"):
        patch.setattr(bs.Simulator, "run", exhausted)
        bs.sweep(**given, store=tmp_path / "études 1" / "store")
    assert len(resume(given)) == 6


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ('{"format":"bitspike sweep store","version":3}', "format version 3.* up to version 2"),
        ('{"format":"bitspike sw', "bitspike-sweep.json is damaged"),
        ('{"format":"another","version":1}', "bitspike-sweep.json is damaged"),
    ],
)
def test_a_newer_or_foreign_store_is_refused(tmp_path, marker, message):
    (tmp_path / "bitspike-sweep.json").write_text(marker)
    with pytest.raises(OSError, match=message):
        bs.sweep(**problem(), store=tmp_path)
    assert len(list(tmp_path.iterdir())) == 1
    with pytest.raises(OSError, match="as a store: it is not a folder"):
        bs.sweep(**problem(), store=tmp_path / "bitspike-sweep.json")


@pytest.mark.filterwarnings("ignore:.*no use for restart")
def test_the_golden_store_resumes_with_no_work(repository, tmp_path, runs, monkeypatch):
    store = shutil.copytree(repository / "tests" / "golden" / "sweep_store_2", tmp_path / "store")
    monkeypatch.setattr(_core, "numerics_version", 2)
    for given in golden_sweeps():
        table = bs.sweep(**given, store=store)
        assert table["correct"].tolist() == expected_counts(given)
        assert table["overflows"].notna().all()
    assert not runs


@pytest.mark.filterwarnings("ignore:.*correlated streams")
def test_the_manual_is_enough_to_find_and_read_a_block(tmp_path):
    def key(value):
        text = json.dumps(value, sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(text.encode()).hexdigest()

    def array(values, dtype):
        values = np.array(values, dtype)
        content = hashlib.sha256(values.tobytes()).hexdigest()
        return {"dtype": values.dtype.name, "shape": values.shape, "sha256": content}

    weights, inputs, labels = [[1, 0], [0, 1]], [[1, 0], [1, 0.5]], [0, 1]
    network = bs.Network({"é": bs.DenseLayer(weights, [0, 0])}, input_shape=(2,))
    design = bs.Stochastic(8, inputs=bs.Lfsr(3, seed=2), adder="apc")
    bs.sweep(network, [design], inputs, labels, ranges={"é": 1.5}, device="cpu", store=tmp_path)

    dense = {"kind": "DenseLayer", "weights": array(weights, "<f4"), "bias": array([0, 0], "<f4")}
    setting = {
        "numerics_version": _core.numerics_version,
        "network": {
            "kind": "Network",
            "layers": [["é", dense]],
            "edges": [["input", "é"]],
            "input_shape": [2],
            "output": "é",
        },
        "calibration": None,
        "ranges": {"é": {"float64": "3ff8000000000000"}},
        "input_spikes": None,
    }
    generator = {"kind": "Lfsr", "bits": 3, "seed": 2}
    described = {"kind": "Stochastic", "length": 8, "inputs": generator, "adder": {"kind": "Apc"}}
    data = {"inputs": array(inputs, "<f4"), "labels": array(labels, "<i8")}
    path = f"{key({'setting': key(setting), 'design': described})}/0-2-{key(data)}.json"
    block = json.loads((tmp_path / path).read_text())
    assert block["ranks"] == [0, 1]
    assert (block["clipping"], block["overflows"]) == ({"é": [0, 4]}, 0)
    assert block.pop("check") == key(block | {"path": path, "ranks": array([0, 1], "<i8")})
