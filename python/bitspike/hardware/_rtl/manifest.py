"""What a host, a testbench and a synthesis script need to know of the hardware."""

from typing import Any

import numpy as np

from ..._design.designs import Stochastic
from .hardware import Hardware
from .text import TOP, ports_of

FILE = "manifest.json"
FORMAT = "bitspike verilog"
FORMAT_VERSION = 1
_ROUNDINGS = ("half_even", "half_up", "down", "up")


def manifest_of(
    hardware: Hardware, sources: list[str], files: list[str], digest: str
) -> dict[str, Any]:
    scope, net = hardware.scope, hardware.net
    built = {each.layer for each in net.instances} | set(scope.names)
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "top": TOP,
        "ports": {
            name: {"direction": way, "bits": bits}
            for name, (way, bits) in ports_of(hardware).items()
        },
        "has_steps": hardware.has_sequences,
        "loads_weights": net.loads,
        "latency": hardware.clocks(1),
        "interval": hardware.interval,
        **conversions_of(hardware),
        "layers": [_layer(hardware, name) for name in scope.network.names if name in built],
        "sources": sources,
        "sources_sha256": digest,
        "files": files,
    }


def conversions_of(hardware: Hardware) -> dict[str, Any]:
    """What is left to the host."""
    return {"input": _input(hardware), "output": _output(hardware)}


def _layer(hardware: Hardware, name: str) -> dict[str, Any]:
    found: dict[str, Any] = {"name": name, "identifier": hardware.net.identifiers[name]}
    if folding := hardware.foldings.get(name):
        found["parallelism"] = [folding.filters, folding.inputs]
    for tap in hardware.taps:
        if tap.layer == name:
            flow = tap.flow
            found["checked"] = {
                "signal": tap.signal,
                "elements": flow.elements,
                "transposes": flow.transposes,
            } | ({"unit": tap.unit} if tap.unit else {})
    return found


def _input(hardware: Hardware) -> dict[str, Any]:
    scope, form = hardware.scope, hardware.input_form
    layer, rule = scope.resolved[scope.first], scope.input_rule
    assert layer.inputs
    design = scope.design(scope.first)
    grid = design.input_levels.grid_bits if isinstance(design, Stochastic) else None
    found = {
        "layer": scope.first,
        "shape": layer.input_shape,
        "layers_before": scope.before,
        "factor": rule.get("factor", float(np.float32(layer.inputs.top / layer.inputs.range))),
        "rounding": _ROUNDINGS[rule["rounding"]],
        "rounds_magnitude": bool(rule["by_magnitude"]),
        "offset": rule["offset"],
        "low": form.low,
        "high": form.high,
    }
    if "factor" not in rule and layer.inputs.grid:
        # It is given a quantiser's levels. Where it has fewer, a tie must stay a tie.
        [unit], *_ = layer.inputs.grid
        if (top := round(layer.inputs.range / unit)) > layer.inputs.top:
            found["grid"] = {"factor": float(np.float32(1 / unit)), "bits": top.bit_length() - 1}
            found["factor"] = float(layer.inputs.top)
    for part in layer.parts:
        own = part.circuit() if part.result in range(1, scope.levels) else {}
        if own.get("kind") == "elementwise":
            found["channel_gains"] = own["second"]["constant"].ravel().tolist()
        if grid is not None and own.get("kind") == "quantise":
            found["grid"] = {"factor": own["factor"], "bits": grid}
    return found


def _output(hardware: Hardware) -> dict[str, Any]:
    scope = hardware.scope
    layer, tap = scope.resolved[scope.last], hardware.last_tap
    found = {
        "layer": scope.last,
        "shape": layer.output_shape,
        "signal": tap.signal,
        # A folded batch norm is in the weights and the bias already.
        "layers_after": [name for name in scope.after if scope.resolved[name].folded_into is None],
    }
    if layer.weights is None:
        return found | {
            "factor": [layer.voltage_unit if tap.signal == "voltage" else tap.unit or 1.0],
            "bias": [0.0],
        }
    return found | {
        "factor": np.array(layer.sum_units, np.float32).tolist(),
        "bias": layer.sum_bias.tolist(),
    }
