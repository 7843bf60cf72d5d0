"""A PyTorch module goes the way of its ONNX export."""

import ast
from typing import Any

import numpy as np
import onnx

from .. import _arguments
from .._network import Network
from .graph import network_of


def export(module: Any, example: Any) -> Network:
    import torch

    _arguments.instance("module", module, torch.nn.Module, "a torch.nn.Module")
    if not isinstance(example, torch.Tensor):
        example = torch.from_numpy(np.array(_arguments.reals("example", example)))
    if example.ndim < 2 or example.numel() == 0:
        raise ValueError(f"example must be a batch of samples, not of shape {tuple(example.shape)}")
    modes = [(part, part.training) for part in module.modules()]
    try:
        # Optimising would fold batch norm, which is a design's choice.
        program = torch.onnx.export(
            module.eval(), (example.float(),), dynamo=True, optimize=False, verbose=False
        )
    finally:
        for part, training in modes:
            part.training = training
    model = program.model_proto
    leaves = {name for name, part in module.named_modules() if not list(part.children())}
    for node in model.graph.node:
        node.name = _name(node, leaves)
    try:
        return network_of(model)
    except ValueError as error:
        raise ValueError(f"cannot convert the {type(module).__name__}: {error}") from None


def _name(node: onnx.NodeProto, leaves: set[str]) -> str:
    """The path of the module that the node stands for, or else of the call inside a module."""
    notes = {entry.key: entry.value for entry in node.metadata_props}
    scopes: list[str] = ast.literal_eval(notes.get("pkg.torch.onnx.name_scopes", "[]"))
    path, call = scopes[-2:] if len(scopes) > 1 else ("", node.name)
    return path if path and path in leaves else f"{path}.{call}".lstrip(".")
