"""The energy of a synthesized netlist, from the toggles of all its cells in Icarus."""

import re
from collections import defaultdict
from itertools import product

import numpy as np

import bitspike as bs

_MODULE = re.compile(r"^module \\?(bitspike_top_\w+)\b.*?(?=^endmodule)", re.M | re.S)
_ANY_MODULE = re.compile(r"^module (\w+).*?^endmodule", re.M | re.S)
_INSTANCE = re.compile(r"^  (\w+) (?:#\((.*?)^  \) )?\S+ +\((.*?)^  \);", re.M | re.S)
_CONNECTION = re.compile(r"^ +\.(\w+)\((.*)\),?$", re.M)


def measured(simulator, samples, folder, netlist, cells):
    """For a sample: joules without the clock's, those of one clock, and the bits read and written.

    Each net is looked at once in a clock, so glitches are not seen. No wire has a capacitance.
    """
    watched = {}

    def with_monitor(module):
        prices, clock, accesses = _prices(module[0], cells)
        file = folder / f"{module[1]}.bits"
        nets = [*prices, *(net for net, _, _ in accesses)]
        if not nets:
            return module[0]
        watched[file] = np.array(list(prices.values())), clock, accesses
        listed = ",\n".join(f"{{{' , '.join(nets[i : i + 32])} }}" for i in range(0, len(nets), 32))
        return (
            f'{module[0]}integer watched; initial watched = $fopen("{file}");\n'
            f"always @(negedge testbench.clk) $fdisplayb(watched, {listed});\n"
        )

    probed = folder / "probed.v"
    text = _MODULE.sub(with_monitor, netlist.read_text())
    probed.write_text(_ANY_MODULE.sub(lambda module: _as_table(module, cells), text))
    found = bs.hardware.cosimulate(simulator, folder, samples, tool="icarus", netlist=probed)
    assert found, found.message

    totals = dict.fromkeys(["switching", "clock", "read", "written"], 0.0)
    for file, (prices, clock, accesses) in watched.items():
        bits = np.array([np.frombuffer(line, np.uint8) for line in file.read_bytes().split()])
        # Neither the loading of weights nor the testbench's last wait is part of a sample.
        bits = bits[-(found.cycles + 36) :]
        # Of "0", "1", "x" and "z", only the first two differ in the lowest bit alone.
        toggles = np.sum(bits[1:] ^ bits[:-1] == 1, 0)[: len(prices)]
        totals["switching"] += toggles @ prices / len(samples)
        totals["clock"] += clock
        place = len(prices)
        for _, kind, sizes in accesses:
            enabled = bits[:, place : place + len(sizes)] == ord("1")
            totals[kind] += enabled.sum(0) @ sizes / len(samples)
            place += len(sizes)
    return totals | {"cycles": found.cycles}


def _prices(module, cells):
    """Joules for a toggle of each net and for a clock, and the enables of the memories."""
    prices, loads, drivers, clock, accesses = defaultdict(float), defaultdict(float), {}, 0.0, []
    for kind, parameters, ports in _INSTANCE.findall(module):
        nets = {port: net.strip() for port, net in _CONNECTION.findall(ports)}
        if kind not in cells.library.areas:
            sizes = dict(re.findall(r"\.(\w+)\(32'sd(\d+)\)", parameters))
            width, parts = int(sizes["WIDTH"]), int(sizes.get("PARTS", 1))
            accesses.append((nets["read"], "read", [width]))
            if "write" in nets:
                accesses.append((nets["write"], "written", [width // parts] * parts))
            continue
        for name, pin in cells[kind].pins("input").items():
            energy = cells.internal(pin) + cells.charging(cells.capacitance(pin))
            if pin.values.get("clock") == "true":
                clock += 2 * energy
            else:
                prices[nets[name]] += energy
                loads[nets[name]] += cells.capacitance(pin)
        drivers |= {nets[name]: pin for name, pin in cells[kind].pins("output").items()}
    for net, pin in drivers.items():
        prices[net] += cells.internal(pin, loads[net])
    return prices, clock, accesses


def _as_table(module, cells):
    """Icarus looks a gate's output up much faster than it evaluates Yosys's model."""
    name = module[1]
    if name not in cells.library.areas or name in cells.library.flip_flops:
        return module[0]
    inputs, [(output, pin)] = list(cells[name].pins("input")), cells[name].pins("output").items()
    function = compile(pin.values["function"].replace("!", "~"), name, "eval")
    known = {}
    for row in product("01?", repeat=len(inputs)):
        row = "".join(row)
        if "?" not in row:
            known[row] = eval(function, {}, dict(zip(inputs, map(int, row), strict=True))) & 1
        elif (low := known.get(row.replace("?", "0", 1))) == known.get(row.replace("?", "1", 1)):
            known[row] = low
    rows = [
        f"{' '.join(row)} : {value};"
        for row, value in known.items()
        if value is not None
        and all(
            own == "?" or known.get(f"{row[:i]}?{row[i + 1 :]}") is None
            for i, own in enumerate(row)
        )
    ]
    listed = ", ".join(inputs)
    ports = f"({output}, {listed}); output {output}; input {listed};"
    return (
        f"primitive {name}_table {ports}\ntable\n{' '.join(rows)}\nendtable\nendprimitive\n"
        f"module {name} {ports} {name}_table gate ({output}, {listed}); endmodule"
    )
