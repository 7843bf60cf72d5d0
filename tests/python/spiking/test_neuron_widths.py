"""Integer neurons whose widths the design leaves open fire as real ones do."""

import warnings

import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits
from spiking_reference import Model

MILLIVOLTS = bs.LifLayer(0.995, -50, v_leak=-49, v_reset=-60)
DRIVES = np.array([0.9, 0.98, 1.05, 1.3, 2, 5])


def constant(values, steps):
    return np.broadcast_to(np.float32(values), (1, steps, len(values)))


def simulator(layer, design, size=1, device="cpu", **options):
    return bs.Simulator(bs.Network([layer], (size,)), design, device=device, **options)


def spike_counts(layer, design, inputs, device="cpu"):
    return simulator(layer, design, inputs.shape[2], device).run(inputs).outputs.sum(axis=(0, 1))


def leaky(decay, gain=1, threshold=1, **options):
    """The layer, and inputs whose steady voltage would be `DRIVES` times the threshold."""
    through = np.float64(options.get("current_gain", 1)) / (1 - options.get("current_decay", 0))
    inputs = DRIVES * threshold * (1 - np.float64(decay)) / (gain * through)
    return bs.LifLayer(decay, threshold, gain=gain, **options), inputs


LAYERS = {
    **{f"decay {decay}": leaky(decay) for decay in (0.5, 0.9, 0.99, 0.999, 0.9999)},
    "slow current": leaky(0.9, current_decay=0.999),
    "slow both": leaky(0.999, 1e-3, current_decay=0.99, current_gain=0.01),
    "tiny gain": leaky(0.99, 1e-9, current_decay=0.9),
    "huge gain": leaky(0.99, 1e9, current_decay=0.9, current_gain=1e-4),
    "unlike gains": leaky(0.99, np.geomspace(1e-3, 1, 6)[::-1]),
    "unlike gains and a current": leaky(0.95, np.geomspace(1e-3, 1, 6)[::-1], current_decay=0.5),
    "unlike leaks and a current": leaky(
        np.array([0.9999, 0.6] * 3)[::-1], 1e-6, current_decay=0.97
    ),
    "unlike thresholds": leaky(0.99, threshold=np.geomspace(1e-2, 1e2, 6)[::-1]),
    "unlike leaks": leaky(np.array([0, 0.9999, 0.5, 0.999, 0.9, 0.99])),
    "volts": leaky(0.99, 1e8, 0.02, reset="subtract"),
    "weak drive": (bs.LifLayer(), [0, 5e-5, 1.1e-4, 1.1e-3, 0.011, 0.11]),
    "weak drive and a current": (bs.LifLayer(current_decay=0.9), [0, 5e-6, 1.1e-5, 1.1e-4]),
    "many spikes": leaky(0.999, preset="rockpool"),
    "many spikes and a slow leak": leaky(0.9999, preset="sinabs"),
    "a threshold of zero": (bs.LifLayer(0.9, [0, 1]), [1e-4, 0.13]),
    "millivolts": (MILLIVOLTS, [-0.006, -0.004, 0, 0.01, 0.1]),
    "small swing": (bs.LifLayer(0.99, 1000, v_leak=999, v_reset=999), 0.01 * DRIVES),
}


@pytest.mark.parametrize("name", LAYERS)
def test_spike_counts_are_those_of_real_arithmetic(name):
    layer, drives = LAYERS[name]
    inputs = constant(drives, 40_000)
    with warnings.catch_warnings(action="error"):
        found = spike_counts(layer, bs.Fixed(8), inputs)
    exact = spike_counts(layer, bs.Float(), inputs)
    assert exact.sum() > 5
    np.testing.assert_array_equal(found == 0, exact == 0)
    # Near a tie, a period of 29 steps can become one of 30.
    np.testing.assert_allclose(found, exact, rtol=0.04, atol=1)


@pytest.mark.parametrize("name", LAYERS)
def test_the_chosen_widths_give_the_bits_of_the_model(name, device, rng):
    layer, drives = LAYERS[name]
    inputs = constant(drives, 30) * np.float32(rng.uniform(-20, 60, (2, 30, 1)))
    tested = simulator(layer, bs.Fixed(8), len(drives), device)
    result, expected = tested.run(inputs, record="lif1"), Model(tested)
    signals = expected.run(inputs, {})
    np.testing.assert_array_equal(result.records["lif1"].voltage, signals["lif1", "voltage"])
    assert_same_bits(result.outputs, signals["lif1", "output"])


def test_a_slow_neuron_fires_at_its_rate(device):
    layer = bs.LifLayer.from_time_constants(1e-4, tau=1e-2)
    period = np.ceil(np.log(1 - 1 / 1.3) / np.log(0.99))
    assert spike_counts(layer, bs.Fixed(16), constant([1.3], 10_000), device) == 10_000 // period


@pytest.mark.parametrize("design", [bs.Float(), bs.Fixed(8), bs.Stochastic(8)], ids=repr)
def test_a_neuron_in_millivolts_climbs_from_its_reset(design, device):
    spikes = simulator(MILLIVOLTS, design, device=device).run(constant([0], 1500)).outputs
    period = np.ceil(np.log(1 / 11) / np.log(0.995))
    np.testing.assert_allclose(np.flatnonzero(spikes) + 1, period * np.arange(1, 4), rtol=0.003)


def test_the_weak_synapses_of_a_slow_neuron_add_up(device, rng):
    layers = [bs.DenseLayer(rng.integers(1, 8, (5, 10)) * 2e-5), bs.LifLayer(0.9995)]
    network, spikes = bs.Network(layers, (10,)), np.ones((1, 8000, 10))
    exact, found = (
        bs.Simulator(network, design, device=device, input_spikes=1).run(spikes).outputs.sum(axis=1)
        for design in (bs.Float(), bs.Fixed(8))
    )
    assert exact.min() > 1
    np.testing.assert_allclose(found, exact, atol=1)


@pytest.mark.parametrize(
    "layer",
    [
        bs.LifLayer(1, None),
        bs.LifLayer(0.5, None),
        bs.LifLayer(0.9999, None, gain=1e-4),
        bs.LifLayer.from_time_constants(1e-4, 1e-2, None, r=1e-4, tau_syn=5e-3),
        bs.LifLayer(0.99, None, v_leak=-65),
    ],
)
def test_an_integrator_follows_its_voltage_past_the_calibration(layer, rng):
    inputs = rng.uniform(0, 2, (1, 5000, 1))
    found = simulator(layer, bs.Fixed(8), calibration=inputs[:, :500]).run(inputs)
    exact = simulator(layer, bs.Float()).run(inputs).outputs
    np.testing.assert_allclose(found.outputs, exact, atol=0.005 * np.ptp(exact))
    assert found.overflows == {"lif1": 0}


@pytest.mark.parametrize(
    ("layer", "design", "message"),
    [
        (bs.LifLayer(0.99), bs.Fixed(state_bits=16), "16 state bits.* 0.195"),
        (MILLIVOLTS, bs.Fixed(state_bits=24), "24 state bits.* threshold of 10"),
        (bs.LifLayer(0.9, current_decay=0.99), bs.Fixed(state_bits=16), "16 state bits"),
        (bs.LifLayer(0.999), bs.Fixed(coefficient_bits=8), "a leak of 0.000999987 becomes 0"),
        (bs.LifLayer(0.9999, [1e-3, 1e3]), bs.Fixed(), "Give neurons that differ widely"),
    ],
)
def test_widths_that_stall_are_warned_of(layer, design, message):
    with pytest.warns(UserWarning, match=f"layer 'lif1': .*{message}"):
        simulator(layer, design, 2)


def test_given_state_bits_keep_their_unit():
    with warnings.catch_warnings(action="error"):
        tested = simulator(bs.LifLayer(0.9, 2, v_reset=-1), bs.Fixed(state_bits=16))
    record = tested.run([[[1]]], record="lif1").records["lif1"]
    assert (record.voltage, record.scales["voltage"]) == (128, 2 / 256)


def test_a_trace_holds_the_widths_that_were_chosen(tmp_path, device):
    network = bs.Network([MILLIVOLTS, bs.LifLayer(0.9), bs.LifLayer(0.9, None)], (1,))
    tested = bs.Simulator(network, bs.Fixed(), ranges={"lif3": 2}, device=device)
    tested.run(constant([2], 50), record=network.names, trace=tmp_path / "run.h5")
    trace = bs.Trace(tmp_path / "run.h5")
    ordinary = trace.design.layers["lif2"]
    assert (ordinary.state_bits, ordinary.state_swing_bits, ordinary.coefficient_bits) == (
        20,
        12,
        16,
    )
    assert trace.ranges == tested.ranges
    bs.assert_replays(trace, device=device)
    bs.assert_replays(trace, trace.simulator(device))
    bs.assert_replays(trace, bs.Simulator(trace.network, trace.design, ranges=trace.ranges))


def test_a_long_stream_keeps_a_weak_bias():
    network = bs.Network([bs.DenseLayer([[1]], [1e-3]), bs.DenseLayer([[1]])], (1,))
    ranges = {"dense1": 1, "dense2": 1}
    tested = bs.Simulator(network, bs.Stochastic(8192, streaming=True), ranges=ranges, device="cpu")
    assert tested.run([[0]]).outputs == pytest.approx(1e-3, abs=1 / 8192)


def test_a_state_has_one_unit():
    with pytest.raises(ValueError, match="both set the state's unit"):
        bs.Fixed(state_fraction_bits=8, state_swing_bits=8)


def test_a_slow_leak_leaves_less_room_and_says_so():
    result = simulator(bs.LifLayer(0.999, preset="sinabs"), bs.Fixed(8)).run([[[9000]]])
    assert result.overflows == {"lif1": 1}


def test_a_chosen_width_holds_all_the_spikes_of_a_step(device):
    network = bs.Network([bs.LifLayer(reset="subtract", fires="at", max_spikes=1000)], 1)
    result = bs.Simulator(network, bs.Fixed(), device=device).run(np.full((1, 10, 1), 500))
    assert (result.outputs == 500).all()


@pytest.mark.parametrize(
    ("before", "inputs", "spikes"),
    [
        ([], np.full((1, 1, 1), 3000), None),
        ([], np.full((1, 1, 1), 32767), None),
        ([bs.DenseLayer([[1]])], np.full((1, 1, 1), 3000), 3000),
        ([bs.SumPoolLayer(40)], np.ones((1, 1, 1, 40, 40)), 1),
    ],
)
def test_a_neuron_without_a_leak_fires_thousands_of_spikes(before, inputs, spikes, device):
    network = bs.Network([*before, bs.LifLayer(1, 1, preset="sinabs")], inputs.shape[2:])
    result = bs.Simulator(network, bs.Fixed(8), device=device, input_spikes=spikes).run(inputs)
    assert (result.outputs.item(), result.overflows) == (inputs.sum(), {"lif1": 0})


@pytest.mark.parametrize("scale", [1e-4, 1e-5])
def test_a_threshold_of_zero_beside_others_answers_to_weak_inputs(scale, rng):
    layer, inputs = bs.LifLayer(0.9, [0, 1]), rng.normal(0, scale, (1, 1000, 2))
    exact = spike_counts(layer, bs.Float(), inputs)
    assert exact[0] > 100
    np.testing.assert_allclose(spike_counts(layer, bs.Fixed(8), inputs), exact, rtol=0.02)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_a_threshold_of_zero_takes_its_range_from_the_inputs_too(scale):
    network = bs.Network([bs.LifLayer(0.9, 0)], (2,))
    x = np.float32([[[1, 0], [0, 0.25], [0.5, 0.5]]]) * scale
    result = bs.Simulator(network, bs.Fixed(8), calibration=x).run(x)
    np.testing.assert_array_equal(result.outputs, x > 0)
    assert result.overflows == {"lif1": 0}


@pytest.mark.parametrize("input_spikes", [None, 1])
def test_calibration_says_what_to_do_with_padding_of_nan(input_spikes):
    network = bs.Network([bs.DenseLayer([[1.0]]), bs.LifLayer(0.5)], (1,))
    x = np.float32([[[1], [1]], [[1], [np.nan]]])
    with pytest.raises(ValueError, match=r"NaN is padding.* with zeros, as np\.nan_to_num"):
        bs.Simulator(network, bs.Fixed(8), x, input_spikes=input_spikes)
    simulator = bs.Simulator(network, bs.Fixed(8), np.nan_to_num(x), input_spikes=input_spikes)
    assert simulator.run(x, durations=[2, 1]).outputs.ravel().tolist() == [0, 1, 0, 0]
