"""Levels for a layer's weights that serve its outputs, and not each weight alone.

A short stream's level acts as a somewhat other weight than it stands for, and with noise of its
own; both are measured. What one weight's level misses is then made up by those whose inputs move
with its own, as in Optimal Brain Quantization.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._design.designs import Design, Fixed, Stochastic
from .._diagnosis.variants import without_repeated_warnings
from .._layers.basic import DenseLayer
from .._network import Network
from .._run.layer_runner import Reals
from .._run.simulator import Simulator
from .draft import Doubles, doubles
from .refitting import TOGETHER

_MOST_LEVELS = 1024
_PROBES = 2048
_BLOCK = 64
_NEIGHBOURS = np.arange(-3, 3)


@dataclass(frozen=True)
class Grid:
    """The levels in the order of their effect, each as a share of the scale."""

    values: Doubles
    effects: Doubles
    noises: Doubles
    """The variance that the effect does not explain, over that of the input."""


def measured_grid(
    design: Design, steps: int, inputs: Reals, input_range: float | None, in_time: bool
) -> Grid | None:
    """``steps`` lead from 0 to the scale. None if a product depends on more than its operands."""
    if steps > _MOST_LEVELS or getattr(design, "faults", None) is not None:
        return None
    is_unipolar = getattr(design, "coding", "") == "unipolar"
    values = np.arange(0 if is_unipolar else -steps, steps + 1) / steps
    if isinstance(design, Fixed) or in_time:
        return Grid(values, values, np.zeros(len(values)))
    if not isinstance(design, Stochastic) or not _is_shared(design) or input_range is None:
        return None
    flat = inputs.ravel("K")
    probes = np.sort(flat[:: max(flat.size // (64 * _PROBES) | 1, 1)])
    probes = probes[np.linspace(0, len(probes) - 1, _PROBES).astype(int)]
    # The second weight holds each filter's scale at 1.
    network = Network([DenseLayer(np.stack([values, np.ones(len(values))], 1))], (2,))
    with without_repeated_warnings():
        levels = replace(design.input_levels, scale="tensor")
        alone = replace(design, fold_batch_norm=None, input_levels=levels)
        simulator = Simulator(network, alone, device="cpu", ranges={"dense1": input_range})
        products = doubles(simulator.run(np.stack([probes, 0 * probes], 1)).outputs)
    given = doubles(np.clip(probes, -input_range, input_range))
    given, products = given - given.mean(), products - products.mean(0)
    if not given.any():
        return None
    effects = given @ products / (given @ given)
    noises = np.maximum((products**2).sum(0) / (given @ given) - effects**2, 0)
    order = np.argsort(effects, kind="stable")
    return Grid(values[order], effects[order], noises[order])


def _is_shared(design: Stochastic) -> bool:
    def is_one_sequence(generator: Any) -> bool:
        own = ("delay", "rotation", "seeds")
        return hasattr(generator, "delay") and not any(
            np.any(getattr(generator, each, 0)) for each in own
        )

    return design.adder == "exact" and all(map(is_one_sequence, (design.inputs, design.weights)))


def rounded(weights: Doubles, rows: Reals, grid: Grid, centred: bool) -> Doubles:
    """``weights`` are (groups, filters, inputs) over their scale. Each filter keeps its largest."""
    result = np.empty_like(weights)
    largest = np.abs(weights).argmax(-1)
    for first in range(0, weights.shape[-1], TOGETHER):
        part = slice(first, first + TOGETHER)
        inputs = doubles(rows[..., part])
        inputs -= inputs.mean(1, keepdims=True) * centred
        result[..., part] = _in_turn(weights[..., part], inputs, grid, largest - first)
    return result


def _in_turn(weights: Doubles, inputs: Doubles, grid: Grid, kept: Any) -> Doubles:
    count, diagonal = weights.shape[-1], np.arange(weights.shape[-1])
    covariance = inputs.swapaxes(1, 2) @ inputs
    variances = covariance[:, diagonal, diagonal]
    # Few rows show more correlation than there is.
    doubt = 0.02 + count / inputs.shape[1] / 2
    covariance[:, diagonal, diagonal] += doubt * (variances + variances.mean()) / 2 + 1e-30
    spread = np.linalg.cholesky(np.linalg.inv(covariance)).swapaxes(1, 2)
    wanted, result = weights.copy(), np.empty_like(weights)
    ends = np.array([grid.values.argmin(), grid.values.argmax()])
    for first in range(0, count, _BLOCK):
        end = min(first + _BLOCK, count)
        errors = np.empty_like(wanted[..., first:end])
        for at in range(first, end):
            own, pivot = wanted[..., at], spread[:, at, at, None]
            near = (np.searchsorted(grid.effects, own)[..., None] + _NEIGHBOURS).clip(
                0, len(grid.values) - 1
            )
            missed = (own[..., None] - grid.effects[near]) / pivot[..., None]
            costs = missed**2 + grid.noises[near] * variances[:, at, None, None]
            level = np.take_along_axis(near, costs.argmin(-1)[..., None], -1)[..., 0]
            level = np.where(kept == at, ends[(weights[..., at] > 0).astype(int)], level)
            result[..., at] = grid.values[level]
            error = errors[..., at - first] = (own - grid.effects[level]) / pivot
            wanted[..., at:end] -= error[..., None] * spread[:, None, at, at:end]
        wanted[..., end:] -= errors @ spread[:, first:end, end:]
    return result
