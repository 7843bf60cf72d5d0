"""Reads exported vectors by what their headers say, and makes traces to export."""

import re
from dataclasses import replace
from math import prod

import numpy as np

import bitspike as bs


def axes_in(line):
    return [int(size) for group in re.findall(r"\((.*?)\)", line) for size in group.split(" x ")]


def read_memory(path):
    lines = path.read_text().splitlines()
    header = [line for line in lines if line.startswith("//")]
    texts = lines[len(header) :]
    width, depth, encoding = re.fullmatch(r"// width (\d+), depth (\d+), (.*)", header[1]).groups()
    width, words, shape = int(width), [int(text, 16) for text in texts], axes_in(header[2])
    assert len(words) == int(depth) == prod(shape)
    assert max(words) < 2**width and {len(text) for text in texts} == {-(-width // 4)}
    if len(header) == 4:
        bits = [[word >> bit & 1 for bit in range(width)] for word in words]
        return np.reshape(bits, shape + axes_in(header[3]))
    if encoding == "float32":
        return np.array(words, np.uint32).view(np.float32).reshape(shape)
    if encoding == "two's complement":
        words = [word - 2**width * (word >= 2 ** (width - 1)) for word in words]
    return np.reshape(words, shape)


def read_parameters(folder):
    found = re.findall(
        r"^localparam (\w+) = (-?\d+);$", (folder / "parameters.vh").read_text(), re.M
    )
    return {name: int(value) for name, value in found}


def exported(trace, layer, folder, **options):
    files = bs.hardware.write_vectors(trace, layer, folder, **options)
    return {file.stem: read_memory(file) for file in files if file.suffix == ".hex"}


def sequence_trace(path, design):
    """Without neurons, each of the six steps runs whole streams. Gives the record of "mix"."""
    rng = np.random.default_rng(5)
    net = bs.Network({"late": bs.DelayLayer(1), "mix": bs.DenseLayer(rng.random((3, 4)))}, (4,))
    inputs = rng.uniform(0.5, 1, (2, 6, 4))
    sim = bs.Simulator(net, design, inputs, "cpu")
    state = sim.run(inputs[:, :1]).state
    sim.run(inputs, state=state, trace=path)
    signals = {"mix": ["streams", "cycle_counts", "counts"]}
    return sim.run(inputs, state=state, record=signals).records["mix"]


def small_trace(path, design, layer=None, name="mix", range_rule="least_error", **options):
    """Five samples, numbered from 10, through a layer with weights and inputs of both signs."""
    rng = np.random.default_rng(2)
    layer = layer or bs.DenseLayer(rng.normal(size=(3, 7)), rng.normal(size=3))
    shape = (7,) if isinstance(layer, bs.DenseLayer) else (4, 5, 3)
    layers = {name: layer, "flat": bs.FlattenLayer()}
    outputs = bs.Network(layers, shape).output_shape[0]
    net = bs.Network(layers | {"last": bs.DenseLayer(rng.random((2, outputs)))}, shape)
    inputs = rng.normal(size=(5, *shape))
    if isinstance(design, bs.Stochastic) and not design.streaming:
        design = replace(design, layers={"last": bs.Stochastic(8)})
    sim = bs.Simulator(net, design, inputs, "cpu", range_rule=range_rule)
    sim.run(inputs, trace=path, first_sample=10, **options)
    return sim, inputs
