"""Operators that rearrange a sample."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from .._layers.float_layers import ConcatLayer, ElementwiseLayer, PadLayer
from .batch_axis import Place, placed, reshaped, spread, whole_shape
from .builder import Builder
from .constants import for_batch, merged
from .node import Array, Flow, Node, PerBatch, Shape, Value, axes_among, integers_of


def shape(node: Node, builder: Builder) -> Value:
    part = slice(node.attribute("start"), node.attribute("end"))
    flow = node.flow(stacked=True, turned=True)
    return merged([np.array(whole_shape(flow, batch), np.int64)[part] for batch in builder.batches])


def flatten(node: Node, builder: Builder) -> Flow:
    rank, axis = len(node.flow().shape) + 1, node.attribute("axis", 1)
    split = rank if axis == rank else axes_among([axis], rank)[0]
    return _resized(node, builder, lambda old, _: (math.prod(old[:split]), math.prod(old[split:])))


def reshape(node: Node, builder: Builder) -> Flow:
    target, keep_zeros = node.sizes(1), node.attribute("allowzero", 0)

    def resolve(old: Shape, case: int) -> Shape:
        given = integers_of("shape", for_batch(target, case))
        copied = () if keep_zeros else old
        sizes = [copied[i] if n == 0 and i < len(copied) else n for i, n in enumerate(given)]
        if sizes.count(-1) == 1 and 0 not in sizes:
            sizes[sizes.index(-1)] = math.prod(old) // -math.prod(sizes)
        if math.prod(sizes) != math.prod(old) or min(sizes, default=1) < 1:
            raise ValueError(f"shape {given} does not fit a batch of samples of {old[1:]}")
        return tuple(sizes)

    return _resized(node, builder, resolve)


def squeeze(node: Node, builder: Builder) -> Flow:
    given = node.integers("axes", 1)

    def resolve(old: Shape, _: int) -> Shape:
        axes = axes_among(given, len(old)) or [axis for axis, size in enumerate(old) if size == 1]
        if any(old[axis] != 1 for axis in axes):
            raise ValueError(f"axes {given} must have size 1, in a batch of samples of {old[1:]}")
        return tuple(size for axis, size in enumerate(old) if axis not in axes)

    return _resized(node, builder, resolve)


def unsqueeze(node: Node, builder: Builder) -> Flow:
    given = node.integers("axes", 1)

    def resolve(old: Shape, _: int) -> Shape:
        rank, sizes = len(old) + len(given), iter(old)
        axes = axes_among(given, rank)
        return tuple(1 if axis in axes else next(sizes) for axis in range(rank))

    return _resized(node, builder, resolve)


def transpose(node: Node, builder: Builder) -> Flow:
    flow = node.flow(stacked=True, turned=True)
    rank = len(whole_shape(flow, 1))
    axes = axes_among(node.attribute("perm", range(rank)[::-1]), rank)
    if len(axes) != rank:
        raise ValueError(f"perm must name {rank} axes, not {axes}")
    if flow.stacked:
        bare, (axis, outer) = spread(flow)
        result = builder.transposed(bare, axes, node.name)
        return placed(builder, result, Place(axes.index(axis), outer), node.name)
    own = [axis - (axis > flow.batch_axis) for axis in axes if axis != flow.batch_axis]
    result = builder.transposed(flow, own, node.name)
    return result.with_batch_at(axes.index(flow.batch_axis), flow.turned or node.name)


def depth_to_space(node: Node, builder: Builder) -> Flow:
    (channels, height, width), block = _image_and_block(node)
    if channels % block**2:
        raise ValueError(f"{channels} channels do not divide into blocks of {block} by {block}")
    channels //= block**2
    if node.choice("mode", ("DCR", "CRD")) == "DCR":
        parted, axes = (block, block, channels, height, width), (2, 3, 0, 4, 1)
    else:
        parted, axes = (channels, block, block, height, width), (0, 3, 1, 4, 2)
    flow = builder.transposed(node.flow().reshaped(parted, node.name_before), axes, node.name)
    return flow.reshaped((channels, height * block, width * block), node.name)


def space_to_depth(node: Node, builder: Builder) -> Flow:
    (channels, height, width), block = _image_and_block(node)
    if height % block or width % block:
        raise ValueError(f"{height} by {width} does not divide into blocks of {block} by {block}")
    parted = (channels, height // block, block, width // block, block)
    flow = node.flow().reshaped(parted, node.name_before)
    flow = builder.transposed(flow, (2, 4, 0, 1, 3), node.name)
    return flow.reshaped((channels * block**2, height // block, width // block), node.name)


def _image_and_block(node: Node) -> tuple[Shape, int]:
    shape, block = node.flow().shape, node.attribute("blocksize")
    if len(shape) != 3 or block < 1:
        raise ValueError(f"it needs images and a blocksize of at least 1, not {shape} and {block}")
    return shape, block


def pad(node: Node, builder: Builder) -> Flow:
    flow, pads = node.flow(), node.integers("pads", 1)
    axes = node.integers("axes", 3, range(len(flow.shape) + 1))
    if len(pads) != 2 * len(axes):
        raise ValueError(f"pads must be two numbers for each of {len(axes)} axes, not {pads}")
    padded = [i for i in range(len(axes)) if pads[i] or pads[len(axes) + i]]
    flow, held_axes = builder.with_axes(flow, node.sample_axes([axes[i] for i in padded]))
    amounts = np.zeros((2, len(flow.held)), np.int64)
    amounts[:, held_axes] = np.reshape(pads, (2, -1))[:, padded]
    mode, value = node.attribute("mode", "constant"), node.number("value", 2, 0.0)
    if not padded:
        return flow
    layer = PadLayer(amounts[0], amounts[1], mode=mode, value=value if mode == "constant" else 0)
    return flow.over(builder.add(node.name, layer, flow))


def concat(node: Node, builder: Builder) -> Flow:
    parts = [
        node.flow(index) if isinstance(value, Flow) else _rows_of(node, builder, index)
        for index, value in enumerate(node.inputs)
    ]
    places = [index for index, part in enumerate(parts) if isinstance(part, Flow)]
    [axis] = node.sample_axes([node.attribute("axis")], places[0])
    shapes = [part.shape for part in parts]
    if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise ValueError(f"samples of {shapes} must differ only along the axis that joins them")
    first, [held_axis] = builder.with_axes(node.flow(places[0]), [axis])
    operands = [first, *(builder.held_like(first, node.flow(index))[1] for index in places[1:])]
    if len(places) == len(parts):
        return first.over(builder.add(node.name, ConcatLayer(held_axis), *operands))

    # Constants are added to zeros, with which each computed operand is padded up to the next.
    sizes = [shape[axis] for shape in shapes]
    for which, (index, end) in enumerate(pairwise([*places, len(parts)])):
        amounts = np.zeros((2, len(first.held)), np.int64)
        amounts[:, held_axis] = 0 if which else sum(sizes[:index]), sum(sizes[index + 1 : end])
        if amounts.any():
            operands[which] = builder.add(f"{node.name}/room", PadLayer(*amounts), operands[which])
    if len(operands) > 1:
        operands = [builder.add(f"{node.name}/joined", ConcatLayer(held_axis), *operands)]
    whole = [np.zeros(part.shape, np.float32) if isinstance(part, Flow) else part for part in parts]
    flow, constant = builder.with_constant(first.over(operands[0]), np.concatenate(whole, axis))
    return flow.over(builder.add(node.name, ElementwiseLayer("add", constant), flow))


def _rows_of(node: Node, builder: Builder, index: int) -> Array:
    """The one row that a constant has for every sample of a batch."""
    if node.used_axes is not None:
        return node.constant(index)
    value = node.inputs[index]
    cases = value.arrays if isinstance(value, PerBatch) else [node.constant(index)]
    row = cases[0][:1].reshape(cases[0].shape[1:]) if cases[0].ndim and len(cases[0]) else None
    sizes = tuple(case.shape[:1] for case in cases)
    if row is None or sizes != tuple((batch,) for batch in builder.batches):
        raise ValueError(f"its input {index} must have a row for each sample of a batch")
    if not all(np.array_equal(row, other) for case in cases for other in case):
        raise ValueError(f"its input {index} differs from sample to sample")
    return row


def _resized(node: Node, builder: Builder, rule: Callable[[Shape, int], Shape]) -> Flow:
    """``rule`` maps the shape of a whole batch, and which of the batch sizes it has, to another."""
    flow = node.flow(stacked=True, turned=True)
    shapes = [rule(whole_shape(flow, batch), case) for case, batch in enumerate(builder.batches)]
    return reshaped(builder, flow, shapes, node.name)
