"""What is known so far of one design."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ._job import Block, Scores


@dataclass
class Tally:
    ranks: Counter[int] = field(default_factory=Counter)
    seconds: float = 0.0
    error: str | None = None

    def add(self, scores: Scores) -> None:
        self.ranks.update(scores.ranks.tolist())
        self.seconds += scores.seconds

    def resume(
        self, finished: Iterable[tuple[Block, Scores]], samples: int
    ) -> Iterator[tuple[int, int]]:
        """Counts each finished sample once, and gives the start and stop of each gap."""
        missing = np.ones(samples, bool)
        for block, scores in finished:
            new = missing[block.start : block.stop]
            self.add(Scores(scores.ranks[new], scores.seconds * float(new.mean())))
            new[:] = False
        edges = np.flatnonzero(np.diff(missing, prepend=False, append=False)).tolist()
        return zip(edges[::2], edges[1::2], strict=True)

    def among_first(self, places: int) -> int | None:
        if self.error is not None:
            return None
        return sum(count for rank, count in self.ranks.items() if rank < places)
