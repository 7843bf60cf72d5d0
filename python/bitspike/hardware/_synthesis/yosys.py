"""The part of a Yosys run that all targets share: from the sources to a module for each layer."""

import json
import shutil
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import _tools
from .._rtl.text import TOP

RAM, ROM = "bitspike_ram", "bitspike_rom"
LAYER_MODULES = f"{TOP}_*"
# How many operators deep an expression at a unit's port may be, and still count as its layer's.
_GLUE_DEPTH = 4


@dataclass
class Contents:
    """Of one layer."""

    cells: Counter[str] = field(default_factory=Counter)
    ram_bits: int = 0
    rom_bits: int = 0


class Project:
    """A copy of the user's folder, where every name is safe in a script."""

    def __init__(self, source: Path, manifest: dict[str, Any], place: Path) -> None:
        self.place = place
        self.identifiers: dict[str, str] = {
            own["name"]: own["identifier"] for own in manifest["layers"]
        }
        for identifier in self.identifiers.values():
            if not (identifier.isascii() and identifier.isidentifier()):
                raise OSError(f"the manifest in '{source}' has {identifier!r} as an identifier")
        self._first = self.identifiers[manifest["input"]["layer"]]
        self.sources = [name for name in manifest["files"] if name in manifest["sources"]]
        self.memories = [name for name in self.sources if name in (f"{RAM}.v", f"{ROM}.v")]
        for name in manifest["files"]:
            shutil.copyfile(source / name, place / name)

    def run(self, commands: list[str]) -> None:
        (self.place / "script.ys").write_text("\n".join(commands))
        _tools.run(["yosys", "-q", "-s", "script.ys"], self.place)

    def layered(self) -> list[str]:
        """Commands that leave each layer flat within itself, and the memories as black boxes."""
        logic = [name for name in self.sources if name not in self.memories]
        unclaimed = f"{TOP}/c:* %i a:submod %d"
        return [
            f"read_verilog -lib {' '.join(self.memories)}",
            f"read_verilog -defer {' '.join(logic)}",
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

    def contents(self, file: str) -> dict[str, Contents]:
        """By layer, from what write_json wrote."""
        modules = json.loads((self.place / file).read_bytes())["modules"]
        found = {name: Contents() for name in self.identifiers}
        for name, own in found.items():
            module = modules.get(f"{TOP}_{self.identifiers[name]}", {"cells": {}})
            for cell in module["cells"].values():
                if cell["type"] == RAM:
                    own.ram_bits += _bits(cell)
                elif cell["type"] == ROM:
                    own.rom_bits += _bits(cell)
                elif cell["type"] != "$scopeinfo":
                    own.cells[cell["type"]] += 1
        return found


def _bits(memory: dict[str, Any]) -> int:
    return int(memory["parameters"]["WIDTH"], 2) * int(memory["parameters"]["DEPTH"], 2)
