"""Write golden traces: ``python tests/golden/write.py NAME... --device DEVICE``.

The saved ones are the record of what bitspike computes, so an existing file is never replaced.
"""

import argparse
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

import bitspike as bs


def demo_gpu():
    network, images, _ = bs.load_demo()
    return network, bs.Stochastic(1024), images[:256], images[:2]


def every_option(design):
    rng = np.random.default_rng(2)
    layers = [
        bs.ConvLayer(
            rng.normal(size=(4, 1, 3, 2)), rng.normal(size=4), pads=(1, 0, 2, 1), groups=2
        ),
        bs.MaxPoolLayer(2, ceil_mode=True),
        bs.ConvLayer(rng.normal(size=(3, 4, 2, 2)), stride=(1, 2), dilation=(2, 1)),
        bs.ReluLayer(),
        bs.AvgPoolLayer(2, pads=1, count_include_pad=True),
        bs.FlattenLayer(),
        bs.DenseLayer(rng.normal(size=(3, 12)), rng.normal(size=3)),
    ]
    images = rng.normal(size=(3, 2, 8, 7))
    return bs.Network(layers, input_shape=(2, 8, 7)), design, images[:1], images


def float_cnn():
    return every_option(bs.Float())


def generators():
    own = {
        "conv2": bs.Stochastic(65, inputs=bs.Lfsr(6), weights=bs.Lfsr(7, seed=45)),
        "dense1": bs.Stochastic(1000, inputs=bs.Sobol(7), weights=bs.Philox(3, bits=9)),
    }
    return every_option(bs.Stochastic(100, inputs=bs.Philox(1), weights=bs.Philox(2), layers=own))


def float_layers():
    rng = np.random.default_rng(3)
    chain = {
        "turn": bs.TransposeLayer((2, 0, 1)),
        "pad": bs.PadLayer((0, 1, -1), (0, 2, 1), mode="reflect"),
        "conv": bs.ConvLayer(rng.normal(size=(3, 2, 3, 2)), rng.normal(size=3)),
        "folded": bs.BatchNormLayer(*rng.uniform(0.5, 2, (4, 3))),
        "leaky": bs.LeakyReluLayer(0.1),
        "mean": bs.MeanLayer((1, 2)),
        "gate": bs.SigmoidLayer(),
        "gated": bs.ElementwiseLayer("multiply"),
        "norm": bs.BatchNormLayer(*rng.uniform(0.5, 2, (4, 3))),
        "tanh": bs.TanhLayer(),
        "softmax": bs.SoftmaxLayer(axis=0),
        "both": bs.ConcatLayer(axis=1),
        "inverse": bs.ElementwiseLayer("divide", rng.normal(size=(3, 1, 1)), constant_first=True),
        "clip": bs.ClipLayer(-9, 6),
        "rows": bs.ReshapeLayer((5, 18)),
        "log": bs.SoftmaxLayer(log=True),
    }
    edges = [*pairwise(["input", *chain]), ("leaky", "gated"), ("tanh", "both")]
    images = rng.normal(size=(2, 4, 4, 2))
    return bs.Network(chain, (4, 4, 2), edges=edges), bs.Stochastic(100), images, images


def fixed():
    own = {"conv1": bs.Fixed(16), "conv2": bs.Fixed(6, weight_bits=4, accumulator_bits=9)}
    return every_option(bs.Fixed(8, accumulator_bits=14, overflow="wrap", layers=own))


def sequences():
    rng = np.random.default_rng(4)
    sizes = {"q": 70, "k": 70, "v": 6, "decay": 2, "beta": 2}
    layers = {name: bs.DenseLayer(rng.normal(0, 0.1, (size, 3))) for name, size in sizes.items()}
    layers |= {"conv": bs.CausalConvLayer(rng.normal(size=(3, 4))), "memory": bs.GatedDeltaLayer()}
    edges = [edge for name in sizes for edge in (("conv", name), (name, "memory"))]
    network = bs.Network(layers, (3,), edges=[("input", "conv"), *edges])
    steps = rng.normal(size=(2, 3, 3))
    return network, bs.Stochastic(65, inputs=bs.Philox(1)), steps, steps


def spiking(design):
    rng = np.random.default_rng(5)
    layers = {
        "conv": bs.ConvLayer(rng.normal(size=(3, 1, 2, 2)), rng.normal(0, 0.1, 3)),
        "many": bs.LifLayer(threshold=rng.uniform(0.5, 1, (3, 1, 1)), preset="sinabs"),
        "pool": bs.SumPoolLayer(2),
        "flat": bs.FlattenLayer(),
        "delay": bs.DelayLayer(rng.integers(0, 3, 12)),
        "in": bs.DenseLayer(rng.normal(0.05, 0.2, (9, 12))),
        "lif": bs.LifLayer(0.9, current_decay=0.5, v_leak=0.1, refractory=1, preset="snntorch"),
        "out": bs.DenseLayer(rng.normal(size=(2, 9))),
        "sum": bs.LifLayer(0.8, None),
    }
    edges = [*pairwise(["input", *layers]), ("lif", "back"), ("back", "lif")]
    layers["back"] = bs.DenseLayer(rng.normal(0, 0.3, (9, 9)), rng.normal(0, 0.1, 9))
    steps = rng.normal(size=(2, 7, 1, 5, 5))
    return bs.Network(layers, (1, 5, 5), edges=edges), design, steps, steps


def spiking_float():
    return spiking(bs.Float())


def spiking_fixed():
    return spiking(bs.Fixed(6, state_bits=12, layers={"lif": bs.Fixed.sc_neurocore()}))


def spiking_stochastic():
    own = bs.Stochastic(5, inputs=bs.Philox(1), weights=bs.Philox(2))
    return spiking(bs.Stochastic(8, layers={"conv": own}))


def streaming():
    return every_option(bs.Stochastic(20, inputs=bs.Philox(1), streaming=True))


def adders():
    own = {
        "conv2": bs.Stochastic(70, inputs=bs.Ramp(), adder=bs.adders.Mux(bs.Philox(1))),
        "dense1": bs.Stochastic(40, weights=bs.Halton(3, delay=2), coding="bipolar", adder="apc"),
    }
    inputs = bs.Lfsr(7, form="galois", rotation=2, restart=False)
    return every_option(bs.Stochastic(65, inputs=inputs, adder=bs.adders.Or(4), layers=own))


def presets():
    levels = bs.Levels("floor", "2^n-1", "power_of_two")
    limited = bs.Stochastic(
        33, inputs=bs.Table([5, 1, 7, 2, 4]), adder=bs.adders.Exact(5), input_levels=levels
    )
    own = {"conv2": bs.Stochastic.ugemm(64), "dense1": limited}
    return every_option(replace(bs.Stochastic.geo(32), layers=own))


def faults():
    rates = bs.Faults(0.05, 0.02, 0.02, seed=3, on=["inputs", "weights", "stored_weights"])
    return every_option(
        bs.Stochastic(70, faults=rates, layers={"conv2": bs.Fixed(6, faults=rates)})
    )


def streams():
    rng = np.random.default_rng(6)
    inputs = rng.normal(size=(3, 5))
    network = bs.Network({"a/b": bs.DenseLayer(rng.normal(size=(2, 5)))}, (5,))
    return network, bs.Stochastic(128), inputs, inputs


RECORDS = {"streams": {"a/b": ["levels", "streams", "cycle_counts", "counts"]}}
CASES = {
    case.__name__: case
    for case in (
        adders,
        demo_gpu,
        faults,
        presets,
        fixed,
        float_cnn,
        float_layers,
        generators,
        sequences,
        spiking_fixed,
        spiking_float,
        spiking_stochastic,
        streaming,
        streams,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=CASES)
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    for name in options.names:
        trace = Path(__file__).with_name(f"{name}.h5")
        if trace.exists():
            parser.error(f"{trace} exists")
        network, design, calibration, inputs = CASES[name]()
        simulator = bs.Simulator(network, design, calibration, options.device)
        state = simulator.run(calibration).state
        simulator.run(inputs, record=RECORDS.get(name, network.names), trace=trace, state=state)
