"""Other designs of a simulator's network, and the batches that they are compared on."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from .. import _arguments
from .._bitstream.streams import Streams
from .._design.designs import Design, Fixed, Float, Stochastic
from .._layers.graph import output_shapes
from .._layers.traits import is_product, is_weighted
from .._network import Network, wrapped_network
from .._run.inputs import Inputs
from .._run.simulator import Simulator

Samples = NDArray[Any] | Streams


@contextmanager
def without_repeated_warnings() -> Iterator[None]:
    """A variant has the warnings of the design that it came from, which the user has seen."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield


def as_samples(name: str, inputs: Inputs, network: Network) -> Samples:
    if isinstance(inputs, Streams) and not network.has_state:
        raise TypeError(f"{name} must be numbers, not Streams, since they also run under Float")
    samples = inputs if isinstance(inputs, Streams) else _arguments.array(name, inputs)
    if not samples.shape or 0 in samples.shape:
        raise ValueError(f"{name} must hold at least one sample, but has shape {samples.shape}")
    return samples


def in_float(simulator: Simulator) -> Simulator:
    """Its layers keep their names. Levels that the design is given become the reals they mean."""
    network = wrapped_network(simulator._native.real_network())
    return Simulator(
        network, Float(), device=simulator.device, input_spikes=simulator._input_spikes
    )


def takes_levels(design: Design) -> bool:
    """Or streams, in the place of numbers; or the unit of its weights."""
    if not isinstance(design, Fixed | Stochastic):
        return False
    return (
        "levels" in (design.input_levels.scale, design.weight_levels.scale)
        or design.weight_levels.unit is not None
        or isinstance(getattr(design, "weights", None), Streams)
    )


def given_design(simulator: Simulator, name: str) -> Design:
    return simulator.design.layers.get(name, simulator.design)


def stochastic_layers(simulator: Simulator) -> dict[str, Stochastic]:
    layers = simulator.network.layers
    names = [name for name, layer in layers.items() if is_weighted(layer) or is_product(layer)]
    return {
        name: own for name in names if isinstance(own := given_design(simulator, name), Stochastic)
    }


def streamed_cycles(simulator: Simulator) -> int:
    """The longest of the streams that layers pass to each other, or 0."""
    layers = map(simulator._native.layer, simulator.network.names)
    return max((each.sent_cycles for each in layers), default=0) or simulator._native.stepped_cycles


def runs_alone(simulator: Simulator, name: str) -> bool:
    """Whether the layer takes and gives its own numbers, and no streams."""
    built = simulator._native.layer(name)
    is_pooled = tuple(built.output_shape) != output_shapes(simulator.network)[name]
    return not (
        simulator._native.stepped_cycles or built.takes_streams or built.sent_cycles or is_pooled
    )


def has_cycles(simulator: Simulator, name: str) -> bool:
    """Whether the layer's recorded output has an axis of them."""
    return bool(simulator._native.stepped_cycles or simulator._native.layer(name).sent_cycles)


def with_layers(design: Design, layers: Mapping[str, Design]) -> Design:
    with without_repeated_warnings():
        return replace(design, layers={**design.layers, **layers})


def rebuilt(simulator: Simulator, design: Design, calibration: Any = None) -> Simulator:
    """The same network and device in another design, and without calibration the same ranges."""
    with without_repeated_warnings():
        return Simulator(
            simulator.network,
            design,
            calibration,
            device=simulator.device,
            ranges=simulator.ranges if calibration is None else None,
            progress=False,
            input_spikes=simulator._input_spikes,
        )
