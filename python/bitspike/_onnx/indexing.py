"""Operators that pick entries of a sample by constants. Each axis takes one ``GatherLayer``."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from .batch_axis import anywhere, placed, spread, whole_shape
from .builder import Builder
from .constants import for_batch, require_size
from .node import Array, Flow, Node, Parts, PerBatch, Value, axes_among, integers_of

_LEAST_OPEN_END = 2**31 - 1  # exporters write "to the end" as the largest int32 or int64


def slice_(node: Node, builder: Builder) -> Flow:
    flow, starts, ends = node.flow(), node.integers("starts", 1), node.integers("ends", 2)
    axes = node.integers("axes", 3, range(len(starts)))
    steps = node.integers("steps", 4, [1] * len(starts))
    if len({len(starts), len(ends), len(axes), len(steps)}) > 1 or 0 in steps:
        raise ValueError("it needs a start, an end and a step other than 0 for each of its axes")
    # A slice that takes everything leaves the batch alone, on whichever axis that is.
    has_batch_first = node.used_axes is None
    batch = builder.batches[0] if len(builder.batches) == 1 else _LEAST_OPEN_END
    found = axes_among(axes, len(flow.shape) + has_batch_first)
    for axis, start, end, step in zip(found, starts, ends, steps, strict=True):
        size = batch if has_batch_first and axis == 0 else _LEAST_OPEN_END
        if range(size)[max(start, -size) : end : step] == range(size):
            continue
        [own] = node.sample_axes([axis])
        size = flow.shape[own]
        flow = builder.gathered(
            node.name, flow, own, np.array(range(size)[max(start, -size) : end : step])
        )
    return flow


def split(node: Node, builder: Builder) -> list[Flow]:
    [axis] = node.sample_axes([node.attribute("axis", 0)])
    node.require("num_outputs", node.outputs)
    size = node.flow().shape[axis]
    sizes = node.integers("split", 1) or _pieces(size, -(-size // node.outputs))
    if len(sizes) != node.outputs:
        raise ValueError(f"it has {node.outputs} outputs for parts of {sizes}")
    return _parts(node, builder, axis, sizes)


def split_to_sequence(node: Node, builder: Builder) -> Parts:
    [axis] = node.sample_axes([node.attribute("axis", 0)])
    given, shape = node.constant(1, 1), node.flow().shape
    sizes = integers_of("split", given)
    if given.ndim == 0 and sizes[0] > 0:
        sizes = _pieces(shape[axis], sizes[0])
    parts = _parts(node, builder, axis, sizes)
    if not node.attribute("keepdims", 1) and not node.has(1):
        parts = [part.reshaped(shape[:axis] + shape[axis + 1 :], node.name) for part in parts]
    # A part can be taken more than once.
    builder.shared.update(part.source for part in parts)
    return Parts(tuple(parts))


def sequence_at(node: Node, builder: Builder) -> Flow:
    parts, places = node.inputs[0], integers_of("position", node.constant(1))
    if not isinstance(parts, Parts):
        raise ValueError("its sequence must come from SplitToSequence")
    if len(places) != 1 or not -len(parts.flows) <= places[0] < len(parts.flows):
        raise ValueError(f"position must be one of its {len(parts.flows)} parts, not {places}")
    return parts.flows[places[0]]


def gather(node: Node, builder: Builder) -> Value | list[Flow]:
    flow = node.flow(stacked=True, turned=True)
    if len(flow.shape) == 1 and flow.stacked and flow.outer == 1:
        return _from_flat_batch(node, builder)
    return anywhere(_gather_along)(node, builder)


def _gather_along(node: Node, builder: Builder) -> Flow:
    [axis] = node.sample_axes([node.attribute("axis", 0)])
    flow = node.flow()
    return _taken(node, builder, flow, axis, _entries(node.constant(1), flow.shape[axis]))


def gather_nd(node: Node, builder: Builder) -> Flow:
    """PyTorch indexes with tensors by this, between transposes that put the batch behind."""
    node.require("batch_dims", 0)
    flow, indices = node.flow(turned=True), np.atleast_1d(node.constant(1))
    count = indices.shape[-1]
    if not 0 < count <= flow.batch_axis:
        raise ValueError("it must not work along the batch axis")
    sizes = flow.shape[:count]
    each = [_entries(indices[..., axis], size) for axis, size in enumerate(sizes)]
    rows = flow.reshaped((math.prod(sizes), *flow.shape[count:]), node.name_before)
    result = _taken(node, builder, rows, 0, np.asarray(np.ravel_multi_index(each, sizes)))
    return result.with_batch_at(flow.batch_axis - count + indices.ndim - 1, flow.turned)


def expand(node: Node, builder: Builder) -> Flow:
    whole_flow, target = node.flow(stacked=True, turned=True), node.sizes(1)
    flow, place = spread(whole_flow)
    shapes = set()
    for case, batch in enumerate(builder.batches):
        given = integers_of("shape", for_batch(target, case))
        old = whole_shape(whole_flow, batch)
        whole = np.broadcast_shapes(old, tuple(given))
        if len(whole) != len(old) or whole[place.axis] != old[place.axis]:
            raise ValueError("it must keep the batch as the first axis")
        shapes.add((*whole[: place.axis], flow.shape[place.axis], *whole[place.axis + 1 :]))
    if len(shapes) > 1:
        raise ValueError("the shape of a sample must not depend on the batch size")
    [shape] = shapes
    require_size(shape)
    flow, skipped = (flow, 0) if whole_flow.stacked or whole_flow.turned else (whole_flow, 1)
    for axis, size in enumerate(shape[skipped:]):
        if size != flow.shape[axis]:
            flow = builder.gathered(node.name, flow, axis, np.zeros(size, np.int32))
    return flow if skipped else placed(builder, flow, place, whole_flow.turned or whole_flow.name)


def tile(node: Node, builder: Builder) -> Flow:
    flow, repeats = node.flow(), node.integers("repeats", 1)
    rank = len(flow.shape) + (node.used_axes is None)
    if len(repeats) != rank or min(repeats) < 1:
        raise ValueError(f"repeats must be {rank} numbers of at least 1, not {repeats}")
    for axis, count in enumerate(repeats):
        if count > 1:
            [own] = node.sample_axes([axis])
            require_size((count, *flow.shape))
            flow = builder.gathered(
                node.name, flow, own, np.tile(np.arange(flow.shape[own]), count)
            )
    return flow


def _from_flat_batch(node: Node, builder: Builder) -> Flow:
    """PyTorch's ``as_strided``, which follows a global pool of channels-last images."""
    flow = replace(node.flow(stacked=True), stacked=False)
    [size], rows = flow.shape, []
    axes_among([node.attribute("axis", 0)], 1)
    for case, batch in enumerate(builder.batches):
        given = node.inputs[1]
        indices = for_batch(given, case) if isinstance(given, PerBatch) else node.constant(1)
        if indices.shape[:1] != (batch,):
            raise ValueError("it must keep the batch as the first axis")
        rows += [row - sample * size for sample, row in enumerate(_entries(indices, batch * size))]
    if not all(np.array_equal(rows[0], row) for row in rows) or np.any(rows[0] >= size):
        raise ValueError("it must not work along the batch axis")
    return _taken(node, builder, flow, 0, np.asarray(rows[0]))


def _pieces(size: int, each: int) -> list[int]:
    """The last may be smaller."""
    return [min(each, size - first) for first in range(0, size, each)]


def _parts(node: Node, builder: Builder, axis: int, sizes: list[int]) -> list[Flow]:
    flow = node.flow()
    if sum(sizes) != flow.shape[axis] or min(sizes) < 1:
        raise ValueError(f"parts of {sizes} must each have some of {flow.shape[axis]} entries")
    return [
        builder.gathered(f"{node.name}/{index}", flow, axis, np.arange(first, end))
        for index, (first, end) in enumerate(pairwise(np.cumsum([0, *sizes])))
    ]


def _entries(indices: Array, size: int) -> Array:
    """Counted from 0, where ``indices`` may count from the end."""
    if indices.dtype.kind not in "iu":
        raise ValueError(f"indices must be integers, not {indices.dtype}")
    if (outside := indices[(indices < -size) | (indices >= size)]).size:
        raise ValueError(f"an axis of {size} entries has no entry {outside[0]}")
    return np.asarray(indices.astype(np.int64) % size)


def _taken(node: Node, builder: Builder, flow: Flow, axis: int, entries: Array) -> Flow:
    shape = (*flow.shape[:axis], *entries.shape, *flow.shape[axis + 1 :])
    result = builder.gathered(node.name, flow, axis, entries.ravel())
    return result.reshaped(shape, node.name_after)
