"""Training through products of two computed values."""

import numpy as np
import pytest
import torch

import bitspike as bs
import bitspike.torch
from attention_networks import attention, in_a_row, product_of
from reference import assert_same_bits


@pytest.mark.parametrize("design", [bs.Float(), bs.Fixed(16)], ids=str)
def test_gradients_are_pytorchs_up_to_the_ranges(device, rng, design):
    first, second = (rng.normal(size=(4, 3, *shape)) for shape in ((2, 5), (5, 7)))
    ranges = None if design == bs.Float() else {"product": (1.0, 1.5)}
    model = bs.torch.convert(product_of((3, 2, 5), (3, 5, 7)), design, None, device, ranges=ranges)
    x = torch.tensor(in_a_row(first, second), dtype=torch.float32, requires_grad=True)
    a, b = x[:, :30].reshape(first.shape), x[:, 30:].reshape(second.shape)
    wanted = a @ b if ranges is None else a.clamp(-1, 1) @ b.clamp(-1.5, 1.5)
    weights = torch.tensor(rng.normal(size=wanted.shape), dtype=torch.float32)
    found, expected = (torch.autograd.grad(each, x, weights) for each in (model(x), wanted))
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-3)


def test_attention_learns_through_its_streams(rng):
    torch.manual_seed(0)
    x = rng.normal(size=(32, 6, 1, 5)).astype(np.float32)
    labels = torch.tensor(rng.integers(4, size=len(x)))
    model = bs.torch.convert(attention(rng), bs.Stochastic(64), x, "cpu")
    optimiser, losses = torch.optim.Adam(model.parameters(), 0.03), []
    before = model.layers["k"].weight.detach().clone()
    for _ in range(25):
        losses.append(torch.nn.functional.cross_entropy(model(torch.tensor(x)), labels))
        optimiser.zero_grad()
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.2 * losses[0]
    assert not torch.equal(model.layers["k"].weight, before)
    outputs = model.eval()(torch.tensor(x)).detach().numpy()
    assert_same_bits(outputs, model.simulator().run(x).outputs)

    other = bs.torch.convert(attention(rng), bs.Stochastic(64), 2 * x[:4], "cpu")
    other.load_state_dict(model.state_dict())
    assert other.simulator().ranges == model.simulator().ranges
