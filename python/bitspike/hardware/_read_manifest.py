"""Reads the manifest of a folder of Verilog, which anyone may have edited."""

import fnmatch
import json
import reprlib
from collections import Counter
from pathlib import Path
from typing import Any

from ._rtl.manifest import FILE, FORMAT, FORMAT_VERSION
from ._rtl.text import TESTBENCH, TESTBENCH_INCLUDE, TOP, expected_file


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads((folder / FILE).read_bytes())
        kind, version = manifest["format"], manifest["format_version"]
    except FileNotFoundError:
        raise FileNotFoundError(
            f"'{folder}' has no {FILE}; write_verilog makes such a folder"
        ) from None
    except (ValueError, TypeError, KeyError, RecursionError):
        kind = None
    if kind != FORMAT:
        raise OSError(f"'{folder / FILE}' is not a manifest that write_verilog made")
    if version != FORMAT_VERSION:
        raise OSError(
            f"'{folder / FILE}' has format version {version}, "
            f"and this bitspike reads {FORMAT_VERSION}"
        )
    fault = _misfit(manifest, _READ, "manifest") or _repetition(manifest)
    if fault := fault or _contradiction(manifest) or _misplaced_file(manifest):
        raise OSError(f"in '{folder / FILE}', {fault}, which write_verilog would not have written")
    return manifest


def _misfit(value: Any, form: Any, place: str) -> str | None:
    """The first entry that does not have its form: a dict, a list of one, or a test."""
    if isinstance(form, dict) and isinstance(value, dict):
        named = ((key.removesuffix("?"), own, key.endswith("?")) for key, own in form.items())
        parts = [
            (value.get(key), own, key)
            for key, own, may_lack in named
            if key in value or not may_lack
        ]
    elif isinstance(form, list) and isinstance(value, list):
        parts = [(each, form[0], f"an entry of {place}") for each in value]
    else:
        return None if callable(form) and form(value) else f"{place} is {reprlib.repr(value)}"
    return next(filter(None, (_misfit(*part) for part in parts)), None)


def _repetition(manifest: dict[str, Any]) -> str | None:
    lists = {key: manifest[key] for key in ("sources", "files")}
    for key in "name", "identifier":
        lists[f"the layers' {key}s"] = [own[key] for own in manifest["layers"]]
    for place, entries in lists.items():
        for entry, count in Counter(entries).items():
            if count > 1:
                return f"{entry!r} stands more than once in {place}"
    return None


def _contradiction(manifest: dict[str, Any]) -> str | None:
    checked = {own["name"]: own["checked"] for own in manifest["layers"] if "checked" in own}
    for name, own in checked.items():
        if any(rows * columns != own["elements"] for rows, columns in own["transposes"]):
            return f"the transposes of {name!r} are not of its elements"
    first, last = manifest["input"]["layer"], manifest["output"]
    if first not in checked or checked.get(last["layer"], {}).get("signal") != last["signal"]:
        return "the input or the output is not among the layers"
    return None


def _misplaced_file(manifest: dict[str, Any]) -> str | None:
    files, sources = set(manifest["files"]), set(manifest["sources"])
    verilog, listed = (set(fnmatch.filter(files, own)) for own in ("*.v", expected_file("*")))
    expected = {expected_file(own["identifier"]) for own in manifest["layers"] if "checked" in own}
    needed = {f"{TOP}.v", *TESTBENCH, TESTBENCH_INCLUDE, *sources, *expected}
    strays = {
        "files lacks {!r}": needed - files,
        "sources lacks {!r}": verilog - sources,
        "{!r} is a source, though not Verilog": sources - verilog,
        "{!r} is of no layer that is checked": listed - expected,
    }
    return next((said.format(min(names)) for said, names in strays.items() if names), None)


def _is_plain_name(name: object) -> bool:
    """So that it is safe as a path and in a tool's script."""
    return isinstance(name, str) and name.isascii() and all(map(str.isidentifier, name.split(".")))


def _is_count(value: object) -> bool:
    return isinstance(value, int) and 0 <= value < 2**62


def _is_pair(value: object) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(map(_is_count, value))


def _is_text(value: object) -> bool:
    return isinstance(value, str)


# The entries that are read back. Those with "?" may be missing.
_READ = {
    "ports": {"m_axis_tdata": {"bits": lambda bits: bits in range(1, 65)}},
    "has_steps": lambda value: isinstance(value, bool),
    "latency": _is_count,
    "interval": _is_count,
    "input": {"layer": _is_text},
    "output": {"layer": _is_text, "signal": _is_text},
    "layers": [
        {
            "name": _is_text,
            "identifier": lambda name: _is_plain_name(name) and "." not in name,
            "parallelism?": _is_pair,
            "checked?": {
                "signal": _is_text,
                "elements": _is_count,
                "transposes": [_is_pair],
                "unit?": lambda unit: isinstance(unit, float) and unit > 0,
            },
        }
    ],
    "sources": [_is_plain_name],
    "files": [_is_plain_name],
}
