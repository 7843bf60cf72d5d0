"""Designs whose layers pass bitstreams to each other."""

import re
from itertools import pairwise

import h5py
import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits
from spiking_reference import run_streaming


@pytest.fixture
def chain(rng):
    """A ReLU after a max pool, then signed streams through both other pools."""
    layers = [
        bs.ConvLayer(rng.normal(size=(4, 2, 3, 3)), rng.normal(size=4), pads=1),
        bs.MaxPoolLayer(2),
        bs.ReluLayer(),
        bs.ConvLayer(rng.normal(size=(3, 4, 2, 2))),
        bs.AvgPoolLayer((1, 2), stride=1),
        bs.MaxPoolLayer((2, 1), stride=1),
        bs.SumPoolLayer((2, 1)),
        bs.FlattenLayer(),
        bs.DenseLayer(rng.normal(size=(5, 9)), rng.normal(size=5)),
    ]
    return bs.Network(layers, (2, 9, 10))


@pytest.mark.parametrize(
    "design",
    [
        bs.Stochastic(70, streaming=True),
        bs.Stochastic(20, inputs=bs.Sobol(3, 8), weights=bs.Lfsr(6), streaming=True),
        bs.Stochastic(20, inputs=bs.Sobol(1, 8, xor=90), weights=bs.Lfsr(6, xor=9), streaming=True),
        bs.Stochastic(33, inputs=bs.Philox(1, 8), weights=bs.Philox(2, 8), streaming=True),
    ],
)
def test_every_cycle_equals_the_model(design, chain, images, device, rng, tmp_path):
    simulator, labels = bs.Simulator(chain, design, images[:2], device), rng.integers(0, 5, 6)
    trace = tmp_path / "run.h5"
    result = simulator.run(images, labels, record=chain.names, first_sample=3, trace=trace)
    expected = run_streaming(simulator, images, first_sample=3)
    for name, output in expected.items():
        np.testing.assert_array_equal(result.records[name].output, output, name)
    assert expected["sumpool1"].min() == -1
    means = expected["dense1"].cumsum(1, np.float64) / np.arange(1, design.length + 1)[:, None]
    assert_same_bits(result.outputs, np.float32(means[:, -1]))
    running = np.mean(np.float32(means).argmax(-1) == labels[:, None], axis=0)
    np.testing.assert_array_equal(result.running_accuracy, running)
    assert result.accuracy == np.mean(result.predictions == labels)
    top = 2 ** (design.inputs.bits if design.inputs else 7)
    beyond = np.rint(abs(images) * top / simulator.ranges["conv1"]) > top
    assert result.clipping == {"conv1": (beyond.sum(), images.size)}
    assert result.state is None
    assert_same_bits(simulator.run(images, first_sample=3).outputs, result.outputs)
    assert bs.verify(trace).ok


@pytest.mark.parametrize(
    "options", [{}, {"state_bits": 8}, {"state_bits": 8, "state_overflow": "wrap"}]
)
def test_what_is_recorded_changes_no_bit(options, chain, images, device):
    """Layers are fused only where nobody looks between them."""
    design = bs.Stochastic(70, streaming=True, **options)
    simulator = bs.Simulator(chain, design, images[:2] / 4, device)
    whole = simulator.run(images, record=chain.names)
    assert not options or whole.overflows["conv1"] > 0
    for record in [
        {},
        {"conv2": "counts"},
        dict.fromkeys(chain.names, "output"),
        {"conv1": "bits"},
    ]:
        result = simulator.run(images, record=record)
        assert_same_bits(result.outputs, whole.outputs)
        assert result.overflows == whole.overflows
        for name, signal in record.items():
            found, expected = (getattr(each.records[name], signal) for each in (result, whole))
            np.testing.assert_array_equal(found, expected, name)


def test_the_error_falls_with_the_length(chain, images):
    exact = bs.Simulator(chain, bs.Float()).run(images).outputs

    def error(length):
        design = bs.Stochastic(length, streaming=True, state_bits=24)
        return np.abs(bs.Simulator(chain, design, images).run(images).outputs - exact).mean()

    assert error(8192) < error(256) / 8
    assert error(8192) < np.abs(exact).mean() / 30


def test_each_layer_has_a_sobol_dimension_of_its_own_unless_it_is_given_one(chain, images):
    def dimensions(**options):
        design = bs.Stochastic(16, streaming=True, **options)
        return re.findall(
            r"weights=Sobol\S+ dimension=(\d+)", repr(bs.Simulator(chain, design, images))
        )

    assert dimensions() == ["2", "3", "4"]
    assert dimensions(weights=bs.Sobol(32)) == ["32", "2", "3"]
    for weights, second in (None, "3"), (bs.Sobol(2), "2"):
        own = bs.Stochastic(16, weights=weights, streaming=True)
        assert dimensions(layers={"conv2": own}) == ["2", second, "4"]


def test_an_early_stop_gives_the_accuracy_of_a_shorter_design(chain, rng):
    images, labels = rng.normal(size=(50, 2, 9, 10)), rng.integers(0, 5, 50)

    def run(length):
        generators = {"inputs": bs.Sobol(1, bits=6), "weights": bs.Sobol(2, bits=6)}
        design = bs.Stochastic(length, streaming=True, **generators)
        return bs.Simulator(chain, design, images, range_rule="max").run(images, labels)

    assert list(run(64).running_accuracy[[4, 19]]) == [run(5).accuracy, run(20).accuracy]


def test_long_streams_are_recorded_in_pieces_and_clipping_is_counted_once(rng, tmp_path):
    layers = [bs.DenseLayer(rng.normal(size=(3000, 2))), bs.DenseLayer(rng.normal(size=(2, 3000)))]
    design, ranges = bs.Stochastic(6000, streaming=True), {"dense1": 1, "dense2": 3}
    simulator, inputs = bs.Simulator(bs.Network(layers, (2,)), design, ranges=ranges), [[0.5, 2]]
    trace = tmp_path / "run.h5"
    result = simulator.run(inputs, record={"dense1": "output"}, trace=trace)
    assert_same_bits(result.outputs, simulator.run(inputs).outputs)
    assert result.clipping == {"dense1": (1, 2)}
    assert bs.verify(trace).ok
    with h5py.File(trace) as file:
        assert file["records/dense1/output"].attrs["axes"] == b"sample, cycle, feature"
        assert_same_bits(file["records/dense1/output"][:], result.records["dense1"].output)


def test_numbers_before_the_streams_and_averages_after_them(rng, images):
    layers = [
        bs.TanhLayer(),
        bs.ConvLayer(rng.normal(size=(3, 2, 3, 3))),
        bs.BatchNormLayer(*rng.uniform(0.5, 2, (4, 3))),
        bs.MeanLayer((1, 2)),
        bs.FlattenLayer(),
    ]
    network = bs.Network(layers, (2, 9, 10))
    simulator = bs.Simulator(network, bs.Stochastic(1024, streaming=True), images)
    exact = bs.Simulator(network, bs.Float()).run(images).outputs
    np.testing.assert_allclose(simulator.run(images).outputs, exact, atol=0.02)
    assert simulator.run(images[:0]).outputs.shape == (0, 3)
    with pytest.raises(ValueError, match="'tanh1' comes before the streams"):
        simulator.run(images, record="tanh1")


@pytest.mark.parametrize(
    ("middle", "message"),
    [
        (bs.TanhLayer(), "'x': a tanh layer cannot stream: between"),
        (bs.LifLayer(), "'x': a lif layer cannot stream"),
        (bs.AvgPoolLayer(3, stride=1, pads=1), "'x': it cannot stream, since its"),
    ],
)
def test_a_layer_that_cannot_stream_is_refused_by_name(middle, message):
    conv = bs.ConvLayer(np.ones((1, 1, 1, 1)))
    edges = list(pairwise(["input", *"axb"]))
    network = bs.Network({"a": conv, "x": middle, "b": conv}, (1, 3, 3), edges=edges)
    calibration = np.ones((1, 1, 1, 3, 3) if network.has_state else (1, 1, 3, 3))
    with pytest.raises(ValueError, match=message):
        bs.Simulator(network, bs.Stochastic(16, streaming=True), calibration)
