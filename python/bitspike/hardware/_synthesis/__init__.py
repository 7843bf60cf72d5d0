"""What Yosys, OpenSTA and nextpnr are told, and what is read from their answers."""
