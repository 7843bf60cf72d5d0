"""The arguments of ``load``, handed to the nodes that have a use for them."""

from typing import Any


class Options:
    """Each argument is for all nodes, or is a dict from nodes' names to their own."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.preset: str | None = given.get("preset")
        self.dt: float | None = given.get("dt")
        self.warnings: list[str] = []
        self._given = given
        self._asked: set[tuple[str, str]] = set()

    def of(self, node: str, *names: str) -> dict[str, Any]:
        self._asked.update((name, node) for name in names)
        found = {name: self._given.get(name) for name in names}
        own = {
            name: each.get(node) if isinstance(each, dict) else each for name, each in found.items()
        }
        return {name: each for name, each in own.items() if each is not None}

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def report_idle(self) -> None:
        idle = []
        for name, value in self._given.items():
            takers = sorted(node for asked, node in self._asked if asked == name)
            if isinstance(value, dict) and (others := sorted(value.keys() - set(takers))):
                raise ValueError(f"{name} is given for {others}, but only {takers} can take it")
            if not takers:
                idle.append(name)
        if idle:
            self.warn(f"none of its nodes has a use for {', '.join(idle)}")
