"""What the units of a netlist are made of, how often they switch, and what that costs."""
