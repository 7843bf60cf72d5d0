from dataclasses import replace

import numpy as np
import pytest

import bitspike as bs
from sweep_support import (
    SAMPLES,
    expected_counts,
    other_simulator,
    problem,
    spread,
    watch_runs,
    whole_runs,
)

SEEDED = {
    "philox": lambda k: bs.Stochastic(4, inputs=bs.Philox(1 + k), weights=bs.Philox(7 + k)),
    "last seed": lambda k: bs.Stochastic(4, inputs=bs.Philox((2**32 - 1 + k) % 2**32)),
    "lfsr": lambda k: bs.Stochastic(8, inputs=bs.Lfsr(4, (14 + k) % 16)),
    "plain lfsr": lambda k: bs.Stochastic(8, weights=bs.Lfsr(4, [14, 15, 1][k], with_zero=False)),
    "lfsr seeds": lambda k: bs.Stochastic(
        8, layers={"dense1": bs.Stochastic(8, inputs=bs.Lfsr(5, seeds=3 * np.arange(7) + k))}
    ),
    "select": lambda k: bs.Stochastic(32, adder=bs.adders.Mux(bs.Philox(3 + k))),
    "faults": lambda k: bs.Fixed(4, faults=bs.Faults(0.1, seed=k)),
    "layer": lambda k: bs.Float(layers={"dense2": bs.Fixed(faults=bs.Faults(0, 0.2, seed=5 + k))}),
}
PHILOX = SEEDED["philox"]
UNSEEDED = [
    bs.Float(),
    bs.Stochastic(8, adder="or"),
    bs.Stochastic(8, adder="mux"),
    bs.Stochastic.geo(32),
    bs.Fixed(4, faults=bs.Faults(0)),
    bs.Fixed(4, faults=bs.Faults(0.5, stuck_at_0=1)),
    replace(PHILOX(0), layers={"dense1": bs.Fixed(), "dense2": bs.Fixed()}),
]


def assert_spread(rows, accuracies, name="accuracy"):
    assert (rows["seeds"] == len(accuracies)).all() and rows["group"].nunique() == 1
    assert np.allclose(rows[f"{name}_mean"], np.mean(accuracies))
    assert np.allclose(rows[f"{name}_std"], np.std(accuracies, ddof=1))


@pytest.mark.parametrize("design", SEEDED.values(), ids=SEEDED)
def test_each_seed_is_a_plain_run(design):
    table = bs.sweep(**problem(designs=[design(0)]), seeds=3, top_k=2)
    spelt_out = problem(designs=[design(k) for k in range(3)])
    results = whole_runs(spelt_out)
    assert table["seed"].tolist() == [0, 1, 2]
    assert table["correct"].tolist() == [result.correct for result in results]
    assert_spread(table, [result.accuracy for result in results])
    assert_spread(table, table["top_2_accuracy"], "top_2_accuracy")
    same = bs.sweep(**spelt_out, top_k=2)
    assert same.drop(columns="seconds").equals(table.drop(columns=["seconds", "seed"]))


@pytest.mark.filterwarnings("ignore:.*has no use for")
def test_designs_with_nothing_seeded_run_once_and_have_no_spread():
    table = bs.sweep(**problem(designs=[*UNSEEDED, PHILOX(0)]), seeds=2)
    once = table[:-2]
    assert once["correct"].tolist() == expected_counts(problem(designs=UNSEEDED))
    assert once["seed"].isna().all() and once["accuracy_std"].isna().all()
    assert (once["seeds"] == 1).all() and once["accuracy_mean"].equals(once["accuracy"])
    assert table["group"].tolist() == [*range(8), 7]


def test_seeds_that_act_on_nothing_and_repeats_make_no_group():
    idle = [bs.Fixed(4, faults=bs.Faults(0, seed=seed)) for seed in (1, 2)]
    table = bs.sweep(**problem(designs=[*idle, PHILOX(0), PHILOX(0)]))
    assert not {"label", "model", "tuned", "seed", "group", "seeds"} & set(table.columns)


@pytest.mark.parametrize("most", [1, 3])
def test_spikes_take_no_numbers_from_the_inputs_generator(most):
    network = bs.Network([bs.DenseLayer(spread(6, 7, step=37)), bs.LifLayer()], input_shape=(7,))
    idle = [bs.Stochastic(4, inputs=bs.Philox(seed)) for seed in (1, 2)]
    inputs = np.rint(most * abs(spread(SAMPLES, 4, 7, step=11)))
    given = problem(network=network, inputs=inputs, calibration=None, input_spikes=most)
    with pytest.warns(UserWarning, match="has no use for inputs"):
        table = bs.sweep(**given | {"designs": [*idle, PHILOX(0)]}, seeds=2)
    assert table["seeds"].tolist() == [1, 1, 2, 2]


def test_a_list_of_seeds_and_runs_that_repeat():
    table = bs.sweep(**problem(designs=[PHILOX(0), PHILOX(3)]), seeds=np.array([5, 2]))
    counts = expected_counts(problem(designs=[PHILOX(k) for k in (5, 2, 8, 5)]))
    assert table["correct"].tolist() == counts
    assert_spread(table, np.array(counts[:3]) / SAMPLES)


def test_a_small_register_has_few_seeds():
    with pytest.warns(UserWarning, match="only 4 of the 6 seeds") as warned:
        table = bs.sweep(**problem(designs=[bs.Stochastic(4, inputs=bs.Lfsr(2))]), seeds=6)
    assert table["inputs.seed"].tolist() == [1, 2, 3, 0] and warned[0].filename == __file__


def test_labels_and_models_part_groups():
    own = other_simulator(PHILOX(0))
    given = problem(designs={"a": [PHILOX(0), own], "b": PHILOX(0)})
    table = bs.sweep(**given, seeds=2)
    assert table["group"].tolist() == [0, 0, 1, 1, 2, 2]
    second = bs.Simulator(own.network, PHILOX(1), device="cpu", ranges=own.ranges)
    runs = [each.run(given["inputs"], given["labels"]) for each in (own, second)]
    assert table["correct"][2:4].tolist() == [run.correct for run in runs]


def test_a_failed_seed_is_left_out(monkeypatch):
    counts = expected_counts(problem(designs=[PHILOX(0), PHILOX(2)]))
    run = bs.Simulator.run
    monkeypatch.setattr(
        bs.Simulator,
        "run",
        lambda own, *a, **k: run(own, *a, **k) if own.design != PHILOX(1) else 1 / 0,
    )
    with pytest.warns(UserWarning, match="1 of 3"):
        table = bs.sweep(**problem(designs=[PHILOX(0)]), seeds=3)
    assert_spread(table, np.array(counts) / SAMPLES)


def test_more_seeds_run_only_what_is_new(tmp_path, monkeypatch):
    bs.sweep(**problem(designs=[PHILOX(0), PHILOX(2)]), store=tmp_path)
    runs = watch_runs(monkeypatch)
    bs.sweep(**problem(designs={"a": PHILOX(0)}), seeds=3, store=tmp_path)
    assert {design for design, *_ in runs} == {PHILOX(1)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seeds": 0}, "seeds must be from 1 to 10,000"),
        ({"seeds": True}, "seeds must be an integer"),
        ({"seeds": "3"}, "a seed must be an integer"),
        ({"seeds": []}, "seeds is empty"),
        ({"seeds": [1, 1]}, "1 is there twice"),
        ({"seeds": [-1]}, "a seed must be from 0"),
        ({"seeds": range(10**9)}, "at most 10,000 seeds"),
        ({"seeds": 3, "designs": UNSEEDED}, "no design uses any"),
    ],
)
def test_refusals(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bs.sweep(**problem(**change))
