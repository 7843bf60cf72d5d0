"""A module's forward pass, watched for what its export would silently leave out of training."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

NORMS = nn.modules.batchnorm._BatchNorm
WEIGHTED = (nn.Linear, nn.modules.conv._ConvNd)
_DROPOUTS = {
    torch.dropout: nn.Dropout,
    functional.dropout: nn.Dropout,
    functional.dropout1d: nn.Dropout1d,
    functional.dropout2d: nn.Dropout2d,
    functional.dropout3d: nn.Dropout3d,
    functional.alpha_dropout: nn.AlphaDropout,
    functional.feature_alpha_dropout: nn.FeatureAlphaDropout,
}


class Dropouts(torch.overrides.TorchFunctionMode):
    """Puts ``replacement(inputs)`` in the place of each dropout, and keeps those as modules."""

    def __init__(self, replacement: Callable[[Tensor], Tensor] = lambda inputs: inputs) -> None:
        super().__init__()
        self._replacement = replacement
        self.found: list[nn.Module] = []

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function not in _DROPOUTS:
            return function(*args, **(kwargs or {}))
        given = dict(zip(("input", "p", "train"), args, strict=False)) | (kwargs or {})
        self.found.append(
            _DROPOUTS[function](given["p"] * given.get("training", given.get("train")))
        )
        return self._replacement(given["input"])


class _Gradients(torch.overrides.TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.uses: Counter[int] = Counter()
        self.is_cut = False

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        given = [each for each in (*args, *(kwargs or {}).values()) if isinstance(each, Tensor)]
        if isinstance(result, Tensor) and result.requires_grad:
            self.uses.update({id(each) for each in given if each.requires_grad})
        elif function in (Tensor.detach, torch.detach):
            self.is_cut |= given[0].requires_grad
        return result


def _named(name: str, part: nn.Module) -> str:
    return f"{repr(name) if name else 'the module'}, a {type(part).__name__}"


def refuse_untrainable_parts(module: nn.Module) -> None:
    for name, part in module.named_modules():
        if isinstance(part, NORMS) and not part.track_running_stats:
            raise ValueError(f"cannot train '{name}': it has no running statistics to deploy")
        if isinstance(part, WEIGHTED) and "weight" not in part._parameters | part._buffers:
            raise ValueError(
                f"cannot train {_named(name, part)}: its weights are computed, as by pruning or a "
                "parametrisation; remove that first"
            )


def dropouts_in_training(module: nn.Module, example: Tensor) -> list[nn.Module]:
    """In the order of their calls. Refuses any other way in which training would differ."""
    gradients = _Gradients()
    with Dropouts() as idle:
        usual = _outputs(module, example, training=False)
    with gradients, Dropouts() as active:
        changed = _outputs(module, example, training=True)
    for name, outputs in changed.items():
        others = usual.get(name, [])
        if len(others) != len(outputs) or not all(map(_are_alike, outputs, others)):
            raise ValueError(
                f"cannot train {_named(name, module.get_submodule(name))}: it behaves differently "
                "in training, as only batch norm and dropout may"
            )
    if len(idle.found) != len(active.found):
        raise ValueError(
            "cannot train the module: it calls a dropout in training alone; use nn.Dropout, or "
            "pass training=self.training"
        )
    if gradients.is_cut:
        raise ValueError(
            "cannot train the module: it detaches a tensor; freeze parameters with "
            "requires_grad_(False) instead"
        )
    for name, parameter in module.named_parameters():
        if gradients.uses[id(parameter)] > 1:
            raise ValueError(
                f"cannot train '{name}': it is used more than once, and each layer of hardware has "
                "weights of its own; convert from_torch(module, example) to train them apart"
            )
    dropouts: list[nn.Module] = active.found
    return dropouts


def _are_alike(one: Any, other: Any) -> bool:
    if not isinstance(one, Tensor) or not isinstance(other, Tensor):
        return type(one) is type(other)
    return bool(one.shape == other.shape and one.allclose(other, equal_nan=True))


def _outputs(module: nn.Module, example: Tensor, training: bool) -> dict[str, list[Any]]:
    """Of each part, in the order in which they finish."""
    found: dict[str, list[Any]] = {}
    hooks = []
    for name, part in module.named_modules():
        part.training = training and not isinstance(part, NORMS)

        def keep(_: object, __: object, output: Any, name: str = name) -> None:
            kept = output.data.clone() if isinstance(output, Tensor) else output
            found.setdefault(name, []).append(kept)

        hooks.append(part.register_forward_hook(keep))
    try:
        with torch.enable_grad(), torch.random.fork_rng([]):
            module(example.clone())
    except RuntimeError as error:
        raise ValueError(
            f"the module does not take calibration samples of shape {tuple(example.shape[1:])}; "
            f"give a tensor of samples, or batches of them: {error}"
        ) from error
    for hook in hooks:
        hook.remove()
    return found
