"""The network under construction."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._layers.basic import FlattenLayer, Layer, native_layer
from .._layers.float_layers import GatherLayer, ResampleLayer, ReshapeLayer, TransposeLayer
from .._network import Network
from .constants import require_size
from .node import Array, Flow, Shape

_MAX_NAME_LETTERS = 240  # of at most four bytes each, which leaves room for a suffix


class Builder:
    def __init__(self, input_shape: Shape, batches: tuple[int, ...]) -> None:
        self.input = Flow.of("input", input_shape)
        self.batches = batches  # the model's fixed batch size, or stand-ins for a symbolic one
        self.layers: dict[str, Layer] = {}
        self.sources: dict[str, list[str]] = {}
        self.shared: set[str] = set()  # layers with several readers, which nothing can fold into
        self.scalings: dict[str, Array] = {}  # layers that only multiply each channel, by this
        self._made: dict[tuple[str, type[Layer], Shape], Flow] = {}

    def add(self, name: str, layer: Layer, *operands: Flow) -> Flow:
        """Adds a layer that works on what the operands hold, whatever their views."""
        shape = tuple(native_layer(layer).output_shape([operand.held for operand in operands]))
        name = self._unique(name)
        self.layers[name] = layer
        self.sources[name] = [operand.source for operand in operands]
        return Flow.of(name, shape)

    def plain(self, flow: Flow) -> Flow:
        """The flow, held as it is seen."""
        result, shape = flow, flow.shape or (1,)
        long_axes = [axis for axis in flow.order if flow.held[axis] > 1]
        if long_axes != sorted(long_axes):
            order = flow.order
            if [size for size in shape if size > 1] == [flow.held[at] for at in long_axes] and len(
                shape
            ) == len(order):
                # With the axes of size 1 in their places, it needs no reshape.
                long, short = iter(long_axes), (at for at in flow.order if flow.held[at] == 1)
                order = tuple(next(long if size > 1 else short) for size in shape)
            result = self._once(flow.name, TransposeLayer(order), order, result)
        if result.held != shape:
            layer = ReshapeLayer(shape) if len(shape) > 1 else FlattenLayer()
            result = self._once(flow.name, layer, shape, result)
        return replace(Flow.of(result.source, shape), shape=flow.shape, name=flow.name)

    def transposed(self, flow: Flow, axes: Sequence[int], name: str) -> Flow:
        if flow.groups is None:
            # Three axes would be held as an image's are, which moves every element.
            held = (1, *flow.shape) if len(flow.shape) == 3 else flow.shape
            parted = replace(
                self.plain(replace(flow, shape=held, name=flow.name or name)), shape=flow.shape
            )
            return self.transposed(parted, axes, name)
        order = flow.completed([held for axis in axes for held in flow.groups[axis]])
        shape = tuple(flow.shape[axis] for axis in axes)
        return (
            flow
            if shape == flow.shape and order == flow.order
            else replace(flow, order=order, shape=shape, name=name)
        )

    def with_axes(self, flow: Flow, axes: Sequence[int]) -> tuple[Flow, list[int]]:
        """The flow with each of these axes held as one axis, and which those are."""
        if len(flow.held) == 3 and flow.groups and any(flow.groups[at] == (1, 2) for at in axes):
            # Pixels that have become tokens stay where they lie, as one row.
            row = (flow.held[0], 1, flow.held[1] * flow.held[2])
            merged = self._once(flow.name, ReshapeLayer(row), row, flow)
            flow = replace(flow, source=merged.source, held=row)
        if flow.groups is None or any(len(flow.groups[axis]) != 1 for axis in axes):
            return self.with_axes(self.plain(flow), axes)
        return flow, [flow.groups[axis][0] for axis in axes]

    def with_operand(self, flow: Flow, operand: Shape) -> tuple[Flow, Shape, Shape]:
        """The flow held so that an operand has a ``way_back``, and that way."""
        way = flow.way_back(operand)
        return (flow, *way) if way else self.with_operand(self.plain(flow), operand)

    def with_constant(self, flow: Flow, constant: Array) -> tuple[Flow, Array]:
        """Both, with their axes held in the same places."""
        flow, sizes, axes = self.with_operand(flow, constant.shape)
        return flow, constant.reshape(sizes).transpose(axes)

    def gathered(self, name: str, flow: Flow, axis: int, entries: Array) -> Flow:
        if not entries.size:
            raise ValueError("it leaves nothing of a sample")
        if np.array_equal(entries, np.arange(flow.shape[axis])):
            return flow
        require_size((*flow.shape[:axis], entries.size, *flow.shape[axis + 1 :]))
        flow, [held_axis] = self.with_axes(flow, [axis])
        return flow.over(self.add(name, GatherLayer(entries, held_axis), flow))

    def resampled(self, name: str, flow: Flow, axis: int, taps: Array, weights: Array) -> Flow:
        flow, [held_axis] = self.with_axes(flow, [axis])
        return flow.over(self.add(name, ResampleLayer(taps, weights, held_axis), flow))

    def held_like(self, flow: Flow, operand: Flow) -> tuple[Flow, Flow]:
        """Both, with their axes held in the same places."""
        flow, sizes, axes = self.with_operand(flow, operand.shape)
        name = operand.name or flow.name
        return flow, self.plain(self.transposed(operand.reshaped(sizes, name), axes, name))

    def network(self, output: Flow) -> Network:
        output = self.plain(output)
        if output.source == "input":
            output = self.add("output", ReshapeLayer(output.held), output)
        # A layer may have been wanted only for its shape.
        needed = {output.source}
        for name in reversed(self.layers):
            if name in needed:
                needed.update(self.sources[name])
        layers = {name: layer for name, layer in self.layers.items() if name in needed}
        edges = [(source, name) for name in layers for source in self.sources[name]]
        return Network(layers, self.input.held, edges=edges)

    def _once(self, name: str, layer: Layer, argument: Shape, source: Flow) -> Flow:
        key = (source.source, type(layer), argument)
        if key not in self._made:
            self._made[key] = self.add(name or f"{source.source}/out", layer, source)
        return self._made[key]

    def _unique(self, wanted: str) -> str:
        stem = "".join(c if c.isprintable() else "_" for c in wanted[:_MAX_NAME_LETTERS])
        name, count = stem, 1
        while name == "input" or name in self.layers:
            count += 1
            name = f"{stem}_{count}"
        return name
