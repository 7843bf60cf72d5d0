"""Channels share one input range, so a faint one gets few levels. Scaling it up where it is made,
and its weights down where it is read, leaves the function as it was."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .._layers.basic import FlattenLayer
from .._layers.float_layers import (
    BatchNormLayer,
    ElementwiseLayer,
    GatherLayer,
    GeluLayer,
    LeakyReluLayer,
    MeanLayer,
    ReshapeLayer,
)
from .._layers.traits import is_weighted
from .._run.layer_runner import Reals, Weighting
from .draft import Doubles, Draft, along_first, doubles, is_gain, works_by_channel

_LARGEST_FACTOR = 16


@dataclass
class Channels:
    """Values whose channels can only be scaled together, since they are added or passed on."""

    makers: list[str] = field(default_factory=list)
    readers: list[str] = field(default_factory=list)
    offsets: list[str] = field(default_factory=list)
    """The layers that add a constant to them, as behind a layer norm."""
    is_fixed: bool = False


def _keeps_channels(draft: Draft, name: str) -> bool:
    """Whether scaling a channel of all its inputs scales that of its output alike."""
    layer, shapes = draft.layers[name], {draft.shapes[at] for at in draft.sources[name]}
    if isinstance(layer, ElementwiseLayer):
        return layer.operation in ("add", "subtract") and shapes == {draft.shapes[name]}
    if isinstance(layer, ReshapeLayer):
        return {shape[0] for shape in shapes} == {draft.shapes[name][0]}
    if isinstance(layer, GatherLayer):
        return layer.axis % len(draft.shapes[name]) > 0
    if isinstance(layer, MeanLayer):
        return all(axis % len(draft.shapes[name]) > 0 for axis in np.ravel(layer.axes))
    return works_by_channel(layer) or isinstance(layer, LeakyReluLayer | FlattenLayer)


def scalable_channels(
    draft: Draft, weightings: dict[str, Weighting], held: set[str]
) -> list[Channels]:
    """Those that a quantised layer reads. The inputs of the layers in ``held`` stay as they are."""
    leader = {name: name for name in draft.shapes}

    def group_of(name: str) -> str:
        while leader[name] != name:
            name = leader[name] = leader[leader[name]]
        return name

    for name, sources in draft.sources.items():
        for other in [*sources[1:], *[name] * _keeps_channels(draft, name)]:
            leader[group_of(other)] = group_of(sources[0])
    groups = {group_of(name): Channels() for name in draft.shapes}
    groups[group_of("input")].is_fixed = groups[group_of(draft.output)].is_fixed = True
    # A gain costs little behind a GELU, which is in float anyway. But no stream can pass one.
    designs = [each.design for each in weightings.values()]
    counts = not any(getattr(own, "streaming", 0) or getattr(own, "blocks", 0) for own in designs)
    for name, layer in draft.layers.items():
        if _keeps_channels(draft, name):
            if getattr(layer, "constant", None) is not None:
                groups[group_of(name)].offsets.append(name)
            continue
        made, read = groups[group_of(name)], groups[group_of(draft.sources[name][0])]
        made.makers.append(name)
        read.readers.append(name)
        is_linear = is_weighted(layer) or isinstance(layer, BatchNormLayer)
        made.is_fixed |= not (
            is_linear or is_gain(layer) or (counts and isinstance(layer, GeluLayer))
        )
        read.is_fixed |= not is_linear or name in held
    return [
        group
        for group in groups.values()
        if not group.is_fixed
        and len({draft.shapes[name][0] for name in group.makers + group.offsets}) == 1
        and any(name in weightings and weightings[name].is_quantised for name in group.readers)
        and all(name in weightings for name in group.readers)
    ]


def channel_sizes(inputs: Reals, lead: int) -> Doubles:
    """The mean fourth power of each entry of the first axis. Like a range, it follows the tail."""
    squares = np.square(inputs, dtype=np.float64)
    others = tuple(axis for axis in range(inputs.ndim) if axis != lead)
    return doubles(np.square(squares, out=squares).mean(others))


def _by_group(weights: Doubles, groups: int) -> Doubles:
    """As (groups, filters of one, its channels, taps)."""
    return weights.reshape(groups, len(weights) // groups, weights.shape[1], -1)


def _weight_sizes(layer: object) -> Doubles:
    """The same of the weights that meet each channel, over their filter's scale."""
    weights = _by_group(doubles(getattr(layer, "weights", None)), getattr(layer, "groups", 1))
    largest = np.abs(weights).max((2, 3), keepdims=True)
    return doubles(((weights / np.where(largest > 0, largest, 1)) ** 4).mean((1, 3)).ravel())


def equalise(draft: Draft, group: Channels, input_sizes: dict[str, Doubles], share: float) -> None:
    """A ``share`` of 1 makes the inputs even, and one of 0 the weights."""
    channels = draft.shapes[group.makers[0]][0]

    def pooled(sizes: list[Doubles]) -> Doubles:
        each = [own.reshape(channels, -1).mean(1) for own in sizes]
        total = sum(own / own.mean() for own in each if own.any()) + np.zeros(channels)
        return doubles(np.maximum(total / len(each), _LARGEST_FACTOR**-4) ** 0.25)

    inputs = pooled([input_sizes[name] for name in group.readers])
    weights = pooled([_weight_sizes(draft.layers[name]) for name in group.readers])
    factor = weights ** (1 - share) / inputs**share
    factor /= np.median(factor)
    for name in group.makers:
        if isinstance(draft.layers[name], GeluLayer):
            draft.add_gain_after(name, factor)
        else:
            draft.scale_output(name, factor)
    for name in group.offsets:
        by_channel = along_first(factor, len(draft.shapes[name]))
        draft.change(name, constant=draft.layers[name].constant * by_channel)
    for name in group.readers:
        _expect_scaled_inputs(draft, name, factor)


def gains_for_ranges(draft: Draft, name: str, ranges: Sequence[float]) -> str:
    """Returns a new gain, behind which the layer's largest range does what all of them did."""
    factor = max(ranges) / doubles(ranges)
    _expect_scaled_inputs(draft, name, factor)
    return draft.add_gain_before(name, along_first(factor, len(draft.shapes[name])))


def _expect_scaled_inputs(draft: Draft, name: str, factor: Doubles) -> None:
    layer = draft.layers[name]
    held = _by_group(layer.weights, getattr(layer, "groups", 1))
    each = np.repeat(factor, len(held) * held.shape[2] // len(factor)).reshape(len(held), 1, -1, 1)
    draft.change(name, weights=(held / each).reshape(layer.weights.shape))
