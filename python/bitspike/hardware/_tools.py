"""Finding and running the programs that simulate and synthesize."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

# By program, Debian's package.
_PACKAGES = {"vvp": "iverilog", "sta": "opensta"}
_SHOWN_LINES = 20


def is_installed(program: str) -> bool:
    return shutil.which(program) is not None


def require(program: str, purpose: str) -> None:
    if not is_installed(program):
        package = _PACKAGES.get(program, program)
        raise FileNotFoundError(f"{purpose} needs {program}: apt-get install {package}")


def version(program: str) -> str:
    printed = run([program, "-version" if program == "sta" else "--version"])
    found = re.search(r"\d+\.\d[\w.+-]*", printed)
    return found[0] if found else "unknown"


def run(command: Sequence[str], folder: Path | None = None, *, may_fail: bool = False) -> str:
    """Returns all that it printed."""
    done = subprocess.run(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode != 0 and not may_fail:
        raise failure(command[0], done.stdout)
    return done.stdout


def failure(program: str, printed: str) -> RuntimeError:
    lines = printed.splitlines()
    errors = [line for line in lines if "error" in line.lower()]
    return RuntimeError(
        "\n".join([f"{program} failed:", *(errors[:_SHOWN_LINES] or lines[-_SHOWN_LINES:])])
    )
