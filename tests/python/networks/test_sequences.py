"""The operations with state, against float64 loops."""

import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits


def delta_operands(rng, steps, keys, values, heads=2):
    q, k = rng.normal(size=(2, 3, steps, heads, keys)) / np.sqrt(keys)
    return q, k, rng.normal(size=(3, steps, heads, values)), *rng.random((2, 3, steps, heads))


@pytest.mark.parametrize("taps", [1, 2, 5])
def test_causal_conv1d(device, rng, taps):
    x, w = rng.normal(size=(3, 7, 19)).astype(np.float32), rng.normal(size=(19, taps))
    start = rng.normal(size=(3, 19, taps - 1)).astype(np.float32)
    y, window = bs.ops.causal_conv1d(x, w, start, device=device)

    history = np.concatenate([start, x.swapaxes(1, 2)], axis=2)
    sums = np.stack([(history[..., t : t + taps] * w).sum(axis=2) for t in range(7)], axis=1)
    np.testing.assert_allclose(y, sums / (1 + np.exp(-sums)), rtol=1e-5, atol=1e-6)
    assert_same_bits(window, history[..., 7:])

    resident = bs.DeviceArray(start, device)
    for t in range(7):
        step, resident = bs.ops.causal_conv1d(x[:, t : t + 1], w, resident)
        assert_same_bits(step.numpy(), y[:, t : t + 1])
    assert resident.device == device
    assert_same_bits(resident.numpy(), window)


@pytest.mark.parametrize(("keys", "values"), [(1, 1), (5, 3), (33, 70), (128, 16)])
def test_gated_delta(device, rng, keys, values):
    operands = delta_operands(rng, 6, keys, values)
    y, state = bs.ops.gated_delta(*operands, scale=0.5, device=device)

    exact, resident = np.zeros((3, 2, values, keys)), None
    for t in range(6):
        q, k, v, decay, beta = (each[:, t] for each in operands)
        exact *= decay[..., None, None]
        delta = beta[..., None] * (v - np.einsum("nhvk,nhk->nhv", exact, k))
        exact += delta[..., None] * k[..., None, :]
        np.testing.assert_allclose(y[:, t], np.einsum("nhvk,nhk->nhv", exact, q) / 2, atol=1e-5)

        one_step = (bs.DeviceArray(each[:, t : t + 1], device) for each in operands)
        step, resident = bs.ops.gated_delta(*one_step, resident, scale=0.5)
        assert_same_bits(step.numpy(), y[:, t : t + 1])
    np.testing.assert_allclose(state, exact, atol=1e-5)
    assert_same_bits(resident.numpy(), state)
    assert_same_bits(y, bs.ops.gated_delta(*operands, scale=0.5, device="cpu:scalar")[0])


def test_no_call_changes_the_state_that_it_was_given(device, rng):
    start = rng.normal(size=(3, 2, 4, 5)).astype(np.float32)
    state = bs.DeviceArray(start, device)
    q, k, v, decay, beta = operands = delta_operands(rng, 2, 5, 4)
    bs.ops.gated_delta(*operands, state)
    with pytest.raises(ValueError, match=r"beta must be \(batch, steps, heads\), here \(3, 2, 2\)"):
        bs.ops.gated_delta(q, k, v, decay, beta[:1], state)
    assert_same_bits(state.numpy(), start)

    y, after = bs.ops.gated_delta(*(each[:, :0] for each in operands), start, device=device)
    assert y.shape == (3, 0, 2, 4)
    assert_same_bits(after, start)
    assert not np.shares_memory(after, start)


def test_bad_arguments_are_named(rng):
    x, w = np.ones((2, 3, 4)), np.ones((4, 3))
    for arguments, message in [
        ((x[0], w), r"x must be \(batch, steps, channels\)"),
        ((x, w.T), r"w must be \(channels, taps\)"),
        ((x, w * np.nan), "weights must be finite"),
        ((x, w, x), r"window must be \(batch, channels, taps - 1\), here \(2, 4, 2\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            bs.ops.causal_conv1d(*arguments)
    with pytest.raises(ValueError, match=r"state must be \(batch, heads, dv, dk\)"):
        bs.ops.gated_delta(*delta_operands(rng, 2, 5, 4), np.zeros((3, 2, 5, 4)))
    with pytest.raises(ValueError, match="scale must be finite"):
        bs.ops.gated_delta(*delta_operands(rng, 2, 5, 4), scale=np.nan)
