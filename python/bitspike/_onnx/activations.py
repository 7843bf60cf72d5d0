"""Operators that map one value to another of its shape."""

import math
from collections.abc import Callable

import numpy as np
import onnx

from .._layers.basic import Layer
from .._layers.float_layers import (
    BatchNormLayer,
    ClipLayer,
    ElementwiseLayer,
    EluLayer,
    GeluLayer,
    HardSigmoidLayer,
    LeakyReluLayer,
    SoftmaxLayer,
)
from .builder import Builder
from .node import Flow, Node


def identity(node: Node, builder: Builder) -> Flow:
    return node.flow()


def cast(node: Node, builder: Builder) -> Flow:
    if node.attribute("to") != onnx.TensorProto.FLOAT:
        raise ValueError("it must cast to float32")
    for only_for_8_bits in ("saturate", "round_mode"):
        node.attribute(only_for_8_bits)
    return node.flow()


def dropout(node: Node, builder: Builder) -> Flow:
    _refuse_training(bool(node.constant(2, False).any()))
    for only_in_training in ("ratio", "seed"):
        node.attribute(only_in_training)
    return node.flow()


def plain(kind: type[Layer]) -> Callable[[Node, Builder], Flow]:
    """For an operator without attributes."""
    return lambda node, builder: _each(node, builder, kind())


def leaky_relu(node: Node, builder: Builder) -> Flow:
    return _each(node, builder, LeakyReluLayer(node.attribute("alpha", 0.01)))


def absolute(node: Node, builder: Builder) -> Flow:
    return _each(node, builder, LeakyReluLayer(-1))


def hard_sigmoid(node: Node, builder: Builder) -> Flow:
    layer = HardSigmoidLayer(node.attribute("alpha", 0.2), node.attribute("beta", 0.5))
    return _each(node, builder, layer)


def elu(node: Node, builder: Builder) -> Flow:
    return _each(node, builder, EluLayer(node.attribute("alpha", 1.0)))


def selu(node: Node, builder: Builder) -> Flow:
    layer = EluLayer(node.attribute("alpha", 1.6732632), node.attribute("gamma", 1.050701))
    return _each(node, builder, layer)


def celu(node: Node, builder: Builder) -> Flow:
    flow, alpha = node.flow(), node.attribute("alpha", 1.0)
    if not alpha > 0:
        raise ValueError(f"alpha must be positive, not {alpha}")
    if alpha != 1:
        flow = flow.over(builder.add(node.name_before, ElementwiseLayer("divide", alpha), flow))
    return flow.over(builder.add(node.name, EluLayer(scale=alpha), flow))


def gelu(node: Node, builder: Builder) -> Flow:
    by_tanh = node.choice("approximate", ("none", "tanh")) == "tanh"
    return _each(node, builder, GeluLayer(approximate=by_tanh))


def clip(node: Node, builder: Builder) -> Flow:
    limits = np.finfo(np.float32)
    low, high = node.number("min", 1, float(limits.min)), node.number("max", 2, float(limits.max))
    return _each(node, builder, ClipLayer(min(low, high), high))


def softmax(node: Node, builder: Builder) -> Flow:
    flow, merges_later_axes = node.flow(), node.opset < 13
    [axis] = node.sample_axes([node.attribute("axis", 1 if merges_later_axes else -1)])
    shape = flow.shape
    if merges_later_axes:
        flow = flow.reshaped((*shape[:axis], math.prod(shape[axis:])), node.name_before)
    flow, [held_axis] = builder.with_axes(flow, [axis])
    layer = SoftmaxLayer(held_axis, log=node.operator == "LogSoftmax")
    return flow.over(builder.add(node.name, layer, flow)).reshaped(shape, node.name_after)


def batch_norm(node: Node, builder: Builder) -> Flow:
    _refuse_training(node.attribute("training_mode", 0) or node.outputs > 1)
    node.require("spatial", 1)
    node.attribute("momentum")  # concerns only training
    scale, bias, mean, variance = map(node.constant, range(1, 5))
    layer = BatchNormLayer(mean, variance, scale, bias, epsilon=node.attribute("epsilon", 1e-5))
    [channels], axes = node.sample_axes([1]), list(range(len(node.flow().shape)))
    axes[0], axes[channels] = channels, 0
    flow = builder.transposed(node.flow(), axes, node.name_before) if channels else node.flow()
    if not flow.groups or flow.groups[0] != (0,):
        flow = builder.plain(flow)
    flow = flow.over(builder.add(node.name, layer, flow))
    return builder.transposed(flow, axes, node.name_after) if channels else flow


def _each(node: Node, builder: Builder, layer: Layer) -> Flow:
    return node.flow().over(builder.add(node.name, layer, node.flow()))


def _refuse_training(training: bool) -> None:
    if training:
        raise ValueError("it is in training mode; export the model in evaluation mode")
