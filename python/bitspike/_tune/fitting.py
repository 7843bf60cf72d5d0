"""Each layer's search in turn, and how its outcome goes into the network."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._layers.basic import native_layer
from .._layers.float_layers import BatchNormLayer, ClipLayer, LeakyReluLayer
from .._layers.traits import is_product
from .._run.layer_runner import LayerRunner, Reals, Weighting, weightings
from .._run.simulator import Simulator
from .._run.step_axis import own_steps
from .draft import Doubles, Draft, along_first, doubles, is_gain, norm_gain, works_by_channel
from .outliers import within_reach
from .products import best_ranges
from .refitting import refitted, sampled_rows
from .search import Fit, Problem, Search
from .walk import Walk


@dataclass(frozen=True)
class Fitted:
    draft: Draft
    ranges: dict[str, Any]
    changes: list[str] = field(default_factory=list)
    clipped: dict[str, NDArray[np.bool_]] = field(default_factory=dict)
    """By layer, the filters whose weights were."""


def fitted(
    simulator: Simulator,
    reference: Walk,
    walk: Callable[[LayerRunner], Walk],
    held_ranges: Collection[str],
    held_biases: Collection[str],
    for_training: bool,
    report: Callable[[], None],
) -> Fitted:
    """A layer is given what those before it make of the samples, and so mends their errors too.

    ``for_training``, no levels are chosen, and the layers that are added do not depend on the
    samples, so that a checkpoint fits any conversion of the same network.
    """
    network, places = simulator.network, weightings(simulator)
    layers, own = network.layers, walk(LayerRunner(simulator))
    result = Fitted(Draft(network), dict(simulator.ranges))
    for name, layer in layers.items():
        targets = reference.run(name)
        if is_product(layer) and name in result.ranges and name not in held_ranges:
            operands, before = own.take(name), result.ranges[name]
            both = best_ranges(own.runner, reference.runner, name, operands, before)
            own.put(
                name, own.runner.bind(name, own.rows, input_range=both).run(*operands)["output"]
            )
            result.ranges[name] = both
            moved = "moved the ranges from {:.3g} and {:.3g} to {:.3g} and {:.3g}"
            result.changes.extend([f"{name}: {moved.format(*before, *both)}"] * (both != before))
            continue
        if name not in places or not (place := places[name]).is_quantised:
            own.run(name)
            continue
        first, *others = own.take(name)
        inputs, lead = sum(others, first), 1 + network.has_state
        # The errors of spikes are all rare and large.
        if not network.has_state:
            unfitted = reference.runner.bind(name, own.rows).run(inputs)["output"]
            targets = within_reach(targets, unfitted)
        weights, bias = doubles(getattr(layer, "weights", None)), doubles(getattr(layer, "bias", 0))
        after = np.ones(len(bias)) if place.norm is None else norm_gain(layers[place.norm])
        folded = np.where(after == 0, 1, after) if place.folds else np.ones(len(bias))
        by_output = along_first(folded, targets.ndim - lead).astype(np.float32)
        corrects_bias = not place.streams_bias and (
            name not in held_biases or place.norm is not None
        )
        data = own_steps(inputs, own.durations)
        windows, sums = sampled_rows(layer, data, own_steps(targets, own.durations), lead)
        sums = sums - bias.astype(np.float32).reshape(len(sums), 1, -1)
        better = refitted(
            weights.reshape(len(sums), sums.shape[-1], -1), windows, sums, corrects_bias
        )
        if better is not None:
            weights = better.reshape(weights.shape)
        weights, bias = weights * along_first(folded, weights.ndim), bias * folded
        if place.is_unipolar:
            weights = weights.clip(min=0)
        start = _first_divisor(data) if place.has_unscaled_inputs else simulator.ranges.get(name)
        problem = Problem(
            name,
            place,
            weights,
            bias,
            inputs,
            targets * by_output if place.folds else targets,
            reference.runner.bind(name, own.rows, weights, bias),
            (after / folded) ** 2,
            None if place.takes_spikes else start,
            not place.takes_spikes and name not in held_ranges,
            corrects_bias,
            lead,
            own.durations,
            None if for_training else windows,
        )
        fit = Search(own.runner, problem).best()
        own.put(name, fit.outputs / by_output if place.folds else fit.outputs)
        said = ["refitted the weights to their noisy inputs"] * (better is not None)
        said += _apply(result, problem, fit, folded, places, for_training)
        result.changes.extend([f"{name}: {', '.join(said)}"] * bool(said))
        report()
    return result


def _first_divisor(inputs: Reals) -> float:
    """1 if the inputs suit an unscaled stream already."""
    largest = float(np.abs(inputs).max())
    return 1.0 if 0.5 <= largest <= 1 or largest == 0 else largest


def _apply(
    result: Fitted,
    problem: Problem,
    fit: Fit,
    folded: Doubles,
    places: dict[str, Weighting],
    adds_idle_gains: bool,
) -> list[str]:
    """Returns what it did."""
    draft, name, place = result.draft, problem.name, problem.weighting
    axes = problem.weights.ndim
    bound = along_first(fit.limit, axes)
    beyond = np.abs(problem.weights) > bound
    result.clipped[name] = np.count_nonzero(beyond.reshape(len(beyond), -1), 1) > 0
    said = [f"clipped {beyond.sum():,} of {beyond.size:,} weights"] * bool(beyond.any())

    # The layer gives its float outputs over `owed`, which something behind it must make up for.
    weights, owed = np.clip(problem.weights, -bound, bound), fit.gain
    if fit.levels is not None:
        weights = fit.levels
        said.append("chose the weights' levels together")
    if place.has_unscaled_inputs and (fit.input_range != 1 or adds_idle_gains):
        assert fit.input_range is not None
        said.append(f"divided the inputs by {fit.input_range:.3g}")
        said[-1] += f" in '{_divide_inputs(draft, name, fit.input_range, places)}'"
        owed = owed * fit.input_range
    elif place.has_range and fit.input_range != result.ranges[name]:
        assert fit.input_range is not None
        said.append(f"moved the range from {result.ranges[name]:.3g} to {fit.input_range:.3g}")
        result.ranges[name] = float(np.float32(fit.input_range))
    unit = np.ones(len(owed))
    if place.weight_scale == "none":
        weights, owed, unit = weights / bound, owed * fit.limit, 1 / fit.limit
    elif place.weight_scale == "channel" or (np.ptp(owed) == 0 and place.weight_scale == "tensor"):
        weights, owed, unit = weights * along_first(owed, axes), unit, owed
    draft.note_units(name, unit, 1 / owed)
    by_itself = place.weight_scale in ("channel", "tensor")
    may_owe = place.weight_scale == "none" or (place.has_unscaled_inputs and not by_itself)

    # Folding rounds, which must take no weight past what a stream holds.
    weights = weights / along_first(folded, axes) * (1 - 2**-21 * (place.folds and any(owed != 1)))
    bias = fit.bias / folded
    if place.norm is not None and not place.streams_bias:
        norm = draft.layers[place.norm]
        draft.change(place.norm, mean=norm.mean - (bias - problem.bias / folded))
        bias = problem.bias / folded
    if place.streams_bias and place.weight_scale == "none":
        bias = np.clip(bias, -owed, owed)
    draft.change(name, weights=weights, bias=bias / owed)
    if any(owed != 1) or (may_owe and adds_idle_gains):
        said.append(f"rescaled the weights, which '{_make_up(draft, name, place, owed)}' undoes")
    corrected = ["gain"] * any(fit.gain != 1) + ["bias"] * any(fit.bias != problem.bias)
    return said + [f"corrected the {' and the '.join(corrected)}"] * bool(corrected)


def _make_up(draft: Draft, name: str, place: Weighting, owed: Doubles) -> str:
    """Returns the layer that does."""
    if place.norm is not None and place.folds:
        draft.expect_scaled(place.norm, 1 / owed)
        draft.scale_output(place.norm, 1 / owed)
        return draft.add_gain_after(place.norm, owed)
    at = name
    while at != draft.output and len(draft.readers[at]) == 1:
        [at] = draft.readers[at]
        if len(draft.sources[at]) > 1:
            break
        if isinstance(draft.layers[at], BatchNormLayer):
            draft.expect_scaled(at, 1 / owed)
            return at
        if not works_by_channel(draft.layers[at]):
            break
    return draft.add_gain_after(name, owed)


def _divide_inputs(draft: Draft, name: str, divisor: float, places: dict[str, Weighting]) -> str:
    """As far back as the factor passes unchanged. Returns the layer that takes it up."""
    clips: list[str] = []
    at = name
    while len(draft.sources[at]) == 1:
        [at] = draft.sources[at]
        if at == "input" or at == draft.output or len(draft.readers[at]) > 1:
            break
        layer = draft.layers[at]
        if _takes_any_factor(draft, at, places):
            draft.scale_output(at, 1 / divisor)
            for clip in clips:
                bounds = draft.layers[clip]
                draft.change(clip, low=bounds.low / divisor, high=bounds.high / divisor)
            return at
        if isinstance(layer, ClipLayer):
            clips.append(at)
        elif native_layer(layer).effect == "other" and not isinstance(layer, LeakyReluLayer):
            break
    return draft.add_gain_before(name, 1 / divisor)


def _takes_any_factor(draft: Draft, name: str, places: dict[str, Weighting]) -> bool:
    """And keeps its levels."""
    layer = draft.layers[name]
    if isinstance(layer, BatchNormLayer):
        before = places.get(draft.sources[name][0])
        if before is None or not before.folds:
            return True
        name = draft.sources[name][0]
    return is_gain(layer) or (name in places and places[name].weight_scale in ("channel", "tensor"))
