"""What a PyTorch module knows of its training, and its exported network does not."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .._layers.float_layers import LeakyReluLayer
from .._load import from_torch
from .._network import Network
from .._tune.draft import Draft

_DROPOUTS = {
    functional.dropout: nn.Dropout,
    functional.dropout1d: nn.Dropout1d,
    functional.dropout2d: nn.Dropout2d,
    functional.dropout3d: nn.Dropout3d,
    functional.alpha_dropout: nn.AlphaDropout,
    functional.feature_alpha_dropout: nn.FeatureAlphaDropout,
}
# An export drops dropout. So each becomes a leaky ReLU, known by a slope that no real one has.
_FIRST_MARK = 2**20
_NORMS = nn.modules.batchnorm._BatchNorm


@dataclass
class Source:
    network: Network
    """With a layer that changes nothing in the place of each dropout."""
    dropouts: dict[str, nn.Module] = field(default_factory=dict)
    modules: dict[str, Any] = field(default_factory=dict)
    """By layer, the module that it came from, where that has parameters or statistics."""
    constants: dict[str, bool] = field(default_factory=dict)
    """The layers whose constant was a parameter, and whether that was to be trained."""


class _Dropouts(torch.overrides.TorchFunctionMode):
    """Puts ``replacement(inputs, module)`` in the place of each dropout."""

    def __init__(self, replacement: Callable[[Tensor, nn.Module], Tensor]) -> None:
        super().__init__()
        self._replacement = replacement

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function not in _DROPOUTS:
            return function(*args, **(kwargs or {}))
        return self._replacement(args[0], _DROPOUTS[function](kwargs["p"]))


def source_of(module: nn.Module, example: Tensor) -> Source:
    copy = deepcopy(module).to("cpu", torch.float32)
    _refuse_other_training_modes(copy, example)
    marked: list[nn.Module] = []

    def mark(inputs: Tensor, dropout: nn.Module) -> Tensor:
        marked.append(dropout)
        return functional.leaky_relu(inputs, float(_FIRST_MARK + len(marked) - 1))

    with _Dropouts(mark):
        draft = Draft(from_torch(copy, example[:1]))
    source = Source(draft.network())
    named = dict(copy.named_modules(remove_duplicate=False))
    for name, layer in draft.layers.items():
        if isinstance(layer, LeakyReluLayer) and layer.slope >= _FIRST_MARK:
            source.dropouts[name] = marked[int(layer.slope) - _FIRST_MARK]
            draft.change(name, slope=1)
        elif isinstance(named.get(name), (nn.Linear, nn.modules.conv._ConvNd, _NORMS)):
            source.modules[name] = named[name]
        elif getattr(layer, "constant", None) is not None:
            for each in copy.parameters():
                if np.array_equal(each.detach().ravel(), np.ravel(layer.constant)):
                    source.constants[name] = each.requires_grad
    source.network = draft.network()
    return source


def _refuse_other_training_modes(module: nn.Module, example: Tensor) -> None:
    """Such as stochastic depth, which the export would silently leave out."""
    for name, part in module.named_modules():
        if isinstance(part, _NORMS) and not part.track_running_stats:
            raise ValueError(f"cannot train '{name}': it has no running statistics to deploy")
    usual, changed = (_outputs(module, example, training) for training in (False, True))
    for name, outputs in changed.items():
        same = [
            isinstance(a, Tensor) == isinstance(b, Tensor)
            and (
                not isinstance(a, Tensor) or (a.shape == b.shape and a.allclose(b, equal_nan=True))
            )
            for a, b in zip(outputs, usual.get(name, []), strict=False)
        ]
        if len(same) != len(outputs) or not all(same):
            kind = type(module.get_submodule(name)).__name__
            raise ValueError(
                f"cannot train {repr(name) if name else 'the module'}, a {kind}: it behaves "
                "differently in training, as only batch norm and dropout may"
            )


def _outputs(module: nn.Module, example: Tensor, training: bool) -> dict[str, list[Any]]:
    """Of each part, in the order in which they finish."""
    found: dict[str, list[Any]] = {}
    hooks = []
    for name, part in module.named_modules():
        part.training = training and not isinstance(part, _NORMS)

        def keep(_: object, __: object, output: Any, name: str = name) -> None:
            kept = output.clone() if isinstance(output, Tensor) else output
            found.setdefault(name, []).append(kept)

        hooks.append(part.register_forward_hook(keep))
    with torch.no_grad(), torch.random.fork_rng([]), _Dropouts(lambda inputs, _: inputs):
        module(example.clone())
    for hook in hooks:
        hook.remove()
    return found
