"""Operators that treat each element alone."""

import onnx

from .._layers import ReluLayer
from .builder import Builder
from .node import Node
from .values import Flow
from .weighted import fold_bias, per_sample


def identity(node: Node, builder: Builder) -> Flow:
    return node.flow()


def cast(node: Node, builder: Builder) -> Flow:
    if node.attribute("to") != onnx.TensorProto.FLOAT:
        raise ValueError("it must cast to float32")
    node.attribute("saturate")  # concerns only 8-bit floats
    return node.flow()


def dropout(node: Node, builder: Builder) -> Flow:
    if node.constant(2, False).any():
        raise ValueError("it is in training mode; export the model in evaluation mode")
    for only_in_training in ("ratio", "seed"):
        node.attribute(only_in_training)
    return node.flow()


def relu(node: Node, builder: Builder) -> Flow:
    return builder.add(node.name, ReluLayer(), node.flow())


def add(node: Node, builder: Builder) -> Flow:
    first, second = node.inputs
    if isinstance(first, Flow) and isinstance(second, Flow):
        if first.shape != second.shape or set(first.sources) & set(second.sources):
            raise ValueError("its terms must be different values of one shape")
        return Flow(first.sources + second.sources, first.shape)
    side = 0 if isinstance(first, Flow) else 1
    flow = node.flow(side)
    if not fold_bias(builder, flow, per_sample(node.constant(1 - side), flow.shape)):
        raise ValueError("its constant must be the bias of a convolution or a matrix product")
    return flow
