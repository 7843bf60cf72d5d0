"""Values whose batch is not alone on the first axis, as between the products of attention.

An operator is shown what it would see of a batch of one, and must leave the batch's axis alone.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .builder import Builder
from .constants import are_alike, for_batch, merged
from .node import Array, Flow, Node, Parts, PerBatch, Shape, Value

Operator = Callable[[Node, Builder], Value | list[Flow]]

# Their constants have the axes of their flows.
_ALIGNED = ("Add", "Concat", "Div", "LayerNormalization", "Mul", "Pow", "PRelu", "Sub", "Where")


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
        if not flows or (not moved and node.operator == "Concat"):
            return operator(node, builder)
        bare = {at: spread(flow) for at, flow in flows.items()}
        widest = max(bare.values(), key=lambda each: len(each[0].shape))
        if node.operator in _ALIGNED:
            node.inputs = [
                of_one_sample(builder, each, *widest)
                if isinstance(each, PerBatch) or (moved and isinstance(each, np.ndarray))
                else each
                for each in node.inputs
            ]
        if not moved:
            return operator(node, builder)
        place = common_place(builder, list(bare.values()))
        rank = len(widest[0].shape)
        node.inputs = [bare[at][0] if at in bare else each for at, each in enumerate(node.inputs)]
        node.used_axes = []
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


def of_one_sample(builder: Builder, constant: Array | PerBatch, flow: Flow, place: Place) -> Array:
    """What a constant beside a ``spread`` flow is to each sample, for which it may be repeated."""
    rank, (axis, outer) = len(flow.shape), place
    found = []
    for case, batch in enumerate(builder.batches):
        whole = for_batch(constant, case)
        sizes = (1,) * (rank - whole.ndim) + whole.shape
        misfit = ValueError(f"its constant of shape {whole.shape} differs along the batch axis")
        if len(sizes) > rank:
            raise ValueError(f"its constant of shape {whole.shape} has more than {rank} axes")
        if batch == 1 or sizes[axis] == 1:
            found.append(whole)
            continue
        if sizes[axis] != flow.shape[axis] * batch:
            raise misfit
        samples = whole.reshape(math.prod(sizes[:axis]) * outer, batch, -1)
        if not are_alike(samples.swapaxes(0, 1)):
            raise misfit
        found.append(samples[:, 0].reshape(*sizes[:axis], flow.shape[axis], *sizes[axis + 1 :]))
    if isinstance(result := merged(found), PerBatch):
        raise ValueError("its constant depends on the batch size")
    return result
