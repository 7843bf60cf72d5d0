"""The operators that may act on what the network computes. Any may act on constants."""

from collections.abc import Callable

from . import elementwise, pools, shapes, weighted
from .builder import Builder
from .node import Node
from .values import Value

OPERATORS: dict[str, Callable[[Node, Builder], Value]] = {
    "Add": elementwise.add,
    "AveragePool": pools.average_pool,
    "Cast": elementwise.cast,
    "Conv": weighted.conv,
    "Dropout": elementwise.dropout,
    "Flatten": shapes.flatten,
    "Gemm": weighted.gemm,
    "GlobalAveragePool": pools.global_pool,
    "GlobalMaxPool": pools.global_pool,
    "Identity": elementwise.identity,
    "MatMul": weighted.matmul,
    "MaxPool": pools.max_pool,
    "Relu": elementwise.relu,
    "Reshape": shapes.reshape,
    "Shape": shapes.shape,
}
