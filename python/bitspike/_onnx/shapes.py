"""Operators that rearrange a sample."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._layers.float_layers import ConcatLayer, PadLayer
from .builder import Builder
from .constants import for_batch, merged
from .node import Flow, Node, Shape, Value, axes_among, integers_of


def shape(node: Node, builder: Builder) -> Value:
    part = slice(node.attribute("start"), node.attribute("end"))
    flow = node.flow(stacked=True)
    return merged([np.array(_whole(flow, batch), np.int64)[part] for batch in builder.batches])


def flatten(node: Node, builder: Builder) -> Flow:
    rank, axis = len(node.flow().shape) + 1, node.attribute("axis", 1)
    split = rank if axis == rank else axes_among([axis], rank)[0]
    return _resized(node, builder, lambda old, _: (math.prod(old[:split]), math.prod(old[split:])))


def reshape(node: Node, builder: Builder) -> Flow:
    target, keep_zeros = node.inputs[1], node.attribute("allowzero", 0)
    if target is None or isinstance(target, Flow):
        raise ValueError("its shape must not depend on the values of the network's input")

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
    flow = node.flow(turned=True)
    rank = len(flow.shape) + 1
    axes = axes_among(node.attribute("perm", range(rank)[::-1]), rank)
    if rank == 2 and axes == [1, 0]:
        return replace(flow, turned="" if flow.turned else node.name)
    if len(axes) != rank or axes[0] != 0:
        raise ValueError(f"perm must name {rank} axes and keep the batch first, not {axes}")
    return builder.transposed(node.flow(), [axis - 1 for axis in axes[1:]], node.name)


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
    first, *others = (node.flow(index) for index in range(len(node.inputs)))
    [axis] = node.sample_axes([node.attribute("axis")])
    shapes = [flow.shape for flow in (first, *others)]
    if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise ValueError(f"samples of {shapes} must differ only along the axis that joins them")
    first, [held_axis] = builder.with_axes(first, [axis])
    operands = [builder.held_like(first, other)[1] for other in others]
    return first.over(builder.add(node.name, ConcatLayer(held_axis), first, *operands))


def _whole(flow: Flow, batch: int) -> Shape:
    return (batch * flow.shape[0], *flow.shape[1:]) if flow.stacked else (batch, *flow.shape)


def _resized(node: Node, builder: Builder, rule: Callable[[Shape, int], Shape]) -> Flow:
    """``rule`` maps the shape of a whole batch, and which of the batch sizes it has, to another."""
    flow = node.flow(stacked=True)
    shapes = [rule(_whole(flow, batch), case) for case, batch in enumerate(builder.batches)]
    rows, rest = math.prod(shapes[0][:1]) // builder.batches[0], shapes[0][1:]
    if shapes != [(batch * rows, *rest) for batch in builder.batches]:
        raise ValueError("it must keep the batch as the first axis")
    # TensorFlow stacks the rows of all samples for a matrix product, and parts them after it.
    if rows > 1:
        return replace(flow, shape=(rows, *rest), stacked=True, name=node.name)
    return replace(flow, stacked=False).reshaped(rest, node.name)
