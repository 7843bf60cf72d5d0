"""A simulator's resolved layers as a netlist of the modules in ``verilog``, and its timing."""
