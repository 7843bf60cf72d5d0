import gc
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import bitspike as bs
from bitspike._support.progress import progress_bar
from bitspike._sweep import samples as held_samples
from sweep_support import DESIGNS, SAMPLES, expected_counts, problem, spread, watch_runs, whole_runs


@pytest.mark.parametrize("block_size", [1, 7, SAMPLES, 1000])
def test_the_counts_are_those_of_one_run_whatever_the_blocks(block_size):
    given = problem(block_size=block_size)
    expected = expected_counts(given)
    assert len(set(expected)) > 3
    table = bs.sweep(**given)
    assert table["correct"].tolist() == expected
    assert table["samples"].tolist() == [SAMPLES] * len(DESIGNS)
    assert table["accuracy"].tolist() == [count / SAMPLES for count in expected]
    assert (table["seconds"] > 0).all()
    assert table["error"].isna().all()


def test_batches_are_gathered():
    given = problem()
    inputs, labels, calibration = given["inputs"], given["labels"], given["calibration"]
    pairs = [(inputs[at : at + 8], labels[at : at + 8]) for at in range(0, SAMPLES, 8)]
    for change in [
        {"inputs": iter(pairs), "labels": None, "calibration": iter(np.split(calibration, 2))},
        {"inputs": (batch for batch, _ in pairs)},
    ]:
        assert bs.sweep(**given | change)["correct"].tolist() == expected_counts(given)
    with pytest.raises(ValueError, match="needs labels once"):
        bs.sweep(**given | {"inputs": pairs})


def test_every_device_gives_the_same_counts(device):
    given = problem(designs=DESIGNS[:3], device=device, block_size=30)
    assert bs.sweep(**given)["correct"].tolist() == expected_counts(given)


@pytest.mark.parametrize("kind", ["currents", "counts", "trains"])
def test_spiking_networks(kind, rng):
    layers = [bs.DenseLayer(spread(6, 7, step=37)), bs.LifLayer(decay=0.9)]
    spikes = rng.random((SAMPLES, 9, 7)) < 0.5
    given = problem(
        network=bs.Network(layers, input_shape=(7,)),
        designs=[bs.Float(), bs.Fixed(3), bs.Stochastic(16, weights=bs.Philox(2))],
        inputs=bs.Streams.from_bits(spikes.swapaxes(1, 2)) if kind == "trains" else spikes,
        calibration=spikes[:5] if kind == "currents" else None,
        input_spikes=None if kind == "currents" else 1,
    )
    assert bs.sweep(**given)["correct"].tolist() == expected_counts(given)


def test_designs_that_take_different_ranges():
    unscaled = bs.Stochastic.ugemm(16)
    designs = [bs.Fixed(4, layers={"dense1": unscaled}), bs.Fixed(4), unscaled, bs.Fixed(5)]
    given = problem(designs=[*designs, bs.Stochastic(64, streaming=True)])
    assert bs.sweep(**given)["correct"].tolist() == expected_counts(given)
    narrow = problem(designs=DESIGNS[1:], ranges={"dense2": 0.1})
    assert expected_counts(narrow) != expected_counts(problem(designs=DESIGNS[1:]))
    assert bs.sweep(**narrow)["correct"].tolist() == expected_counts(narrow)


def test_each_design_gets_its_own_ranges_under_either_rule(rng):
    calibration = rng.exponential(0.2, (300, 7))
    given = problem(
        300, designs=[bs.Fixed(8), bs.Fixed(3), bs.Stochastic(8)], calibration=calibration
    )
    rules = [given, given | {"range_rule": "max"}]
    assert [bs.sweep(**own)["correct"].tolist() for own in rules] == [*map(expected_counts, rules)]
    assert expected_counts(rules[0]) != expected_counts(rules[1])


def test_a_number_in_an_array_makes_the_same_design(tmp_path, monkeypatch):
    class Tensor:
        shape = ()
        item = __index__ = lambda self: 8

    table = bs.sweep(**problem(designs=[bs.Stochastic(8)]), store=tmp_path)
    runs = watch_runs(monkeypatch)
    for length in (np.array(8), Tensor()):
        assert bs.sweep(**problem(designs=[bs.Stochastic(length)]), store=tmp_path).equals(
            bs.sweep(**problem(designs=[bs.Stochastic(8)]), store=tmp_path)
        )
    assert table["design"][0] == "Stochastic(length=8)"
    assert not runs


def test_top_k_breaks_ties_as_predictions_do():
    given = problem(top_k=[1, 2, 6])
    table = bs.sweep(**given)
    orders = [np.argsort(-run.outputs, axis=1, kind="stable") for run in whole_runs(given)]
    for k in given["top_k"]:
        expected = [(order[:, :k] == given["labels"][:, None]).sum() for order in orders]
        assert table[f"top_{k}_correct"].tolist() == expected
        assert table[f"top_{k}_accuracy"].tolist() == [count / SAMPLES for count in expected]


def test_outputs_that_are_not_finite_count_as_in_a_run():
    values = [np.nan, np.inf, -np.inf, 0.0, 1e-45]
    inputs = np.array([[a, b, c] for a in values for b in values for c in values])
    network = bs.Network([bs.FlattenLayer()], input_shape=(3,))
    predictions = bs.Simulator(network, bs.Float(), device="cpu").run(inputs).predictions
    table = bs.sweep(network, [bs.Float()], inputs, predictions.clip(0), device="cpu")
    assert (table["correct"][0], table["nan_samples"][0]) == (len(inputs) - 1, 1)


@pytest.mark.parametrize(("correct", "samples"), [(0, 1), (1, 1), (0, 9), (3, 10), (997, 1000)])
def test_the_interval_is_scipys(correct, samples):
    network = bs.Network([bs.FlattenLayer()], input_shape=(2,))
    labels = np.arange(samples) < correct
    row = bs.sweep(network, [bs.Float()], [[0, 1]] * samples, labels, device="cpu").iloc[0]
    interval = binomtest(correct, samples).proportion_ci(0.95, "wilson")
    assert (row.accuracy_low, row.accuracy_high) == pytest.approx(interval, abs=1e-12)
    assert 0 <= row.accuracy_low <= row.accuracy <= row.accuracy_high <= 1


@pytest.mark.filterwarnings("ignore:.*correlated streams")
def test_a_column_for_each_parameter():
    streams = bs.Simulator(**_stochastic(8)).weight_streams("dense2")
    own = bs.Stochastic(8, weights=streams, inputs=bs.Table(range(16)), adder="or")
    table = bs.sweep(**problem(designs=[*DESIGNS, bs.Float(layers={"dense2": own})]))

    def column(name):
        return [None if pd.isna(value) else value for value in table[name]]

    assert column("design")[:4] == [
        "Float()",
        "Fixed(bits=3)",
        "Stochastic(length=4, inputs=Philox(seed=1, bits=16), weights=Philox(seed=2, bits=16))",
        "Stochastic(length=16, faults=Faults(flip=0.1), layers={'dense2': Fixed(bits=4)})",
    ]
    assert column("arithmetic") == ["float", "fixed", *["stochastic"] * 3, "float"]
    assert column("length") == [None, None, 4, 16, 24, None]
    assert column("bits") == [None, 3, None, None, None, None]
    assert column("inputs")[3:5] == ["auto", "Sobol(dimension=1, delay=5, restart=False)"]
    assert column("inputs.restart") == [None, None, None, None, False, None]
    assert column("state_bits") == [None] * 6
    assert column("adder") == [None, None, "Exact()", "Exact()", "Or(group=2)", None]
    assert column("adder.group") == [None, None, None, None, 2, None]
    assert column("faults.flip") == [None, None, None, 0.1, None, None]
    assert column("layers.dense2.bits") == [None, None, None, 4, None, None]
    assert column("layers.dense2.adder")[-1] == "Or()"
    assert column("layers.dense2.weights")[-1].startswith("<Streams ")
    assert column("layers.dense2.inputs.numbers")[-1].startswith("<16 numbers ")


def _stochastic(length):
    given = problem()
    return {"design": bs.Stochastic(length), "device": "cpu"} | {
        name: given[name] for name in ("network", "calibration")
    }


def test_no_designs_give_an_empty_table():
    table = bs.sweep(**problem(designs=iter([])))
    assert table.empty
    assert {"design", "correct", "accuracy_low", "error"} < set(table.columns)


def test_a_design_that_fails_is_reported_and_the_others_finish():
    given = problem(designs=[DESIGNS[1], bs.Fixed(layers={"dense9": bs.Float()}), DESIGNS[2]])
    with pytest.warns(UserWarning, match="1 of 3 designs failed.*dense9") as warned:
        table = bs.sweep(**given)
    assert warned[0].filename == __file__
    assert table["correct"][[0, 2]].tolist() == expected_counts(problem(designs=DESIGNS[1:3]))
    assert table["error"].isna().tolist() == [True, False, True]
    assert table.loc[1, ["correct", "accuracy", "accuracy_low", "seconds"]].isna().all()


def test_a_design_stops_at_the_block_that_fails(monkeypatch):
    given = problem(designs=DESIGNS[:2])
    given["inputs"][25, 0] = np.nan
    runs = watch_runs(monkeypatch)
    with pytest.warns(UserWarning, match="block of samples 20 to 29.*NaN"):
        table = bs.sweep(**given)
    assert table["correct"].isna().tolist() == [False, True]
    assert [first for design, first, _ in runs if design == DESIGNS[1]] == [0, 10, 20]


def test_a_simulators_warning_is_given_once_and_fails_nothing():
    designs = [bs.Stochastic.ugemm(length) for length in (8, 16)]
    large = bs.Network([bs.DenseLayer(3 * spread(6, 7, step=91))], input_shape=(7,))
    with pytest.warns(UserWarning) as direct:
        bs.Simulator(large, designs[0], device="cpu")
    with pytest.warns(UserWarning) as warned:
        table = bs.sweep(**problem(network=large, designs=designs[:1] * 2))
    assert [str(each.message).partition(" and 1 more: ")[2] for each in warned] == [
        str(each.message) for each in direct
    ]
    assert table["error"].isna().all()


def test_a_warning_of_the_runs_is_given_once():
    given = problem(designs=DESIGNS[1:3])
    with pytest.warns(UserWarning) as direct:
        whole_runs(given := given | {"calibration": 1000 * given["calibration"]})
    with pytest.warns(UserWarning) as warned:
        bs.sweep(**given)
    assert len(warned) == len({str(each.message) for each in direct})
    assert str(warned[0].message).endswith(str(direct[0].message))


def test_one_calibration_one_simulator_a_design_and_few_alive(monkeypatch):
    given = problem(designs=[bs.Stochastic(length) for length in range(1, 41)])
    alive, most, calibrations = weakref.WeakSet(), [], []
    build, bar = bs.Simulator.__init__, progress_bar

    def counted(self, *arguments, **options):
        alive.add(self)
        most.append(len(alive))
        build(self, *arguments, **options)

    class Calibrations:
        def __enter__(self):
            return lambda _done: calibrations.append(len(most))

        def __exit__(self, *_):
            pass

    def watched(title, *arguments):
        return Calibrations() if title == "calibrating" else bar(title, *arguments)

    monkeypatch.setattr(bs.Simulator, "__init__", counted)
    monkeypatch.setattr("bitspike._run.simulator.progress_bar", watched)
    bs.sweep(**given)
    gc.collect()
    assert len(most) == 1 + 40  # The first checks the arguments.
    assert max(most) <= 3
    assert len(set(calibrations)) == 1
    assert not alive


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"network": "model.onnx"}, "network must be a Network"),
        ({"designs": bs.Float()}, "designs must be a list"),
        ({"designs": [bs.Float(), 256]}, r"designs\[1\] must be a design"),
        ({"inputs": np.zeros(7)}, r"shape \(batch, 7\), not \(7,\)"),
        ({"inputs": np.zeros((0, 7)), "labels": []}, "at least one sample"),
        ({"inputs": np.zeros((SAMPLES, 7), complex)}, "real numbers"),
        ({"inputs": bs.Streams.from_bits(np.ones((SAMPLES, 7, 4)))}, "only as spike trains"),
        ({"labels": None}, "needs labels"),
        ({"labels": [1, 2]}, r"labels of shape \(53,\), not \(2,\)"),
        ({"labels": [0] * 52 + [6]}, "from 0 to 5, but the one in row 52 is 6"),
        ({"labels": [0.5] * 53}, "whole class numbers"),
        ({"calibration": np.zeros((3, 8))}, "calibration must have shape"),
        ({"ranges": {"dense3": 1}}, "no layer 'dense3', only dense1"),
        ({"ranges": {"dense1": -1}}, "must be positive and finite, not -1"),
        ({"range_rule": "widest"}, "range_rule must be .*least_error"),
        ({"input_spikes": -1}, "input_spikes"),
        ({"top_k": 7}, "from 1 to the 6 classes, not 7"),
        ({"top_k": 0}, "from 1 to the 6 classes, not 0"),
        ({"block_size": 0}, "at least 1"),
        ({"device": "abacus"}, "abacus"),
        ({"executor": "threads"}, "executor must be None or a dask.distributed.Client"),
    ],
)
def test_what_is_wrong_for_all_designs_raises_before_anything_is_made(change, message, tmp_path):
    with pytest.raises((ValueError, TypeError), match=message):
        bs.sweep(**problem(**change), store=tmp_path / "store")
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize("block_size", [7, SAMPLES])
def test_clipping_and_overflows_are_those_of_one_run(block_size):
    designs = [bs.Float(), bs.Fixed(8), bs.Fixed(8, accumulator_bits=14)]
    given = problem(designs=designs, ranges={"dense1": 0.5, "dense2": 9}, block_size=block_size)
    table = bs.sweep(**given)
    half = np.mean(np.abs(given["inputs"]) * 254 >= 127.5)
    assert table["clipped"].tolist() == [0, half, half] and 0.4 < half < 0.6
    overflows = sum(whole_runs(given)[2].overflows.values())
    assert table["overflows"].tolist() == [0, 0, overflows] and overflows > 0


def test_a_sample_without_a_number_is_never_right(tmp_path):
    given = problem(designs=[bs.Float()], labels=[0] * SAMPLES, top_k=6, store=tmp_path)
    given["inputs"][3:, 2] = np.nan
    for _ in range(2):
        row = bs.sweep(**given).iloc[0]
        assert (row.nan_samples, row.top_6_correct) == (SAMPLES - 3, 3)
        assert row.correct == expected_counts(given)[0] <= 3


def test_batches_of_several_dtypes_and_in_the_same_memory():
    def loader():
        for dtype in (np.int8, np.float64, np.int8):
            batch = np.empty((6, 7), dtype)
            for _ in range(3):
                batch[:] = next(pieces)
                yield batch
            yield batch[:0]

    given = problem(54)
    given["inputs"] = np.rint(given["inputs"])
    pieces = iter(np.split(given["inputs"], 9))
    assert bs.sweep(**given | {"inputs": loader()})["correct"].tolist() == expected_counts(given)


@pytest.mark.parametrize("form", [lambda view: view, lambda view: iter(np.split(view, 4))])
def test_repeated_steps_are_never_all_in_memory(form, tmp_path, monkeypatch):
    monkeypatch.setattr(held_samples, "_MOST_CONVERTED", 30_000)
    network = bs.Network([bs.DenseLayer(spread(3, 100, step=37)), bs.LifLayer()], (100,))
    view = np.broadcast_to(spread(200, 100, step=11)[:, None], (200, 100, 100))
    given = {"network": network, "designs": [bs.Fixed(4)], "labels": np.arange(200) % 3}
    whole = given | {"inputs": view.copy(), "calibration": view.copy()}
    bs.sweep(**whole, store=tmp_path / "whole")
    lazy = given | {"inputs": form(view), "calibration": form(view)}
    tracemalloc.start()
    table = bs.sweep(**lazy, store=tmp_path / "lazy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < view.nbytes / 4
    assert table["correct"].tolist() == expected_counts(whole)
    names = [{file.name for file in (tmp_path / own).rglob("*")} for own in ("whole", "lazy")]
    assert names[0] == names[1]
