"""Operators that rearrange a sample."""

import math
from collections.abc import Callable

import numpy as np

from .._layers import FlattenLayer
from .builder import Builder
from .constants import for_batch, merged
from .node import Node, axis_among
from .values import Flow, Shape, Value


def shape(node: Node, builder: Builder) -> Value:
    part = slice(node.attribute("start"), node.attribute("end"))
    return merged([np.array([n, *node.flow().shape], np.int64)[part] for n in builder.batches])


def flatten(node: Node, builder: Builder) -> Flow:
    rank, axis = len(node.flow().shape) + 1, node.attribute("axis", 1)
    split = rank if axis == rank else axis_among(axis, rank)
    return _resized(node, builder, lambda old, _: (math.prod(old[:split]), math.prod(old[split:])))


def reshape(node: Node, builder: Builder) -> Flow:
    target, keep_zeros = node.inputs[1], node.attribute("allowzero", 0)
    if target is None or isinstance(target, Flow):
        raise ValueError("its shape must not depend on the values of the network's input")

    def resolve(old: Shape, case: int) -> Shape:
        given = [int(size) for size in for_batch(target, case).flat]
        copied = () if keep_zeros else old
        sizes = [copied[i] if n == 0 and i < len(copied) else n for i, n in enumerate(given)]
        if sizes.count(-1) == 1 and 0 not in sizes:
            sizes[sizes.index(-1)] = math.prod(old) // -math.prod(sizes)
        if math.prod(sizes) != math.prod(old) or min(sizes, default=1) < 1:
            raise ValueError(f"shape {given} does not fit a batch of samples of {old[1:]}")
        return tuple(sizes)

    return _resized(node, builder, resolve)


def _resized(node: Node, builder: Builder, rule: Callable[[Shape, int], Shape]) -> Flow:
    """``rule`` maps the shape of a whole batch, and which of the batch sizes it has, to another."""
    flow = node.flow()
    shapes = [rule((batch, *flow.shape), case) for case, batch in enumerate(builder.batches)]
    sample = shapes[0][1:]
    if shapes != [(batch, *sample) for batch in builder.batches]:
        raise ValueError("it must keep the batch as the first axis")
    if sample == flow.shape:
        return flow
    if len(sample) != 1:
        raise ValueError(f"it must flatten each sample, not give it shape {sample}")
    return builder.add(node.name, FlattenLayer(), flow)
