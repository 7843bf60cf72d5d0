"""Single neurons against closed forms, and the faults that other simulators have had."""

from itertools import pairwise

import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits, with_chosen_generators
from spiking_networks import DESIGNS, recurrent

ARITHMETICS = [bs.Float(), bs.Fixed(), bs.Stochastic(16)]


def drive(layer, inputs, design=ARITHMETICS[0], device="cpu", **options):
    inputs = np.reshape(inputs, (1, len(inputs), -1))
    network = bs.Network([layer], inputs.shape[2:])
    return bs.Simulator(network, design, device=device, **options).run(inputs, record="lif1")


def voltages(*arguments, **options):
    return drive(*arguments, **options).records["lif1"].voltage.ravel()


def test_time_constants_approach_the_exact_solutions():
    dt, t = 1e-5, 1e-5 * np.arange(1, 2001)
    make, ones = bs.LifLayer.from_time_constants, np.ones(2000)
    np.testing.assert_allclose(voltages(make(dt, None, None, r=3), ones), 3 * t, rtol=1e-4)
    leaky = make(dt, 5e-3, None, r=2, v_leak=-0.5, v_initial=0)
    np.testing.assert_allclose(voltages(leaky, ones), 1.5 * (1 - np.exp(-t / 5e-3)), atol=1e-3)
    second_order = 3 * (1 - (5 * np.exp(-t / 5e-3) - 2 * np.exp(-t / 2e-3)) / 3)
    current_based = make(dt, 5e-3, None, r=2, tau_syn=2e-3, w_in=1.5)
    np.testing.assert_allclose(voltages(current_based, ones), second_order, atol=4e-3)


@pytest.mark.parametrize("design", ARITHMETICS)
@pytest.mark.parametrize(
    ("options", "spikes", "voltage"),
    [
        ({}, [0, 1, 0, 0], [1, 0, -4, -1]),
        ({"v_reset": 0.5}, [0, 1, 0, 0], [1, 0.5, -3.75, -0.875]),
        ({"reset": "subtract"}, [0, 1, 0, 0], [1, 2, -3, -0.5]),
        ({"reset": "subtract", "max_spikes": 9}, [0, 2, 0, 0], [1, 1, -3.5, -0.75]),
        ({"preset": "norse"}, [0, 1, 0, 0], [1, 0, -4, -1]),
        ({"preset": "snntorch"}, [0, 1, 0, 0], [1, 3, -3.5, -0.75]),
        ({"preset": "spikingjelly"}, [1, 1, 0, 0], [0, 0, -4, -1]),
        ({"preset": "sinabs", "v_floor": -np.inf}, [1, 2, 0, 0], [0, 0.5, -3.75, -0.875]),
        ({"preset": "sinabs"}, [1, 2, 0, 0], [0, 0.5, -1, 0.5]),
        ({"preset": "sinabs", "v_floor": -2, "max_spikes": 1}, [1, 1, 0, 0], [0, 1.5, -2, 0]),
    ],
)
def test_firing_rules_by_hand(options, spikes, voltage, design, device):
    record = drive(bs.LifLayer(0.5, **options), [1, 2.5, -4, 1], design, device).records["lif1"]
    assert list(record.output.ravel()) == spikes
    assert list(record.voltage.ravel() * record.scales.get("voltage", 1)) == voltage


@pytest.mark.parametrize("design", ARITHMETICS)
def test_no_spike_is_lost_when_all_neurons_fire(design, device):
    for _ in range(3):
        result = drive(bs.LifLayer(), np.full((10, 10_000), 2), design, device)
        assert result.outputs.sum() == result.records["lif1"].spikes.counts().sum() == 100_000


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_no_state_is_shared_or_left_over(design, device, rng):
    case = recurrent(rng)
    first, second = case.simulator(design, device), case.simulator(design, device)
    fresh = second.run(case.inputs[:1])
    first.run(case.inputs[:2])
    for simulator in first, second:
        again = simulator.run(case.inputs[:1])
        assert_same_bits(again.outputs, fresh.outputs)
        assert again.state == fresh.state


@pytest.mark.parametrize("design", ARITHMETICS)
def test_a_new_run_on_zeros_is_silent_after_a_recurrent_layer_fired(design, device):
    layers = {"lif": bs.LifLayer(), "back": bs.DenseLayer(2 * np.eye(3))}
    network = bs.Network(layers, (3,), edges=pairwise(["input", "lif", "back", "lif"]))
    simulator, zeros = bs.Simulator(network, design, device=device), np.zeros((1, 5, 3))
    fired = simulator.run(zeros + 2)
    assert simulator.run(zeros, state=fired.state).outputs.all()
    assert not simulator.run(zeros).outputs.any()


@pytest.mark.parametrize("design", ARITHMETICS)
@pytest.mark.parametrize("kind", [float, np.float32])
def test_a_refractory_millisecond_is_ten_steps_in_every_interval(kind, design, device):
    layer = bs.LifLayer.from_time_constants(kind(1e-4), 1e-3, refractory=kind(1e-3))
    fired = np.flatnonzero(drive(layer, np.full(3000, 100), design, device).outputs)
    assert list(fired) == list(range(0, 3000, 11))


@pytest.mark.parametrize("design", ARITHMETICS[1:])
def test_an_overflowing_voltage_saturates_and_is_counted(design, device):
    for strength in 100, 1e30, np.inf:
        result = drive(bs.LifLayer(reset="subtract"), np.full(10, strength), design, device)
        assert result.outputs.all()
        assert result.records["lif1"].voltage.min() > 0
        assert result.records["lif1"].voltage.max() == 2**27 - 1 - 2**20
        assert result.overflows == {"lif1": 9 if strength == 100 else 10}


def test_wrapping_is_an_option(device):
    result = drive(bs.LifLayer(), [129], bs.Fixed(state_overflow="wrap"), device)
    assert (result.records["lif1"].voltage, result.overflows) == (-127 * 2**20, {"lif1": 1})


def test_nan_cannot_enter_an_integer_neuron(device):
    with pytest.raises(ValueError, match=r"'lif1': no level stands for NaN.* at \(1, 0\)"):
        drive(bs.LifLayer(), [0, np.nan], bs.Fixed(), device)


def test_an_integer_integrator_takes_its_range_from_calibration():
    layer, ramp = bs.LifLayer(threshold=None), np.ones(100)
    found = drive(layer, ramp, bs.Fixed(), calibration=ramp.reshape(1, 100, 1))
    np.testing.assert_allclose(found.outputs.ravel(), np.arange(1, 101), rtol=2e-3)
    assert drive(layer, ramp, bs.Fixed(state_bits=16), ranges={"lif1": 50}).outputs.max() == 50


@pytest.mark.parametrize("r", [1e-4, 1, 1e7])
def test_integer_neurons_fire_alike_in_any_physical_units(r):
    layer = bs.LifLayer.from_time_constants(1e-4, 2e-3, 0.02, r=r, tau_syn=5e-4)
    inputs = np.tile(np.linspace(0.03, 0.1, 50) / r, (300, 1))
    exact = drive(layer, inputs).outputs.sum()
    assert exact > 1000
    for bits, error in (16, 0.08), (24, 0.015), (30, 0.002):
        found = drive(layer, inputs, bs.Fixed(state_bits=bits)).outputs.sum()
        assert found == pytest.approx(exact, rel=error)


def q88_neuron(currents, leak, gain, threshold, pause):
    """16 bits with flooring shifts and wrap-around, in Python's own integers."""
    voltage = wait = 0
    for current in currents:
        fired = False
        if wait > 0:
            wait -= 1
        else:
            voltage += (-voltage * leak >> 8) + (int(current) * gain >> 8)
            voltage = (voltage + 2**15) % 2**16 - 2**15
            if fired := voltage >= threshold:
                voltage, wait = 0, pause
        yield fired, voltage


@pytest.mark.parametrize(("largest", "threshold"), [(200, 256), (32767, 30000)])
def test_the_q88_neuron_of_sc_neurocore(largest, threshold, device, rng):
    currents = rng.integers(-largest // 2, largest, 500)
    layer = bs.LifLayer(1 - 20 / 256, threshold / 256, gain=300 / 256, fires="at", refractory=2)
    result = drive(layer, currents / 256, bs.Fixed.sc_neurocore(), device)
    found = zip(result.outputs.ravel(), result.records["lif1"].voltage.ravel(), strict=True)
    assert list(found) == list(q88_neuron(currents, 20, 300, threshold, 2))
    assert result.outputs.any()
    assert (result.overflows["lif1"] > 0) == (largest > 200)


def test_a_stochastic_synapse_gives_one_bit_of_its_weight_in_each_step(device):
    network = bs.Network([bs.DenseLayer([[-0.25, 1]]), bs.LifLayer()], (2,))
    simulator = bs.Simulator(network, bs.Stochastic(8), device=device, input_spikes=1)
    counts = simulator.run([[[1, 0]] * 16], record="dense1").records["dense1"].counts
    stream = bs.encode(0.25, 8, with_chosen_generators(simulator, "dense1").weights).bits()
    assert stream.sum() == 2
    assert list(-counts.ravel()) == 2 * list(stream)


def test_neurons_can_have_a_design_of_their_own(rng):
    case = recurrent(rng)
    design = bs.Fixed(layers={"lif": bs.Float(), "last": bs.Fixed(state_bits=10)})
    simulator = case.simulator(design)
    records = simulator.run(case.inputs, record=["lif", "last"]).records
    assert records["lif"].voltage.dtype == np.float32
    assert records["last"].scales["voltage"] == 2 / 32
    assert "10-bit state" in repr(simulator)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decay": 1.5}, "decay must be from 0 to 1, not 1.5"),
        ({"decay": [0.5, np.nan]}, r"decay must be finite in float32, not nan at \(1,\)"),
        ({"threshold": []}, "threshold has no values"),
        ({"threshold": 0, "reset": "subtract"}, "threshold must be positive"),
        ({"threshold": None, "reset": "subtract"}, "without a threshold nothing fires"),
        ({"reset": "zero"}, "one of 'subtract', 'subtract_next_step', 'value', not 'zero'"),
        ({"reset": "subtract", "v_reset": -1}, "v_reset is for reset='value'"),
        ({"v_leak": 1}, "v_leak needs a leak"),
        ({"current_gain": 2}, "needs a synaptic current"),
        ({"refractory": 1e-3}, "refractory must be whole numbers of steps, not 0.001"),
        ({"refractory": -1}, "refractory must be a whole number of steps from 0"),
        ({"max_spikes": 0}, "max_spikes must be from 1 to 32767"),
        ({"preset": "nest"}, "preset must be one of 'norse'"),
        (
            {"gain": [1, 2]},
            r"gain has shape \(2,\), which does not broadcast to its input's \(3,\)",
        ),
    ],
)
def test_bad_neurons_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bs.Network([bs.LifLayer(**options)], (3,))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dt": 0}, "dt must be positive"),
        ({"dt": 1, "tau": 0.02}, "tau must be at least dt, 1, or forward Euler overshoots"),
        ({"dt": 1e-3, "refractory": 1.5e-3}, "refractory.*whole number of steps of 0.001"),
    ],
)
def test_bad_time_constants_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        bs.LifLayer.from_time_constants(**arguments)


def test_a_constant_that_the_state_cannot_hold_is_refused():
    with pytest.raises(ValueError, match=r"'lif1': v_reset must be within 127.996 of zero"):
        drive(bs.LifLayer(v_reset=-200), [0], bs.Fixed(state_bits=16))
