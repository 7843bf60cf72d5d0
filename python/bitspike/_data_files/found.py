from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Found:
    """An array, and where it came from."""

    values: NDArray[Any]
    source: str
    """As ``FILE`` or ``FILE:NAME``, even if no name was given."""
    name: str = ""
    is_named_by_user: bool = False
    is_from_matlab: bool = False
    """Then the axes are those that MATLAB shows."""
