"""What neurons that are equations compute."""

import dataclasses
import pickle
from functools import partial

import numpy as np
import pytest
from scipy import stats

import bitspike as bs
import equation_reference
import random_equations
from random_networks import Dice
from reference import assert_same_bits

pytestmark = pytest.mark.filterwarnings("ignore:.*have no use for")

PLAIN = bs.Fixed(8, state_fraction_bits=16)
LIF = bs.NeuronLayer("v = 0.75 * v + x", "v > 1", "v = 0", state={"v": 0})


def run_alone(layer, inputs, design, device="cpu", **options):
    simulator = bs.Simulator(bs.Network([layer], inputs.shape[2:]), design, inputs, device)
    return simulator.run(inputs, record="neuron1", progress=False, **options)


def reals_of(result):
    record = result.records["neuron1"]
    return {name: own * record.scales.get(name, 1) for name, own in record.variables.items()}


def seeds_for(device):
    """OpenCL's compiler is slow on a CPU."""
    return range(3 if device.startswith(("opencl", "cuda")) else 40)


def test_float_equals_python_on_float32(device):
    for seed in seeds_for(device):
        dice = Dice(seed)
        layer = random_equations.layer(dice, (5,), fires=seed % 4 > 0, exact=True)
        inputs = dice.rng.normal(size=(1, 12, 5)).astype(np.float32)
        expected, _ = equation_reference.run(layer, {"x": inputs[0]}, equation_reference.Reals)
        result = run_alone(layer, inputs, bs.Float(), device)
        for name, found in (*reals_of(result).items(), ("output", result.outputs)):
            np.testing.assert_array_equal(found[0], expected[name], f"{name} of {layer}")


def test_fixed_equals_python_on_fractions(device):
    overflows = 0
    for seed in seeds_for(device):
        dice = Dice(seed, 1)
        layer = random_equations.layer(dice, (5,), fires=seed % 4 > 0, exact=True)
        rounding = dice.pick(*equation_reference.ROUNDINGS)
        overflow = dice.pick("saturate", "wrap")
        inputs = dice.rng.integers(-6, 13, (1, 12, 5)) / 4
        integers = partial(equation_reference.Integers, layer.formats, rounding, overflow)
        expected, count = equation_reference.run(layer, {"x": inputs[0]}, integers)
        design = bs.Fixed(8, state_rounding=rounding, state_overflow=overflow)
        result = run_alone(layer, inputs, design, device)
        for name, found in (*reals_of(result).items(), ("output", result.outputs)):
            np.testing.assert_array_equal(found[0], expected[name], f"{name} of {layer}")
        assert result.overflows["neuron1"] == count, layer
        overflows += count
    assert overflows > 0


def test_no_product_is_fused_with_its_sum(device):
    layer = bs.NeuronLayer(output="x * x - 1.00048828125")
    inputs = np.full((1, 1, 33), 1 + 2**-12, np.float32)
    assert not run_alone(layer, inputs, bs.Float(), device).outputs.any()


def test_whole_numbers_follow_the_rule_of_a_chip(device, rng):
    update = "p = v * (4096 - d); v = (p >> 12 if p >= 0 else -(-p >> 12)) + x"
    layer = bs.NeuronLayer(update, "v > 1600", "v = 0", state={"v": 0}, parameters={"d": 163})
    inputs = rng.integers(-500, 640, (1, 200, 3))
    design = bs.Fixed(8, state_fraction_bits=0)
    found = run_alone(layer, inputs, design, device).records["neuron1"].v[0]
    voltage = np.zeros(3, np.int64)
    for step, own in enumerate(inputs[0]):
        voltage = np.trunc(voltage * (4096 - 163) / 4096).astype(np.int64) + own
        voltage[voltage > 1600] = 0
        np.testing.assert_array_equal(found[step], voltage)


@pytest.mark.parametrize(
    ("text", "function", "low", "high"),
    [
        ("exp(x)", np.exp, -12, 10),
        ("log(x)", np.log, 2**-16, 16000),
        ("log(x * x)", lambda x: 2 * np.log(x), 2, 16000),
        ("7 / x", lambda x: 7 / x, -9, -0.01),
        ("x / 3", lambda x: x / 3, -16000, 16000),
        ("x ** 4 * 120 / 7", lambda x: x**4 * 120 / 7, 0, 1),
    ],
)
@pytest.mark.parametrize("design", [bs.Float(), PLAIN], ids=["float", "fixed"])
def test_functions_are_accurate(design, text, function, low, high):
    spread = np.geomspace if low > 0 else np.linspace
    inputs = (np.round(spread(low, high, 999) * 2**16) / 2**16).astype(np.float32)
    result = run_alone(bs.NeuronLayer(f"y = {text}", output="y"), inputs[None, None], design)
    levels = 0 if design == bs.Float() else 1
    expected = function(inputs.astype(float))
    np.testing.assert_allclose(reals_of(result)["y"][0, 0], expected, 4e-7, levels * 2**-16)
    assert not any(result.overflows.values())


@pytest.mark.parametrize("text", ["1 / x", "1 // x", "log(x)", "exp(30 + x)", "(x + 300) ** 3"])
def test_what_has_no_value_is_an_overflow_only_where_it_is_computed(text):
    inputs = np.zeros((1, 2, 3))
    for update, count in [
        (f"y = {text}", 6),
        (f"y = {text} if x > 0 else 0", 0),
        (f"y = x > 0 and {text}", 0),
        (f"y = 0\nif x == 0:\n  if x < 1: pass\n  else: y = {text}", 0),
    ]:
        result = run_alone(bs.NeuronLayer(update, output="y"), inputs, PLAIN)
        assert result.overflows["neuron1"] == count, update


@pytest.mark.parametrize(
    "text",
    [
        "x * w + 1",
        "(x * w > 0) + x * w // 3",
        "x * w * x * w - 1000001 * x * w",
        "((64 if x > 1 else 128) >> 3) + (k >> 1) + (k >> 1)",
        "min(x, 1e30) + max(w, -1e30) + (x < 1e30) + (x == 1e30)",
        "big + x",
    ],
)
def test_whole_numbers_of_32_bits_behave_as_in_python(text):
    known = {"k": 5, "big": 2**24 + 1}
    layer = bs.NeuronLayer(f"y = {text}", output="y", state={"w": 3}, parameters=known)
    inputs = np.arange(-3, 31)
    result = run_alone(layer, inputs[None, None], bs.Fixed(8, state_fraction_bits=0))
    expected = [eval(text, known | {"w": 3, "x": int(x)}) for x in inputs]
    assert reals_of(result)["y"].ravel().tolist() == expected
    assert result.overflows["neuron1"] == 0


@pytest.mark.parametrize(
    ("text", "x"),
    [
        ("1e4 * exp(x)", -12),
        ("x * x * w", 2**-9),
        ("(0.1 if x > 0 else 0.2) * x * one", 400),
        ("uniform() * x * one", 4000),
        ("x ** 3 / 3000", 50),
        ("x ** 4 * w * 3", 2**-4),
        ("exp(x) * exp(-x)", 3),
        ("x * x * w / one", 2**-9),
        ("(x < p) + min(x, p) + 0.01 * (x > q)", 1.25),
    ],
)
@pytest.mark.parametrize("integers", [PLAIN, bs.Fixed(8)], ids=["stated", "chosen"])
def test_long_products_keep_small_and_large_values(text, x, integers):
    known = {"p": [1.4, 1.2, 1e12], "q": [1e30, 1.2, 1.3]}
    layer = bs.NeuronLayer(output=text, state={"w": 1e4, "one": 1}, parameters=known)
    real, fixed = (
        run_alone(layer, np.full((1, 1, 3), x), design) for design in (bs.Float(), integers)
    )
    np.testing.assert_allclose(fixed.outputs, real.outputs, 2e-4)
    assert fixed.overflows["neuron1"] == 0


def test_variables_of_very_different_sizes_keep_their_precision():
    update = "g += x - dt / 5e-3 * g; v += (g * (0 - v) + 10e-9 * (-0.06 - v)) / 200e-12 * dt"
    layer = bs.NeuronLayer(update, state={"v": -0.06, "g": 0}, parameters={"dt": 1e-4}, output="v")
    inputs = np.random.default_rng(0).random((1, 300, 2)) * 1e-9
    formats = {"v": (32, 2**-30), "g": (32, 2**-50), "x": (32, 2**-50)}
    expected = run_alone(layer, inputs, bs.Float()).outputs
    for own, tolerance in (formats, 1e-4), ({}, 1e-3):
        result = run_alone(dataclasses.replace(layer, formats=own), inputs, bs.Fixed(8))
        assert result.overflows["neuron1"] == 0
        np.testing.assert_allclose(result.outputs, expected, tolerance)


def test_noise_has_its_distribution_and_follows_seed_sample_step_and_neuron(device):
    layer = bs.NeuronLayer("u = uniform(); n = normal(); m = normal()", output="n")
    inputs = np.zeros((4, 25, 2, 10, 5))
    drawn = reals_of(run_alone(layer, inputs, bs.Float(), device))
    assert stats.kstest(drawn["u"].ravel(), "uniform").pvalue > 0.01
    assert stats.kstest(drawn["n"].ravel(), "norm").pvalue > 0.01
    assert len(np.unique(drawn["u"])) > 0.999 * inputs.size
    assert abs(np.corrcoef(drawn["n"].ravel(), drawn["m"].ravel())[0, 1]) < 0.03
    flat = run_alone(layer, inputs[2:].reshape(2, 25, -1), bs.Fixed(8), first_sample=2).outputs
    assert_same_bits(flat.reshape(inputs[2:].shape), drawn["n"][2:])
    other = run_alone(dataclasses.replace(layer, seed=1), inputs, bs.Float()).outputs
    assert np.mean(other == drawn["n"]) < 0.01


def test_noise_stays_with_its_sample_beside_shorter_ones(device):
    layer, inputs = bs.NeuronLayer(output="uniform()"), np.zeros((40, 3, 2))
    durations = np.arange(40) % 3 + 1
    whole = run_alone(layer, inputs, bs.Fixed(8), device).outputs
    cut = run_alone(layer, inputs, bs.Fixed(8), device, durations=durations).outputs
    kept = np.arange(3) < durations[:, None]
    assert_same_bits(cut[kept], whole[kept])


@pytest.mark.parametrize("size", [7, 1030])
@pytest.mark.parametrize(
    "design",
    [bs.Float(), bs.Fixed(8, state_bits=24, state_fraction_bits=12, state_rounding="floor")],
    ids=["float", "fixed"],
)
def test_a_lif_in_a_loop_fires_as_a_lif_layer_does(device, rng, design, size):
    dense = [bs.DenseLayer(rng.normal(0.1, 1, (size, n)) / n**0.5) for n in (9, size)]
    edges = [("input", "in"), ("in", "lif"), ("lif", "back"), ("back", "lif")]
    spikes = rng.random((2, 35, 9)) < 0.4
    outputs = []
    for neurons in LIF, bs.LifLayer(0.75):
        network = bs.Network({"in": dense[0], "lif": neurons, "back": dense[1]}, 9, edges=edges)
        simulator = bs.Simulator(network, design, device=device, input_spikes=1)
        outputs.append(simulator.run(spikes, progress=False).outputs)
    assert 0.02 < outputs[0].mean() < 0.98
    assert_same_bits(*outputs)


@pytest.mark.parametrize("design", [bs.Float(), bs.Fixed(8)], ids=["float", "fixed"])
def test_inputs_take_their_edges_in_order_and_each_has_its_unit(device, design):
    layer = bs.NeuronLayer(
        "total = a + 100 * b",
        "a > 2",
        inputs=["b", "a", "b"],
        formats={"b": (16, 2**-2), "a": (8, 1)},
    )
    layers = {name: bs.DenseLayer([[w]]) for name, w in {"z": 0.25, "y": 3, "back": 2}.items()}
    edges = [("input", "z"), ("input", "y"), ("z", "n"), ("y", "n"), ("back", "n"), ("n", "back")]
    network = bs.Network(layers | {"n": layer}, 1, edges=edges)
    simulator = bs.Simulator(network, design, device=device, input_spikes=1)
    record = simulator.run([[[1], [1], [0], [0]]], record="n").records["n"]
    totals = record.total * record.scales.get("total", 1)
    assert totals.ravel().tolist() == [28, 228, 200, 0]


def test_a_layer_survives_a_file_and_a_pickle(tmp_path, rng):
    layer = random_equations.layer(Dice(3), (4,))
    layer = dataclasses.replace(layer, update=layer.update + "  # τ in µs", seed=7)
    bs.Network([layer], 4).save(tmp_path / "model.h5")
    inputs = rng.normal(size=(2, 9, 4))
    for again in (
        bs.load(tmp_path / "model.h5").layers["neuron1"],
        pickle.loads(pickle.dumps(layer)),
    ):
        assert repr(again) == repr(layer)
        for design in bs.Float(), PLAIN:
            assert run_alone(again, inputs, design).state == run_alone(layer, inputs, design).state
    with pytest.raises(TypeError):
        layer.parameters["p"] = 1


def test_a_state_passes_from_float_to_fixed():
    inputs = np.full((1, 1, 1), 0.5)
    state = run_alone(LIF, inputs, bs.Float()).state
    assert reals_of(run_alone(LIF, inputs, bs.Fixed(8), state=state))["v"] == 0.875
