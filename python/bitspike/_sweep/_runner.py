"""Score blocks in one process: the caller's, or a worker of a cluster."""

import threading
import time
import warnings
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._designs import Design
from .._devices import chosen
from .._simulator import Simulator
from ._job import Block, Job, Scores

# Blocks arrive design by design, but for a few that overtake each other at the boundary.
_KEPT_SIMULATORS = 2
# One for the process, since catching warnings changes global state.
_BUILDING = threading.Lock()


class Outcome(NamedTuple):
    """A block's scores, or else why it has none."""

    scores: Scores | None = None
    error: str | None = None
    warnings: Sequence[str] = ()


Outcomes = Generator[tuple[Block, Outcome], None, None]


def failure(error: BaseException, place: str = "") -> Outcome:
    # With the type in front, no name that a user chose starts a spreadsheet's cell.
    return Outcome(error=f"{type(error).__name__}{place}: {error}")


class Runner:
    """Keeps the last simulators and the calibrated ranges. A copy elsewhere starts without them."""

    def __init__(self, job: Job, device: str) -> None:
        self._job = job
        self._device = device
        self._built: dict[int, tuple[Simulator, list[str]]] = {}
        self._known_ranges = job.ranges

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner, (self._job, self._device)

    def run(self, block: Block) -> Outcome:
        """Raises only what is wrong with this process, whatever the design."""
        job = self._job
        if job.numerics_version != _core.numerics_version:
            raise RuntimeError(
                f"a worker has bitspike {_core.version} with numerics version "
                f"{_core.numerics_version}, but the sweep has {job.numerics_version}"
            )
        chosen(self._device)
        place = ""
        try:
            simulator, warned = self._simulator(block.design)
            place = f" in the block of samples {block.start} to {block.stop - 1}"
            batch = job.batch(block.start, block.stop)
            began = time.perf_counter()
            outputs = simulator.run(batch, first_sample=block.start, progress=False).outputs
            seconds = time.perf_counter() - began
        except Exception as error:
            return failure(error, place)
        steps = outputs if job.network.has_state else outputs[:, None]
        labels = job.labels[block.start : block.stop]
        ranks = _core.in_standard_float_mode(lambda: _ranks(steps, labels))
        return Outcome(Scores(ranks, seconds), warnings=warned)

    def _simulator(self, design: int) -> tuple[Simulator, list[str]]:
        with _BUILDING:
            if design not in self._built:
                if len(self._built) == _KEPT_SIMULATORS:
                    del self._built[next(iter(self._built))]
                with warnings.catch_warnings(record=True) as caught:
                    warnings.simplefilter("always")
                    simulator = self._calibrated(self._job.designs[design])
                said = [str(each.message) for each in caught if each.category is UserWarning]
                self._built[design] = simulator, said
            return self._built[design]

    def _calibrated(self, design: Design) -> Simulator:
        """A layer's range is the same in every design, so one design's serve the next."""
        try:
            simulator = self._build(design, self._known_ranges)
        except ValueError:
            # A design refuses ranges that it has no use for.
            if self._known_ranges == self._job.ranges:
                raise
            simulator = self._build(design, self._job.ranges)
        self._known_ranges = simulator.ranges | self._known_ranges
        return simulator

    def _build(self, design: Design, ranges: dict[str, float]) -> Simulator:
        job = self._job
        return Simulator(
            job.network,
            design,
            job.calibration,
            self._device,
            ranges=ranges,
            input_spikes=job.input_spikes,
            progress=False,
        )


def run_here(job: Job, blocks: Sequence[Block], device: str) -> Outcomes:
    runner = Runner(job, device)
    failed = set()
    for block in blocks:
        if block.design not in failed:
            outcome = runner.run(block)
            if outcome.error is not None:
                failed.add(block.design)
            yield block, outcome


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
    return ranks
