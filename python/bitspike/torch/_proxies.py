"""For each adder, the derivative of its mean output, at the point where the engine found it.

A proxy computes no outputs. How full an adder is shows in its own counts, which the engine gives.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import comb, prod

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import _core, adders
from .._design.designs import Design, Fixed, Stochastic
from ._passes import by_first_axis
from ._products import Products

_MOST_SLOPES = 1 << 16
Gradients = tuple[Tensor | None, Tensor]


@dataclass(frozen=True)
class Operands:
    """The values that a layer's levels stand for, with samples and steps as one axis."""

    inputs: Tensor
    weights: Tensor
    input_range: float
    scales: Tensor
    has_signed_inputs: bool
    rail_counts: Tensor | None
    resolved: _core.ResolvedLayer


@dataclass(frozen=True)
class Linear:
    """Float, exact sums and exact counting, whose mean is the plain sum of products."""

    products: Products

    def signals(self) -> list[str]:
        return []

    def gradients(self, of_outputs: Tensor, at: Operands, wants_inputs: bool) -> Gradients:
        return self.products.gradients(of_outputs, at.inputs, at.weights, wants_inputs)


@dataclass(frozen=True)
class Accumulator(Linear):
    """A sum that does not fit passes no gradient, whether it saturates or wraps."""

    bits: int

    def gradients(self, of_outputs: Tensor, at: Operands, wants_inputs: bool) -> Gradients:
        inputs, weights = at.resolved.inputs, at.resolved.weights
        assert inputs is not None and weights is not None
        most = at.scales * (at.input_range * 2 ** (self.bits - 1) / inputs.top / weights.one)
        sums = self.products.sums(at.inputs, at.weights)
        fits = sums.abs() < by_first_axis(most, sums.ndim - 1)
        return super().gradients(of_outputs * fits, at, wants_inputs)


@dataclass(frozen=True)
class Multiplexer(Linear):
    """A product counts as often as it is selected, which for most of a large layer's is never."""

    def gradients(self, of_outputs: Tensor, at: Operands, wants_inputs: bool) -> Gradients:
        channels, *kernel = at.weights.shape[1:]
        products, selected = channels * prod(kernel), at.resolved.selected
        shares = np.bincount(selected, minlength=products) * (products / len(selected))
        held = torch.from_numpy(shares.reshape(*kernel, channels)).movedim(-1, 0).to(at.weights)
        of_inputs, of_weights = self.products.gradients(
            of_outputs, at.inputs, at.weights * held, wants_inputs
        )
        return of_inputs, of_weights * held


@dataclass(frozen=True)
class Filling(Linear):
    """An adder that gives less for one more product the more it has, on each rail apart."""

    group: int
    """The products behind one gate, or 0 for an adder that counts exactly until it is full."""
    limit: int
    """The most ones of a gate in a cycle."""
    most: int
    """The most ones of the adder in all."""
    can_empty: bool = False

    def signals(self) -> list[str]:
        return ["rail_counts"]

    def _slopes(self, counts: Tensor, like: Tensor) -> Tensor:
        if self.group == 0:
            return ((counts < self.most) & (counts >= self.can_empty)).to(like.dtype)
        shift = (self.most // _MOST_SLOPES).bit_length()
        table = torch.from_numpy(_or_slopes(self.group, self.limit, self.most >> shift)).to(like)
        return table.index_select(0, counts.reshape(-1) >> shift if shift else counts.reshape(-1))

    def gradients(self, of_outputs: Tensor, at: Operands, wants_inputs: bool) -> Gradients:
        assert at.rail_counts is not None
        # All is channels-last here, where a filter's two rails lie side by side.
        counts, outer = at.rail_counts, of_outputs.movedim(1, -1)
        if counts.ndim == of_outputs.ndim:
            held = counts.movedim(1, -1)
            of_sums = (self._slopes(held, outer).reshape(held.shape) * outer).movedim(-1, 1)
            return super().gradients(of_sums, at, wants_inputs)
        held = counts.movedim(1, -2)
        slopes = self._slopes(held, outer).reshape(held.shape)
        for rail in (0, 1):
            slopes[..., rail] *= outer
        return self._by_rail(slopes.flatten(-2).movedim(-1, 1), at, wants_inputs)

    def _by_rail(self, of_rails: Tensor, at: Operands, wants_inputs: bool) -> Gradients:
        """A product goes to the rail of its sign. An operand of 0 takes the positive one's slope."""
        weights = at.weights
        signs = [weights.clamp(min=0), weights.clamp(max=0)]

        def of_one_sign(inputs: Tensor, first: int) -> Gradients:
            rails = torch.stack([signs[first], signs[1 - first]], 1).flatten(0, 1)
            of_inputs, of_both = self.products.gradients(of_rails, inputs, rails, wants_inputs)
            return of_inputs, torch.where(weights >= 0, of_both[first::2], of_both[1 - first :: 2])

        if not at.has_signed_inputs:
            return of_one_sign(at.inputs, 0)
        above, of_weights = of_one_sign(at.inputs.clamp(min=0), 0)
        below, more = of_one_sign(at.inputs.clamp(max=0), 1)
        of_inputs = torch.where(at.inputs >= 0, above, below) if wants_inputs else None
        return of_inputs, of_weights + more


@lru_cache(64)
def _or_slopes(group: int, limit: int, most: int) -> NDArray[np.float32]:
    """By count: the chance that a gate has room for one more, if its products are all alike.

    For a large group that is exp(-s) under OR, and P(Poisson(s) < n) under OR-n.
    """
    chance = -np.expm1(-(np.linspace(0, 1, 4097) ** 2) * (4 * limit + 16) / group)

    def exactly(ones: int, of: int) -> NDArray[np.float64]:
        return float(comb(of, ones)) * chance**ones * (1 - chance) ** (of - ones)

    empty = sum((limit - ones) * exactly(ones, group) for ones in range(limit))
    room = sum(exactly(ones, group - 1) for ones in range(limit))
    # A full count is read as one just short of that, so that it can still learn.
    filled = np.arange(most + 1) / (most + 0.5)
    return np.interp(filled, 1 - empty / limit, room).astype(np.float32)


@dataclass(frozen=True)
class Pairs(Linear):
    """The approximate counter, whose mean has the products of neighbouring products."""

    coding: str

    def gradients(self, of_outputs: Tensor, at: Operands, wants_inputs: bool) -> Gradients:
        with torch.enable_grad():
            inputs, weights = (each.detach().requires_grad_() for each in (at.inputs, at.weights))
            scales = torch.where(at.scales > 0, at.scales, 1)
            mean = self._mean(
                inputs / at.input_range, weights / by_first_axis(scales, weights.ndim)
            )
            outputs = (mean * (scales * at.input_range)[:, None]).reshape(of_outputs.shape)
            of_inputs, of_weights = torch.autograd.grad(outputs, (inputs, weights), of_outputs)
        return of_inputs, of_weights

    def _mean(self, inputs: Tensor, weights: Tensor) -> Tensor:
        """As (samples, filters, pixels), less a constant."""

        def rails(values: Tensor) -> list[Tensor]:
            if self.coding == "bipolar":
                return [(1 + values) / 2, (1 - values) / 2]
            above = values * (values >= 0)
            return [above] if self.coding == "unipolar" else [above, above - values]

        windows = [self.products.windows(each, weights.shape[2:]) for each in rails(inputs)]
        filters = [self.products.filters(each) for each in rails(weights)]
        ones = _paired_ones(windows, filters)
        if self.coding == "split-unipolar":
            ones = ones - _paired_ones(windows, filters[::-1])
        return ones.flatten(1, 2) * (2 if self.coding == "bipolar" else 1)


def _paired_ones(windows: list[Tensor], filters: list[Tensor]) -> Tensor:
    """A product is the sum over the rails of window times filter. AND gives ab, and OR a + b - ab."""
    place = torch.arange(filters[0].shape[-1], device=filters[0].device)
    paired = len(place) // 2 * 2
    alone = torch.where(place < paired, place // 2 % 2 * 2, 1)
    together = 2 - 4 * (place[: paired // 2] % 2)
    left, right = slice(0, paired, 2), slice(1, paired, 2)
    both = list(zip(windows, filters, strict=True))
    terms = [(w * alone) @ x for x, w in both] + [
        (w[..., left] * v[..., right] * together) @ (x[:, :, left] * y[:, :, right])
        for x, w in both
        for y, v in both
    ]
    return sum(terms[1:], terms[0])


def proxy_for(design: Design, products: Products, weight_shape: tuple[int, ...]) -> Linear:
    """The multiplier plays no part: each has the product for its mean."""
    if isinstance(design, Fixed) and design.accumulator_bits is not None:
        return Accumulator(products, design.accumulator_bits)
    if not isinstance(design, Stochastic):
        return Linear(products)
    adder = adders._adder(design.adder)
    if isinstance(adder, adders.Mux):
        return Multiplexer(products)
    if isinstance(adder, adders.Apc):
        return Pairs(products, design.coding)
    if isinstance(adder, adders.Counter):
        return Filling(products, 0, 1, design.length, design.coding == "bipolar")
    if isinstance(adder, adders.Exact) and adder.bits is not None:
        return Filling(products, 0, 1, 2**adder.bits - 1)
    if isinstance(adder, adders.Or):
        fan_in, columns = prod(weight_shape[1:]), prod(weight_shape[3:])
        group = min(fan_in // columns if adder.group == "column" else adder.group or fan_in, fan_in)
        if group > adder.n:
            most = fan_in // group * adder.n + min(fan_in % group, adder.n)
            return Filling(products, group, adder.n, most * design.length)
    return Linear(products)
