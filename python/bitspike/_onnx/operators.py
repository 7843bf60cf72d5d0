"""The operators that may act on what the network computes. Any may act on constants."""

from collections.abc import Callable

from .._layers.basic import ReluLayer
from .._layers.float_layers import SigmoidLayer, TanhLayer
from . import activations, arithmetic, pools, shapes, weighted
from .builder import Builder
from .node import Node, Value

OPERATORS: dict[str, Callable[[Node, Builder], Value]] = {
    "Add": arithmetic.arithmetic,
    "AveragePool": pools.average_pool,
    "BatchNormalization": activations.batch_norm,
    "Cast": activations.cast,
    "Clip": activations.clip,
    "Concat": shapes.concat,
    "Conv": weighted.conv,
    "Div": arithmetic.arithmetic,
    "Dropout": activations.dropout,
    "Flatten": shapes.flatten,
    "Gemm": weighted.gemm,
    "GlobalAveragePool": pools.global_pool,
    "GlobalMaxPool": pools.global_pool,
    "Identity": activations.identity,
    "LeakyRelu": activations.leaky_relu,
    "LogSoftmax": activations.softmax,
    "MatMul": weighted.matmul,
    "MaxPool": pools.max_pool,
    "Mul": arithmetic.arithmetic,
    "Pad": shapes.pad,
    "ReduceMax": pools.reduce,
    "ReduceMean": pools.reduce,
    "Relu": activations.plain(ReluLayer),
    "Reshape": shapes.reshape,
    "Shape": shapes.shape,
    "Sigmoid": activations.plain(SigmoidLayer),
    "Softmax": activations.softmax,
    "Squeeze": shapes.squeeze,
    "Sub": arithmetic.arithmetic,
    "Tanh": activations.plain(TanhLayer),
    "Transpose": shapes.transpose,
    "Unsqueeze": shapes.unsqueeze,
}
