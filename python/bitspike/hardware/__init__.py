"""Test vectors and waveforms from a trace, and the check of what hardware made of them."""

from ._compare import compare
from ._vcd import write_vcd
from ._vectors import write_vectors

__all__ = ["compare", "write_vcd", "write_vectors"]
