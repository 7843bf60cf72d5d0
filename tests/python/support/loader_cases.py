"""What is asked of a ``DataLoader``, be it torch's or a stand-in."""

import numpy as np
import pytest

import bitspike as bs


def sequences(rng, shape, steps):
    """A simulator, 3 samples more than a full batch, and its outputs and predictions on them."""
    layers = [bs.FlattenLayer(), bs.DenseLayer(rng.normal(size=(5, np.prod(shape))))]
    network = bs.Network([*layers, *[bs.LifLayer(threshold=None)] * bool(steps)], shape)
    sim = bs.Simulator(network, bs.Float(), device="cpu")
    x = rng.normal(size=(7, *[steps] * bool(steps), *shape))
    return sim, x, sim.run(x)


def check_plain_lists(loader, rng):
    """With batches of 4 and then 3, either of which may equal an axis of a sample."""
    for shape, steps in [((4,), 0), ((3,), 0), ((2,), 0), ((4, 4, 4), 0), ((4,), 4), ((2,), 3)]:
        sim, x, expected = sequences(rng, shape, steps)
        y = expected.predictions.tolist()
        for samples in [x.tolist(), *[[list(row) for row in x]] * (x.ndim > 2)]:
            labelled = loader(list(zip(samples, y, strict=True)), batch_size=4)
            for result in (sim.run(labelled), sim.run(loader(samples, batch_size=4), y)):
                assert np.array_equal(result.outputs, expected.outputs) and result.accuracy == 1
            assert bs.sweep(sim.network, [bs.Float()], labelled)["accuracy"].tolist() == [1]
            ranges = [bs.Simulator(sim.network, bs.Fixed(), own).ranges for own in (labelled, x)]
            assert ranges[0] == ranges[1]


def check_plain_lists_that_hide_their_loader(loader, rng):
    sim, x, expected = sequences(rng, (4,), 0)
    y = expected.predictions.tolist()
    for size in (4, 5):
        pairs = loader(list(zip(x.tolist(), y, strict=True)), batch_size=size)
        for hidden in ((batch for batch in pairs), list(pairs), next(iter(pairs))[0]):
            with pytest.raises(ValueError, match="DataLoader does with samples that are plain lis"):
                sim.run(hidden)


def check_shuffling(loader, rng):
    sim, x, expected = sequences(rng, (4,), 3)
    y = expected.predictions
    pairs = loader(list(zip(x, y, strict=True)), batch_size=2, shuffle=True)
    assert sim.run(pairs).accuracy == 1
    assert bs.sweep(sim.network, [bs.Float()], pairs, None, pairs)["accuracy"].tolist() == [1]
    with pytest.raises(ValueError, match=r"has shuffle=True, so .* order of labels"):
        bs.sweep(sim.network, [bs.Float()], loader(list(x), batch_size=2, shuffle=True), y)
    shuffled = loader(list(x), batch_size=2, shuffle=True)
    for source, name, rows in [
        (shuffled, "labels", y),
        (pairs, "durations", [3] * 7),
        (pairs, "state", expected.state),
    ]:
        for trace in (None, "never written.h5"):
            with pytest.raises(ValueError, match=f"has shuffle=True, so .* order of {name}"):
                sim.run(source, trace=trace, **{name: rows})


CHECKS = [check_plain_lists, check_plain_lists_that_hide_their_loader, check_shuffling]
