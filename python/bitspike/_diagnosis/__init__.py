"""Why a design loses accuracy, and how short its streams can be."""

from .lengths import Lengths, find_lengths
from .table import diagnose

__all__ = ["Lengths", "diagnose", "find_lengths"]
