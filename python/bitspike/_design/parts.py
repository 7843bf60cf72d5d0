"""The choices in a design for its levels, its faults and its links."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from .. import _arguments, _core
from .._bitstream.generators import Generator, generator_fields, generator_of
from .._support.values import short_repr

_PLACES = ("inputs", "weights", "stored_weights")


@dataclass(frozen=True, repr=False)
class Levels:
    """How one operand of a layer becomes levels: a ``Fixed`` word, or what a comparator sees.

    Args:
        rounding: Of the magnitude, or under bipolar coding of the signed value. "nearest" takes a
            half to the even level.
        top: The highest level. With "2^n-1", all that n bits hold, the largest values are clipped.
        scale: What a stream of all ones, or the end of a word, stands for. "channel" is the
            largest magnitude of each filter's weights, and their default; of inputs, it is a range
            for each channel. "tensor" is the largest of all weights, or the input range, and the
            inputs' default, but for depthwise layers whose channels differ much in size.
            "channel_power_of_two" and "power_of_two" round those up. With "none" it is 1, and with
            "levels" the numbers are the levels themselves.
        unit: For the weights of ``Fixed``, in place of a scale: what one level stands for, in all
            filters or in each.
        grid_bits: A value over its scale is first rounded to a multiple of ``2 ** -grid_bits``,
            half to even, and held below 1: as if it came from a register of that many bits.
        signed: False, for inputs, clips the negative ones to 0.
        load_bits: Progressive loading. A register of a sign and ``grid_bits``, or else the
            generator's bits, starts with only so many, the highest. The others are zeros.
        load_cycles: It gets as many more every so many cycles, by default in each.

    >>> levels = bs.Levels(scale="levels")
    >>> design = bs.Stochastic(16, input_levels=levels, weight_levels=levels)
    >>> net = bs.Network([bs.DenseLayer([[8, -16]])], input_shape=(2,))
    >>> bs.Simulator(net, design).run([[8, 1]], record="dense1").records["dense1"].counts
    array([[3]])
    """

    rounding: Literal["nearest", "half_up", "floor", "ceil"] = "nearest"
    top: Literal["2^n", "2^n-1"] = "2^n"
    scale: (
        Literal["channel", "channel_power_of_two", "tensor", "power_of_two", "none", "levels"]
        | None
    ) = None
    grid_bits: int | None = field(default=None, kw_only=True, repr=False)
    signed: bool = field(default=True, kw_only=True, repr=False)
    load_bits: int | None = field(default=None, kw_only=True, repr=False)
    load_cycles: int | None = field(default=None, kw_only=True, repr=False)
    unit: float | Sequence[float] | None = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        _core.check_levels(levels_fields("levels", self))
        if self.unit is not None:
            each = _arguments.doubles("unit", self.unit).ravel().tolist()
            object.__setattr__(self, "unit", each[0] if len(each) == 1 else tuple(each))

    __repr__ = short_repr


@dataclass(frozen=True)
class Faults:
    """Seeded faults: in streams under ``Stochastic``, in two's complement words under ``Fixed``.

    Args:
        flip: The chance for each bit to be flipped: of the inputs anew in each sample, and of the
            weights once.
        stuck_at_0: The chance for each wire, a whole stream or one bit of a word, to be 0 for good.
        stuck_at_1: The same for 1.
        seed: From 0 to 2**32 - 1.
        on: Any of "inputs", "weights" and "stored_weights". The last is the weights' levels in
            memory, which under ``Fixed`` is the same as "weights".

    >>> design = bs.Stochastic(64, faults=bs.Faults(stuck_at_0=1, on="weights"))
    >>> net = bs.Network([bs.DenseLayer([[1.0]])], input_shape=(1,))
    >>> bs.Simulator(net, design, ranges={"dense1": 1}).run([[1]]).outputs
    array([[0.]], dtype=float32)
    """

    flip: float = 0.0
    stuck_at_0: float = 0.0
    stuck_at_1: float = 0.0
    seed: int = 0
    on: str | Iterable[str] = ("inputs", "weights")

    def __post_init__(self) -> None:
        places = _arguments.names("on", self.on)
        if unknown := [place for place in places if place not in _PLACES]:
            raise ValueError(
                f"faults can be on {', '.join(map(repr, _PLACES))}, not {unknown[0]!r}"
            )
        object.__setattr__(self, "on", tuple(place for place in _PLACES if place in places))
        _core.check_faults(faults_fields(self))


LinkKind = Literal["rescaled", "direct", "regenerated"]


@dataclass(frozen=True, repr=False)
class Link:
    """How the sums of a stochastic layer become the streams that it passes on.

    Args:
        kind: "rescaled" brings each cycle's count and the bias to the next layer's range, through
            a counter-adder. "direct" passes the adder's own bits. "regenerated" encodes the total
            anew. By default it is the first, or the last in a network that streams through more
            than 8 layers.
        generator: For "regenerated". By default, that of the layer's inputs.
        delay: Flip-flops in each wire, which start at zero.

    >>> bs.Stochastic(256, streaming=True, link=bs.Link(delay=1)).link
    Link(kind=None, delay=1)
    """

    kind: LinkKind | None = None
    generator: Generator | None = field(default=None, kw_only=True, repr=False)
    delay: int = field(default=0, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        _core.check_link(link_fields(self))

    __repr__ = short_repr


def link_fields(link: Link) -> dict[str, Any]:
    generator = link.generator
    return {
        "kind": None if link.kind is None else _arguments.word("kind", link.kind),
        "generator": None if generator is None else generator_fields("generator", generator),
        "delay": _arguments.integer("delay", link.delay),
    }


def link_of(saved: dict[str, Any]) -> Link:
    generator = generator_of(saved["generator"]) if "generator" in saved else None
    return Link(saved.get("kind"), generator=generator, delay=saved.get("delay", 0))


def levels_fields(name: str, levels: Levels) -> dict[str, Any]:
    _arguments.instance(name, levels, Levels, "Levels(...)")
    scale = levels.scale
    counts = {own: getattr(levels, own) for own in ("grid_bits", "load_bits", "load_cycles")}
    return {
        "rounding": _arguments.word("rounding", levels.rounding),
        "top": _arguments.word("top", levels.top),
        "scale": None if scale is None else _arguments.word("scale", scale),
        **{own: _arguments.integer(own, n) for own, n in counts.items() if n is not None},
        "signed": _arguments.flag("signed", levels.signed),
        "unit": None if levels.unit is None else _arguments.per_neuron("unit", levels.unit),
    }


def levels_of(saved: dict[str, Any]) -> Levels:
    arguments: dict[str, Any] = {**saved, "signed": bool(saved.get("signed", True))}
    return Levels(**arguments)


def faults_fields(faults: Faults) -> dict[str, Any]:
    _arguments.instance("faults", faults, Faults, "Faults(...)")
    chances = ("flip", "stuck_at_0", "stuck_at_1")
    return {
        **{name: _arguments.real(name, getattr(faults, name)) for name in chances},
        "seed": _arguments.integer("seed", faults.seed),
        **{place: place in faults.on for place in _PLACES},
    }


def faults_of(saved: dict[str, Any]) -> Faults:
    numbers = {name: value for name, value in saved.items() if name not in _PLACES}
    return Faults(**numbers, on=[place for place in _PLACES if saved[place]])
