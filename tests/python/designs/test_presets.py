"""uGEMM and GEO against those tools' own results, and per-cycle models of their descriptions."""

import re
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.stats import qmc

import bitspike as bs

GEO_TAPS = {3: (3, 2), 4: (4, 3), 5: (5, 3), 6: (6, 5), 7: (7, 6), 8: (8, 6, 5, 4)}


def ugemm(x, w, bias, length, bipolar):
    """The output bits, as (sample, neuron, cycle)."""
    r = qmc.Sobol(1, scramble=False).random(length)[:, 0] * length
    x, w, bias = (
        np.rint(v * length / 2) + length / 2 if bipolar else np.rint(v * length)
        for v in (x, w, bias)
    )
    inputs = x.shape[1] + 1
    ones, zeros = np.zeros((2, len(x), 1, x.shape[1]), int)
    total, bits = 0, []
    for cycle in range(length):
        bit = (r[cycle] < x)[:, None]
        products = np.where(bit, r[ones] < w, bipolar & ~(r[zeros] < w))
        ones, zeros = ones + bit, zeros + ~bit
        total = np.clip(total + products.sum(-1) + (r[cycle] < bias), -1024, 1024)
        bits.append(total >= inputs)
        total = total - inputs * bits[-1]
    return np.stack(bits, -1)


@pytest.mark.parametrize("coding", ["bipolar", "unipolar"])
def test_ugemm(coding, device, rng):
    low = -1 if coding == "bipolar" else 0
    x, w, bias = (np.float32(rng.uniform(low, 1, shape)) for shape in [(3, 19), (5, 19), 5])
    network = bs.Network([bs.DenseLayer(w, bias)], (19,))
    simulator = bs.Simulator(network, bs.Stochastic.ugemm(256, coding), device=device)
    result = simulator.run(x, record={"dense1": "cycle_counts"})
    bits = ugemm(x, w, bias, 256, coding == "bipolar")
    np.testing.assert_array_equal(result.records["dense1"].cycle_counts, bits)
    np.testing.assert_array_equal(result.outputs, 20 * (low + (1 - low) * bits.mean(-1)))
    np.testing.assert_allclose(result.outputs, x @ w.T + bias, atol=0.3)


@pytest.mark.parametrize("name", ["linear_bipolar_bias", "conv_unipolar_pad1"])
def test_ugemm_gives_the_bits_of_unarysim(name, outside_data, device):
    saved = np.load(outside_data / "sc" / f"ugemm_{name}.npz")
    x, w, bias = saved["x"], saved["w"], saved["b"]
    layer = bs.ConvLayer(w, bias, pads=int(saved["pad"])) if w.ndim > 2 else bs.DenseLayer(w, bias)
    design = bs.Stochastic.ugemm(int(saved["length"]), name.split("_")[1])
    simulator = bs.Simulator(bs.Network({"only": layer}, x.shape[1:]), design, device=device)
    record = simulator.run(x, record={"only": ["cycle_counts", "counts"]}).records["only"]
    np.testing.assert_array_equal(record.cycle_counts, saved["bits"])
    np.testing.assert_array_equal(record.counts, saved["counts"])


@pytest.mark.parametrize("relu", [0, 1])
def test_two_layers_of_ugemm_give_the_bits_of_unarysim(relu, outside_data, device):
    saved = np.load(outside_data / "sc" / f"ugemm_two_layer_scaleNone_relu{relu}.npz")
    first, last = (bs.DenseLayer(saved[f"w{n}"], saved[f"b{n}"]) for n in (1, 2))
    network = bs.Network([first, *[bs.ReluLayer()] * relu, last], (12,))
    simulator = bs.Simulator(network, bs.Stochastic.ugemm(256, streaming=True), device=device)
    result = simulator.run(saved["x"], record={"dense2": "output"})
    np.testing.assert_array_equal(result.records["dense2"].output > 0, saved["bits"].swapaxes(1, 2))
    np.testing.assert_array_equal(result.outputs, saved["counts"] / 256)


@pytest.mark.parametrize("scale", [1, 2, None])
def test_a_trained_cnn_gives_the_bits_of_unarysim(scale, repository, device):
    """The bits are those of diwu1990/UnarySim at 3664837, with FSUReLU of depth 8."""
    saved = np.load(repository / "tests" / "exports" / "unarysim_cnn.npz")
    first, second = (bs.ConvLayer(saved[f"w{n}"], saved[f"b{n}"], stride=2, pads=1) for n in (1, 2))
    last, relu = bs.DenseLayer(saved["w3"], saved["b3"]), bs.ReluLayer()
    network = bs.Network([first, relu, second, relu, bs.FlattenLayer(), last], (1, 14, 14))
    images = bs.load_demo()[1][:8].reshape(8, 1, 14, 2, 14, 2).mean((3, 5))
    design = bs.Stochastic.ugemm(256, streaming=True, scale=scale)
    record = (
        bs.Simulator(network, design, device=device).run(images, record="dense1").records["dense1"]
    )
    np.testing.assert_array_equal(record.output > 0, np.unpackbits(saved[f"bits_{scale}"], 1))


def test_the_conditional_multipliers_published_error(device):
    values = np.arange(256)[:, None] / 256
    unscaled = bs.Levels(scale="none")
    design = bs.Stochastic(
        256,
        inputs=bs.Sobol(1),
        weights=bs.Sobol(1),
        coding="unipolar",
        multiplier="conditional",
        input_levels=unscaled,
        weight_levels=unscaled,
    )
    outputs = (
        bs.Simulator(bs.Network([bs.DenseLayer(values)], (1,)), design, device=device)
        .run(values)
        .outputs
    )
    assert round(abs(outputs - values * values.T).mean(), 6) == 0.001890


def geo_stream(value, place, length):
    level = np.ceil(np.clip(value * length, 0, length - 1))
    state, bits = place % (length - 1) + 1, []
    for _ in range(length):
        feedback = sum(state >> (tap - 1) for tap in GEO_TAPS[length.bit_length() - 1]) % 2
        state = (2 * state + feedback) % length
        bits.append(state < level)
    return np.array(bits)


def geo(image, w, pad, length):
    image = np.pad(image, [(0, 0), (pad, pad), (pad, pad)])
    x = np.reshape([geo_stream(v, i, length) for i, v in enumerate(image.flat)], (*image.shape, -1))
    filters, channels, height, width = w.shape
    out = np.zeros((filters, image.shape[1] - height + 1, image.shape[2] - width + 1))
    for f, column, (sign, offset) in product(range(filters), range(width), [(1, 67), (-1, 37)]):
        ones = False
        for c, row in np.ndindex(channels, height):
            weight = geo_stream(sign * w[f, c, row, column], offset + c * height + row, length)
            ones = ones | x[c, row : row + out.shape[1], column : column + out.shape[2]] & weight
        out[f] += sign * ones.sum(-1) / length
    return out


def on_geos_grid(values):
    return np.clip(np.rint(values * 128), -127, 127) / 128


@pytest.mark.parametrize("length", [8, 32, 128, 256])
def test_geo(length, device, rng):
    x, w = (np.float32(rng.uniform(-1, 1, shape)) for shape in [(2, 3, 5, 6), (4, 3, 3, 2)])
    x[0, 0, 0, 0] = w[0, 0, 0, 0] = 1
    w **= 3
    network = bs.Network([bs.ConvLayer(w, pads=1)], (3, 5, 6))
    outputs = bs.Simulator(network, bs.Stochastic.geo(length), device=device).run(x).outputs
    expected = [geo(image, on_geos_grid(w), 1, length) for image in on_geos_grid(x)]
    np.testing.assert_array_equal(outputs, expected)


def test_geo_gives_the_counts_of_geo(outside_data, device):
    files = sorted((outside_data / "sc").glob("geo_*.npz"))
    assert len(files) >= 4
    for file in files:
        saved = np.load(file)
        if "w" in saved:
            layers = {"last": bs.ConvLayer(saved["w"], pads=int(saved["pad"]))}
        else:
            layers = {"first": bs.ConvLayer(saved["w1"]), "clamp": bs.ClipLayer(0, 1)}
            layers["last"] = bs.ConvLayer(saved["w2"])
        x, length = saved["x"], int(saved["length"])
        network = bs.Network(layers, x.shape[1:])
        simulator = bs.Simulator(network, bs.Stochastic.geo(length), device=device)
        counts = simulator.run(x, record={"last": "counts"}).records["last"].counts
        np.testing.assert_array_equal(counts, saved["counts"], file.name)
        np.testing.assert_array_equal(simulator.run(x).outputs * length, counts, file.name)


def test_geos_other_modes_and_progressive_loading_give_its_counts(repository, device):
    """Those of nanocad-lab/geo at b8c8ae2: its PyTorch path, or for the rest its CUDA kernels.

    A case is a mode with any z_unit behind a colon, a length, any loading, and "wide" for the
    operands of 16 channels.
    """
    saved = dict(np.load(repository / "tests" / "exports" / "geo_modes.npz"))
    operands = {wide: (saved.pop(f"x{wide}"), saved.pop(f"w{wide}")) for wide in ("", " wide")}
    assert len(saved) == 41
    for case, counts in saved.items():
        x, w = operands[" wide" if case.endswith(" wide") else ""]
        network = bs.Network([bs.ConvLayer(w, pads=1)], x.shape[1:])
        mode, length, *loading = case.removesuffix(" wide").split()
        mode, _, unit = mode.partition(":")
        options = dict(zip(["load_bits", "load_cycles"], map(int, loading), strict=False))
        design = bs.Stochastic.geo(int(length), mode, z_unit=int(unit) if unit else None, **options)
        outputs = bs.Simulator(network, design, device=device).run(x).outputs
        np.testing.assert_array_equal(outputs * int(length), counts, case)


def test_geos_options_by_channel_are_refused_where_they_mean_nothing():
    with pytest.raises(ValueError, match="z_unit is for the accumulation 'yz_bin', not 'z_bin'"):
        bs.Stochastic.geo(64, "z_bin", z_unit=8)
    with pytest.raises(ValueError, match=r"GEO's z_unit must be .*, not 0"):
        bs.Stochastic.geo(64, "yz_bin", z_unit=0)
    with pytest.raises(ValueError, match="geo_channels is for the seeds of GEO's rule"):
        bs.Lfsr(6, geo_channels=2)


def test_geo_rounds_to_its_grid_and_has_no_negative_inputs(device):
    def counts(design):
        simulator = bs.Simulator(bs.Network([bs.DenseLayer([[0.503]])], 1), design, device=device)
        return list(simulator.run([[0.99], [-0.99]]).outputs.ravel() * 64)

    unrounded = dict.fromkeys(["input_levels", "weight_levels"], bs.Levels("ceil", "2^n-1", "none"))
    assert counts(bs.Stochastic.geo(64)) == [31, 0]
    assert counts(replace(bs.Stochastic.geo(64), **unrounded)) == [32, -32]


def test_levels_without_a_grid_give_the_bits_of_the_released_geo(repository, device):
    trace = bs.Trace(repository / "tests" / "golden" / "released_geo.h5")
    levels = bs.Levels("ceil", "2^n-1", "none")
    design = replace(bs.Stochastic.geo(64), input_levels=levels, weight_levels=levels)
    bs.assert_replays(trace.path, bs.Simulator(trace.network, design, device=device))


@pytest.mark.filterwarnings("ignore:this network has no use")
def test_the_manuals_lines_for_published_designs_build(repository, rng):
    table = (repository / "docs" / "streaming.md").read_text().partition("## Published designs")[2]
    lines = re.findall(r"\| `(Stochastic[^`]*)`", table)
    convolutions = [bs.ConvLayer(rng.uniform(-1, 1, (2, 2, 2, 2))) for _ in range(3)]
    assert len(lines) == 10
    for line in lines:
        activation = bs.TanhLayer() if "tanh" in line else bs.ReluLayer()
        layers = [convolutions[0], activation, convolutions[1], bs.AvgPoolLayer(2), convolutions[2]]
        images = rng.random((3, 2, 6, 6))
        simulator = bs.Simulator(bs.Network(layers, (2, 6, 6)), eval(line, vars(bs)), images)
        assert simulator.run(images).outputs.std() > 0, line


def test_geo_needs_a_power_of_two():
    with pytest.raises(ValueError, match="power of two from 8 on, not 100"):
        bs.Stochastic.geo(100)
