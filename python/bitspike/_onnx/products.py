"""Products of two computed values, and those with a constant in the place of one."""

import math
from dataclasses import replace

import numpy as np

from .._layers.basic import ConvLayer
from .._layers.matmul import MatMulLayer
from . import weighted
from .batch_axis import Place, common_place, of_one_sample, placed, spread, whole_shape
from .builder import Builder
from .constants import for_batch, require_size
from .node import Flow, Node, PerBatch, Shape
from .windows import slide

_MIXES = "it would multiply or add different samples of a batch"


def matmul(node: Node, builder: Builder) -> Flow:
    if not all(isinstance(value, Flow) for value in node.inputs):
        return _with_constant(node, builder)
    operands = _operands(node)
    place = common_place(builder, operands)
    first, second = (flow for flow, _ in operands)
    rank = max(len(first.shape), len(second.shape))
    if builder.batches != (1,) and place.axis >= rank - 2:
        raise ValueError(_MIXES)
    if min(len(first.shape), len(second.shape)) < 2 or first.shape[-1] != second.shape[-2]:
        raise ValueError(f"it cannot multiply {first.shape} by {second.shape}, in a batch of one")
    front = np.broadcast_shapes(first.shape[:-2], second.shape[:-2])
    result = _multiplied(
        node, builder, *(_spread_over(node, builder, f, front) for f in (first, second))
    )
    return placed(builder, result, place, node.name)


def einsum(node: Node, builder: Builder) -> Flow:
    equation = node.attribute("equation").replace(" ", "")
    given, arrow, wanted = equation.partition("->")
    terms = [*given.split(","), wanted]
    if (
        len(node.inputs) != 2
        or len(terms) != 3
        or not (arrow and wanted)
        or not all(term.isalpha() and len(set(term)) == len(term) for term in terms)
        or any(equation.count(letter) < 2 for term in terms for letter in term)
    ):
        raise ValueError(
            f"it must be a matrix product of two computed values that names all axes: {equation}"
        )
    operands, sizes = _operands(node), dict[str, int]()
    for term, (flow, _) in zip(terms, operands, strict=False):
        own = [sizes.setdefault(*pair) for pair in zip(term, flow.shape, strict=False)]
        if len(term) != len(flow.shape) or tuple(own) != flow.shape:
            raise ValueError(f"its operands' shapes do not fit {equation}")
    left, right = terms[:2]
    front = [letter for letter in wanted if letter in left and letter in right]
    rows = [letter for letter in wanted if letter not in right]
    columns = [letter for letter in wanted if letter not in left]
    depth = [letter for letter in left if letter not in wanted]
    batches = {(term[at.axis], at.outer) for term, (_, at) in zip(terms, operands, strict=False)}
    (batch, outer), *others = batches
    if builder.batches != (1,) and (others or batch not in front):
        raise ValueError(_MIXES)

    def arranged(side: int, down: list[str], across: list[str]) -> Flow:
        axes = [terms[side].index(letter) for letter in front + down + across]
        shape = [math.prod(sizes[letter] for letter in each) for each in (*front, down, across)]
        flow = builder.transposed(operands[side][0], axes, node.name_before)
        return flow.reshaped(tuple(shape), node.name_before)

    order = front + rows + columns
    result = _multiplied(node, builder, arranged(0, rows, depth), arranged(1, depth, columns))
    result = result.reshaped(tuple(sizes[letter] for letter in order), node.name_after)
    result = builder.transposed(result, [order.index(letter) for letter in wanted], node.name_after)
    return placed(builder, result, Place(wanted.find(batch), outer), node.name)


def _with_constant(node: Node, builder: Builder) -> Flow:
    """Learnt queries are a matrix for each head, and so the weights of a convolution in groups."""
    side = 0 if isinstance(node.inputs[0], Flow) else 1
    whole, given = node.flow(side, stacked=True, turned=True), node.inputs[1 - side]
    constant = given if isinstance(given, PerBatch) else node.constant(1 - side)
    rank, own_rank = len(whole_shape(whole, 1)), for_batch(constant, 0).ndim
    if rank < 3 or own_rank < 3 - side:
        return weighted.matmul(node, builder)
    flow, place = spread(whole)
    if builder.batches != (1,) and place.axis >= rank - 2:
        raise ValueError(_MIXES)
    matrices = of_one_sample(builder, constant, flow, place)

    def turned(flow: Flow, name: str) -> Flow:
        return builder.transposed(flow, [*range(rank - 2), rank - 1, rank - 2], name)

    # As (..., rows, inputs) and (..., outputs, inputs).
    flow = turned(flow, node.name_before) if side else flow
    matrices = matrices if side else matrices.swapaxes(-1, -2)
    (rows, depth), (outputs, inputs) = flow.shape[-2:], matrices.shape[-2:]
    if depth != inputs:
        raise ValueError(f"its weights take {inputs} inputs, not {depth}")
    if matrices.size == outputs * inputs:
        result = weighted.product(node, builder, flow, matrices.reshape(outputs, inputs), None)
    else:
        front = np.broadcast_shapes(flow.shape[:-2], matrices.shape[:-2])
        require_size((*front, outputs, inputs))
        weights = np.broadcast_to(matrices, (*front, outputs, inputs)).reshape(-1, inputs, 1, 1)
        image = turned(_spread_over(node, builder, flow, front), node.name_before)
        image = image.reshaped((math.prod(front) * inputs, rows), node.name_before)
        result = slide(node, builder, ConvLayer(weights, groups=math.prod(front)), image)
        result = turned(result.reshaped((*front, outputs, rows), node.name_after), node.name_after)
    return placed(builder, turned(result, node.name_after) if side else result, place, node.name)


def _operands(node: Node) -> list[tuple[Flow, Place]]:
    return [spread(node.flow(side, stacked=True, turned=True)) for side in (0, 1)]


def _spread_over(node: Node, builder: Builder, flow: Flow, front: Shape) -> Flow:
    """With its matrices repeated along the axes that it lacks."""
    require_size((*front, *flow.shape[-2:]))
    flow = flow.reshaped((1,) * (len(front) + 2 - len(flow.shape)) + flow.shape, node.name_before)
    for axis, size in enumerate(front):
        if size != flow.shape[axis]:
            flow = builder.gathered(node.name_before, flow, axis, np.zeros(size, np.int32))
    return flow


def _multiplied(node: Node, builder: Builder, first: Flow, second: Flow) -> Flow:
    front = tuple(size for size in first.shape[:-2] if size > 1)
    # Three axes would be held as an image's are, and no matrix would lie in one piece.
    front = (1, *front) if len(front) == 1 else front
    held = [
        builder.plain(
            replace(flow, shape=(*front, *flow.shape[-2:]), name=flow.name or node.name_before)
        )
        for flow in (first, second)
    ]
    result = builder.add(node.name, MatMulLayer(), *held)
    return result.reshaped((*first.shape[:-1], second.shape[-1]), node.name_after)
