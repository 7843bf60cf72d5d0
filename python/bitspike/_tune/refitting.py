"""Weights that give a layer's float outputs from the noisy inputs that it really gets.

The noise of the layers before differs from input to input, and the signal hardly does. So weights
that lean on several inputs alike pass less of it on.
"""

from math import prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._run.layer_runner import Reals
from .draft import Doubles, doubles

TOGETHER = 1152
"""The most inputs whose covariance is used at once, which keeps time linear in the weights."""

_MOST_ROWS = 1 << 14
_RIDGES = (0.003, 0.03, 0.3, 3.0)
_HELD_BACK = 4
_WORTHWHILE = 0.98


def sampled_rows(layer: Any, inputs: Reals, outputs: Reals, lead: int) -> tuple[Reals, Reals]:
    """Some windows and their outputs, each as (groups, rows, ...), sample by sample."""
    inputs, outputs = (each.reshape(-1, *each.shape[lead:]) for each in (inputs, outputs))
    places = (len(outputs), *outputs.shape[2:])
    chosen = np.random.default_rng(0).choice(prod(places), min(prod(places), _MOST_ROWS), False)
    sample, *pixel = np.unravel_index(np.sort(chosen), places)
    if pixel:
        top, left, bottom, right = layer.pads
        padded = np.pad(inputs, [(0, 0), (0, 0), (top, bottom), (left, right)])
        reach = (np.array(layer.weights.shape[2:]) - 1) * layer.dilation + 1
        (down, across), (rows, columns) = layer.stride, layer.dilation
        inputs = sliding_window_view(padded, reach, (2, 3))[
            ..., ::down, ::across, ::rows, ::columns
        ]
    taken: Any = (sample, slice(None), *pixel)
    windows, sums = (
        each[taken].reshape(len(sample), getattr(layer, "groups", 1), -1)
        for each in (inputs, outputs)
    )
    return windows.swapaxes(0, 1), sums.swapaxes(0, 1)


def refitted(weights: Doubles, windows: Reals, sums: Reals, centred: bool) -> Doubles | None:
    """Ridge regression from ``weights``, which are (groups, filters, inputs), towards the sums.

    The last samples choose the ridge, and None comes back if they gain too little from any.
    """
    fitting = windows.shape[1] - windows.shape[1] // _HELD_BACK
    if not 1 < fitting < windows.shape[1]:
        return None
    missed = doubles(sums - windows @ weights.swapaxes(1, 2).astype(np.float32))
    missed -= missed.mean(1, keepdims=True) * centred
    result, first_error = weights.copy(), np.sum(missed[:, fitting:] ** 2)
    for first in range(0, weights.shape[-1], TOGETHER):
        inputs = doubles(windows[..., first : first + TOGETHER])
        inputs -= inputs.mean(1, keepdims=True) * centred
        seen = inputs[:, :fitting].swapaxes(1, 2)
        covariance, moments = seen @ inputs[:, :fitting], seen @ missed[:, :fitting]
        variances = np.einsum("gii->gi", covariance).copy()
        best, least = np.zeros_like(moments), np.sum(missed[:, fitting:] ** 2)
        for ridge in _RIDGES[::-1]:
            np.einsum("gii->gi", covariance)[:] = (
                variances + ridge * (variances + variances.mean()) / 2 + 1e-30
            )
            step = doubles(np.linalg.solve(covariance, moments))
            error = np.sum((missed[:, fitting:] - inputs[:, fitting:] @ step) ** 2)
            # Large changes of weights that cancel would need finer levels.
            if error >= _WORTHWHILE * least:
                if best.any():
                    break
                continue
            best, least = step, error
        missed -= inputs @ best
        result[..., first : first + TOGETHER] += best.swapaxes(1, 2)
    return result if np.sum(missed[:, fitting:] ** 2) < _WORTHWHILE * first_error else None
