import weakref

import numpy as np
import pytest

import bitspike as bs
from array_users import contents

PHILOX = bs.Stochastic(70, inputs=bs.Philox(1), weights=bs.Philox(2))
CUTS = [slice(0, 0), slice(0, 1), slice(1, 4), slice(4, 4), slice(4, 6)]
LABELS = np.array([0, 4, 1, 1, 3, 2])


class Indexed:
    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index % len(self.items)]


@pytest.fixture
def sim(cnn, images):
    return bs.Simulator(cnn, PHILOX, images[:2], "cpu")


@pytest.fixture
def snn(rng):
    layers = [bs.DenseLayer(rng.random((5, 3))), bs.LifLayer(0.9, current_decay=0.5)]
    return bs.Simulator(bs.Network(layers, (3,)), PHILOX, rng.random((4, 9, 3)), "cpu")


FORMS = {
    "pairs": lambda x, y: (((x[cut], y[cut]) for cut in CUTS), None),
    "a list of lists": lambda x, y: ([[x[cut], y[cut]] for cut in CUTS], None),
    "a list of two batches": lambda x, y: ([x[:3], x[3:]], y),
    "tuples of one": lambda x, y: ([(x[cut],) for cut in CUTS], y),
    "nested numbers": lambda x, y: (iter([x[:2].tolist(), x[2:].tolist()]), y),
    "device arrays": lambda x, y: ([bs.DeviceArray(x[cut], "cpu") for cut in CUTS], y),
    "a list of samples": lambda x, y: (list(x), y),
    "labelled samples": lambda x, y: (list(zip(x, y, strict=True)), None),
    "labelled lists": lambda x, y: (list(zip(x.tolist(), y.tolist(), strict=True)), None),
    "a data set": lambda x, y: (Indexed(list(zip(x, y.tolist(), strict=True))), None),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_batches_give_the_bits_of_one_run(sim, cnn, images, form):
    options = {"record": {"conv1": ["streams", "counts"], "relu1": "output"}, "first_sample": 7}
    whole = sim.run(images, LABELS, **options)
    assert any(each.clipped for each in whole.clipping.values())
    assert contents(sim.run(*form(images, LABELS), **options)) == contents(whole)
    calibrated = bs.Simulator(cnn, PHILOX, form(images, LABELS)[0], "cpu")
    assert calibrated.ranges == bs.Simulator(cnn, PHILOX, images, "cpu").ranges != sim.ranges


@pytest.mark.parametrize("trains", [False, True])
@pytest.mark.parametrize("durations", [None, [9, 0, 3, 8, 1, 9]])
def test_sequences_take_their_own_rows(snn, rng, trains, durations):
    x = bs.spikes.rate(rng.random((6, 3)), 9) if trains else rng.random((6, 9, 3))
    options = {"record": "lif1", "state": snn.run(x).state, "durations": durations}
    found = snn.run([x[cut] for cut in CUTS], LABELS, **options)
    assert contents(found) == contents(snn.run(x, LABELS, **options))


def test_a_streaming_design_adds_up_its_running_accuracy_and_overflows(rng):
    net = bs.Network([bs.DenseLayer(rng.normal(size=(5, 5))) for _ in range(2)], (5,))
    x = rng.random((6, 5))
    sim = bs.Simulator(net, bs.Stochastic(70, streaming=True, state_bits=4), x[:1], "cpu")
    whole = sim.run(x, LABELS)
    assert any(whole.overflows.values())
    assert contents(sim.run([x[cut] for cut in CUTS], LABELS)) == contents(whole)


def test_streams_behind_rails(sim, images, tmp_path):
    x = bs.encode(np.tanh(images), 70, coding="split-unipolar")
    for trace in (None, tmp_path / "run.h5"):
        found = sim.run([x[:, cut] for cut in CUTS], LABELS, trace=trace)
        assert contents(found) == contents(sim.run(x, LABELS))


def refilled(x, y):
    inputs, labels = np.empty_like(x[:2]), np.empty_like(y[:2])
    for first in range(0, len(x), 2):
        inputs[:], labels[:] = x[first : first + 2], y[first : first + 2]
        yield inputs, labels


def test_a_loader_may_reuse_its_memory(sim, images, tmp_path):
    found = sim.run(refilled(images, LABELS), record="conv1", trace=tmp_path / "run.h5")
    assert contents(found) == contents(sim.run(images, LABELS, record="conv1"))
    assert bs.verify(tmp_path / "run.h5").ok

    same = bs.Simulator(bs.Network([bs.FlattenLayer()], (2, 9, 10)), bs.Float())
    assert np.array_equal(same.run(refilled(images, LABELS)).outputs, images.reshape(6, -1))


def test_earlier_batches_are_let_go(sim, images):
    alive = []

    def loader():
        for _ in range(6):
            assert sum(each() is not None for each in alive) <= 1
            batch = images.copy()
            alive.append(weakref.ref(batch))
            yield batch

    assert len(sim.run(loader()).outputs) == 36


def test_refusals(sim, snn, images, tmp_path):
    x, y, steps = images, LABELS, np.zeros((2, 9, 3))
    frames = bs.spikes.Frames(steps, np.array([1, 2]))
    for call, message in [
        (lambda: sim.run(iter([])), "no batch; an iterator can be used only once"),
        (lambda: sim.run((x, y)), "a pair of a batch and its labels"),
        (lambda: sim.run([x], download=False), "download=False needs"),
        (lambda: sim.run([x], keep_records=False), "a trace is needed"),
        (lambda: sim.run([(x, y)], y), "their own labels"),
        (lambda: sim.run([(x, y), x]), "batch 1 .* without labels, but the first was .* with "),
        (lambda: sim.run([(x, y, y)]), "not 3 things"),
        (lambda: sim.run([(x, y[:2])]), r"labels must have shape \(6,\)"),
        (lambda: sim.run([(x, y), (x, y + 1)]), "batch 1 of inputs: labels must be classes"),
        (lambda: sim.run([x, x], y), "at least 12 samples, but .* labels is 6"),
        (lambda: sim.run([x[:2]], y), "have 2 samples, but .* labels is 6"),
        (lambda: sim.run([x[:2]], y, trace=tmp_path / "no.h5"), "have 2 samples"),
        (lambda: sim.run(iter(x)), r"shape \(batch, 2, 9, 10\), not \(2, 9, 10\)"),
        (lambda: sim.run(iter([{"image": x}])), "a pair of inputs and labels, not dict"),
        (lambda: sim.run([x.tolist()]), "must have shape"),
        (lambda: sim.run({"image": x}), "an array of real numbers, not dict"),
        (lambda: snn.run([steps, steps[..., :2]]), r"steps, 2\) .* first was .*steps, 3\)"),
        (lambda: snn.run((frames, [0, 1])), "a pair of a batch and its labels"),
        (lambda: snn.run([frames._replace(durations=[1, 10])]), "sample 1 must be from 0 to 9"),
        (lambda: snn.run([frames._replace(durations=[1])]), r"durations of shape \(2,\)"),
        (lambda: snn.run(frames, durations=[2, 2]), "sample 0 has a duration past its own steps"),
        (lambda: snn.run(frames, steps=2), "it has durations, but"),
        (lambda: sim.run(frames), "it has durations, but"),
        (lambda: bs.tune(snn.network, bs.Fixed(), frames._replace(durations=[0, 0])), "are 0"),
        (lambda: snn.run([steps[:1]], state=snn.run(steps).state), "rows in state is 2"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()
    assert not list(tmp_path.iterdir())
