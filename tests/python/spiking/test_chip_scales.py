"""The scales chosen for a chip leave its state room, and its small filters their weights."""

from dataclasses import replace

import numpy as np
import pytest

import bitspike as bs
from chip_networks import built
from reference import assert_same_bits

LOIHI, XYLO = bs.Fixed.loihi(), bs.Fixed.xylo()
ON_XYLO = {"preset": "rockpool", "max_spikes": 1}


def beside_float(layers, design, spikes, most=1, **options):
    """The design's result, that of Float, and what building warned of."""
    network, last = bs.Network(layers, spikes.shape[2:]), ["lif1"]
    simulator, said = built(
        lambda: bs.Simulator(network, design, device="cpu", input_spikes=most, **options)
    )
    found = built(lambda: simulator.run(spikes, record=last))[0]
    return found, bs.Simulator(network, bs.Float(), device="cpu").run(spikes, record=last), said


def assert_same_current(found, exact):
    current = found.records["lif1"].current * found.state.units["lif1"]["current"]
    wanted = exact.records["lif1"].current
    np.testing.assert_allclose(current, wanted, atol=0.05 * np.abs(wanted).max())


@pytest.mark.parametrize("rate", [0.3, 1])
def test_inhibited_neurons_stay_silent_on_loihi(rng, rate):
    weights = rng.normal(-0.01, 0.05, (16, 784))
    layers = [bs.DenseLayer(weights), bs.LifLayer(0.995, current_decay=0.9)]
    found, exact, said = beside_float(layers, LOIHI, rng.random((2, 100, 784)) < rate)
    assert not said and not found.outputs[:, 20:].any() and not exact.outputs[:, 20:].any()
    assert_same_current(found, exact)


@pytest.mark.parametrize(("design", "inputs", "most"), [(LOIHI, 400, 1), (XYLO, 16, 2)], ids=str)
def test_a_current_holds_all_inputs_at_once(rng, design, inputs, most):
    rule = ON_XYLO | {"current_gain": 0.875} if design == XYLO else {}
    neurons = bs.LifLayer(1 - 2**-7, current_decay=0.875, **rule)
    layers = [bs.DenseLayer(-rng.uniform(0.5, 1, (4, inputs)) / 2), neurons]
    found, exact, said = beside_float(layers, design, np.full((1, 60, inputs), most), most)
    assert not said
    assert_same_current(found, exact)


def test_a_current_holds_what_a_pool_adds_up(rng):
    synapses = bs.ConvLayer(-rng.uniform(0.5, 1, (2, 8, 1, 1)))
    layers = [synapses, bs.SumPoolLayer(4), bs.LifLayer(0.995, current_decay=0.9)]
    found, exact, _ = beside_float(layers, LOIHI, np.ones((1, 60, 8, 4, 4)))
    assert_same_current(found, exact)


@pytest.mark.parametrize(
    ("neurons", "words"),
    [
        (bs.LifLayer(0.9, current_decay=0.99), "its current can reach"),
        (bs.LifLayer(0.99, None), "its voltage can reach"),
    ],
)
def test_a_state_that_no_scale_fits_is_reported(rng, neurons, words):
    layers = [bs.DenseLayer(rng.uniform(0, 1, (2, 784))), neurons]
    assert words in beside_float(layers, LOIHI, np.ones((1, 1, 784)))[2]


@pytest.mark.parametrize(
    ("design", "neurons"),
    [
        (LOIHI, bs.LifLayer(0.99, None, current_decay=0.875)),
        (XYLO, bs.LifLayer(1 - 2**-5, None, current_decay=0.75, current_gain=0.75)),
    ],
    ids=["loihi", "xylo"],
)
def test_an_integrator_does_not_saturate(rng, design, neurons):
    layers = [bs.DenseLayer(np.abs(rng.normal(size=(8, 16)))), neurons]
    found, exact, said = beside_float(layers, design, rng.random((2, 300, 16)) < 0.9)
    assert not said and not any(found.overflows.values())
    np.testing.assert_allclose(found.outputs[:, -1], exact.outputs[:, -1], 0.05)


def test_a_threshold_of_many_weights_leaves_them_their_bits(rng):
    layers = [bs.DenseLayer(rng.uniform(0, 0.04, (4, 784))), bs.LifLayer(0.99, 300)]
    found, exact, said = beside_float(layers, LOIHI, rng.random((2, 200, 784)) < 0.5)
    assert not said and exact.outputs.any()
    np.testing.assert_allclose(found.outputs.sum((0, 1)), exact.outputs.sum((0, 1)), atol=1)


@pytest.mark.parametrize(
    ("design", "neurons"),
    [
        (LOIHI, bs.LifLayer(0.9)),
        (LOIHI, bs.LifLayer(0.9, np.linspace(1, 2, 8), v_leak=0.3, v_reset=-0.2, v_floor=-0.1)),
        (XYLO, bs.LifLayer(0.875, current_decay=0.5, current_gain=0.5, **ON_XYLO)),
    ],
    ids=["loihi", "voltages", "xylo"],
)
def test_small_filters_fire_beside_a_large_one(rng, design, neurons):
    weights = np.abs(rng.normal(size=(8, 16))) * 0.1
    weights[0] *= 300
    spikes = rng.random((8, 200, 16)) < 0.3
    found, exact, said = beside_float([bs.DenseLayer(weights), neurons], design, spikes)
    assert "7 of its 8 filters are too small" in said and "rounding" not in said
    np.testing.assert_allclose(found.outputs.mean((0, 1)), exact.outputs.mean((0, 1)), 0.1, 0.003)


def test_the_filters_that_rounding_spoils_are_reported(rng):
    weights, spikes = np.abs(rng.normal(size=(8, 16))) * 0.1, np.ones((1, 1, 16))
    weights[0] *= 300
    # An integrator's voltage is its output, and cannot be scaled.
    said = beside_float([bs.DenseLayer(weights), bs.LifLayer(0.5, None)], LOIHI, spikes)[2]
    assert "in 7 of 8 filters" in said

    weights[0] = [-30] + [0.03] * 15
    said = beside_float([bs.DenseLayer(weights), bs.LifLayer(0.9)], LOIHI, spikes)[2]
    assert "in 1 of 8 filters, and by 100% in filter 0" in said


@pytest.mark.parametrize("bursts", [False, True], ids=["inputs", "neurons"])
def test_a_chosen_shift_keeps_the_partial_sums_of_xylo_in_its_bits(bursts):
    own = {"current_decay": 0.5, "current_gain": 0.5, "preset": "rockpool"}
    layers = {"first": bs.DenseLayer(np.eye(16) * 0.9), "hidden": bs.LifLayer(0.5, **own)}
    layers = layers if bursts else {}
    layers["last"] = bs.DenseLayer(np.repeat([[0.3, -0.3]], 8, axis=1))
    layers["out"] = bs.LifLayer(1 - 2**-7, max_spikes=1, **own)
    network = bs.Network(layers, (16,))
    simulator, _ = built(lambda: bs.Simulator(network, XYLO, device="cpu", input_spikes=15))
    last = simulator._native.layer("last")
    scale = {each.name: each.values for each in last.memories}
    weights = last.weights.levels * (scale["multiplier"] / 2.0 ** scale["shift"])
    assert 2**13 < weights[weights > 0].sum() * (31 if bursts else 15) < 2**15


def error_of(found, exact):
    counts, wanted = found.outputs.sum(1), exact.outputs.sum(1)
    return np.linalg.norm(counts - wanted) / np.linalg.norm(wanted)


@pytest.mark.parametrize(
    ("design", "neurons"),
    [
        (XYLO, bs.LifLayer(0.9375, 10, current_decay=0.75, **ON_XYLO)),
        (XYLO, bs.LifLayer(0.875, 8, current_decay=0.5, **ON_XYLO)),
        (XYLO, bs.LifLayer(0.88, 4, current_decay=0.5, current_gain=0.5, **ON_XYLO)),
        (XYLO, bs.LifLayer(0.875, 4, current_decay=0.5, current_gain=0.5)),
        (XYLO, bs.LifLayer(0.875, 4)),
        (LOIHI, bs.LifLayer(0.97, 8, current_decay=0.9)),
    ],
    ids=["gain", "whole gain", "decay", "reset", "no current", "loihi"],
)
def test_weights_that_are_whole_by_chance_are_scaled(rng, design, neurons):
    layers = [bs.DenseLayer(rng.integers(-2, 4, (8, 16))), neurons]
    found, exact, said = beside_float(layers, design, rng.random((8, 200, 16)) < 0.1)
    assert "so they are scaled" in said and error_of(found, exact) < 0.04


OWN_NEURONS = [
    (XYLO, bs.LifLayer(0.875, current_decay=0.5, current_gain=0.5, **ON_XYLO)),
    (LOIHI, bs.LifLayer(1 - 2**-5, current_decay=0.875)),
    (LOIHI, bs.LifLayer(0.9375)),
]
WITH_OWN_NEURONS = pytest.mark.parametrize(
    ("design", "neurons"), OWN_NEURONS, ids=["xylo", "loihi", "no current"]
)


def stays(found, design):
    return found.state.units["lif1"]["voltage"] == (1 if design.chip == "xylo" else 1 / 64)


@WITH_OWN_NEURONS
@pytest.mark.parametrize("kind", ["ones", "identity", "ternary", "even", "4 bits"])
def test_small_whole_weights_behave_as_in_float(rng, design, neurons, kind):
    weights, threshold = {
        "ones": (np.ones((8, 16)), 1),
        "identity": (np.eye(16), 1),
        "ternary": (rng.integers(-1, 2, (8, 16)), 1),
        "even": (2 * rng.integers(-2, 4, (8, 16)), 8),
        "4 bits": (rng.integers(-8, 8, (8, 16)), 10),
    }[kind]
    layers = [bs.DenseLayer(weights), replace(neurons, threshold=threshold)]
    found, exact, _ = beside_float(layers, design, rng.random((8, 200, 16)) < 0.1)
    assert error_of(found, exact) < 0.05


@WITH_OWN_NEURONS
def test_small_whole_weights_stay_if_the_design_or_the_network_says_so(
    rng, tmp_path, design, neurons
):
    small, spikes = [bs.DenseLayer(np.eye(16)), neurons], rng.random((2, 20, 16)) < 0.3
    declared = replace(design, weight_levels=bs.Levels(scale="levels"))
    found, _, said = beside_float(small, declared, spikes)
    assert stays(found, design) and not stays(beside_float(small, design, spikes)[0], design)
    assert "scaled" not in said

    for weight, is_for_the_chip in [(9, True), (8, False), (9.5, False)]:
        layers = [*small, bs.DenseLayer(np.full((2, 16), weight)), neurons]
        beside, _, said = beside_float(layers, design, spikes)
        assert stays(beside, design) == is_for_the_chip
        if is_for_the_chip:
            assert_same_bits(beside.records["lif1"].voltage, found.records["lif1"].voltage)

    network = bs.Network(small, 16)
    simulator, _ = built(lambda: bs.Simulator(network, declared, device="cpu", input_spikes=1))
    simulator.run(spikes, record="lif1", trace=tmp_path / "run.h5")
    assert bs.verify(tmp_path / "run.h5", "cpu", progress=False).ok


@pytest.mark.parametrize(
    "layers",
    [
        [bs.DenseLayer([[0.3]]), bs.LifLayer(0.5)],
        [bs.DenseLayer([[127, -3]]), bs.LifLayer(0.5)],
        [bs.DenseLayer([[3]]), bs.LifLayer(0.5, gain=2)],
        [bs.DenseLayer([[0.3]]), bs.ReluLayer(), bs.DenseLayer([[1]]), bs.LifLayer(0.5)],
    ],
    ids=["fraction", "odd", "gain", "alone"],
)
def test_weights_that_are_declared_and_are_not_the_chips_are_refused(layers):
    network = bs.Network(layers, layers[0].weights.shape[1])
    design = replace(LOIHI, weight_levels=bs.Levels(scale="levels"))
    with pytest.raises(ValueError, match=r"weight_levels says .* does not hold them"):
        bs.Simulator(network, design, np.ones((1, 2, *network.input_shape)), input_spikes=1)


def test_a_weight_that_equals_its_threshold_fires_on_what_is_left_of_a_spike():
    spikes = np.zeros((18, 19, 1))
    spikes[:, 0] = spikes[range(18), range(1, 19)] = 1
    for weight in 1, 0.3:
        layers = [bs.DenseLayer([[weight]]), bs.LifLayer(0.5, weight)]
        found, exact, said = beside_float(layers, LOIHI, spikes)
        assert exact.outputs.sum() == 18 and "a weight equals its threshold" in said
        assert_same_bits(found.outputs, exact.outputs)
    assert not beside_float([bs.DenseLayer([[1]]), bs.LifLayer(0.9)], LOIHI, spikes)[2]


def test_a_tie_leaves_room_for_inhibition():
    layers = [bs.DenseLayer([[1] + [-1] * 15]), bs.LifLayer(0.9375)]
    found, exact, _ = beside_float(layers, LOIHI, np.ones((1, 100, 16)))
    voltage = found.records["lif1"].voltage * found.state.units["lif1"]["voltage"]
    np.testing.assert_allclose(voltage, exact.records["lif1"].voltage, 0.01)


@pytest.mark.parametrize(("dash", "is_reported"), [(5, False), (7, False), (11, True)])
def test_a_slow_integrator_on_xylo_is_close_to_float_or_reported(rng, dash, is_reported):
    neurons = bs.LifLayer(1 - 2**-dash, None, current_decay=0.75, current_gain=0.75)
    layers = [bs.DenseLayer(rng.normal(0.1, 0.3, (4, 16))), neurons]
    spikes = rng.random((4, 2000, 16)) < 0.1
    found, exact, said = beside_float(layers, XYLO, spikes, calibration=spikes)
    error = np.linalg.norm(found.outputs - exact.outputs) / np.linalg.norm(exact.outputs)
    assert ("its leaks take whole levels" in said) == is_reported == (error > 0.06)


def test_the_remedy_for_integers_that_stay_works(rng):
    weights, spikes = rng.integers(-6, 12, (8, 16)), rng.random((8, 200, 16)) < 0.1
    neurons = replace(OWN_NEURONS[0][1], threshold=16)
    found, _, said = beside_float([bs.DenseLayer(weights), neurons], XYLO, spikes)
    assert stays(found, XYLO) and "multiply both by 8)" in said

    layers = [bs.DenseLayer(8 * weights), replace(neurons, threshold=8 * 16)]
    found, exact, said = beside_float(layers, XYLO, spikes)
    assert not said and error_of(found, exact) < 0.04


def test_fractions_beside_whole_weights_are_not_rounded_away(rng):
    layers = [bs.DenseLayer(np.eye(4) * 2, np.full(4, 0.3)), bs.LifLayer(0, 2)]
    spikes = rng.random((2, 50, 4)) < 0.5
    found, exact, _ = beside_float(layers, XYLO, spikes)
    voltage = found.records["lif1"].voltage * found.state.units["lif1"]["voltage"]
    np.testing.assert_allclose(voltage, exact.records["lif1"].voltage, atol=0.02)


def test_a_spike_keeps_its_charge_where_a_shift_moves_the_decay_of_a_current(rng):
    layers = [
        bs.DenseLayer(rng.uniform(0, 0.1, (8, 16))),
        bs.LifLayer(0.875, current_decay=0.81, **ON_XYLO),
    ]
    found, exact, said = beside_float(layers, XYLO, rng.random((8, 200, 16)) < 0.1)
    assert "a current_decay of 0.81 becomes 0.75" in said and error_of(found, exact) < 0.05


@pytest.mark.parametrize("design", [LOIHI, XYLO], ids=str)
def test_an_integrator_without_a_leak_takes_its_room_from_calibration(rng, design):
    layers = [bs.DenseLayer(rng.uniform(0, 1, (4, 16))), bs.LifLayer(1, None)]
    spikes = rng.random((1, 3000, 16)) < 0.5 / (1 if design == LOIHI else 16)
    with pytest.raises(ValueError, match=r"does not leak.*give calibration"):
        beside_float(layers, design, spikes)
    found, exact, _ = beside_float(layers, design, spikes, calibration=spikes)
    assert not any(found.overflows.values())
    np.testing.assert_allclose(found.outputs[:, -1], exact.outputs[:, -1], 0.03)


def test_a_slow_integrator_has_room_for_all_that_it_remembers(rng):
    layers = [bs.DenseLayer(rng.uniform(0.5, 1, (2, 4))), bs.LifLayer(1 - 2**-10, None)]
    found, exact, said = beside_float(layers, LOIHI, np.ones((1, 3000, 4)))
    assert not said and not any(found.overflows.values())
    np.testing.assert_allclose(found.outputs[:, -1], exact.outputs[:, -1], 0.03)


@pytest.mark.parametrize(
    ("neurons", "signal"),
    [(bs.LifLayer(0.99, None), "voltage"), (bs.LifLayer(0.9, current_decay=0.99), "current")],
    ids=["integrator", "current"],
)
def test_calibration_gives_the_weights_their_bits_back(rng, tmp_path, neurons, signal):
    layers = [bs.DenseLayer(rng.normal(size=(8, 784))), neurons]
    typical, spikes = rng.random((2, 2, 100, 784)) < 0.02

    def error(**options):
        found, exact, said = beside_float(layers, LOIHI, spikes, **options)
        wanted = getattr(exact.records["lif1"], signal)
        held = getattr(found.records["lif1"], signal) * found.state.units["lif1"][signal]
        return np.linalg.norm(held - wanted) / np.linalg.norm(wanted), said

    calibrated, said = error(calibration=typical)
    assert not said and calibrated < 0.012 and error()[0] > 2 * calibrated

    simulator = bs.Simulator(bs.Network(layers, (784,)), LOIHI, typical, "cpu", input_spikes=1)
    assert error(ranges=simulator.ranges)[0] == calibrated
    simulator.run(spikes, record="lif1", trace=tmp_path / "run.h5")
    assert bs.verify(tmp_path / "run.h5", "cpu", progress=False).ok


@pytest.mark.parametrize(
    "typical", [np.ones((3, 4)), np.zeros((3, 5, 4))], ids=["no steps", "zeros"]
)
def test_samples_that_show_no_state_leave_room_for_the_worst_case(typical):
    network = bs.Network([bs.DenseLayer([[0.3] * 4]), bs.LifLayer(0.9, current_decay=0.9)], (4,))
    assert bs.Simulator(network, LOIHI, typical, input_spikes=1).ranges == {}
