"""A leaky state has room for the size at which it settles, however short the calibration was."""

import pickle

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


def read_out(kind, decay):
    if kind == "lif":
        return bs.LifLayer(decay, None)
    return bs.NeuronLayer(f"v = {decay} * v + x", output="v", state={"v": 0})


def read_out_network(rng, kind, decay=0.99, dense_behind=False):
    layers = [bs.DenseLayer(rng.normal(0.1, 0.3, (8, 16))), read_out(kind, decay)]
    return bs.Network(layers + [bs.DenseLayer(rng.normal(size=(4, 8)))] * dense_behind, 16)


@pytest.mark.parametrize("kind", ["lif", "equations"])
@pytest.mark.parametrize(
    ("design", "decay", "dense_behind"),
    [
        (bs.Fixed(8, state_bits=16), 0.99, False),
        (bs.Fixed(8, state_bits=16), 1, False),
        (bs.Fixed(16), 0.99, True),
    ],
    ids=["leaky", "no leak", "dense"],
)
def test_bits_that_can_be_spared_serve_short_and_long_runs(rng, kind, design, decay, dense_behind):
    network, spikes = (
        read_out_network(rng, kind, decay, dense_behind),
        rng.random((6, 300, 16)) < 0.1,
    )
    for calibrated, steps in (8, 8), (8, 300), (300, 300):
        assert error_of(network, design, spikes[:, :calibrated], spikes[:, :steps]) < 0.03


@pytest.mark.parametrize(
    ("kind", "design", "layer"),
    [
        ("lif", bs.Fixed(8), "dense2"),
        ("equations", bs.Fixed(8), "dense2"),
        ("lif", bs.Fixed(8, state_bits=12), "lif1"),
    ],
    ids=["dense", "dense behind equations", "integrator"],
)
def test_a_run_that_outgrows_few_bits_is_refused_with_remedies_that_work(rng, kind, design, layer):
    network = read_out_network(rng, kind, dense_behind=layer == "dense2")
    spikes = rng.random((6, 400, 16)) < 0.1
    with pytest.raises(ValueError, match=f"'{layer}' has outgrown.* after 8 steps.* of 200 steps"):
        error_of(network, design, spikes[:, :8], spikes)
    assert error_of(network, design, spikes[:, :8], spikes[:, :8]) < 0.02
    assert error_of(network, design, spikes[:, :200], spikes) < 0.1

    ranges = bs.Simulator(network, design, spikes[:, :8], "cpu", input_spikes=1).ranges
    found = bs.Simulator(network, design, None, "cpu", ranges=ranges, input_spikes=1).run(spikes)
    assert (found.clipping[layer].clipped if layer == "dense2" else found.overflows[layer]) > 1000


def test_a_copy_refuses_the_same_run(rng):
    network, spikes = read_out_network(rng, "lif", dense_behind=True), rng.random((6, 80, 16)) < 0.1
    simulator = bs.Simulator(network, bs.Fixed(8), spikes[:, :4], "cpu", input_spikes=1)
    with pytest.raises(ValueError, match="'dense2' has outgrown its range"):
        pickle.loads(pickle.dumps(simulator)).run(spikes)


@pytest.mark.parametrize(
    "design", [bs.Fixed(2), bs.Fixed(3), bs.Stochastic(16), bs.Stochastic(256)], ids=str
)
def test_what_a_range_was_chosen_to_clip_is_no_cause_for_refusal(rng, design):
    network, spikes = read_out_network(rng, "lif", 0.95, True), rng.random((40, 40, 16)) < 0.1
    result = bs.Simulator(network, design, spikes[:, :30], "cpu", input_spikes=1).run(spikes)
    assert result.clipping["dense2"].clipped > 0


@pytest.mark.parametrize("design", [bs.Fixed(8, state_bits=16), bs.Fixed(16, state_bits=24)])
def test_the_largest_value_stays_the_range_of_a_stated_width(rng, design):
    network, spikes = read_out_network(rng, "lif", 1, True), rng.random((6, 25, 16)) < 0.1
    reached = bs.Simulator(network, bs.Float()).run(spikes, record="lif1").records["lif1"].output
    simulator = bs.Simulator(network, design, spikes, "cpu", input_spikes=1, range_rule="max")
    assert simulator.ranges == dict.fromkeys(["lif1", "dense2"], np.abs(reached).max())


def test_the_steps_of_earlier_pieces_count_and_padding_does_not(rng):
    network, spikes = read_out_network(rng, "lif", dense_behind=True), rng.random((6, 80, 16)) < 0.1
    simulator = bs.Simulator(network, bs.Fixed(8), spikes[:, :8], "cpu", input_spikes=1)
    padded = simulator.run(spikes | (np.arange(80) % 2 == 0)[:, None], durations=[8] * 6)
    assert padded.clipping["dense2"].clipped > 0.1 * padded.clipping["dense2"].total
    state = None
    with pytest.raises(ValueError, match="has outgrown its range"):
        for piece in np.split(spikes, 10, axis=1):
            state = simulator.run(piece, state=state).state


def test_equations_that_fire_are_held_to_their_calibration_too(rng):
    layers = [bs.DenseLayer(rng.normal(0.12, 0.18, (20, 30))), bs.neurons.adaptive_lif()]
    network, spikes = bs.Network(layers, 30), rng.random((4, 600, 30)) < 0.15
    with pytest.raises(ValueError, match="'neuron1' has outgrown its range"):
        error_of(network, bs.Fixed(8, state_bits=16), spikes[:, :2], spikes)
