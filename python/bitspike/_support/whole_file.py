"""Replace a file only once the new one is whole."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def real_path(path: Path) -> Path:
    """Before Python 3.13, ``Path.resolve`` raises ``RuntimeError`` on a loop of links."""
    return Path(os.path.realpath(path))


def require_writable(target: Path) -> None:
    """Goes before the work whose result is to be written."""
    require_replaceable(target)
    with naming(f"'{target}'"), unfinished_folder(real_path(target).parent):
        pass


def require_writable_folder(folder: Path) -> None:
    """The same for a folder, which may yet have to be made."""
    real = real_path(folder)
    nearest = next(each for each in (real, *real.parents) if each.exists())
    with naming(f"into '{folder}'"), unfinished_folder(nearest):
        pass


def require_replaceable(target: Path) -> None:
    if not real_path(target).parent.is_dir() or (target.exists() and not target.is_file()):
        raise OSError(f"cannot write '{target}': it is not a file in an existing folder")
    # A rename heeds no mode of the file that it replaces, and nothing heeds one for root.
    if target.exists() and not (
        target.stat().st_mode & stat.S_IWUSR and os.access(target, os.W_OK, effective_ids=True)
    ):
        raise OSError(f"cannot write '{target}': it is read-only")


@contextmanager
def naming(what: str) -> Iterator[None]:
    """In place of a temporary name, which means nothing to the user."""
    try:
        yield
    except OSError as error:
        raise OSError(f"cannot write {what}: {error.strerror or error}") from error


@contextmanager
def unfinished_folder(within: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(".part", "bitspike-", within) as folder:
        yield Path(folder)


def write_to_disk(file: Path) -> None:
    """So that a crash after a rename cannot leave the file without its content."""
    with file.open("rb") as written:
        os.fsync(written)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Gives the path to write, which becomes ``target`` unless there is an error."""
    require_replaceable(target)
    real = real_path(target)
    with naming(f"'{target}'"), unfinished_folder(real.parent) as folder:
        unfinished = folder / target.name
        yield unfinished
        write_to_disk(unfinished)
        if real.exists():
            shutil.copymode(real, unfinished)
        unfinished.replace(real)
