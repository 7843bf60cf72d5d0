"""A few tokens of a transformer are a hundred times as large as the others, and noise decides which.

Least squares would give up all other tokens to mend those, so their errors are cut down first.
"""

import numpy as np
from numpy.typing import NDArray

from .._run.layer_runner import Reals
from .._run.step_axis import own_steps

_USUAL_SHARE = 0.8
_MOST_OVER_USUAL = 3


def within_reach(
    targets: Reals, outputs: Reals, lead: int, durations: NDArray[np.int64] | None
) -> Reals:
    """The targets, with each pixel's drawn towards its ``outputs`` if it is unusually far."""
    missed = targets - outputs
    distances = np.sqrt(np.square(missed, dtype=np.float64).sum(lead, keepdims=True))
    counted = own_steps(distances, durations)
    if not counted.any():
        return targets
    most = _MOST_OVER_USUAL * np.quantile(counted[counted > 0], _USUAL_SHARE)
    excess = 1 - most / np.maximum(distances, most)
    drawn: Reals = targets - missed * excess.astype(np.float32)
    return drawn
