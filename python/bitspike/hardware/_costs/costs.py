"""What each unit of logic and memory costs."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, fields

from ... import _arguments
from .cells import Cells, Group

# The NAND2 inputs that a typical gate or flip-flop drives.
_FAN_OUT = 2


@dataclass(frozen=True, kw_only=True)
class Costs:
    """The unit costs of ``estimate``: areas in square micrometres, and energies in joules.

    The defaults are SkyWater's 130 nm ``sky130_fd_sc_hd`` at 1.8 V and 25 C, as ``from_liberty``
    reads it. That library has no memory, so a bit of RAM or ROM is assumed to cost its share of
    SRAM22's macro of 256 words of 32 bits for the same process, which has one port
    (``sram22_256x32m4w8_tt_025C_1v80.lib`` in github.com/rahulk29/sram22_sky130_macros).

    Attributes:
        gate_area: Of the smallest two-input NAND.
        flip_flop_area: Of the smallest D flip-flop.
        memory_bit_area: With its share of the decoders and amplifiers.
        gate_toggle_energy: For one change of that NAND's output, which drives two more.
        flip_flop_clock_energy: For one whole clock, whether or not the flip-flop changes.
        flip_flop_toggle_energy: For one change of what it holds, with the same load.
        bit_read_energy: For each bit of a word that is read.
        bit_write_energy: For each bit that is written.

    >>> dense_memory = bs.hardware.Costs(memory_bit_area=2.0)
    >>> dense_memory.gate_area, dense_memory.memory_bit_area
    (3.7536, 2.0)
    """

    gate_area: float = 3.7536
    flip_flop_area: float = 20.0192
    memory_bit_area: float = 15.05
    gate_toggle_energy: float = 1.165e-14
    flip_flop_clock_energy: float = 4.611e-14
    flip_flop_toggle_energy: float = 3.21e-14
    bit_read_energy: float = 1.59e-13
    bit_write_energy: float = 1.42e-13

    def __post_init__(self) -> None:
        for each in fields(self):
            value = _arguments.real(each.name, getattr(self, each.name))
            if not 0 <= value < math.inf:
                raise ValueError(f"{each.name} must be finite and at least 0, not {value}")
            object.__setattr__(self, each.name, value)

    @staticmethod
    def from_liberty(path: _arguments.PathLike) -> "Costs":
        """Return the costs of a Liberty file's smallest NAND2 and D flip-flop. It may be gzipped.

        Its areas are taken to be in square micrometres. A bit of memory is assumed to cost as many
        gates as it does by default; ``dataclasses.replace`` puts in your own memory's figures.

        >>> from pathlib import Path
        >>> _ = Path("cells.lib").write_text('''library (tiny) {
        ...   capacitive_load_unit (1, ff); nom_voltage : 1.0;
        ...   cell (nand) { area : 0.8;
        ...     pin (A) { direction : input; capacitance : 1.5; }
        ...     pin (B) { direction : input; capacitance : 1.5; }
        ...     pin (Y) { direction : output; function : "!(A&B)"; } }
        ...   cell (dff) { area : 4.5; ff (S, SN) { clocked_on : "C"; next_state : "D"; }
        ...     pin (C) { direction : input; capacitance : 1.0; }
        ...     pin (D) { direction : input; capacitance : 1.0; }
        ...     pin (Q) { direction : output; function : "S"; } } }''')
        >>> costs = bs.hardware.Costs.from_liberty("cells.lib")
        >>> costs.flip_flop_area, costs.gate_toggle_energy
        (4.5, 1.5e-15)
        """
        cells = Cells(_arguments.path("path", path))
        gate_area, gate = _smallest(cells, "two-input NAND", _is_nand)
        flip_flop_area, flip_flop = _smallest(cells, "plain D flip-flop", _is_flip_flop)
        inputs = gate.pins("input").values()
        load = _FAN_OUT * sum(map(cells.capacitance, inputs)) / len(inputs)

        def driving(cell: Group) -> float:
            return cells.internal(next(iter(cell.pins("output").values())), load) + cells.charging(
                load
            )

        def driven(role: str) -> float:
            pin = flip_flop.pins("input")[flip_flop.all("ff")[0].values[role]]
            return cells.internal(pin) + cells.charging(cells.capacitance(pin))

        usual, toggle = Costs(), driving(gate) + sum(map(cells.internal, inputs)) / len(inputs)
        found = {
            "memory_bit_area": usual.memory_bit_area * gate_area / usual.gate_area,
            "gate_toggle_energy": toggle,
            "flip_flop_clock_energy": 2 * driven("clocked_on"),
            "flip_flop_toggle_energy": driving(flip_flop) + driven("next_state"),
            "bit_read_energy": usual.bit_read_energy * toggle / usual.gate_toggle_energy,
            "bit_write_energy": usual.bit_write_energy * toggle / usual.gate_toggle_energy,
        }
        rounded = {name: float(f"{value:.4g}") for name, value in found.items()}
        return Costs(gate_area=gate_area, flip_flop_area=flip_flop_area, **rounded)


def _smallest(cells: Cells, kind: str, fits: Callable[[Group], bool]) -> tuple[float, Group]:
    areas = cells.library.areas
    for name in sorted(areas, key=lambda own: (areas[own], own)):
        if cells[name].values.get("dont_use") != "true" and fits(cells[name]):
            return areas[name], cells[name]
    raise OSError(f"'{cells.file}' has no {kind}")


def _is_nand(cell: Group) -> bool:
    inputs, outputs = cell.pins("input"), list(cell.pins("output").values())
    if len(inputs) != 2 or len(outputs) != 1 or "three_state" in outputs[0].values:
        return False
    function = outputs[0].values.get("function", "")
    shape = re.sub(r"\w+", lambda name: "x" if name[0] in inputs else "?", function)
    shape = re.sub(r"\((!?x'?)\)", r"\1", re.sub(r"[\s&*]", "", shape).replace("+", "|"))
    return any(shape in (own, f"({own})") for own in ("!(xx)", "(xx)'", "!x|!x", "x'|x'"))


def _is_flip_flop(cell: Group) -> bool:
    inputs = set(cell.pins("input"))
    roles = [{own.values.get("clocked_on"), own.values.get("next_state")} for own in cell.all("ff")]
    return roles == [inputs] and bool(cell.pins("output"))
