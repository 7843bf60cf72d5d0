"""With durations, each sequence gives all that it gives alone, whatever pads it."""

from collections import Counter

import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits
from spiking_networks import CASES, recurrent

DESIGNS = {
    "float": bs.Float(),
    "full": bs.Fixed(8, state_bits=12, state_swing_bits=10),
    "philox": bs.Stochastic(5, inputs=bs.Philox(1), state_bits=12, state_swing_bits=10),
}


def tallies(result):
    counts = Counter({("overflows", name): n for name, n in result.overflows.items()})
    for name, (clipped, total) in result.clipping.items():
        counts.update({("clipped", name): clipped, ("inputs", name): total})
    return +counts


def rows_of(state, row):
    arrays = {k: {name: a[row : row + 1] for name, a in own.items()} for k, own in state.items()}
    return bs.State(arrays, state.step, state.units)


def assert_as_alone(simulator, padded, durations, cut, trace):
    """`cut` gives the inputs of one row, for so many steps."""
    names, rows = simulator.network.names, len(durations)
    neurons = {n: "voltage" for n in names if isinstance(simulator.network.layers[n], bs.LifLayer)}
    state = simulator.run(cut(slice(None), 2)).state
    options = {"record": neurons, "state": state, "durations": durations, "trace": trace}
    together, total = simulator.run(padded, [0] * rows, **options), Counter()
    for row, steps in enumerate(durations):
        if steps == 0:
            assert not together.outputs[row].any()
            continue
        own = {"record": neurons, "state": rows_of(state, row), "first_sample": row}
        alone = simulator.run(cut(slice(row, row + 1), steps), **own)
        total += tallies(alone)
        assert_same_bits(together.outputs[row, :steps], alone.outputs[0])
        assert not together.outputs[row, steps:].any()
        for name in neurons:
            voltages = together.records[name].voltage[row, :steps]
            assert_same_bits(voltages, alone.records[name].voltage[0])
    assert tallies(together) == total
    bs.assert_replays(trace, device=simulator.device)
    return total


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("make", CASES[:3])
def test_padding_of_nan_counts_nowhere(make, design, device, rng, tmp_path):
    case, durations = make(rng), [5, 12, 0, 9, 5, 1]
    inputs = np.float32(np.concatenate([case.inputs, case.inputs[:, ::-1]])[:, :12])
    padded = inputs.copy()
    for row, steps in enumerate(durations):
        padded[row, steps:] = np.nan
    simulator = case.simulator(DESIGNS[design], device)
    total = assert_as_alone(
        simulator, padded, durations, lambda rows, steps: inputs[rows, :steps], tmp_path / "run.h5"
    )
    assert design == "float" or any(kind == "overflows" for kind, _ in total)
    found, clean = (
        bs.spikes.synaptic_operations(simulator, each, durations=durations)
        for each in (padded, inputs)
    )
    np.testing.assert_equal(found, clean)


def test_spike_trains_end_with_their_durations(device, rng, tmp_path):
    case = recurrent(rng)
    bits = case.inputs.transpose(0, 2, 1) > 0

    def cut(rows, steps):
        return bs.Streams.from_bits(bits[rows, :, :steps])

    simulator = case.simulator(DESIGNS["full"], device)
    assert assert_as_alone(simulator, cut(slice(None), 70), [3, 70, 66], cut, tmp_path / "run.h5")


def test_two_steps_padded_to_a_hundred(device):
    network = bs.Network([bs.DenseLayer([[200]]), bs.LifLayer()], (1,))
    simulator = bs.Simulator(network, bs.Fixed(8), ranges={"dense1": 1}, device=device)
    inputs = np.full((1, 100, 1), 5.0)
    inputs[0, :2] = 0.001
    result = simulator.run(inputs, durations=[2])
    assert (result.overflows, result.clipping) == ({"lif1": 0}, {"dense1": (0, 2)})


def test_a_sequence_that_ends_in_the_first_of_several_blocks(tmp_path):
    size, steps = 2**16, 270
    simulator = bs.Simulator(bs.Network([bs.LifLayer()], (size,)), bs.Fixed(), device="cpu")
    inputs = np.full((1, steps, size), -200, np.float32)
    result = simulator.run(inputs, durations=[3], trace=tmp_path / "run.h5")
    assert result.overflows == {"lif1": 3 * size}


def test_bad_inputs_within_a_duration_are_still_refused():
    network = bs.Network([bs.LifLayer()], (1,))
    inputs = np.float32([[0, np.nan, np.nan], [0, np.nan, 0]])[..., None]
    with pytest.raises(ValueError, match=r"sample 1 has one at \(1, 0\)"):
        bs.Simulator(network, bs.Fixed()).run(inputs, durations=[1, 2])
    with pytest.raises(ValueError, match=r"the one at \(1, 1, 0\) is nan"):
        bs.Simulator(network, bs.Fixed(), input_spikes=1).run(inputs, durations=[1, 2])
