"""A NaN that silences neurons shows in no output, and still leaves its sample unscored."""

import numpy as np
import pytest

import bitspike as bs

LOST = [1, 4, 5]
PREDICTIONS = [0, -1, 0, 0, -1, -1, 0]
LABELS = np.zeros(7, int)


def hidden_layer():
    dense = bs.DenseLayer(np.eye(2))
    return bs.Network([dense, bs.LifLayer(0.5), dense, bs.LifLayer(threshold=0.5)], (2,))


def inputs(steps=6):
    """Class 0 fires in every step, until a NaN comes: in the first, a middle or the last."""
    x = np.tile(np.float32([2, 0]), (7, steps, 1))
    x[LOST, [0, 2, -1], 1] = np.nan
    return x


@pytest.mark.parametrize("last", [bs.Float(), bs.Fixed(8)], ids=repr)
def test_they_are_counted_and_never_right(last, device, tmp_path):
    design = bs.Float(layers={"dense2": last, "lif2": last})
    simulator = bs.Simulator(hidden_layer(), design, device=device)
    result = simulator.run(inputs(), LABELS, trace=tmp_path / "run.h5")
    assert np.isfinite(result.outputs).all() and result.predictions.tolist() == PREDICTIONS
    assert (result.correct, result.nan_samples) == (4, 3)
    assert result.running_accuracy.tolist() == [4 / 7] * 6
    bs.assert_replays(tmp_path / "run.h5")
    assert simulator.run(inputs(), download=False).predictions.tolist() == PREDICTIONS
    pieces = simulator.run(iter(np.split(inputs(), [1, 3, 5])), LABELS)
    assert pieces.predictions.tolist() == PREDICTIONS and pieces.correct == 4
    resumed = simulator.run(np.ones((7, 1, 2)), state=result.state)
    assert resumed.predictions.tolist() == PREDICTIONS


@pytest.mark.parametrize("last", [bs.Float(), bs.Fixed(8)], ids=repr)
def test_padding_silences_nothing(last, device):
    design = bs.Float(layers={"dense2": last, "lif2": last})
    simulator = bs.Simulator(hidden_layer(), design, device=device)
    result = simulator.run(inputs(), LABELS, durations=[2, 0, 6, 1, 3, 5, 4])
    assert result.predictions.tolist() == [0, 0, 0, 0, -1, 0, 0] and result.correct == 6


def test_a_sequence_that_is_traced_in_blocks(tmp_path):
    x = np.full((2, 300, 2**16), 2, np.float32)
    x[0, -1, 5] = np.nan
    simulator = bs.Simulator(bs.Network([bs.LifLayer()], (2**16,)), bs.Float(), device="cpu")
    result = simulator.run(x, [0, 0], trace=tmp_path / "run.h5", progress=False)
    assert result.predictions.tolist() == [-1, 0] and set(result.running_accuracy) == {0.5}


def test_infinities_of_both_signs_are_no_nan(device):
    network = bs.Network([bs.LifLayer(reset="subtract")], (2,))
    result = bs.Simulator(network, bs.Float(), device=device).run([[[-np.inf, np.inf]]])
    assert result.predictions.tolist() == [1]


def test_outputs_that_never_fire_are_a_tie():
    result = bs.Simulator(hidden_layer(), bs.Float()).run(np.zeros((2, 3, 2)), [0, 1])
    assert (result.predictions.tolist(), result.correct, result.nan_samples) == ([0, 0], 1, 0)


def test_a_sweep_counts_them():
    row = bs.sweep(hidden_layer(), [bs.Float()], inputs(), LABELS, top_k=[2]).iloc[0]
    assert (row["correct"], row["top_2_correct"], row["nan_samples"]) == (4, 4, 3)
