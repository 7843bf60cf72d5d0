"""What a command says beside its results, on the standard error."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from .html import printable


def note(text: str) -> None:
    print(f"bitspike: note: {printable(text)}", file=sys.stderr)


@contextmanager
def warnings_as_notes() -> Iterator[None]:
    """Each once, as it arises, and without the line of Python that gave it."""
    said = set()

    def show(message: object, *_where: object) -> None:
        if (text := " ".join(str(message).splitlines())) not in said:
            said.add(text)
            note(text)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show  # type: ignore[assignment]
        yield
