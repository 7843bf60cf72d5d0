"""The parts of each layer."""

from ..._diagnosis.variants import Samples
from .._rtl.hardware import Hardware
from .._rtl.netlist import Literal
from .formulas import FORMULAS
from .parts import NOTHING, Parts
from .recorded import recorded, steps_of
from .switching import Switching
from .unit import Unit


def parts_of(unit: Unit) -> Parts:
    instance = unit.instance
    parameters = {
        name: int(own.value) if isinstance(own, Literal) else own
        for name, own in instance.parameters.items()
    }
    return instance.copies * FORMULAS[instance.module](unit, **parameters)


def parts_by_layer(hardware: Hardware, samples: Samples) -> dict[str, Parts]:
    """Of those that have any, in the network's order."""
    switching = Switching(hardware, recorded(hardware, samples), steps_of(hardware, samples))
    found: dict[str, Parts] = {}
    for unit in switching.units():
        layer = unit.instance.layer
        found[layer] = found.get(layer, NOTHING) + parts_of(unit)
        if unit.instance.module == "input" and hardware.net.loads:
            found[layer] += FORMULAS["loader"](unit)
    built = {name for name, own in found.items() if own.counts.any()}
    return {name: found[name] for name in hardware.net.identifiers if name in built}
