"""Samples on their way through a network, a layer at a time."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from .._layers.graph import sources_of
from .._network import Network
from .._run.layer_runner import LayerRunner, Reals


class Walk:
    """Holds each layer's output until its last reader has taken it.

    ``delayed`` has what the edges that close loops carry, by their source. Whatever lies past the
    ``durations`` goes through the layers too, but is not data.
    """

    def __init__(
        self,
        network: Network,
        runner: LayerRunner,
        samples: Reals,
        delayed: dict[str, Reals],
        durations: NDArray[np.int64] | None = None,
    ) -> None:
        self.runner, self.durations = runner, durations
        self.rows = samples.shape[0] * (samples.shape[1] if network.has_state else 1)
        self._sources = sources_of(network)
        self._closing = set(network.delayed_edges)
        self._delayed = delayed
        self._values = {"input": samples}
        self._unread = Counter(edge[0] for edge in network.edges if edge not in self._closing)

    def take(self, name: str) -> list[Reals]:
        """What the edges into that layer carry."""
        edges = []
        for source in self._sources[name]:
            if (source, name) in self._closing:
                edges.append(self._delayed[source])
                continue
            self._unread[source] -= 1
            edges.append(self._values[source] if self._unread[source] else self._values.pop(source))
        return edges

    def put(self, name: str, output: Reals) -> Reals:
        self._values[name] = output
        return output

    def run(self, name: str, edges: list[Reals] | None = None) -> Reals:
        """The layer as it is."""
        edges = self.take(name) if edges is None else edges
        return self.put(name, self.runner.bind(name, self.rows).run(*edges)["output"])
