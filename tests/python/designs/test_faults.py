from dataclasses import replace

import numpy as np
import pytest

import bitspike as bs
from gate_reference import damaged
from reference import assert_same_bits

FAULTS = bs.Faults(flip=0.1, stuck_at_0=0.05, stuck_at_1=0.08, seed=9)
INPUT_FLIPS, WEIGHT_FLIPS, STORED_FLIPS = 5, 6, 7


@pytest.fixture
def layer(rng):
    weights = rng.uniform(-1, 1, (6, 40))
    weights[:, 0] = 1
    return bs.DenseLayer(weights), rng.uniform(-1, 1, (3, 40))


def simulate(layer, design, device="cpu"):
    return bs.Simulator(bs.Network([layer], (40,)), design, device=device, ranges={"dense1": 1})


def damaged_rails(bits, role, sample=0):
    """A stream's two rails are neighbours."""
    units = np.moveaxis(bits, 0, -2).astype(bool)
    found = damaged(units.reshape(-1, bits.shape[-1]), FAULTS, role, False, sample)
    return np.moveaxis(found.reshape(units.shape), -2, 0)


def damaged_words(words, bits, role, sample=0):
    places = np.arange(bits)
    found = damaged(words.reshape(-1, 1) >> places & 1 == 1, FAULTS, role, True, sample)
    return (found << places).sum(-1).reshape(words.shape)


def test_faults_in_streams(layer, device, tmp_path):
    dense, x = layer
    clean, faulty = (simulate(dense, bs.Stochastic(70, faults=f), device) for f in (None, FAULTS))
    signals, trace = {"dense1": ["streams", "counts"]}, tmp_path / "run.h5"
    before = clean.run(x, record=signals).records["dense1"].streams.bits()
    x_bits = np.stack([damaged_rails(before[:, n], INPUT_FLIPS, 5 + n) for n in range(3)], axis=1)
    w_bits = damaged_rails(clean.weight_streams("dense1").bits(), WEIGHT_FLIPS)
    record = faulty.run(x, record=signals, first_sample=5, trace=trace).records["dense1"]
    np.testing.assert_array_equal(record.streams.bits(), x_bits)
    np.testing.assert_array_equal(faulty.weight_streams("dense1").bits(), w_bits)
    same, other = (
        (x_bits[:, :, None] & w[:, None]).any(0).sum((-2, -1)) for w in (w_bits, w_bits[::-1])
    )
    np.testing.assert_array_equal(record.counts, same - other)
    assert bs.verify(trace).ok


@pytest.mark.parametrize("bits", [3, 8, 16])
def test_faults_in_fixed_words(bits, layer, device, tmp_path):
    (dense, x), top = layer, 2 ** (bits - 1) - 1

    def read(levels, role, sample=0):
        words = damaged_words(levels.astype(int), bits, role, sample)
        return np.maximum(words - 2 * (words & top + 1), -32767)

    simulator, trace = simulate(dense, bs.Fixed(bits, faults=FAULTS), device), tmp_path / "run.h5"
    record = simulator.run(x, record="dense1", trace=trace).records["dense1"]
    levels = np.stack([read(np.rint(np.float32(x[n]) * top), INPUT_FLIPS, n) for n in range(3)])
    np.testing.assert_array_equal(record.levels, levels)
    weights = read(np.rint(np.float64(dense.weights) * top), STORED_FLIPS)
    np.testing.assert_array_equal(record.sums, levels @ weights.T)
    assert bs.verify(trace).ok


def test_the_lowest_word_is_read_as_it_is(device):
    design = bs.Fixed(8, faults=bs.Faults(flip=1))
    result = simulate(bs.DenseLayer(np.ones((70, 40))), design, device).run(
        np.ones((70, 40)), record="dense1"
    )
    assert (result.records["dense1"].sums == 40 * 128 * 128).all()


def test_faults_in_stored_levels(layer):
    dense = layer[0]
    design = bs.Stochastic(64, faults=replace(FAULTS, on="stored_weights"))
    levels = np.rint(np.float64(dense.weights) * 64).astype(int)
    words = damaged_words(abs(levels) + 128 * (levels < 0), 8, STORED_FLIPS)
    expected = np.minimum(words % 128, 64) * np.where(words >= 128, -1, 1)
    found = simulate(dense, design).weight_streams("dense1").decode("split-unipolar") * 64
    np.testing.assert_array_equal(found, expected)


def test_rates_are_as_asked_and_zero_changes_nothing(layer):
    dense, x = layer

    def streams(**rates):
        return (
            simulate(dense, bs.Stochastic(1024, faults=bs.Faults(**rates)))
            .weight_streams("dense1")
            .bits()
        )

    assert np.mean(streams(flip=0.01) != streams()) == pytest.approx(0.01, rel=0.05)
    assert np.mean(streams(stuck_at_1=0.5).all(-1)) == pytest.approx(0.5, abs=0.07)
    assert not np.array_equal(streams(flip=0.01), streams(flip=0.01, seed=1))
    for design in bs.Stochastic(100), bs.Fixed():
        none = simulate(dense, replace(design, faults=bs.Faults())).run(x)
        assert_same_bits(none.outputs, simulate(dense, design).run(x).outputs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"flip": 1.5}, "flip must be 0, or a chance from 2.-24 to 1, not 1.5"),
        ({"flip": 1e-9}, "not 1e-09"),
        ({"stuck_at_0": 0.6, "stuck_at_1": 0.6}, "stuck_at_0 . stuck_at_1 must be"),
        (
            {"on": "outputs"},
            "faults can be on 'inputs', 'weights', 'stored_weights', not 'outputs'",
        ),
        ({"on": []}, "must be on something"),
    ],
)
def test_bad_faults_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bs.Faults(**options)


def test_spikes_take_no_word_faults():
    network = bs.Network([bs.LifLayer(), bs.DenseLayer([[1]])], (1,))
    with pytest.raises(ValueError, match="'dense1': it takes spikes"):
        bs.Simulator(network, bs.Fixed(faults=FAULTS))
