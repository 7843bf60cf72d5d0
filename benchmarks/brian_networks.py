"""The CUBA and COBA networks of Brette et al. (2007), after Vogels and Abbott (2005), in bitspike.

Times are in ms and voltages in mV. Synapses are in mV for CUBA, and in nS for COBA.
"""

from dataclasses import dataclass, replace

import numpy as np

import bitspike as bs

DT = 0.1
SYNAPSES_PER_NEURON = 80
WEIGHTS = {"CUBA": (1.62, -9.0), "COBA": (6.0, 67.0)}
# The largest weight of 8 bits, so that Fixed(8) holds both it and 1 exactly.
RADIX = 127
FEWEST_STEPS_ALIKE, RATE_TOLERANCE = 200, 0.05


@dataclass(frozen=True)
class Circuit:
    """What both simulators are given. `connected` is by target, and then by source."""

    name: str
    connected: np.ndarray
    v: np.ndarray
    ge: np.ndarray
    gi: np.ndarray

    @property
    def size(self) -> int:
        return len(self.connected)

    @property
    def excites(self) -> np.ndarray:
        return np.arange(self.size) < self.size * 4 // 5


def random_circuit(name: str, size: int) -> Circuit:
    rng = np.random.default_rng(size)
    connected = rng.random((size, size), np.float32) < SYNAPSES_PER_NEURON / size
    v, ge, gi = rng.uniform(-60, -50, size), np.zeros(size), np.zeros(size)
    if name == "COBA":  # It rests below its threshold, so something has to start it.
        ge, gi = rng.normal(40, 15, size).clip(0), rng.normal(200, 120, size).clip(0)
    return Circuit(name, connected, *np.float32([v, ge, gi]))


def current_lif() -> bs.NeuronLayer:
    """CUBA's equations are linear, so each step is their exact solution."""
    keep_v, keep_e, keep_i = np.exp(-DT / np.array([20, 5, 10]))
    return bs.NeuronLayer(
        update="""
            ge += exc; gi += inh; wait = max(wait - 1, 0)
            if wait == 0:
                v += leak * (-49 - v) + from_e * ge + from_i * gi
            ge *= keep_e; gi *= keep_i""",
        fires="wait == 0 and v > -50",
        reset=f"v = -60; wait = {round(5 / DT)}",
        state={"v": -60, "ge": 0, "gi": 0, "wait": 0},
        parameters={
            "leak": 1 - keep_v,
            "keep_e": keep_e,
            "keep_i": keep_i,
            "from_e": (keep_v - keep_e) * 5 / (20 - 5),
            "from_i": (keep_v - keep_i) * 10 / (20 - 10),
        },
        inputs=["exc", "inh"],
    )


def neurons(circuit: Circuit) -> bs.NeuronLayer:
    layer = current_lif() if circuit.name == "CUBA" else bs.neurons.conductance_lif(dt=DT)
    return replace(layer, state={"v": circuit.v, "ge": circuit.ge, "gi": circuit.gi, "wait": 0})


def with_two_inputs(circuit: Circuit) -> bs.Network:
    """The plain way: a dense layer for each kind of synapse. It runs a step at a time."""
    w_exc, w_inh = np.float32(WEIGHTS[circuit.name])
    layers = {
        "cells": replace(neurons(circuit), inputs=["exc", "inh", "exc"]),
        "exc": bs.DenseLayer(circuit.connected * (w_exc * circuit.excites)),
        "inh": bs.DenseLayer(circuit.connected * (w_inh * ~circuit.excites)),
    }
    edges = [("exc", "cells"), ("inh", "cells"), ("input", "cells")]
    edges += [("cells", "exc"), ("cells", "inh")]
    return bs.Network(layers, (circuit.size,), edges=edges, output="cells")


def with_one_input(circuit: Circuit) -> bs.Network:
    """The fast way, which stays in one kernel.

    All synapses of a kind have one weight, so one sum can count both kinds, as two digits.
    """
    if circuit.connected[:, circuit.excites].sum(axis=1).max() >= RADIX:
        raise ValueError(f"a neuron must have fewer than {RADIX} excitatory synapses")
    w_exc, w_inh = WEIGHTS[circuit.name]
    plain = neurons(circuit)
    digits = f"""
            high = floor((x + 0.5) * {1 / RADIX})
            exc = {w_exc} * (x - {RADIX} * high); inh = {w_inh} * high"""
    layers = {
        "cells": replace(plain, update=digits + plain.update, inputs="x"),
        "back": bs.DenseLayer(circuit.connected * np.float32(np.where(circuit.excites, 1, RADIX))),
    }
    edges = [("input", "cells"), ("cells", "back"), ("back", "cells")]
    return bs.Network(layers, (circuit.size,), edges=edges, output="cells")


def steps_alike(ours: np.ndarray, theirs: np.ndarray) -> int:
    """How long two rasters of (steps, neurons) agree, spike for spike."""
    differs = (ours != theirs).any(axis=1)
    return int(differs.argmax()) if differs.any() else len(differs)


def hertz(raster: np.ndarray) -> float:
    return np.count_nonzero(raster) / raster.size * 1e3 / DT


def require_alike(what: str, ours: np.ndarray, theirs: np.ndarray, in_float: bool = True) -> None:
    """The networks are chaotic: once rounding has moved one spike, only the rates compare.

    Integers, which keep bits in reserve against overflow, may move one at any time.
    """
    if in_float and (alike := steps_alike(ours, theirs)) < FEWEST_STEPS_ALIKE:
        raise SystemExit(f"{what}: the spikes differ in step {alike}")
    if not abs(hertz(ours) - hertz(theirs)) < RATE_TOLERANCE * hertz(theirs):
        raise SystemExit(f"{what}: the rate is {hertz(ours):.2f} Hz, not {hertz(theirs):.2f} Hz")
