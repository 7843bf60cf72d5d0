"""How each signal of a layer lies in a memory. Widths follow from the design, not the data."""

from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, Literal

Shape = tuple[int, ...]
Axes = dict[str, Shape]
Encoding = Literal["unsigned", "two's complement", "float32"]

SIGNED: Encoding = "two's complement"
TIME_AXES = ("sample", "step", "cycle")
_SCALING_WIDTHS = {"multiplier": 32, "bias": 64, "shift": 8}
_NEURON_COEFFICIENTS = ("leak", "gain", "current_leak", "current_gain")
_NEURON_VOLTAGES = ("threshold", "v_leak", "v_reset", "v_floor", "v_initial")


@dataclass(frozen=True)
class Layout:
    """An address counts row-major through ``axes``, and a word's bits through any ``bit_axes``."""

    axes: Axes
    width: int
    encoding: Encoding = "unsigned"
    bit_axes: Axes = field(default_factory=dict)

    @property
    def depth(self) -> int:
        return prod(_joined(self.axes))

    @property
    def all_axes(self) -> Axes:
        return self.axes | self.bit_axes

    @property
    def shape(self) -> Shape:
        return _joined(self.all_axes)

    @property
    def time_shape(self) -> Shape:
        """The leading axes, along which hardware puts the values out one after another."""
        return _joined({name: own for name, own in self.axes.items() if name in TIME_AXES})

    @property
    def cycle_shape(self) -> Shape:
        """The other axes."""
        return self.shape[len(self.time_shape) :]

    @property
    def bounds(self) -> tuple[int, int]:
        """The least and the greatest value of an integer signal."""
        if self.encoding == SIGNED:
            return -(1 << self.width - 1), (1 << self.width - 1) - 1
        return 0, 1 if self.bit_axes else (1 << self.width) - 1


def _joined(axes: Axes) -> Shape:
    return tuple(size for shape in axes.values() for size in shape)


def _packed(axes: Axes, bit_axes: Axes) -> Layout:
    return Layout(axes, prod(_joined(bit_axes)), bit_axes=bit_axes)


def _up_to(axes: Axes, largest: int, signed: bool) -> Layout:
    return Layout(axes, largest.bit_length() + signed, SIGNED if signed else "unsigned")


@dataclass(frozen=True)
class Sizes:
    samples: int
    steps: int | None
    inputs: Shape
    outputs: Shape
    weights: Shape | None

    @property
    def time(self) -> Axes:
        return {"sample": (self.samples,)} | ({} if self.steps is None else {"step": (self.steps,)})


def rails_of(design: dict[str, Any]) -> int:
    return 2 if design["coding"] == "split-unipolar" else 1


def layouts(design: dict[str, Any], sizes: Sizes) -> dict[str, Layout]:
    """All that a layer has, where ``design`` is what the extension's ``layer_constants`` gives."""
    found: dict[str, Layout] = {}
    if sizes.weights is not None and design["arithmetic"] == "stochastic":
        found |= _stochastic(design, sizes, sizes.weights)
    elif sizes.weights is not None and design["arithmetic"] == "fixed":
        found |= _fixed(design, sizes, sizes.weights)
    return found | _constants(design, sizes) | _outputs(design, sizes)


def _offered(design: dict[str, Any], signals: dict[str, Layout]) -> dict[str, Layout]:
    return {name: own for name, own in signals.items() if name in design["signal_is_real"]}


def _stochastic(design: dict[str, Any], sizes: Sizes, weights: Shape) -> dict[str, Layout]:
    split = rails_of(design) == 2
    rail: Axes = {"rail": (2,)} if split else {}
    cycle: Axes = {"cycle": (design["length"],)}
    inputs, outputs = {"input": sizes.inputs}, {"output": sizes.outputs}
    stored = {"filter": weights[:1], "weight": weights[1:]}
    top = design["input_top"] * (2 if design["coding"] == "bipolar" else 1)
    offered = design["signal_is_real"]
    takes_spikes = "levels" in offered and "bits" not in offered
    largest_product = design["length"] if "streams" in offered else top if takes_spikes else 1
    fan_in = prod(weights[1:])
    found = _offered(
        design,
        {
            "levels": _up_to(sizes.time | inputs, top, split),
            "streams": _packed(sizes.time | cycle, rail | inputs),
            "bits": _up_to(sizes.time | inputs, 1, True),
            "cycle_counts": _up_to(sizes.time | cycle | rail | outputs, fan_in, False),
            "counts": _up_to(sizes.time | outputs, fan_in * largest_product, True),
        },
    )
    if "input_taps" in design and ("streams" in found or "bits" in found):
        found["seeds"] = Layout({"sample": (sizes.samples,)} | inputs, design["inputs"]["bits"])
    if "stored_levels" in design:
        found["weight_levels"] = _up_to(stored, 1 << compared_bits(design["weights"]), split)
    if "weight_taps" in design:
        found["weight_seeds"] = Layout(stored, design["weights"]["bits"])
    found["weight_streams"] = _packed(
        cycle | {"filter": weights[:1]}, rail | {"weight": weights[1:]}
    )
    return found


def compared_bits(generator: dict[str, Any]) -> int:
    return int(generator.get("compare_bits", generator["bits"]))


def _fixed(design: dict[str, Any], sizes: Sizes, weights: Shape) -> dict[str, Layout]:
    levels = _up_to(sizes.time | {"input": sizes.inputs}, design["input_top"], True)
    levels = replace(levels, width=max(levels.width, design["activation_bits"]))
    largest = prod(weights[1:]) << levels.width + design["weight_bits"] - 2
    sums = _up_to(sizes.time | {"output": sizes.outputs}, largest, True)
    stored = {"filter": weights[:1], "weight": weights[1:]}
    return {
        "levels": levels,
        "sums": replace(sums, width=design.get("accumulator_bits", sums.width)),
        "weight_levels": Layout(stored, design["weight_bits"], SIGNED),
    }


def _constants(design: dict[str, Any], sizes: Sizes) -> dict[str, Layout]:
    by_filter = {"filter": sizes.outputs[:1]}
    by_neuron = {"output": sizes.outputs}
    every = {name: Layout(by_filter, width, SIGNED) for name, width in _SCALING_WIDTHS.items()}
    every |= dict.fromkeys(_NEURON_COEFFICIENTS, Layout(by_neuron, 32, SIGNED))
    every |= dict.fromkeys(_NEURON_VOLTAGES, Layout(by_neuron, design.get("state_bits", 0), SIGNED))
    return {name: own for name, own in every.items() if name in design}


def _outputs(design: dict[str, Any], sizes: Sizes) -> dict[str, Layout]:
    outputs = {"output": sizes.outputs}

    def numbers(name: str, integer_width: int) -> Layout:
        if design["signal_is_real"].get(name):
            return Layout(sizes.time | outputs, 32, "float32")
        return Layout(sizes.time | outputs, integer_width, SIGNED)

    return _offered(
        design,
        {
            "current": numbers("current", design.get("state_bits", 0)),
            "voltage": numbers("voltage", design.get("state_bits", 0)),
            "spikes": _packed(sizes.time, outputs),
            "output": numbers("output", 32),
        },
    )
