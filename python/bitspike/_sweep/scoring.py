"""Run one block, and rank each sample's label among its outputs."""

import time
from collections import Counter
from functools import partial

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._run.simulator import Simulator
from .job import Block, Job, Scores
from .overheard import overheard
from .tally import add_clipping


def scores_of(simulator: Simulator, job: Job, block: Block) -> tuple[Scores, Counter[str]]:
    """Also gives, for each warning, the samples of the runs that gave it."""
    warned: Counter[str] = Counter()
    ranks, seconds, overflows, first = [], 0.0, 0, block.start
    clipping: dict[str, tuple[int, int]] = {}
    for part in job.inputs.between(block.start, block.stop):
        began = time.perf_counter()
        with overheard() as said:
            result = simulator.run(part, first_sample=first, progress=False)
        seconds += time.perf_counter() - began
        steps = result.outputs if job.network.has_state else result.outputs[:, None]
        labels = job.labels[first : first + len(part)]
        ranks.append(_core.in_standard_float_mode(partial(_ranks, steps, labels)))
        add_clipping(clipping, result.clipping)
        overflows += sum(result.overflows.values())
        warned.update(dict.fromkeys(said, len(part)))
        first += len(part)
    return Scores(np.concatenate(ranks), seconds, clipping, overflows), warned


def _ranks(outputs: NDArray[np.float32], labels: NDArray[np.int64]) -> NDArray[np.int64]:
    """In the order of ``Result.predictions``: NaN comes last, and the first of equals wins."""
    sums = np.zeros((len(outputs), *outputs.shape[2:]))
    with np.errstate(invalid="ignore"):
        for step in range(outputs.shape[1]):
            sums += outputs[:, step]
    sums = sums.reshape(len(outputs), -1)
    own = np.take_along_axis(sums, labels[:, None], axis=1)
    larger = (sums > own) | (np.isnan(own) & ~np.isnan(sums))
    equal = (sums == own) | (np.isnan(sums) & np.isnan(own))
    earlier = np.arange(sums.shape[1]) < labels[:, None]
    ranks: NDArray[np.int64] = (larger | (equal & earlier)).sum(axis=1, dtype=np.int64)
    ranks[np.isnan(sums).all(axis=1)] = sums.shape[1]
    return ranks
