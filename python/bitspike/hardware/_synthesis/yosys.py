"""The part of a Yosys run that all targets share: from the sources to a module for each layer."""

import json
import re
import shutil
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import _tools
from .._rtl.text import TOP

RAM, ROM = "bitspike_ram", "bitspike_rom"
LAYER_MODULES = f"{TOP}_*"
SCOPE = "$scopeinfo"  # What newer versions leave in place of a module that they flatten.
# How many operators deep an expression at a unit's port may be, and still count as its layer's.
_GLUE_DEPTH = 4
_LATCH = re.compile(r"Latch inferred for signal `\S*?([^\\\s]+)' ")


@dataclass
class Contents:
    """Of one layer, or of several."""

    cells: Counter[str] = field(default_factory=Counter)
    ram_bits: int = 0
    rom_bits: int = 0


def together(layers: Collection[Contents]) -> Contents:
    return Contents(
        sum((own.cells for own in layers), Counter[str]()),
        sum(own.ram_bits for own in layers),
        sum(own.rom_bits for own in layers),
    )


class Project:
    """A copy of the user's folder, where every name is safe in a script."""

    def __init__(self, source: Path, manifest: dict[str, Any], place: Path) -> None:
        self.place = place
        self.identifiers: dict[str, str] = {
            own["name"]: own["identifier"] for own in manifest["layers"]
        }
        self._first = self.identifiers[manifest["input"]["layer"]]
        sources = manifest["sources"]
        self.memories = [name for name in sources if name in (f"{RAM}.v", f"{ROM}.v")]
        self._logic = [name for name in sources if name not in self.memories]
        for name in manifest["files"]:
            shutil.copyfile(source / name, place / name)

    def run(self, commands: list[str]) -> None:
        """They find each layer flat within itself, and the memories as black boxes."""
        (self.place / "script.ys").write_text("\n".join([*self._layered(), *commands]))
        try:
            # Yosys hands ABC the path of its own temporary folder without quotes.
            command = ["yosys", "-q", "-l", "yosys.log", "-s", "script.ys"]
            _tools.run(command, self.place, environment={"TMPDIR": "."})
        except RuntimeError as error:
            raise RuntimeError("\n".join([str(error), *self._findings()])) from None

    def _layered(self) -> list[str]:
        unclaimed = f"{TOP}/c:* %i a:submod %d"
        return [
            f"read_verilog -lib {' '.join(self.memories)}",
            f"read_verilog -defer {' '.join(self._logic)}",
            f"hierarchy -check -top {TOP}",
            "proc",
            "opt_clean -purge",
            *(
                f'setattr -set submod "{own}" {TOP}/a:submod={own} %ci2 {unclaimed}'
                for own in [*self.identifiers.values()] * _GLUE_DEPTH
            ),
            f'setattr -set submod "{self._first}" * {unclaimed}',
            f"submod {TOP}",
            f"setattr -mod -set keep_hierarchy 1 {LAYER_MODULES}",
            "flatten",
            "opt_expr",
            "opt_clean",
            "select -assert-none t:$*latch*",
            "check -assert",
        ]

    def _findings(self) -> list[str]:
        """A failed assertion says only how many there are."""
        log = self.place / "yosys.log"
        text = log.read_text(errors="replace") if log.exists() else ""
        latches = [f"{signal} is a latch, which is refused" for signal in _LATCH.findall(text)]
        _, _, check = text.rpartition("Executing CHECK pass")
        problems = re.findall(r"^Warning: (.*)", check, re.M) if "check -assert'" in check else []
        return list(dict.fromkeys(latches + problems))[:10]

    def contents(self, file: str) -> dict[str, Contents]:
        """By layer, from what write_json wrote."""
        modules = json.loads((self.place / file).read_bytes())["modules"]
        found = {name: Contents() for name in self.identifiers}
        for name, own in found.items():
            module = modules.get(f"{TOP}_{self.identifiers[name]}", {"cells": {}})
            for cell in module["cells"].values():
                if cell["type"] == RAM:
                    own.ram_bits += _bits(cell, modules[RAM])
                elif cell["type"] == ROM:
                    own.rom_bits += _bits(cell, modules[ROM])
                elif cell["type"] != SCOPE:
                    own.cells[cell["type"]] += 1
        return found


def _bits(cell: dict[str, Any], module: dict[str, Any]) -> int:
    parameters = module["parameter_default_values"] | cell["parameters"]
    return int(parameters["WIDTH"], 2) * int(parameters["DEPTH"], 2)
