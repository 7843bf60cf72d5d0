"""Counts of spikes and of synaptic operations, and least squares, against NumPy."""

import hashlib

import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits, weighted_sum
from spiking_networks import CASES, DESIGNS, dense, recurrent, spikes


def as_trains(raster):
    return bs.Streams.from_bits(np.moveaxis(raster, 1, -1))


@pytest.mark.parametrize("shape", [(2, 1, 1), (3, 64, 64), (2, 131, 3, 5, 9), (0, 3, 2)])
def test_recorded_spikes_become_trains(shape, rng):
    raster = spikes(rng, shape)
    simulator = bs.Simulator(bs.Network([bs.LifLayer(0, 0.5)], shape[2:]), bs.Float())
    trains = simulator.run(raster, record="lif1").records["lif1"].spikes
    assert_same_bits(trains.words, as_trains(raster).words)


def test_counts_and_first_spikes(device, rng):
    raster = spikes(rng, (3, 150, 4, 5), 0.01)
    first = np.where(raster.any(axis=1), raster.argmax(axis=1), 150)
    assert {0, 1, 2} == set(first.ravel() // 64) and 150 in first
    for given, each in (3 * raster, 3), (as_trains(raster).to(device), 1):
        assert_same_bits(bs.spikes.counts(given), each * raster.sum(axis=1, dtype=np.int64))
        assert_same_bits(bs.spikes.first_spike(given), first)
    assert not bs.spikes.counts(raster[:, :0]).any()


@pytest.mark.parametrize("readout", [bs.spikes.counts, bs.spikes.first_spike])
def test_what_is_not_spikes_is_refused(readout):
    for wrong in 0.5, -1, np.nan, np.inf:
        with pytest.raises(ValueError, match=r"whole numbers .* the one at \(0, 1\)"):
            readout([[1, wrong]])
    for unbatched in [1, 0], bs.Streams.from_bits([1, 0]):
        with pytest.raises(ValueError, match="batch, steps"):
            readout(unbatched)


def operations_of(layer, arriving):
    """With every weight one, each operation adds one to an output."""
    rows = arriving.reshape(-1, *arriving.shape[2:]).astype(np.float64)
    sums = weighted_sum(layer, rows[..., None], np.ones_like(layer.weights)[..., None])
    return np.rint(sums.reshape(len(arriving), -1).sum(axis=1)).astype(np.int64)


@pytest.mark.parametrize("make", CASES)
@pytest.mark.parametrize("design", ["float", "fixed", "philox"])
def test_synaptic_operations_of_whole_networks(make, design, rng):
    case = make(rng)
    simulator, network = case.simulator(DESIGNS[design]), case.network
    options = {"durations": [case.inputs.shape[1], 7, 0], "first_sample": 5}
    result = simulator.run(case.inputs, record=network.names, **options)
    sent = {name: r.output * r.scales.get("output", 1) for name, r in result.records.items()}
    sent["input"] = case.inputs.copy()
    sent["input"][1, 7:] = sent["input"][2] = 0
    found = bs.spikes.synaptic_operations(simulator, case.inputs, **options)
    assert found.keys() == case.spikes.keys()
    for name, (_, divisor) in case.spikes.items():
        arriving = sum(sent[source] for source, target in network.edges if target == name)
        assert_same_bits(found[name], operations_of(network.layers[name], arriving * divisor))
        assert found[name][0] > 0


def test_fan_outs_respect_a_convolutions_geometry(device, rng):
    geometry = {"stride": (3, 1), "dilation": (1, 2), "pads": (0, 2, 1, 1), "groups": 2}
    conv = bs.ConvLayer(rng.normal(size=(6, 2, 2, 3)), **geometry)
    network = bs.Network([conv, bs.LifLayer()], (4, 7, 6))
    simulator, raster = (
        bs.Simulator(network, bs.Float(), device=device),
        spikes(rng, (3, 70, 4, 7, 6)),
    )
    trains = as_trains(raster).to(device)
    found = bs.spikes.synaptic_operations(simulator, trains, durations=[70, 64, 3])
    raster[1, 64:] = raster[2, 3:] = 0
    assert_same_bits(found["conv1"], operations_of(conv, raster))
    with pytest.raises(ValueError, match="no dense or convolution layer takes spikes"):
        bs.spikes.synaptic_operations(simulator, raster)


def test_operations_of_a_batch_too_large_to_record_at_once(rng):
    layers = [dense(rng, 4000, 2, mean=0.3), bs.LifLayer(0.5), dense(rng, 3, 4000)]
    design = DESIGNS["philox"]
    simulator = bs.Simulator(bs.Network(layers, (2,)), design, ranges={"dense1": 1})
    inputs = rng.random((5, 3000, 2))
    trains = simulator.run(inputs, record={"lif1": "spikes"}).records["lif1"].spikes
    found = bs.spikes.synaptic_operations(simulator, inputs)
    assert_same_bits(found["dense2"], 3 * trains.counts().sum(axis=1))


def test_operations_refuse_what_a_run_does(rng):
    case = recurrent(rng)
    simulator = case.simulator(bs.Float())
    for inputs, options, message in [
        (case.inputs[0], {}, r"shape \(batch, steps, 9\)"),
        (case.inputs * 2, {}, "whole numbers from 0 to 1"),
        (case.inputs, {"durations": [1, 2]}, "3 samples take durations"),
        (case.inputs, {"durations": [1, 2, 71]}, "from 0 to 70, not 71"),
    ]:
        with pytest.raises(ValueError, match=message):
            bs.spikes.synaptic_operations(simulator, inputs, **options)
    plain = bs.Simulator(bs.Network([dense(rng, 2, 2)], (2,)), bs.Float())
    with pytest.raises(ValueError, match="has no neurons"):
        bs.spikes.synaptic_operations(plain, [[1, 0]])


@pytest.mark.parametrize(
    ("samples", "size", "ridge"), [(3, 1, 0), (203, 64, 0), (301, 150, 2.5), (30, 131, 0.01)]
)
def test_a_readout_is_the_least_squares_solution(samples, size, ridge, rng):
    features = rng.normal(50, 1, (samples, size)).astype(np.float32)
    targets = rng.normal(size=(samples, 3)).astype(np.float32)
    system = np.vstack([np.c_[features, np.ones(samples)], ridge**0.5 * np.eye(size, size + 1)])
    expected = np.linalg.lstsq(system, np.vstack([targets, np.zeros((size, 3))]), rcond=None)[0]
    layer = bs.spikes.fit_readout(features, targets, ridge)
    np.testing.assert_allclose(np.c_[layer.weights, layer.bias], expected.T, rtol=1e-5, atol=1e-8)


def test_a_classifier_has_the_same_bits_everywhere(set_threads):
    features = np.arange(200 * 70).reshape(200, 70) ** 2 % 1009 / 1024
    labels = np.arange(200) % 3 * 2
    expected = bs.spikes.fit_readout(features, np.eye(5)[labels])
    for threads in 1, 3:
        set_threads(threads)
        layer = bs.spikes.fit_classifier(features, labels)
        assert_same_bits(layer.weights, expected.weights)
        assert (
            hashlib.sha256(np.c_[layer.weights, layer.bias].tobytes()).hexdigest()[:12]
            == "36c1d45d3fa1"
        )


@pytest.mark.parametrize(
    ("fit", "arguments", "message"),
    [
        (bs.spikes.fit_readout, ([1, 2], [[1], [2]]), r"must be \(samples, features\)"),
        (bs.spikes.fit_readout, (np.zeros((0, 2)), np.zeros((0, 1))), "at least one of each"),
        (bs.spikes.fit_readout, ([[1], [2]], [1, 2]), r"targets must be \(2, outputs\)"),
        (bs.spikes.fit_readout, ([[1], [np.nan]], [[1], [2]]), "features must be finite"),
        (bs.spikes.fit_readout, ([[1], [2]], [[1], [np.inf]]), "targets must be finite"),
        (bs.spikes.fit_readout, ([[1], [2]], [[1], [2]], -1), "ridge must be finite and at least"),
        (bs.spikes.fit_readout, (np.ones((1, 16000)), np.ones((1, 385))), "to 16384, not 16385"),
        (bs.spikes.fit_classifier, ([[1, 3], [2, 6]], [0, 1], 0), "feature 1 .* larger ridge"),
        (bs.spikes.fit_classifier, ([[1], [2]], [0]), r"labels must have shape \(2,\)"),
        (bs.spikes.fit_classifier, ([[1], [2]], [0, -1]), "a label must be from 0"),
        (bs.spikes.fit_classifier, ([[1], [2]], [0, 0.5]), "whole class numbers"),
    ],
)
def test_fits_refuse(fit, arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(*arguments)
