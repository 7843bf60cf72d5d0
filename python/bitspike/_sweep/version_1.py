"""Which blocks of a store of version 1 hold what a sweep would find today, and under what key."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._bitstream.generators import Sobol
from .._bitstream.streams import Streams
from .._design.designs import Design, Fixed, Float, Stochastic
from .._diagnosis.variants import takes_levels
from .._layers.float_layers import ElementwiseLayer
from .._layers.neurons import LifLayer
from .._layers.traits import (
    fires,
    has_own_design,
    is_neuron,
    is_summing_pool,
    is_weighted,
    state_needs_range,
)
from .._run.simulator import Simulator
from .content import changed_arguments, digest
from .job import Block, Job, Scores

_DEFAULTS = {"inputs": Sobol(1), "weights": Sobol(2), "state_bits": 16, "coefficient_bits": 16}
# More layers now regenerate their streams by default, and version 1 had no such link.
_MOST_RESCALED_LAYERS = 8


class Version1:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._layers = job.model.network.layers
        tops = job.model.network._native.most_spikes(job.model.input_spikes)
        self._spikes = dict(zip(self._layers, tops, strict=True))
        self._is_deep = sum(map(is_weighted, self._layers.values())) > _MOST_RESCALED_LAYERS
        self._setting = digest(job.setting() | {"numerics_version": 1}, _arguments)
        self._is_number = np.zeros(len(job.labels), bool)

    def key(self, design: Design) -> str | None:
        """None if the sweep leaves a choice open that is now made in another way."""
        designs = {
            name: own
            for name, layer in self._layers.items()
            if has_own_design(layer)
            and isinstance(own := design.layers.get(name, design), Fixed | Stochastic)
        }
        if any(self._leaves_open(name, own) for name, own in designs.items()):
            return None
        if isinstance(design, Stochastic) and design.streaming and self._is_deep:
            return None
        if self._job.calibration is not None and (calibrated := self._without_range(designs)):
            if self._job.range_rule != "max":
                return None
            # It left out the inputs of neurons whose threshold is 0.
            if any(fires(self._layers[name]) for name in calibrated):
                return None
            # Calibration read levels as real numbers, and so misjudged all that lies behind them.
            stochastic = {name: own for name, own in designs.items() if isinstance(own, Stochastic)}
            if calibrated & self._behind(
                [name for name, own in stochastic.items() if takes_levels(own)]
            ):
                return None
        return digest({"setting": self._setting, "design": design}, _arguments)

    def _leaves_open(self, name: str, design: Fixed | Stochastic) -> bool:
        if is_neuron(self._layers[name]):
            return design.state_bits is None
        # Counts of spikes were clipped at 127, or at a higher top level.
        spikes = min(self._spikes[name], 2**15 - 1)
        if isinstance(design, Fixed):
            return design.activation_bits is None and spikes >= 2 ** max(design.bits - 1, 7)
        return (
            spikes >= 2**7
            or design.inputs is None
            or design.weights is None
            or (design.streaming and design.state_bits is None)
        )

    def _without_range(self, designs: dict[str, Fixed | Stochastic]) -> set[str]:
        """The layers that may need a range, and are given none."""
        needing = set()
        for name, own in designs.items():
            if is_neuron(layer := self._layers[name]):
                needing |= {name} if state_needs_range(layer) else set()
            elif isinstance(own, Fixed) or own.input_levels.scale not in ("none", "levels"):
                needing.add(name)
        if any(isinstance(own, Stochastic) and own.streaming for own in designs.values()):
            needing |= {name for name, layer in self._layers.items() if is_summing_pool(layer)}
        return needing - self._job.model.ranges.keys()

    def _behind(self, names: list[str]) -> set[str]:
        targets: dict[str, set[str]] = {}
        for source, target in self._job.model.network.edges if names else ():
            targets.setdefault(source, set()).add(target)
        reached: set[str] = set()
        while names:
            new = targets.get(names.pop(), set()) - reached
            reached |= new
            names += new
        return reached

    def has_only_numbers(self, block: Block, scores: Scores) -> bool:
        """The samples that may have been scored in spite of a NaN are run again.

        One whose outputs were all NaN got its label as its rank, and a silenced one any rank.
        Float stands in for the design, which makes a NaN of its own only where it divides.
        """
        job, rows = self._job, slice(block.start, block.stop)
        suspects = scores.ranks == job.labels[rows]
        if any(map(fires, self._layers.values())):
            parts = job.inputs.between(block.start, block.stop)
            suspects |= self._divides or ~np.concatenate([_are_finite(part) for part in parts])
        if self._divides and job.entries[block.design].design != Float() and suspects.any():
            return False
        unknown, first = suspects & ~self._is_number[rows], 0
        for part in job.inputs.between(block.start, block.stop) if unknown.any() else ():
            if len(at := np.flatnonzero(unknown[first : first + len(part)])) > 0:
                predictions = self._in_float.run(part[at], progress=False).predictions
                self._is_number[block.start + first + at] = predictions >= 0
            first += len(part)
        return bool(self._is_number[rows][suspects].all())

    @cached_property
    def _in_float(self) -> Simulator:
        return Simulator(self._job.model.network, Float(), device="cpu")

    @cached_property
    def _divides(self) -> bool:
        return any(
            isinstance(layer, ElementwiseLayer)
            and layer.operation == "divide"
            and (layer.constant is None or layer.constant_first)
            for layer in self._layers.values()
        )


def _are_finite(samples: NDArray[Any] | Streams) -> NDArray[np.bool_]:
    if isinstance(samples, Streams):
        return np.ones(len(samples), bool)
    return np.array([np.isfinite(sample).all() for sample in samples], bool)


def _arguments(value: Any) -> dict[str, Any]:
    """Without those that were the defaults then."""
    given = changed_arguments(value)
    if isinstance(value, LifLayer) and not np.any(given["v_initial"]):
        del given["v_initial"]
    if isinstance(value, Design):
        given = {name: own for name, own in given.items() if own != _DEFAULTS.get(name)}
    return given
