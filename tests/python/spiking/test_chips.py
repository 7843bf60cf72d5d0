"""Fixed.loihi() and Fixed.xylo(), against the chips' recordings and simulators."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import bitspike as bs
from bitspike._cli.design_file import read_designs
from chip_networks import (
    LAVA_CASES,
    NEURONS,
    XYLOSIM_CASES,
    built,
    lava_case,
    recurrent,
    xylosim_case,
)

LOIHI, XYLO = bs.Fixed.loihi(), bs.Fixed.xylo()
SIGNALS = ["current", "voltage", "output"]
XYLO_NEURON = {"current_decay": 0.5, "current_gain": 0.5, "preset": "rockpool", "max_spikes": 1}


def simulator_of(layers, design, shape=None, spikes=1, **options):
    network = bs.Network(layers, shape or layers[0].weights.shape[1:])
    return built(lambda: bs.Simulator(network, design, input_spikes=spikes, **options))


def assert_as_saved(case, simulator):
    result, _ = built(lambda: simulator.run(case.spikes, record=dict.fromkeys(NEURONS, SIGNALS)))
    for name in NEURONS:
        assert case.saved[f"{name}_output"].any() and case.saved[f"{name}_voltage"].min() < 0
        for signal in SIGNALS:
            found = getattr(result.records[name], signal)[0]
            np.testing.assert_array_equal(found, case.saved[f"{name}_{signal}"], f"{name} {signal}")
    # Without a recording, a loop is one kernel.
    outputs = built(lambda: simulator.run(case.spikes).outputs)[0]
    np.testing.assert_array_equal(outputs[0], case.saved["out_output"])
    return result


@pytest.mark.parametrize(("weight", "threshold"), [(640, 1600), (10, 25)])
def test_a_neuron_equals_the_trace_of_loihi(outside_data, device, weight, threshold):
    inputs, voltage, spikes = np.loadtxt(
        outside_data / "nir" / "lif_lava_loihi_fixed.csv", delimiter=","
    ).T
    layers = [bs.DelayLayer(1), bs.DenseLayer([[weight]]), bs.LifLayer(1 - 163 / 4096, threshold)]
    simulator, said = simulator_of(layers, LOIHI, (1,), device=device)
    found = simulator.run(inputs[None, :, None], record="lif1")
    np.testing.assert_array_equal(found.outputs.ravel(), spikes)
    # While a neuron fires, the chip's probe shows a mark in place of its voltage.
    np.testing.assert_array_equal(found.records["lif1"].voltage.ravel(), voltage * (spikes == 0))
    assert spikes.sum() == 4 and not said


@pytest.mark.parametrize("name", LAVA_CASES)
@pytest.mark.parametrize("unit", [1, 1 / 64], ids=["levels", "mantissas"])
def test_recurrent_networks_equal_lava(device, name, unit):
    case = lava_case(name, unit)
    simulator, said = built(lambda: case.simulator(device))
    result = assert_as_saved(case, simulator)
    assert not said
    assert (sum(result.overflows.values()) > 0) == (name in ("overflowing", "at_the_ends"))


@pytest.mark.parametrize("name", XYLOSIM_CASES)
def test_recurrent_networks_equal_xylosim(device, name):
    case = xylosim_case(name)
    simulator, said = built(lambda: case.simulator(device))
    result = assert_as_saved(case, simulator)
    others = said.splitlines()
    if name == "bursting":
        assert others == [
            "layer 'w_in': on Xylo, its inputs have up to 20 spikes a step, but the chip clips "
            "them at 15"
        ]
        assert result.clipping["w_in"][0] == np.sum(case.spikes > 15)
    else:
        assert not others


def test_the_weights_of_xylo_stay_even_without_the_gain_of_its_current():
    case = xylosim_case("biased_and_shifted", with_gain=False)
    simulator, said = built(case.simulator)
    assert_as_saved(case, simulator)
    assert "current_gain acts as if it were current_decay" in said


def test_the_sums_are_those_of_the_given_weights(device):
    for case in lava_case("one_sign_each"), xylosim_case("plain"):
        sums = case.simulator(device).run(case.spikes, record="w_in").records["w_in"].sums
        np.testing.assert_array_equal(sums, case.spikes @ case.saved["w_in"].T)


def test_odd_weights_of_both_signs_are_doubled_for_loihi():
    layers = [bs.DenseLayer([[127, -3]]), bs.LifLayer(1, 1000)]
    simulator, said = simulator_of(layers, LOIHI)
    voltage = simulator.run([[[1, 0], [0, 1]]], record="lif1").records["lif1"].voltage
    assert voltage.ravel().tolist() == [127 * 128, 124 * 128] and not said


def test_a_bias_without_a_current_is_that_of_loihi():
    layers = [bs.DenseLayer([[64], [64]], [-77, 10001]), bs.LifLayer(1, 64000)]
    simulator, said = simulator_of(layers, LOIHI)
    voltage = simulator.run([[[0], [1]]], record="lif1").records["lif1"].voltage
    # It has 13 bits and an exponent.
    assert voltage[0].tolist() == [[-77, 10000], [-90, 20064]] and not said


def real_network(rng, design):
    """With decays that both chips hold, and a gain of its own for each neuron."""

    def neurons(size):
        rule = {"preset": "rockpool", "max_spikes": 1} if design == XYLO else {}
        gains = {"gain": rng.uniform(0.5, 1, size), "current_gain": rng.uniform(0.3, 0.6, size)}
        return bs.LifLayer(0.875, 0.7, current_decay=0.75, **gains, **rule)

    shapes = {(21, 13): 0.4, (21, 21): 0.1, (5, 21): 0.3}
    weights = [rng.normal(size / 5, size, shape) for shape, size in shapes.items()]
    return recurrent(weights, neurons(21), neurons(5))


@pytest.mark.parametrize("design", [LOIHI, XYLO], ids=str)
def test_other_weights_are_scaled_with_their_thresholds(rng, device, design):
    network, spikes = real_network(rng, design), rng.random((4, 60, 13)) < 0.2
    simulator, said = built(lambda: bs.Simulator(network, design, device=device, input_spikes=1))
    found, exact = (
        each.run(spikes, record="hidden")
        for each in (simulator, bs.Simulator(network, bs.Float(), device="cpu"))
    )
    assert not said and exact.outputs.mean() > 0.03
    np.testing.assert_allclose(found.outputs.sum((0, 1)), exact.outputs.sum((0, 1)), 0.1, 3)
    unit = found.state.units["hidden"]["voltage"]
    first = found.records["hidden"].voltage[:, 0] * unit
    np.testing.assert_allclose(first, exact.records["hidden"].voltage[:, 0], atol=0.015)

    # The chip could be given what was built, and would then compute the same.
    layers = {name: simulator._native.layer(name) for name in network.names}
    held = {own.name: own.values for own in layers["hidden"].memories}
    assert held["gain"] == held["current_gain"] == (4096 if design == LOIHI else 32768)
    assert held["threshold"] * unit == pytest.approx(0.7)
    for name in "w_in", "w_rec", "w_out":
        levels, scale = (
            layers[name].weights.levels,
            {m.name: m.values for m in layers[name].memories},
        )
        [factor] = set(scale["multiplier"] / 2.0 ** scale["shift"])
        step, spacing = (64, 2) if design == LOIHI else (1, 1)
        assert factor / step in 2 ** np.arange(8) and not np.any(levels % spacing)
        assert levels.min() / spacing >= -128 and 60 < np.abs(levels).max() / spacing <= 128
        assert held["threshold"] % step == 0


@pytest.mark.parametrize("design", [LOIHI, XYLO], ids=str)
def test_a_trained_cnn_keeps_its_accuracy(repository, design):
    network = bs.load(repository / "tests" / "exports" / "fashion_snn.nir", preset="snntorch")
    _, images, labels = bs.load_demo()
    inputs = images[:100, None].repeat(16, axis=1)
    simulator, said = built(lambda: bs.Simulator(network, design, inputs[:16], "cpu"))
    exact = bs.Simulator(network, bs.Float(), device="cpu").run(inputs, labels[:100])
    assert built(lambda: simulator.run(inputs, labels[:100]))[0].accuracy >= exact.accuracy - 0.03
    assert "its inputs are numbers" in said


def dense(inputs=2, outputs=2, bias=None):
    weights = np.linspace(-0.3, 0.7, inputs * outputs).reshape(outputs, inputs)
    return bs.DenseLayer(weights, bias)


def on_xylo(decay=0.75, threshold=1, **changes):
    return bs.LifLayer(decay, threshold, **XYLO_NEURON | changes)


@pytest.mark.parametrize(
    ("design", "layers", "words"),
    [
        (LOIHI, [dense(), bs.LifLayer(0.9, reset="subtract")], "have a reset other than to 0"),
        (LOIHI, [dense(), bs.LifLayer(0.9, v_reset=0.1)], "have a reset other than to 0"),
        (LOIHI, [dense(), bs.LifLayer(0.9, fires="at")], "have a spike at exactly the threshold"),
        (LOIHI, [dense(), bs.LifLayer(0.9, max_spikes=3)], "max_spikes of 3 becomes 1"),
        (LOIHI, [dense(), bs.LifLayer(0.9, refractory=2)], "refractory"),
        (LOIHI, [dense(), bs.LifLayer(0.9, v_floor=-1)], "have a floor, unlike the chip's"),
        (LOIHI, [dense(), bs.LifLayer(0.9999)], "a decay of 0.9999 becomes 1"),
        (LOIHI, [dense(), bs.LifLayer(0.9, current_decay=1)], "a current that does not leak"),
        (LOIHI, [dense(), bs.LifLayer(0.9, [1, 1e-4])], "a threshold of 0.0001 becomes"),
        (LOIHI, [dense(bias=[1, 0]), bs.LifLayer(0.9, current_decay=0.5)], "bias enters a current"),
        (LOIHI, [dense(), bs.LifLayer(0.9), bs.LifLayer(0.9)], "it is driven by 'lif1', but"),
        (LOIHI, [dense(), bs.LifLayer(0.9), dense()], "output does not go to just one layer"),
        (LOIHI, [dense(), bs.ReluLayer(), bs.LifLayer(0.9)], "it is a relu layer"),
        (LOIHI, [dense(1, 131073), bs.LifLayer(0.9)], "131073 neurons, but the chip has 131072"),
        (XYLO, [dense(), on_xylo(0.9)], "a decay of 0.9 becomes 0.875"),
        (XYLO, [dense(), on_xylo(1)], "a voltage that does not leak"),
        (XYLO, [dense(), on_xylo(current_decay=0.1)], "at least half of itself"),
        (XYLO, [dense(), on_xylo(current_decay=None, current_gain=1)], "have no current"),
        (XYLO, [dense(), on_xylo(reset="value")], "a reset other than subtracting"),
        (XYLO, [dense(), on_xylo(v_initial=0.5)], "a starting voltage other than 0"),
        (XYLO, [dense(), on_xylo(max_spikes=2)], "it fires up to 2 spikes a step, but"),
        (XYLO, [dense(), on_xylo(max_spikes=99), dense(), on_xylo()], "of 99 becomes 31"),
        (XYLO, [dense(17), on_xylo()], "it has 17 inputs, but the chip has 16"),
        (XYLO, [dense(2, 9), on_xylo()], "9 output neurons, but the chip has 8"),
        (XYLO, [dense(2, 1001), on_xylo(), dense(1001), on_xylo()], "1001 hidden neurons, but"),
        (XYLO, [dense(), bs.DelayLayer(2), on_xylo()], "it delays by several steps"),
        (XYLO, [bs.DenseLayer([[301, 5]]), on_xylo(threshold=500)], "so they are scaled"),
        (XYLO, [bs.DenseLayer([[9, -1]]), on_xylo(threshold=9)], "multiply both by 8"),
        (XYLO, [bs.DenseLayer([[300.5, -1]]), on_xylo(threshold=0.1)], "threshold is only"),
        (
            XYLO,
            [dense(), on_xylo(), dense(2, 65), on_xylo(), dense(65), on_xylo()],
            "fan-out of 'lif1' to 65",
        ),
        (
            XYLO,
            [
                dense(2, 600),
                on_xylo(),
                bs.DenseLayer(np.full((60, 600), 0.1)),
                on_xylo(),
                dense(60),
                on_xylo(),
            ],
            "36000 weights between hidden neurons, but the chip has 32000",
        ),
        (LOIHI, [bs.DenseLayer(np.full((1, 4097), 0.1)), bs.LifLayer(0.9)], "fan-in of up to 4097"),
        (XYLO, [dense(), on_xylo(threshold=1e4)], "rounding changes its weights"),
    ],
)
def test_what_does_not_fit_is_reported(design, layers, words):
    _, said = simulator_of(layers, design)
    assert words in said and f"': on {design.chip.title()}, " in said


def test_fan_outs_add_up_and_weights_of_zero_take_no_room():
    def said(recurrent_fan_out):
        loop = np.zeros((70, 70))
        loop[:recurrent_fan_out, 3] = 0.1
        layers = {"w_in": dense(2, 70), "a": on_xylo(), "loop": bs.DenseLayer(loop)}
        layers |= {"on": bs.DenseLayer(np.full((30, 70), 0.1)), "b": on_xylo()}
        layers |= {"w_out": dense(30), "out": on_xylo()}
        edges = [
            *pairwise(["input", "w_in", "a", "on", "b", "w_out", "out"]),
            ("a", "loop"),
            ("loop", "a"),
        ]
        network = bs.Network(layers, (2,), edges=edges)
        return built(lambda: bs.Simulator(network, XYLO, input_spikes=1))[1]

    assert "fan-out" not in said(34) and "fan-out of 'a' to 65 hidden neurons" in said(35)


def test_a_negative_gain_does_not_pass_a_relu():
    layers = [bs.DenseLayer([[-0.3, 0.3]]), bs.ReluLayer(), bs.LifLayer(1, None, gain=-1)]
    outputs = simulator_of(layers, LOIHI, ranges={"lif1": 1})[0].run([[[1, 0], [0, 1]]]).outputs
    np.testing.assert_allclose(outputs.ravel(), [0, -0.3], 1e-6)


def test_gains_that_differ_within_a_filter_stay_and_are_reported():
    layers = [bs.ConvLayer([[[[0.3]]]]), bs.LifLayer(1, gain=[0.5, 1])]
    simulator, said = simulator_of(layers, LOIHI, (1, 1, 2))
    low, high = simulator.run(np.ones((1, 1, 1, 1, 2)), record="lif1").records["lif1"].voltage.flat
    assert "stay as multipliers" in said and high == 2 * low > 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"chip": "truenorth"}, "chip must be one of 'loihi', 'xylo'"),
        ({"state_bits": 20}, "Loihi has integers of its own, so it takes no other state_bits"),
        ({"state_decay": "shift"}, "no other state_decay"),
        ({"bits": 9}, "at most 8 bits"),
        ({"weight_levels": bs.Levels(scale="tensor")}, "takes no weight_levels"),
    ],
)
def test_options_that_the_chip_decides_are_refused(options, words):
    with pytest.raises(ValueError, match=words):
        replace(LOIHI, **options)


def test_a_trace_holds_the_preset_and_replays(tmp_path, device):
    for case in lava_case("mixed"), xylosim_case("plain"):
        case.simulator().run(case.spikes, record=case.network.names, trace=tmp_path / "run.h5")
        assert bs.Trace(tmp_path / "run.h5").design == case.design
        assert bs.verify(tmp_path / "run.h5", device, progress=False).ok


def test_a_design_file_names_the_chips_and_a_sweep_tells_them_apart(tmp_path):
    (file := tmp_path / "designs.toml").write_text("""
        [[design]]
        preset = ["loihi", "xylo"]
        [[design]]
        arithmetic = "fixed"
        state_rounding = "towards_zero"
        state_decay = "shift"
        weight_levels = { unit = [0.5, 0.25] }
    """)
    own = {"state_rounding": "towards_zero", "state_decay": "shift"}
    designs = [LOIHI, XYLO, bs.Fixed(weight_levels=bs.Levels(unit=(0.5, 0.25)), **own)]
    assert read_designs(file) == designs

    network = bs.Network([bs.DenseLayer([[0.5], [0.75]]), on_xylo()], (1,))
    spikes, store = np.ones((2, 9, 1)), tmp_path / "store"
    options = {"input_spikes": 1, "store": store, "progress": False}
    table, _ = built(lambda: bs.sweep(network, designs, spikes, [1, 1], **options))
    assert table.accuracy.tolist() == [1, 1, 1]
    assert sum(each.is_dir() for each in store.iterdir()) == 3


def test_tuning_says_that_it_leaves_a_chip_alone():
    case = xylosim_case("plain")
    with pytest.warns(UserWarning, match="nothing is tuned"):
        tuned = bs.tune(case.network, XYLO, case.spikes, input_spikes=1)
    assert_as_saved(case, tuned)
