"""The package's modules import each other in one direction, and so do its topics."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[2] / "python" / "bitspike"


def imports_of(package):
    """Of each module, with those inside functions."""
    found = {}
    for path in package.rglob("*.py"):
        parts = path.relative_to(package).with_suffix("").parts
        targets = found[tuple(part for part in parts if part != "__init__")] = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = (*parts[: -node.level], *(node.module.split(".") if node.module else ()))
                targets |= {base} if node.module else {(*base, each.name) for each in node.names}
    return found


def sort(imports, depth):
    order = TopologicalSorter()
    for module, targets in imports.items():
        order.add(module[:depth], *({each[:depth] for each in targets} - {module[:depth]}))
    return list(order.static_order())


@pytest.mark.parametrize("depth", [1, None], ids=["topics", "modules"])
def test_there_is_no_circle(depth):
    order = sort(imports_of(PACKAGE), depth)
    assert order.index(("_nir",)) < order.index(("_network",))


def test_a_late_import_would_be_noticed(tmp_path):
    (tmp_path / "a.py").write_text("from .b import f")
    (tmp_path / "b.py").write_text("def f():\n    from . import a")
    with pytest.raises(CycleError):
        sort(imports_of(tmp_path), None)
