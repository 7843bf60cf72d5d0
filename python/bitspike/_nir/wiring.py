"""Who feeds whom, once nested graphs are opened and the nodes that only pass values on are gone."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .node import Node, Shape

_PASS_THROUGH = ("Input", "Output", "Identity")


class Wiring:
    """``nodes`` are those that the output needs, each after one of its ``sources`` or else one of
    the ``starts``: the nodes that give their shapes to loops that the input does not lead to.

    The graph's own input and output are not among them, but the output has sources too. A source
    appears once for each path from it.
    """

    def __init__(self, graph: Node, preset: str | None) -> None:
        if graph.type != "NIRGraph":
            raise ValueError(f"it holds one {graph.type} node, not a graph")
        self._all: dict[str, Node] = {}
        self._feeding: dict[str, list[str]] = defaultdict(list)
        inputs, outputs = self._open(graph, "")
        self.input, self.output = _only("input", inputs), _only("output", outputs)
        if self._feeding[self.input]:
            raise ValueError(f"an edge leads into its input '{self.input}'")
        self.input_shape: Shape = self._all[self.input].integers("shape")

        if preset == "snntorch":
            self._drop_stray_feedback()

        needed = reached(self.output, self._feeding)
        if unfed := sorted(
            name for name in needed if name != self.input and not self._feeding[name]
        ):
            raise ValueError(f"no path leads from its input to {_listed(unfed)}")
        targets = defaultdict(list)
        for name in sorted(needed):
            for source in self._feeding[name]:
                targets[source].append(name)
        order = reached(self.input, targets)
        self.starts: set[str] = set()
        apart = set(needed) - set(order)
        # Matrices first, since the fields of neurons may be fewer than they are.
        for name in sorted(apart, key=lambda name: ("r" in self._all[name].unread, name)):
            if name in apart and self._all[name].stated_input():
                self.starts.add(name)
                order += (fresh := [each for each in reached(name, targets) if each in apart])
                apart -= set(fresh)
        if apart:
            raise ValueError(
                f"neither its input nor a field gives a shape to {_listed(sorted(apart))}"
            )
        # One that adds several signals stays, which keeps the order of the sum.
        passing = {
            name
            for name in order
            if self._all[name].type in _PASS_THROUGH and len(self._feeding[name]) == 1
        }
        origin: dict[str, str] = {}
        for name in order:
            origin[name] = origin[self._feeding[name][0]] if name in passing else name
        self.sources = {name: [origin[each] for each in self._feeding[name]] for name in order}
        self.nodes = {name: self._all[name] for name in order[1:] if name not in passing}
        self.output = origin[self.output]

    def is_snntorch_loop(self, name: str) -> bool:
        """Whether they are the neurons of an ``RLeaky`` or ``RSynaptic``, by snnTorch's names."""
        return name.endswith(".lif") and f"{name.removesuffix('lif')}w_rec" in self._feeding[name]

    def insert_after(self, source: str, node: Node) -> None:
        for sources in self.sources.values():
            sources[:] = [node.name if each == source else each for each in sources]
        self.sources[node.name] = [source]
        nodes = list(self.nodes.items())
        nodes.insert(list(self.nodes).index(source) + 1, (node.name, node))
        self.nodes = dict(nodes)
        self.output = node.name if self.output == source else self.output

    def _drop_stray_feedback(self) -> None:
        """snnTorch also leads the recurrent weights of a model's first module to the second."""
        loops = filter(self.is_snntorch_loop, self._all)
        owners = {f"{name.removesuffix('lif')}w_rec": name for name in loops}
        for target, sources in self._feeding.items():
            sources[:] = [each for each in sources if owners.get(each, target) == target]

    def _open(self, graph: Node, prefix: str) -> tuple[list[str], list[str]]:
        """Adds a graph's nodes and edges, and returns its inputs and its outputs."""
        nodes = graph.field("nodes")
        if not isinstance(nodes, dict):
            raise ValueError("a graph's nodes must be a group")
        ends: dict[str, tuple[list[str], list[str]]] = {}
        ports: dict[str, list[str]] = defaultdict(list)
        for key, fields in nodes.items():
            name = prefix + key
            try:
                node = Node(fields, name)
            except ValueError as error:
                raise ValueError(f"node '{name}': {error}") from None
            if node.type == "NIRGraph":
                ends[name] = self._open(node, f"{name}.")
                continue
            if self._all.setdefault(name, node) is not node:
                raise ValueError(f"two nodes are named '{name}'")
            ports[node.type].append(name)

        def end(key: str, side: int, edge: tuple[str, str]) -> str:
            name = prefix + key
            if name in ends:
                return _only(f"{('input', 'output')[side]} of '{name}'", ends[name][side])
            if name not in self._all:
                raise ValueError(
                    f"the edge from '{prefix}{edge[0]}' to '{prefix}{edge[1]}' needs a node named "
                    f"'{key}'{f' in {prefix[:-1]!r}' if prefix else ''}; "
                    f"the nodes there are {_listed(nodes)}"
                )
            return name

        for edge, count in Counter(_edges(graph.field("edges"))).items():
            source, target = end(edge[0], 1, edge), end(edge[1], 0, edge)
            if count > 1:
                raise ValueError(f"the edge from '{source}' to '{target}' is given twice")
            self._feeding[target].append(source)
        return ports["Input"], ports["Output"]


def _edges(stored: Any) -> list[tuple[str, str]]:
    pairs = np.asarray(stored)
    if pairs.size and (pairs.shape[1:] != (2,) or not isinstance(pairs[0, 0], bytes)):
        raise ValueError("a graph's edges must be pairs of names")
    return [(source.decode(), target.decode()) for source, target in pairs.reshape(-1, 2)]


def reached(start: str, neighbours: Mapping[str, list[str]]) -> list[str]:
    """Breadth first."""
    order, seen = [start], {start}
    for name in order:
        fresh = sorted(set(neighbours[name]) - seen)
        order += fresh
        seen.update(fresh)
    return order


def _only(what: str, names: list[str]) -> str:
    if len(names) != 1:
        raise ValueError(f"there must be one {what}, but there are {_listed(names)}")
    return names[0]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"'{name}'" for name in names) or "none"
