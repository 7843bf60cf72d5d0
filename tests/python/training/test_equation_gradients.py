"""Training through neurons that are equations, against LifLayer and against PyTorch's autograd."""

import pickle
from dataclasses import replace
from math import pi

import numpy as np
import pytest
import torch

import bitspike as bs
import bitspike.torch
from reference import assert_same_bits
from training_cases import equations

NEURONS, STEPS = 5, 12
INTEGERS = bs.Fixed(16, state_bits=28, state_fraction_bits=20)
LIFS = {
    "to a value": (
        {"decay": 0.75, "v_reset": -0.25},
        bs.NeuronLayer("v = 0.75 * v + x", "v > 1", "v = -0.25", state={"v": 0}),
    ),
    "in millivolts": (
        {"decay": 0.75, "gain": 16, "threshold": -48, "v_reset": -72, "v_leak": -64},
        bs.NeuronLayer(
            "v += ((-64 - v) >> 2) + (x << 4)", "not v <= -48", "v = -72", state={"v": -64}
        ),
    ),
    "by neuron": (
        {"decay": 0.75, "reset": "subtract", "threshold": np.arange(1, 6) / 2},
        bs.NeuronLayer(
            "v = 0.75 * v + x; s = v > top; v -= s * top",
            "s",
            state={"v": 0},
            parameters={"top": np.arange(1, 6) / 2},
            formats={"s": (2, 1)},
        ),
    ),
    "a step late": (
        {"decay": 0.75, "reset": "subtract_next_step"},
        bs.NeuronLayer(
            "v = 0.75 * v + x - s\nif v > 1: s = 1\nelse: s = 0", "s", state={"v": 0, "s": 0}
        ),
    ),
    "with a current and a floor": (
        {"decay": 0.75, "current_decay": 0.5, "v_floor": -0.25},
        bs.NeuronLayer(
            "i = i / 2 + x; v = 0.75 * max(v, -0.25) + i", "v > 1", "v = 0", state={"v": 0, "i": 0}
        ),
    ),
    "refractory": (
        {"decay": 0.75, "refractory": 2},
        bs.NeuronLayer(
            "wait = max(wait - 1, 0)\nif wait == 0: v = 0.75 * v + x",
            "v > 1 and wait == 0",
            "v = 0; wait = 3",
            state={"v": 0, "wait": 0},
        ),
    ),
}


def pulled(function, inputs):
    """Its outputs, and the gradient of a fixed random mixture of them."""
    inputs = torch.tensor(inputs, dtype=torch.float32, requires_grad=True)
    outputs = function(inputs)
    pull = torch.randn(outputs.shape, generator=torch.Generator().manual_seed(0))
    return outputs.detach(), torch.autograd.grad((outputs * pull).sum(), inputs)[0]


def alone(layer, design=None, shape=(NEURONS,), **options):
    network = bs.Network({"cell": layer}, shape)
    return bs.torch.convert(network, design or bs.Float(), device="cpu", **options)


def stepped(step, *state):
    """``step`` takes the input and the state, and gives the output and the state."""

    def run(inputs):
        now, outputs = [torch.zeros_like(inputs[:, 0]) + each for each in state], []
        for x in inputs.unbind(1):
            output, *now = step(x, *now)
            outputs.append(output)
        return torch.stack(outputs, 1)

    return run


def above(margin, width):
    smooth = torch.atan(pi * margin / width) / pi
    return (margin > 0).float() + (smooth - smooth.detach())


def assert_same_slopes(model, written_out, inputs, tolerance=1e-4):
    found, expected = pulled(model, inputs), pulled(written_out, inputs)
    assert expected[1].abs().max() > 100 * tolerance
    torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("design", [bs.Float(), INTEGERS], ids=["float", "integers"])
@pytest.mark.parametrize("has_loop", [False, True], ids=["forward", "loop"])
@pytest.mark.parametrize("kind", LIFS)
def test_a_lif_has_the_gradients_of_a_lif_layer(kind, has_loop, design, rng):
    back = {"back": bs.DenseLayer(rng.normal(0, 0.4, (NEURONS, NEURONS)))} if has_loop else {}
    edges = [("input", "cell")] + [("cell", "back"), ("back", "cell")] * has_loop

    def model(cell):
        network = bs.Network({"cell": cell, **back}, (NEURONS,), edges=edges, output="cell")
        return bs.torch.convert(network, design, device="cpu")

    arguments, written = LIFS[kind]
    inputs = rng.normal(0.4, 0.6, (3, STEPS, NEURONS))
    assert 0.05 < pulled(model(written), inputs)[0].mean() < 0.95
    assert_same_slopes(model(written), model(bs.LifLayer(**arguments)), inputs, 1e-3)


@pytest.mark.parametrize("design", [bs.Float(), INTEGERS], ids=["float", "integers"])
@pytest.mark.parametrize("shape", [(NEURONS,), (2, 3, 4)], ids=["row", "image"])
def test_smooth_equations_have_their_true_gradient(shape, design, rng):
    rate = rng.uniform(0.2, 0.8, shape)
    layer = bs.NeuronLayer(
        """
        g = 1 / (1 + exp(-x - w))
        if x > 0: w = rate * w + log(1 + v ** 2)
        else: w = min(w, abs(x)) - 0.25
        v = g * v + x / (2 + w * w)""",
        output="v * w",
        state={"v": 0.5, "w": rate},
        parameters={"rate": rate},
    )

    def step(x, v, w):
        g = (x + w).sigmoid()
        w = torch.where(x > 0, own * w + (1 + v**2).log(), w.minimum(x.abs()) - 0.25)
        v = g * v + x / (2 + w * w)
        return v * w, v, w

    own, inputs = torch.tensor(rate).float(), rng.normal(size=(2, 6, *shape))
    assert_same_slopes(alone(layer, design, shape), stepped(step, 0.5, own), inputs, 2e-3)


def test_izhikevich_has_a_surrogate_in_millivolts(rng):
    def step(x, v, u):
        v, u = v + 0.5 * (0.04 * v * v + 5 * v + 140 - u + x), u + 0.01 * (0.2 * v - u)
        spikes = above(v - 30, 30 + 65)
        return spikes, torch.where(spikes > 0.5, -65, v), u + 8 * spikes.detach()

    inputs = rng.normal(30, 10, (2, 24, NEURONS))
    assert_same_slopes(alone(bs.neurons.izhikevich()), stepped(step, -65, -13), inputs, 5e-4)


def test_a_spike_passes_gradients_to_what_does_not_lead_back_to_it(rng):
    layer = bs.NeuronLayer(
        "v = 0.75 * v + x; trace *= 0.5",
        "v > 1",
        "v -= 1; trace += 1",
        output="trace + v",
        state={"v": 0, "trace": 0},
    )

    def step(x, v, trace):
        v = 0.75 * v + x
        spikes = above(v - 1, 0.25)
        v, trace = v - spikes.detach(), 0.5 * trace + spikes
        return trace + v, v, trace

    model = alone(layer)
    model.layers["cell"].widths /= 4
    assert_same_slopes(model, stepped(step, 0, 0), rng.normal(0.4, 0.6, (3, STEPS, NEURONS)))


def test_either_side_of_an_or_can_fire(rng):
    def step(x):
        high, low = above(x - 2, 2), above(-1 - x, 1)
        return (high + low - high * low,)

    layer = bs.NeuronLayer(fires="x > 2 or x < -1")
    assert_same_slopes(alone(layer), stepped(step), rng.normal(0, 2, (3, 4, NEURONS)))


@pytest.mark.parametrize("design", [bs.Float(), INTEGERS], ids=["float", "integers"])
def test_a_branch_that_is_not_taken_makes_no_nan(design):
    layer = bs.NeuronLayer(output="log(x) if x > 0 else exp(200 * x + 100 * abs(x) * (x > 0))")
    inputs = torch.tensor([[[-1.0, 0.5, 4.0]]], requires_grad=True)
    alone(layer, design, (3,))(inputs).sum().backward()
    torch.testing.assert_close(inputs.grad, torch.tensor([[[0, 2, 0.25]]]))


def test_an_exponential_may_overflow_on_the_way_to_a_spike():
    layer = bs.NeuronLayer("v += exp(x)", "v > 4", "v = 0", state={"v": 0})
    outputs, gradient = pulled(alone(layer, shape=(1,)), [[[0], [500], [0]]])
    assert outputs.flatten().tolist() == [0, 1, 0]
    assert (gradient.flatten() != 0).tolist() == [True, False, True] and gradient.isfinite().all()


def test_rounding_passes_gradients_and_a_full_register_none():
    layer = bs.NeuronLayer("y = floor(3 * x) + x // 0.5", output="y", formats={"y": (4, 1)})
    inputs = torch.tensor([[[-9, -0.7, 1.1, 9]]], requires_grad=True)
    outputs = alone(layer, bs.Fixed(), (4,), ranges={"cell": 9})(inputs)
    outputs.sum().backward()
    assert outputs.flatten().tolist() == [-8, -5, 5, 7]
    assert inputs.grad.flatten().tolist() == [0, 5, 5, 0]


@pytest.mark.parametrize("design", [bs.Float(), INTEGERS], ids=["float", "integers"])
@pytest.mark.parametrize("shape", [(NEURONS,), (2, 3, 4)], ids=["row", "image"])
@pytest.mark.parametrize("has_loop", [False, True], ids=["forward", "loop"])
def test_gradients_have_the_noise_that_the_engine_drew(has_loop, shape, design):
    cell = bs.NeuronLayer(output="a * normal() + a * uniform() + 0 * b", inputs=["a", "b"], seed=7)
    edges = [("input", "relu"), ("relu", "cell"), ("cell" if has_loop else "input", "cell")]
    network = bs.Network({"relu": bs.ReluLayer(), "cell": cell}, shape, edges=edges, output="cell")
    model = bs.torch.convert(network, design, device="cpu")
    inputs, found = torch.ones(2, 4, *shape, requires_grad=True), []
    for training in True, True, False:
        outputs = model.train(training)(inputs)
        # They are linear in inputs of 1, and so are their own slopes.
        torch.testing.assert_close(torch.autograd.grad(outputs.sum(), inputs)[0], outputs)
        assert not any(map(outputs.equal, found))
        found.append(outputs)


@pytest.mark.parametrize("shape", [(NEURONS,), (2, 3, 4)], ids=["row", "image"])
def test_edges_reach_their_inputs_in_order_and_in_their_own_units(shape, rng):
    layers = {
        "z": bs.ElementwiseLayer("multiply", 3),
        "a": bs.ElementwiseLayer("multiply", 5),
        "cell": bs.NeuronLayer(
            output="p + 7 * q", inputs=["p", "q", "p"], formats={"p": (16, 0.25)}
        ),
    }
    edges = [("input", "z"), ("input", "a"), ("z", "cell"), ("a", "cell"), ("input", "cell")]
    model = bs.torch.convert(
        bs.Network(layers, shape, edges=edges), bs.Fixed(), device="cpu", ranges={"cell": 20}
    )
    inputs = torch.tensor(rng.normal(size=(2, 3, *shape))).float().requires_grad_()
    (outputs := model(inputs)).sum().backward()
    assert_same_bits(outputs.detach().numpy(), model.simulator().run(inputs.detach()).outputs)
    assert (inputs.grad == 3 + 7 * 5 + 1).all()


@pytest.mark.parametrize("design", [bs.Float(), bs.Fixed(6), bs.Stochastic(32)], ids=str)
def test_a_model_has_its_simulators_bits_and_survives_a_pickle(design, rng):
    network, samples = equations(rng)
    model = pickle.loads(pickle.dumps(bs.torch.convert(network, design, samples, "cpu")))
    by_layer = model._layer_by_layer(samples, bs._run.layer_runner.Draw())
    expected = model.simulator().run(samples).outputs
    assert np.ptp(expected) > 0
    np.testing.assert_allclose(by_layer.detach(), expected, atol=1e-3)
    with torch.no_grad():
        assert model(samples).shape == expected.shape
    model(samples).sum().backward()
    for name in "in", "back", "out":
        gradient = model.layers[name].weight.grad
        assert gradient.isfinite().all() and gradient.any()


@pytest.mark.parametrize(
    "layer",
    [bs.NeuronLayer(fires="x == 3"), replace(bs.neurons.adaptive_lif(), output="a")],
    ids=["equality", "reset"],
)
def test_neurons_that_would_pass_no_gradient_are_refused(layer):
    with pytest.raises(ValueError, match="layer 'cell': its inputs reach its output only through"):
        alone(layer)


@pytest.mark.parametrize("model", [bs.neurons.adaptive_lif, bs.neurons.izhikevich])
def test_the_usual_models_learn_images(model, rng):
    _, images, labels = bs.load_demo()
    x, y = torch.tensor(images).flatten(1)[:, None].expand(-1, 24, -1), torch.tensor(labels).long()
    first, last = (
        bs.DenseLayer(rng.normal(size=(n, m)) / m**0.5) for n, m in [(32, 784), (10, 32)]
    )
    trained = bs.torch.convert(bs.Network([first, model(), last], (784,)), bs.Float(), device="cpu")
    optimiser = torch.optim.Adam(trained.parameters(), 0.01)
    for rows in rng.integers(800, size=(60, 32)):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(trained(x[rows]).sum(1), y[rows]).backward()
        optimiser.step()
    assert trained.simulator().run(x[800:], y[800:]).accuracy > 0.35


def test_chosen_formats_give_the_spikes_and_gradients_of_float(rng):
    update = "v += 1e-4 / 2e-10 * (1e-8 * (-0.07 - v) + x)"
    layer = bs.NeuronLayer(update, "v > -0.05", "v = -0.06", state={"v": -0.055})
    inputs = rng.uniform(0, 9e-9, (2, STEPS, NEURONS))
    real, fixed = (
        pulled(alone(layer, design, calibration=inputs), inputs)
        for design in (bs.Float(), bs.Fixed(8))
    )
    assert real[0].any() and torch.equal(real[0], fixed[0])
    torch.testing.assert_close(fixed[1], real[1], rtol=0, atol=1e-3 * real[1].abs().max())


def test_a_checkpoint_brings_the_ranges_of_its_variables(rng):
    layer = bs.NeuronLayer("v = 0.9 * v + x", output="v", state={"v": 0})
    inputs = rng.uniform(0, 1e-9, (2, STEPS, NEURONS))
    saved = alone(layer, bs.Fixed(8), calibration=inputs)
    other = alone(layer, bs.Fixed(8), ranges={"cell": 1})
    other.load_state_dict(saved.state_dict())
    assert torch.equal(pulled(other, inputs)[0], pulled(saved, inputs)[0])
    assert other.simulator().ranges == saved.simulator().ranges


def test_a_slow_read_out_of_nanoamperes_trains_as_in_float(rng):
    layer = bs.NeuronLayer("m += 1e-5 * (x - m)", output="m", state={"m": 0})
    inputs = rng.uniform(0, 1e-9, (2, STEPS, NEURONS))
    real, fixed = (
        pulled(alone(layer, design, calibration=inputs), inputs)
        for design in (bs.Float(), bs.Fixed(8))
    )
    torch.testing.assert_close(fixed[0], real[0], rtol=0, atol=1e-2 * real[0].max())
    torch.testing.assert_close(fixed[1], real[1], rtol=0, atol=1e-3 * real[1].abs().max())
