"""Lists the package's public names and the command's flags."""

import argparse
import dataclasses
import inspect
import re
from functools import cached_property

import bitspike
import bitspike.torch
from bitspike._cli.main import _parser

# The special methods that users call through operators and built-ins.
OPERATORS = re.compile(r"__(and|or|xor|invert|getitem|len|iter|bool|call|array|enter|exit)__")


def public_objects(owner=bitspike, prefix="bitspike"):
    """Yields the dotted name and the object of everything public, members of classes too."""
    # A star import must not need torch.
    for name in owner.__all__ + ["torch"] * (owner is bitspike):
        found = getattr(owner, name)
        yield f"{prefix}.{name}", found
        if inspect.ismodule(found):
            yield from public_objects(found, f"{prefix}.{name}")
        elif inspect.isclass(found):
            own = [kind for kind in found.__mro__ if kind.__module__.startswith("bitspike")]
            members = {key: value for kind in own[::-1] for key, value in vars(kind).items()}
            for key, value in members.items():
                is_public = not key.startswith("_") or OPERATORS.fullmatch(key)
                if is_public and value is not None and key not in field_names(found):
                    yield f"{prefix}.{name}.{key}", getattr(value, "__func__", value)


def field_names(kind):
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return getattr(kind, "_fields", ())


def parameters(callable_object):
    """Without the annotations, whose text changes with NumPy and promises nothing."""
    bare = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(callable_object).parameters.values()
        if each.name not in ("self", "cls")
    ]
    # A class that takes private values is one that only bitspike makes.
    if any(each.name.startswith("_") or each.name == "native" for each in bare):
        return ""
    return str(inspect.Signature(bare))


def python_surface():
    for name, found in sorted(public_objects(), key=lambda pair: pair[0]):
        is_value = inspect.ismodule(found) or isinstance(found, property | cached_property)
        yield name if is_value or not callable(found) else name + parameters(found)
        if inspect.isclass(found):
            yield from (f"{name}.{key}" for key in field_names(found) if not key.startswith("_"))


def command_surface(parser=None, command="bitspike"):
    for action in (parser or _parser())._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in sorted(action.choices.items()):
                yield from command_surface(inner, f"{command} {name}")
        elif action.option_strings:
            value = "" if action.nargs == 0 else " VALUE"
            yield from (f"{command} {flag}{value}" for flag in action.option_strings)
        else:
            yield f"{command} {action.dest.upper()}"
