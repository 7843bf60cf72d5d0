"""Replace a file only once the new one is whole."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def real_path(path: Path) -> Path:
    """Before Python 3.13, ``Path.resolve`` raises ``RuntimeError`` on a loop of links."""
    return Path(os.path.realpath(path))


def require_writable(target: Path) -> None:
    if not real_path(target).parent.is_dir() or (target.exists() and not target.is_file()):
        raise OSError(f"cannot write '{target}': it is not a file in an existing folder")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Gives the path to write, which becomes ``target`` unless there is an error."""
    require_writable(target)
    real = real_path(target)
    try:
        with tempfile.TemporaryDirectory(".part", "bitspike-", real.parent) as folder:
            unfinished = Path(folder) / target.name
            yield unfinished
            # So that a crash after the rename cannot leave a file without its content.
            with unfinished.open("rb") as written:
                os.fsync(written)
            if real.exists():
                shutil.copymode(real, unfinished)
            unfinished.replace(real)
    except OSError as error:
        raise OSError(f"cannot write '{target}': {error.strerror or error}") from error
