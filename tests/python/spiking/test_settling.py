"""A leaky state has room for the size at which it settles, however short the calibration was."""

import numpy as np
import pytest

import bitspike as bs
from bitspike._run.calibration import Calibration
from chip_networks import built

LOIHI, XYLO = bs.Fixed.loihi(), bs.Fixed.xylo()


def network_of(rng, name):
    def dense(outputs, inputs):
        return bs.DenseLayer(rng.normal(0.1, 0.3, (outputs, inputs)))

    slow = 1 - 2**-6
    layers = {
        "integrator": [dense(4, 16), bs.LifLayer(slow, None)],
        "current": [dense(4, 16), bs.LifLayer(0.9375, None, current_decay=1 - 2**-5)],
        "late spikes": [
            dense(20, 16),
            bs.LifLayer(0.875, current_decay=slow),
            dense(4, 20),
            bs.LifLayer(1 - 2**-7, None),
        ],
        "no synapse": [bs.LifLayer(1 - 2**-7, None)],
    }
    return bs.Network(layers[name], 16)


def error_of(network, design, calibration, spikes):
    simulator, _ = built(lambda: bs.Simulator(network, design, calibration, "cpu", input_spikes=1))
    found = built(lambda: simulator.run(spikes))[0]
    exact = bs.Simulator(network, bs.Float(), device="cpu").run(spikes).outputs
    return np.linalg.norm(found.outputs - exact) / np.linalg.norm(exact)


@pytest.mark.parametrize("design", [LOIHI, XYLO, bs.Fixed(8)], ids=str)
@pytest.mark.parametrize("name", ["integrator", "current", "late spikes", "no synapse"])
def test_a_long_run_after_a_short_calibration_is_that_of_float(rng, design, name):
    network, spikes = network_of(rng, name), rng.random((6, 400, 16)) < 0.1
    assert error_of(network, design, spikes[:, :8], spikes) < 0.06
    # One step suggests the worst case, whose room leaves a current on Xylo few levels to leak.
    assert error_of(network, design, spikes[:, :1], spikes) < (0.11 if design == XYLO else 0.06)


def test_a_state_that_is_slower_than_any_repetition(rng):
    layers = [bs.DenseLayer(rng.uniform(0.5, 1, (2, 4))), bs.LifLayer(1 - 2**-12, None)]
    network, spikes = bs.Network(layers, 4), np.ones((1, 12_000, 4))
    for design in LOIHI, bs.Fixed(8):
        assert error_of(network, design, spikes[:, :2], spikes) < 0.03


@pytest.mark.parametrize("design", [LOIHI, XYLO, bs.Fixed(8)], ids=str)
def test_a_state_that_no_scale_could_hold_does_not_spoil_short_runs(rng, design):
    layers = [bs.DenseLayer(rng.uniform(0, 1, (4, 100))), bs.LifLayer(1 - 2**-15, None)]
    spikes = rng.random((4, 16, 100)) < 0.3
    assert error_of(bs.Network(layers, 100), design, spikes, spikes) < 0.03


def test_spikes_that_a_delay_holds_back_count():
    layers = [bs.DelayLayer(20), bs.DenseLayer([[0.3]], [0.001]), bs.LifLayer(1 - 2**-7, None)]
    network, spikes = bs.Network(layers, 1), np.ones((1, 400, 1))
    assert error_of(network, XYLO, spikes[:, :8], spikes) < 0.03


def test_the_range_is_half_the_settled_size_in_any_batches_and_on_any_device(device):
    layers = [bs.DenseLayer([[0.3]]), bs.LifLayer(1 - 2**-7, None)]
    network, spikes = bs.Network(layers, 1), np.ones((3, 8, 1)) * [[[0]], [[1]], [[0]]]
    whole = bs.Simulator(network, LOIHI, spikes, "cpu", input_spikes=1).ranges
    assert whole == {"lif1": pytest.approx(0.3 * 2**7 / 2, 1e-4)}
    assert (
        bs.Simulator(network, LOIHI, iter(spikes[:, None]), device, input_spikes=1).ranges == whole
    )


def test_designs_in_a_sweep_have_the_ranges_that_they_have_alone(rng):
    network, spikes = network_of(rng, "late spikes"), rng.random((6, 8, 16)) < 0.1
    shared = Calibration(spikes, network)
    for design in bs.Fixed(8, layers={"lif2": LOIHI, "dense2": LOIHI}), bs.Fixed(8):
        first, second = (
            built(
                lambda own=own, design=design: bs.Simulator(
                    network, design, own, "cpu", input_spikes=1
                )
            )[0]
            for own in (shared, spikes)
        )
        assert first.ranges == second.ranges
