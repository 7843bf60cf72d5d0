"""What is known so far of one design."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .job import Block, Scores

Finished = tuple[Block, Scores]


def add_clipping(totals: dict[str, tuple[int, int]], more: Mapping[str, tuple[int, int]]) -> None:
    for layer, (clipped, inputs) in more.items():
        before = totals.get(layer, (0, 0))
        totals[layer] = (before[0] + clipped, before[1] + inputs)


@dataclass
class Tally:
    ranks: Counter[int] = field(default_factory=Counter)
    seconds: float = 0.0
    clipping: dict[str, tuple[int, int]] = field(default_factory=dict)
    overflows: int = 0
    has_only_ranks: bool = False
    """Of some block, nothing else is known."""
    error: str | None = None
    prices: dict[str, Any] = field(default_factory=dict)

    def add(self, scores: Scores) -> None:
        self.ranks.update(scores.ranks.tolist())
        self.seconds += scores.seconds
        add_clipping(self.clipping, scores.clipping or {})
        self.overflows += scores.overflows or 0
        self.has_only_ranks |= scores.clipping is None

    def resume(self, finished: Iterable[Finished], samples: int) -> Iterator[tuple[int, int]]:
        """Counts each finished sample once, and gives the start and stop of each gap."""
        found = list(finished)
        # Ranks can be taken from a part of a block, but its totals cannot.
        whole = _most_without_overlap([each for each in found if each[1].clipping is not None])
        missing = np.ones(samples, bool)
        for block, scores in whole + [each for each in found if each[1].clipping is None]:
            if (new := missing[block.start : block.stop]).any():
                seconds = scores.seconds * float(new.mean())
                self.add(scores._replace(ranks=scores.ranks[new], seconds=seconds))
                new[:] = False
        edges = np.flatnonzero(np.diff(missing, prepend=False, append=False)).tolist()
        return zip(edges[::2], edges[1::2], strict=True)

    def among_first(self, places: int) -> int | None:
        if self.error is not None:
            return None
        return sum(count for rank, count in self.ranks.items() if rank < places)

    @property
    def clipped(self) -> float:
        """The share of inputs in the layer that clips most."""
        return max((own / (inputs or 1) for own, inputs in self.clipping.values()), default=0.0)


def _most_without_overlap(finished: list[Finished]) -> list[Finished]:
    """The blocks that cover most samples."""
    finished = sorted(finished, key=lambda each: each[0].stop)
    stops = [block.stop for block, _ in finished]
    earlier = [bisect_right(stops, block.start) for block, _ in finished]
    covered = [0]
    for (block, _), before in zip(finished, earlier, strict=True):
        covered.append(max(covered[-1], covered[before] + block.stop - block.start))
    chosen, left = [], len(finished)
    while left > 0:
        if covered[left] > covered[left - 1]:
            chosen.append(finished[left - 1])
            left = earlier[left - 1]
        else:
            left -= 1
    return chosen[::-1]
