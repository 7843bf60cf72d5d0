"""What a formula knows of an instance, beside its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from .._rtl.flows import Whole
from .._rtl.netlist import Instance, Literal


@dataclass(frozen=True)
class Unit:
    """Toggles are those of a typical bit, in one sample.

    Attributes:
        clocks: In which it works, for one sample.
        given: The toggles of its data as it comes.
        made: Those of its result.
        ports: Those of each of its inputs, and of what was measured within it.
        sources: What drives each input that is one wire.
    """

    instance: Instance
    clocks: float
    given: float
    made: float
    ports: Mapping[str, float]
    sources: Mapping[str, Instance]

    def every(self, clocks: float) -> "Unit":
        """For a part of it that moves once in so many clocks."""
        return replace(self, clocks=self.clocks / clocks)

    def taking(self, toggles: float) -> "Unit":
        return replace(self, given=toggles)

    def making(self, toggles: float) -> "Unit":
        return replace(self, made=toggles)

    def constant(self, port: str) -> int | None:
        own = self.instance.inputs[port]
        return int(own.value) if isinstance(own, Literal) else None

    def live(self, width: int) -> int:
        """Those among so many bits of its data that are not the sign of an unsigned element."""
        return (
            width - width // self.instance.facts["given"].bits
            if self.is_unsigned("given")
            else width
        )

    def is_unsigned(self, side: str) -> bool:
        """Whether what it is "given", or has "made", has a sign bit that is always 0."""
        form = self.instance.facts.get(side)
        return isinstance(form, Whole) and form.low >= 0
