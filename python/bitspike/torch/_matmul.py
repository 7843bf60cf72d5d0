"""A product of two computed values, whose outputs are the engine's."""

from typing import Any

import torch
from torch import Tensor, nn

from .. import _core
from .._run.layer_runner import BoundLayer
from ._engine import Engine
from ._passes import Pass


class MatMul(nn.Module):
    """Its ranges stay as calibration or tuning left them."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def forward(self, first: Tensor, second: Tensor, *, within: Pass) -> Tensor:
        if self.name not in within.memory:
            wanted = ["levels", "second_levels"] * torch.is_grad_enabled()
            within.memory[self.name] = within.engine.bind(self.name, wanted)
        return _Exact.apply(within.engine, within.memory[self.name], first, second)


def _as_used(
    values: Tensor, levels: Tensor, operand: _core.ResolvedInputs
) -> tuple[Tensor, Tensor]:
    """What the levels stand for, and where they are not clipped."""
    unit = operand.range / operand.top
    used = levels.to(values.dtype) * unit
    return used, ((values - used).abs() <= unit) & (values.abs() <= operand.range)


class _Exact(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, engine: Engine, bound: BoundLayer, first: Tensor, second: Tensor
    ) -> Tensor:
        context.operands, context.signals = (
            bound.resolved.operands,
            engine.run(bound, first, second),
        )
        context.save_for_backward(first, second)
        return context.signals.pop("output")

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        first, second = context.saved_tensors
        if not context.operands:
            return None, None, gradient @ second.mT, first.mT @ gradient
        first, holds_first = _as_used(first, context.signals["levels"], context.operands[0])
        second, holds_second = _as_used(
            second, context.signals["second_levels"], context.operands[1]
        )
        return None, None, gradient @ second.mT * holds_first, first.mT @ gradient * holds_second
