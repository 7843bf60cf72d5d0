"""What passes from unit to unit: beats of elements, which never wait within a stage."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .netlist import Instance, Integers, Netlist, Signal, signed_bits
from .schedule import Stage


@dataclass(frozen=True)
class Whole:
    """Signed integers. With a ``power`` they stand for the reals ``k * 2**power / divisor``."""

    low: int
    high: int
    power: int | None = None
    divisor: int = 1

    @property
    def bits(self) -> int:
        return signed_bits(self.low, self.high)

    @property
    def largest(self) -> int:
        return max(-self.low, self.high)


@dataclass(frozen=True)
class Real:
    """float32, of at most this magnitude."""

    largest: float
    bits: int = field(default=32, init=False)


@dataclass(frozen=True)
class Bits:
    """A cycle of streams on their rails, or any other word."""

    bits: int


Form = Whole | Real | Bits


@dataclass(frozen=True)
class Flow:
    """
    Attributes:
        elements: Of one step.
        steps: Of one sample: the length for streams, and otherwise one.
        done: The clocks from the start of a burst of its stage to its last beat.
        transposes: Those, as (rows, columns), that would put its elements in the simulator's order.
    """

    stage: Stage
    valid: Signal
    data: Signal
    form: Form
    lanes: int
    elements: int
    steps: int
    done: int
    transposes: tuple[tuple[int, int], ...] = ()

    @property
    def beats(self) -> int:
        return self.elements // self.lanes

    @property
    def whole(self) -> Whole:
        assert isinstance(self.form, Whole)
        return self.form

    def order(self) -> Integers:
        """(beats, lanes): where the simulator holds each element."""
        return order_of(self.elements, self.transposes).reshape(self.beats, self.lanes)

    def transposed(self, rows: int, columns: int) -> "Flow":
        if rows == 1 or columns == 1:
            return self
        if self.transposes[-1:] == ((columns, rows),):
            return replace(self, transposes=self.transposes[:-1])
        return replace(self, transposes=(*self.transposes, (rows, columns)))

    def state(self) -> dict[str, int]:
        """The parameters of a unit that keeps something for each of its streams."""
        return {"lanes": self.lanes, "depth": self.beats, "length": self.steps}


def order_of(elements: int, transposes: Iterable[Sequence[int]]) -> Integers:
    order = np.arange(elements)
    for rows, columns in transposes:
        order = order % columns * rows + order // columns
    return order


def working_on(net: Netlist, flow: Flow) -> Netlist:
    net.clocks = flow.beats * flow.steps
    return net


def unit(
    net: Netlist,
    flow: Flow,
    module: str,
    form: Form,
    parameters: dict[str, Any],
    inputs: dict[str, Signal] | None = None,
    *,
    clocks: int = 1,
    **changes: Any,
) -> Flow:
    """What a module makes of a flow, so many clocks later."""
    return unit_and_instance(net, flow, module, form, parameters, inputs, clocks, **changes)[0]


def unit_and_instance(
    net: Netlist,
    flow: Flow,
    module: str,
    form: Form,
    parameters: dict[str, Any],
    inputs: dict[str, Signal] | None,
    clocks: int,
    **changes: Any,
) -> tuple[Flow, Instance]:
    result = replace(flow, form=form, done=flow.done + clocks, **changes)
    made = working_on(net, flow).add(
        module,
        parameters,
        {"in_valid": flow.valid, "in_data": flow.data, **(inputs or {})},
        {"out_valid": 1, "out_data": result.lanes * form.bits},
    )
    made.facts |= {"given": flow.form, "made": form}
    return replace(result, valid=made["out_valid"], data=made["out_data"]), made


def by_element(
    net: Netlist, flow: Flow, purpose: str, values: Any, bits: int, *, is_trained: bool = False
) -> Signal:
    """Constants that repeat through the elements as the simulator holds them, as by channel."""
    given = np.ravel(values)
    return working_on(net, flow).constants(
        purpose, flow.valid, given, bits, flow.order() % given.size, is_trained=is_trained
    )


def narrowed(net: Netlist, flow: Flow, form: Form) -> Flow:
    """The lowest bits of each element, or the same with zeros above."""
    if form.bits == flow.form.bits:
        return replace(flow, form=form)
    kept = min(form.bits, flow.form.bits)
    data = net.field(flow.data, flow.lanes, flow.form.bits, 0, kept, form.bits)
    return replace(flow, data=data, form=form)


def carrying(net: Netlist, flow: Flow, more: Signal, bits: int) -> Flow:
    """With so many more bits above each element."""
    data = net.pair(flow.lanes, flow.data, flow.form.bits, more, bits)
    return replace(flow, data=data, form=Bits(flow.form.bits + bits))
