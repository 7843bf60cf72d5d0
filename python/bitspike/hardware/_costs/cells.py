"""The capacitances and energies of a Liberty file's cells."""

import math
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from .._synthesis.liberty import read_library

_STATEMENT = re.compile(r'(\w+)\s*(?::\s*("[^"]*"|[^;\n]*)|\(((?:"[^"]*"|[^)"])*)\)\s*(\{)?)|\}')
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_PREFIXES = {"": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}


@dataclass
class Group:
    kind: str
    name: str
    values: dict[str, str] = field(default_factory=dict)
    groups: list["Group"] = field(default_factory=list)

    def all(self, *kinds: str) -> list["Group"]:
        return [own for own in self.groups if own.kind in kinds]

    def pins(self, direction: str) -> dict[str, "Group"]:
        return {
            own.name: own for own in self.all("pin") if own.values.get("direction") == direction
        }


def _parsed(text: str) -> Group:
    """The body of one group, up to its closing brace."""
    opened = [whole := Group("", "")]
    for found in _STATEMENT.finditer(text):
        name, value, arguments, opens = found.groups()
        if opens:
            opened[-1].groups.append(Group(name, arguments.strip(' "')))
            opened.append(opened[-1].groups[-1])
        elif name:
            opened[-1].values[name] = (arguments if value is None else value).strip(' "')
        elif opened.pop() is whole:
            break
    return whole


def _numbers(text: str) -> list[float]:
    return list(map(float, _NUMBER.findall(text)))


class Cells:
    """In farads and joules. A cell is parsed when it is first asked for."""

    def __init__(self, file: Path) -> None:
        self.file, self.library = file, read_library(file)
        self._head = next(iter(_parsed(self.library.head).groups), Group("", ""))
        self._cells = dict[str, Group]()

    def __getitem__(self, name: str) -> Group:
        if name not in self._cells:
            self._cells[name] = _parsed(self.library.bodies[name])
        return self._cells[name]

    def _unit(self, name: str, symbol: str, usual: str = "") -> float:
        text = self._head.values.get(name, usual).lower()
        found = re.fullmatch(rf'({_NUMBER.pattern})[\s,"]*([munpf]?){symbol}', text)
        unit = float(found[1]) * _PREFIXES[found[2]] if found else 0
        if not 0 < unit < 1e9:
            raise OSError(f"'{self.file}' has no {name}, which energies need")
        return unit

    @cached_property
    def _farad(self) -> float:
        return self._unit("capacitive_load_unit", "f")

    @cached_property
    def _volt(self) -> float:
        return self._unit("voltage_unit", "v", "1v")

    def capacitance(self, pin: Group) -> float:
        usual = self._head.values.get("default_input_pin_cap", 0)
        return float(pin.values.get("capacitance", usual)) * self._farad

    def charging(self, capacitance: float) -> float:
        """For one toggle, which is half of a rise and a fall."""
        return capacitance * (self._unit("nom_voltage", "") * self._volt) ** 2 / 2

    def internal(self, pin: Group, load: float = 0) -> float:
        """For one toggle: the mean of all its tables, at their second fastest input."""
        by_supply: dict[str, list[float]] = {}
        for power in pin.all("internal_power"):
            energies = by_supply.setdefault(power.values.get("related_pg_pin", ""), [])
            tables = power.all("rise_power", "fall_power", "power")
            energies += [self._looked_up(table, load / self._farad) for table in tables]
        mean = sum(float(np.mean(own)) for own in by_supply.values() if own)
        return mean * self._farad * self._volt**2

    def _looked_up(self, table: Group, load: float) -> float:
        templates = self._head.all("power_lut_template", "lu_table_template")
        template = next((own.values for own in templates if own.name == table.name), {})
        known = template | table.values
        axes = [axis for axis in "123" if f"variable_{axis}" in known]
        indices = [_numbers(known.get(f"index_{axis}", "")) for axis in axes]
        numbers, shape = _numbers(known.get("values", "")), [len(own) for own in indices] or [1]
        if not numbers or len(numbers) != math.prod(shape):
            raise OSError(
                f"'{self.file}' has a table {table.name!r} whose {len(numbers)} values "
                f"do not fit its indices, {shape}"
            )
        values = np.reshape(numbers, shape)
        for axis, index in zip(axes, indices, strict=True):
            is_load = "capacitance" in known[f"variable_{axis}"]
            place = np.interp(load, index, range(len(index))) if is_load else min(1, len(index) - 1)
            low, share = int(place), place % 1
            values = values[low] * (1 - share) + values[min(low + 1, len(index) - 1)] * share
        return float(np.ravel(values)[0])
