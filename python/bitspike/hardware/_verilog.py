"""A whole network as a folder of Verilog."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .. import _arguments
from .._diagnosis.variants import without_repeated_warnings
from .._run.batches import Batches
from .._run.held_steps import held_for
from .._run.inputs import Inputs
from .._run.simulator import Simulator
from ._expected import Expected
from ._file_set import export_files, require_folder
from ._hex import beat_lines, hex_lines, packed_fields
from ._rtl import manifest as manifests
from ._rtl.hardware import Hardware, Options, Parallelism, hardware_of
from ._rtl.netlist import Memory, ceil_div
from ._rtl.text import (
    TESTBENCH,
    TESTBENCH_INCLUDE,
    TOP,
    modules_of,
    testbench_include,
    top_module,
    written_by_hand,
)

_MADE_UP_SAMPLES, _MADE_UP_STEPS = 2, 8


def write_verilog(
    simulator: Simulator,
    folder: _arguments.PathLike,
    samples: Inputs | Batches | None = None,
    *,
    steps: int | None = None,
    cycles: int | None = None,
    parallelism: Parallelism | None = None,
    load_weights: bool = False,
) -> dict[str, Any]:
    """Write the network as Verilog-2005, with its memories and a testbench; return its manifest.

    ``bitspike_top`` takes the first dense or convolution layer's ``levels`` on an AXI-Stream port,
    and gives the last one's ``counts`` or ``sums``, or the output of the neurons behind it. The
    manifest has the factors that lead to and from real numbers. What cannot be built is listed in
    one ``ValueError``. Once all files are whole, they take the place of all that an earlier call
    wrote there, in one step. No other file is replaced.

    Args:
        simulator: Whose bits the hardware is to compute.
        folder: It is made if need be.
        samples: For the testbench. By default two are made up.
        steps: As in ``Simulator.run``, for ``samples``.
        cycles: The most clocks that any layer may take for a sample, or for a step of a spiking
            network. By default the busiest gets about 256 multipliers, and the others keep up.
        parallelism: By layer, how many (filters, inputs) it multiplies at a time.
        load_weights: Adds a port for the weights and their scales, in place of ROMs.

    >>> net = bs.Network([bs.DenseLayer([[0.5, -1.0]])], input_shape=(2,))
    >>> sim = bs.Simulator(net, bs.Stochastic(64), ranges={"dense1": 1.0})
    >>> manifest = bs.hardware.write_verilog(sim, "rtl")
    >>> manifest["interval"], manifest["input"]["factor"]
    (64, 64.0)
    """
    target = require_folder(folder)
    hardware = hardware_of(simulator, Options(cycles, parallelism, load_weights))
    samples = held_for(steps, "samples", samples, simulator.network)
    net = hardware.net
    sources = {f"{TOP}.v": top_module(hardware)}
    sources |= {
        f"{name}.v": written_by_hand(f"{name}.v") for name in modules_of(net.instances, net.loads)
    }
    names: list[str] = []
    manifest = manifests.manifest_of(hardware, list(sources), names, _digest(sources, net.files))

    texts = sources | {name: written_by_hand(name) for name in TESTBENCH}
    texts[TESTBENCH_INCLUDE] = testbench_include(hardware, 2 * manifest["latency"] + 10_000)
    files: dict[str, Iterable[bytes]] = {name: [text.encode()] for name, text in texts.items()}
    files |= {f"{memory.name}.hex": _memory_lines(memory) for memory in net.files}
    if net.loads:
        files["weights.hex"] = _loaded_lines(net.loaded)
    with without_repeated_warnings():
        given = _made_up(hardware) if samples is None else samples
        files |= Expected(hardware.scope.simulator, manifest, given, None).files()
    names += files
    written = json.dumps(manifest, indent=1)
    export_files(
        target,
        {name: titled(name, lines) for name, lines in files.items()}
        | {manifests.FILE: [written.encode()]},
        lambda file: _title(file.name),
    )
    return dict(json.loads(written))


def _digest(sources: dict[str, str], built_in: list[Memory]) -> str:
    digest = hashlib.sha256("".join(sources.values()).encode())
    for memory in built_in:
        digest.update(memory.words.astype("<i8").tobytes())
    return digest.hexdigest()


def _title(name: str) -> bytes:
    if name == manifests.FILE:
        return json.dumps({"format": manifests.FORMAT}, indent=1).removesuffix("\n}").encode()
    return f"// {name}, from bitspike.hardware.write_verilog, whose next call replaces it\n".encode(
        errors="replace"
    )


def titled(name: str, lines: Iterable[bytes]) -> Iterator[bytes]:
    yield _title(name)
    yield from lines


def _memory_lines(memory: Memory) -> Iterator[bytes]:
    return (hex_lines(block, memory.width) for block in packed_fields(memory.words, memory.bits))


def _loaded_lines(memories: list[Memory]) -> Iterator[bytes]:
    beats = [
        np.pad(block, ((0, 0), (0, 4 * ceil_div(memory.width, 32) - block.shape[1])))
        .view("<u4")
        .ravel()
        for memory in memories
        for block in packed_fields(memory.words, memory.bits)
    ]
    whole = np.concatenate(beats)
    return beat_lines(whole, 32, np.arange(whole.size) == whole.size - 1)


def _made_up(hardware: Hardware) -> Any:
    scope, random = hardware.scope, np.random.default_rng(0)
    shape = (
        _MADE_UP_SAMPLES,
        *[_MADE_UP_STEPS] * hardware.has_sequences,
        *scope.network.input_shape,
    )
    inputs = scope.resolved[scope.first].inputs
    assert inputs
    return (
        random.integers(2, size=shape)
        if inputs.are_spikes
        else random.uniform(-0.5, 1, shape) * inputs.range
    )
