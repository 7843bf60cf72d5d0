"""Read the arrays that data sets come in."""

from .choice import INPUT_NAMES, LABEL_NAMES, Found, require_one_split
from .formats import file_of, find_array, read_array
from .sample_axes import arranged

__all__ = [
    "INPUT_NAMES",
    "LABEL_NAMES",
    "Found",
    "arranged",
    "file_of",
    "find_array",
    "read_array",
    "require_one_split",
]
