"""The order in which a model's parts run, and the loops that go a step at a time."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from .._layers.graph import output_shapes, sources_of
from .._network import Network

Run = Callable[[str, list[Tensor]], Tensor]


@dataclass(frozen=True)
class _Stretch:
    names: list[str]
    is_loop: bool


class Graph:
    def __init__(self, network: Network) -> None:
        self.sources, self.shapes = sources_of(network), output_shapes(network)
        self._output, self._delayed = network.output, set(network.delayed_edges)
        self._stretches = _stretches(network.names, network.delayed_edges)

    def run(self, inputs: Tensor, run_part: Run) -> Tensor:
        values = {"input": inputs}
        unread = Counter(source for sources in self.sources.values() for source in sources)
        unread[self._output] += 1
        for stretch in self._stretches:
            if stretch.is_loop:
                values |= self._run_loop(stretch.names, values, run_part)
            else:
                [name] = stretch.names
                values[name] = run_part(name, [values[at] for at in self.sources[name]])
            for source in (at for name in stretch.names for at in self.sources[name]):
                unread[source] -= 1
                if not unread[source]:
                    del values[source]
        return values[self._output]

    def _run_loop(
        self, names: list[str], given: dict[str, Tensor], run_part: Run
    ) -> dict[str, Tensor]:
        read = {at for name in names for at in self.sources[name]}
        by_step = {at: given[at].split(1, 1) for at in read - set(names)}
        like = next(iter(given.values()))
        before = {at: like.new_zeros(len(like), 1, *self.shapes[at]) for at in read}
        steps = []
        for step in range(like.shape[1]):
            now = {at: each[step] for at, each in by_step.items()}
            for name in names:
                edges = [
                    (before if (at, name) in self._delayed else now)[at]
                    for at in self.sources[name]
                ]
                now[name] = run_part(name, edges)
            steps.append(before := now)
        return {name: torch.cat([step[name] for step in steps], 1) for name in names}


def _stretches(names: list[str], delayed: list[tuple[str, str]]) -> list[_Stretch]:
    """A loop takes in all that stands between the two ends of a delayed edge."""
    place = {name: at for at, name in enumerate(names)}
    reach: dict[int, int] = {}
    for edge in delayed:
        first, last = sorted(place[name] for name in edge)
        reach[first] = max(reach.get(first, 0), last)
    stretches, end = [], -1
    for at, name in enumerate(names):
        if at > end:
            stretches.append(_Stretch([], at in reach))
        stretches[-1].names.append(name)
        end = max(end, reach.get(at, at))
    return stretches
