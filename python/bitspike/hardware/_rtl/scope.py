"""Which layers and parts of a simulator become hardware, and what among them cannot."""

from dataclasses import dataclass, replace
from typing import Any

from ... import _core
from ..._bitstream.streams import Streams
from ..._design.designs import Design, Fixed, Float, Stochastic
from ..._diagnosis.variants import without_repeated_warnings
from ..._layers.float_layers import LayerNormLayer
from ..._layers.graph import sources_of
from ..._layers.quantise import QuantiseLayer
from ..._layers.traits import has_own_design, is_neuron, is_product, is_weighted
from ..._run.simulator import Simulator
from .equations import equation_problems
from .integers import ANY_LEVEL, Bounds
from .pools import elementwise_problems

_NO_PHILOX = "Philox is no hardware generator; give {} such as Sobol(1) or Lfsr(8)"
_ONLY_BLOCKS = ("sigmoid", "tanh", "elu", "gelu", "gelu_tanh", "erf", "sqrt")
_NO_PRODUCTS = "a product of two computed values has no circuit, and so no price and no Verilog"
_ONE_END = "end the network with one dense, convolution or neuron layer"


@dataclass(frozen=True)
class Part:
    layer: _core.ResolvedLayer
    circuit: dict[str, Any]
    operands: list[int]
    result: int


def with_whole_streams(simulator: Simulator) -> Simulator:
    """A plain chain has the same bits, but its layers are resolved for another way to them."""
    if not simulator._native.stepped_cycles:
        return simulator

    def linked(design: Design) -> Any:
        streams = isinstance(design, Stochastic) and design.streaming
        return replace(design, link="rescaled") if streams else design  # type: ignore[call-arg]

    layers = {name: linked(own) for name, own in simulator.design.layers.items()}
    with without_repeated_warnings():
        design = replace(linked(simulator.design), layers=layers)
        return Simulator(
            simulator.network, design, device=simulator.device, ranges=simulator.ranges
        )


class Scope:
    """From the ``first`` weighted layer's levels to the ``last`` layer that has a design."""

    def __init__(self, simulator: Simulator) -> None:
        self.simulator = with_whole_streams(simulator)
        self.network = network = self.simulator.network
        self._layers, self._sources = network.layers, sources_of(network)
        self.resolved = {name: self.simulator._native.layer(name) for name in network.names}
        self._makers = {
            part.result: (layer, part) for layer in self.resolved.values() for part in layer.parts
        }
        upstream = self._upstream(network.output)
        designed = [
            name
            for name in network.names
            if name in upstream and has_own_design(self._layers[name])
        ]
        if products := [name for name in designed if is_product(self._layers[name])]:
            raise ValueError(
                f"this cannot be built as hardware:\n  layer {products[0]!r}: {_NO_PRODUCTS}"
            )
        if not any(is_weighted(self._layers[name]) for name in designed):
            raise ValueError("the network has no dense or convolution layer, so nothing to build")
        fed, delayed = {"input"}, set(network.delayed_edges)
        for name in network.names:
            if any(own in fed and (own, name) not in delayed for own in self._sources[name]):
                fed.add(name)
        self.first = next((name for name in designed if name in fed), designed[0])
        self.last = self._last(designed)
        before = self._upstream(self.first, False) & fed - {self.first}
        self.before = [name for name in network.names if name in before]
        within = self._upstream(self.last) - set(self.before)
        self.names = [name for name in network.names if name in within]
        self.after = [
            name for name in network.names if name in upstream - within - set(self.before)
        ]
        self._require_buildable(designed)
        self.parts, self.levels, self.result = self._parts()

    def design(self, name: str) -> Design:
        return self.simulator._built_design(name)

    def wanted(self) -> dict[int, Bounds]:
        """For each value, the bounds beyond which nothing that reads it can tell levels apart."""
        wanted: dict[int, Bounds] = {}
        for part in reversed(self.parts):
            kind, bounds = part.circuit["kind"], wanted.get(part.result, ANY_LEVEL)
            if kind == "quantise" and "factor" not in part.circuit:
                bounds = part.circuit["low"], part.circuit["high"]
            elif kind == "relu":
                bounds = max(bounds[0], 0), max(bounds[1], 0)
            elif kind != "transpose" and part.circuit.get("takes") != "max":
                bounds = ANY_LEVEL
            for operand in part.operands:
                low, high = wanted.get(operand, bounds)
                wanted[operand] = min(low, bounds[0]), max(high, bounds[1])
        return wanted

    def _upstream(self, name: str, through_loops: bool = True) -> set[str]:
        found, waiting = set(), [name]
        delayed = set() if through_loops else set(self.network.delayed_edges)
        while waiting:
            if (own := waiting.pop()) not in found and own != "input":
                found.add(own)
                waiting += [each for each in self._sources[own] if (each, own) not in delayed]
        return found

    def _last(self, designed: list[str]) -> str:
        name = self.network.output
        while name not in designed and len(self._sources[name]) == 1:
            name = self._sources[name][0]
        return name if name in designed else designed[-1]

    def _require_buildable(self, designed: list[str]) -> None:
        problems = {name: self._problems(name) for name in self.names}
        unseen = set(self.names) - {self.last}
        for name in self.after:
            if name in designed:
                problems[name] = [f"it meets {self.last!r} only behind it; {_ONE_END}"]
            elif inner := [own for own in self._sources[name] if own in unseen]:
                problems[name] = [
                    f"it reads {inner[0]!r}, but the hardware gives only the results of "
                    f"{self.last!r}; {_ONE_END}"
                ]
        for name in self.names:
            outside = [own for own in self._sources[name] if own == "input" or own in self.before]
            if name == self.first and len(outside) < len(self._sources[name]):
                problems[name].append(
                    "a loop leads back to it, and the first layer's levels are the input; "
                    "put a dense or convolution layer before it"
                )
            elif outside and name != self.first:
                problems[name].append(
                    f"it reads {outside[0]!r}, but the hardware is given only the levels of "
                    f"{self.first!r}; let one dense or convolution layer alone read the input"
                )
        if is_neuron(self._layers[self.first]):
            problems[self.first].append(
                "the hardware is given levels; put a dense or convolution layer before it"
            )
        lines = [f"\n  layer {name!r}: {each}" for name, own in problems.items() for each in own]
        if lines:
            raise ValueError("this cannot be built as hardware:" + "".join(lines))

    def _problems(self, name: str) -> list[str]:
        layer, resolved = self._layers[name], self.resolved[name]
        if has_own_design(layer):
            design = self.design(name)
            if isinstance(design, Float):
                return ["it is in float; give it a Fixed or Stochastic design"]
            if is_weighted(layer) and (found := _design_problems(design)):
                return found
        no_circuit = f"a {type(layer).__name__} has no circuit; take it out of the network"
        if isinstance(layer, LayerNormLayer):
            return [no_circuit]
        circuits = [part.circuit() for part in resolved.parts]
        found = []
        if any(own["kind"] == "encoder" and _is_philox(own) for own in circuits):
            wanted = (
                "it inputs"
                if is_weighted(layer) and not resolved.takes_streams
                else "the link before it a generator"
            )
            found.append(_NO_PHILOX.format(wanted))
        if any(own["kind"] == "products" and _is_philox(own) for own in circuits):
            found.append(_NO_PHILOX.format("it weights"))
        # Any others are the same, and serve recordings.
        if step := next((own for own in circuits if own["kind"] == "equations"), None):
            found += equation_problems(step)
        for own in circuits:
            if own["kind"] == "elementwise":
                found += elementwise_problems(own)
            if own["kind"] == "delay" and own["steps"].min() != own["steps"].max():
                found.append("its elements have different delays; give them one")
        if found and isinstance(layer, QuantiseLayer):
            return ["a quantiser is built only with one scale for all channels, below 2^24"]
        if any(own["kind"] in _ONLY_BLOCKS for own in circuits):
            found.append("only a block makes it a circuit; give it one, or use a ReLU or a clip")
        elif not has_own_design(layer) and not self._has_circuit(name):
            found.append(no_circuit)
        return found

    def _has_circuit(self, name: str) -> bool:
        """Whether parts lead from what its sources give to what it gives."""
        given = {self.resolved[own].output_value for own in self._sources[name] if own != "input"}
        waiting = [self.resolved[name].output_value]
        while waiting:
            value = waiting.pop()
            if value in given or value == 0:
                continue
            if value not in self._makers:
                return False
            waiting += self._makers[value][1].operands
        return True

    def _parts(self) -> tuple[list[Part], int, int]:
        """Those that the result needs, in order, and the values of the input and the result."""
        makers = self._makers
        built: dict[int, Part] = {}

        def part_for(value: int) -> Part:
            if value not in built:
                layer, own = makers[value]
                built[value] = Part(layer, own.circuit(), own.operands, value)
            return built[value]

        def of_kind(name: str, kind: str) -> list[Part]:
            parts = (part_for(own.result) for own in self.resolved[name].parts)
            return [part for part in parts if part.circuit["kind"] == kind]

        products = of_kind(self.first, "products")[0]
        own = [
            part for part in of_kind(self.first, "encoder") if part.operands[0] < products.result
        ]
        levels = (own[0] if own else products).operands[0]
        result = self.resolved[self.last].output_value
        if is_weighted(self._layers[self.last]):
            result = of_kind(self.last, "products")[0].result
        self.input_rule = built[levels].circuit

        needed, waiting = set(), [result]
        while waiting:
            if (value := waiting.pop()) not in needed and value != levels:
                needed.add(value)
                waiting += part_for(value).operands
        # What closes a loop is read before its operand is made.
        loops = [
            built[value]
            for value in sorted(needed)
            if built[value].circuit["kind"] == "step_before"
        ]
        others = [
            built[value]
            for value in makers
            if value in needed and built[value].circuit["kind"] != "step_before"
        ]
        return loops + others, levels, result


def _is_philox(circuit: dict[str, Any]) -> bool:
    return len(circuit.get("generators", {}).get("numbers", [0])) == 0


def _design_problems(design: Design) -> list[str]:
    assert isinstance(design, Fixed | Stochastic)
    found, faults = [], design.faults
    if faults and (
        "inputs" in faults.on or (isinstance(design, Stochastic) and "weights" in faults.on)
    ):
        found.append("faults are not built, unless they are in stored weights; take them out")
    if isinstance(design, Stochastic):
        if isinstance(design.weights, Streams):
            found.append("its weights are given as streams; give it a generator for them")
        if design.input_levels.load_bits or design.weight_levels.load_bits:
            found.append("its levels are loaded progressively; leave out load_bits")
    return found
