"""Typical samples, as the engine reads them: a batch at a time."""

from collections.abc import Callable
from math import prod
from typing import Any, Literal

import numpy as np

from .. import _core
from .._network import Network
from .batches import are_batches, batches, naming_batch
from .inputs import native_inputs, sample_count

RangeRule = Literal["least_error", "max"]

_BATCH_VALUES = 1 << 22


class Calibration:
    """Simulators of one network that are given the same one share a run of its samples.

    They must be built one at a time, and unless all need the same layers' ranges, the samples must
    be readable more than once.
    """

    def __init__(self, samples: Any, network: Network) -> None:
        self.count = 0
        if are_batches("calibration", samples, network):
            self.native = _core.Calibration(lambda take: _feed_batches(samples, network, take))
        elif _is_costly_to_convert(samples, network):
            self.count = len(samples)
            self.native = _core.Calibration(lambda take: _feed_rows(samples, take))
        else:
            whole = native_inputs("calibration", samples)
            self.count = sample_count(whole)
            self.native = _core.Calibration(lambda take: take(whole))


def _is_costly_to_convert(samples: object, network: Network) -> bool:
    """Such as bytes, or an image that is broadcast over many steps."""
    return (
        isinstance(samples, np.ndarray)
        and samples.size > _BATCH_VALUES
        and samples.shape[1 + network.has_state :] == network.input_shape
        and not (samples.dtype == np.float32 and samples.flags.c_contiguous)
    )


def _feed_rows(samples: Any, take: Callable[[_core.Inputs], None]) -> None:
    rows = max(_BATCH_VALUES // prod(samples.shape[1:]), 1)
    for first in range(0, len(samples), rows):
        take(native_inputs("calibration", samples[first : first + rows]))


def _feed_batches(source: Any, network: Network, take: Callable[[_core.Inputs], None]) -> None:
    for batch in batches("calibration", source, network, labelled=False):
        with naming_batch("calibration", batch.number):
            take(native_inputs("calibration", batch.inputs))
