"""Stores of version 1 serve the bits that they hold, and no others."""

import shutil
from dataclasses import replace

import pytest

import bitspike as bs
from bitspike._sweep import version_1
from bitspike._sweep.content import digest
from released_sweeps import SWEEPS
from sweep_support import expected_counts, golden_sweeps, problem, spread, watch_runs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NEW_COLUMNS = ["clipped", "overflows", "nan_samples"]
SOBOLS = {"inputs": bs.Sobol(1), "weights": bs.Sobol(2)}
MAX = {"range_rule": "max"}
ALL, NONE, LAST = [0, 10], [], [10]


def files(folder):
    return {file: file.read_bytes() for file in folder.rglob("*.json")}


@pytest.mark.parametrize(
    ("name", "spelt_out", "options", "run_again"),
    [
        ("float", {}, {}, NONE),
        ("float", {}, MAX, NONE),
        ("fixed", {}, {}, ALL),
        ("fixed", {}, MAX, NONE),
        ("fixed", {"state_bits": 16}, MAX, NONE),
        ("stochastic", {}, MAX, ALL),
        ("stochastic", {"inputs": bs.Sobol(1)}, MAX, ALL),
        ("stochastic", SOBOLS, {}, ALL),
        ("stochastic", SOBOLS, MAX, NONE),
        ("ranges", {}, {}, ALL),
        ("ranges", SOBOLS, {}, NONE),
        ("ranges alone", {}, {}, NONE),
        ("some ranges", {}, {}, ALL),
        ("some ranges", {}, MAX, NONE),
        ("ugemm", {}, {}, NONE),
        ("geo", {}, MAX, ALL),
        ("levels", {}, MAX, ALL),
        ("float neurons", {}, {}, NONE),
        ("integer neurons", SOBOLS, MAX, ALL),
        ("integer neurons", SOBOLS | {"state_bits": 16}, MAX, NONE),
        ("resting above 0", {}, {}, ALL),
        ("nan", {}, {}, LAST),
        ("0 / 0", {}, {}, LAST),
    ],
)
def test_a_store_written_with_the_defaults(
    name, spelt_out, options, run_again, repository, tmp_path, monkeypatch
):
    store = shutil.copytree(repository / "tests/golden/sweep_store_defaults", tmp_path / "store")
    before, runs = files(store), watch_runs(monkeypatch)
    given = SWEEPS[name]() | options
    given["designs"] = [replace(given["designs"][0], **spelt_out)]
    table = bs.sweep(**given, store=store)
    assert [first for _, first, _ in runs] == run_again
    assert table["correct"].tolist() == expected_counts(given)
    assert table[NEW_COLUMNS].isna().to_numpy().tolist() == [[run_again != ALL] * 3]
    assert before.items() <= files(store).items()
    runs.clear()
    assert bs.sweep(**given, store=store)["correct"].equals(table["correct"]) and not runs


@pytest.mark.parametrize(("depth", "run_again"), [(8, NONE), (9, ALL)])
def test_a_deep_chain_streamed_through_counter_adders(depth, run_again, tmp_path, monkeypatch):
    layers = [bs.DenseLayer(spread(7, 7, step=37 + at) / 2) for at in range(depth - 1)]
    network = bs.Network([*layers, bs.DenseLayer(spread(6, 7, step=91))], (7,))
    design = bs.Stochastic(8, streaming=True, state_bits=16, **SOBOLS)
    given = problem(12, network=network, designs=[design]) | MAX

    def released_keys(job):
        setting = version_1.Version1(job)._setting
        return [digest({"setting": setting, "design": design}, version_1._arguments)]

    with monkeypatch.context() as released:
        released.setattr("bitspike._sweep.store._design_keys", released_keys)
        bs.sweep(**given | {"designs": [replace(design, link="rescaled")]}, store=tmp_path)
    runs = watch_runs(monkeypatch)
    table = bs.sweep(**given, store=tmp_path)
    assert [first for _, first, _ in runs] == run_again
    assert table["correct"].tolist() == expected_counts(given)


def test_each_kind_of_key_is_found(repository, tmp_path, monkeypatch):
    store = shutil.copytree(repository / "tests/golden/sweep_store", tmp_path / "store")
    runs = watch_runs(monkeypatch)
    for given in golden_sweeps():
        assert bs.sweep(**given, store=store)["correct"].tolist() == expected_counts(given)
    assert not runs
