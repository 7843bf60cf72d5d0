"""The operators that may act on what the network computes. Any may act on constants."""

from .._layers.basic import ReluLayer
from .._layers.float_layers import ErfLayer, HardSwishLayer, SigmoidLayer, SqrtLayer, TanhLayer
from . import (
    activations,
    arithmetic,
    indexing,
    masks,
    norms,
    pools,
    products,
    resize,
    shapes,
    weighted,
)
from .batch_axis import Operator, anywhere

OPERATORS: dict[str, Operator] = {
    "Abs": activations.absolute,
    "Add": masks.add,
    "AveragePool": pools.average_pool,
    "BatchNormalization": activations.batch_norm,
    "Cast": activations.cast,
    "Celu": activations.celu,
    "Clip": activations.clip,
    "Concat": shapes.concat,
    "Conv": weighted.conv,
    "DepthToSpace": shapes.depth_to_space,
    "Div": arithmetic.arithmetic,
    "Dropout": activations.dropout,
    "Einsum": products.einsum,
    "Elu": activations.elu,
    "Erf": activations.plain(ErfLayer),
    "Expand": indexing.expand,
    "Flatten": shapes.flatten,
    "Gather": indexing.gather,
    "GatherND": indexing.gather_nd,
    "Gelu": activations.gelu,
    "Gemm": weighted.gemm,
    "GlobalAveragePool": pools.global_pool,
    "GlobalMaxPool": pools.global_pool,
    "GroupNormalization": norms.group_norm,
    "HardSigmoid": activations.hard_sigmoid,
    "HardSwish": activations.plain(HardSwishLayer),
    "Identity": activations.identity,
    "InstanceNormalization": norms.instance_norm,
    "LayerNormalization": norms.layer_norm,
    "LeakyRelu": activations.leaky_relu,
    "LogSoftmax": activations.softmax,
    "MatMul": products.matmul,
    "MaxPool": pools.max_pool,
    "Mul": arithmetic.arithmetic,
    "Neg": arithmetic.negative,
    "Pad": shapes.pad,
    "Pow": arithmetic.arithmetic,
    "PRelu": arithmetic.arithmetic,
    "Reciprocal": arithmetic.reciprocal,
    "ReduceL2": pools.reduce,
    "ReduceMax": pools.reduce,
    "ReduceMean": pools.reduce,
    "ReduceSum": pools.reduce,
    "Relu": activations.plain(ReluLayer),
    "Reshape": shapes.reshape,
    "Resize": resize.resize,
    "Selu": activations.selu,
    "SequenceAt": indexing.sequence_at,
    "Shape": shapes.shape,
    "Sigmoid": activations.plain(SigmoidLayer),
    "Slice": indexing.slice_,
    "Softmax": activations.softmax,
    "SpaceToDepth": shapes.space_to_depth,
    "Split": indexing.split,
    "SplitToSequence": indexing.split_to_sequence,
    "Sqrt": activations.plain(SqrtLayer),
    "Squeeze": shapes.squeeze,
    "Sub": arithmetic.arithmetic,
    "Tanh": activations.plain(TanhLayer),
    "Tile": indexing.tile,
    "Transpose": shapes.transpose,
    "Unsqueeze": shapes.unsqueeze,
    "Upsample": resize.resize,
    "Where": masks.where,
}

# These also work between the products of attention, where the batch is not alone on the first axis.
_ANYWHERE = """
    Abs Add BatchNormalization Cast Celu Clip Concat Div Dropout Elu Erf Gelu HardSigmoid HardSwish
    Identity LayerNormalization LeakyRelu LogSoftmax Mul Neg Pow PRelu Reciprocal ReduceL2 ReduceMax
    ReduceMean ReduceSum Relu Selu Sigmoid Slice Softmax Split SplitToSequence Sqrt Sub Tanh Tile
    Where
"""
OPERATORS |= {name: anywhere(OPERATORS[name]) for name in _ANYWHERE.split()}
