"""A dense or convolution layer whose outputs are the engine's, and whose gradients its proxy's."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .._bitstream.streams import Streams
from .._design.designs import Stochastic
from ._passes import Pass, by_first_axis, from_host, to_host
from ._products import Products
from ._proxies import Operands, proxy_for


class ExactLayer:
    """For one forward pass, in which a loop calls it at every step."""

    def __init__(
        self,
        name: str,
        within: Pass,
        products: Products,
        weights: Tensor,
        bias: Tensor,
        input_range: Tensor | None,
    ) -> None:
        self.place, self.lead = within.weightings[name], within.lead
        self.proxy = proxy_for(self.place.design, products, tuple(weights.shape))
        self._weights, self._bias, self._range = weights, bias, input_range
        self._largest = _largest(weights, self.place.weight_scale)
        self._levels: Tensor | None = None
        wanted = ["levels"] * (not self.place.takes_spikes) + self.proxy.signals()
        self.bound = within.runner.bind(
            name,
            within.rows,
            to_host(weights),
            to_host(bias),
            None if input_range is None else float(input_range.detach()),
            wanted if torch.is_grad_enabled() else [],
            within.draw,
        )

    def __call__(self, inputs: Tensor, boost: float) -> Tensor:
        operands = (self._weights, self._bias, self._range, self._largest)
        if boost == 1:
            return _Exact.apply(self, inputs, *operands)
        bias = by_first_axis(self._bias, self._weights.ndim - 1)
        return (_Exact.apply(self, inputs / boost, *operands) - bias) * boost + bias

    def operands(
        self, inputs: Tensor, weights: Tensor, signals: dict[str, NDArray[Any]]
    ) -> Operands:
        """What the levels stand for, or with faults in streams what those do on average."""
        resolved, design = self.bound.resolved, self.place.design
        if resolved.inputs is None or resolved.weights is None:
            return Operands(inputs, weights, 1, weights.new_ones(()), True, None, resolved)
        scales = weights.new_tensor(resolved.weights.scales)
        if self._levels is None:
            self._levels = from_host(self._unit_weights(), weights).reshape(weights.shape)
        span, top = resolved.inputs.range, resolved.inputs.top
        if "levels" in signals:
            zero = top if getattr(design, "coding", "") == "bipolar" else 0
            inputs = from_host(signals["levels"], inputs).flatten(0, self.lead - 1)
            inputs = (inputs - zero if zero else inputs).mul_(span / top)
        if isinstance(design, Stochastic) and (kept := self.kept("inputs")) != 1:
            inputs = inputs * kept + span * self._added_to_inputs(design)
        counts = None
        if "rail_counts" in signals:
            counts = torch.from_numpy(signals["rail_counts"]).to(inputs.device)
            counts = counts.flatten(0, self.lead - 1)
        weights = self._levels * by_first_axis(scales, weights.ndim)
        return Operands(inputs, weights, span, scales, self.is_signed, counts, resolved)

    @property
    def is_signed(self) -> bool:
        return self.place.has_signed_inputs and self.holds_negative_inputs

    @property
    def holds_negative_inputs(self) -> bool:
        design = self.place.design
        return not isinstance(design, Stochastic) or (
            design.coding != "unipolar" and design.input_levels.signed
        )

    def kept(self, *places: str) -> float:
        """The share of a change in an operand that its faults let through, on average."""
        faults = getattr(self.place.design, "faults", None)
        if faults is None:
            return 1
        once = (1 - 2 * faults.flip) * (1 - faults.stuck_at_0 - faults.stuck_at_1)
        times = sum(place in faults.on for place in places)
        return float(once ** (times if isinstance(self.place.design, Stochastic) else times > 0))

    def _added_to_inputs(self, design: Stochastic) -> float:
        faults = design.faults
        assert faults is not None
        if design.coding == "bipolar":
            return faults.stuck_at_1 - faults.stuck_at_0
        ones = faults.flip * (1 - faults.stuck_at_0 - faults.stuck_at_1) + faults.stuck_at_1
        return 0 if self.is_signed else ones

    def _unit_weights(self) -> NDArray[Any]:
        resolved, design = self.bound.resolved, self.place.design
        if isinstance(design, Stochastic) and design.faults and "weights" in design.faults.on:
            return Streams(resolved.weight_streams()).decode(design.coding)
        weights = resolved.weights
        assert weights is not None
        return (weights.levels - weights.zero).astype(np.float32) / (weights.one - weights.zero)


def _largest(weights: Tensor, scale: str) -> Tensor | None:
    """What each filter's scale follows."""
    if scale == "none":
        return None
    largest = weights.abs().flatten(1).amax(1)
    return largest if scale.startswith("channel") else largest.amax().expand(len(weights))


class _Exact(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        layer: ExactLayer,
        inputs: Tensor,
        weights: Tensor,
        bias: Tensor,
        input_range: Tensor | None,
        largest: Tensor | None,
    ) -> Tensor:
        context.layer, context.signals = layer, layer.bound.run(to_host(inputs))
        outputs = from_host(context.signals.pop("output"), inputs)
        context.save_for_backward(inputs, weights, bias, largest, outputs)
        return outputs

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        layer: ExactLayer = context.layer
        given, weights, bias, largest, outputs = context.saved_tensors
        inputs, outputs, gradient = (
            each.flatten(0, layer.lead - 1) for each in (given, outputs, gradient)
        )
        _, wants_inputs, _, _, wants_range, wants_scales = context.needs_input_grad
        at = layer.operands(inputs, weights, context.signals)
        of_inputs, of_weights = layer.proxy.gradients(gradient, at, wants_inputs or wants_range)
        pixels = [0, *range(2, gradient.ndim)]
        of_bias = gradient.sum(pixels)
        if not layer.place.is_quantised:
            shaped = None if of_inputs is None else of_inputs.reshape(given.shape)
            return None, shaped, of_weights, of_bias, None, None

        of_weights = of_weights * layer.kept("weights", "stored_weights")
        if of_inputs is not None and not layer.place.takes_spikes:
            low = -at.input_range if layer.holds_negative_inputs else 0
            of_inputs = of_inputs * (inputs.clamp(low, at.input_range) == inputs)
            if (kept := layer.kept("inputs")) != 1:
                of_inputs = of_inputs * kept
        # The outputs less the bias are range * scale * f(inputs / range, weights / scale), with the
        # engine's own f. So rounding, noise and a full adder all pull on the range and the scales.
        of_range = of_scales = None
        if wants_range or wants_scales:
            whole = (gradient * outputs).sum(pixels) - of_bias * bias
        if wants_range:
            of_range = (whole.sum() - (of_inputs * inputs).sum()) / at.input_range
        if wants_scales:
            rest = whole - (of_weights * weights).flatten(1).sum(1)
            of_scales = torch.where(largest > 0, rest / largest, 0)
        shaped = None if of_inputs is None or not wants_inputs else of_inputs.reshape(given.shape)
        return None, shaped, of_weights, of_bias, of_range, of_scales
