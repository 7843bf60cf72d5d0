"""``bitspike run``: a model and a data set from files."""

import argparse
import sys
import time
from collections.abc import Iterator
from math import prod
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .. import _tune
from .._bitstream.devices import threads
from .._design.designs import Design, Fixed, Float, Stochastic
from .._layers.traits import has_neurons
from .._network import Network
from .._run.result import Result
from .._run.simulator import Simulator
from .._support.html import printable
from .._support.progress import progress_bar
from .._support.whole_file import replacing
from . import model_and_data
from .model_and_data import ModelAndData
from .run_totals import Totals

_BLOCK_BYTES = 32 << 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model_and_data.add_arguments(parser, needs_labels=False)
    add = parser.add_argument
    design = parser.add_mutually_exclusive_group()
    design.add_argument("--length", type=int, help="run as bitstreams of this length, not in float")
    design.add_argument("--bits", type=int, help="run in fixed point of this width, not in float")
    add("--streaming", action="store_true", help="with --length, pass streams between layers")
    add(
        "--state-bits",
        type=int,
        metavar="N",
        help="the width of integer neurons and counters; by default chosen for each layer",
    )
    add(
        "--stop-margin",
        type=float,
        metavar="M",
        help="also report what stopping each sample gives, once its leading output is M ahead",
    )
    add("--outputs", type=Path, metavar="FILE.npy", help="save the outputs")
    add("--trace", type=Path, metavar="FILE.h5", help="write a trace")
    add("--record", action="append", metavar="LAYER", help="put a layer's signals in the trace")
    add("--record-all", action="store_true", help="put every layer's signals in the trace")


def run(options: argparse.Namespace) -> bool:
    design = _design(options)
    _check(options, design)
    given = model_and_data.read(options)
    _check_state_bits(options, given.network)
    shown = sys.stderr.isatty()
    simulator, changes = _build(given, design, options, shown)
    totals, outputs = Totals(), []
    start = time.perf_counter()
    for result in _results(simulator, given, options, shown):
        totals.add(result)
        if options.outputs is not None:
            outputs.append(result.outputs)
    seconds = time.perf_counter() - start
    # Each is tried whatever becomes of the other: a full disk, or a pipe that was closed.
    try:
        if options.outputs is not None:
            _save(outputs, options.outputs)
    finally:
        print(simulator)
        given.print_sources(options.tune or bool(simulator.ranges))
        for change in changes:
            print(f"tuned: {printable(change)}")
        totals.print(seconds, "step" if given.network.has_state else "cycle")
    return True


def _build(
    given: ModelAndData, design: Design, options: argparse.Namespace, shown: bool
) -> tuple[Simulator, list[str]]:
    """With what tuning changed."""
    network, typical = given.network, given.calibration
    blocks = [typical[rows] for rows in _blocks(network, len(typical), options.steps)]
    calibration = typical if len(blocks) == 1 else blocks
    settings = {"device": options.device, "input_spikes": options.input_spikes, "progress": shown}
    if options.tune:
        tuned = _tune.tune(network, design, calibration, **settings)
        return tuned, tuned.changes or ["nothing, as no change helped"]
    needed = None if design == Float() else calibration
    return Simulator(network, design, needed, range_rule=given.range_rule, **settings), []


def _results(
    simulator: Simulator, given: ModelAndData, options: argparse.Namespace, shown: bool
) -> Iterator[Result]:
    network, inputs, labels = simulator.network, given.inputs, given.labels
    blocks = _blocks(network, len(inputs), options.steps)
    if len(blocks) == 1 or options.trace is not None:
        yield simulator.run(
            inputs,
            labels,
            record=(options.record or []) + (network.names if options.record_all else []),
            trace=options.trace,
            keep_records=options.trace is None,
            stop_margin=options.stop_margin,
            progress=shown,
        )
        return
    with progress_bar("running", shown, len(inputs)) as report:
        for rows in blocks:
            own = None if labels is None else labels[rows]
            yield simulator.run(
                inputs[rows],
                own,
                first_sample=rows.start,
                stop_margin=options.stop_margin,
                progress=False,
            )
            report(rows.stop)


def _blocks(network: Network, samples: int, steps: int | None) -> list[slice]:
    """With ``--steps``, all steps of all samples could be far larger than the data set."""
    if steps is None:
        return [slice(0, samples)]
    sample_bytes = 4 * steps * (prod(network.input_shape) + prod(network.output_shape))
    size = max(_BLOCK_BYTES // sample_bytes, threads())
    return [slice(first, min(first + size, samples)) for first in range(0, samples, size)]


def _save(blocks: list[NDArray[np.float32]], file: Path) -> None:
    """Unlike ``numpy.save``, it notices a disk that fills within the last buffer."""
    header = np.lib.format.header_data_from_array_1_0(blocks[0])
    header["shape"] = (sum(map(len, blocks)), *blocks[0].shape[1:])
    with replacing(file) as unfinished, unfinished.open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, header)
        stream.writelines(block.data for block in blocks)


def _design(options: argparse.Namespace) -> Design:
    state = {} if options.state_bits is None else {"state_bits": options.state_bits}
    if options.length is not None:
        return Stochastic(options.length, streaming=options.streaming, **state)
    if options.streaming:
        raise ValueError("--streaming needs --length")
    if options.bits is not None:
        return Fixed(options.bits, **state)
    if state:
        raise ValueError("float has no integer state, so --state-bits needs --length or --bits")
    return Float()


def _check(options: argparse.Namespace, design: Design) -> None:
    if (options.record or options.record_all) and options.trace is None:
        raise ValueError("recorded layers go into the trace, so they need --trace")
    for option, value in (
        ("--tune", options.tune or None),
        ("--calibration", options.calibration),
        ("--range-rule", options.range_rule),
    ):
        if value is not None and design == Float():
            raise ValueError(f"float has no ranges, so {option} needs --length or --bits")
    model_and_data.check_targets(options, {"outputs": [".npy"], "trace": [".h5", ".hdf5"]})


def _check_state_bits(options: argparse.Namespace, network: Network) -> None:
    if options.state_bits is None or options.streaming:
        return
    if not has_neurons(network):
        raise ValueError(f"--state-bits is for neurons or --streaming; '{options.model}' has none")
