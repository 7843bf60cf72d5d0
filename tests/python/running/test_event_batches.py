"""Batches that differ in steps, and binned events that stay packed."""

import pickle
import tracemalloc

import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits
from spiking_networks import dense, weighted

SENSOR = (5, 4, 2)
DESIGNS = [bs.Float(), bs.Fixed(6), bs.Stochastic(8, inputs=bs.Philox(1, 8))]


@pytest.fixture
def network(rng):
    first = weighted(bs.ConvLayer, rng, (3, 2, 2, 2))
    layers = [first, bs.LifLayer(0.8), bs.FlattenLayer(), dense(rng, 3, 36), bs.LifLayer(0.9, None)]
    return bs.Network(layers, (2, 4, 5))


def assert_same_results(result, expected):
    assert_same_bits(result.outputs, expected.outputs)
    assert_same_bits(result.running_accuracy, expected.running_accuracy)
    assert (result.clipping, result.overflows) == (expected.clipping, expected.overflows)
    assert (result.state is None) == (expected.state is None)
    for name, record in expected.records.items():
        assert_same_bits(result.records[name].output, record.output)


def test_a_store_tells_apart_the_same_numbers_in_other_batches(tmp_path):
    network = bs.Network([bs.LifLayer(1, None)], 2)
    steps = np.float32([[1, 0], [0, 3], [9, 0], [0, 1]])
    for cuts, correct in [([1, 2], 3), ([1, 3], 1)]:
        pieces = (own[None] for own in np.split(steps, cuts))
        table = bs.sweep(network, [bs.Float()], pieces, [0, 1, 0], store=tmp_path)
        assert table["correct"][0] == correct


def test_trains_of_different_lengths(rng, tmp_path):
    simulator = bs.Simulator(bs.Network([dense(rng, 3, 4), bs.LifLayer(0.9)], 4), bs.Float())
    pieces = [bs.spikes.rate(rng.random((2, 4)), steps) for steps in (3, 70, 64)]
    for trace in (None, tmp_path / "run.h5"):
        outputs = simulator.run(iter(pieces), trace=trace).outputs.reshape(3, 2, 70, 3)
        for own, trains in zip(outputs, pieces, strict=True):
            assert_same_bits(own[:, : trains.length], simulator.run(trains).outputs)
            assert not own[:, trains.length :].any()


def test_packed_counts_are_those_of_tonic(from_tonic, recordings):
    for at in range(3):
        some = recordings[3 * at : 3 * at + 3]
        packed = bs.spikes.bin_events(some, SENSOR, 1000, packed=True).counts
        expected = from_tonic[f"batch_first.{at}"]
        assert_same_bits(np.asarray(pickle.loads(pickle.dumps(packed))), expected)
        assert_same_bits(np.asarray(packed[1:-1]), expected[1:-1])
        assert packed.nbytes == 12 * np.count_nonzero(expected)
        assert_same_bits(bs.spikes.counts(packed), expected.sum(1).astype(np.int64))


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("dt", [1000, 150])
def test_packed_counts_run_as_their_array(recordings, network, device, design, dt, tmp_path):
    packed, durations = bs.spikes.bin_events(recordings[3:], SENSOR, dt, packed=True)
    counts, labels = np.asarray(packed), np.arange(5) % 3
    simulator = bs.Simulator(network, design, packed, device)
    assert simulator.ranges == bs.Simulator(network, design, counts, "cpu").ranges
    for options in ({}, {"durations": durations, "record": "lif1"}):
        expected = simulator.run(counts, labels, trace=tmp_path / "array.h5", **options)
        result = simulator.run(packed, labels, trace=tmp_path / "packed.h5", **options)
        assert_same_results(result, expected)
        assert bs.compare(tmp_path / "array.h5", tmp_path / "packed.h5").ok


def test_packed_counts_in_batches_sweeps_and_operations(recordings, network):
    packed, durations = bs.spikes.bin_events(recordings, SENSOR, 100, packed=True)
    counts, labels = np.asarray(packed), np.arange(8) % 3
    simulator = bs.Simulator(network, bs.Fixed(), packed, input_spikes=9)
    expected = simulator.run(counts, labels)
    assert_same_results(simulator.run([packed[:3], packed[3:]], labels), expected)
    np.testing.assert_equal(
        bs.spikes.synaptic_operations(simulator, packed, durations=durations),
        bs.spikes.synaptic_operations(simulator, counts, durations=durations),
    )
    bs.sweep(network, [simulator], counts[:1], labels[:1])  # Its imports are not to count.
    for form in (packed, iter([packed[:3], packed[3:]])):
        tracemalloc.start()
        table = bs.sweep(network, [simulator], form, labels, block_size=5)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert table["correct"][0] == expected.correct
        assert peak < counts.nbytes / 4


def test_a_long_recording_is_traced_in_pieces(rng, tmp_path):
    shape = (2, 1100, 4096)
    places = np.unique([0, np.prod(shape) - 1, *rng.integers(np.prod(shape), size=500)])
    packed = bs.spikes.PackedCounts(shape, places, np.ones(len(places)))
    network = bs.Network([dense(rng, 1, 4096), bs.LifLayer()], 4096)
    bs.Simulator(network, bs.Float(), device="cpu").run(packed, trace=tmp_path / "run.h5")
    assert_same_bits(np.flatnonzero(bs.Trace(tmp_path / "run.h5").inputs), places)


def test_refusals_of_packed_counts(cnn):
    Packed = bs.spikes.PackedCounts
    packed = Packed((2, 3, 2), [1, 11], [1, 2])
    spiking = bs.Network([bs.DenseLayer(np.eye(2)), bs.LifLayer()], 2)
    binary = bs.Simulator(spiking, bs.Fixed(), input_spikes=1)
    assert binary.run(packed, durations=[3, 2]).outputs.shape == (2, 3, 2)
    for call, message in [
        (lambda: Packed((4,), [1], [1]), r"\(batch, steps, ...\)"),
        (lambda: Packed((2, 2), [1, 1], [1, 1]), "places must rise"),
        (lambda: Packed((2, 2), [4], [1]), "from 0 to 3"),
        (lambda: Packed((2, 2), [-1], [1]), "from 0 to 3"),
        (lambda: Packed((2, 2), [1], [0.5]), "whole numbers from 1"),
        (lambda: Packed((2, 2), [1], [1, 1]), "one length"),
        (lambda: packed[0], "a slice of consecutive samples"),
        (lambda: binary.run(packed), r"the one at \(1, 2, 1\) is 2"),
        (lambda: binary.run(packed, steps=3), "steps of their own"),
        (lambda: binary.run(Packed((2, 3, 4), [], [])), r"\(batch, steps, 2\)"),
        (lambda: bs.Simulator(cnn, bs.Float()).run(Packed((1, 2, 9, 10), [], [])), "no state"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()
