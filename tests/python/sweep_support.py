"""A small sweep whose designs give different counts, and those counts from plain runs."""

import numpy as np

import bitspike as bs

SAMPLES = 53
DESIGNS = [
    bs.Float(),
    bs.Fixed(3),
    bs.Stochastic(4, inputs=bs.Philox(1), weights=bs.Philox(2)),
    bs.Stochastic(16, faults=bs.Faults(flip=0.1), layers={"dense2": bs.Fixed(4)}),
    bs.Stochastic(32, inputs=bs.Sobol(1, restart=False), adder=bs.adders.Or(2)),
]


def spread(*shape, step):
    """Numbers from -1 to 1 that no library's random generator can change."""
    count = np.arange(np.prod(shape), dtype=np.int64)
    return ((count * count * step % 257 - 128) / 128).astype(np.float32).reshape(shape)


def problem(samples=SAMPLES, **changes):
    """The arguments of a sweep. The labels are what Float predicts, but for every fifth."""
    layers = [
        bs.DenseLayer(spread(9, 7, step=37), spread(9, step=5) / 8),
        bs.ReluLayer(),
        bs.DenseLayer(spread(6, 9, step=91)),
    ]
    network = bs.Network(layers, input_shape=(7,))
    inputs = spread(samples, 7, step=11)
    labels = np.array(bs.Simulator(network, bs.Float(), device="cpu").run(inputs).predictions)
    labels[::5] = 2
    return {
        "network": network,
        "designs": DESIGNS,
        "inputs": inputs,
        "labels": labels,
        "calibration": spread(16, 7, step=11),
        "device": "cpu",
        "block_size": 10,
    } | changes


def whole_runs(given):
    options = {name: given[name] for name in ("ranges", "input_spikes") if name in given}
    return [
        bs.Simulator(given["network"], design, given["calibration"], "cpu", **options).run(
            given["inputs"], given["labels"]
        )
        for design in given["designs"]
    ]


def expected_counts(given):
    return [result.correct for result in whole_runs(given)]


def watch_runs(monkeypatch):
    """Gives a list that gets the design, first sample and stop of each block that is run."""
    runs = []
    run = bs.Simulator.run

    def watched(self, inputs, *arguments, **options):
        if "first_sample" in options:
            first = options["first_sample"]
            runs.append((self.design, first, first + len(inputs)))
        return run(self, inputs, *arguments, **options)

    monkeypatch.setattr(bs.Simulator, "run", watched)
    return runs
