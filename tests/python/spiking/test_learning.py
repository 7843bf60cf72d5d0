from itertools import pairwise

import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits
from spiking_networks import spikes

RULE = bs.Stdp(potentiation=0.02, depression=0.03, tau_pre=5, tau_post=9, low=-0.5, high=0.75)


def taught(weights):
    """The last inputs, one for each neuron, make it fire. Nothing else can."""
    neurons, inputs = np.shape(weights)
    layers = {
        "plastic": bs.DenseLayer(np.pad(weights, [(0, 0), (0, neurons)])),
        "teacher": bs.DenseLayer(1e4 * np.eye(neurons, inputs + neurons, inputs)),
        "lif": bs.LifLayer(0, 1e3),
    }
    edges = [edge for name in ("plastic", "teacher") for edge in pairwise(["input", name, "lif"])]
    return bs.Network(layers, (inputs + neurons,), edges=edges)


def learnt(weights, inputs, device):
    network = bs.learn(taught(weights), inputs, RULE, layers="plastic", device=device)
    return network.layers["plastic"].weights[:, : np.shape(weights)[1]]


def window(lead):
    """The change for an input spike that comes so many steps before the neuron's."""
    return np.where(lead >= 0, 0.02 * np.exp(-lead / 5), -0.03 * np.exp(lead / 9))


def test_one_pair_follows_the_closed_form_window(device):
    inputs = np.eye(41, 42)
    inputs[20, 41] = 1
    change = learnt(np.zeros((1, 41)), [inputs], device)[0]
    np.testing.assert_allclose(change, window(20 - np.arange(41)), rtol=1e-5)


def test_all_pairs_within_a_sample_add_up(device, rng):
    inputs = spikes(rng, (3, 30, 8), 0.1)
    lead = np.arange(30)[:, None] - np.arange(30)
    expected = np.einsum("stn,tu,sui->ni", inputs[..., 5:], window(lead), inputs[..., :5])
    np.testing.assert_allclose(learnt(np.zeros((3, 5)), inputs, device), expected, atol=1e-6)


def test_weights_stay_within_their_bounds(device):
    inputs = np.tile([[1, 0, 1], [0, 1, 0]], (60, 1, 1))
    assert learnt([[0, 0]], inputs, device).tolist() == [[0.75, -0.5]]


@pytest.fixture
def plastic(rng):
    layers = {
        "in": bs.DenseLayer(rng.uniform(0, 0.2, (9, 20)), rng.normal(0, 0.05, 9)),
        "lif": bs.LifLayer(0.8, refractory=1),
        "back": bs.DenseLayer(rng.uniform(-0.5, 0.1, (9, 9))),
        "out": bs.DenseLayer(rng.uniform(0, 0.7, (2, 9))),
        "last": bs.LifLayer(0.5),
    }
    path = ["input", "in", "lif", "back", "lif", "out", "last"]
    return bs.Network(layers, (20,), edges=pairwise(path))


def test_the_same_bits_on_every_device_and_in_any_pieces(plastic, device, rng):
    inputs, before = spikes(rng, (4, 40, 20)), plastic.layers["in"].weights.copy()
    whole = bs.learn(plastic, inputs, RULE, device="cpu:scalar")
    first = bs.learn(plastic, inputs[:1], RULE, device=device)
    trains = bs.Streams.from_bits(np.moveaxis(inputs[1:], 1, -1))
    pieces = bs.learn(first, trains, RULE, device=device)
    backwards = bs.learn(plastic, inputs[::-1], RULE, device=device)
    for name in "in", "back", "out":
        assert_same_bits(pieces.layers[name].weights, whole.layers[name].weights)
        assert not np.array_equal(backwards.layers[name].weights, whole.layers[name].weights)
    assert_same_bits(plastic.layers["in"].weights, before)
    assert (whole.edges, whole.output) == (plastic.edges, plastic.output)


def test_without_samples_or_steps_nothing_changes(plastic):
    for shape in (0, 5, 20), (2, 0, 20):
        network = bs.learn(plastic, np.zeros(shape), RULE)
        assert_same_bits(network.layers["in"].weights, plastic.layers["in"].weights)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rule": bs.Stdp()}, "'back': its weights must be within the rule's bounds, 0 to 1"),
        ({"rule": bs.Stdp(tau_pre=0)}, "tau_pre must be a positive number of steps"),
        ({"rule": bs.Stdp(low=1)}, "low, 1, must be below high, 1"),
        ({"layers": ["lif"]}, "'lif' cannot learn"),
        ({"layers": ["fc"]}, "no layer named 'fc'"),
        ({"inputs": np.full((1, 2, 20), np.inf)}, "the inputs must be finite"),
        ({"inputs": np.zeros((2, 20))}, r"must have shape \(batch, steps, 20\)"),
    ],
)
def test_bad_arguments_are_refused(arguments, message, plastic):
    with pytest.raises(ValueError, match=message):
        bs.learn(plastic, **{"inputs": np.zeros((1, 2, 20)), "rule": RULE} | arguments)
