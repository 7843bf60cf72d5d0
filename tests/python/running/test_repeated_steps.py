"""Steps that are broadcast are held once, and give the bits of their copy."""

import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits


@pytest.fixture
def simulator(rng, device):
    network = bs.Network([bs.DenseLayer(rng.normal(size=(3, 5))), bs.LifLayer(0.9)], 5)
    return bs.Simulator(network, bs.Fixed(8), device=device, ranges={"dense1": 1})


@pytest.mark.parametrize(("samples", "steps"), [(1, 1), (40, 7), (3, 20_000)])
def test_outputs_and_traces(simulator, rng, tmp_path, samples, steps):
    view = np.broadcast_to(rng.random((samples, 1, 5)), (samples, steps, 5))
    for durations in (None, rng.integers(0, steps + 1, samples)):
        expected = simulator.run(view.copy(), durations=durations, trace=tmp_path / "copy.h5")
        result = simulator.run(view, durations=durations, trace=tmp_path / "view.h5")
        assert_same_bits(result.outputs, expected.outputs)
        assert bs.compare(tmp_path / "copy.h5", tmp_path / "view.h5").ok


def test_a_bad_value_is_named(simulator):
    step = np.zeros((3, 1, 5))
    step[2, 0, 4] = np.nan
    view = np.broadcast_to(step, (3, 9, 5))
    with pytest.raises(ValueError, match=r"sample 2 has one at \(0, 4\)"):
        simulator.run(view, durations=[9, 9, 9])
    spiking = bs.Simulator(simulator.network, bs.Fixed(8), device="cpu", input_spikes=1)
    with pytest.raises(ValueError, match=r"the one at \(2, 0, 4\)"):
        spiking.run(view, durations=[9, 9, 9])
