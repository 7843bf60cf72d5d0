"""Small runs that between them launch every portable kernel, each compared with `cpu:scalar`."""

import os
from pathlib import Path

import numpy as np

import bitspike as bs
from bitspike._run.layer_runner import LayerRunner

GOLDEN = Path(__file__).resolve().parents[2] / "golden"
# Oclgrind interprets, so these are the traces that add kernels and take seconds.
TRACES = ["adders", "faults", "fixed", "float_cnn", "float_layers", "generators", "sequences"]
TRACES += ["spiking_fixed", "spiking_float", "spiking_stochastic", "streaming"]
TRACES += ["blocks", "cycles_per_step", "geo_modes", "links", "tables"]
TRACES += ["vision_layers", "xylo_saturating", "attention"]


def streams(rng, device):
    x, w = (bs.encode(rng.random((n, 67)), 130, bs.Sobol(n), device=device) for n in (3, 5))
    yield from (bs.ops.dense_counts(x, w, gate, device=device) for gate in ("and", "xnor"))
    yield from (each.words for each in (x & x[1], bs.circuits.delay(x, 65), bs.circuits.tanh(x, 4)))


def arrays(rng, device):
    x = rng.random((2, 21, 9, 7), np.float32)
    yield bs.ops.conv2d(x, rng.random((37, 21, 3, 2)), pads=1, device=device)
    yield from (bs.ops.sum(x, axis, device=device) for axis in (None, 1, 3))
    small = rng.integers(-128, 128, (2, 6, 5, 3, 3), np.int8)
    yield bs.ops.conv2d_int8(*small, shift=9, pads=1, device=device)


def gates(rng, device):
    # Wide layers go to the binary product or uGEMM's table, and the long one to a spaced table.
    delayed = bs.Stochastic(
        250, inputs=bs.Sobol(1, delay=1), coding="bipolar", multiplier="conditional"
    )
    for samples, inputs, neurons, design in (
        (2, 31, 127, delayed),
        (2, 31, 5, bs.Stochastic(70, adder="or")),
        (2, 31, 5, bs.Stochastic(70, adder=bs.adders.Or(9, n=2))),
        (2, 31, 5, bs.Stochastic.ugemm(32)),
        (2, 31, 9, bs.Stochastic(100_001)),
        (3, 36, 255, bs.Stochastic(250, adder="apc", coding="unipolar")),
        (3, 36, 61, bs.Stochastic.ugemm(64)),
    ):
        least = 0 if design.coding == "unipolar" else -1
        network = bs.Network([bs.DenseLayer(rng.uniform(least, 1, (neurons, inputs)))], (inputs,))
        x = rng.uniform(least, 1, (samples, inputs))
        yield bs.Simulator(network, design, x, device).run(x).outputs


def convolutions(rng, device):
    def conv(filters, channels, **options):
        return bs.ConvLayer(rng.normal(size=(filters, channels, 3, 2)), pads=1, **options)

    x = rng.normal(size=(2, 12, 3, 4))
    streamed = [conv(5, 12), bs.ReluLayer(), bs.MaxPoolLayer(2), conv(3, 5)]
    for layers, design in (
        ([conv(12, 1, groups=12)], bs.Stochastic(70)),
        (streamed, bs.Stochastic(37, streaming=True)),
    ):
        yield bs.Simulator(bs.Network(layers, x.shape[1:]), design, x, device).run(x).outputs


def weights_as_operands(rng, device):
    weights, bias, x = (
        rng.normal(size=shape).astype(np.float32) for shape in [(5, 67), 5, (2, 67)]
    )
    network = bs.Network({"layer": bs.DenseLayer(weights, bias)}, (67,))
    runner = LayerRunner(bs.Simulator(network, bs.Stochastic(70), x, device))
    yield from runner.bind("layer", len(x), weights, bias, 2).run(x).values()


def spikes(rng, device):
    def dense(outputs, inputs):
        return bs.DenseLayer(rng.random((outputs, inputs)) / 8)

    trains = bs.Streams.from_bits(rng.random((2, 35, 66)) < 0.3)
    wide = bs.Network([dense(67, 35), bs.LifLayer(0.9)], (35,))
    layers = {"in": dense(9, 35), "lif": bs.LifLayer(0.9), "back": dense(9, 9)}
    edges = [("input", "in"), ("in", "lif"), ("lif", "back"), ("back", "lif")]
    for network in (wide, bs.Network(layers, (35,), edges=edges), bs.Network([bs.LifLayer()], 35)):
        for design in (bs.Float(), bs.Fixed(8)):
            yield bs.Simulator(network, design, device=device, input_spikes=1).run(trains).outputs
    yield (
        bs.learn(wide, trains.bits()[:1, :, :9].swapaxes(1, 2), device=device)
        .layers["dense1"]
        .weights
    )


if __name__ == "__main__":
    for part in (streams, arrays, gates, convolutions, weights_as_operands, spikes):
        runs = (part(np.random.default_rng(0), device) for device in ("opencl:0", "cpu:scalar"))
        for found, expected in zip(*runs, strict=True):
            np.testing.assert_array_equal(found, expected, part.__name__)
    for name in TRACES:
        if name == "attention":
            # The optimiser finds a funnel shift in its product, which Oclgrind cannot interpret.
            os.environ["OCLGRIND_BUILD_OPTIONS"] += " -cl-opt-disable"
        replay = bs.verify(GOLDEN / f"{name}.h5", "opencl:0", progress=False)
        assert replay.ok, f"{name}: {replay}"
