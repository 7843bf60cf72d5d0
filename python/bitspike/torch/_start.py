"""Where training begins: a network that the design can hold, and that computes something in it."""

from collections.abc import Collection
from typing import Any

import numpy as np

from .._design.designs import Design, Fixed, Float, Stochastic, is_on_chip
from .._diagnosis.variants import takes_levels
from .._layers.basic import native_layer
from .._layers.equations import NeuronLayer
from .._layers.float_layers import BatchNormLayer
from .._layers.neurons import LifLayer
from .._layers.quantise import refuse_quantised
from .._layers.traits import is_weighted
from .._network import Network
from .._run.layer_runner import LayerRunner, Reals, Weighting
from .._run.simulator import Ranges, Simulator
from .._tune.draft import Draft
from .._tune.walk import Walk
from ..adders import Tree
from ..blocks import TruthTable
from ._formula import Formula

_MOST_SAMPLES = 64
# That Loihi holds.
_LEAST_LEAK = 2**-12


def refuse_untrainable(network: Network, design: Design, ranges: Ranges) -> None:
    refuse_quantised("train", network)
    for name, layer in network.layers.items():
        own = design.layers.get(name, design)
        why = None
        if is_weighted(layer) and isinstance(own, Fixed | Stochastic):
            why = _why_untrainable_streams(own) if isinstance(own, Stochastic) else None
            why = why or _why_untrainable_levels(own)
            if not why and np.ndim(ranges.get(name, 0)):
                why = (
                    "ranges by channel are not learnt; leave it out of ranges, or convert the "
                    "network of bitspike.tune, which has gains in their place"
                )
        elif isinstance(layer, NeuronLayer) and Formula(layer).loses_gradients():
            why = "its inputs reach its output only through == or a reset, which pass no gradient"
        if why:
            raise ValueError(f"cannot train layer '{name}': {why}")


def _afterwards(option: str) -> str:
    return f"train without {option}, and build the trained network with it"


def _why_untrainable_levels(design: Fixed | Stochastic) -> str | None:
    if design.input_levels.scale in ("channel", "channel_power_of_two"):
        return f"ranges by channel are not learnt; {_afterwards('that scale')}"
    if design.weight_levels.unit is not None:
        return "its weights have a given unit, which they could outgrow; give them a scale"
    return "it is given levels or streams, not real numbers" if takes_levels(design) else None


def _why_untrainable_streams(design: Stochastic) -> str | None:
    if design.streaming:
        return f"it streams; {_afterwards('streaming=True')}"
    if design.link is not None:
        return f"a link has no gradient; {_afterwards('link')}"
    if design.blocks:
        key, block = next(iter(design.blocks.items()))
        kind = type(block).__name__
        return f"the {kind} in blocks[{key!r}] has no gradient; {_afterwards('blocks')}"
    if isinstance(design.multiplier, TruthTable):
        return "the mean of a TruthTable is not known to be the product"
    if isinstance(design.adder, Tree):
        return "the mean of a Tree is not known"
    return None


def refuse_untrainable_folding(weightings: dict[str, Weighting]) -> None:
    """The shift would be added or rounded before the batch that it depends on has passed."""
    for name, place in weightings.items():
        if place.folds and is_on_chip(place.design):
            raise ValueError(
                f"cannot train layer '{name}': '{place.norm}' is folded into a chip's bias; "
                + _afterwards("the chip")
            )
        if place.folds and place.streams_bias:
            raise ValueError(
                f"cannot train layer '{name}': '{place.norm}' is folded into a bias that is an "
                "input of the adder; give fold_batch_norm=False"
            )


def lasting_ranges(
    network: Network, design: Design, ranges: dict[str, float], given: Collection[str]
) -> dict[str, float]:
    """Weights outgrow a calibration, so a chip's state gets room for any worst case."""

    def lasts(name: str) -> bool:
        layer = network.layers[name]
        if not isinstance(layer, LifLayer) or not is_on_chip(design.layers.get(name, design)):
            return True
        return layer.threshold is None and bool(np.max(layer.decay) > 1 - _LEAST_LEAK)

    kept: dict[str, Any] = {n: own for n, own in ranges.items() if n in given or lasts(n)}
    for name, own in kept.items():
        if isinstance(layer := network.layers[name], NeuronLayer):
            kept[name] = _by_variable(layer, own)
    return kept


def _by_variable(layer: NeuronLayer, ranges: Any) -> tuple[float, ...]:
    """As many as a calibration gives, so that a checkpoint fits a conversion without one."""
    parsed, inputs = native_layer(layer).derived(), len(layer.inputs)
    count = inputs + len(parsed["variables"].keys() - layer.formats.keys())
    count += parsed["output"] != parsed.get("fires")
    own = ranges if isinstance(ranges, tuple) else (ranges,)
    return (*own * (inputs if len(own) == 1 else 1), *[0.0] * count)[:count]


def with_unipolar_weights(network: Network, design: Design) -> tuple[Network, list[str]]:
    draft, changes = Draft(network), []
    for name, layer in draft.layers.items():
        coding = getattr(design.layers.get(name, design), "coding", None)
        if is_weighted(layer) and coding == "unipolar" and np.min(layer.weights) < 0:
            draft.change(name, weights=np.maximum(layer.weights, 0))
            changes.append(f"{name}: raised the negative weights to 0, for unipolar coding")
    return draft.network(), changes


def _is_new(layer: Any) -> bool:
    # Without an epsilon it is an imported product and sum.
    is_norm = isinstance(layer, BatchNormLayer) and layer.epsilon > 0
    return is_norm and not np.any(layer.mean) and not np.any(layer.variance != 1)


def with_measured_norms(network: Network, samples: Reals, device: Any) -> tuple[Network, list[str]]:
    """A batch norm that has seen no data is far from what its first training step will make it."""
    layers = network.layers
    if not any(map(_is_new, layers.values())) or network.delayed_edges:
        return network, []
    draft, changes, lead = Draft(network), [], 1 + network.has_state
    runner = LayerRunner(Simulator(network, Float(), device=device))
    walk = Walk(network, runner, samples[:: -(-len(samples) // _MOST_SAMPLES)], {})
    for name, layer in layers.items():
        edges = walk.take(name)
        if _is_new(layer) and not native_layer(layer).joins:
            values = np.moveaxis(sum(edges[1:], edges[0]), lead, -1).astype(np.float64)
            if values[..., 0].size > 1:
                others = tuple(range(values.ndim - 1))
                mean, variance = values.mean(others), values.var(others)
                draft.change(name, mean=mean, variance=variance)
                changes.append(f"{name}: took its statistics from the calibration samples")
                epsilon = draft.layers[name].epsilon
                normal = (values - mean) * np.sqrt((1 + epsilon) / (variance + epsilon))
                edges = [np.moveaxis(normal.astype(np.float32), -1, lead)]
        walk.run(name, edges)
    return draft.network(), changes
