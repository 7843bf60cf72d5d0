"""Write golden traces: ``python tests/golden/write.py NAME... --device DEVICE``.

The saved ones are the record of what bitspike computes, so an existing file is never replaced.
"""

import argparse
from collections import namedtuple
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

import bitspike as bs

# A network with state starts from where its calibration data leaves it. The options are of the run.
Case = namedtuple("Case", "network design calibration inputs spikes options", defaults=(None, {}))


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


def vision_layers():
    rng = np.random.default_rng(12)
    chain = {
        "conv": bs.ConvLayer(rng.normal(size=(5, 2, 2, 2)), rng.normal(size=5)),
        "swish": bs.HardSwishLayer(),
        "shuffle": bs.GatherLayer([4, 0, 3, 0]),
        "resize": bs.ResampleLayer([[0, 1], [1, 1], [1, 2], [2, 0]], rng.uniform(size=(4, 2))),
        "norm": bs.LayerNormLayer((0, 2), 1e-3),
        "gelu": bs.GeluLayer(),
        "mix": bs.ConvLayer(rng.normal(size=(3, 4, 1, 1))),
        "rough": bs.GeluLayer(approximate=True),
        "prelu": bs.ElementwiseLayer("prelu", rng.uniform(1, 9, (3, 1, 1))),
        "selu": bs.EluLayer(1.6732632, 1.050701),
        "erf": bs.ErfLayer(),
        "gate": bs.HardSigmoidLayer(0.6, 0.45),
        "root": bs.SqrtLayer(),
        "power": bs.ElementwiseLayer("power", rng.uniform(0.1, 4, 4)),
    }
    images = rng.normal(size=(2, 2, 4, 4))
    return bs.Network(chain, (2, 4, 4)), bs.Fixed(8), images, images


def quantised():
    rng = np.random.default_rng(13)

    def weights(low, high, *shape):
        unit = rng.uniform(0.2, 0.4, shape[0]).astype(np.float32) / high
        levels = rng.integers(low, high + 1, shape).astype(np.float32)
        return {"weights": (levels.T * unit).T, "bias": rng.normal(0, 0.2, shape[0]), "unit": unit}

    by_channel = np.reshape([0.05, 0.11, 0.08], (3, 1, 1))
    chain = {
        "bytes": bs.QuantiseLayer(0.02, 0, 255, zero_point=113),
        "conv": bs.ConvLayer(**weights(-127, 127, 3, 2, 2, 2), pads=1),
        "relu": bs.ReluLayer(),
        "unsigned": bs.QuantiseLayer(0.004, 0, 255),
        "pool": bs.MaxPoolLayer(2, stride=1),
        "streams": bs.ConvLayer(**weights(-8, 7, 3, 3, 1, 1)),
        "channels": bs.QuantiseLayer(by_channel / 2, -8, 7, rounding="half_towards_zero"),
        "depthwise": bs.ConvLayer(**weights(-3, 3, 6, 1, 3, 3), groups=3),
        "shifted": bs.QuantiseLayer(0.03, 0, 15, zero_point=7, rounding="floor", adds_first=True),
        "flatten": bs.FlattenLayer(),
        "dense": bs.DenseLayer(**weights(-2, 1, 7, 24)),
        "sign": bs.QuantiseLayer(0.7, -1, 1, rounding="sign"),
        "last": bs.DenseLayer(**weights(-1, 1, 3, 7)),
    }
    images = rng.normal(size=(2, 2, 4, 4))
    own = {"streams": bs.Stochastic(256), "last": bs.Stochastic(16)}
    return bs.Network(chain, (2, 4, 4)), bs.Fixed(8, layers=own), images, images


def attention():
    """A product in each arithmetic, and by each way of counting."""
    rng = np.random.default_rng(13)
    products = {
        "reals": bs.Float(),
        "levels": bs.Fixed(7),
        "limited": bs.Fixed(6, accumulator_bits=9),
        "shared": bs.Stochastic(37),
        "philox": bs.Stochastic(70, inputs=bs.Philox(1), weights=bs.Philox(2)),
    }
    layers = {"conv": bs.ConvLayer(rng.normal(size=(2, 2, 1, 1))), "shares": bs.SoftmaxLayer(-1)}
    layers |= dict.fromkeys(products, bs.MatMulLayer())
    edges = [("input", "conv"), ("conv", "shares")]
    for before, name in zip(["conv", *products], products, strict=False):
        edges += [(before, name), ("shares" if name == "shared" else "input", name)]
    images = rng.normal(size=(2, 2, 5, 5))
    return bs.Network(layers, (2, 5, 5), edges=edges), bs.Fixed(8, layers=products), images, images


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


def or_n():
    own = {
        "conv2": bs.Stochastic(70, multiplier="conditional", adder=bs.adders.Or("column", n=3)),
        "dense1": bs.Stochastic(40, adder=bs.adders.Or(5, n=2)),
    }
    design = bs.Stochastic(65, adder=bs.adders.Or(n=2), layers=own)
    network, _, _, images = every_option(design)
    # Ranges that are too small fill the adders.
    return network, design, images[:1] / 8, images


def presets():
    levels = bs.Levels("floor", "2^n-1", "power_of_two")
    limited = bs.Stochastic(
        33, inputs=bs.Table([5, 1, 7, 2, 4]), adder=bs.adders.Exact(5), input_levels=levels
    )
    own = {"conv2": bs.Stochastic.ugemm(64), "dense1": limited}
    return every_option(replace(bs.Stochastic.geo(32), layers=own))


def xor():
    own = {
        "conv2": bs.Stochastic(
            70, inputs=bs.Lfsr(8, compare_bits=5, rotation=2, xor=22), weights=bs.Halton(3, xor=99)
        ),
        "dense1": bs.Stochastic(40, inputs=bs.Ramp(xor=5), weights=bs.Sobol(3, xor=42)),
    }
    return every_option(bs.Stochastic(100, layers=own))


def chosen_generators():
    return every_option(
        bs.Stochastic(100, adder="or", layers={"dense1": bs.Stochastic(64, adder="apc")})
    )


def geo():
    rng = np.random.default_rng(13)
    layers = [
        bs.ConvLayer(rng.uniform(-1, 1, (3, 2, 3, 2)), pads=1),
        bs.ConvLayer(rng.uniform(-0.5, 0.5, (2, 3, 2, 2))),
    ]
    images = rng.uniform(-1, 1.1, (2, 2, 4, 3))
    return bs.Network(layers, (2, 4, 3)), bs.Stochastic.geo(64), images, images


def faults():
    rates = bs.Faults(0.05, 0.02, 0.02, seed=3, on=["inputs", "weights", "stored_weights"])
    return every_option(
        bs.Stochastic(70, faults=rates, layers={"conv2": bs.Fixed(6, faults=rates)})
    )


def streams():
    rng = np.random.default_rng(6)
    inputs = rng.normal(size=(3, 5))
    network = bs.Network({"a/b": bs.DenseLayer(rng.normal(size=(2, 5)))}, (5,))
    record = {"a/b": ["levels", "streams", "cycle_counts", "counts"]}
    return Case(network, bs.Stochastic(128), inputs, inputs, options={"record": record})


def unipolar_gpu():
    rng = np.random.default_rng(7)
    layers = [
        bs.ConvLayer(rng.random((3, 2, 2, 2)), rng.uniform(0, 0.3, 3), pads=(1, 0)),
        bs.FlattenLayer(),
        bs.DenseLayer(rng.random((4, 24))),
    ]
    counter = bs.adders.Counter(4, depth=6, bias_input=True)
    own = bs.Stochastic(40, coding="unipolar", multiplier="conditional", adder=bs.adders.Or(5))
    inputs = bs.Philox(4, sharing="input")
    design = bs.Stochastic(
        70, inputs=inputs, coding="unipolar", adder=counter, layers={"dense1": own}
    )
    images = rng.random((3, 2, 3, 3))
    record = {name: ["streams", "cycle_counts", "counts"] for name in ("conv1", "dense1")}
    options = {"record": record, "labels": [0, 3, 1], "first_sample": 2**32 - 3}
    return Case(bs.Network(layers, (2, 3, 3)), design, images, images, options=options)


def given_streams_gpu():
    rng = np.random.default_rng(8)
    weights, inputs = (bs.Streams.from_bits(rng.random((n, 70, 65)) < 0.6) for n in (5, 3))
    network = bs.Network([bs.DenseLayer(np.ones((5, 70)), rng.normal(size=5))], (70,))
    return network, bs.Stochastic(65, weights=weights, coding="bipolar"), np.ones((1, 70)), inputs


def fixed_gpu():
    """Wide enough for tensor cores."""
    rng = np.random.default_rng(9)
    layers = [
        bs.ConvLayer(rng.integers(-3, 4, (33, 8, 3, 3)), rng.normal(size=33), pads=1),
        bs.ReluLayer(),
        bs.MaxPoolLayer(3),
        bs.FlattenLayer(),
        bs.DenseLayer(rng.integers(-3, 4, (36, 33))),
        bs.ReshapeLayer((1, 4, 9)),
        bs.MaxPoolLayer(2),
    ]
    images = rng.normal(size=(2, 8, 3, 4))
    options = {"record": {"conv1": "sums", "dense1": "sums"}}
    return Case(bs.Network(layers, (8, 3, 4)), bs.Fixed(8), images, images, options=options)


def float_corners_gpu():
    layers = {
        "relu": bs.ReluLayer(),
        "leaky": bs.LeakyReluLayer(),
        "sigmoid": bs.SigmoidLayer(),
        "tanh": bs.TanhLayer(),
        "softmax": bs.SoftmaxLayer(),
        "inverse": bs.ElementwiseLayer("divide", 1, constant_first=True),
        "dense": bs.DenseLayer([[0.3, -0.7], [1e-20, 1e20]]),
    }
    edges = [edge for name in layers for edge in (("input", name), (name, "all"))]
    network = bs.Network(layers | {"all": bs.ConcatLayer()}, (2,), edges=edges)
    corners = [0, -0.0, 1e-45, -1e-39, 1, -88, 104, 3e38, np.inf, -np.inf, np.nan]
    inputs = np.array(list(pairwise(corners)))
    return network, bs.Float(), inputs, inputs


def spike_trains_gpu():
    rng = np.random.default_rng(10)
    layers = {
        "in": bs.DenseLayer(rng.integers(-4, 6, (33, 70)) / 16),
        "lif": bs.LifLayer(0.9, current_decay=0.5, reset="subtract", refractory=1),
        "out": bs.DenseLayer(rng.integers(-4, 6, (3, 33)) / 8),
        "fire": bs.LifLayer(preset="spikingjelly"),
    }
    edges = [*pairwise(["input", *layers]), ("lif", "back"), ("back", "lif")]
    layers["back"] = bs.DenseLayer(rng.integers(-2, 2, (33, 33)) / 8)
    before, trains = (bs.Streams.from_bits(rng.random((2, 70, 9)) < 0.3) for _ in range(2))
    options = {"record": ["lif", "out"], "labels": [0, 2], "durations": [9, 6]}
    return Case(bs.Network(layers, (70,), edges=edges), bs.Fixed(8), before, trains, 1, options)


def chosen_widths():
    """Neurons in millivolts and slow ones, with a starting voltage and a state, padded with NaN."""
    rng = np.random.default_rng(11)
    layers = {
        "in": bs.DenseLayer(rng.uniform(0, 3, (5, 4))),
        "late": bs.DelayLayer(1),
        "millivolts": bs.LifLayer(0.995, -50, v_leak=-49, v_reset=-60),
        "on": bs.DenseLayer(rng.uniform(0, 1, (3, 5))),
        "slow": bs.LifLayer(0.999, gain=0.1, current_decay=0.9, v_initial=0.5, preset="rockpool"),
        "sum": bs.LifLayer(0.9, None),
    }
    steps = rng.uniform(0, 1, (3, 12, 4))
    padded = 2 * steps
    padded[0, 4:] = padded[2, 9:] = np.nan
    options = {"labels": [0, 1, 2], "durations": [4, 12, 9]}
    return Case(bs.Network(layers, (4,)), bs.Fixed(8), steps, padded, options=options)


def on_chip(design):
    """Real weights that are scaled, a loop, gains and a bias; then integers that stay."""
    rng = np.random.default_rng(21)
    own = {"current_decay": 0.6, "gain": rng.uniform(0.5, 1, 5), "v_leak": 0.1}
    layers = {
        "in": bs.DenseLayer(rng.normal(0.1, 1, (5, 4)), rng.normal(0, 0.1, 5)),
        "scaled": bs.LifLayer(0.9, preset="rockpool", **own),
        "back": bs.DenseLayer(rng.normal(0, 0.2, (5, 5))),
        "on": bs.DenseLayer(128 * rng.integers(-99, 128, (3, 5))),
        "whole": bs.LifLayer(0.75, 19200),
    }
    edges = [("input", "in"), ("in", "scaled"), ("scaled", "back"), ("back", "scaled")]
    edges += [("scaled", "on"), ("on", "whole")]
    spikes = rng.random((3, 12, 4)) < 0.4
    return Case(bs.Network(layers, (4,), edges=edges), design, spikes, spikes, 1)


def loihi():
    return on_chip(bs.Fixed.loihi())


def xylo():
    return on_chip(bs.Fixed.xylo())


def xylo_saturating():
    """Currents that saturate after each spike, of the input and then of a loop."""
    rng = np.random.default_rng(22)
    layers = {
        "in": bs.DenseLayer(64 * rng.integers(-128, 128, (5, 7))),
        "lif": bs.LifLayer(
            0.5, 9000, current_decay=0.75, current_gain=0.75, preset="rockpool", max_spikes=31
        ),
        "back": bs.DenseLayer(32 * rng.integers(-128, 128, (5, 5))),
    }
    edges = [("input", "in"), ("in", "lif"), ("lif", "back"), ("back", "lif")]
    spikes = rng.integers(0, 4, (3, 12, 7))
    return Case(
        bs.Network(layers, (7,), edges=edges, output="lif"), bs.Fixed.xylo(), spikes, spikes, 3
    )


def equations(design):
    rng = np.random.default_rng(12)
    noisy = bs.NeuronLayer(
        "t = exp(-abs(v)) / (2 + uniform()); v += log(1 + t) * x - (v >> k) + 0.1 * normal()",
        "v > 0.5 and floor(v * 4) != 3",
        "v = min(v // 0.3, 1) - 1",
        state={"v": rng.normal(size=5)},
        parameters={"k": [1, 2, 3, 4, 1]},
        formats={"v": (12, 2**-10)},
        seed=5,
    )
    layers = {
        "in": bs.DenseLayer(rng.normal(0.5, 1, size=(5, 4))),
        "noisy": noisy,
        "back": bs.DenseLayer(rng.normal(size=(5, 5))),
        "exc": bs.DenseLayer(rng.uniform(0, 60, (3, 5))),
        "inh": bs.DenseLayer(rng.uniform(0, 10, (3, 5))),
        "cells": bs.neurons.conductance_lif(dt=0.5, refractory=1),
        "trace": bs.NeuronLayer("v = 0.9 * v + x", state={"v": 0}, output="v * v"),
    }
    edges = [*pairwise(["input", "in", "noisy", "back", "noisy", "exc", "cells", "trace"])]
    network = bs.Network(layers, (4,), edges=[*edges, ("noisy", "inh"), ("inh", "cells")])
    spikes = rng.random((2, 2, 20, 4)) < 0.5
    return Case(network, design, *spikes, 1)


def equations_float():
    return equations(bs.Float())


def equations_fixed():
    return equations(bs.Fixed(8))


def equations_si():
    rng = np.random.default_rng(12)
    cells = bs.NeuronLayer(
        "i += x - 0.02 * i; dv = (1e8 * i - 0.07 - v) / tau; v += 1e-4 * dv",
        "v > -0.05",
        "v = -0.06",
        state={"v": -0.055, "i": 0},
        parameters={"tau": [0.002, 0.02, 0.2]},
    )
    slow = bs.NeuronLayer("m += 1e-5 * (x - m)", state={"m": 0}, output="m")
    network = bs.Network([bs.DenseLayer(rng.uniform(0, 1e-10, (3, 4))), cells, slow], (4,))
    spikes = rng.random((2, 2, 20, 4)) < 0.5
    return Case(network, bs.Fixed(8), *spikes, 1)


def fixed_levels():
    network, _, _, spikes, _, _ = on_chip(None)
    inputs = bs.Levels("ceil", scale="power_of_two")
    own = {
        "on": bs.Fixed(weight_levels=bs.Levels(unit=[128, 128, 128])),
        "whole": bs.Fixed(state_decay="shift"),
    }
    weights = bs.Levels("floor", scale="channel_power_of_two")
    design = bs.Fixed(
        6, input_levels=inputs, weight_levels=weights, state_rounding="towards_zero", layers=own
    )
    return network, design, spikes - 0.3, spikes - 0.2


def long_streaming():
    rng = np.random.default_rng(12)
    layers = [bs.DenseLayer(rng.normal(size=(2, 3))), bs.DenseLayer(rng.normal(size=(2, 2)))]
    inputs = rng.normal(size=(1, 3))
    return bs.Network(layers, (3,)), bs.Stochastic(600, streaming=True), inputs, inputs


def nan_samples():
    inputs = np.array([[1, 0], [np.nan, 0], [0, 1]])
    network = bs.Network([bs.DenseLayer(np.eye(2))], (2,))
    return Case(network, bs.Float(), inputs[:1], inputs, options={"labels": [0, 0, 0]})


# Those named released_* were written by release 0.1.0, in format 1 and with its defaults.
def released_stochastic():
    own = {"conv2": bs.Stochastic(48, adder="or"), "dense1": bs.Stochastic(64, adder="apc")}
    return every_option(bs.Stochastic(100, layers=own))


def released_geo():
    network = bs.Network([bs.DenseLayer([[0.503, 0.1], [-0.7, 0.99]])], (2,))
    inputs = np.array([[0.99, 0], [-0.99, 0], [0.3, -1]])
    return network, bs.Stochastic.geo(64), inputs, inputs


def released_streaming():
    return long_streaming()


def released_spiking():
    return spiking(bs.Stochastic(12))


def released_millivolts():
    layers = {
        "in": bs.DenseLayer([[3], [-4]]),
        "late": bs.DelayLayer(1),
        "lif": bs.LifLayer(0.995, -50, v_leak=-49, v_reset=-60, current_decay=0.5),
    }
    steps = np.ones((1, 6, 1))
    return Case(bs.Network(layers, (1,)), bs.Fixed(8), steps, steps, 1)


def links():
    """A residual block, and a layer for each kind of link and of coding."""
    rng = np.random.default_rng(11)
    layers = {
        name: bs.ConvLayer(rng.normal(size=(2, 2, 3, 3)) / 4, rng.normal(size=2) / 8, pads=1)
        for name in "abcde"
    }
    layers |= {
        "relu": bs.ReluLayer(),
        "max": bs.MaxPoolLayer(2),
        "mean": bs.AvgPoolLayer(2, stride=1),
    }
    edges = [*pairwise(["input", "a", "b", "relu", "max", "c", "mean", "d", "e"]), ("a", "relu")]
    bipolar = bs.Stochastic(70, streaming=True, coding="bipolar")
    own = {
        "b": replace(bipolar, multiplier="conditional", link=bs.Link("rescaled", delay=1)),
        "c": bs.Stochastic(70, streaming=True, adder=bs.adders.Or("tap"), link="regenerated"),
        "d": bs.Stochastic.ugemm(70, streaming=True, scale=2),
    }
    images = rng.normal(size=(2, 2, 6, 6))
    return bs.Network(layers, (2, 6, 6), edges=edges), replace(bipolar, layers=own), images, images


def blocks():
    rng = np.random.default_rng(12)
    behind = {
        bs.blocks.stanh(4): bs.TanhLayer(),
        bs.blocks.FittedBtanh(): bs.TanhLayer(),
        bs.blocks.btanh(6): bs.TanhLayer(),
        bs.blocks.counter_relu(8): bs.ReluLayer(),
        bs.blocks.stochastic_max(4): bs.MaxPoolLayer(2, stride=1),
        bs.blocks.Mux(): bs.AvgPoolLayer(2, stride=1),
        bs.blocks.Skip(): bs.AvgPoolLayer(2),
    }
    layers = {}
    for at, layer in enumerate(behind.values()):
        layers |= {
            f"conv{at}": bs.ConvLayer(rng.normal(size=(3, 3, 1, 1)), rng.normal(size=3) / 8),
            f"block{at}": layer,
        }
    named = {f"block{at}": block for at, block in enumerate(behind)}
    images = rng.normal(size=(2, 3, 4, 4))
    return (
        bs.Network(layers, (3, 4, 4)),
        bs.Stochastic(70, coding="bipolar", blocks=named),
        images,
        images,
    )


def tables():
    majority = bs.adders.Tree([np.indices((2, 2, 2)).sum(0) >= 2], 3)
    own = {
        "conv2": bs.Stochastic(65, multiplier="counter", input_levels=bs.Levels(scale="channel")),
        "dense1": bs.Stochastic(70, multiplier="signed_counter", adder=bs.adders.Mux(group=5)),
    }
    gate = bs.blocks.TruthTable([[1, 0], [0, 1]])
    return every_option(
        bs.Stochastic(100, coding="bipolar", multiplier=gate, adder=majority, layers=own)
    )


def geo_modes():
    own = {"conv2": bs.Stochastic.geo(64, "2d_bin"), "dense1": bs.Stochastic.geo(32, "full_or")}
    network, design, _, images = every_option(
        replace(bs.Stochastic.geo(128, load_bits=2, load_cycles=2), layers=own)
    )
    return network, design, images, images


def geo_channels():
    rng = np.random.default_rng(17)
    layers = [
        bs.ConvLayer(rng.uniform(-0.4, 0.4, (5, 3, 3, 2)), pads=1),
        bs.ConvLayer(rng.uniform(-0.4, 0.4, (4, 5, 2, 2)), stride=2),
        bs.FlattenLayer(),
        bs.DenseLayer(rng.uniform(-0.4, 0.4, (3, 16))),
    ]
    own = {"conv1": bs.Stochastic.geo(128, "z_bin", load_bits=2)}
    design = replace(bs.Stochastic.geo(64, "yz_bin", z_unit=2), layers=own)
    images = rng.uniform(0, 1, (2, 3, 4, 3))
    return bs.Network(layers, (3, 4, 3)), design, images, images


def cycles_per_step():
    rng, neurons = np.random.default_rng(13), bs.LifLayer(0.9)
    layers = [
        bs.DenseLayer(rng.normal(size=(6, 4))),
        neurons,
        bs.DenseLayer(rng.normal(size=(3, 6))),
        neurons,
    ]
    steps = rng.normal(size=(2, 9, 4))
    return bs.Network(layers, (4,)), bs.Stochastic(16, cycles_per_step=5), steps, steps


def released_padding():
    steps = np.full((2, 20, 1), 5.0)
    steps[:, :2] = 0.001
    network = bs.Network([bs.DenseLayer([[200]]), bs.LifLayer(0.9, v_leak=0.5)], (1,))
    return Case(network, bs.Fixed(8), np.ones((2, 1, 1)), steps, options={"durations": [2, 3]})


def released_many_spikes():
    neurons = bs.LifLayer(preset="sinabs")
    layers = [neurons, bs.DenseLayer([[1, -0.5], [1, 1]]), neurons, bs.DenseLayer([[1, 0.5]])]
    steps = np.array([[[0, 1], [127, 128], [300, 5], [900, 200]]])
    design = bs.Fixed(8, state_bits=24, layers={"dense2": bs.Stochastic(16)})
    return Case(bs.Network(layers, (2,)), design, steps, steps)


def synapses(design):
    network = bs.Network([bs.DenseLayer([[0.5, -1], [1, 0.3]]), bs.LifLayer(0.9)], (2,))
    steps = np.array([[[1, 0], [1, 1], [0, 1]]])
    return Case(network, design, steps, steps, 1)


def released_wide_synapses():
    return synapses(bs.Fixed(12))


def released_lfsr_synapses():
    return synapses(bs.Stochastic(16, inputs=bs.Lfsr(7), weights=bs.Lfsr(4)))


def released_saturation():
    layers = {
        "up": bs.DenseLayer([[2e7]]),
        "down": bs.DenseLayer([[-1e7]]),
        "lif": bs.LifLayer(0.9),
    }
    edges = [("input", "up"), ("input", "down"), ("up", "lif"), ("down", "lif")]
    steps = np.ones((1, 2, 1))
    return Case(bs.Network(layers, (1,), edges=edges), bs.Fixed(8), steps, steps, 1)


def released_nan():
    return nan_samples()


CASES = {
    case.__name__: case
    for case in (
        adders,
        attention,
        blocks,
        chosen_generators,
        chosen_widths,
        cycles_per_step,
        demo_gpu,
        equations_fixed,
        equations_float,
        equations_si,
        faults,
        fixed,
        fixed_gpu,
        fixed_levels,
        float_cnn,
        float_corners_gpu,
        float_layers,
        generators,
        geo,
        geo_channels,
        geo_modes,
        given_streams_gpu,
        links,
        loihi,
        long_streaming,
        nan_samples,
        or_n,
        presets,
        quantised,
        released_geo,
        released_lfsr_synapses,
        released_many_spikes,
        released_millivolts,
        released_nan,
        released_padding,
        released_saturation,
        released_spiking,
        released_stochastic,
        released_streaming,
        released_wide_synapses,
        sequences,
        spike_trains_gpu,
        spiking_fixed,
        spiking_float,
        spiking_stochastic,
        streaming,
        streams,
        tables,
        unipolar_gpu,
        vision_layers,
        xor,
        xylo,
        xylo_saturating,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=CASES)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--parts", action="store_true", help="also its model and starting state")
    arguments = parser.parse_args()
    for name in arguments.names:
        trace = Path(__file__).with_name(f"{name}.h5")
        if trace.exists():
            parser.error(f"{trace} exists")
        network, design, calibration, inputs, spikes, options = Case(*CASES[name]())
        simulator = bs.Simulator(
            network, design, calibration, arguments.device, input_spikes=spikes
        )
        state = simulator.run(calibration).state
        simulator.run(inputs, trace=trace, state=state, **{"record": network.names, **options})
        if arguments.parts:
            trace.with_suffix("").mkdir()
            network.save(trace.with_suffix("") / "model.h5")
            state.save(trace.with_suffix("") / "state.h5")
