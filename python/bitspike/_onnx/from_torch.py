"""A PyTorch module goes the way of its ONNX export."""

import ast
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import onnx

from .. import _arguments
from .graph import Imported, imported

_WEIGHTED = ("Conv", "Gemm", "MatMul")

# By package: the tool's name, and its function that exports NIR.
_SPIKING_TOOLS = {
    "snntorch": ("snnTorch", "snntorch.export_nir.export_to_nir"),
    "norse": ("Norse", "norse.torch.to_nir"),
    "sinabs": ("Sinabs", "sinabs.to_nir"),
    "spikingjelly": ("SpikingJelly", "spikingjelly.activation_based.nir_exchange.export_to_nir"),
    "rockpool": ("Rockpool", "rockpool.nn.modules.torch.nir.to_nir"),
}


def export(module: Any, example: Any) -> Imported:
    import torch

    _arguments.instance("module", module, torch.nn.Module, "a torch.nn.Module")
    _refuse_spiking(module)
    if not isinstance(example, torch.Tensor):
        example = torch.from_numpy(np.array(_arguments.reals("example", example)))
    if example.ndim < 2 or example.numel() == 0:
        raise ValueError(f"example must be a batch of samples, not of shape {tuple(example.shape)}")
    modes = [(part, part.training) for part in module.modules()]
    try:
        with _without_notes():
            model = _exported(module.eval(), example.float())
    finally:
        for part, training in modes:
            part.training = training
    leaves = {name for name, part in module.named_modules() if not list(part.children())}
    _name_after_modules(model.graph.node, leaves)
    try:
        return imported(model)
    except ValueError as error:
        raise ValueError(f"cannot convert the {type(module).__name__}: {error}") from None


@contextmanager
def _without_notes() -> Iterator[None]:
    """The exporter logs such things as each operator of torchvision's that it does not find."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            # A module may fill a cache as it runs.
            warnings.filterwarnings("ignore", "The tensor attribute.* assigned during export")
            yield
    finally:
        logger.setLevel(level)


def _exported(module: Any, example: Any) -> onnx.ModelProto:
    import torch

    from .adaptive_pools import translations

    table = {}
    # The exporter has other ways to trace a module, and explains a failure of them all.
    with suppress(Exception):
        module = torch.export.export(module, (example,), strict=False)
    if isinstance(module, torch.export.ExportedProgram):
        table = translations(module.graph)
    # Optimising would fold batch norm, which is a design's choice.
    program = torch.onnx.export(
        module,
        (example,),
        dynamo=True,
        optimize=False,
        verbose=False,
        custom_translation_table=table,
    )
    model: onnx.ModelProto = program.model_proto
    return model


def _refuse_spiking(module: Any) -> None:
    """ONNX would hold one step from rest, or all steps unrolled, and neither is the network."""
    for path, part in module.named_modules():
        packages = [kind.__module__.partition(".")[0] for kind in type(part).__mro__]
        # One that only wraps a layer or a container of torch's has that among its bases.
        is_plain = packages.count("torch") > 1
        package = next((name for name in packages if name in _SPIKING_TOOLS), None)
        if package is None or is_plain:
            continue
        tool, exporter = _SPIKING_TOOLS[package]
        raise ValueError(
            f"cannot convert the {type(module).__name__}: {repr(path) if path else 'it'} "
            f"({type(part).__name__}) is from {tool}, and ONNX has no neurons. Export it as NIR, "
            f"with {exporter}, and read that with bitspike.load(..., preset={package!r})"
        )


def _name_after_modules(nodes: Sequence[onnx.NodeProto], leaves: set[str]) -> None:
    """A module without parts gives its path to its layer. Any other call is named below a path."""
    places = [_place(node) for node in nodes]
    weighted = {path for n, (path, _) in zip(nodes, places, strict=True) if n.op_type in _WEIGHTED}
    for node, (path, call) in zip(nodes, places, strict=True):
        stands_for_it = path in leaves and (node.op_type in _WEIGHTED or path not in weighted)
        node.name = path if path and stands_for_it else f"{path}.{call}".lstrip(".")


def _place(node: onnx.NodeProto) -> tuple[str, str]:
    notes = {entry.key: entry.value for entry in node.metadata_props}
    scopes: list[str] = ast.literal_eval(notes.get("pkg.torch.onnx.name_scopes", "[]"))
    return (scopes[-2], scopes[-1]) if len(scopes) > 1 else ("", node.name)
