"""A state is refused if it holds a value that no run of the simulator could have left."""

import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits

FLOAT, FIXED, STOCHASTIC = bs.Float(), bs.Fixed(state_bits=10), bs.Stochastic(8, state_bits=10)
SPIKES = np.ones((2, 5, 3))
OUT_OF_REACH = [
    ("lif", "output", [-1, 0.5, 3, np.nan, np.inf], "whole numbers from 0 to 2"),
    ("lif", "refractory", [-1, 5], "whole numbers from 0 to 4"),
    ("late", "pending", [-1, 0.5, 3, np.nan], "whole numbers from 0 to 2"),
]
INTEGERS = [
    ("lif", name, [-513, 512], "whole numbers from -512 to 511") for name in ("voltage", "current")
]


def simulator(design, device="cpu"):
    layers = {
        "lif": bs.LifLayer(0.5, current_decay=0.5, reset="subtract", max_spikes=2, refractory=4),
        "back": bs.DenseLayer(np.arange(-4, 5).reshape(3, 3) / 4),
        "late": bs.DelayLayer(2),
        "out": bs.DenseLayer([[1, -0.5, 0.25]]),
    }
    edges = [("input", "lif"), ("lif", "back"), ("back", "lif"), ("lif", "late"), ("late", "out")]
    return bs.Simulator(bs.Network(layers, 3, edges=edges), design, device=device)


def changed(state, layer, name, value):
    arrays = dict(state)
    arrays[layer][name] = arrays[layer][name].copy()
    arrays[layer][name].flat[-1] = value
    return bs.State(arrays, step=state.step)


@pytest.mark.parametrize(
    ("design", "layer", "name", "values", "rule"),
    [(design, *each) for design in (FLOAT, FIXED, STOCHASTIC) for each in OUT_OF_REACH]
    + [(design, *each) for design in (FIXED, STOCHASTIC) for each in INTEGERS],
)
def test_a_value_out_of_reach_is_named(design, layer, name, values, rule):
    tested = simulator(design)
    state = tested.run(SPIKES).state
    for value in values:
        with pytest.raises(ValueError, match=rf"{layer} {name} must be {rule}, .* at \(1, "):
            tested.run(SPIKES, state=changed(state, layer, name, value))


@pytest.mark.parametrize("design", [FLOAT, FIXED, STOCHASTIC], ids=["float", "fixed", "streams"])
def test_the_extremes_within_reach_give_the_same_bits_everywhere(design, device):
    tested, scalar = simulator(design, device), simulator(design, "cpu:scalar")
    for spikes, wait, level in [(2, 4, 511), (-0.0, 0, -512)]:
        state = scalar.run(SPIKES).state
        for name, value in {"output": spikes, "refractory": wait, "voltage": level}.items():
            state = changed(state, "lif", name, value)
        state = changed(changed(state, "lif", "current", level), "late", "pending", spikes)
        found, expected = (each.run(SPIKES, state=state) for each in (tested, scalar))
        assert_same_bits(found.outputs, expected.outputs)
        assert found.state == expected.state


def test_the_state_of_a_wider_design_is_taken_only_if_it_fits(device):
    narrow, wide = simulator(FIXED, device), simulator(bs.Fixed(state_bits=24), device)
    assert narrow.run(SPIKES, state=wide.run(0 * SPIKES).state).state.step == 10
    with pytest.raises(ValueError, match=r"from -16 to 15\.96"):
        narrow.run(SPIKES, state=wide.run(-10 * SPIKES).state)


def test_nothing_negative_waits_behind_a_relu():
    network = bs.Network([bs.ReluLayer(), bs.DelayLayer(1), bs.DenseLayer([[1, 1, 1]])], 3)
    tested = bs.Simulator(network, bs.Stochastic(8), SPIKES, "cpu")
    state = tested.run(SPIKES).state
    assert tested.run(SPIKES, state=changed(state, "delay1", "pending", 0.5)).outputs[1, 0] == 2.5
    with pytest.raises(ValueError, match="delay1 pending must be at least 0"):
        tested.run(SPIKES, state=changed(state, "delay1", "pending", -0.5))
