"""Each gradient, against the slope of the exact simulation's mean."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import bitspike as bs
import bitspike.torch
from bitspike import adders

LENGTH = 32768
STEP = 0.04
SEEDS = 3


def independent(seed=0, **options):
    return bs.Stochastic(
        LENGTH, inputs=bs.Philox(2 * seed + 1), weights=bs.Philox(2 * seed + 2), **options
    )


def reseeded(design, seed):
    if not isinstance(design, bs.Stochastic):
        return design
    inputs, weights = (
        bs.Philox(2 * seed + 1 + at) if isinstance(own, bs.Philox) else own
        for at, own in enumerate((design.inputs, design.weights))
    )
    return replace(design, inputs=inputs, weights=weights)


def operands(rng, shape, is_signed):
    """Clear of 0 and 1, where the mean has corners."""
    sizes = rng.uniform(0.15, 0.7, shape)
    return (sizes * rng.choice([-1, 1, 1], shape) if is_signed else sizes).astype(np.float32)


def slopes(function, values):
    found = np.zeros(values.shape)
    for at in np.ndindex(values.shape):
        step = np.zeros_like(values)
        step[at] = STEP
        found[at] = (function(values + step) - function(values - step)) / (2 * STEP)
    return found


def assert_follows_the_mean(design, layer, inputs, tolerance, rng):
    def network(weights):
        return bs.Network({"layer": replace(layer, weights=weights)}, inputs.shape[1:])

    def simulators(weights):
        return [
            bs.Simulator(network(weights), reseeded(design, seed), device="cpu", ranges=ranges)
            for seed in range(SEEDS)
        ]

    def loss(built, values):
        return np.mean([np.sum(each.run(values).outputs * pull) for each in built])

    is_unscaled = getattr(getattr(design, "input_levels", None), "scale", "") == "none"
    ranges = None if is_unscaled else {"layer": 1.0}
    model = bs.torch.convert(network(layer.weights), design, device="cpu", ranges=ranges)
    given = torch.tensor(inputs, requires_grad=True)
    outputs = model(given)
    pull = rng.uniform(0.5, 1.5, outputs.shape)
    (outputs * torch.tensor(pull)).sum().backward()

    built = simulators(layer.weights)
    of_inputs = slopes(lambda values: loss(built, values), inputs)
    of_weights = slopes(lambda values: loss(simulators(values), inputs), layer.weights)
    for found, mean in (given.grad, of_inputs), (model.layers["layer"].weight.grad, of_weights):
        assert np.linalg.norm(found.numpy() - mean) < tolerance * np.linalg.norm(mean)


def dense(rng, design):
    is_signed = getattr(design, "coding", "") != "unipolar"
    weights = operands(rng, (2, 11), is_signed)
    weights[:, 0] = 0.9
    return bs.DenseLayer(weights), operands(rng, (2, 11), is_signed)


ADDERS = {
    "exact": "exact",
    "or": "or",
    "or of 4": adders.Or(4),
    "or-2": adders.Or(n=2),
    "mux": "mux",
    "mux of 4": adders.Mux(group=4),
    "apc": "apc",
    "counter": "counter",
}


@pytest.mark.parametrize(
    ("coding", "adder"),
    [
        (coding, adder)
        for coding in ("split-unipolar", "unipolar", "bipolar")
        for adder in ADDERS
        if coding != "bipolar" or not adder.startswith("or")
    ],
)
def test_each_coding_and_adder(coding, adder, rng):
    design = independent(coding=coding, adder=ADDERS[adder])
    layer, inputs = dense(rng, design)
    # The OR's proxy is that of many small products.
    assert_follows_the_mean(design, layer, inputs / (1 + adder.startswith("or")), 0.2, rng)


@pytest.mark.parametrize("coding", ["split-unipolar", "unipolar", "bipolar"])
def test_the_conditional_multiplier(coding, rng):
    design = bs.Stochastic(1024, coding=coding, multiplier="conditional")
    assert_follows_the_mean(design, *dense(rng, design), 0.15, rng)


@pytest.mark.parametrize(
    "design",
    [
        bs.Fixed(12),
        bs.Stochastic(1024),
        bs.Stochastic.ugemm(4096),
        bs.Stochastic(1024, multiplier="counter"),
        bs.Stochastic(1024, multiplier="signed_counter"),
    ],
    ids=["fixed", "default", "ugemm", "counter", "signed counter"],
)
def test_whole_designs(design, rng):
    assert_follows_the_mean(design, *dense(rng, design), 0.15, rng)


@pytest.mark.parametrize(
    "design",
    [
        bs.Fixed(12, accumulator_bits=23),
        independent(coding="unipolar", adder=adders.Exact(16)),
        independent(coding="unipolar", adder=adders.Counter(2)),
    ],
    ids=["accumulator", "exact", "counter"],
)
def test_a_full_adder_passes_no_gradient(design, rng):
    weights = np.array([[0.9] * 8, [0.9] + [0.2] * 7], np.float32) + rng.uniform(0, 0.02, (2, 8))
    weights[:, 0] = 1
    inputs = np.array([[0.8] * 8, [0.1] * 8], np.float32)
    network = bs.Network({"layer": bs.DenseLayer(weights)}, (8,))
    model = bs.torch.convert(network, design, ranges={"layer": 1.0})
    simulator, given = model.simulator(), torch.tensor(inputs, requires_grad=True)
    model(given)[:, 0].sum().backward()
    rise = simulator.run(inputs + STEP).outputs - simulator.run(inputs - STEP).outputs
    assert abs(rise[0, 0]) < 0.01 < rise[1, 0]
    np.testing.assert_allclose(given.grad.sum(1), rise[:, 0] / (2 * STEP), rtol=0.1, atol=0.05)


@pytest.mark.parametrize(
    "adder", ["exact", "mux", "apc", adders.Or("column"), adders.Or(channels=1)], ids=str
)
def test_a_convolution_with_every_option(adder, rng):
    weights = operands(rng, (2, 2, 2, 2), True)
    weights[:, 0, 0, 0] = 0.9
    layer = bs.ConvLayer(weights, stride=(1, 2), dilation=(2, 1), pads=(1, 0, 0, 1), groups=2)
    inputs = operands(rng, (1, 4, 3, 3), True)
    assert_follows_the_mean(independent(adder=adder), layer, inputs, 0.25, rng)


@pytest.mark.parametrize("place", ["inputs", "weights"])
@pytest.mark.parametrize("coding", ["unipolar", "bipolar"])
def test_flipped_bits(coding, place, rng):
    design = independent(coding=coding, faults=bs.Faults(flip=0.2, on=place))
    assert_follows_the_mean(design, *dense(rng, design), 0.15, rng)


def test_a_clipped_input_pulls_on_the_range_and_not_on_itself():
    network = bs.Network({"layer": bs.DenseLayer([[0.5, 1.0]])}, (2,))
    model = bs.torch.convert(network, bs.Fixed(12), [[1.0, 1.0]], tune=False)
    given = torch.tensor([[0.5, 3.0]], requires_grad=True)
    model(given).sum().backward()
    np.testing.assert_allclose(given.grad, [[0.5, 0]], atol=1e-3)
    # The output is 0.25 + range.
    [span] = model.simulator().ranges.values()
    assert model.layers["layer"].log_range.grad.item() == pytest.approx(span, abs=1e-2)
