"""A few of a transformer's tokens are fifty times as large as the others, and noise decides which.

Least squares would give up all other tokens to mend those, so their errors are cut down first.
"""

import numpy as np

from .._run.layer_runner import Reals

_USUAL_SHARE = 0.8
_MOST_OVER_USUAL = 3


def within_reach(targets: Reals, outputs: Reals) -> Reals:
    """The targets, with each pixel's drawn towards its ``outputs`` if it is unusually far."""
    missed = targets - outputs
    distances = np.sqrt(np.square(missed, dtype=np.float64).sum(1, keepdims=True))
    if not distances.any():
        return targets
    most = _MOST_OVER_USUAL * np.quantile(distances[distances > 0], _USUAL_SHARE)
    excess = 1 - most / np.maximum(distances, most)
    drawn: Reals = targets - missed * excess.astype(np.float32)
    return drawn
