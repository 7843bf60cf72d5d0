import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bitspike as bs
from bitspike import _tune
from bitspike._cli.main import main
from bitspike._sweep.content import digest
from sweep_support import expected_counts, other_simulator, problem, save_files, tuned, watch_runs

NOISY = bs.Stochastic(8, inputs=bs.Philox(1))


@pytest.fixture
def tunings(monkeypatch):
    designs, tune = [], _tune.tune

    def watched(network, design, *arguments, **options):
        designs.append(design)
        return tune(network, design, *arguments, **options)

    monkeypatch.setattr(_tune, "tune", watched)
    return designs


def test_each_design_is_tuned_once_for_all_blocks_and_seeds(tunings):
    own = other_simulator(bs.Fixed(2))
    given = problem(designs=[bs.Float(), bs.Fixed(2), NOISY, own], ranges={"dense1": 0.8})
    table = bs.sweep(**given, tune=True, seeds=2)
    assert tunings == [bs.Fixed(2), NOISY]
    *simulators, noisy = (tuned(given, design) for design in given["designs"][:3])
    other = replace(noisy.design, inputs=bs.Philox(2))
    simulators += [noisy, bs.Simulator(noisy.network, other, ranges=noisy.ranges), own]
    results = [each.run(given["inputs"], given["labels"]) for each in simulators]
    assert table["correct"].tolist() == [result.correct for result in results]
    assert table["tuned"].tolist() == [False, True, True, True, False]
    assert table["correct"][1:3].tolist() != expected_counts(
        given | {"designs": [bs.Fixed(2), NOISY]}
    )


def test_the_store_keeps_tuned_designs_apart_and_spares_their_tuning(
    tmp_path, tunings, monkeypatch
):
    runs = watch_runs(monkeypatch)

    def work(designs=(NOISY,), samples=20, **options):
        tunings.clear(), runs.clear()
        bs.sweep(**problem(samples, designs=[bs.Float(), *designs]), store=tmp_path, **options)
        return len(tunings), len([run for run in runs if run[2] - run[1] == 10])

    assert work() == (0, 4)
    assert work(tune=True) == (1, 2)
    assert work(tune=True) == work() == (0, 0)
    assert work(tune=True, samples=30) == (1, 2)
    assert work(tune=True, seeds=3) == (1, 4)
    # Tuned for its own seed, it is not the second seed of the other.
    assert work([replace(NOISY, inputs=bs.Philox(2))], tune=True) == (1, 2)
    monkeypatch.setattr(_tune, "VERSION", _tune.VERSION + 1)
    assert work(tune=True) == (1, 2)


def test_the_key_is_the_documented_one(tmp_path):
    given = problem(designs=[NOISY])
    bs.sweep(**given, store=tmp_path, tune=True, seeds=[1])
    setting = {name: given[name] for name in ("network", "calibration")}
    setting |= {"numerics_version": bs._core.numerics_version, "ranges": {}, "input_spikes": None}
    key = {
        "setting": digest(setting),
        "design": replace(NOISY, inputs=bs.Philox(2)),
        "tune": {"version": _tune.VERSION, "design": NOISY},
    }
    assert (tmp_path / digest(key)).is_dir()
    assert json.loads((tmp_path / "bitspike-sweep.json").read_text())["version"] == 2


def test_a_design_that_cannot_be_tuned_fails_alone(tunings):
    designs = [replace(NOISY, layers={"dense9": bs.Float()}), bs.Fixed(2)]
    with pytest.warns(UserWarning, match="2 of 3 designs failed.*while tuning.*dense9"):
        table = bs.sweep(**problem(designs=designs), tune=True, seeds=2)
    assert table["seeds"].tolist() == [0, 0, 1] and tunings == designs


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"calibration": None}, "tune needs calibration"),
        ({"range_rule": "max"}, "cannot go with range_rule='max'"),
        ({"designs": [bs.Float(), other_simulator(NOISY)]}, "nothing to tune"),
        ({"tune": "yes"}, "tune must be True or False"),
    ],
)
def test_refusals(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bs.sweep(**problem(tune=True) | change)


@pytest.fixture
def lines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sweep = save_files('[[design]]\narithmetic = "fixed"\nbits = 2')
    return {"sweep": sweep, "run": sweep.replace("sweep", "run").replace("designs.toml", "")}


def test_the_commands(lines, capsys):
    given = problem()
    simulator = tuned(given, bs.Fixed(2))
    result = simulator.run(given["inputs"], given["labels"])
    options = "--bits 2 --tune --outputs out.npy --trace t.h5 --record-all"
    assert main(f"{lines['run']} {options}".split()) == 0
    assert np.array_equal(np.load("out.npy"), result.outputs) and bs.verify("t.h5").ok
    said = [line for line in capsys.readouterr().out.splitlines() if line.startswith("tuned: ")]
    assert said == [f"tuned: {change}" for change in simulator.changes] != []
    assert main(f"{lines['sweep']} --tune --table t.csv".split()) == 0
    assert pd.read_csv("t.csv")["correct"].tolist() == [result.correct]


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("run", "--tune", "--tune needs --length or --bits"),
        ("run", "--tune --bits 4 --range-rule max", "cannot go with --range-rule"),
        ("sweep", "--tune --range-rule least_error", "cannot go with --range-rule"),
    ],
)
def test_refusals_of_the_commands(lines, capsys, command, options, message):
    assert main(f"{lines[command]} {options}".split()) == 2
    assert message in capsys.readouterr().err
