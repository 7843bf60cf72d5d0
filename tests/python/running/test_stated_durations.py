"""Padded batches that say how long their samples are: each gives what it gives alone."""

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pack_sequence
from torch.utils.data import DataLoader

import bitspike as bs
from bitspike._tune.walk import Walk
from reference import assert_same_bits
from spiking_networks import dense

SENSOR, LABELS = (5, 4, 2), np.arange(8) % 3
PARTS = (slice(0, 3), slice(3, 8))


@pytest.fixture
def alone(recordings):
    return [bs.spikes.bin_events([own], SENSOR, 1000).counts for own in recordings]


@pytest.fixture
def network(rng):
    """What its last weights see grows in every step, with events or without."""
    layers = [bs.FlattenLayer(), bs.DenseLayer(rng.random((4, 40)), np.ones(4))]
    layers += [bs.LifLayer(1, None), dense(rng, 3, 4), bs.LifLayer(0.9, None)]
    return bs.Network(layers, (2, 4, 5))


@pytest.fixture(params=["frames", "packed", "NaN", "sequence"])
def batch_of(request, recordings, alone):
    def make(part):
        if request.param == "sequence":
            return pack_sequence([torch.tensor(own[0]) for own in alone[part]], False)
        frames = bs.spikes.bin_events(
            recordings[part], SENSOR, 1000, packed=request.param == "packed"
        )
        if request.param != "NaN":
            return frames
        counts = np.pad(frames.counts, [(0, 0), (0, 90), (0, 0), (0, 0), (0, 0)])
        counts[np.arange(counts.shape[1]) >= frames.durations[:, None]] = np.nan
        return frames._replace(counts=counts)

    return make


def fitted(simulator):
    layers = [own for own in simulator.network.layers.values() if isinstance(own, bs.DenseLayer)]
    return simulator.ranges, [(own.weights.tolist(), own.bias.tolist()) for own in layers]


def test_runs_and_calibration(batch_of, alone, network, tmp_path):
    simulator = bs.Simulator(network, bs.Fixed(6), alone, "cpu")
    each = [simulator.run(own) for own in alone]
    correct = sum(own.predictions[0] == label for own, label in zip(each, LABELS, strict=True))
    pairs = [(batch_of(part), LABELS[part]) for part in PARTS]
    loader = DataLoader(PARTS, collate_fn=lambda parts: batch_of(parts[0]))
    for make, labels in [
        (lambda: batch_of(slice(8)), LABELS),
        (lambda: [batch_of(part) for part in PARTS], LABELS),
        (lambda: loader, LABELS),
        (lambda: pairs, None),
        (lambda: iter(pairs), None),
    ]:
        assert bs.Simulator(network, bs.Fixed(6), make(), "cpu").ranges == simulator.ranges
        for trace in (None, tmp_path / "run.h5"):
            result = simulator.run(make(), labels, trace=trace)
            assert result.correct == correct
            for found, own in zip(result.outputs, each, strict=True):
                assert_same_bits(found[: own.outputs.shape[1]], own.outputs[0])
                assert not found[own.outputs.shape[1] :].any()


def test_sweeps_metrics_and_tuning(batch_of, alone, network):
    pieces, design = [batch_of(part) for part in PARTS], bs.Fixed(4)
    simulator = bs.tune(network, design, alone, "cpu")
    assert fitted(bs.tune(network, design, pieces, "cpu")) == fitted(simulator)
    assert bs.spikes.neurobench(simulator, pieces) == bs.spikes.neurobench(simulator, alone)
    found, expected = (
        bs.sweep(network, [design], own, LABELS, calibration=own, device="cpu").iloc[0]
        for own in (pieces, alone)
    )
    assert all(found[name] == expected[name] for name in ("correct", "clipped"))


def test_a_recording_without_events_changes_nothing(recordings, network):
    some, more = (
        bs.spikes.bin_events(own, SENSOR, 1000)
        for own in (recordings[:3], [recordings[0][:0], *recordings[:3]])
    )
    for build in (bs.Simulator, bs.tune):
        first, second = (build(network, bs.Fixed(4), own, "cpu") for own in (some, more))
        assert fitted(first) == fitted(second)
    assert len(bs.sweep(network, [bs.Fixed(4)], more, LABELS[:4], calibration=more)) == 1


@pytest.mark.parametrize("design", [bs.Fixed(3), bs.Stochastic(8)], ids=str)
def test_what_layers_make_of_padding_enters_no_fit(rng, monkeypatch, design):
    layers = [dense(rng, 6, 5), bs.ReluLayer(), dense(rng, 6, 6), bs.LifLayer(0.9, v_leak=2)]
    network = bs.Network([*layers, dense(rng, 3, 6), bs.LifLayer(0.9, None)], 5)
    frames = bs.spikes.Frames(rng.random((24, 20, 5)), rng.integers(1, 21, 24))
    expected = bs.tune(network, design, frames, "cpu")
    assert expected.changes

    def take(walk, name, usual=Walk.take):
        edges = [each.copy() for each in usual(walk, name)]
        for edge in edges:
            edge[np.arange(edge.shape[1]) >= walk.durations[:, None]] = 1
        return edges

    monkeypatch.setattr(Walk, "take", take)
    found = bs.tune(network, design, frames, "cpu")
    assert fitted(found) == fitted(expected)
