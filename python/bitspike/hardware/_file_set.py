"""Replace several files of a folder in one step, and touch nothing else in it.

The folder itself stays, since it may hold the user's files and be a shell's. Instead each name
becomes, for a moment, a link to ``.bitspike-swap/current/NAME``. One rename turns ``current`` from
the old files to the new, and then each link gives way to its file.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from .. import _arguments
from .._support.whole_file import (
    real_path,
    require_replaceable,
    require_writable_folder,
    unfinished_folder,
    write_to_disk,
)

_SWAP = ".bitspike-swap"
_CURRENT = Path(_SWAP, "current")


def require_folder(folder: _arguments.PathLike) -> Path:
    """Goes before the work whose files are to be written into it."""
    target = _arguments.path("folder", folder)
    if not real_path(target).parent.is_dir() or (target.exists() and not target.is_dir()):
        raise OSError(f"cannot write into '{target}': it is not a folder, nor a new name in one")
    require_writable_folder(target)
    return target


def export_files(
    folder: Path, files: Mapping[str, Iterable[bytes]], title_of: Callable[[Path], bytes]
) -> None:
    """They replace those that begin with their title. A copy under another name is the user's."""

    def is_exported(file: Path) -> bool:
        if not (file.is_file() and os.access(file, os.R_OK)):
            return False
        with file.open("rb") as opened:
            return opened.read(len(title_of(file))) == title_of(file)

    for file in map(folder.joinpath, files):
        if file.exists() and not is_exported(file):
            raise OSError(
                f"cannot write '{file}': something that bitspike did not export has that name"
            )
    earlier = list(filter(is_exported, folder.glob("*")))
    for file in earlier:
        require_replaceable(file)
    with replacing_files(folder, [file.name for file in earlier]) as unfinished:
        for name, lines in files.items():
            with (unfinished / name).open("wb") as written:
                written.writelines(lines)


@contextmanager
def replacing_files(folder: Path, old: list[str]) -> Iterator[Path]:
    """Gives a folder to fill, whose files replace those named ``old`` unless there is an error."""
    folder = real_path(folder)
    with unfinished_folder(folder if folder.is_dir() else folder.parent) as unfinished:
        # Not the temporary folder itself, which only its owner can read.
        (new := unfinished / "swap" / "new").mkdir(parents=True)
        yield new
        for file in new.iterdir():
            write_to_disk(file)
        if not folder.is_dir():
            new.rename(folder)
            return
        _settle(folder)
        try:
            _swap(folder, old, new)
            _settle(folder)
        except BaseException:  # Ctrl-C can come in the middle of settling, too.
            _settle(folder)
            raise


def _swap(folder: Path, old: list[str], new: Path) -> None:
    names = [file.name for file in new.iterdir()]
    prepared = new.parent
    try:
        _prepare(prepared, folder, old, names)
    except OSError:
        # A file system without links, such as FAT, has only renames of single files.
        _move_all(folder, old, new)
        return
    swap = prepared.rename(folder / _SWAP)
    for link in list((swap / "links").iterdir()):
        link.replace(folder / link.name)
    (swap / "next").replace(folder / _CURRENT)


def _prepare(swap: Path, folder: Path, old: list[str], new: list[str]) -> None:
    (swap / "old").mkdir()
    (swap / "links").mkdir()
    for name in old:
        (swap / "old" / name).hardlink_to(real_path(folder / name))
    for name in {*old, *new}:
        (swap / "links" / name).symlink_to(_CURRENT / name)
    (swap / _CURRENT.name).symlink_to("old")
    (swap / "next").symlink_to("new")


def _settle(folder: Path) -> None:
    """Makes plain files of whichever set is current, also after a swap that was killed."""
    if not (folder / _SWAP).exists():
        return
    for link in list(folder.iterdir()):
        if link.is_symlink() and link.readlink() == _CURRENT / link.name:
            if (file := folder / _CURRENT / link.name).exists():
                file.replace(link)
            else:
                link.unlink()
    shutil.rmtree(folder / _SWAP)


def _move_all(folder: Path, old: list[str], new: Path) -> None:
    stale = set(old) - {file.name for file in new.iterdir()}

    def move_the_rest() -> None:
        for file in list(new.iterdir()):
            file.replace(folder / file.name)
        for name in stale:
            (folder / name).unlink(missing_ok=True)

    try:
        move_the_rest()
    except BaseException:
        move_the_rest()
        raise
