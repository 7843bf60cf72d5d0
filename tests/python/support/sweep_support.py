"""A small sweep whose designs give different counts, and those counts from plain runs."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

import bitspike as bs

SAMPLES = 53
DESIGNS = [
    bs.Float(),
    bs.Fixed(3),
    bs.Stochastic(4, inputs=bs.Philox(1), weights=bs.Philox(2)),
    bs.Stochastic(16, faults=bs.Faults(flip=0.1), layers={"dense2": bs.Fixed(4)}),
    bs.Stochastic(24, inputs=bs.Sobol(1, delay=5, restart=False), adder=bs.adders.Or(2)),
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


def other_simulator(design, step=13, **options):
    """On another network than that of the problem."""
    layers = {
        "first": bs.DenseLayer(spread(5, 7, step=step)),
        "last": bs.DenseLayer(spread(6, 5, step=29)),
    }
    network = bs.Network(layers, input_shape=(7,))
    return bs.Simulator(network, design, spread(8, 7, step=3), "cpu", **options)


def tuned(given, design):
    return bs.tune(
        given["network"], design, given["calibration"], "cpu", ranges=given.get("ranges")
    )


def whole_runs(given):
    options = {
        name: given[name] for name in ("ranges", "range_rule", "input_spikes") if name in given
    }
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


def save_files(designs):
    """Writes the problem into the current folder, and gives the command line that sweeps it."""
    given = problem()
    given["network"].save("model.h5")
    np.savez("data.npz", **{name: given[name] for name in ("inputs", "labels", "calibration")})
    Path("designs.toml").write_text(designs, "utf-8")
    return (
        "sweep model.h5 data.npz designs.toml --labels data.npz "
        "--calibration data.npz:calibration --device cpu"
    )


def golden_sweeps():
    """What sweep_store and sweep_store_2 in tests/golden hold: each kind of value in a key."""
    streams = bs.Streams.from_bits(spread(2, 6, 9, 8, step=3) > 0)
    parts = bs.Stochastic(
        8,
        inputs=bs.Lfsr(4, taps=[4, 3]),
        weights=bs.Table([3, 0, 1, 2]),
        adder="mux",
        input_levels=bs.Levels("floor"),
        layers={"dense2": bs.Stochastic(8, inputs=bs.Halton(3), weights=streams)},
    )
    with warnings.catch_warnings(action="ignore"):
        running = bs.Sobol(1, restart=False)
        grouped = bs.Stochastic(32, inputs=running, weights=bs.Sobol(2), adder=bs.adders.Or(2))
    faulty = replace(DESIGNS[3], inputs=bs.Sobol(1), weights=bs.Sobol(2))
    designs = [*DESIGNS[:3], faulty, grouped, parts]
    yield problem(12, designs=designs, ranges={"dense1": 0.7}, range_rule="max", block_size=12)
    golden = Path(__file__).parents[2] / "golden"
    for name in ("float_cnn", "float_layers", "sequences", "spiking_float"):
        network = bs.load(golden / f"{name}.h5")
        inputs = spread(3, *[4] * network.has_state, *network.input_shape, step=11)
        if name == "spiking_float":
            inputs = bs.Streams.from_bits(np.moveaxis(inputs > 0, 1, -1))
        yield problem(
            network=network, designs=[bs.Float()], inputs=inputs, labels=[0, 1, 1], calibration=None
        )
