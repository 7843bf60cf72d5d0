"""Neurons as they are written in the field, in any units, under default ``Fixed`` and ``Float``."""

import numpy as np
import pytest

import bitspike as bs

STEPS = 1500
UNITS = {
    "mV and pA": {"mV": 1, "ms": 1, "nS": 1, "pF": 1, "pA": 1},
    "mV and nA": {"mV": 1, "ms": 1, "nS": 1e-3, "pF": 1e-3, "pA": 1e-3},
    "SI": {"mV": 1e-3, "ms": 1e-3, "nS": 1e-9, "pF": 1e-12, "pA": 1e-12},
}
LEAK = "10 * nS * (-65 * mV - v)"
MEMBRANE = "v += 0.1 * ms / (200 * pF) * "
CHANNELS = f"""
u = v / mV + 63; old = v
am = 0.32 * (13 - u) / (exp((13 - u) / 4) - 1); bm = 0.28 * (u - 40) / (exp((u - 40) / 5) - 1)
ah = 0.128 * exp((17 - u) / 18); bh = 4 / (1 + exp((40 - u) / 5))
an = 0.032 * (15 - u) / (exp((15 - u) / 5) - 1); bn = 0.5 * exp((10 - u) / 40)
g = 2e4 * nS * m**3 * h
{MEMBRANE} 0.2 * ({LEAK} + g * (50 * mV - v) + 6e3 * nS * n**4 * (-90 * mV - v) + x)
m += 0.02 * (am * (1 - m) - bm * m); h += 0.02 * (ah * (1 - h) - bh * h)
n += 0.02 * (an * (1 - n) - bn * n)"""
FIRES, RESET = "v > -50 * mV", "v = -65 * mV"

# The texts, the first values but that of v, and the input of two neurons: a current, or pulses.
NEURONS = {
    "Hodgkin-Huxley": (
        (CHANNELS, "v > -20 * mV and old <= -20 * mV"),
        {"m": 0, "h": 1, "n": 0},
        ([500, 2000], "pA"),
    ),
    "refractory": (
        (
            f"if t > 0: t -= 0.1 * ms\nelse: {MEMBRANE} ({LEAK} + x)",
            FIRES,
            f"{RESET}; t = 2.05 * ms",
        ),
        {"t": 0},
        ([200, 900], "pA"),
    ),
    "a clock": (
        (
            f"t += 0.1 * ms\nif t - last > 2.05 * ms: {MEMBRANE} ({LEAK} + x)",
            FIRES,
            f"{RESET}; last = t",
        ),
        {"t": 0, "last": 0},
        ([200, 900], "pA"),
    ),
    "conductance": (
        (f"g += x - g / 50; {MEMBRANE} ({LEAK} - g * v)", FIRES, RESET),
        {"g": 0},
        ([1, 6], "nS"),
    ),
    "NMDA": (
        (
            f"g += x - g / 1000; {MEMBRANE} ({LEAK} - g * v / (1 + exp(-0.062 * v / mV) / 3.57))",
            FIRES,
            RESET,
        ),
        {"g": 0},
        ([1, 3], "nS"),
    ),
    "alpha current": (
        (f"y += x / 20 - y / 20; i += (y - i) / 20; {MEMBRANE} ({LEAK} + i)", FIRES, RESET),
        {"y": 0, "i": 0},
        ([200, 900], "pA"),
    ),
    "AdEx": (
        (
            f"{MEMBRANE} ({LEAK} + 20 * pA * exp((v + 50 * mV) / (2 * mV)) - w + x)\n"
            "w += (2 * nS * (v + 65 * mV) - w) / 1000",
            "v > -40 * mV",
            f"{RESET}; w += 60 * pA",
        ),
        {"w": 0},
        ([300, 900], "pA"),
    ),
    "quadratic": (
        (
            f"{MEMBRANE} (0.7 * nS / mV * (v + 65 * mV) * (v + 45 * mV) - u + x)\n"
            "u += 0.003 * (-2 * nS * (v + 65 * mV) - u)",
            "v > 35 * mV",
            "v = -50 * mV; u += 100 * pA",
        ),
        {"u": 0},
        ([300, 900], "pA"),
    ),
    "homeostasis": (
        (
            f"{MEMBRANE} ({LEAK} + x); rise -= 1e-6 * rise",
            f"{FIRES} + rise",
            f"{RESET}; rise += 0.05 * mV",
        ),
        {"rise": 0},
        ([200, 900], "pA"),
    ),
    "no leak": ((f"{MEMBRANE} x", FIRES, RESET), {}, ([50, 900], "pA")),
    "passive": ((f"{MEMBRANE} ({LEAK} + x)",), {}, ([2, 90], "pA")),
    "passive with a synapse": (
        (f"g += x - g / 50; {MEMBRANE} ({LEAK} - g * v)",),
        {"g": 0},
        ([0.01, 0.1], "nS"),
    ),
}


@pytest.mark.parametrize("units", UNITS.values(), ids=UNITS)
@pytest.mark.parametrize("name", NEURONS)
def test_fixed_follows_float(name, units, rng):
    texts, state, (sizes, unit) = NEURONS[name]
    cells = bs.NeuronLayer(
        *texts,
        state=state | {"v": -65 * units["mV"]},
        parameters={own: size for own, size in units.items() if own in str(texts)},
        output=None if texts[1:] else "v",
    )
    shape = 1, STEPS, 2
    shares = rng.normal(1, 0.2, shape) if unit == "pA" else rng.random(shape) < 0.1
    inputs = shares * sizes * units[unit]
    network = bs.Network({"cells": cells}, 2)
    expected = bs.Simulator(network, bs.Float(), device="cpu").run(inputs).outputs[0]
    for options in (
        {"calibration": inputs},
        {"calibration": inputs[:, :30]},
        {"ranges": {"cells": inputs.max()}},
    ):
        result = bs.Simulator(network, bs.Fixed(8), device="cpu", **options).run(inputs)
        assert result.overflows["cells"] == 0
        if cells.output:
            np.testing.assert_allclose(result.outputs[0], expected, 0, 1e-3 * units["mV"])
            continue
        for ours, theirs in zip(result.outputs[0].T, expected.T, strict=True):
            assert theirs.sum() >= 2
            np.testing.assert_allclose(np.flatnonzero(ours), np.flatnonzero(theirs), 0, 1)
