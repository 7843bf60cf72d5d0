"""How a dense or convolution layer shares its multipliers out over time."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import gcd, isqrt

import numpy as np

from .netlist import Integers, ceil_div, divisors
from .stages import Image, Reading

# What a filter and an input cost beside their multipliers, as so many of those.
_FILTER_COST, _INPUT_COST = 6, 3
MOST_MULTIPLIERS = 2**16


@dataclass(frozen=True)
class Work:
    """
    Attributes:
        cycles: The clocks of one pass over some of the inputs.
        run: The channels whose products are neighbours, through all taps.
        run_is_outermost: Or else the runs of one tap are neighbours.
        group: The products that an adder takes together. A fold has whole groups, or, if they
            ``may_span``, a share of one.
    """

    image: Image
    filters: int
    groups: int
    steps: int
    cycles: int
    run: int
    run_is_outermost: bool = False
    rows_first: bool = False
    group: int = 1
    may_span: bool = True

    @property
    def channels(self) -> int:
        """Of one filter."""
        return self.image.channels // self.groups

    @property
    def runs(self) -> int:
        return ceil_div(self.channels, self.run)

    @property
    def places(self) -> int:
        return self.image.taps * self.runs * self.run

    @property
    def has_one_group(self) -> bool:
        return self.may_span and self.group >= self.places


@dataclass(frozen=True)
class Folding:
    """So many filters and inputs are multiplied at a time."""

    work: Work
    filters: int
    inputs: int

    @property
    def span(self) -> int:
        """The folds of one of the adder's groups."""
        work = self.work
        return ceil_div(work.places if work.has_one_group else work.group, self.inputs)

    @property
    def folds(self) -> int:
        return ceil_div(ceil_div(self.work.places, self.inputs), self.span) * self.span

    @property
    def tiles(self) -> int:
        return self.work.filters // self.filters

    @property
    def lanes(self) -> int:
        """The fewest that bring a fold's inputs while the fold before is multiplied."""
        widest = gcd(self.work.channels, self.work.run, self.inputs)
        fits = (each for each in divisors(widest) if self.inputs <= each * self.work.cycles)
        return next(fits, widest)

    @property
    def fold_clocks(self) -> int:
        return max(self.inputs // self.lanes, self.work.cycles)

    @property
    def passes(self) -> int:
        """In one step."""
        return self.work.image.pixels * self.tiles * self.folds

    @property
    def clocks(self) -> int:
        return self.work.steps * self.passes * self.fold_clocks

    @property
    def output_lanes(self) -> int:
        """The fewest that take a tile's results away while the next is computed."""
        clocks = self.folds * self.fold_clocks
        return next(each for each in divisors(self.filters) if self.filters <= each * clocks)

    def reading(self) -> Reading:
        work, lanes = self.work, self.lanes
        return Reading(
            work.groups,
            work.channels // lanes,
            (work.run if work.run_is_outermost else work.runs * work.run) // lanes,
            work.runs if work.run_is_outermost else 1,
            work.rows_first,
            self.folds,
            self.inputs // lanes,
            self.fold_clocks,
            self.tiles // work.groups,
        )

    def weight_places(self) -> Integers:
        """(folds, inputs): each one's index in a filter's (channel, row, column), or -1."""
        work, image = self.work, self.work.image
        index = np.arange(work.runs * work.run * image.taps)
        index[index >= work.channels * image.taps] = -1
        runs = work.runs if work.run_is_outermost else 1
        taps = index.reshape(runs, -1, image.rows.kernel, image.columns.kernel)
        order = taps.transpose((0, 2, 3, 1) if work.rows_first else (0, 3, 2, 1)).ravel()
        whole = np.pad(order, (0, self.folds * self.inputs - order.size), constant_values=-1)
        return whole.reshape(self.folds, self.inputs)


def _takes(work: Work, inputs: int) -> bool:
    return (
        work.has_one_group
        or inputs % work.group == 0
        or (work.may_span and work.group % inputs == 0)
    )


def _input_counts(work: Work) -> Iterator[int]:
    """All that could be the best for some pace."""
    for unit in {1 if work.has_one_group else work.group, *divisors(gcd(work.channels, work.run))}:
        units = ceil_div(work.places, unit)
        small = range(1, isqrt(units) + 2)
        yield from (
            unit * each
            for each in {*small, *(ceil_div(units, folds) for folds in small)}
            if each <= units
        )
    yield from divisors(work.group) if not work.has_one_group else ()


def chosen_folding(work: Work, pace: int) -> Folding:
    """The smallest that keeps the pace, or else the fastest."""
    counts = sorted({each for each in _input_counts(work) if _takes(work, each)})
    foldings = [
        Folding(work, filters, inputs)
        for filters in divisors(work.filters // work.groups)
        for inputs in counts
        if filters * inputs <= MOST_MULTIPLIERS or (filters, inputs) == (1, counts[0])
    ]

    def rank(own: Folding) -> tuple[int, ...]:
        size = own.filters * (own.inputs + _FILTER_COST) + _INPUT_COST * own.inputs
        return max(own.clocks, pace), size, own.clocks

    return min(foldings, key=rank)


def given_folding(work: Work, filters: int, inputs: int) -> Folding:
    each = work.filters // work.groups
    if filters < 1 or each % filters != 0:
        raise ValueError(f"the filters at a time must divide the {each} of a group, not {filters}")
    most = work.places if work.has_one_group else ceil_div(work.places, work.group) * work.group
    if not 1 <= inputs <= most:
        raise ValueError(f"the inputs at a time must be from 1 to {most}, not {inputs}")
    if not _takes(work, inputs):
        rule = "a multiple or a divisor" if work.may_span else "a multiple"
        raise ValueError(
            f"the inputs at a time must be {rule} of the {work.group} that its adder takes "
            f"together, not {inputs}"
        )
    if filters * inputs > MOST_MULTIPLIERS:
        raise ValueError(f"{filters} x {inputs} multipliers are past the limit of 2^16")
    return Folding(work, filters, inputs)
