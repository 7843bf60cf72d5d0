"""The stub of the compiled module against pybind11's signatures, which stubtest cannot read."""

import ast
import re
from pathlib import Path

from bitspike import _core


def declared_functions(body, owner):
    for node in body:
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            yield from declared_functions(node.body, getattr(owner, node.name))
        elif isinstance(node, ast.FunctionDef):
            yield owner, node


def most_arguments(function):
    """Of any overload. A signature names its arguments, and its types have no ': '."""
    signatures = re.findall(rf"^(?:\d+\. )?{function.__name__}\((.*)\) -> ", function.__doc__, re.M)
    return max(signature.count(": ") for signature in signatures)


def test_every_function_takes_as_many_arguments_as_its_stub():
    stub = ast.parse(Path(_core.__file__).with_name("_core.pyi").read_text())
    declared, bound = {}, {}
    for owner, node in declared_functions(stub.body, _core):
        function = getattr(owner, node.name)
        if not isinstance(function, property):
            name = f"{owner.__name__}.{node.name}"
            declared[name] = max(declared.get(name, 0), len(node.args.posonlyargs + node.args.args))
            bound[name] = most_arguments(function)
    assert declared and declared == bound
