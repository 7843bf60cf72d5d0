"""A network as hardware: its cost, its Verilog, and test vectors for hardware of your own."""

from ._compare import compare
from ._cosimulate import cosimulate
from ._costs.costs import Costs
from ._estimate import estimate
from ._synthesize import synthesize
from ._vcd import write_vcd
from ._vectors import write_vectors
from ._verilog import write_verilog

__all__ = [
    "Costs",
    "compare",
    "cosimulate",
    "estimate",
    "synthesize",
    "write_vcd",
    "write_vectors",
    "write_verilog",
]
