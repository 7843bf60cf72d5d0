"""Only layers that count, with one range, run alone. So those stand in for the others."""

from dataclasses import replace
from typing import Any

from .._design.designs import Design, Fixed, Stochastic, is_on_chip
from .._diagnosis.variants import without_repeated_warnings


def counted(design: Design) -> Design:
    """Without streams between layers, or a scale by channel."""
    scales = {"channel": "tensor", "channel_power_of_two": "power_of_two"}
    return _changed(design, scales, {"streaming": False, "link": None, "blocks": {}})


def with_one_range(design: Design) -> Design:
    """Calibration then gives no depthwise layer ranges by channel."""
    return _changed(design, {None: "tensor"}, {})


def _changed(design: Design, scales: dict[Any, Any], of_streams: dict[str, Any]) -> Design:
    layers = {name: _changed(own, scales, of_streams) for name, own in design.layers.items()}
    own = dict(of_streams) if isinstance(design, Stochastic) else {}
    if isinstance(design, Fixed | Stochastic) and not is_on_chip(design):
        levels = design.input_levels
        own["input_levels"] = replace(levels, scale=scales.get(levels.scale, levels.scale))
    with without_repeated_warnings():
        return replace(design, layers=layers, **own)
