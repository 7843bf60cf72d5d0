"""Score blocks in one process: the caller's, or a worker of a cluster."""

import threading
from collections.abc import Generator, Mapping, Sequence
from typing import Any, NamedTuple

from .. import _core
from .._bitstream.devices import chosen
from .._design.designs import Design
from .._run.calibration import Calibration
from .._run.simulator import Simulator
from .job import Block, Job, Scores
from .overheard import overheard
from .scoring import scores_of

# Blocks arrive design by design, but for a few that overtake each other at the boundary.
_KEPT_SIMULATORS = 2


class Outcome(NamedTuple):
    """A block's scores, or else why it has none."""

    scores: Scores | None = None
    error: str | None = None
    warnings: Mapping[str, int] = {}
    """For each, how many of the samples it is true of."""


Outcomes = Generator[tuple[Block, Outcome], None, None]


def failure(error: BaseException, place: str = "") -> Outcome:
    # With the type in front, no name that a user chose starts a spreadsheet's cell.
    return Outcome(error=f"{type(error).__name__}{place}: {error}")


class Runner:
    """Keeps the last simulators and what calibration saw. A copy elsewhere starts without them."""

    def __init__(self, job: Job, device: str) -> None:
        self._job = job
        self._device = device
        self._built: dict[int, tuple[Simulator, list[str]]] = {}
        self._building = threading.Lock()
        typical = job.calibration
        self._calibration: Any = None if typical is None else Calibration(typical, job.network)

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
            simulator, said = self._simulator(block.design)
            place = f" in the block of samples {block.start} to {block.stop - 1}"
            scores, warned = scores_of(simulator, job, block)
        except Exception as error:
            return failure(error, place)
        return Outcome(scores, warnings=dict.fromkeys(said, block.stop - block.start) | warned)

    def _simulator(self, design: int) -> tuple[Simulator, list[str]]:
        with self._building:
            if design not in self._built:
                if len(self._built) == _KEPT_SIMULATORS:
                    del self._built[next(iter(self._built))]
                with overheard() as said:
                    self._built[design] = self._build(self._job.designs[design]), said
            return self._built[design]

    def _build(self, design: Design) -> Simulator:
        job = self._job
        return Simulator(
            job.network,
            design,
            self._calibration,
            self._device,
            ranges=job.ranges,
            range_rule=job.range_rule,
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
