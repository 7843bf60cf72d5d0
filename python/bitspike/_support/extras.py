"""The packages that only some formats need."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing(package: str, purpose: str) -> Iterator[None]:
    """Goes around a late import."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{purpose} needs the {package} package: pip install {package}", name=package
        ) from error
