"""The formats that equations get when nobody states any, against NumPy in float64."""

import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import bitspike as bs

FIXED = bs.Fixed(8)
SLOW = bs.NeuronLayer("m += 1e-5 * (x - m)", output="m", state={"m": 0})


def built(layer, design=FIXED, typical=None, device="cpu"):
    typical = np.ones((1, 1)) if typical is None else typical
    network = bs.Network({"cells": layer}, typical.shape[1])
    return bs.Simulator(network, design, device=device, calibration=typical[None])


def ran(layer, inputs, design=FIXED, device="cpu", typical=None, **options):
    """``inputs`` are (steps, neurons), and so is the calibration, which is by default the same."""
    simulator = built(layer, design, inputs if typical is None else typical, device)
    result = simulator.run(inputs[None], progress=False, **options)
    assert not any(result.overflows.values())
    return result


def in_float64(layer, inputs):
    """For equations without branches."""
    known = {name: np.float64(own) for name, own in (layer.parameters | layer.state).items()}
    known |= {"exp": np.exp, "min": np.minimum}
    update, outputs = compile(layer.update, "update", "exec"), []
    for known["x"] in np.float64(np.float32(inputs)):
        exec(update, known)
        outputs.append(np.copy(eval(layer.output or layer.fires, known)))
        if layer.reset and np.any(fired := outputs[-1]):
            after = {name: np.copy(known[name]) for name in layer.state}
            exec(layer.reset, known, after)
            known |= {name: np.where(fired, after[name], known[name]) for name in layer.state}
    return np.array(outputs, float)


def assert_fires_alike(found, expected, steps):
    for ours, theirs in zip(found.T, expected.T, strict=True):
        assert theirs.sum() >= 2
        np.testing.assert_allclose(np.flatnonzero(ours), np.flatnonzero(theirs), 0, steps)


@pytest.mark.parametrize(
    ("update", "first", "x", "tolerance"),
    [
        ("m = m + 1e-5 * (x - m)", 0, [0.3, -1, 900], 2e-5),
        ("m = m + 1e-7 * (x - m)", 0.05, [1, -9, 900], 2e-5),
        ("m = m + rate * (x - m)", 0.01, [0.3, 1, 900], 2e-5),
        ("m = 0.99999 * m + 1e-5 * x", 1, [0.3, 0.9, 0], 2e-5),
        ("d = 1e-5 * (x - m); m = m + d", 0, [0.3, -1, 900], 2e-5),
        ("new = m + (x - m) / 1e5; m = new", 0, [0.3, -1, 900], 2e-5),
        ("m = m * (1 - 1e-5 * x)", 1, [0.25, 1, 90], 2e-5),
        ("m = m * exp(-1e-5 * x)", 1, [0.25, 1, 90], 2e-4),
        ("m = m + 1e-6 + 0 * x", 0, [1, 1, 1], 2e-5),
        ("m = m + 1e-6 * x", 0, [0.3, -1, 900], 2e-5),
        ("m = m + x - 1e-5 * m", 0, [2e-6, 2e-5, 1e-3], 2e-5),
    ],
)
def test_a_slow_variable_follows_float64(update, first, x, tolerance):
    rates = {"rate": [1e-6, 0.5, 1e-3]} if "rate" in update else {}
    layer = bs.NeuronLayer(update, output="m", state={"m": first}, parameters=rates)
    inputs = np.full((3000, 3), x)
    expected = in_float64(layer, inputs)
    found = ran(layer, inputs, typical=inputs[:30]).outputs[0]
    np.testing.assert_allclose(found, expected, 1e-4, tolerance)
    assert (abs(expected[-1] - first) > 10 * tolerance).all()


@pytest.mark.parametrize("rounding", ["nearest", "floor", "towards_zero"])
def test_a_remainder_follows_branches_and_shifts(device, rounding):
    update = "if x > 0: m += 1e-6\nelif x < 0: m -= m >> 18\nif x > 5: m = 1"
    layer, m, expected = bs.NeuronLayer(update, output="m", state={"m": 0}), 0.0, []
    inputs = np.random.default_rng(0).integers(-1, 2, (2000, 1))
    inputs[500] = 9
    for (x,) in inputs:
        expected.append(m := 1 if x > 5 else m + 1e-6 if x > 0 else m * (1 + x * 2.0**-18))
    found = ran(layer, inputs, bs.Fixed(8, state_rounding=rounding), device).outputs
    np.testing.assert_allclose(found.ravel(), expected, 0, 1.01 * 2**-16)


@pytest.mark.parametrize(
    ("layer", "x"),
    [
        (bs.NeuronLayer("v = v + 5e-4 * (x - v)", "v > 1", "v = 0", state={"v": 0}), [1.3, 2]),
        (bs.NeuronLayer("v = v + x", "v > 1", "v = 0", state={"v": 0}), [4.321e-4, 0.3]),
        (
            bs.NeuronLayer(
                "v = v + dt / c * (g * (rest - v) + x)",
                "v > -0.05",
                "v = -0.06",
                state={"v": -0.07},
                parameters={"dt": 1e-4, "c": [2e-10, 5e-11], "g": 1e-8, "rest": -0.07},
            ),
            [2.1e-10, 1e-9],
        ),
        (
            bs.NeuronLayer(
                "i = i + x - 0.02 * i; dv = (1e8 * i - v) / 0.02; v = v + 1e-4 * dv",
                "v > 0.02",
                "v = 0",
                state={"v": 0, "i": 0},
            ),
            [4.4e-12, 3e-11],
        ),
    ],
    ids=["small steps", "no leak", "SI", "SI with a current"],
)
@pytest.mark.parametrize("design", [FIXED, bs.Stochastic(16)], ids=str)
def test_a_lif_fires_as_in_float64(layer, x, design):
    inputs = np.full((6000, 2), x)
    assert_fires_alike(ran(layer, inputs, design).outputs[0], in_float64(layer, inputs), 2)


@pytest.mark.parametrize("size", [1e-12, 1e-6, 3e-3, 1, 1e7])
@pytest.mark.parametrize(
    "update",
    [
        "v = x",
        "v = 0.9 * v + x",
        "v = v + x",
        "v = 0.9 * v + 1e-9 * x",
        "v = 0.9 * v + 1e9 * x",
        "v = min(0.9 * v + x, 1)",
        "v = 0.9 * v + 1e6 * x * x",
        "i = 0.98 * i + x; v = v + 0.005 * (100 * i - v)",
        "old = i; i = 0.99 * i - 0.1 * v + x; v = 0.99 * v + 0.1 * old",
    ],
)
def test_a_read_out_takes_its_units_from_calibration(update, size):
    layer = bs.NeuronLayer(update, output="3 * v", state={"v": [0, 0], "i": 0})
    inputs = size * np.random.default_rng(0).normal(0.3, 1, (300, 2))
    expected = in_float64(layer, inputs)
    for steps, error in (300, 4e-5), (3, 3e-4):
        found = ran(layer, inputs, typical=inputs[:steps]).outputs[0]
        np.testing.assert_allclose(found, expected, 0, error * abs(expected).max())


@pytest.mark.parametrize(
    ("update", "first", "size"),
    [
        ("v = 0.9 * v + x\nif v > 1: v = 1", 0, 1e-12),
        ("v = 0.9 * v + x", 1e-9, 1),
        ("v = 0.9 * v + x + 1e-6", 0, 1),
        ("v = min(0.99 * v + x, 1e6)", 0, 2e4),
        ("v += 0.005 * (1e8 * x - 0.07 - v)", -0.07, 1e-12),
    ],
)
def test_the_constants_of_the_equations_do_not_set_the_units(update, first, size):
    layer = bs.NeuronLayer(update, output="v", state={"v": first})
    inputs = size * np.random.default_rng(0).random((500, 2))
    expected = ran(layer, inputs, bs.Float()).outputs
    np.testing.assert_allclose(ran(layer, inputs).outputs, expected, 0, 2e-3 * np.ptp(expected))


def with_two_inputs(update, output, **options):
    """They are spikes times 0.75 and 2e-12."""
    cells = bs.NeuronLayer(update, state={"v": 0, "i": 0}, inputs=["a", "b"], output=output)
    weights = {"a": bs.DenseLayer([[0.75]]), "b": bs.DenseLayer([[2e-12]])}
    edges = [("input", "a"), ("input", "b"), ("a", "cells"), ("b", "cells")]
    network = bs.Network(weights | {"cells": cells}, 1, edges=edges)
    return bs.Simulator(network, FIXED, device="cpu", **options)


@pytest.mark.parametrize(
    "options",
    [
        {"input_spikes": 1},
        {"input_spikes": 1, "calibration": np.zeros((1, 2, 1))},
        {"calibration": np.ones((1, 1, 1)), "range_rule": "max"},
        {"ranges": {"a": 1, "b": 1, "cells": (1, 1e-12)}},
    ],
    ids=["spikes", "no spike seen", "calibration", "ranges"],
)
@pytest.mark.parametrize(
    ("output", "first"), [("i", 2e-12), ("v", 0.75), ("v + i", 0.75), ("v * 1e-12 + i", 2.75e-12)]
)
def test_each_input_has_a_range_of_its_own(options, output, first, tmp_path):
    simulator = with_two_inputs("v = v / 2 + a + b; i = i / 2 + b", output, **options)
    path = tmp_path / "trace.h5"
    result = simulator.run(np.ones((1, 3, 1)), record="cells", trace=path)
    np.testing.assert_allclose(result.outputs.ravel(), first * np.array([1, 1.5, 1.75]), 1e-5)
    assert not any(result.overflows.values())
    bs.assert_replays(path)
    assert bs.Trace(path).ranges == simulator.ranges
    assert str(pickle.loads(pickle.dumps(simulator))) == str(simulator)


@pytest.mark.filterwarnings("ignore:most inputs are far beyond")
def test_an_input_far_beyond_its_range_is_an_overflow(device):
    simulator = built(bs.NeuronLayer(fires="x > 0"), device=device)
    counts = [simulator.run([[[x]]]).overflows["cells"] for x in (127, 129, -129, 1e12)]
    assert counts == [0, 1, 1, 1]


def test_an_input_of_unknown_size_is_refused():
    network = bs.Network({"cells": bs.neurons.izhikevich()}, 1)
    with pytest.raises(ValueError, match=r"needs an input range.*ranges for cells"):
        bs.Simulator(network, FIXED)
    with pytest.raises(ValueError, match=r"'cells'.*input 'x' has a range of 0"):
        bs.Simulator(network, FIXED, np.zeros((1, 5, 1)))
    with pytest.raises(ValueError, match="'cells' sees NaN or infinity"):
        built(SLOW, typical=np.full((1, 1), np.inf))


@pytest.mark.parametrize(
    ("formats", "ranges", "cause"),
    [
        ({}, (1, 1), "one for each of x, m, the output, but is given 2"),
        ({}, (1, -1, 1), "must be a positive float32, not -1"),
        ({}, (0, 0, 0), "must be a positive float32, not 0"),
        ({"x": (8, 1), "m": (8, 1)}, 1, "scaled from its formats"),
    ],
)
def test_ranges_that_do_not_fit_are_refused(formats, ranges, cause):
    network = bs.Network({"cells": replace(SLOW, formats=formats)}, 1)
    with pytest.raises(ValueError, match=cause):
        bs.Simulator(network, FIXED, ranges={"cells": ranges})


@pytest.mark.parametrize("size", [1e-12, 1e-6, 1, 1e5])
@pytest.mark.parametrize(
    "text",
    [
        "x**4 / (x**4 + k**4)",
        "1 - x / (x + k)",
        "1 / (1 + (k / x) ** 2)",
        "(1 + 1e-9 * x / k) * x / (2 + x / k)",
        "x / (1 + exp(-x / k))",
        "k * log(1 + x / k) + x * x / k",
        "(x * x if x > k else k * x) / (k + x)",
    ],
)
def test_an_expression_is_as_precise_in_any_units(text, size):
    layer = bs.NeuronLayer(f"k = {size / 4}", output=text)
    inputs = size * np.linspace(0.05, 1, 40)[:, None]
    known = {"k": size / 4, "exp": np.exp, "log": np.log}
    expected = [eval(text, known | {"x": x}) for x in inputs.ravel()]
    found = ran(layer, inputs).outputs.ravel()
    np.testing.assert_allclose(found, expected, 0, 3e-4 * max(expected))


def test_a_large_divisor_is_no_overflow():
    layer = bs.NeuronLayer("r = 4000 / (1 + exp(x))", output="r")
    inputs = np.linspace(-20, 20, 41)[:, None]
    np.testing.assert_allclose(
        ran(layer, inputs).outputs[0], in_float64(layer, inputs), 2e-5, 2**-10
    )


def test_clocks_and_counters_outlast_a_short_calibration():
    layer = bs.NeuronLayer(
        "t += 0.25",
        "t - last > 1 and x > 0",
        "last = t; n += 1",
        state={"t": 0, "last": 0, "n": 0},
        output="n",
    )
    inputs = np.ones((100_000, 1))
    assert ran(layer, inputs, typical=inputs[:10]).outputs[0, -1] == 20_000


def test_a_variable_of_one_step_is_read_whole_though_its_record_overflows():
    layer = bs.NeuronLayer("d = x**7; v = d / 3000", output="v", formats={"v": (32, 2**-24)})
    result = built(layer).run(np.full((1, 1, 1), 3))
    np.testing.assert_allclose(result.outputs, 3**7 / 3000, 1e-6)
    assert result.overflows["cells"] == 1


def test_a_long_count_of_steps_fits():
    layer = bs.NeuronLayer(
        "wait = max(wait - 1, 0)", "wait == 0 and x > 0", "wait = 50000", state={"wait": 0}
    )
    outputs = ran(layer, np.ones((50_002, 1)), typical=np.full((1, 1), -1)).outputs
    assert np.flatnonzero(outputs).tolist() == [0, 50_000]


@pytest.mark.parametrize(
    "update",
    [
        "m += 0.01 * (x * x - m); v = 0.9 * v + x / (m + 0.001)",
        "v = 0.99 * v + x; m += 0.001 * (x * x - m)",
        "m += 1e-5 * (100 * x - m); v = 0.5 * v + m",
        "if abs(x) > 0.001: m = x\nv = 100 * m",
    ],
)
def test_small_constants_cost_no_room(update):
    layer = bs.NeuronLayer(update, "v > 1", state={"v": 0, "m": 0}, output="m")
    inputs = np.full((200, 2), [100, -30])
    np.testing.assert_allclose(
        ran(layer, inputs).outputs, ran(layer, inputs, bs.Float()).outputs, 1e-3
    )


@pytest.mark.parametrize("decay", [0.5, 0.9, 0.95])
def test_an_ordinary_lif_takes_nothing_more(decay):
    layer = bs.NeuronLayer(f"v = {decay} * v + x", "v > 1", "v = 0", state={"v": 0})
    assert "remainder" not in str(built(layer))


def test_stated_formats_are_kept_and_have_no_remainder():
    for layer, design, held in [
        (replace(SLOW, formats={"m": (20, 2**-12)}), FIXED, "m 20 bits of 2^-12, x 30"),
        (SLOW, bs.Fixed(8, state_fraction_bits=12), "m 32 bits of 2^-12, x 32 bits of 2^-12"),
        (bs.neurons.adaptive_lif(), bs.Fixed(8, state_bits=28), "a 28 bits of 2^-"),
    ]:
        assert held in str(built(layer, design))
        assert "remainder" not in str(built(layer, design))


@pytest.mark.parametrize(
    ("update", "state", "design", "cause"),
    [
        (
            "v += 1e-5 * (x - v)",
            {"v": 0.5},
            bs.Fixed(8, state_bits=20),
            "'v'.*stall.*20 state_bits",
        ),
        ("v += 1e-15 * (x - v)", {"v": 0.5}, FIXED, "'v'.*stall"),
        ("v = 0.9 * v + 1e-12 * x", {"v": 1}, FIXED, "'v'.*too far apart"),
        ("v += 1e-30 * x", {}, FIXED, "'v'.*no unit suits"),
        ("v += x; last = v", {"last": -1e9}, FIXED, "'last'.*too far apart"),
    ],
)
def test_what_no_default_serves_is_refused_with_a_remedy(update, state, design, cause):
    layer = bs.NeuronLayer(update, "v > 1", state={"v": 0} | state)
    with pytest.raises(ValueError, match=f"'cells'.*{cause}.*formats"):
        built(layer, design)
    built(replace(layer, formats={cause.split("'")[1]: (32, 1)}), design)


def test_a_state_keeps_its_remainder_and_passes_between_designs(device, tmp_path):
    inputs = np.full((40, 2), [0.3, 0.7])
    slow = partial(ran, SLOW, device=device, typical=inputs)
    whole = slow(inputs)
    slow(inputs[:17]).state.save(tmp_path / "state.h5")
    half = bs.State.load(tmp_path / "state.h5")
    assert half["cells"]["m.remainder"].all()
    assert slow(inputs[17:], state=half).state == whole.state
    for other in bs.Float(), bs.Fixed(8, state_fraction_bits=28):
        there = slow(inputs[17:30], other, state=half).state
        back = slow(inputs[30:], state=there).outputs
        np.testing.assert_allclose(back, whole.outputs[:, 30:], 0, 2**-16)


def test_every_variable_can_be_slow(device):
    names = [f"m{at}" for at in range(32)]
    update = "; ".join(f"{name} += 1e-5 * (x - {name})" for name in names)
    layer = bs.NeuronLayer(update, output=" + ".join(names), state=dict.fromkeys(names, 0))
    inputs = np.full((50, 1), 0.3)
    np.testing.assert_array_equal(
        ran(layer, inputs, device=device).outputs, 32 * ran(SLOW, inputs).outputs
    )


def test_diagnose_and_a_trace_take_the_same_formats(tmp_path):
    inputs, simulator = np.full((2, 900, 1), 0.5), built(SLOW)
    assert bs.diagnose(simulator, inputs).own_error["cells"] < 0.01
    simulator.run(inputs, record="cells", trace=tmp_path / "trace.h5")
    bs.assert_replays(tmp_path / "trace.h5")
