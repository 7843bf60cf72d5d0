"""A synapse counts every spike of a step, unless the user has limited them."""

import numpy as np
import pytest

import bitspike as bs

COUNTS = np.float32([[[0, 1], [127, 128], [300, 5], [32767, 20000]]])
DESIGNS = [bs.Fixed(8), bs.Fixed(4), bs.Stochastic(16)]


def network():
    return bs.Network([bs.LifLayer(0, preset="rockpool"), bs.DenseLayer([[1, -1], [1, 1]])], (2,))


def sums(counts):
    return counts @ np.float32([[1, 1], [-1, 1]])


@pytest.mark.parametrize("design", DESIGNS, ids=repr)
def test_counts_pass_whole(design, device, tmp_path):
    simulator = bs.Simulator(network(), design, device=device)
    result = simulator.run(COUNTS, trace=tmp_path / "run.h5")
    np.testing.assert_allclose(result.outputs, sums(COUNTS), rtol=1e-6)
    assert result.clipping["dense1"].clipped == 0
    trace = bs.Trace(tmp_path / "run.h5")
    assert trace.ranges == {}
    bs.assert_replays(tmp_path / "run.h5", bs.Simulator(trace.network, trace.design))


@pytest.mark.parametrize("design", DESIGNS, ids=repr)
def test_a_wide_pool_of_single_spikes(design):
    layers = [bs.LifLayer(), bs.AvgPoolLayer(12), bs.FlattenLayer(), bs.DenseLayer([[1]])]
    result = bs.Simulator(bs.Network(layers, (1, 12, 12)), design).run(
        np.full((1, 1, 1, 12, 12), 2)
    )
    assert result.outputs.item() == pytest.approx(1)


@pytest.mark.parametrize(
    ("design", "ranges", "top"),
    [
        (bs.Fixed(8), {"dense1": 127}, 127),
        (bs.Stochastic(16), {"dense1": 200}, 200),
        (bs.Fixed(8, activation_bits=10), {}, 511),
        (bs.Fixed(8, activation_bits=4), {}, 127),
        (bs.Float(), {"dense1": 127}, 32767),
    ],
    ids=repr,
)
def test_a_limit_of_the_user_clips_them(design, ranges, top, tmp_path):
    result = bs.Simulator(network(), design, ranges=ranges).run(COUNTS, trace=tmp_path / "run.h5")
    np.testing.assert_allclose(result.outputs, sums(np.minimum(COUNTS, top)), rtol=1e-6)
    bs.assert_replays(tmp_path / "run.h5")


@pytest.mark.parametrize("design", DESIGNS, ids=repr)
def test_more_than_a_synapse_holds_is_warned_of(design):
    layers = [
        bs.LifLayer(0, preset="rockpool"),
        bs.SumPoolLayer(2),
        bs.ConvLayer(np.ones((1,) * 4)),
    ]
    simulator = bs.Simulator(bs.Network(layers, (1, 2, 2)), design)
    batches = (np.full((1, 1, 1, 2, 2), count) for count in (1, 9000, 1))
    with pytest.warns(UserWarning, match="layer 'conv1' lost spikes"):
        result = simulator.run(batches)
    np.testing.assert_allclose(result.outputs.ravel(), [4, 32767, 4], rtol=1e-6)


def test_a_released_trace_keeps_its_limit(repository):
    path = repository / "tests/golden/released_many_spikes.h5"
    trace = bs.Trace(path)
    assert trace.ranges == {"dense1": 127, "dense2": 127}
    bs.assert_replays(path, bs.Simulator(trace.network, trace.design, ranges=trace.ranges))


@pytest.mark.parametrize(
    ("design", "ranges"),
    [
        (bs.Fixed(8), {"conv1": 1e6}),
        (bs.Stochastic(16), {"conv1": 32767}),
        (bs.Fixed(8, activation_bits=16), {}),
    ],
    ids=repr,
)
def test_a_limit_that_limits_nothing_hides_no_loss(design, ranges):
    layers = [bs.LifLayer(0, preset="rockpool"), bs.SumPoolLayer(2), bs.ConvLayer([[[[1]]]])]
    simulator = bs.Simulator(bs.Network(layers, (1, 2, 2)), design, ranges=ranges)
    with pytest.warns(UserWarning, match="layer 'conv1' lost spikes"):
        simulator.run(np.full((1, 1, 1, 2, 2), 9000))


@pytest.mark.filterwarnings("error")
def test_few_spikes_under_a_limit_are_not_badly_scaled():
    network = bs.Network([bs.DenseLayer([[1]]), bs.LifLayer(0.9)], (1,))
    simulator = bs.Simulator(network, bs.Fixed(8), input_spikes=300, ranges={"dense1": 127})
    assert simulator.run(np.ones((4, 3, 1))).outputs.sum() == 4
