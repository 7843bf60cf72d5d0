"""Neurons that are equations, as Verilog and as vectors."""

from itertools import product

import numpy as np
import pytest

import bitspike as bs
import random_hardware
from bitspike.hardware import cosimulate, estimate, write_verilog
from vector_files import exported, read_parameters

# Of two inputs of four bits, in halves.
PAIRS = np.array([list(product(range(-8, 8), repeat=2))]) / 2
SMALL = {"x": (4, 0.5), "y": (4, 0.5)}


def of_pairs(layer, **state):
    """Its inputs are the two elements of a step, exactly."""
    layers = {"both": bs.DenseLayer(np.eye(2)), "x": bs.DenseLayer([[1, 0]])}
    layers |= {"y": bs.DenseLayer([[0, 1]]), "neuron": layer}
    edges = [("input", "both"), ("both", "x"), ("both", "y"), ("x", "neuron"), ("y", "neuron")]
    ranges = dict.fromkeys(["both", "x", "y"], 7.5)
    return bs.Simulator(bs.Network(layers, 2, edges=edges), bs.Fixed(5, **state), ranges=ranges)


def driven(rng, layer, gain=1.0, size=3):
    """With a dense layer for each of its inputs."""
    layers = {"first": bs.DenseLayer(rng.random((2, 2)))}
    layers |= {name: bs.DenseLayer(gain * rng.random((size, 2))) for name in layer.inputs}
    edges = [edge for name in layer.inputs for edge in (("first", name), (name, "neurons"))]
    network = bs.Network(layers | {"neurons": layer}, 2, edges=[("input", "first"), *edges])
    samples = rng.random((2, 20, 2))
    return bs.Simulator(network, bs.Fixed(6), samples, "cpu"), samples


def check(simulator, samples, folder, **options):
    manifest = write_verilog(simulator, folder, samples, **options)
    found = cosimulate(simulator, folder, samples, tool="icarus")
    assert found, found.message
    return manifest


@pytest.mark.parametrize(
    "output",
    [
        "x // y + 32 * (x // 3) + 256 * (y // 4)",
        "x / y",
        "exp(x * y * 1.5)",
        "log(x * 37 + y)",
        "(x < y) + 2 * (x <= y) + 4 * (x == y) + 8 * (x > 1.2) + 16 * (x if y else -3)",
        "min(x, y) + 16 * max(x, y, -1) + 256 * abs(x) + 2048 * floor(y) + 0.0625 * (x >> 1)",
    ],
)
def test_an_operation_on_every_pair_of_levels(output, tmp_path):
    simulator = of_pairs(bs.NeuronLayer(output=output, inputs=["x", "y"], formats=SMALL))
    assert len(np.unique(simulator.run(PAIRS).outputs)) > 20
    check(simulator, PAIRS, tmp_path)


@pytest.mark.parametrize(
    ("rounding", "overflow"),
    [("nearest", "saturate"), ("floor", "wrap"), ("towards_zero", "saturate")],
)
def test_a_variable_rounds_and_overflows(rounding, overflow, tmp_path):
    formats = SMALL | {"v": (4, 1), "tiny": (4, 2**12)}
    layer = bs.NeuronLayer(
        "v = x * y; tiny = x", output="v + tiny", inputs=["x", "y"], formats=formats
    )
    simulator = of_pairs(layer, state_rounding=rounding, state_overflow=overflow)
    assert simulator.run(PAIRS).overflows["neuron"] > 20
    check(simulator, PAIRS, tmp_path)


@pytest.mark.parametrize(
    ("model", "gain"),
    [
        ("adaptive_lif", 1),
        ("izhikevich", 40),
        ("adex", 20_000),
        ("conductance_lif", 100),
        ("resonate_and_fire", 1),
    ],
)
def test_a_shipped_model(model, gain, rng, tmp_path):
    simulator, samples = driven(rng, getattr(bs.neurons, model)(), gain)
    assert 0 < simulator.run(samples).outputs.mean() < 0.9
    check(simulator, samples, tmp_path)


def test_a_slow_variable_in_volts_carries_its_remainder(rng, tmp_path):
    update = "d = 1e-5 * (1e7 * x - v); v += d"
    layer = bs.NeuronLayer(update, "v > 0.02", state={"v": [0, 0.001, -0.002]}, output="v")
    simulator, samples = driven(rng, layer, 1e-9)
    assert "v.remainder" in str(simulator)
    assert len(np.unique(simulator.run(samples).outputs)) > 9
    check(simulator, samples, tmp_path)


@pytest.mark.parametrize("cycles", [12, 100], ids=["in lanes", "one at a time"])
def test_a_loop_of_images_whose_neurons_differ_and_do_not_fire(cycles, rng, tmp_path):
    neurons = bs.NeuronLayer(
        "v = k * v + x - back; w = w / 2 + v",
        output="min(max(w, -1), top)",
        state={"w": rng.normal(size=(4, 2, 3)), "v": rng.normal(size=(2, 1))},
        parameters={"k": rng.random((4, 1, 1)), "top": rng.uniform(1, 3, 3)},
        inputs=["x", "back"],
    )
    layers = {"in": bs.ConvLayer(rng.normal(size=(4, 1, 1, 1))), "neurons": neurons}
    layers["back"] = bs.ConvLayer(rng.normal(size=(4, 4, 1, 1)) / 4)
    layers |= {"pool": bs.MaxPoolLayer(2), "out": bs.ConvLayer(rng.normal(size=(2, 4, 1, 1)))}
    edges = [("input", "in"), ("in", "neurons"), ("neurons", "back"), ("back", "neurons")]
    edges += [("neurons", "pool"), ("pool", "out")]
    samples = rng.random((2, 4, 1, 2, 3))
    simulator = bs.Simulator(bs.Network(layers, (1, 2, 3), edges=edges), bs.Fixed(8), samples)
    write_verilog(simulator, tmp_path, cycles=cycles)
    found = cosimulate(simulator, tmp_path, samples, durations=[4, 2], stalls=0.3, reset_at=40)
    assert found, found.message
    if cycles == 12:
        random_hardware.lint(tmp_path)


@pytest.mark.parametrize("seed", [5, 6, 7])
def test_random_equations(seed, tmp_path):
    assert "bitspike_variables.v" in random_hardware.check(seed, tmp_path, only_equations=True)


def test_an_output_that_float32_rounds(tmp_path):
    layer = bs.NeuronLayer(
        "v = v * 1.37 + x * y", output="v", state={"v": 0}, inputs=["x", "y"], formats=SMALL
    )
    simulator, samples = (
        of_pairs(layer, state_fraction_bits=16),
        np.stack([PAIRS[0, :40], PAIRS[0, 8:48]]),
    )
    record = simulator.run(samples, record="neuron").records["neuron"]
    manifest = check(simulator, samples, tmp_path)
    [factor] = manifest["output"]["factor"]
    assert (record.v.min(), record.v.max()) == (-(2**31), 2**31 - 1)
    assert (record.v * factor != record.output).sum() > 20
    np.testing.assert_array_equal(np.float32(record.v * factor), record.output)

    # No more than that rounding is forgiven.
    file = tmp_path / "bitspike_variables.v"
    file.write_text(file.read_text().replace("? first :", "? first + 1 :"))
    found = cosimulate(simulator, tmp_path, samples, tool="icarus")
    assert (found.layer, found.sample, found.step) == ("neuron", 0, 0)


def test_only_what_the_output_needs_is_built(tmp_path):
    pytest.importorskip("pandas")

    def built(more, **state):
        layer = bs.NeuronLayer(f"v = v / 2 + x; {more}", "v > 1", state={"v": 0} | state)
        simulator, samples = driven(np.random.default_rng(0), layer)
        check(simulator, samples, tmp_path)
        return estimate(simulator, samples).loc["neurons", ["gates", "memory_bits"]].tolist()

    gates, memory_bits = built("pass")
    assert built("scales += exp(-v)", scales=1) == [gates, memory_bits] and memory_bits >= 3 * 32
    more_gates, more_bits = built("v -= a; a = v / 4", a=1)
    assert more_gates > gates and more_bits == memory_bits + 3 * 32


def test_no_name_of_the_equations_is_in_the_verilog(rng, tmp_path):
    state, parameters = {"endmodule": [1, 2, 3]}, {"posedge": [0.5, 0.25, 1]}
    layer = bs.NeuronLayer(
        "endmodule = endmodule * posedge + x", "endmodule > 1", state=state, parameters=parameters
    )
    check(*driven(rng, layer), tmp_path)
    top = (tmp_path / "bitspike_top.v").read_text()
    assert (top.count("endmodule"), top.count("posedge")) == (1, 0)


@pytest.mark.parametrize("equations", [{"output": "x"}, {"output": "3"}, {"fires": "True"}])
def test_neurons_without_an_operation(equations, rng, tmp_path):
    check(*driven(rng, bs.NeuronLayer(**equations)), tmp_path)
    random_hardware.lint(tmp_path)


def test_noise_and_float_are_refused(rng, tmp_path):
    layers = {"dense": bs.DenseLayer(np.eye(2)), "noisy": bs.NeuronLayer(fires="x > uniform()")}
    layers["real"] = bs.NeuronLayer(fires="x > 0")
    design = bs.Fixed(8, layers={"real": bs.Float()})
    simulator = bs.Simulator(bs.Network(layers, 2), design, rng.random((2, 3, 2)))
    with pytest.raises(ValueError, match=r"'noisy': the noise of uniform\(\).*\n.*'real': .*float"):
        write_verilog(simulator, tmp_path)


def traced(layer, rng, path, design=None):
    network = bs.Network({"dense": bs.DenseLayer(rng.random((3, 2))), "neurons": layer}, 2)
    samples = rng.random((2, 5, 2))
    simulator = bs.Simulator(network, design or bs.Fixed(8), samples, "cpu")
    simulator.run(samples, trace=path, record={"neurons": "spikes"})
    return simulator.run(samples, record="neurons").records["neurons"]


@pytest.mark.parametrize("design", [bs.Fixed(8), bs.Float()], ids=["integers", "float"])
def test_vectors_have_every_variable(design, rng, tmp_path):
    layer = bs.NeuronLayer(
        "scales = x / 2; v += scales",
        "v > 1",
        "v = -0.5",
        state={"v": [0, -0.25, 0.5]},
        formats={"v": (10, 2**-6)},
    )
    record = traced(layer, rng, trace := tmp_path / "run.h5", design)
    files = exported(trace, "neurons", folder := tmp_path / "vectors")
    for name in "v", "scales":
        np.testing.assert_array_equal(files[name], record.variables[name])
    np.testing.assert_array_equal(files["spikes"], record.output)
    if design == bs.Fixed(8):
        assert files["first_v"].tolist() == [0, -16, 32]
        parameters = read_parameters(folder)
        assert parameters["V_WIDTH"] == 10 and "STATE_BITS" not in parameters

    assert bs.hardware.compare(trace, "neurons", "v", folder / "v.hex")
    files["v"][1, 3, 2] += 1
    found = bs.hardware.compare(trace, "neurons", "v", files["v"])
    assert (found.sample, found.step, found.position) == (1, 3, (3, 2))
    bs.hardware.write_vcd(trace, "neurons", tmp_path / "run.vcd")
    assert " v_2" in (tmp_path / "run.vcd").read_text()


@pytest.mark.parametrize("name", ["V", "first_v", "samples"])
def test_a_variable_cannot_hide_another_signal(name, rng, tmp_path):
    layer = bs.NeuronLayer(f"{name} = x; v += x", "v > 1", state={"v": 0.5})
    traced(layer, rng, tmp_path / "run.h5")
    with pytest.raises(ValueError, match=f"'{name}'.*rename the variable"):
        bs.hardware.write_vectors(tmp_path / "run.h5", "neurons", tmp_path / "vectors")
