"""The float layers with state. They take (batch, steps, ...), and go on where they stopped."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ._passes import Pass, float_tensor


def _with_history(name: str, inputs: Tensor, steps: int, within: Pass) -> Tensor:
    before = within.memory.get(name)
    if before is None:
        before = inputs.new_zeros(len(inputs), steps, *inputs.shape[2:])
    whole = torch.cat([before, inputs], 1)
    within.memory[name] = whole[:, whole.shape[1] - steps :]
    return whole


class Delay(nn.Module):
    def __init__(self, name: str, layer: Any) -> None:
        super().__init__()
        self.name, self.longest = name, int(np.max(layer.steps))
        self.register_buffer("steps", torch.from_numpy(np.array(layer.steps, np.int64)), False)

    def forward(self, inputs: Tensor, within: Pass) -> Tensor:
        whole = _with_history(self.name, inputs, self.longest, within)
        now = torch.arange(self.longest, whole.shape[1], device=inputs.device)
        places = now.reshape(-1, *[1] * (inputs.ndim - 2)) - self.steps
        return whole.gather(1, places.expand(inputs.shape))


class CausalConv(nn.Module):
    def __init__(self, name: str, layer: Any) -> None:
        super().__init__()
        self.name, self.weight = name, nn.Parameter(float_tensor(layer.weights))

    def forward(self, inputs: Tensor, within: Pass) -> Tensor:
        taps = self.weight.shape[1]
        windows = _with_history(self.name, inputs, taps - 1, within).unfold(1, taps, 1)
        return functional.silu((windows * self.weight).sum(-1))


class GatedDelta(nn.Module):
    def __init__(self, name: str, layer: Any) -> None:
        super().__init__()
        self.name, self.scale = name, layer.output_scale

    def forward(self, *operands: Tensor, within: Pass) -> Tensor:
        heads = operands[-1].shape[-1]
        by_head = [each.unflatten(-1, (heads, -1, 1)).unbind(1) for each in operands]
        memory, outputs = within.memory.get(self.name), []
        for query, key, value, decay, beta in zip(*by_head, strict=True):
            memory = decay * (torch.zeros_like(value @ key.mT) if memory is None else memory)
            memory = memory + (beta * (value - memory @ key)) @ key.mT
            outputs.append((self.scale * memory @ query).flatten(1))
        within.memory[self.name] = memory
        return torch.stack(outputs, 1)


SEQUENCE_PARTS = {"causalconv": CausalConv, "delay": Delay, "gateddelta": GatedDelta}
