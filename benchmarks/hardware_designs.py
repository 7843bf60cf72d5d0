"""The designs that the cost model is fitted to, and the others that it is then held against."""

import gzip
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

import bitspike as bs

SAMPLES, STEPS = 4, 10


@dataclass
class Case:
    network: bs.Network
    design: object
    samples: np.ndarray
    options: dict = field(default_factory=dict)
    spikes: int | None = None
    is_small: bool = True  # enough for a simulation of its gates

    def simulator(self):
        return bs.Simulator(
            self.network, self.design, self.samples, "cpu", input_spikes=self.spikes, progress=False
        )


def _weighted(rng, *shape):
    weights = rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
    return np.clip(weights, -1, 1), rng.normal(size=shape[0]) / 10


def _inputs(rng, shape, density, is_signed=False):
    values = rng.uniform(-is_signed, 1, (SAMPLES, *shape))
    return values * (rng.random(values.shape) < density)


def mlp(seed, sizes, design, density=0.7, is_signed=False, **options):
    rng, layers = np.random.default_rng(seed), []
    for inputs, outputs in pairwise(sizes):
        layers += [bs.DenseLayer(*_weighted(rng, outputs, inputs)), bs.ReluLayer()]
    samples = _inputs(rng, sizes[:1], density, is_signed)
    return Case(bs.Network(layers[:-1], sizes[0]), design, samples, options)


def cnn(seed, shape, filters, design, density=0.7, pool=bs.MaxPoolLayer, pads=1, **options):
    rng, side = np.random.default_rng(seed), (shape[1] + 2 * pads - 2) // 2
    layers = [
        bs.ConvLayer(*_weighted(rng, filters, shape[0], 3, 3), pads=pads),
        bs.ReluLayer(),
        pool(2),
        bs.FlattenLayer(),
        bs.DenseLayer(*_weighted(rng, 5, filters * side * side)),
    ]
    return Case(bs.Network(layers, shape), design, _inputs(rng, shape, density), options)


def residual(seed, side, channels, design, **options):
    rng = np.random.default_rng(seed)
    layers = {
        "stem": bs.ConvLayer(*_weighted(rng, channels, 1, 3, 3)),
        "first": bs.ReluLayer(),
        "branch": bs.ConvLayer(*_weighted(rng, channels, channels, 3, 3), pads=1),
        "sum": bs.ReluLayer(),
        "flat": bs.FlattenLayer(),
        "out": bs.DenseLayer(*_weighted(rng, 3, channels * (side - 2) ** 2)),
    }
    names = ["input", *layers]
    edges = [*pairwise(names), ("first", "sum")]
    network = bs.Network(layers, (1, side, side), edges=edges)
    return Case(network, design, _inputs(rng, (1, side, side), 0.8), options)


def spiking(seed, sizes, design, density=0.3, neurons=None, **options):
    rng, layers = np.random.default_rng(seed), []
    for inputs, outputs in pairwise(sizes):
        weights, _ = _weighted(rng, outputs, inputs)
        layers += [bs.DenseLayer(weights), bs.LifLayer(**{"threshold": 0.6, **(neurons or {})})]
    samples = (rng.random((SAMPLES, STEPS, sizes[0])) < density).astype(np.float32)
    return Case(bs.Network(layers, sizes[0]), design, samples, options, spikes=1)


def equations(seed, neurons, gain, size=6):
    """One layer of them, with a dense layer for each input."""
    rng, layers, edges, source = np.random.default_rng(seed), {}, [], "input"
    if len(neurons.inputs) > 1:
        # One layer alone may read the input.
        layers[source := "levels"] = bs.DenseLayer(np.eye(4))
        edges.append(("input", source))
    for name in neurons.inputs:
        layers[name] = bs.DenseLayer(gain * rng.random((size, 4)))
        edges += [(source, name), (name, "neurons")]
    network = bs.Network(layers | {"neurons": neurons}, 4, edges=edges)
    samples = (rng.random((SAMPLES, STEPS, 4)) < 0.5).astype(np.float32)
    design = bs.Fixed(4, state_fraction_bits=16)
    return Case(network, design, samples, {"cycles": 4 * size}, spikes=1, is_small=False)


def neuron_models():
    gains = {"adaptive_lif": 0.3, "izhikevich": 20, "adex": 4000, "conductance_lif": 40}
    cases = {
        name: equations(seed, getattr(bs.neurons, name)(), gain)
        for seed, (name, gain) in enumerate((gains | {"resonate_and_fire": 1}).items(), 201)
    }
    divisive = bs.NeuronLayer(
        "v += x / (1 + g) - v / 8; g += v * v / 4 - g / 16",
        "v > 1",
        "v = 0",
        state={"v": 0, "g": 0},
        formats=dict.fromkeys("xvg", (12, 2**-7)),
    )
    slow = bs.NeuronLayer(
        "m += 1e-5 * (v - m); v += x - v / 8", "v > 1 + m", "v = 0", state={"v": 0, "m": 0}
    )
    return cases | {
        "divisive, 12 bits": equations(206, divisive, 1),
        "with a remainder": replace(equations(207, slow, 1), design=bs.Fixed(4)),
    }


def chips():
    leaky = {"decay": 0.95, "current_decay": 0.7}
    on_xylo = {"decay": 0.9375, "current_decay": 0.5, "preset": "rockpool", "max_spikes": 1}
    rng = np.random.default_rng(305)
    large = bs.DenseLayer(rng.integers(-128, 128, (6, 16)) << 5)
    saturating = bs.Network([large, bs.LifLayer(threshold=5000, current_gain=0.5, **on_xylo)], 16)
    towards_zero, shifting = (
        bs.Fixed(6, state_rounding="towards_zero"),
        bs.Fixed(6, state_decay="shift"),
    )
    xylo = spiking(302, (16, 6), bs.Fixed.xylo(), neurons=on_xylo, cycles=48)
    return {
        "Loihi": spiking(301, (16, 6), bs.Fixed.loihi(), neurons=leaky, cycles=48),
        "Xylo": xylo,
        "Xylo, saturating": replace(xylo, network=saturating),
        "towards zero": spiking(303, (16, 6), towards_zero, neurons=leaky, cycles=48),
        "shifts": spiking(304, (16, 6), shifting, neurons=on_xylo, cycles=48),
    }


def mnist(data, design, **options):
    folder = Path(data) / "mnist"
    pixels = gzip.decompress((folder / "t10k-images-idx3-ubyte.gz").read_bytes())
    images = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 1, 28, 28)[:64] / 255
    return Case(bs.load(folder / "mnist-8.onnx"), design, images, options, is_small=False)


def fitted():
    sc, fixed, adders = bs.Stochastic, bs.Fixed, bs.adders
    lfsrs = {"inputs": bs.Lfsr(6, 3), "weights": bs.Lfsr(6, 11, form="galois")}
    leaky = {"decay": 0.9, "current_decay": 0.6}
    return {
        "counted": cnn(1, (2, 8, 8), 4, sc(16), cycles=1100),
        "counted, sparse": mlp(2, (48, 16, 4), sc(128), 0.2, cycles=800),
        "LFSRs, signed": mlp(3, (20, 8, 4), sc(64, **lfsrs), is_signed=True, cycles=300),
        "streaming": cnn(4, (1, 6, 6), 4, sc(8, streaming=True), pads=0, cycles=1200),
        "bipolar": cnn(
            5, (1, 6, 6), 3, sc(32, coding="bipolar"), pool=bs.AvgPoolLayer, cycles=1200
        ),
        "OR": mlp(6, (32, 8, 4), sc(32, adder=adders.Or(4)), cycles=128),
        "GEO": cnn(7, (2, 6, 6), 4, sc.geo(32), cycles=1300),
        "APC": mlp(8, (24, 12, 3), sc(32, adder="apc"), cycles=100),
        "MUX": mlp(9, (32, 8, 2), sc(64, adder="mux"), cycles=256),
        "uGEMM": mlp(10, (12, 6, 3), sc.ugemm(32), is_signed=True, cycles=100),
        "uGEMM, streaming": mlp(11, (12, 8, 3), sc.ugemm(32, streaming=True), cycles=400),
        "8 bits": cnn(12, (2, 8, 8), 4, fixed(8), cycles=600),
        "4 bits, sparse": mlp(13, (64, 32, 8), fixed(4), 0.2, cycles=64),
        "6 bits, loaded": mlp(14, (16, 8, 4), fixed(6), load_weights=True),
        "residual": residual(15, 6, 2, fixed(6), cycles=150),
        "spiking": spiking(16, (24, 16, 4), fixed(8), neurons=leaky),
        "spiking, SC": spiking(17, (16, 8, 4), sc(32), neurons={"decay": 0.75}),
    }


def held_out(data):
    sc, fixed, adders = bs.Stochastic, bs.Fixed, bs.adders
    return {
        "counted": cnn(101, (3, 10, 10), 6, sc(16), 0.5, pads=0, cycles=1200),
        "streaming": mlp(102, (30, 12, 5), sc(32, streaming=True), cycles=960),
        "bipolar": mlp(103, (40, 10, 6), sc(64, coding="bipolar"), is_signed=True, cycles=320),
        "OR": cnn(104, (2, 6, 6), 6, sc(32, adder=adders.Or("column")), cycles=1200),
        "GEO": cnn(105, (3, 6, 6), 2, sc.geo(64, "2d_bin"), 0.4, pads=0, cycles=1100),
        "APC": cnn(106, (2, 6, 6), 4, sc(16, adder="apc"), cycles=600),
        "MUX": mlp(107, (24, 12, 4), sc(128, adder=adders.Mux(group=8)), cycles=400),
        "uGEMM": cnn(108, (1, 6, 6), 2, sc.ugemm(64), pads=0, cycles=1100),
        "uGEMM, streaming": mlp(109, (20, 6, 4), sc.ugemm(16, streaming=True), cycles=320),
        "8 bits": mlp(110, (40, 20, 6), fixed(8), is_signed=True, cycles=50),
        "5 bits": cnn(111, (3, 10, 10), 6, fixed(5), 0.4, pool=bs.AvgPoolLayer, cycles=900),
        "residual": residual(112, 7, 3, sc(16), cycles=800),
        "spiking": spiking(113, (32, 20, 6), fixed(6), 0.15, {"decay": 0.85, "reset": "subtract"}),
        "mnist-8, length 64": mnist(data, sc(64)),
    }
