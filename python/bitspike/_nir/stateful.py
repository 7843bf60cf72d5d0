"""Neurons and delays, which need the step and the firing rule that NIR does not store."""

import dataclasses
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._layers.neurons import DelayLayer, LifLayer
from .node import ROUNDING, Converted, Flow, Node, Options, spread
from .wiring import Wiring

Array = NDArray[Any]

FIRING_TYPES = ("IF", "LIF", "CubaLIF")
# Stands for an infinite time constant: one less its inverse is 1 in float64.
ENDLESS_STEPS = 2.0**60
# The tools that decay by exp(-dt / tau), and a current after its input is added.
_EXPONENTIAL = ("rockpool", "sinabs")


def neurons(node: Node, flow: Flow, options: Options, wiring: Wiring) -> Converted:
    fires, preset, dt = node.type in FIRING_TYPES, options.preset, _step(node, options)
    taken = ["preset", "v_floor", "v_initial"]
    if fires:
        taken += ["reset", "v_reset", "fires", "max_spikes", "refractory"]
    if node.type in ("IF", "LIF"):
        taken.append("tau_syn")
    rule = node.notes | {
        name: spread(name, each, flow) if isinstance(each, np.ndarray) else each
        for name, each in options.of(node.name, *taken).items()
    }
    floor, tau_syn = rule.pop("v_floor", None), rule.pop("tau_syn", None)
    with np.errstate(all="ignore"):
        constants = _membrane(node, flow, dt, preset) | _current(node, flow, dt, preset, tau_syn)
    if fires:
        rule = _voltages(node, flow, options, "v_reset" in rule) | rule
    else:
        rule["threshold"] = None
    if preset is None:
        # As NIR's reference neurons do, wherever v_leak is.
        rule.setdefault("v_initial", 0)
    # Of snnTorch's neurons, only Leaky takes input in the step after a reset to zero.
    rests = node.type == "CubaLIF" or wiring.is_snntorch_loop(node.name)
    if preset == "snntorch" and rule.get("reset") == "value" and rests:
        rule.setdefault("refractory", dt)
    layer = LifLayer.from_time_constants(dt, **constants, **rule)
    # Sinabs, whose preset alone has a floor, gives one only to the IF neurons of a file.
    if floor is None and node.type == "IF" and (floor := layer.v_floor) is not None:
        options.warn(
            "Sinabs does not export min_v_mem, so minus the threshold is assumed, as in its "
            "importer. Give v_floor to confirm or change that: -math.inf for an IAF without one"
        )
    floor = None if np.array_equal(floor, -math.inf) else floor
    return Converted(dataclasses.replace(layer, v_floor=floor), flow.held, flow.shape)


def _step(node: Node, options: Options) -> float:
    options.of(node.name, "dt", "preset")  # so that neither counts as idle
    assert options.dt is not None
    return options.dt


def _voltages(node: Node, flow: Flow, options: Options, has_v_reset: bool) -> dict[str, Array]:
    threshold, v_reset = node.each("v_threshold", flow), node.each("v_reset", flow, 0)
    if options.preset == "norse" and not (has_v_reset or v_reset.any()) and (threshold < 0).any():
        options.warn(
            f"'{node.name}' resets to 0, above its threshold. Norse 1.1 does not export v_reset, "
            "so give it"
        )
    return {"threshold": threshold, "v_reset": v_reset}


def _membrane(node: Node, flow: Flow, dt: float, preset: str | None) -> dict[str, Any]:
    """The constants with which forward Euler gives the neurons that the preset's tool exported."""
    r = node.each("r", flow)
    if node.type in ("I", "IF"):
        # Norse adds its input as it is, here and to a synaptic current, but exports no factor.
        return {"r": r / np.float64(dt) if preset == "norse" else r}

    tau = node.each("tau_mem" if node.type.startswith("Cuba") else "tau", flow)
    steps, gain = _per_step(tau, r, dt, preset)
    fires = node.type in FIRING_TYPES
    if preset == "sinabs":
        # Its LIF scales the input by what the decay takes, and its ExpLeak not.
        gain = r / steps if fires else r
    if preset == "rockpool":
        # Its r only shows the step. Its integrator is a synaptic current.
        gain = np.ones(()) if fires else 1 - 1 / steps
    return {"tau": steps * dt, "r": gain * steps, "v_leak": node.each("v_leak", flow)}


def _current(
    node: Node, flow: Flow, dt: float, preset: str | None, tau_syn: Array | None
) -> dict[str, Any]:
    """Likewise for the synaptic current, which an argument can give to a node that has none."""
    w_in = np.ones(())
    if node.type.startswith("Cuba"):
        tau_syn, w_in = node.each("tau_syn", flow), node.each("w_in", flow, 1)
    if tau_syn is None:
        return {}
    steps, gain = _per_step(tau_syn, w_in, dt, preset)
    if preset == "norse":
        gain = w_in
    if preset in _EXPONENTIAL:
        gain = w_in * (1 - 1 / steps)
    return {"tau_syn": steps * dt, "w_in": gain * steps}


def _per_step(tau: Array, factor: Array, dt: float, preset: str | None) -> tuple[Array, Array]:
    """A time constant in steps, and the gain of the input that it goes with."""
    steps = tau.astype(np.float64) / dt
    # snnTorch writes a decay of 1 as two infinities. It writes a gain of 1 as a rounded quotient,
    # which would break ties with the threshold.
    gain = np.where(np.isposinf(tau) & np.isposinf(factor), 1, factor / steps)
    if factor.dtype == np.float32:
        gain = np.where(abs(gain - 1) <= ROUNDING, 1, gain)
    if preset == "snntorch":
        # It clamps a learnt decay when it runs, but not when it exports.
        steps = np.where(steps < 0, np.inf, steps)
        steps = np.where(abs(factor - steps) <= ROUNDING * steps, np.maximum(steps, 1), steps)
    if preset in _EXPONENTIAL:
        steps = -1 / np.expm1(-1 / steps)
    return np.minimum(steps, ENDLESS_STEPS), gain


def threshold(node: Node, flow: Flow) -> Converted:
    return Converted(LifLayer(0, node.each("threshold", flow)), flow.held, flow.shape)


def delay(node: Node, flow: Flow, options: Options) -> Converted:
    times, dt = node.each("delay", flow), _step(node, options)
    steps = times.astype(np.float64) / dt
    whole = np.isclose(steps, np.rint(steps), rtol=4 * ROUNDING, atol=0)
    if not whole.all():
        raise ValueError(
            f"a delay must be a whole number of steps of {dt}, not {times[~whole][0]!s}"
        )
    return Converted(DelayLayer(np.rint(steps)), flow.held, flow.shape)
