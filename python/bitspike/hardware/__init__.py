"""A network as hardware: its cost, its Verilog, and test vectors for hardware of your own."""

from ._compare import compare
from ._cosimulate import cosimulate
from ._synthesize import synthesize
from ._vcd import write_vcd
from ._vectors import write_vectors
from ._verilog import write_verilog

__all__ = ["compare", "cosimulate", "synthesize", "write_vcd", "write_vectors", "write_verilog"]
