"""When each stage works, and so how deep the lines between them must be.

A stage works in bursts of a fixed number of clocks, and waits only between two of them. That makes
these times exact.
"""

from dataclasses import dataclass, field

import numpy as np

from .netlist import Integers, ceil_div


@dataclass(eq=False)
class Stage:
    """
    Attributes:
        bursts: In one step.
        needs: For each burst of a sample, how many of its rows must have come.
        frees: How many it has done with afterwards.
        returns: The clocks from its start until their room can be claimed.
    """

    layer: str
    burst_clocks: int
    bursts: int
    steps: int
    start: str
    needs: Integers
    frees: Integers
    returns: int
    reads: list["Link"] = field(default_factory=list)
    writes: list["Link"] = field(default_factory=list)

    @property
    def count(self) -> int:
        return self.bursts * self.steps

    @property
    def clocks(self) -> int:
        return self.count * self.burst_clocks

    @property
    def earliest(self) -> int:
        """A loop waits for the first beat, or the latency would depend on the pause before that."""
        return int(any(link.blank_rows for link in self.reads))


@dataclass(eq=False)
class Link:
    """Lines of ``rows``, which are a multiple of ``row_multiple``.

    Attributes:
        written: How many bursts of a sample the writer gives it. Those are its last.
        delay: The clocks from the start of one until the reader can start on it.
        blank_rows: What it holds at first.
    """

    writer: Stage
    reader: Stage
    written: int
    burst_grains: int
    row_grains: int
    delay: int
    row_multiple: int = 1
    blank_rows: int = 0
    rows: int = 0

    def __post_init__(self) -> None:
        self.writer.writes.append(self)
        self.reader.reads.append(self)

    def writers_burst(self, written: Integers) -> Integers:
        """The writer's number for each of these; negative ones stay so."""
        sample, own = np.divmod(written, self.written)
        return np.asarray((sample + 1) * self.writer.count - self.written + own)

    def awaited(self, samples: int) -> Integers:
        """For each of the reader's bursts, the writer's that it waits for."""
        rows = _through(self.reader.needs, samples) - self.blank_rows
        return self.writers_burst(-(-rows * self.row_grains // self.burst_grains) - 1)


def _through(rows: Integers, samples: int) -> Integers:
    return np.ravel(rows[-1] * np.arange(samples)[:, None] + rows)


def interval(stages: list[Stage]) -> int:
    return max(stage.clocks for stage in stages)


def size_lines(stages: list[Stage], gates_output: bool) -> None:
    """Makes room for every stage to work evenly at the slowest one's pace.

    The hardware is never later than that, so it keeps the pace and cannot lock up. The first stage
    is the input, and the last the output.
    """
    period, starts = interval(stages), dict[Stage, Integers]()
    for stage in stages:
        even = np.array([burst * period // stage.count for burst in range(stage.count)])
        lags = [stage.earliest]
        for link in stage.reads:
            if link.blank_rows == 0:
                ready = starts[link.writer][np.maximum(link.awaited(1), 0)] + link.delay
                # The output begins within a burst, but only a whole one is sure to be there.
                lags.append(int((ready - even).max()) + stage.burst_clocks * (stage is stages[-1]))
        if stage is stages[-1] and gates_output:
            lags.append(int(starts[stages[0]][-1]) + stages[0].burst_clocks)
        starts[stage] = even + max(lags)

    for link in (link for stage in stages for link in stage.reads):
        reader, written = link.reader, np.arange(link.written)
        claimed = starts[link.writer][link.writers_burst(written)]
        returned = starts[reader] + reader.returns
        samples, within = np.divmod(claimed - returned[0], period)
        latest = np.searchsorted(returned - returned[0], within, "right") - 1
        freed = samples * reader.frees[-1] + reader.frees[latest]
        grains = int(((written + 1) * link.burst_grains - freed * link.row_grains).max())
        rows = 2 * link.blank_rows or ceil_div(grains, link.row_grains)
        link.rows = ceil_div(rows, link.row_multiple) * link.row_multiple


def clocks_taken(stages: list[Stage], samples: int, gates_output: bool) -> int:
    """From the first beat in to the last one out, where neither port ever waits."""
    waits = {stage: _waits(stage, samples) for stage in stages}
    source, sink = stages[0], stages[-1]
    if gates_output:
        last = (np.arange(samples * sink.count) // sink.count + 1) * source.count - 1
        waits[sink].append((source, last.tolist(), source.burst_clocks))
    starts: dict[Stage, list[int]] = {stage: [] for stage in stages}
    while len(starts[sink]) < samples * sink.count:
        moved = [_advance(stage, samples, waits[stage], starts) for stage in stages]
        assert any(moved)
    return starts[sink][-1] + sink.burst_clocks + 1


# For each burst of a stage: another's burst, and the clocks after that one's start.
_Wait = tuple[Stage, list[int], int]


def _waits(stage: Stage, samples: int) -> list[_Wait]:
    waits = [(link.writer, link.awaited(samples).tolist(), link.delay) for link in stage.reads]
    for link in stage.writes:
        written = np.arange(samples * link.written)
        excess = (written + 1) * link.burst_grains - (link.rows - link.blank_rows) * link.row_grains
        freed = _through(link.reader.frees, samples) * link.row_grains
        awaited = np.full(samples * stage.count, -1)
        awaited[link.writers_burst(written)] = np.where(
            excess > 0, np.searchsorted(freed, excess), -1
        )
        waits.append((link.reader, awaited.tolist(), link.reader.returns))
    return waits


def _advance(
    stage: Stage, samples: int, waits: list[_Wait], starts: dict[Stage, list[int]]
) -> bool:
    own, before = starts[stage], len(starts[stage])
    for burst in range(before, samples * stage.count):
        start = own[-1] + stage.burst_clocks if own else stage.earliest
        for other, bursts, delay in waits:
            if (awaited := bursts[burst]) >= len(starts[other]):
                return burst > before
            if awaited >= 0:
                start = max(start, starts[other][awaited] + delay)
        own.append(start)
    return len(own) > before
