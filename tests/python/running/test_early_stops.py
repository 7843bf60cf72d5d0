"""The accuracy after each cycle, and the rule that stops each sample at a margin."""

from dataclasses import replace

import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits

GENERATORS = {"inputs": bs.Sobol(1, bits=6), "weights": bs.Sobol(2, bits=6)}


@pytest.fixture
def data(rng):
    return rng.normal(size=(40, 2, 9, 10)).astype(np.float32), rng.integers(0, 5, 40)


def stopped_at(totals, margin):
    """Totals are (sample, cycle, class). Gives each sample's cycles and class."""
    ranked = np.sort(totals, -1)
    has_margin = ranked[..., -1] - ranked[..., -2] >= margin
    last = np.where(has_margin.any(1), has_margin.argmax(1), totals.shape[1] - 1)
    return last + 1, totals[np.arange(len(totals)), last].argmax(-1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"coding": "bipolar"},
        {"adder": bs.adders.Counter(4), "multiplier": "conditional"},
        {"adder": bs.adders.Mux(bs.Halton(3, 6), group=4)},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:the MUX's select")  # The shortest designs have a few cycles.
def test_a_counted_design_stops_as_one_with_a_shorter_last_layer(options, cnn, data, device):
    images, labels = data
    network = bs.Network([*cnn.layers.values(), bs.LeakyReluLayer(0.5)], cnn.input_shape)
    design = bs.Stochastic(24, **GENERATORS, **options)
    simulator = bs.Simulator(network, design, images, device)
    result = simulator.run(images, labels, running=True, stop_margin=3)

    def stopped(cycles):
        shorter = replace(design, layers={"dense1": replace(design, length=cycles)})
        return (
            bs.Simulator(network, shorter, ranges=simulator.ranges, device="cpu")
            .run(images)
            .outputs
        )

    outputs = np.stack([stopped(cycles) for cycles in range(1, 25)], 1)
    np.testing.assert_array_equal(
        result.running_accuracy, np.equal(outputs.argmax(-1).T, labels).mean(1)
    )
    cycles, classes = stopped_at(outputs * np.arange(1, 25)[:, None] / 24, 3)
    np.testing.assert_array_equal(result.stopped.cycles, cycles)
    np.testing.assert_array_equal(result.stopped.predictions, classes)
    assert 1 < result.stopped.mean_cycles == cycles.mean() < 24
    assert result.stopped.accuracy == np.mean(classes == labels)
    assert_same_bits(result.outputs, outputs[:, -1])
    assert simulator.run(images, labels).running_accuracy is None


@pytest.mark.parametrize(
    "options", [{}, {"coding": "bipolar", "multiplier": "conditional"}], ids=str
)
def test_a_design_that_streams_stops_as_a_shorter_one(options, rng, data, device):
    layers = [
        bs.ConvLayer(rng.normal(size=(3, 2, 3, 3)), stride=3),
        bs.ReluLayer(),
        bs.FlattenLayer(),
        bs.DenseLayer(rng.normal(size=(5, 27)), rng.normal(size=5)),
    ]
    network, (images, labels) = bs.Network(layers, (2, 9, 10)), data

    def run(length, device="cpu", **asked):
        design = bs.Stochastic(length, streaming=True, **GENERATORS, **options)
        return bs.Simulator(network, design, images, device, range_rule="max").run(
            images, labels, **asked
        )

    result, outputs = (
        run(20, device, stop_margin=5),
        np.stack([run(n).outputs for n in range(1, 21)], 1),
    )
    np.testing.assert_array_equal(
        result.running_accuracy, np.equal(outputs.argmax(-1).T, labels).mean(1)
    )
    cycles, classes = stopped_at(outputs * np.arange(1, 21)[:, None] / 20, 5)
    np.testing.assert_array_equal(
        [result.stopped.cycles, result.stopped.predictions], [cycles, classes]
    )


def test_neurons_stop_at_a_lead_in_spikes(rng, device):
    network = bs.Network([bs.DenseLayer(rng.normal(size=(4, 9))), bs.LifLayer()], (9,))
    inputs, durations = rng.random((12, 30, 9)) < 0.4, rng.integers(1, 31, 12)
    simulator = bs.Simulator(network, bs.Float(), device=device)
    result = simulator.run(inputs, stop_margin=3)
    cycles, classes = stopped_at(result.outputs.cumsum(1), 3)
    np.testing.assert_array_equal(
        [result.stopped.cycles, result.stopped.predictions], [cycles, classes]
    )
    assert result.stopped.accuracy is None
    shorter = simulator.run(inputs, durations=durations, stop_margin=3).stopped
    np.testing.assert_array_equal(shorter.cycles, np.minimum(cycles, durations))


def test_batches_join(cnn, data):
    images, labels = data
    simulator = bs.Simulator(cnn, bs.Stochastic(32, inputs=bs.Philox(1)), images)
    batches = [(images[at : at + 16], labels[at : at + 16]) for at in range(0, 40, 16)]
    whole, joined = (
        simulator.run(*given, running=True, stop_margin=2) for given in (data, [batches])
    )
    np.testing.assert_array_equal(joined.stopped.cycles, whole.stopped.cycles)
    np.testing.assert_array_equal(joined.running_accuracy, whole.running_accuracy)
    assert joined.stopped.accuracy == whole.stopped.accuracy


@pytest.mark.parametrize(
    ("design", "asked", "message"),
    [
        (bs.Fixed(8), {"running": True}, "no layer is stochastic"),
        (bs.Stochastic(16, multiplier="counter"), {"stop_margin": 1}, "all come first"),
        (bs.Stochastic(16, adder=bs.adders.Exact(4)), {"running": True}, "its counter can be full"),
        (
            bs.Stochastic(16, layers={"dense1": bs.Fixed()}),
            {"running": True},
            "'dense1' behind it is not in float",
        ),
        (bs.Stochastic(16), {"stop_margin": 0}, "stop_margin must be"),
    ],
)
def test_where_prefixes_mean_nothing_it_is_refused(design, asked, message, cnn, data):
    with pytest.raises(ValueError, match=message):
        bs.Simulator(cnn, design, data[0]).run(*data, **asked)


@pytest.mark.parametrize(
    "ramp",
    [
        {"link": "regenerated", "inputs": bs.Ramp()},
        {"link": bs.Link("regenerated", generator=bs.Ramp())},
    ],
)
def test_streams_that_a_ramp_regenerates_do_not_stop_early(ramp, rng):
    layers = [bs.DenseLayer(rng.normal(size=(4, 4))) for _ in range(2)]
    x = rng.random((3, 4))
    sim = bs.Simulator(bs.Network(layers, 4), bs.Stochastic(16, streaming=True, **ramp), x)
    with pytest.raises(ValueError, match="all come first"):
        sim.run(x, stop_margin=1)
