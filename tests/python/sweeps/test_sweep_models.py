"""Entries that bring their own network, and labels."""

import subprocess
import sys

import numpy as np
import pytest

import bitspike as bs
from sweep_support import DESIGNS, expected_counts, other_simulator, problem, spread, watch_runs


class Trained:
    def __init__(self, simulator):
        self.built, self.devices = simulator, []

    def simulator(self, device="auto"):
        self.devices.append(device)
        return self.built

    def __iter__(self):
        raise AssertionError("a model is one entry, even if it is a sequence of layers")


class Plain:
    def simulator(self):
        return other_simulator(bs.Fixed(5), step=17)


def correct(simulator, given):
    return simulator.run(given["inputs"], given["labels"]).correct


def test_simulators_and_trained_models_beside_designs():
    own = [other_simulator(DESIGNS[2]), other_simulator(bs.Fixed(3), ranges={"first": 0.2})]
    trained = Trained(own[1])
    given = problem(designs=[own[0], DESIGNS[2], trained, Plain()], ranges={"dense1": 0.5})
    table = bs.sweep(**given)
    [plain] = expected_counts(given | {"designs": [DESIGNS[2]]})
    first, second, third = (correct(each, given) for each in [*own, Plain().simulator()])
    assert table["correct"].tolist() == [first, plain, second, third]
    assert table["design"][0] == table["design"][1]
    assert table["model"].isna().tolist() == [False, True, False, False]
    assert table["model"].nunique() == 3 and "seeds" not in table
    assert table["clipped"][2] > 0.5 and trained.devices == ["cpu"]


def test_a_simulator_brings_its_input_spikes():
    network = bs.Network([bs.DenseLayer(spread(6, 7, step=37)), bs.LifLayer()], input_shape=(7,))
    simulator = bs.Simulator(network, bs.Fixed(4), device="cpu", input_spikes=3)
    inputs = np.rint(3 * abs(spread(53, 4, 7, step=11)))
    given = problem(network=None, designs=[simulator], inputs=inputs, calibration=None)
    assert bs.sweep(**given)["correct"].tolist() == [correct(simulator, given)]


def test_the_store_follows_a_simulators_content(tmp_path, monkeypatch):
    runs = watch_runs(monkeypatch)

    def runs_again(simulator, **changes):
        runs.clear()
        given = problem(**{"network": None, "calibration": None} | changes)
        table = bs.sweep(
            **given | {"designs": [simulator, *changes.get("designs", [])]}, store=tmp_path
        )
        assert table["correct"][0] == correct(simulator, given)
        return any(design == simulator.design for design, *_ in runs)

    assert runs_again(other_simulator(bs.Fixed(3)))
    assert not runs_again(other_simulator(bs.Fixed(3)))
    beside = problem(designs=[bs.Fixed(6)], range_rule="max")
    assert not runs_again(other_simulator(bs.Fixed(3)), **beside)
    assert runs_again(other_simulator(bs.Fixed(3), step=17))
    assert runs_again(other_simulator(bs.Fixed(3), ranges={"first": 0.2}))
    assert runs_again(other_simulator(bs.Fixed(4)))


def test_labels():
    own = other_simulator(bs.Fixed(3))
    given = problem(designs={"=a": DESIGNS[0], "b": iter(DESIGNS[1:3]), "$c$": Trained(own)})
    table = bs.sweep(**given)
    assert list(table.columns[:2]) == ["label", "design"]
    assert table["label"].tolist() == ["=a", "b", "b", "$c$"]
    plain = expected_counts(problem(designs=DESIGNS[:3]))
    assert table["correct"].tolist() == [*plain, correct(own, given)]
    assert "<b>" not in bs.sweep(**problem(designs={"<b>": bs.Float()}))._repr_html_()


def test_a_failure_is_named_by_its_label():
    with pytest.warns(UserWarning, match="1 of 1 designs failed.* under 'mine'"):
        bs.sweep(**problem(designs={"mine": bs.Fixed(layers={"dense9": bs.Float()})}))


def test_options_that_no_entry_uses_are_named():
    given = problem(network=None, designs=[other_simulator(bs.Fixed(3))], range_rule="max")
    with pytest.warns(UserWarning, match="no use for calibration or range_rule") as warned:
        bs.sweep(**given)
    assert warned[0].filename == __file__


def in_float(*layers, inputs=7):
    return bs.Simulator(bs.Network(layers, input_shape=(inputs,)), bs.Float(), device="cpu")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"network": None}, r"designs\[0\] is only a design, so it needs a network"),
        ({"network": None, "designs": []}, "needs a network"),
        ({"designs": Trained(None)}, "designs must be a list"),
        ({"designs": [Trained(None)]}, r"designs\[0\].simulator\(\) must be a Simulator"),
        ({"designs": [Plain]}, r"designs\[0\] must be a design"),
        ({"designs": [in_float(bs.ReluLayer(), inputs=6)]}, r"takes \(6,\) and has 6 classes"),
        ({"designs": [in_float(bs.ReluLayer())]}, "has 7 classes, and the first .* 6 classes"),
        ({"designs": [in_float(bs.DenseLayer(np.ones((6, 7))), bs.LifLayer())]}, "at each step"),
        ({"designs": {4: bs.Float()}}, "a label in designs must be a string"),
        ({"designs": {" ": bs.Float()}}, "one line of text, and not empty"),
        ({"designs": {"a\n=1": bs.Float()}}, "one line of text"),
        ({"designs": {"a": []}}, r"designs\['a'\] is empty"),
        ({"designs": {"a": [bs.Float(), 8]}}, r"designs\['a'\]\[1\] must be a design"),
        ({"designs": {"a": {"b": bs.Float()}}}, r"designs\['a'\] must be a design"),
    ],
)
def test_refusals(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bs.sweep(**problem(**change))


def test_torch_is_not_imported():
    code = (
        "import sys, types, bitspike as bs\n"
        "built = bs.Simulator(bs.Network([bs.ReluLayer()], (2,)), bs.Float(), device='cpu')\n"
        "bs.sweep(None, [types.SimpleNamespace(simulator=lambda: built)], [[0, 1]], [1])\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
