"""The module that is trained, and the simulator that it stands for."""

# So that help() shows the names of the types, and not all that they stand for.
from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from .. import _arguments, _dlpack
from .._bitstream.devices import Device
from .._design.designs import Design, uses_chip
from .._diagnosis.variants import without_repeated_warnings
from .._run.layer_runner import Draw
from .._run.simulator import Simulator
from .._tune.draft import Draft
from ._blueprint import Blueprint
from ._engine import Engine
from ._equations import Equations
from ._matmul import MatMul
from ._neurons import Neurons
from ._passes import Pass, float_tensor, from_host, in_float64, passing_gradient, to_host
from ._plain import BatchNorm, Elementwise
from ._sequences import CausalConv, Delay, GatedDelta
from ._weighted import Weighted


class Layers(nn.Module):
    """A model's parts by the names of their layers, nested at the dots as PyTorch nests them."""

    def __init__(self, parts: dict[str, nn.Module]) -> None:
        super().__init__()
        self._paths: dict[str, list[str]] = {}
        places: dict[tuple[str, ...], tuple[nn.Module, list[str]]] = {(): (self, [])}
        for name in parts:
            words = tuple(name.split("."))
            for depth in range(1, len(words) + 1):
                if words[:depth] not in places:
                    parent, path = places[words[: depth - 1]]
                    word = words[depth - 1]
                    while not word or hasattr(parent, word):
                        word += "_"
                    parent.add_module(
                        word, child := parts.get(".".join(words[:depth]), nn.Module())
                    )
                    places[words[:depth]] = child, [*path, word]
            self._paths[name] = places[words][1]

    def __getitem__(self, name: str) -> Any:
        part: Any = self
        for word in self._paths[name]:
            part = part._modules[word]
        return part

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


class Model(nn.Module):
    """What ``convert`` returns: a network whose forward pass is that of its hardware.

    It takes (batch, *input_shape), or with state (batch, steps, *input_shape), as a simulator does.

    Attributes:
        layers: Its parts, by the names of the network's layers: ``model.layers["conv1"].weight``.
        changes: What ``convert`` changed before training, as in ``tune``.
    """

    def __init__(
        self, blueprint: Blueprint, parts: dict[str, nn.Module], changes: list[str]
    ) -> None:
        super().__init__()
        self.layers, self.changes = Layers(parts), changes
        self.register_buffer("calibrated", float_tensor(blueprint.calibrated()))
        self._blueprint = blueprint
        self._deployed: tuple[list[Tensor], Simulator] | None = None
        self._followed: tuple[Tensor, int] | None = None

    @property
    def design(self) -> Design:
        """The design that it is trained for."""
        return self._blueprint.design

    def simulator(self, device: str | Device | None = None) -> Simulator:
        """Return the network and ranges as they stand, built in the design.

        Its outputs are bit for bit those of ``eval()``, and further training does not change it.
        """
        self._follow_calibration()
        draft, ranges = Draft(self._blueprint.network), dict(self._blueprint.ranges)
        for name, layer in draft.layers.items():
            part = self.layers[name]
            try:
                if isinstance(part, Weighted):
                    draft.layers[name], learnt = part.deployed(layer, self._folded_norm(name))
                    ranges |= {} if learnt is None else {name: learnt}
                elif isinstance(part, BatchNorm):
                    draft.layers[name] = part.deployed(layer)
                elif isinstance(part, Elementwise) and part.constant is not None:
                    draft.layers[name] = replace(layer, constant=to_host(part.value(in_float64)))
                elif isinstance(part, CausalConv):
                    draft.layers[name] = replace(layer, weights=to_host(part.weight))
            except ValueError as error:
                raise ValueError(f"layer '{name}': {error}") from None
        if device is None:
            device = self._blueprint.device_for(_dlpack.cuda_device(self.calibrated))
        return self._blueprint.simulator(draft, ranges, device)

    def forward(self, inputs: Tensor) -> Tensor:
        """Run a batch: in ``eval()`` as ``simulator()`` does, and in training layer by layer."""
        inputs = self._checked(inputs)
        if not (self.training and self._has_followed_calibration()):
            self._follow_calibration()
        with torch.autocast(inputs.device.type, enabled=False):
            if inputs.numel() == 0 or not any(each.training for each in self.modules()):
                return _Deployed.apply(self, inputs, *self.parameters())
            return self._layer_by_layer(inputs, self._next_draw() if self.training else Draw())

    def _has_followed_calibration(self) -> bool:
        """Told without a look at the values, for which a GPU would have to be waited for."""
        now, then = self.calibrated, self._followed
        if not now.numel():
            return True
        return then is not None and then[0] is now and then[1] == now._version

    def _follow_calibration(self) -> None:
        """A checkpoint, or the first of several processes, may have had other samples."""
        numbers = self.calibrated.tolist()
        if not self.calibrated.is_cpu and not self.calibrated.is_inference():
            self._followed = self.calibrated, self.calibrated._version
        if numbers != self._blueprint.calibrated():
            self._blueprint, self._deployed = self._blueprint.recalibrated(numbers), None
            for name, clip in self._blueprint.clips.items():
                self.layers[name].layer = clip

    def _checked(self, inputs: Tensor) -> Tensor:
        _arguments.instance("inputs", inputs, Tensor, "a tensor")
        network = self._blueprint.network
        if inputs.shape[1 + network.has_state :] != network.input_shape or inputs.is_complex():
            wanted = ["batch", *["steps"] * network.has_state, *map(str, network.input_shape)]
            raise ValueError(
                f"inputs must be real and of shape ({', '.join(wanted)}), "
                f"not {inputs.dtype} of shape {tuple(inputs.shape)}"
            )
        if inputs.device != self.calibrated.device:
            raise RuntimeError(
                f"inputs are on {inputs.device}, the model on {self.calibrated.device}"
            )
        return inputs.to(next((each.dtype for each in self.parameters()), torch.float32))

    def _next_draw(self) -> Draw:
        """From PyTorch's generator, as dropout's is, which a recomputed pass finds as it was."""
        number = int(torch.randint(1, 2**31, (), device="cpu"))
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            number += torch.distributed.get_rank()
        return Draw(number, self._blueprint.redraws_faults)

    def _folded_norm(self, name: str) -> Any:
        place = self._blueprint.weightings[name]
        return self.layers[place.norm] if place.norm is not None and place.folds else None

    def _layer_by_layer(self, inputs: Tensor, draw: Draw) -> Tensor:
        blueprint = self._blueprint
        lead = 1 + blueprint.network.has_state
        home, rows = _dlpack.cuda_device(inputs), inputs.shape[:lead].numel()
        engine = Engine(blueprint.runner(home, self._current_simulator), draw, rows, inputs)

        def noise() -> Engine:
            return Engine(blueprint.noise_runner(home), draw, rows, inputs)

        within = Pass(engine, noise, blueprint.weightings, lead)
        # By layer, how much larger dropout has made what it keeps.
        boosts: dict[str, float] = {}

        def run_part(name: str, edges: list[Tensor]) -> Tensor:
            part, (joins, passes_on) = self.layers[name], blueprint.traits[name]
            sources = blueprint.graph.sources[name]
            boost = boosts.get(sources[0], 1) if len(sources) == 1 else 1
            if name in blueprint.dropouts and isinstance(part, nn.modules.dropout._DropoutNd):
                scales = part.training and part.p < 1 and "Alpha" not in type(part).__name__
                boosts[name] = boost / (1 - part.p * scales)
            elif passes_on:
                boosts[name] = boost
            unit = self._level_unit(name) * boost if name in blueprint.added_levels else None
            if unit is not None and len(edges) > 1:
                edges = [
                    passing_gradient(each, (each.detach() / unit).round_() * unit) for each in edges
                ]
            operands = edges if joins else [sum(edges[1:], edges[0])]
            if isinstance(part, Weighted):
                return part(*operands, within, self._folded_norm(name), boost)
            if isinstance(part, Neurons | Equations | Delay | CausalConv | GatedDelta | MatMul):
                return part(*operands, within=within)
            rows = operands if lead == 1 else [each.flatten(0, 1) for each in operands]
            outputs = part(*rows) if unit is None else part.on_levels(*rows, unit)
            return outputs if lead == 1 else outputs.unflatten(0, edges[0].shape[:2])

        # A copy, which the caller may change in place.
        return engine.marked(blueprint.graph.run(inputs, run_part))

    def _level_unit(self, name: str) -> float | Tensor:
        unit, reader = self._blueprint.added_levels[name]
        if uses_chip(self.design):
            return self._current_simulator()._native.layer(name).input_unit or unit
        part = self.layers[reader]
        learnt = part.input_range(Tensor.detach) if isinstance(part, Weighted) else None
        return unit if learnt is None else _widest(learnt) * unit / self._blueprint.ranges[reader]

    def _current_simulator(self) -> Simulator:
        """Values are compared, since a change through ``.data`` leaves no other mark."""
        now = [each.detach() for each in (*self.layers.parameters(), *self.layers.buffers())]
        if self._deployed is not None and len(now) == len(self._deployed[0]):
            pairs = zip(now, self._deployed[0], strict=True)
            if all(a.device == b.device and torch.equal(a, b) for a, b in pairs):
                return self._deployed[1]
        with without_repeated_warnings():
            self._deployed = [each.clone() for each in now], self.simulator()
        return self._deployed[1]

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_deployed": None, "_followed": None}

    def extra_repr(self) -> str:
        return repr(self.design)


def _widest(number: Tensor) -> Tensor:
    """Apple's GPUs have no float64."""
    return number if number.is_mps else number.double()


@contextmanager
def _evaluating(model: Model) -> Iterator[None]:
    modes = [(part, part.training) for part in model.modules()]
    model.eval()
    try:
        yield
    finally:
        for part, training in modes:
            part.training = training


class _Deployed(torch.autograd.Function):
    """The whole simulator. Only if gradients are asked for do the layers run again, one by one."""

    @staticmethod
    def forward(context: Any, model: Model, inputs: Tensor, *parameters: Tensor) -> Tensor:
        context.model = model
        context.save_for_backward(inputs, *parameters)
        simulator = model._current_simulator()
        in_place = simulator.device == _dlpack.cuda_device(inputs)
        given = inputs if in_place else to_host(inputs)
        result = simulator.run(given, progress=False)
        return from_host(result.outputs, inputs)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        model, (inputs, *_) = context.model, context.saved_tensors
        wanted = context.needs_input_grad[1:]
        sources = [inputs.detach().requires_grad_(wanted[0]), *model.parameters()]
        asked = [each for each, wants in zip(sources, wanted, strict=True) if wants]
        if inputs.numel() == 0:
            found = iter(map(torch.zeros_like, asked))
        else:
            with torch.enable_grad(), _evaluating(model):
                outputs = model._layer_by_layer(sources[0], Draw())
            found = iter(torch.autograd.grad(outputs, asked, gradient, allow_unused=True))
        return None, *(next(found) if wants else None for wants in wanted)
