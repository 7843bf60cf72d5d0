import numpy as np
import pytest

import bitspike as bs
from deep_networks import count_layers, deep_network


@pytest.fixture
def task(rng):
    """A network, and samples whose labels are its own predictions in float."""
    layers = [bs.DenseLayer(rng.normal(size=(24, 16))), bs.ReluLayer()]
    net = bs.Network([*layers, bs.DenseLayer(rng.normal(size=(4, 24)))], input_shape=(16,))
    x = rng.normal(size=(1200, 16))
    return net, x, bs.Simulator(net, bs.Float()).run(x).predictions


def search(sim, x, y, **options):
    half = len(x) // 2
    checks = {"check_inputs": x[half:], "check_labels": y[half:]}
    return bs.find_lengths(sim, x[:half], y[:half], **(checks | options))


def test_the_lengths_are_short_and_the_accuracies_true(task, rng):
    net, x, y = task
    sim = bs.Simulator(net, bs.Stochastic(4096), x[:600])
    # So many that the check's own error is small beside the margin that the search leaves.
    others = rng.normal(size=(6000, 16))
    labels = bs.Simulator(net, bs.Float()).run(others).predictions
    found = search(sim, x, y, loss=0.05, check_inputs=others, check_labels=labels)
    built = bs.Simulator(net, found.design, ranges=sim.ranges)
    assert found.accuracy == built.run(x[:600], y[:600]).accuracy >= 0.95
    assert found.check_accuracy == built.run(others, labels).accuracy >= 0.95
    assert found.float_accuracy == found.check_float_accuracy == 1
    assert found.ok and "FAILED" not in str(found)
    first, second = found.lengths.values()
    assert found.work == (384 * first + 96 * second) / (480 * 4096) < 0.2
    for name, length in found.lengths.items():
        layers = {**found.design.layers, name: bs.Stochastic(length // 4)}
        shorter = bs.Simulator(net, bs.Stochastic(4096, layers=layers), ranges=sim.ranges)
        assert shorter.run(x[:600], y[:600]).accuracy < 0.95


def test_a_failed_check_is_reported_and_does_not_steer_the_search():
    net = bs.Network([bs.DenseLayer(np.eye(2))], input_shape=(2,))
    sim = bs.Simulator(net, bs.Stochastic(256), ranges={"dense1": 1})
    easy, close = np.eye(2), [[0.6, 0.55], [0.55, 0.6]]
    found = bs.find_lengths(sim, easy, [0, 1], check_inputs=close, check_labels=[0, 1], loss=0)
    assert (found.lengths, found.accuracy, found.check_accuracy) == ({"dense1": 1}, 1, 0.5)
    assert not found.ok
    assert "held out: 50.00% against 100.00% in float, FAILED" in str(found)


def test_a_start_that_is_too_short_fails(task):
    net, x, y = task
    found = search(bs.Simulator(net, bs.Stochastic(4), x), x, y)
    assert found.work == 1 and not found.ok and str(found).count("FAILED") == 2


def test_other_layers_and_options_stay(task):
    net, x, y = task
    design = bs.Stochastic(1024, inputs=bs.Philox(3), layers={"dense1": bs.Fixed(12)})
    found = search(bs.Simulator(net, design, x), x, y, loss=0.3)
    shorter = bs.Stochastic(found.lengths["dense2"], inputs=bs.Philox(3))
    assert found.design.layers == {"dense1": bs.Fixed(12), "dense2": shorter}


def test_a_preset_is_made_anew_for_each_length(task):
    net, x, y = task
    with pytest.warns(UserWarning, match="clipped"):
        sim = bs.Simulator(net, bs.Stochastic.geo(64), x)
    found = search(sim, x, y, loss=0.99, design_at=bs.Stochastic.geo)
    assert found.design.layers == dict.fromkeys(["dense1", "dense2"], bs.Stochastic.geo(8))


def test_streaming_layers_share_a_length(task):
    net, x, y = task
    sim = bs.Simulator(net, bs.Stochastic(512, streaming=True), x)
    found = search(sim, x[:100], y[:100], loss=0.3)
    assert found.design == bs.Stochastic(found.lengths["dense1"], streaming=True) != sim.design


def test_bad_arguments_are_refused(task):
    net, x, y = task
    sim = bs.Simulator(net, bs.Stochastic(64), x)
    for options, message in [
        ({"loss": 1}, "loss is a fraction"),
        ({"loss": np.nan}, "loss is a fraction"),
        ({"check_inputs": x[:600].copy()}, "check_inputs must be other samples"),
        ({"check_inputs": x[:0]}, "check_inputs must hold at least one sample"),
        ({"check_labels": y}, r"check_labels must have shape \(600,\), not \(1200,\)"),
        ({"design_at": lambda _: bs.Stochastic(64)}, r"design_at\(32\) must be .* of that length"),
    ]:
        with pytest.raises(ValueError, match=message):
            search(sim, x, y, **options)
    with pytest.raises(ValueError, match="no stochastic layer"):
        search(bs.Simulator(net, bs.Fixed(8), x), x, y)


def test_the_work_grows_as_the_layers_do(rng, monkeypatch):
    work, x = count_layers(monkeypatch), rng.normal(size=(100, 4))
    totals = []
    for depth in (4, 40):
        net = deep_network(depth, rng)
        y = bs.Simulator(net, bs.Float()).run(x).predictions
        sim = bs.Simulator(net, bs.Stochastic(256), x)
        work.clear()
        assert search(sim, x, y, loss=0.3).work < 0.7
        totals.append(sum(work))
    assert totals[1] < 12 * totals[0]


def test_a_delicate_layer_does_not_hold_back_the_others(rng):
    """The range of the fifth is so wide that it needs a longer stream."""
    net, x = deep_network(20, rng), rng.normal(size=(400, 4))
    y = bs.Simulator(net, bs.Float()).run(x).predictions
    ranges = dict.fromkeys(net.names, 4) | {"dense5": 100}
    found = search(bs.Simulator(net, bs.Stochastic(2048), ranges=ranges), x, y, loss=0.1)
    assert found.lengths.pop("dense5") >= 4 * np.median([*found.lengths.values()])
    assert found.work < 0.2


def test_levels_keep_their_meaning_at_every_length(rng):
    w, bias, x = rng.integers(-256, 257, (3, 8)), [1, 0, -1], rng.integers(0, 257, (400, 8))
    y = (x / 256 @ w.T / 256 + bias).argmax(1)
    levels = dict.fromkeys(["input_levels", "weight_levels"], bs.Levels(scale="levels"))
    net = bs.Network([bs.DenseLayer(w, bias)], (8,))
    found = search(bs.Simulator(net, bs.Stochastic(256, **levels)), x, y, loss=0.2)
    assert found.float_accuracy == found.check_float_accuracy == 1
    assert found.lengths["dense1"] < 256
    assert bs.Simulator(net, found.design).run(x[:200], y[:200]).accuracy == found.accuracy >= 0.8


def test_ranges_can_be_chosen_anew_for_each_design(task):
    net, x, y = task
    sim = bs.Simulator(net, bs.Stochastic(1024), x[:100])
    assert search(sim, x, y, loss=0.2).ranges == sim.ranges
    found = search(sim, x, y, loss=0.2, calibration=iter([x[:100]]))
    built = bs.Simulator(net, found.design, x[:100])
    assert found.ranges == built.ranges != sim.ranges
    assert found.check_accuracy == built.run(x[600:], y[600:]).accuracy
