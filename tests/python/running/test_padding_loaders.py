"""A ``DataLoader`` that pads its samples, as Tonic's does: each gives what it gives alone."""

import io

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader
from tqdm import tqdm

import bitspike as bs
from bitspike.torch import convert
from reference import assert_same_bits
from spiking_networks import dense, weighted

STEPS = [4, 7, 2, 3, 1, 2, 70, 9]
LABELS = np.arange(8) % 3
DESIGNS = [bs.Float(), bs.Fixed(6), bs.Stochastic(8, inputs=bs.Philox(1, 8))]


class Padding:
    """Unlike Tonic's ``PadTensors``, it does not say which axis comes first."""

    def __init__(self, steps_first=False, change=None):
        self.steps_first, self.change = steps_first, change

    def __call__(self, samples):
        frames, labels = zip(*samples, strict=True)
        batch = pad_sequence([torch.tensor(own).float() for own in frames], not self.steps_first)
        return self.change(batch) if self.change else batch, torch.tensor(labels)


@pytest.fixture
def frames(recordings):
    return [bs.spikes.bin_events([own], (5, 4, 2), 1000).counts[0] for own in recordings]


@pytest.fixture
def counts(frames):
    return pad_sequence([torch.tensor(own) for own in frames], True).numpy()


@pytest.fixture
def loader(frames):
    def make(size=3, steps_first=False, change=None, kind=DataLoader, **options):
        samples = list(zip(frames, LABELS.tolist(), strict=True))
        return kind(samples, size, collate_fn=Padding(steps_first, change), **options)

    return make


@pytest.fixture
def network(rng):
    """Its neurons fire without input too, and a range lies behind them."""
    first = weighted(bs.ConvLayer, rng, (3, 2, 2, 2))
    layers = [first, bs.LifLayer(0.8, v_leak=3), bs.FlattenLayer(), dense(rng, 3, 36)]
    return bs.Network([*layers, bs.LifLayer(0.99, None)], (2, 4, 5))


def test_the_padding_here_is_that_of_tonic(from_tonic, loader):
    for order in ("batch_first", "steps_first"):
        for at, (batch, labels) in enumerate(loader(steps_first=order == "steps_first")):
            assert_same_bits(batch.numpy(), from_tonic[f"{order}.{at}"])
            assert_same_bits(labels.numpy(), from_tonic[f"labels.{at}"])


@pytest.mark.parametrize("design", DESIGNS)
def test_a_recording_gives_what_it_gives_alone(frames, counts, loader, network, device, design):
    simulator = bs.Simulator(network, design, counts[:, :2], device)
    expected = simulator.run(counts, LABELS, durations=STEPS, record="lif1")
    for at, own in enumerate(frames):
        alone = simulator.run(own[None], first_sample=at).outputs[0]
        assert_same_bits(expected.outputs[at, : len(own)], alone)
    # The second batch of three has three steps, so its shape does not say which come first.
    for size, steps_first in [(3, False), (3, True), (7, True), (8, False)]:
        result = simulator.run(loader(size, steps_first), record="lif1")
        assert_same_bits(result.outputs, expected.outputs)
        assert_same_bits(result.records["lif1"].output, expected.records["lif1"].output)
        assert_same_bits(result.running_accuracy, expected.running_accuracy)
        assert (result.clipping, result.overflows) == (expected.clipping, expected.overflows)
        assert result.state is None


def test_workers_and_bars_and_the_loader_stays_as_it_was(counts, loader, network):
    simulator = bs.Simulator(network, bs.Float(), device="cpu")
    expected = simulator.run(counts, durations=STEPS).outputs
    given = loader(num_workers=1, persistent_workers=True)
    before = [batch for batch, _ in given]
    bar = tqdm(given, file=io.StringIO())
    assert_same_bits(simulator.run(bar).outputs, expected)
    assert bar.n == 3
    assert all(map(torch.equal, before, [batch for batch, _ in given]))


def test_calibration_sees_no_padding(frames, counts, loader, rng):
    """What the last layer sees grows in every step, with events or without."""
    layers = [bs.FlattenLayer(), bs.DenseLayer(np.ones((1, 40)), [1]), bs.LifLayer(1, None)]
    network = bs.Network([*layers, dense(rng, 2, 1)], (2, 4, 5))
    frames[0] *= 100
    counts[0] *= 100

    def ranges(calibration):
        return bs.Simulator(network, bs.Fixed(6), calibration).ranges

    expected = ranges(own[None] for own in frames)
    assert ranges(loader()) == ranges(loader(8, steps_first=True)) == expected != ranges(counts)
    with pytest.warns(UserWarning, match="chip"):
        on_chip = bs.Simulator(network, bs.Fixed.loihi(), loader())
    with pytest.warns(UserWarning, match="chip"):
        assert bs.tune(network, on_chip.design, loader()).ranges == on_chip.ranges
    model = convert(network, bs.Fixed(6), loader(), tune=False)
    assert model.simulator().ranges == pytest.approx(expected)


def test_the_noise_that_calibration_sees_is_not_that_of_the_batch(rng):
    noisy = bs.NeuronLayer(update="v = x + normal()", state={"v": 0}, output="v")
    network, samples = bs.Network([noisy, dense(rng, 2, 3)], 3), np.zeros((40, 2, 3), np.float32)
    design = bs.Float(layers={"dense1": bs.Fixed(8)})
    whole, pieces = (
        bs.Simulator(network, design, given, range_rule="max").ranges
        for given in (samples, iter(np.split(samples, 40)))
    )
    assert whole == pieces


def test_traces_and_metrics(counts, loader, network, tmp_path):
    simulator = bs.Simulator(network, bs.Fixed(6), loader())
    simulator.run(loader(8), trace=tmp_path / "run.h5")
    assert bs.Trace(tmp_path / "run.h5").durations.tolist() == STEPS
    assert bs.verify(tmp_path / "run.h5").ok
    found = bs.spikes.neurobench(simulator, loader())
    assert found == bs.spikes.neurobench(simulator, counts, durations=STEPS)
    shorter = np.minimum(STEPS, 2)
    assert_same_bits(
        simulator.run(loader(), durations=shorter).outputs,
        simulator.run(counts, durations=shorter).outputs,
    )
    for trace in (None, tmp_path / "long.h5"):
        with pytest.raises(ValueError, match="sample 2 has a duration past its own steps"):
            simulator.run(loader(), durations=[3] * 8, trace=trace)


def test_sweeps(counts, loader, network, tmp_path):
    simulator = bs.Simulator(network, bs.Fixed(6), loader())
    labels = simulator.run(loader()).predictions
    padded = simulator.run(counts, labels).correct
    assert padded < 8

    def row(inputs, labels=None, **options):
        options |= {"calibration": loader(5), "block_size": 5, "store": tmp_path, "estimate": True}
        return bs.sweep(network, [bs.Fixed(6)], inputs, labels, **options).iloc[0]

    assert row(counts, labels)["correct"] == padded
    assert row(counts, labels, durations=STEPS)["correct"] == 8
    expected = row(counts, LABELS, durations=STEPS)
    assert expected["correct"] == simulator.run(loader()).correct
    for given in (loader(), loader(8, steps_first=True)):
        found = row(given)
        assert all(found[name] == expected[name] for name in ("correct", "clipped", "energy"))
    for durations, message in [([1] * 7, r"shape \(8,\)"), ([5] * 8, "sample 0 .* 0 to 4 steps")]:
        with pytest.raises(ValueError, match=message):
            row(loader(), durations=durations)
    with pytest.raises(ValueError, match="no state"):
        bs.sweep(bs.Network([bs.ReluLayer()], 2), [bs.Float()], [[1, 0]], [0], durations=[1])


def test_padding_that_cannot_be_seen_is_refused(counts, loader, network):
    class Subclass(DataLoader):
        def __iter__(self):
            return ((batch, labels) for batch, labels in super().__iter__())

    simulator = bs.Simulator(network, bs.Float())
    for make, factor in [
        (lambda: iter(loader()), 1),
        (lambda: loader(kind=Subclass), 1),
        (lambda: loader(change=lambda batch: 2 * batch), 2),
    ]:
        with pytest.raises(ValueError, match="padding cannot be told"):
            simulator.run(make())
        assert_same_bits(
            simulator.run(make(), durations=STEPS).outputs,
            simulator.run(factor * counts, durations=STEPS).outputs,
        )


def test_a_collation_that_makes_the_steps(rng):
    """It repeats samples of one step, and so pads nothing."""
    simulator = bs.Simulator(bs.Network([dense(rng, 3, 2), bs.LifLayer(0.9, None)], 2), bs.Float())
    samples = rng.random((6, 1, 2), np.float32)

    def collate(own):
        return torch.tensor(np.array(own)).transpose(0, 1).repeat(4, 1, 1)

    expected = simulator.run(samples[:, 0], steps=4).outputs

    def labelled(own):
        return collate(own), torch.zeros(len(own), dtype=int)

    assert_same_bits(simulator.run(DataLoader(samples, 3, collate_fn=labelled)).outputs, expected)
    with pytest.raises(ValueError, match="4 samples and as many entries"):
        simulator.run(DataLoader(samples, 4, collate_fn=labelled))
    collate.batch_first = False
    assert_same_bits(simulator.run(DataLoader(samples, 4, collate_fn=collate)).outputs, expected)


def test_a_collation_that_drops_a_sample_is_not_taken_to_put_steps_first(rng):
    simulator = bs.Simulator(bs.Network([bs.LifLayer(0.9, None)], 2), bs.Float())
    samples = rng.random((4, 4, 2), np.float32)

    def collate(own):
        return np.array(own[1:])

    with pytest.raises(ValueError, match="steps may come first"):
        simulator.run(DataLoader(samples, 4, collate_fn=collate))
    collate.batch_first = True
    result = simulator.run(DataLoader(samples, 4, collate_fn=collate))
    assert_same_bits(result.outputs, simulator.run(samples[1:]).outputs)


def test_hidden_batches_with_their_steps_first_are_refused(loader, network):
    hidden = list(loader(steps_first=True))
    with pytest.raises(ValueError, match="give the loader batch_first=True"):
        bs.Simulator(network, bs.Float()).run(iter(hidden))
    for calibration, message in [
        (hidden, "give the loader batch_first=True"),
        ([(batch, labels.tolist()) for batch, labels in hidden], "batch_first=True"),
        ([batch for batch, _ in hidden], "as if the steps came first"),
    ]:
        for build in (bs.Simulator, bs.tune):
            with pytest.raises(ValueError, match=message):
                build(network, bs.Fixed(8), calibration)
    assert bs.Simulator(network, bs.Fixed(8), [batch for batch, _ in loader()]).ranges


def to_five_steps(samples):
    batch, labels = Padding()([*samples, (np.zeros((5, 2, 4, 5)), 0)])
    return batch[:-1, :5], labels[:-1]


@pytest.mark.parametrize("size", [1, 3, 5])
def test_a_collation_that_cuts_long_recordings_and_pads_short_ones(frames, counts, network, size):
    simulator = bs.Simulator(network, bs.Float())
    given = DataLoader(list(zip(frames, LABELS, strict=True)), size, collate_fn=to_five_steps)
    expected = simulator.run(counts[:, :5], durations=np.minimum(STEPS, 5))
    assert_same_bits(simulator.run(given).outputs, expected.outputs)


def test_a_collation_that_puts_the_longest_first(frames, counts, network):
    def collate(samples):
        samples.sort(key=lambda sample: len(sample[0]), reverse=True)
        return Padding(steps_first=True)(samples)

    simulator, order = bs.Simulator(network, bs.Float()), [1, 0, 2, 3, 5, 4, 6, 7]
    result = simulator.run(
        DataLoader(list(zip(frames, LABELS, strict=True)), 3, collate_fn=collate)
    )
    assert_same_bits(result.outputs, simulator.run(counts, durations=STEPS).outputs[order])


def test_padding_that_only_some_batches_show_is_refused(network):
    """A recording's result would depend on whether another in its batch is clipped."""

    def collate(samples):
        batch, labels = to_five_steps(samples)
        return batch.clamp(max=1), labels

    samples = [(np.full((3, 2, 4, 5), count), 0) for count in (1, 1, 1, 2)]
    with pytest.raises(ValueError, match="padding cannot be told"):
        bs.Simulator(network, bs.Float()).run(DataLoader(samples, 2, collate_fn=collate))
