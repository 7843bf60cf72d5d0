"""The range, clipping, gain and bias with which one layer comes closest to its float outputs."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._run.layer_runner import BoundLayer, LayerRunner, Reals, Weighting
from .._run.step_axis import own_steps
from .draft import Doubles, along_first, doubles
from .rounding import measured_grid, rounded

_TRIAL_ROWS = 1 << 14
_LEAST_TRIAL_SAMPLES = 8
_ROWS_FOR_EACH_FILTER = 200
_STEP = 2**0.5
_MOST_STEPS = 24
_MOST_RANGE_STEPS = 7
_WORTHWHILE = 0.99
_LOST = 0.5
_STEPS_ADDED_UP = 4
_ALL = slice(None)


@dataclass(frozen=True)
class Problem:
    name: str
    weighting: Weighting
    weights: Doubles
    """With any batch norm folded in that the design folds, as are ``bias`` and ``targets``."""
    bias: Doubles
    inputs: Reals
    """As the layers before give them under the design."""
    targets: Reals
    in_float: BoundLayer
    importance: Doubles
    """Of each filter's square error."""
    input_range: float | None
    searches_range: bool
    corrects_bias: bool
    lead: int
    durations: NDArray[np.int64] | None
    """Of each sample, if any is padded."""
    windows: Reals | None
    """Some of the rows that its filters meet, if their levels are to be chosen."""


@dataclass(frozen=True)
class Fit:
    input_range: float | None
    """Of unscaled inputs, what they are to be divided by."""
    limit: Doubles
    """Each filter's weights are clipped there, and if they are unscaled, divided by it."""
    levels: Doubles | None
    """Weights that take the place of the clipped ones."""
    gain: Doubles
    bias: Doubles
    outputs: Reals


class Search:
    def __init__(self, runner: LayerRunner, problem: Problem) -> None:
        self._runner, self._problem, self._weighting = runner, problem, problem.weighting
        self._largest = np.abs(problem.weights).reshape(len(problem.weights), -1).max(1)
        self._largest[self._largest == 0] = self._largest.max() or 1
        self._weights, samples = problem.weights, len(problem.inputs)
        measured = slice(1) if problem.durations is None else _ALL
        targets = problem.targets[measured]
        rows = len(self._by_filter(targets, measured)) / len(targets)
        wanted = max(ceil(_TRIAL_ROWS / rows), _LEAST_TRIAL_SAMPLES)
        self._trial = slice(None, None, max(samples // wanted, 1))
        self._trial_inputs = problem.inputs[self._trial]
        # Beside the errors of the layers before, this one's own would be hard to see.
        self._trial_targets = self._by_filter(
            problem.in_float.run(self._trial_inputs)["output"], self._trial
        )
        has_own_scale = self._weighting.weight_scale in ("channel", "none")
        unfolded = self._weighting.norm is not None and not self._weighting.folds
        self._corrects_gain = has_own_scale or unfolded
        self._is_by_filter = samples * rows >= _ROWS_FOR_EACH_FILTER
        self._clips_by_filter = self._is_by_filter and self._weighting.weight_scale not in (
            "tensor",
            "power_of_two",
        )

    def best(self) -> Fit:
        input_range, limit = self._problem.input_range, self._largest
        errors = self._errors(input_range, limit)
        if self._problem.searches_range:
            input_range, errors = self._range_with_signal(input_range, limit, errors)
        for step in (_STEP**2, _STEP) if self._problem.searches_range else ():
            input_range, errors = self._best_range(input_range, limit, errors, step)
            if step > _STEP:
                limit, errors = self._best_limit(input_range, errors)
        if not self._problem.searches_range:
            limit, errors = self._best_limit(input_range, errors)
        levels = self._chosen_levels(input_range, limit)
        if levels is not None:
            self._weights = levels
            if self._errors(input_range, limit).sum() >= _WORTHWHILE * errors.sum():
                self._weights, levels = self._problem.weights, None
        return Fit(input_range, limit, levels, *self._corrected(input_range, limit))

    def _chosen_levels(self, input_range: float | None, limit: Doubles) -> Doubles | None:
        problem, weighting = self._problem, self._weighting
        if problem.windows is None or weighting.weight_scale != "channel":
            return None
        inputs = own_steps(problem.inputs, problem.durations)
        grid = measured_grid(
            weighting.design, weighting.weight_steps, inputs, input_range, weighting.in_time
        )
        if grid is None:
            return None
        rows, bound = problem.windows, limit[:, None]
        shares = (problem.weights.reshape(len(limit), -1) / bound).clip(-1, 1)
        found = rounded(
            shares.reshape(len(rows), -1, shares.shape[1]), rows, grid, problem.corrects_bias
        )
        is_used = shares.any(1, keepdims=True)
        return doubles(found.reshape(shares.shape) * bound * is_used).reshape(problem.weights.shape)

    def _range_with_signal(
        self, start: float | None, limit: Doubles, errors: Doubles
    ) -> tuple[float | None, Doubles]:
        """Where an adder is full, the errors are all alike, and show a search no way."""
        targets = self._trial_targets
        if errors.sum() <= _LOST * self._moments(targets, targets)(1, 1) @ self._problem.importance:
            return start, errors
        assert start is not None
        wider = [start * 4**steps for steps in range(1, 5)]
        tried = [(start, errors), *((each, self._errors(each, limit)) for each in wider)]
        return min(tried, key=lambda pair: pair[1].sum())

    def _best_range(
        self, start: float | None, limit: Doubles, errors: Doubles, step: float
    ) -> tuple[float | None, Doubles]:
        best = start
        for factor in (1 / step, step):
            for _ in range(_MOST_RANGE_STEPS):
                assert best is not None
                tried = self._errors(best * factor, limit)
                if tried.sum() >= _WORTHWHILE * errors.sum():
                    break
                best, errors = best * factor, tried
            if best != start:
                break
        return best, errors

    def _best_limit(self, input_range: float | None, errors: Doubles) -> tuple[Doubles, Doubles]:
        """Unscaled weights can also be made smaller, which leaves an adder room."""
        best = self._largest
        start = self._largest if self._weighting.weight_scale != "tensor" else best * 0 + best.max()
        upwards = [_STEP] * (self._weighting.weight_scale == "none")
        for factor in (_STEP**-0.75, *upwards):
            for steps in range(1, _MOST_STEPS):
                limit = start * factor**steps
                tried, before = self._errors(input_range, limit), errors.sum()
                own = tried < _WORTHWHILE * errors
                better = own if self._clips_by_filter else tried.sum() < _WORTHWHILE * before
                best, errors = np.where(better, limit, best), np.where(better, tried, errors)
                if errors.sum() >= _WORTHWHILE * before:
                    break
        return best, errors

    def _products(self, inputs: Reals, input_range: float | None, limit: Doubles) -> Reals:
        """The outputs less the bias, in the float network's units."""
        problem = self._problem
        bound = along_first(limit, problem.weights.ndim)
        weights, unit = np.clip(self._weights, -bound, bound), np.ones(len(limit))
        if self._weighting.weight_scale == "none":
            weights, unit = weights / bound, limit
        if self._weighting.has_unscaled_inputs and input_range is not None:
            inputs, unit, input_range = inputs / np.float32(input_range), unit * input_range, None
        bias = problem.bias / unit * self._weighting.streams_bias
        layer = self._runner.bind(
            problem.name,
            prod(inputs.shape[: problem.lead]),
            weights.astype(np.float32),
            bias.astype(np.float32),
            input_range,
        )
        outputs: Reals = layer.run(inputs)["output"]
        return self._affine(outputs, unit, -bias * unit)

    def _affine(self, values: Reals, gain: Doubles, offset: Doubles) -> Reals:
        """In place."""
        axes = values.ndim - self._problem.lead
        if np.any(gain != 1):
            values *= along_first(gain, axes).astype(np.float32)
        if np.any(offset):
            values += along_first(offset, axes).astype(np.float32)
        return values

    def _by_filter(self, values: Reals, part: slice) -> Doubles:
        """As (rows, filters), of that part of the samples."""
        if self._problem.durations is None:
            return self._rows(values)
        return np.concatenate(self._by_sample(values, self._problem.durations[part]))

    def _by_sample(self, values: Reals, durations: NDArray[np.int64]) -> list[Doubles]:
        return [self._rows(own[None, :steps]) for own, steps in zip(values, durations, strict=True)]

    def _sample_means(self, rows: Doubles, values: Reals) -> Doubles:
        """The ``rows`` are all those of the ``values``."""
        if self._problem.durations is None:
            return doubles(rows.reshape(len(values), -1, rows.shape[1]).mean(1))
        return np.stack([own.mean(0) for own in self._by_sample(values, self._problem.durations)])

    def _rows(self, values: Reals) -> Doubles:
        """Neurons add up their inputs, so steps are judged a few together."""
        values = np.moveaxis(values, self._problem.lead, -1)
        if self._problem.lead == 2:
            together = min(_STEPS_ADDED_UP, values.shape[1])
            whole = values[:, : values.shape[1] // together * together]
            values = whole.reshape(len(values), -1, together, *values.shape[2:]).mean(2)
        return values.astype(np.float64).reshape(-1, values.shape[-1])

    def _moments(self, products: Doubles, targets: Doubles) -> Callable[[int, int], Doubles]:
        """Of what a bias cannot mend."""
        both = [products, targets]
        means = [each.mean(0) for each in both]
        centres: list[Any] = means if self._problem.corrects_bias else [0, self._problem.bias]

        def moment(a: int, b: int) -> Doubles:
            plain = np.einsum("rf,rf->f", both[a], both[b]) / len(products)
            about = plain - means[a] * centres[b] - centres[a] * means[b] + centres[a] * centres[b]
            return doubles(about)

        return moment

    def _gain(self, own: Doubles, wanted: Doubles) -> Doubles:
        """It restores the spread. Least squares would shrink the signal in every layer."""
        if not self._corrects_gain:
            return np.ones(len(own))
        importance = self._problem.importance
        if not self._is_by_filter:
            own, wanted = (np.full(len(own), each @ importance) for each in (own, wanted))
        usable = (own > 1e-4 * wanted) & (wanted > 1e-4 * own)
        return doubles(np.sqrt(np.where(usable, wanted, 1) / np.where(usable, own, 1)))

    def _errors(self, input_range: float | None, limit: Doubles) -> Doubles:
        products = self._by_filter(
            self._products(self._trial_inputs, input_range, limit), self._trial
        )
        moment = self._moments(products, self._trial_targets)
        own, wanted, shared = moment(0, 0), moment(1, 1), moment(0, 1)
        gain = self._gain(own, wanted)
        # Outputs that never move would otherwise seem better than faint ones.
        spread = np.maximum(gain**2 * own, wanted * self._corrects_gain)
        return doubles((spread - 2 * gain * shared + wanted) * self._problem.importance)

    def _corrected(
        self, input_range: float | None, limit: Doubles
    ) -> tuple[Doubles, Doubles, Reals]:
        """The gain, the bias, and the outputs with them."""
        problem = self._problem
        outputs = self._products(problem.inputs, input_range, limit)
        products, targets = self._by_filter(outputs, _ALL), self._by_filter(problem.targets, _ALL)
        moment = self._moments(products, targets)
        gain, bias = self._gain(moment(0, 0), moment(1, 1)), problem.bias
        if problem.corrects_bias:
            own, wanted = (
                self._sample_means(products, outputs),
                self._sample_means(targets, problem.targets),
            )
            bias = bias + _trusted_mean(wanted - gain * own - bias)
        return gain, bias, self._affine(outputs, gain, bias)


def _trusted_mean(errors: Doubles) -> Doubles:
    """Over the samples, shrunk by the share of it that their scatter explains (James and Stein)."""
    mean = errors.mean(0)
    chance = errors.var(0).sum() / max(len(errors) - 1, 1)
    return doubles(mean * max(1 - chance / (mean @ mean), 0)) if mean.any() else doubles(mean)
