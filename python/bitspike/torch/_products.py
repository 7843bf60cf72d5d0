"""The derivatives of a layer's plain sum of products. A dense layer is a convolution of one tap."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Products:
    stride: tuple[int, int] = (1, 1)
    dilation: tuple[int, int] = (1, 1)
    pads: tuple[int, int, int, int] = (0, 0, 0, 0)
    groups: int = 1

    @staticmethod
    def of(layer: Any) -> "Products":
        if layer.weights.ndim == 2:
            return Products()
        return Products(layer.stride, layer.dilation, layer.pads, layer.groups)

    def padded(self, inputs: Tensor) -> Tensor:
        top, left, bottom, right = self.pads
        return functional.pad(inputs, (left, right, top, bottom)) if any(self.pads) else inputs

    def sums(self, inputs: Tensor, weights: Tensor) -> Tensor:
        if weights.ndim == 2:
            return inputs @ weights.T
        inputs, pads = self._evenly_padded(inputs)
        return functional.conv2d(
            inputs, weights, None, self.stride, pads, self.dilation, self.groups
        )

    def _evenly_padded(self, inputs: Tensor) -> tuple[Tensor, tuple[int, int]]:
        """And the pads that are left to the convolution."""
        if self.pads[:2] == self.pads[2:]:
            return inputs, self.pads[:2]
        return self.padded(inputs), (0, 0)

    def windows(self, inputs: Tensor, kernel: tuple[int, ...]) -> Tensor:
        """As (samples, groups, products in their adder's order, pixels)."""
        if not kernel:
            return inputs[:, None, :, None]
        taps = functional.unfold(self.padded(inputs), kernel, self.dilation, 0, self.stride)
        taps = taps.reshape(len(inputs), self.groups, -1, *kernel, taps.shape[-1])
        return taps.permute(0, 1, 4, 3, 2, 5).flatten(2, 4)

    def filters(self, weights: Tensor) -> Tensor:
        """As (groups, filters, products in the same order)."""
        ordered = weights.permute(0, 3, 2, 1) if weights.ndim == 4 else weights
        return ordered.reshape(self.groups, len(weights) // self.groups, -1)

    def gradients(
        self, of_sums: Tensor, inputs: Tensor, weights: Tensor, wants_inputs: bool
    ) -> tuple[Tensor | None, Tensor]:
        if weights.ndim == 2:
            return of_sums @ weights if wants_inputs else None, of_sums.T @ inputs
        top, left = self.pads[:2]
        held, pads = self._evenly_padded(inputs)
        of_inputs, of_weights, _ = torch.ops.aten.convolution_backward(
            of_sums,
            held,
            weights,
            None,
            self.stride,
            pads,
            self.dilation,
            False,
            (0, 0),
            self.groups,
            (wants_inputs, True, False),
        )
        if wants_inputs and held is not inputs:
            height, width = inputs.shape[2:]
            of_inputs = of_inputs[:, :, top : top + height, left : left + width]
        return of_inputs if wants_inputs else None, of_weights
