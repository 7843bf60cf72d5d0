"""What saturates on its way to integer neurons counts as their overflow."""

import numpy as np
import pytest

import bitspike as bs

WIDE = bs.LifLayer(1, 1, preset="sinabs")


def joined(neurons, *weights):
    layers = {f"in{i}": bs.DenseLayer([[weight]]) for i, weight in enumerate(weights)}
    edges = [edge for name in layers for edge in (("input", name), (name, "lif1"))]
    return bs.Network(layers | {"lif1": neurons}, (1,), edges=edges)


def pooled(weight, pool, neurons):
    return bs.Network([bs.ConvLayer([[[[weight]]]]), pool, neurons], (1, 2, 2))


def in_a_loop(weight):
    layers = {"in": bs.DenseLayer([[2]]), "back": bs.DenseLayer([[weight]]), "lif1": bs.LifLayer()}
    edges = [("input", "in"), ("in", "lif1"), ("lif1", "back"), ("back", "lif1")]
    return bs.Network(layers, (1,), edges=edges, output="lif1")


@pytest.mark.parametrize(
    ("network", "step", "spikes", "overflows"),
    [
        (bs.Network([WIDE], (1,)), [40_000], None, 1),
        (bs.Network([bs.LifLayer(0.9)], (1,)), [1e9], None, 1),
        (bs.Network([bs.LifLayer(0.9, gain=[1, 1e-6])], (2,)), [0, 1e7], None, 1),
        (joined(WIDE, 1e5), [1], 1, 1),
        (joined(bs.LifLayer(0.9), 2e6, -1e6), [1], 1, 2),
        (joined(bs.LifLayer(0.9), 2e5, -2e5), [1], 1, 0),
        (joined(WIDE, 4e4, 4e4, -6e4), [1], 1, 1),
        (pooled(2e4, bs.SumPoolLayer(2), WIDE), np.ones((1, 2, 2)), 1, 1),
        (pooled(1e5, bs.AvgPoolLayer(2), WIDE), [[[1, 0], [0, 0]]], 1, 1),
    ],
)
def test_each_saturated_value_counts(network, step, spikes, overflows, device, tmp_path):
    simulator = bs.Simulator(network, bs.Fixed(8), device=device, input_spikes=spikes)
    inputs = np.broadcast_to(step, (2, 2, *np.shape(step)))
    result = simulator.run(inputs, durations=[1, 1], trace=tmp_path / "run.h5")
    assert result.overflows == {"lif1": 2 * overflows}
    bs.assert_replays(tmp_path / "run.h5")


def test_so_does_one_in_a_loop(device):
    simulator = bs.Simulator(in_a_loop(-1e4), bs.Fixed(8), device=device, input_spikes=1)
    scalar = bs.Simulator(in_a_loop(-1e4), bs.Fixed(8), device="cpu:scalar", input_spikes=1)
    inputs = np.ones((2, 3, 1))
    assert simulator.run(inputs).overflows == scalar.run(inputs).overflows == {"lif1": 4}


def test_a_released_trace_keeps_its_count(repository):
    trace = bs.Trace(repository / "tests/golden/released_saturation.h5")
    assert trace.overflows == {"lif": 0}
    assert trace.simulator().run(trace.inputs).overflows == {"lif": 4}
