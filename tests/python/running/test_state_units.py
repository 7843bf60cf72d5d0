"""A state means the same under every design."""

import pickle
import warnings
from itertools import permutations

import numpy as np
import pytest

import bitspike as bs

DESIGNS = [bs.Float(), bs.Fixed(), bs.Fixed(state_bits=16), bs.Fixed(state_bits=24)]
ONE_SPIKE, SILENCE = [[[1]]], [[[0]]]


def simulator(design, device="cpu"):
    """After one spike, the voltage is 0.9, the current 0.9, and 0.05 is on its way."""
    layers = {
        "in": bs.DenseLayer([[0.9], [0.05]]),
        "late": bs.DelayLayer([0, 1]),
        "lif": bs.LifLayer(1, 2, current_decay=0.5),
    }
    return bs.Simulator(bs.Network(layers, (1,)), design, device=device, input_spikes=1)


def next_voltages(tested, state, inputs=SILENCE):
    record = tested.run(inputs, state=state, record="lif").records["lif"]
    return record.voltage.ravel() * record.scales.get("voltage", 1)


@pytest.mark.parametrize(("before", "after"), list(permutations(DESIGNS, 2)), ids=repr)
def test_a_saved_state_resumes_under_another_design(before, after, device, tmp_path):
    simulator(before, device).run(ONE_SPIKE).state.save(tmp_path / "state.h5")
    found = next_voltages(simulator(after, device), bs.State.load(tmp_path / "state.h5"))
    np.testing.assert_allclose(found, [1.35, 0.05], atol=0.01)


def test_units_follow_a_state_through_pickles_edits_and_batches():
    tested = simulator(bs.Fixed())
    state = tested.run(ONE_SPIKE * 2).state
    assert state["lif"]["voltage"][0, 0] * state.units["lif"]["voltage"] == pytest.approx(0.9, 1e-5)
    assert pickle.loads(pickle.dumps(state)) == bs.State(dict(state), state.step) == state
    whole = tested.run(SILENCE * 2, state=state).state
    assert tested.run(iter([np.zeros((1, 1, 1))] * 2), state=state).state == whole

    arrays = dict(state)
    arrays["lif"]["current"] = np.zeros((2, 2))
    found = next_voltages(tested, bs.State(arrays), SILENCE * 2)
    np.testing.assert_allclose(found, [0.9, 0.05] * 2, atol=1e-5)


def by_hand(voltage, units=None):
    zeros = np.zeros((1, 2), np.int32)
    lif = {"voltage": voltage, "current": zeros}
    return bs.State({"lif": lif, "late": {"pending": np.int32([[[0, 16]]])}}, units=units)


@pytest.mark.parametrize("copy", [np.copy, np.array, np.stack, lambda each: each[[0]]])
def test_copies_of_arrays_keep_their_units(copy):
    tested = simulator(bs.Fixed())
    state = tested.run(ONE_SPIKE).state
    arrays = {layer: {name: copy(own[name]) for name in own} for layer, own in state.items()}
    assert bs.State(arrays, state.step) == state


def test_integers_that_have_lost_their_unit_are_warned_of():
    state = by_hand(np.int32([[115, 0]]))
    with pytest.warns(UserWarning, match="without a unit in late pending, lif voltage. They"):
        simulator(bs.Fixed()).run(SILENCE, state=state)
    with warnings.catch_warnings(action="error"):
        simulator(bs.Fixed(state_bits=16)).run(SILENCE, state=state)


@pytest.mark.filterwarnings("ignore:the state has integers without a unit")
@pytest.mark.parametrize(
    ("design", "unit"), [(bs.Fixed(), 2 / 256), (bs.Fixed(state_bits=24), 2 / 4096)], ids=repr
)
def test_integers_without_a_unit_are_those_of_the_given_width_or_of_16_bits(design, unit):
    tested, levels = simulator(design), np.int32([[115, 0]])
    np.testing.assert_array_equal(next_voltages(tested, by_hand(levels)), [115 * unit, 16 * unit])
    found = next_voltages(tested, by_hand(levels, {"lif": {"voltage": 1 / 64}}))
    assert found[0] == 115 / 64


@pytest.mark.filterwarnings("ignore:the state has integers without a unit")
def test_a_trace_holds_its_state_in_its_own_units(tmp_path):
    tested, path = simulator(bs.Fixed()), tmp_path / "run.h5"
    tested.run(SILENCE, state=by_hand(np.int32([[115, 0]])), record="lif", trace=path)
    bs.assert_replays(path)
    bs.assert_replays(path, tested)
    assert next_voltages(simulator(bs.Float()), bs.State.load(path))[0] == 115 / 128


def test_a_full_register_is_full_under_a_narrower_design():
    full = by_hand(np.int32([[2**19 - 1, -(2**19)]]), {"lif": {"voltage": 2 / 4096}})
    state = simulator(bs.Fixed(state_bits=16)).run(np.zeros((1, 0, 1)), state=full).state
    assert state["lif"]["voltage"].tolist() == [[32767, -32768]]


@pytest.mark.parametrize("voltage", [300, np.nan, -np.inf])
def test_a_voltage_that_the_design_cannot_hold_is_named(voltage):
    with pytest.raises(ValueError, match=r"lif voltage must be from -256 to 255.99.* at \(0, 1\)"):
        simulator(bs.Fixed(state_bits=16)).run(SILENCE, state=by_hand([[0, voltage]]))


def test_integers_without_a_unit_mean_nothing_in_float():
    with pytest.raises(ValueError, match="must be float32, not int32 without a unit"):
        simulator(bs.Float()).run(SILENCE, state=by_hand(np.int32([[1, 1]])))


@pytest.mark.parametrize(
    ("units", "error", "message"),
    [
        ({"lif": {"voltage": 0}}, ValueError, "must be positive and finite, not 0"),
        ({"lif": {"volts": 1}}, ValueError, "lif volts, which is no int32 array"),
        ({"lif": 1}, TypeError, "units must be a dict of dicts of numbers"),
    ],
)
def test_bad_units_are_refused(units, error, message):
    with pytest.raises(error, match=message):
        by_hand(np.int32([[1, 1]]), units)
