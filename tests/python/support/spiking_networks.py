"""Small networks whose float sums are exact in any order, with what the model must be told."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

import bitspike as bs

DESIGNS = {
    "float": bs.Float(),
    "fixed": bs.Fixed(8),
    "narrow": bs.Fixed(4, state_bits=7, coefficient_bits=5, state_rounding="floor"),
    "sobol": bs.Stochastic(16),
    "xor": bs.Stochastic(16, weights=bs.Sobol(2, xor=5)),
    "philox": bs.Stochastic(5, inputs=bs.Philox(1, 8), weights=bs.Philox(2, 8), state_bits=20),
    "three cycles a step": bs.Stochastic(16, cycles_per_step=3),
    "philox, two cycles": bs.Stochastic(
        5, inputs=bs.Philox(1, 8), weights=bs.Philox(2, 8), cycles_per_step=2
    ),
}


@dataclass
class Case:
    network: bs.Network
    inputs: np.ndarray
    spikes: dict
    input_spikes: int | None = None
    fed_back: dict = field(default_factory=dict)

    def simulator(self, design, device="cpu"):
        return bs.Simulator(
            self.network, design, self.inputs[:2], device, input_spikes=self.input_spikes
        )


def weighted(kind, rng, shape, mean=0.1, **options):
    weights, bias = rng.normal(mean, 0.5, shape), rng.normal(0, 0.1, shape[0])
    return kind(np.round(weights * 64) / 64, np.round(bias * 64) / 64, **options)


def dense(rng, outputs, inputs, mean=0.1):
    return weighted(bs.DenseLayer, rng, (outputs, inputs), mean)


def spikes(rng, shape, rate=0.3):
    return (rng.random(shape) < rate).astype(np.float32)


def convolutional(rng):
    layers = [
        weighted(bs.ConvLayer, rng, (3, 2, 3, 3), pads=1),
        bs.LifLayer([[[0.9]], [[0.5]], [[1]]], rng.uniform(0.5, 1, (3, 6, 6)), preset="snntorch"),
        bs.AvgPoolLayer(3, stride=1),
        weighted(bs.ConvLayer, rng, (4, 3, 1, 1), mean=0.5),
        bs.SumPoolLayer(2),
        bs.LifLayer(current_decay=0.5, reset="subtract", max_spikes=3, v_floor=-1),
        bs.DelayLayer(rng.integers(0, 3, (4, 2, 2))),
        bs.FlattenLayer(),
        dense(rng, 5, 16),
        bs.LifLayer(0.75, None),
    ]
    inputs = np.round(rng.normal(size=(3, 12, 2, 6, 6)) * 8) / 8
    return Case(bs.Network(layers, (2, 6, 6)), inputs, {"conv2": (9, 9), "dense1": (3, 1)})


def recurrent(rng):
    layers = {
        "in": dense(rng, 70, 9),
        "lif": bs.LifLayer(0.9, current_decay=0.6, refractory=rng.integers(0, 3, 70)),
        "back": dense(rng, 70, 70, mean=-0.05),
        "out": dense(rng, 4, 70),
        "last": bs.LifLayer(0.8, 2, reset="subtract"),
    }
    edges = [*pairwise(["input", "in", "lif", "out", "last"]), ("lif", "back"), ("back", "lif")]
    counts = dict.fromkeys(["in", "back", "out"], (1, 1))
    network = bs.Network(layers, (9,), edges=edges)
    return Case(network, spikes(rng, (3, 70, 9)), counts, 1, {"lif": (70,)})


def two_populations(rng):
    """A loop through two layers of neurons and a delay, around a layer that feeds itself."""
    layers = {
        "in": dense(rng, 7, 5),
        "exc": bs.LifLayer(0.9, v_reset=-0.25, fires="at"),
        "own": dense(rng, 7, 7),
        "to_inh": dense(rng, 3, 7),
        "inh": bs.LifLayer(0.5, v_leak=0.5, gain=0.5),
        "late": bs.DelayLayer(2),
        "to_exc": dense(rng, 7, 3, mean=-0.5),
    }
    path = ["input", "in", "exc", "to_inh", "inh", "late", "to_exc", "exc", "own", "exc"]
    network = bs.Network(layers, (5,), edges=pairwise(path), output="exc")
    counts = {"in": (3, 1)} | dict.fromkeys(["own", "to_inh", "to_exc"], (1, 1))
    return Case(network, rng.binomial(3, 0.2, (3, 30, 5)), counts, 3, {"exc": (7,), "inh": (3,)})


def recurrent_convolution(rng):
    layers = {
        "lif": bs.LifLayer(0.75, preset="snntorch"),
        "back": weighted(bs.ConvLayer, rng, (2, 2, 3, 3), mean=-0.1, pads=1),
    }
    network = bs.Network(layers, (2, 3, 5), edges=pairwise(["input", "lif", "back", "lif"]))
    inputs = rng.integers(-2, 8, (3, 15, 2, 3, 5)) / 8
    return Case(network, inputs, {"back": (1, 1)}, None, {"lif": (2, 3, 5)})


CASES = [convolutional, recurrent, two_populations, recurrent_convolution]
