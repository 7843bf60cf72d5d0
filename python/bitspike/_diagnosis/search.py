"""Which streams to halve, found with a number of whole runs that does not grow with the layers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import zip_longest
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .._design.designs import Design, Stochastic
from .._layers.graph import output_shapes
from .._layers.traits import has_neurons
from .._run.simulator import Simulator
from .._support.progress import progress_bar
from .alone import alone
from .reference import Reference
from .variants import (
    Samples,
    runs_alone,
    stochastic_layers,
    takes_levels,
    with_layers,
    without_repeated_warnings,
)

DesignAt = Callable[[int], Stochastic]

_TRIALS = 12
_MOST_SAMPLES = 32


class _Halving(NamedTuple):
    """New designs for one layer, or for all that must have one length."""

    designs: dict[str, Stochastic]
    saved: int


def work(simulator: Simulator) -> dict[str, int]:
    """Each stochastic layer's multiplications times their cycles."""
    shapes, designs = output_shapes(simulator.network), stochastic_layers(simulator)

    def terms(name: str) -> int:
        built = simulator._native.layer(name)
        return built.input_shape[-1] if built.operands else prod(built.weight_shape[1:])

    return {name: prod(shapes[name]) * terms(name) * own.length for name, own in designs.items()}


def search(
    start: Simulator,
    samples: Samples,
    good_enough: Callable[[Design], bool],
    at: DesignAt | None,
    shown: bool,
) -> Design:
    """Bisects the halvings, in the order of their harm. Then it tries those that save most."""
    together = has_neurons(start.network) or not all(
        runs_alone(start, name) for name in stochastic_layers(start)
    )

    def design_after(halvings: list[_Halving]) -> Design:
        own = {name: design for each in halvings for name, design in each.designs.items()}
        return _all_halved(start.design, own) if together else with_layers(start.design, own)

    with progress_bar("searching", shown, _TRIALS, unit="designs") as report:
        trials = 0

        def holds(halvings: list[_Halving]) -> bool:
            nonlocal trials
            verdict = good_enough(design_after(halvings))
            report(min(trials := trials + 1, _TRIALS))
            return verdict

        given = stochastic_layers(start).items()
        ladders = {name: list(_ladder(start, name, own, at)) for name, own in given}
        halvings = _in_step(ladders) if together else _by_harm(start, ladders, samples)
        good, bad = 0, len(halvings) + 1
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (middle, bad) if holds(halvings[:middle]) else (good, middle)
        kept, failed = halvings[:good], halvings[good:bad]
        left = sorted(halvings[bad:], key=lambda each: -each.saved)
        done = {name for each in failed for name in each.designs}
        for halving in left:
            if trials < _TRIALS and done.isdisjoint(halving.designs):
                if holds([*kept, halving]):
                    kept.append(halving)
                else:
                    done.update(halving.designs)
    return design_after(kept)


def _ladder(
    simulator: Simulator, name: str, design: Stochastic, at: DesignAt | None
) -> Iterator[Stochastic]:
    """A layer's design at its length, at half of that, and so on."""
    with without_repeated_warnings():
        design = replace(design, layers={})
    yield design
    fixed: dict[str, Any] = {}
    if takes_levels(design):
        # A level means what its generator's width says, which must not follow the length.
        built = simulator._built_design(name)
        fixed |= {operand: getattr(built, operand) for operand in ("inputs", "weights")}
    length = design.length
    while (length := length // 2) > 0:
        try:
            with without_repeated_warnings():
                made = at(length) if at else replace(design, length=length, **fixed)
        except ValueError:
            return
        if not isinstance(made, Stochastic) or made.length != length:
            raise ValueError(f"design_at({length}) must be a Stochastic of that length, not {made}")
        yield made


def _in_step(ladders: dict[str, list[Stochastic]]) -> list[_Halving]:
    rungs = list(zip(*ladders.values(), strict=False))
    return [_Halving(dict(zip(ladders, rung, strict=True)), 0) for rung in rungs[1:]]


def _by_harm(
    simulator: Simulator, ladders: dict[str, list[Stochastic]], samples: Samples
) -> list[_Halving]:
    """Harm is what a halving adds to the square of its layer's own error, over the work saved."""
    reference = Reference(simulator, list(ladders))
    few = samples[:: -(-len(samples) // _MOST_SAMPLES)]
    squares: dict[str, list[float]] = {name: [] for name in ladders}
    for rung in zip_longest(*ladders.values()):
        designs = zip(ladders, rung, strict=True)
        layers = {name: alone(reference, name, own) for name, own in designs if own is not None}
        for batch in reference.batches(few):
            for layer in layers.values():
                layer.run(batch)
        for name, layer in layers.items():
            squares[name].append(layer.error.relative**2)

    ranked = []
    for name, whole in work(simulator).items():
        ladder = ladders[name]
        saved = -np.diff([own.length for own in ladder]) * (whole // ladder[0].length)
        # A layer's halvings keep their order.
        with np.errstate(invalid="ignore"):
            harms = np.maximum.accumulate(np.nan_to_num(np.diff(squares[name])).clip(0) / saved)
        for harm, own, less in zip(harms.tolist(), ladder[1:], saved.tolist(), strict=True):
            ranked.append(((harm, -less), _Halving({name: own}, less)))
    return [halving for _, halving in sorted(ranked, key=lambda pair: pair[0])]


def _all_halved(design: Design, own: dict[str, Stochastic]) -> Design:
    """Naming a layer here would take away the generator that keeps it apart from the others."""
    base = next((own[name] for name in own if name not in design.layers), design)
    return with_layers(base, {name: own.get(name, given) for name, given in design.layers.items()})
