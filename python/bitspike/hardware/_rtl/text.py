"""The Verilog that is generated: the top module, and the testbench's view of it.

Only identifiers and numbers go into the text, and no name that a user wrote.
"""

import re
import textwrap
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files

from .hardware import Hardware
from .netlist import Instance

TOP = "bitspike_top"
TESTBENCH = ["testbench.sv", "checker.sv"]
TESTBENCH_INCLUDE = "testbench.vh"
_WIDTH = 100
_WORD = re.compile(r"\w+")


@cache
def written_by_hand(name: str) -> str:
    return (files("bitspike.hardware") / "verilog" / name).read_text()


def modules_of(instances: Iterable[Instance], loads: bool) -> list[str]:
    """All that they need."""
    found: set[str] = set()
    waiting = [f"bitspike_{each.module}" for each in instances] + ["bitspike_loader"] * loads
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += re.findall(r"^ +(bitspike_\w+) ", written_by_hand(f"{name}.v"), re.M)
    return sorted(found)


def ports_of(hardware: Hardware) -> dict[str, tuple[str, int]]:
    """Each one's direction and width."""

    def stream(prefix: str, bits: int, forward: str, back: str) -> dict[str, tuple[str, int]]:
        sizes = {"tdata": bits, "tvalid": 1, "tready": 1, "tlast": 1}
        return {
            f"{prefix}_{name}": (back if name == "tready" else forward, size)
            for name, size in sizes.items()
        }

    return (
        {"clk": ("input", 1), "rst_n": ("input", 1)}
        | stream("s_axis", 32, "input", "output")
        | stream("m_axis", hardware.output_bits, "output", "input")
        | (stream("s_axis_weights", 32, "input", "output") if hardware.net.loads else {})
    )


def _range(bits: int) -> str:
    return f"[{bits - 1}:0] " if bits > 1 else ""


def _listed(items: Iterable[str], indent: int = 6) -> str:
    lines = [""]
    for item in items:
        if lines[-1] and indent + len(lines[-1]) + len(item) + 3 > _WIDTH:
            lines.append("")
        lines[-1] += f" {item},"
    return "\n".join(" " * (indent - 1) + line for line in lines).removesuffix(",")


def _connected(values: dict[str, object]) -> str:
    return _listed(
        f".{name}({int(own) if isinstance(own, bool) else own})" for name, own in values.items()
    )


def _instance(instance: Instance, group: str) -> str:
    module = f"bitspike_{instance.module}"
    is_clocked = "input clk" in re.sub(" +", " ", written_by_hand(f"{module}.v"))
    ports = (
        ({"clk": "clk", "rst": "rst"} if is_clocked else {}) | instance.inputs | instance.outputs
    )
    parameters = {name.upper(): value for name, value in instance.parameters.items()}
    return (
        f'  (* submod = "{group}" *)\n  {module} #(\n{_connected(parameters)}\n'
        f"  ) {instance.name}{_range(instance.copies).strip()} (\n{_connected(dict(ports))});\n"
    )


def _reset(hardware: Hardware) -> Iterator[str]:
    yield "  wire clear;  // between two sequences"
    if not hardware.net.loads:
        yield "  wire rst = !rst_n || clear;"
        return
    ports = {name: name for name in ("clk", "rst_n", "busy", "rewind", "load", "load_data")}
    ports |= {name: f"s_axis_weights_{name}" for name in ("tdata", "tvalid", "tready", "tlast")}
    yield "  wire busy, rewind, load;\n  wire [31:0] load_data;"
    yield "  wire rst = !rst_n || clear || busy;"
    yield f'  (* submod = "{hardware.net.identifiers[hardware.scope.first]}" *)'
    yield f"  bitspike_loader loader (\n{_connected(dict(ports))});"


def top_module(hardware: Hardware) -> str:
    net = hardware.net
    ports = ",\n".join(
        f"    {way} {_range(bits)}{name}" for name, (way, bits) in ports_of(hardware).items()
    )
    wires = [wire for each in net.instances for wire in each.outputs.values()]
    read = {
        word
        for each in net.instances
        for own in each.inputs.values()
        for word in _WORD.findall(str(own))
    }
    lines = [
        "// Each unit's `submod` is the layer that it belongs to, whose name is in manifest.json.",
        f"module {TOP} (\n{ports}\n);",
        *_reset(hardware),
        "",
        # A wire of one bit is a vector too, since it may be indexed.
        *(f"  wire [{wire.bits - 1}:0] {wire.name};" for wire in wires),
    ]
    by_layer: dict[str, list[Instance]] = {name: [] for name in net.identifiers}
    for each in net.instances:
        by_layer[each.layer].append(each)
    for name, identifier in net.identifiers.items():
        if own := by_layer[name]:
            lines += ["", f"  // ---- {identifier} ".ljust(_WIDTH, "-"), ""]
            lines += [_instance(each, identifier) for each in own]
    unread = ", ".join(["1'b0", *(wire.name for wire in wires if wire.name not in read)])
    lines += textwrap.wrap(
        f"wire unused = &{{{unread}}};", _WIDTH, initial_indent="  ", subsequent_indent="      "
    )
    return "\n".join([*lines, "endmodule", ""])


def expected_file(identifier: str) -> str:
    return f"expected_{identifier}.hex"


def testbench_include(hardware: Hardware, patience: int) -> str:
    net = hardware.net
    ports = {name: name.replace("s_axis_weights", "weights") for name in ports_of(hardware)}
    lines = [
        f"localparam integer OUTPUT_BITS = {hardware.output_bits}, LOADS = {int(net.loads)};",
        f"localparam integer ROUNDS = {int(hardware.last_tap.unit is not None)};",
        f"localparam [63:0] PATIENCE = 64'd{patience};",
        "wire [OUTPUT_BITS-1:0] m_axis_tdata;",
        *(["assign weights_tready = 0;"] * (not net.loads)),
        f"{TOP} top (\n{_connected(dict(ports))});",
        "",
        "`ifdef PORTS_ONLY\nwire layers_differ = 0;\n`else",
        f"wire [{len(hardware.taps) - 1}:0] differences;\nwire layers_differ = |differences;",
    ]
    for index, tap in enumerate(hardware.taps):
        name, flow = net.identifiers[tap.layer], tap.flow
        parameters = {"NAME": f'"{name}"', "FILE": f'"{expected_file(name)}"', "LANES": flow.lanes}
        parameters |= {"BITS": flow.form.bits, "BEATS": flow.beats, "STEPS": flow.steps}
        parameters |= {"SEQUENCES": hardware.has_sequences, "ROUNDS": tap.unit is not None}
        own = {
            "clk": "clk",
            "rst_n": "rst_n && is_loaded",
            "clear": "top.clear",
            "valid": f"top.{flow.valid}",
        }
        own |= {"data": f"top.{flow.data}", "differs": f"differences[{index}]"}
        lines.append(
            f"layer_checker #(\n{_connected(parameters)}\n"
            f") check_{name} (\n{_connected(dict(own))});"
        )
    return "\n".join([*lines, "`endif", ""])
