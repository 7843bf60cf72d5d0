"""Constant masks, as attention has them, and PyTorch's guard against a row that is all masked."""

import numpy as np
import onnx

from .._design.designs import Float
from .._layers.float_layers import PadLayer, SoftmaxLayer
from .._layers.graph import sources_of
from .._network import Network
from .._run.simulator import Simulator
from .arithmetic import arithmetic
from .builder import Builder
from .constants import per_sample
from .node import Array, Flow, Node


def where(node: Node, builder: Builder) -> Flow:
    """Only as a constant mask, which puts one number in the place of some elements."""
    side = 1 if isinstance(node.inputs[1], Flow) else 2
    mask, flow = node.constant(0), node.flow(side)
    fill = node.number("what it fills in", 3 - side, 0.0)
    return _filled(node, builder, flow, per_sample(mask, flow.shape) == (side == 1), fill)


def add(node: Node, builder: Builder) -> Flow:
    """Where a constant is minus infinity, it is a mask."""
    for side, value in enumerate(node.inputs):
        if isinstance(value, np.ndarray) and np.isneginf(node.constant(side)).any():
            flow, kept = node.flow(1 - side), ~np.isneginf(value)
            if (rest := np.where(kept, value, 0)).any():
                node.inputs = [flow, rest]
                flow = arithmetic(node, builder)
            return _filled(node, builder, flow, per_sample(kept, flow.shape), -np.inf)
    return arithmetic(node, builder)


def _filled(node: Node, builder: Builder, flow: Flow, mask: Array, fill: float) -> Flow:
    kept = np.broadcast_to(mask, flow.shape)
    flat = builder.plain(flow.reshaped((kept.size,), node.name_before))
    padded = builder.add(f"{node.name}/fill", PadLayer(0, 1, value=fill), flat)
    entries = np.where(kept.ravel(), np.arange(kept.size), kept.size)
    return builder.gathered(node.name, padded, 0, entries).reshaped(flow.shape, node.name_after)


def without_guards(nodes: list[onnx.NodeProto]) -> tuple[list[onnx.NodeProto], bool]:
    """And whether there was any ``Where(IsNaN(shares), 0, shares)`` behind a softmax."""
    makers = {output: node for node in nodes for output in node.output}

    def is_guard(node: onnx.NodeProto) -> bool:
        if node.op_type != "Where" or len(node.input) != 3:
            return False
        test, shares = makers.get(node.input[0]), makers.get(node.input[2])
        return (
            test is not None
            and shares is not None
            and (test.op_type, shares.op_type) == ("IsNaN", "Softmax")
            and list(test.input) == node.input[2:]
        )

    kept = [
        onnx.helper.make_node("Identity", node.input[2:], node.output, node.name)
        if is_guard(node)
        else node
        for node in nodes
    ]
    return kept, any(map(is_guard, nodes))


def require_open_rows(network: Network) -> None:
    """Masks are constants, so any one sample shows what they leave together."""
    layers, sources = network.layers, sources_of(network)
    if not any(isinstance(own, PadLayer) and own.value == -np.inf for own in layers.values()):
        return
    axes = {name: own.axis for name, own in layers.items() if isinstance(own, SoftmaxLayer)}
    scores = {name: sources[name][0] for name in axes if sources[name] != ["input"]}
    sample = np.random.default_rng(0).random((1, *network.input_shape))
    simulator = Simulator(network, Float(), device="cpu")
    records = simulator.run(sample, record=sorted({*scores.values()}), progress=False).records
    for name, source in scores.items():
        if np.isneginf(np.asarray(records[source].output)[0]).all(axes[name]).any():
            raise ValueError(f"it masks a whole row before '{name}', whose softmax would be NaN")
