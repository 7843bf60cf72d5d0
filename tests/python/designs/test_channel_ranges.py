"""A range for each channel of a layer's input."""

import pickle

import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits

BY_CHANNEL = bs.Stochastic(64, input_levels=bs.Levels(scale="channel"))


@pytest.mark.parametrize("groups", [1, 2, 4])
def test_they_are_gains_of_the_inputs_that_the_weights_undo(groups, device, rng, tmp_path):
    ranges, x = np.array([4, 0.5, 2, 0.125]), rng.normal(size=(3, 4, 5, 6)).astype(np.float32)
    weights, gains = rng.normal(size=(8, 4 // groups, 3, 2)), 4 / ranges

    def simulator(weights, design, ranges):
        network = bs.Network([bs.ConvLayer(weights, pads=1, groups=groups)], x.shape[1:])
        return bs.Simulator(network, design, ranges={"conv1": ranges}, device=device)

    undone = weights / gains.reshape(groups, -1).repeat(8 // groups, 0)[..., None, None]
    expected = simulator(undone, bs.Stochastic(64), 4).run(x * gains[:, None, None]).outputs
    own = simulator(weights, BY_CHANNEL, ranges)
    assert_same_bits(own.run(x, trace=tmp_path / "run.h5").outputs, expected)
    assert own.ranges == bs.Trace(tmp_path / "run.h5").ranges == {"conv1": tuple(ranges)}
    assert bs.verify(tmp_path / "run.h5", "cpu").ok
    assert_same_bits(pickle.loads(pickle.dumps(own)).run(x).outputs, expected)


def test_calibration_gives_faint_channels_their_bits(rng):
    sizes = np.geomspace(1, 1 / 50, 8)
    x = rng.uniform(0, 1, (20, 8, 6, 6)) * sizes[:, None, None]
    weights = rng.normal(size=(8, 1, 3, 3)) / sizes[:, None, None, None]
    network = bs.Network([bs.ConvLayer(weights, groups=8)], x.shape[1:])
    exact = bs.Simulator(network, bs.Float()).run(x).outputs
    one, each = (
        bs.Simulator(network, design, x, range_rule="max")
        for design in (bs.Stochastic(64), BY_CHANNEL)
    )
    expected = np.minimum(np.sqrt(2.5 * x.max((0, 2, 3)) * x.max()), x.max())
    np.testing.assert_allclose(each.ranges["conv1"], expected, rtol=1e-6)
    assert abs(each.run(x).outputs - exact).mean() < abs(one.run(x).outputs - exact).mean() / 2


@pytest.mark.parametrize(
    ("design", "ranges", "message"),
    [
        (BY_CHANNEL, [1, 2], "has 3 channels, not 2"),
        (BY_CHANNEL, [1, 0, 2], "positive"),
        (bs.Stochastic(64), [1, 2, 3], "has one range, since"),
    ],
)
def test_wrong_ranges_are_refused(design, ranges, message):
    with pytest.raises(ValueError, match=message):
        bs.Simulator(
            bs.Network([bs.DenseLayer([[1, 2, 3]])], (3,)), design, ranges={"dense1": ranges}
        )
