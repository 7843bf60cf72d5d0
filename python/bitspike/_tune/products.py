"""The two ranges with which a product of computed values comes closest to its float outputs."""

from collections.abc import Sequence

import numpy as np

from .._run.layer_runner import LayerRunner, Reals

_TRIAL_SAMPLES = 8
_STEPS = (2.0, 2**0.5)
_MOST_STEPS = 5
_WORTHWHILE = 0.99


def best_ranges(
    runner: LayerRunner,
    in_float: LayerRunner,
    name: str,
    operands: Sequence[Reals],
    start: tuple[float, ...],
) -> tuple[float, ...]:
    """Beside the errors of the layers before, its own would be hard to see, so both runners get
    the same operands."""
    trial = [each[:: -(-len(each) // _TRIAL_SAMPLES)] for each in operands]
    wanted = in_float.bind(name, len(trial[0])).run(*trial)["output"]

    def error(ranges: Sequence[float]) -> float:
        found = runner.bind(name, len(trial[0]), input_range=ranges).run(*trial)["output"]
        return float(np.square(found - wanted).sum(dtype=np.float64))

    best, least = start, error(start)
    for step in _STEPS:
        for operand in (0, 1):
            before = best
            for factor in (1 / step, step):
                for _ in range(_MOST_STEPS):
                    moved = float(np.float32(best[operand] * factor))
                    tried = (best[0], moved) if operand else (moved, best[1])
                    if not (own := error(tried)) < _WORTHWHILE * least:
                        break
                    best, least = tried, own
                if best != before:
                    break
    return best
