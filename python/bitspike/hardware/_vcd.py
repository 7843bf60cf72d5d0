"""A layer as a value change dump (IEEE 1800, 21.7), for a waveform viewer."""

import re
from collections.abc import Iterable, Iterator
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _arguments
from .._support.whole_file import replacing, require_writable
from .._trace.reader import Trace
from ._layout import TIME_AXES, Layout, words
from ._traced_layer import Samples, TracedLayer

_HALF_PERIOD_NS = 5
_MOST_VARIABLES = 2**20
_MOST_WORDS = 2**25
_MOST_CYCLES = 2**20


def write_vcd(
    trace: Trace | _arguments.PathLike,
    layer: str,
    path: _arguments.PathLike,
    *,
    samples: Samples | None = None,
    signals: str | Iterable[str] | None = None,
) -> None:
    """Write a layer's signals as waveforms, one sample after another, at 10 ns a cycle or step.

    The arguments are those of ``write_vectors``. An existing file is replaced only once the new one
    is whole.

    >>> net = bs.Network([bs.DenseLayer([[0.5, -1.0]])], input_shape=(2,))
    >>> sim = bs.Simulator(net, bs.Stochastic(16), ranges={"dense1": 1.0})
    >>> _ = sim.run([[1.0, 0.25]], trace="run.h5")
    >>> bs.hardware.write_vcd("run.h5", "dense1", "dense1.vcd", signals=["streams", "counts"])
    """
    target = _arguments.path("path", path)
    require_writable(target)
    traced = TracedLayer(trace, layer, samples)
    if target.exists() and target.samefile(traced.trace.path):
        raise OSError(f"cannot write '{target}': it is the trace")
    chosen = {name: own for name, own in traced.chosen(signals).items() if name != "samples"}
    cycles = len(traced.samples) * (traced.steps or 1) * _cycles_in_a_step(traced)
    _require_size(chosen.values(), cycles)
    waves = [_Wave(f"{i:x}.", name, own, traced) for i, (name, own) in enumerate(chosen.items())]
    with replacing(target) as unfinished, unfinished.open("w", newline="\n") as file:
        file.writelines(_declarations(traced, waves))
        file.writelines(_changes(traced, waves))


def _whole_cycles(traced: TracedLayer) -> int:
    """Of the streams that the layer runs through in each step, or 0."""
    if "streams" in traced.layouts:
        return int(vars(traced.design)["length"])
    return traced.resolved.sent_cycles


def _cycles_in_a_step(traced: TracedLayer) -> int:
    if "weight_streams" in traced.layouts and not _whole_cycles(traced):
        return int(vars(traced.design)["cycles_per_step"])
    return _whole_cycles(traced) or 1


def _moments(traced: TracedLayer) -> Iterator[dict[str, int]]:
    """For each tick of the clock, the index along each of the layer's time axes."""
    counts = len(traced.samples), traced.steps or 1, _cycles_in_a_step(traced)
    for row, step, cycle in product(*map(range, counts)):
        now = {"sample": row} if traced.steps is None else {"sample": row, "step": step}
        if _whole_cycles(traced):
            now["cycle"] = cycle
        elif "weight_streams" in traced.layouts:
            # A synapse takes its weights' cycles round and round, from the step at which it starts.
            since_rest = (traced.first_step + step) * counts[2] + cycle
            now["cycle"] = since_rest % vars(traced.design)["length"]
        yield now


def _variables(layout: Layout) -> tuple[int, ...]:
    """The axes along which a signal has variables. Each rail of packed bits has its own."""
    spread = [own for axis, own in layout.axes.items() if axis not in TIME_AXES]
    return (*(size for own in spread for size in own), *layout.bit_axes.get("rail", ()))


def _require_size(chosen: Iterable[Layout], cycles: int) -> None:
    variables = [(prod(_variables(layout)), layout) for layout in chosen]
    changing = sum(
        each
        * -(-layout.width // 64)
        * (cycles if "cycle" in layout.axes else prod(layout.time_shape))
        for each, layout in variables
    )
    for what, number, most in [
        ("variables", sum(each for each, _ in variables), _MOST_VARIABLES),
        ("cycles", cycles, _MOST_CYCLES),
        ("64-bit words", changing, _MOST_WORDS),
    ]:
        if number > most:
            raise ValueError(
                f"a VCD of {number:,} {what} is past the limit of 2^{most.bit_length() - 1}: "
                "choose fewer samples or signals"
            )


class _Wave:
    """The variables of one signal, and what they held last."""

    def __init__(self, code: str, name: str, layout: Layout, traced: TracedLayer) -> None:
        self._code, self._name, self._layout = code, name, layout
        variables = prod(_variables(layout))
        self._values = traced.values(name).reshape(*layout.time_shape, variables, -1)
        self._width = self._values.shape[-1] if layout.bit_axes else layout.width
        self._shown: tuple[int, ...] | None = None

    def declarations(self) -> Iterator[str]:
        real = self._layout.encoding == "float32"
        kind = "real 64" if real else f"wire {self._width}"
        bits = "" if real or self._width == 1 else f" [{self._width - 1}:0]"
        yield f"$scope module {self._name} $end\n"
        for number, at in enumerate(product(*map(range, _variables(self._layout)))):
            name = "_".join([self._name, *map(str, at)])
            yield f"$var {kind} {self._code}{number:x} {name}{bits} $end\n"
        yield "$upscope $end\n"

    def changes(self, now: dict[str, int]) -> Iterator[str]:
        at = tuple(index for axis, index in now.items() if axis in self._layout.axes)
        if at == self._shown:
            return
        values = self._values[at]
        changed = np.arange(len(values))
        if self._shown is not None:
            changed = np.flatnonzero((_bits(values) != _bits(self._values[self._shown])).any(-1))
        self._shown = at
        if self._layout.encoding == "float32":
            texts = [f"r{value:.16g} " for value in values[changed, 0].tolist()]
        else:
            form = "{:b}" if self._width == 1 else "b{:b} "
            texts = [form.format(word) for word in words(values[changed], self._layout)]
        for text, number in zip(texts, changed.tolist(), strict=True):
            yield f"{text}{self._code}{number:x}\n"


def _bits(values: NDArray[Any]) -> NDArray[Any]:
    return values.view(np.uint32) if values.dtype == np.float32 else values


def _declarations(traced: TracedLayer, waves: list[_Wave]) -> Iterator[str]:
    scope = re.sub(r"^(?=\d)|\W", "_", traced.name, flags=re.ASCII)
    yield "$version bitspike $end\n$timescale 1 ns $end\n"
    yield f"$scope module {scope} $end\n"
    yield "$var wire 1 clock clock $end\n"
    for axis in next(_moments(traced)):
        yield f"$var wire 32 {axis} {axis} [31:0] $end\n"
    for wave in waves:
        yield from wave.declarations()
    yield "$upscope $end\n$enddefinitions $end\n"


def _changes(traced: TracedLayer, waves: list[_Wave]) -> Iterator[str]:
    time = 0
    before: dict[str, int] = {}
    for now in _moments(traced):
        yield f"#{time}\n" if time else "#0\n$dumpvars\n"
        yield "1clock\n"
        shown = now | {"sample": traced.samples[now["sample"]]}
        yield from (f"b{at:b} {axis}\n" for axis, at in shown.items() if at != before.get(axis))
        before = shown
        for wave in waves:
            yield from wave.changes(now)
        yield "" if time else "$end\n"
        yield f"#{time + _HALF_PERIOD_NS}\n0clock\n"
        time += 2 * _HALF_PERIOD_NS
    yield f"#{time}\n"
