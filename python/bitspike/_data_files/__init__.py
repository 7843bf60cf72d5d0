"""Read the arrays that data sets come in."""

from .choice import INPUT_NAMES, LABEL_NAMES, require_one_split
from .formats import file_of, find_array, read_array
from .found import Found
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
