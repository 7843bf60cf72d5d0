"""From a module or a network to a model."""

# So that help() shows the names of the types, and not all that they stand for.
from __future__ import annotations

from itertools import count
from typing import Any

import numpy as np
import torch
from torch import nn

from .. import _arguments
from .._bitstream.devices import Device, device_name
from .._design.designs import Design, require_design, uses_chip
from .._layers.equations import NeuronLayer
from .._layers.float_layers import BatchNormLayer, ElementwiseLayer
from .._layers.neurons import LifLayer
from .._layers.traits import is_product, is_weighted
from .._network import Network
from .._run.batches import Batches
from .._run.held_steps import held_for
from .._run.inputs import Inputs
from .._run.simulator import Ranges, Simulator, checked_ranges
from .._support.progress import progress_bar
from .._tune.draft import Draft, doubles
from .._tune.driver import Tuning, held_samples, warn_if_on_chip
from .._tune.fitting import Fitted
from .._tune.stand_ins import with_one_range
from ._blueprint import Blueprint
from ._equations import Equations
from ._matmul import MatMul
from ._model import Model
from ._neurons import Neurons
from ._plain import FUNCTIONS, BatchNorm, Elementwise, Plain
from ._sequences import SEQUENCE_PARTS
from ._source import Source, source_of
from ._start import (
    lasting_ranges,
    refuse_untrainable,
    refuse_untrainable_folding,
    with_measured_norms,
    with_unipolar_weights,
)
from ._weighted import Weighted

_EXAMPLES = 4


def convert(
    module_or_network: nn.Module | Network,
    design: Design,
    calibration: Inputs | Batches | None = None,
    device: str | Device = "auto",
    *,
    ranges: Ranges | None = None,
    input_spikes: int | None = None,
    tune: bool | None = None,
    redraw_faults: bool = False,
    steps: int | None = None,
    progress: bool = True,
) -> Model:
    """Return a copy, as a ``torch.nn.Module``, that is trained through the bits of a design.

    Its forward pass is the engine's, and its backward pass the derivative of the design's mean.
    ``model.simulator()`` is what has been trained.

    Args:
        module_or_network: Any module that ``from_torch`` takes, or any ``Network``.
        design: The arithmetic to train for.
        calibration: Typical samples, as for ``Simulator``. A module always needs some.
        device: Where the engine runs: by default on the model's CUDA device, if it is on one. The
            parameters lie where the module's do, and ``to`` moves them.
        ranges: By layer, input ranges that stay as given. The others are learnt.
        input_spikes: As in ``Simulator``.
        tune: Whether the network is first fitted to the design on the ``calibration``, as by
            ``bitspike.tune``. That rescales sums which would fill an adder. By default it is, if
            there is any.
        redraw_faults: False trains against the design's own faulty wires and weights, as of one
            known chip. True draws others for each pass, as of any chip.
        steps: As in ``Simulator.run``, for ``calibration``. The model itself takes sequences.
        progress: False hides the bar that a long tuning shows.
    """
    require_design("design", design)
    shown = _arguments.flag("progress", progress)
    tunes = calibration is not None if tune is None else _arguments.flag("tune", tune)
    if tunes and calibration is None:
        raise TypeError("tune=True needs calibration")
    if tune:
        warn_if_on_chip(design)
    redraws = _arguments.flag("redraw_faults", redraw_faults)
    if redraws and not any(
        getattr(own, "faults", None) for own in (design, *design.layers.values())
    ):
        raise ValueError("redraw_faults needs a design with faults")
    source, calibration = _source(module_or_network, calibration)
    calibration = held_for(steps, "calibration", calibration, source.network)
    refuse_untrainable(source.network, design, checked_ranges(ranges or {}))
    network, changes = with_unipolar_weights(source.network, design)
    biases = {name: _has_bias(source, name, layer) for name, layer in network.layers.items()}

    if calibration is None:
        first = Simulator(network, design, None, device, ranges=ranges, input_spikes=input_spikes)
        fit = Fitted(Draft(network), first.ranges)
    else:
        if isinstance(module_or_network, nn.Module):
            samples, _ = held_samples(calibration, network)
            network, measured = with_measured_norms(network, samples, device)
            changes += measured
        tuning = Tuning(network, with_one_range(design), calibration, device, ranges, input_spikes)
        fit = Fitted(Draft(network), tuning.default.ranges)
        if tunes and not uses_chip(design):
            with progress_bar(
                "tuning", shown, sum(map(is_weighted, network.layers.values())), "layers"
            ) as report:
                done, absent = count(1), [name for name, has in biases.items() if not has]
                fit = tuning.fit(
                    tuning.default, lambda: report(next(done)), absent, for_training=True
                )

    blueprint = Blueprint(
        fit.draft.network(),
        list(source.dropouts),
        design,
        lasting_ranges(network, design, fit.ranges, ranges or {}),
        input_spikes,
        device_name(device),
        redraws,
    )
    refuse_untrainable_folding(blueprint.weightings)
    parts = {
        name: _part(name, blueprint, source, fit, biases, ranges or {})
        for name in blueprint.network.names
    }
    model = Model(blueprint, parts, changes + fit.changes)
    # What is wrong with the design is said now, and not at the first step.
    model.simulator()
    if isinstance(module_or_network, nn.Module):
        # A batch norm that was frozen in a module that trains stays so.
        for name, module in source.modules.items() if module_or_network.training else ():
            parts[name].train(module.training)
        model.to(next((each.device for each in module_or_network.parameters()), "cpu"))
    return model


def _source(given: Any, calibration: Any) -> tuple[Source, Any]:
    """And the calibration, since finding a module's network may use up an iterator."""
    if isinstance(given, Network):
        return Source(given), calibration
    _arguments.instance("module_or_network", given, nn.Module, "a torch.nn.Module or a Network")
    if isinstance(given, Model):
        raise TypeError("this model is converted already; convert its simulator().network")
    if calibration is None:
        raise TypeError("a module needs calibration, which also shows the shape of its inputs")
    if not hasattr(calibration, "shape"):
        calibration = _batches_of(calibration)
    samples = _arguments.reals("calibration", calibration)
    if samples.ndim < 2 or samples.size == 0:
        raise ValueError(f"calibration must be a batch of samples, not of shape {samples.shape}")
    return source_of(given, torch.from_numpy(samples[:_EXAMPLES].copy())), samples


def _batches_of(calibration: Any) -> Any:
    """Without a network, the shape of a sample is not known, so a list of numbers is one batch."""
    items = list(calibration)
    pairs = [item[0] if isinstance(item, tuple | list) and item else item for item in items]
    if not pairs or not all(hasattr(each, "shape") for each in pairs):
        return items
    arrays = [_arguments.reals("calibration", each) for each in pairs]
    if len({each.shape[1:] for each in arrays}) > 1:
        raise ValueError(
            "calibration holds batches of different shapes; of a batch and its labels, give the "
            "batch alone"
        )
    are_samples = isinstance(calibration, torch.utils.data.Dataset)
    return np.stack(arrays) if are_samples else np.concatenate(arrays)


def _has_bias(source: Source, name: str, layer: Any) -> bool:
    """A network holds zeros for a bias that is absent."""
    declared = getattr(source.modules.get(name), "bias", None) is not None
    return is_weighted(layer) and (declared or bool(np.any(layer.bias)))


def _part(
    name: str,
    blueprint: Blueprint,
    source: Source,
    fit: Fitted,
    biases: dict[str, bool],
    held_ranges: Ranges,
) -> nn.Module:
    layer, module = fit.draft.layers[name], source.modules.get(name)
    part: nn.Module
    if name in source.dropouts:
        return source.dropouts[name]
    if is_weighted(layer):
        place, filters = blueprint.weightings[name], len(doubles(layer.bias))
        learns_range = place.has_range and name not in held_ranges
        part = Weighted(
            name,
            layer,
            place,
            has_bias=biases[name],
            input_range=fit.ranges[name] if learns_range else None,
            clipped=fit.clipped.get(name, np.zeros(filters, bool)),
            units=fit.draft.units.get(name, (1, 1)),
        )
    elif isinstance(layer, BatchNormLayer):
        unit, _ = fit.draft.units.get(name, (None, None))
        part = BatchNorm(layer, getattr(module, "momentum", 0.1), unit)
    elif isinstance(layer, ElementwiseLayer):
        is_gain = name in fit.draft.gains
        part = Elementwise(layer, is_parameter=name in source.constants, is_gain=is_gain)
        part.requires_grad_(source.constants.get(name, True))
    elif is_product(layer):
        part = MatMul(name)
    elif isinstance(layer, LifLayer):
        part = Neurons(name, layer, blueprint.design.layers.get(name, blueprint.design))
    elif isinstance(layer, NeuronLayer):
        part = Equations(name, layer, blueprint.resolved(name))
    elif layer._kind in FUNCTIONS:
        part = Plain(layer, fit.draft.shapes[name])
    elif layer._kind in SEQUENCE_PARTS:
        part = SEQUENCE_PARTS[layer._kind](name, layer)
    else:
        raise ValueError(f"cannot train layer '{name}': a {type(layer).__name__} has no gradient")
    for own, parameter in part.named_parameters() if module is not None else ():
        before = getattr(module, "bias" if own.endswith("bias") else "weight")
        # A batch norm that was not affine stays so.
        is_new = before is None and not isinstance(part, BatchNorm)
        parameter.requires_grad_(is_new or (before is not None and before.requires_grad))
    return part
