"""Turn a NIR file into a network, and back."""

import warnings
from pathlib import Path
from typing import Any, get_args

from .._layers.graph import Graph
from .._layers.neurons import Preset
from .export import graph_of
from .files import read, write
from .graph import network_of
from .node import Options
from .steps import FIXED_STEPS, USUAL_STEPS

# What the importers of snnTorch and SpikingJelly assume.
_USUAL_DT = 1e-4


def load_nir(path: Path, given: dict[str, Any]) -> Graph:
    options = Options(given)
    try:
        _require_known(options.preset)
        network = network_of(read(path), options)
    except (ValueError, TypeError) as error:
        raise ValueError(f"cannot load '{path}': {error}") from None
    for warning in options.warnings:
        warnings.warn(f"'{path}': {warning}", stacklevel=3)
    return network


def save_nir(network: Graph, path: Path, dt: float | None, preset: str | None) -> None:
    try:
        _require_known(preset)
        step = (FIXED_STEPS | USUAL_STEPS)[preset] if preset else _USUAL_DT
        if preset in FIXED_STEPS and dt not in (None, step):
            raise ValueError(f"{preset} reads every file with dt={step:g}, not {dt:g}")
        graph, differences = graph_of(network, dt or step, preset)
        write(graph, path)
    except ValueError as error:
        raise ValueError(f"cannot save '{path}': {error}") from None
    if differences:
        own = "; ".join(differences)
        warnings.warn(f"'{path}': {preset} will fire otherwise, with its own {own}", stacklevel=3)


def _require_known(preset: str | None) -> None:
    if preset not in (None, *get_args(Preset)):
        raise ValueError(f"preset must be one of {', '.join(get_args(Preset))}, not '{preset}'")
