import pickle
import subprocess
import sys

import numpy as np
import pytest

import bitspike as bs
from bitspike._tune.driver import Tuning
from reference import assert_same_bits


@pytest.fixture(scope="module")
def demo():
    return bs.load_demo()


@pytest.fixture(scope="module")
def tuned(demo):
    return bs.tune(demo[0], bs.Fixed(3), demo[1][:64], "cpu")


@pytest.mark.filterwarnings("ignore:.* beyond what a stream holds")
@pytest.mark.parametrize(
    ("design", "least"),
    [
        (bs.Fixed(3), 0.83),
        (bs.Stochastic.geo(64), 0.65),
        (bs.Stochastic(64, coding="bipolar"), 0.8),
    ],
    ids=["fixed", "geo", "bipolar"],
)
def test_it_gains_on_images_that_it_did_not_see(design, least, demo):
    network, images, labels = demo
    usual, tuned = (
        build(network, design, images[:128]).run(images[500:], labels[500:]).accuracy
        for build in (bs.Simulator, bs.tune)
    )
    assert usual + 0.05 < tuned > least


def test_the_bundled_spiking_network_at_four_bits(demo, repository):
    _, images, labels = demo
    network = bs.load(repository / "tests" / "exports" / "fashion_snn.nir", preset="snntorch")
    steps = np.repeat(images[:500, None], 16, 1)
    tuned = bs.tune(network, bs.Fixed(4), steps[:64])
    assert tuned.run(steps[100:], labels[100:500]).accuracy > 0.85


def test_its_network_and_ranges_are_the_whole_outcome(tuned, demo, device, tmp_path):
    tuned.network.save(tmp_path / "tuned.h5")
    again = bs.Simulator(
        bs.load(tmp_path / "tuned.h5"), bs.Fixed(3), None, device, ranges=tuned.ranges
    )
    expected = tuned.run(demo[1][:8], trace=tmp_path / "run.h5").outputs
    assert_same_bits(again.run(demo[1][:8]).outputs, expected)
    assert bs.verify(tmp_path / "run.h5", device).ok


def test_every_device_and_batch_split_tunes_alike(demo, device):
    network, images, _ = demo
    one = bs.tune(network, bs.Fixed(3), images[:6], "cpu")
    other = bs.tune(network, bs.Fixed(3), iter([images[:1], images[1:6]]), device)
    assert one.changes == other.changes
    assert_same_bits(one.run(images[:8]).outputs, other.run(images[:8]).outputs)


def test_it_says_what_it_changed_also_when_pickled(tuned, demo):
    again = pickle.loads(pickle.dumps(tuned))
    assert isinstance(again, bs.Simulator) and again.changes == tuned.changes
    assert {"conv1", "conv2", "dense1"} <= {each.split(":")[0] for each in tuned.changes}
    assert_same_bits(again.run(demo[1][:8]).outputs, tuned.run(demo[1][:8]).outputs)


def test_a_faint_channel_is_equalised(rng):
    faint = np.array([1, 1, 1, 0.02])
    first = bs.DenseLayer(rng.normal(size=(4, 6)) * faint[:, None])
    network = bs.Network([first, bs.ReluLayer(), bs.DenseLayer(np.diag(1 / faint))], (6,))
    samples, others = rng.normal(size=(2, 256, 6))
    exact = bs.Simulator(network, bs.Float()).run(others).outputs
    usual, tuned = (build(network, bs.Fixed(5), samples) for build in (bs.Simulator, bs.tune))
    errors = [np.std(each.run(others).outputs - exact) for each in (usual, tuned)]
    assert "equalised" in tuned.changes[0] and errors[1] < errors[0] / 2


@pytest.mark.parametrize("is_always_faint", [True, False])
def test_a_channel_that_other_samples_fill_is_not_equalised(is_always_faint, rng):
    layers = [bs.DenseLayer(np.eye(4)), bs.ReluLayer(), bs.DenseLayer(np.diag([1, 1, 1, 20]))]
    samples = rng.random((64, 4))
    samples[:: 1 if is_always_faint else 2, 3] /= 20
    design = bs.Fixed(4, layers={"dense1": bs.Float()})
    tuning = Tuning(bs.Network(layers, (4,)), design, samples, "cpu", None, None)
    assert bool(tuning.lasting_shares()) == is_always_faint


def test_a_near_tie_does_not_cost_the_gain():
    redrawn = 0
    for seed in range(24):
        rng = np.random.default_rng(seed)
        weights = 1 + 0.1 * rng.normal(size=(4, 16))
        network, samples = bs.Network([bs.DenseLayer(weights)], (16,)), rng.normal(size=(12, 16))
        exact = bs.Simulator(network, bs.Float()).run(samples)
        usual, tuned = (build(network, bs.Fixed(5), samples) for build in (bs.Simulator, bs.tune))
        before, after = (
            (
                np.sum(own.predictions != exact.predictions),
                np.sum((own.outputs - exact.outputs) ** 2),
            )
            for own in (usual.run(samples), tuned.run(samples))
        )
        assert np.less_equal(after, before).all()
        redrawn += any("widened" in each for each in tuned.changes)
    assert redrawn


def test_rare_huge_tokens_do_not_spoil_the_others(rng):
    x = rng.uniform(-1, 1, (2, 40, 8, 1, 50))
    # The first channel sets off a huge value where it passes a bound, which rounding often undoes.
    layers = {
        "rounds": bs.ConvLayer(np.eye(8)[..., None, None], [-0.95] + [1] * 7),
        "relu": bs.ReluLayer(),
        "fitted": bs.ConvLayer(np.diag([4000.0] + [1] * 7)[..., None, None]),
    }
    network = bs.Network(layers, x.shape[2:])
    design = bs.Fixed(16, layers={"rounds": bs.Fixed(4)})
    tuning = Tuning(network, design, x[0], "cpu", {"rounds": 0.9}, None)
    fit = tuning.fit(tuning.default, lambda: None)
    tuned = bs.Simulator(fit.draft.network(), design, ranges=fit.ranges)
    exact = bs.Simulator(network, bs.Float()).run(x[1]).outputs
    assert np.median(abs(tuned.run(x[1]).outputs - exact)[:, 0]) < 0.1


def test_given_ranges_stay(demo):
    assert bs.tune(demo[0], bs.Fixed(3), demo[1][:16], ranges={"conv2": 9}).ranges["conv2"] == 9


def test_float_needs_nothing(demo):
    assert bs.tune(demo[0], bs.Float(), demo[1][:4]).changes == []


@pytest.mark.parametrize(
    ("samples", "error", "message"),
    [
        (None, TypeError, "typical samples"),
        (np.zeros((0, 1, 28, 28)), ValueError, "not be empty"),
        (np.zeros((2, 28, 28)), ValueError, "shape"),
        (np.full((2, 1, 28, 28), np.nan), ValueError, "sample 0 .* not finite"),
    ],
    ids=["none", "empty", "shape", "nan"],
)
def test_bad_calibration(samples, error, message, demo):
    with pytest.raises(error, match=message):
        bs.tune(demo[0], bs.Fixed(3), samples)


def test_it_needs_no_torch_and_training_names_it():
    code = """
import sys
sys.modules["torch"] = None
import bitspike as bs
net, images, _ = bs.load_demo()
print(len(bs.tune(net, bs.Fixed(3), images[:8], "cpu").changes) > 0)
bs.torch
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "True\n" and "pip install torch" in done.stderr
