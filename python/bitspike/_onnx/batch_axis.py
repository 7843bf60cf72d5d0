"""Values whose batch is not alone on the first axis, as between the products of attention.

An operator is shown what it would see of a batch of one, and must leave the batch's axis alone.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .builder import Builder
from .node import Flow, Node, Parts, Shape, Value

Operator = Callable[[Node, Builder], Value | list[Flow]]

_BROADCASTING = ("Add", "Div", "Mul", "Pow", "PRelu", "Sub", "Where", "LayerNormalization")


class Place(NamedTuple):
    """The batch is a factor of this axis, in which so many entries come before it."""

    axis: int = 0
    outer: int = 1


def spread(flow: Flow) -> tuple[Flow, Place]:
    """A flow whose sample is a whole batch of one."""
    axis = flow.batch_axis
    shape = flow.shape if flow.stacked else (*flow.shape[:axis], 1, *flow.shape[axis:])
    bare = replace(flow, shape=shape, stacked=False, turned="", batch_axis=0, outer=1)
    return bare, Place(axis, flow.outer)


def placed(builder: Builder, flow: Flow, place: Place, name: str) -> Flow:
    """The way back. A batch of one can be said to be anywhere."""
    axis, outer = Place() if builder.batches == (1,) else place
    if not flow.shape:
        raise ValueError("it must keep the batch as the first axis")
    if flow.shape[axis] > 1:
        return replace(flow, stacked=True, batch_axis=axis, outer=outer, name=name)
    shape = flow.shape[:axis] + flow.shape[axis + 1 :]
    return replace(flow, shape=shape, name=flow.name or name).with_batch_at(axis, name)


def whole_shape(flow: Flow, batch: int) -> Shape:
    bare, place = spread(flow)
    return tuple(size * batch if at == place.axis else size for at, size in enumerate(bare.shape))


def reshaped(builder: Builder, flow: Flow, shapes: Sequence[Shape], name: str) -> Flow:
    """To these shapes of a whole batch, of which there is one for each of its sizes."""
    bare, (axis, outer) = spread(flow)
    before, first = math.prod(bare.shape[:axis]) * outer, shapes[0]
    if builder.batches == (1,):
        before = 1
    for at, size in enumerate(first):
        outer, rest = divmod(before, math.prod(first[:at]))
        if rest or size % (outer * builder.batches[0]):
            continue
        own = size // builder.batches[0]
        if list(shapes) == [(*first[:at], own * n, *first[at + 1 :]) for n in builder.batches]:
            shape = (*first[:at], own, *first[at + 1 :])
            result = placed(builder, replace(bare, shape=shape), Place(at, outer), name)
            return result if result.shape == flow.shape else replace(result, name=name)
    raise ValueError("it must keep the batch as the first axis, or whole within another")


def common_place(builder: Builder, flows: Sequence[tuple[Flow, Place]]) -> Place:
    if builder.batches == (1,):
        return Place()
    if len({(len(flow.shape), flow.shape[place.axis], place) for flow, place in flows}) > 1:
        raise ValueError("its operands have the batch in different places, which would mix samples")
    return flows[0][1]


def anywhere(operator: Operator) -> Operator:
    """Lets it work wherever the batch is. It must ask ``Node.sample_axes`` for any axes."""

    def convert(node: Node, builder: Builder) -> Value | list[Flow]:
        flows = {at: each for at, each in enumerate(node.inputs) if isinstance(each, Flow)}
        moved = [flow.turned or flow.name for flow in flows.values() if flow.stacked or flow.turned]
        if not moved:
            return operator(node, builder)
        bare = {at: spread(flow) for at, flow in flows.items()}
        place = common_place(builder, list(bare.values()))
        rank = max(len(flow.shape) for flow, _ in bare.values())
        node.inputs = [bare[at][0] if at in bare else each for at, each in enumerate(node.inputs)]
        node.used_axes = []
        if node.operator in _BROADCASTING:
            _require_shared_constants(node, builder, rank, place)
        result = operator(node, builder)
        used = node.used_axes
        takes_later = node.operator == "LayerNormalization" or (
            node.operator.endswith("Softmax") and node.opset < 13
        )
        if builder.batches != (1,) and place.axis in (
            range(used[0], rank) if takes_later else used
        ):
            raise ValueError("it must not work along the batch axis")

        def back(flow: Flow) -> Flow:
            """The axes that it worked along may have gone, or become several."""
            gained = (len(flow.shape) - rank) // max(len(used), 1)
            axis = place.axis + gained * sum(each < place.axis for each in used)
            return placed(builder, flow, Place(axis, place.outer), moved[0])

        if isinstance(result, Parts):
            return Parts(tuple(map(back, result.flows)))
        assert isinstance(result, Flow | list)
        return back(result) if isinstance(result, Flow) else list(map(back, result))

    return convert


def _require_shared_constants(node: Node, builder: Builder, rank: int, place: Place) -> None:
    for value in node.inputs:
        if not isinstance(value, np.ndarray):
            continue
        sizes = (1,) * (rank - value.ndim) + value.shape
        if len(sizes) > rank or (builder.batches != (1,) and sizes[place.axis] > 1):
            raise ValueError(f"its constant of shape {value.shape} reaches along the batch axis")
