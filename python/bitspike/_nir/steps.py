"""The step of a file, which NIR does not store: from its tool, or from what its numbers imply."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .node import ROUNDING, Node, Options

# The exporters and importers of these have no other step.
FIXED_STEPS = {"snntorch": 1e-4, "sinabs": 1.0}
# Those of the others take one, and this is its default.
USUAL_STEPS = {"norse": 1e-3, "rockpool": 1e-3, "spikingjelly": 1e-4}
# Norse 1.1 multiplies every time constant by this, unless it is told otherwise.
_NORSE_SCALE = 1e-3


def settle_step(options: Options, nodes: list[Node]) -> None:
    """Fills in the step of a preset, and warns of one that its tool did not use."""
    tool, given = options.preset, options.dt
    if tool is None:
        currents = [node for node in nodes if node.type == "CubaLIF"]
        if given and (found := _rockpool_step(currents)) and _same(given, found):
            options.warn("Rockpool wrote it, and its neurons starve without preset='rockpool'")
        return
    implied = {"rockpool": _rockpool_step, "spikingjelly": _spikingjelly_step}
    known = implied[tool](nodes) if tool in implied else FIXED_STEPS.get(tool)
    if known is not None:
        if given is not None and not _same(given, known):
            options.warn(f"{tool} wrote it for dt={known:g}, so dt={given:g} gives other spikes")
        options.dt = given or known
        return

    usual, times = USUAL_STEPS[tool], list(_fields(nodes, "tau", "tau_mem", "tau_syn"))
    shortest = min((float(each.min()) for each in times), default=math.inf)
    if tool == "norse" and shortest < usual * (1 - ROUNDING):
        usual *= _NORSE_SCALE
    elif tool == "norse" and times and given and _same(given, usual * _NORSE_SCALE):
        options.warn(
            f"with dt={given:g} its time constants are {shortest / given:.0f} steps or more. Norse "
            f"after 1.1 does not scale them, and then dt is the cells' own, {usual:g} by default"
        )
    if given is None and times:
        options.warn(
            f"it does not show its step, so dt={usual:g} is assumed, as with the defaults of "
            f"{tool}. Give dt to confirm or change that"
        )
    options.dt = given or usual


def _rockpool_step(nodes: list[Node]) -> float | None:
    """Rockpool writes r = exp(-x) / x, where x = dt / tau."""
    for node in nodes:
        for tau in _fields([node], "tau", "tau_mem"):
            for r in _fields([node], "r"):
                # Newton's method for log(x), on the neuron with the longest tau.
                log_x = -math.log(r.max())
                for _ in range(200):
                    x = math.exp(min(log_x, 100))
                    log_x -= (x + log_x + math.log(r.max())) / (x + 1)
                return _as_typed(x * float(tau.max()))
    return None


def _spikingjelly_step(nodes: list[Node]) -> float | None:
    """Its neurons have a gain of 1, but for those whose input decays, which have r = 1."""
    for node in nodes:
        for r in _fields([node], "r"):
            if node.type == "IF":
                return _as_typed(1 / float(r.max()))
            for tau in _fields([node], "tau", "tau_mem"):
                if node.type == "CubaLIF" or r.max() != 1:
                    return _as_typed(float(tau.max()) / float(r.max()))
    return None


def _fields(nodes: list[Node], *names: str) -> Iterable[NDArray[Any]]:
    """Those that are positive and finite. The others are refused later."""
    found = (np.asarray(node.unread.get(name)) for node in nodes for name in names)
    numbers = (each for each in found if each.dtype.kind in "iuf" and each.size)
    return (each for each in numbers if 0 < each.min() <= each.max() < math.inf)


def _as_typed(step: float) -> float:
    """Without the rounding error of the float32 numbers that it came from."""
    short = float(f"{step:.4g}")
    return short if _same(short, step) else step


def _same(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=4 * ROUNDING)
