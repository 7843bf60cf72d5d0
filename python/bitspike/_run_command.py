"""``bitspike run``: a model and a data set from files."""

import argparse
import io
import sys
import time
from pathlib import Path

import numpy as np

from . import _model_and_data
from ._designs import Design, Fixed, Float, Stochastic
from ._network import Network
from ._neurons import LifLayer
from ._result import Result
from ._simulator import Simulator
from ._whole_file import replacing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _model_and_data.add_arguments(parser, needs_labels=False)
    add = parser.add_argument
    design = parser.add_mutually_exclusive_group()
    design.add_argument("--length", type=int, help="run as bitstreams of this length, not in float")
    design.add_argument("--bits", type=int, help="run in fixed point of this width, not in float")
    add("--streaming", action="store_true", help="with --length, pass streams between layers")
    add("--state-bits", type=int, metavar="N", help="the width of integer neurons and counters")
    add("--outputs", type=Path, metavar="FILE.npy", help="save the outputs")
    add("--trace", type=Path, metavar="FILE.h5", help="write a trace")
    add("--record", action="append", metavar="LAYER", help="put a layer's signals in the trace")
    add("--record-all", action="store_true", help="put every layer's signals in the trace")


def run(options: argparse.Namespace) -> bool:
    design = _design(options)
    _check(options, design)
    network, inputs, labels, calibration = _model_and_data.read(options)
    _check_state_bits(options, network)
    shown = sys.stderr.isatty()
    simulator = Simulator(
        network,
        design,
        calibration,
        options.device,
        input_spikes=options.input_spikes,
        progress=shown,
    )
    start = time.perf_counter()
    result = simulator.run(
        inputs,
        labels,
        record=(options.record or []) + (network.names if options.record_all else []),
        trace=options.trace,
        keep_records=options.trace is None,
        progress=shown,
    )
    seconds = time.perf_counter() - start
    if options.outputs is not None:
        # Given a real file, NumPy does not notice a disk that fills within the last buffer.
        np.save(content := io.BytesIO(), result.outputs)
        with replacing(options.outputs) as unfinished:
            unfinished.write_bytes(content.getbuffer())
    print(simulator)
    _report(result, seconds, "step" if network.has_state else "cycle")
    return True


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
    if options.calibration is not None and design == Float():
        raise ValueError("float has no ranges, so --calibration needs --length or --bits")
    _model_and_data.check_targets(options, {"outputs": [".npy"], "trace": [".h5", ".hdf5"]})


def _check_state_bits(options: argparse.Namespace, network: Network) -> None:
    if options.state_bits is None or options.streaming:
        return
    if not any(isinstance(layer, LifLayer) for layer in network.layers.values()):
        raise ValueError(f"--state-bits is for neurons or --streaming; '{options.model}' has none")


def _report(result: Result, seconds: float, tick: str) -> None:
    samples = len(result.outputs)
    print(f"{samples} samples in {seconds:.3f} s")
    for layer, (clipped, total) in result.clipping.items():
        if clipped:
            print(f"clipped at {layer}: {clipped} of {total} inputs")
    for layer, count in result.overflows.items():
        if count:
            print(f"overflows in {layer}: {count}")
    if result.running_accuracy is not None:
        for power in range((len(result.running_accuracy) - 1).bit_length()):
            print(f"accuracy after {tick} {2**power}: {result.running_accuracy[2**power - 1]:.2%}")
    if result.accuracy is not None:
        print(f"accuracy: {result.accuracy:.2%} ({result.correct} of {samples} correct)")
