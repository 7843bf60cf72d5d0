"""Correlation and switching at a sample of each stochastic layer's multipliers and adders."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._bitstream.streams import Streams
from .._design.designs import Stochastic
from .._layers.graph import output_shapes, sources_of
from .._layers.traits import has_neurons, is_weighted
from .._run.record import Record
from .._run.simulator import Simulator
from .._support.progress import progress_bar
from ..blocks import TruthTable
from ..metrics import toggles
from .operands import Bits, Operands, Wires, operands
from .variants import Samples, stochastic_layers, without_repeated_warnings

_MOST_SAMPLES = 16
# Layers are watched together, in one run of each sample, until their streams are this many bits.
_MOST_HELD_BITS = 1 << 31


class Activity(NamedTuple):
    scc: float = np.nan
    adder_scc: float = np.nan
    input_toggles: float = np.nan
    weight_toggles: float = np.nan
    product_toggles: float = np.nan


def activities(simulator: Simulator, samples: Samples, shown: bool) -> dict[str, Activity]:
    network = simulator.network
    layers, sources = network.layers, sources_of(network)
    # No signal has the bits within a step.
    designs = {
        n: own
        for n, own in stochastic_layers(simulator).items()
        if is_weighted(layers[n]) and (own.cycles_per_step == 1 or not has_neurons(network))
    }
    shapes = output_shapes(network)
    steps = samples.length if isinstance(samples, Streams) else prod(samples.shape[1:2])
    cycles = steps if network.has_state else simulator._native.stepped_cycles
    chosen = np.random.default_rng(0).permutation(len(samples))[:_MOST_SAMPLES].tolist()

    def held_bits(name: str) -> int:
        layer, inputs = layers[name], prod(shapes[sources[name][0]])
        assert is_weighted(layer)
        return 2 * designs[name].length * (np.size(layer.weights) + inputs * (cycles or 1))

    found: dict[str, Activity] = {}
    with progress_bar("sampling", shown, len(designs) * len(chosen), unit="runs") as report:
        for names in _groups({name: held_bits(name) for name in designs}):
            watched = {name: _Watch(simulator, name, sources[name][0]) for name in names}
            record: dict[str, list[str]] = {}
            for watch in watched.values():
                record.setdefault(watch.recorded, []).append(watch.signal)
            for done, index in enumerate(chosen, 1):
                with without_repeated_warnings():
                    result = simulator.run(
                        samples[index : index + 1],
                        record=record,
                        first_sample=index,
                        progress=False,
                    )
                for name, watch in watched.items():
                    layer = layers[name]
                    assert is_weighted(layer)
                    inputs = watch.inputs(result.records[watch.recorded], index)
                    watch.add(
                        operands(
                            layer, shapes[name], watch.design, inputs, watch.weights, watch.rng
                        )
                    )
                report(len(found) * len(chosen) + done * len(names))
            found |= {name: watch.activity() for name, watch in watched.items()}
    return found


def _groups(bits: dict[str, int]) -> Iterator[list[str]]:
    names: list[str] = []
    held = 0
    for name, own in bits.items():
        if names and held + own > _MOST_HELD_BITS:
            yield names
            names, held = [], 0
        names.append(name)
        held += own
    if names:
        yield names


class _Correlation:
    """Pooled, because sparse streams seldom overlap, and would each count as -1 if independent."""

    def __init__(self) -> None:
        self._pairs = 0
        self._excess = self._most = self._least = 0.0

    def add(self, a: Streams, b: Streams) -> None:
        p, q, both = (each.counts() / a.length for each in (a, b, a & b))
        self._pairs += p.size
        self._excess += np.sum(both - p * q)
        self._most += np.sum(np.minimum(p, q) - p * q)
        self._least += np.sum(np.minimum(p * q, (1 - p) * (1 - q)))

    @property
    def scc(self) -> float:
        room = self._most if self._excess > 0 else self._least
        return np.nan if self._pairs == 0 else self._excess / room if room > 0 else 0.0


class _Watch:
    """The totals of one layer."""

    def __init__(self, simulator: Simulator, name: str, source: str) -> None:
        design, signals = simulator._built_design(name), simulator._native.layer(name).signals
        assert isinstance(design, Stochastic)
        self.design = design
        self.weights = Wires.of(simulator.weight_streams(name), self.design)
        self.rng = np.random.default_rng(0)
        offered = (signal for signal in ("streams", "bits", "levels") if signal in signals)
        self.signal = next(offered, "output")
        self.recorded = source if self.signal == "output" else name
        self._has_steps = simulator.network.has_state
        self._operands, self._products = _Correlation(), _Correlation()
        self._switched, self._transitions = np.zeros(3), 0

    def inputs(self, record: Record, index: int) -> Wires:
        recorded = getattr(record, self.signal)
        if self.signal != "streams":
            by_cycle = np.moveaxis(recorded[0], 0, -1)
            return Wires.of(Streams.from_bits(np.stack([by_cycle > 0, by_cycle < 0])), self.design)
        words, length = Wires.of(recorded, self.design)
        return Wires(
            words[:, 0, index % words.shape[2]] if self._has_steps else words[:, 0], length
        )

    def add(self, found: Operands) -> None:
        x, w = found.inputs, found.weights
        products = self._product(x[:1], w)
        if len(x) == 2:
            products |= self._product(x[1:], w[::-1])
        w = self._arriving((x[:1] | x[-1:]), w)
        self._products.add(*(Streams.from_bits(products[:, at, found.meet]) for at in (0, 1)))
        wires = [Streams.from_bits((own[0] | own[-1])[found.real]) for own in (x, w, products)]
        self._operands.add(*wires[:2])
        self._switched += [toggles(wire).sum() for wire in wires]
        self._transitions += len(wires[0]) * (wires[0].length - 1)

    def activity(self) -> Activity:
        if self._transitions == 0:
            return Activity()
        return Activity(self._operands.scc, self._products.scc, *self._switched / self._transitions)

    def _product(self, x: Bits, w: Bits) -> Bits:
        w = self._arriving(x, w)
        if isinstance(table := self.design.multiplier, TruthTable):
            return np.asarray(np.take(table.outputs, 2 * x.astype(int) + w), bool)
        return np.equal(x, w) if self.design.coding == "bipolar" else x & w

    def _arriving(self, x: Bits, w: Bits) -> Bits:
        """The weight's bit in each cycle. A conditional one's generator waits for the input."""
        if self.design.multiplier != "conditional":
            return w
        place: NDArray[np.int64] = np.cumsum(x, -1) - x
        if self.design.coding == "bipolar":
            place = np.where(x, place, np.arange(x.shape[-1]) - place)
        return np.take_along_axis(w, place, -1)
