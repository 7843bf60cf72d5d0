"""``bitspike run``: a model and a data set from files."""

import argparse
import io
import math
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arguments
from ._data_files import file_of, read_array
from ._designs import Design, Fixed, Float, Stochastic
from ._load import load
from ._network import Network
from ._neurons import LifLayer
from ._result import Result
from ._simulator import Simulator
from ._whole_file import replacing, require_writable

_INPUT_NAMES = ("inputs", "images", "x", "x_test", "data")
_LABEL_NAMES = ("labels", "targets", "y", "y_test")
_CALIBRATION_SAMPLES = 256
# The arguments of ``load``, with their types.
_NIR_OPTIONS = {
    "dt": (float, "the step: 1e-4 for snnTorch and SpikingJelly, 1 for Sinabs"),
    "reset": (str, "value, subtract or subtract_next_step"),
    "preset": (str, "the tool that wrote the file: snntorch, norse, sinabs or spikingjelly"),
    "fires": (str, "above or at the threshold"),
    "max_spikes": (int, "the most spikes of a neuron in one step"),
    "v_floor": (float, "the lowest voltage; --v-floor=-inf takes a preset's floor away"),
    "refractory": (float, "how long a neuron rests after it fires, in the unit of --dt"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="an .onnx or .nir file, or a bitspike model or trace")
    add("inputs", help=".npy, .npz, HDF5 or IDX (also gzipped); FILE:NAME picks one of its arrays")
    add("--labels", metavar="FILE", help="the right classes, in any of the same formats")
    design = parser.add_mutually_exclusive_group()
    design.add_argument("--length", type=int, help="run as bitstreams of this length, not in float")
    design.add_argument("--bits", type=int, help="run in fixed point of this width, not in float")
    add("--streaming", action="store_true", help="with --length, pass streams between layers")
    add("--state-bits", type=int, metavar="N", help="the width of integer neurons and counters")
    add("--input-spikes", type=int, metavar="N", help="the inputs are spike counts of up to N")
    add("--steps", type=int, metavar="N", help="give each sample to the network for N steps")
    add("--divide", type=float, metavar="N", help="divide the inputs by N, such as 255 for pixels")
    add(
        "--calibration",
        metavar="FILE",
        help=f"the samples that give the input ranges; the first {_CALIBRATION_SAMPLES} by default",
    )
    add("--limit", type=int, metavar="N", help="run only the first N samples")
    add("--outputs", type=Path, metavar="FILE.npy", help="save the outputs")
    add("--trace", type=Path, metavar="FILE.h5", help="write a trace")
    add("--record", action="append", metavar="LAYER", help="put a layer's signals in the trace")
    add("--record-all", action="store_true", help="put every layer's signals in the trace")
    nir = parser.add_argument_group("what a .nir file does not store")
    for name, (kind, summary) in _NIR_OPTIONS.items():
        nir.add_argument(f"--{name.replace('_', '-')}", type=kind, help=summary)


def run(options: argparse.Namespace) -> bool:
    design = _design(options)
    _check(options, design)
    network = load(options.model, **{name: getattr(options, name) for name in _NIR_OPTIONS})
    _check_network(options, network)
    samples = _read_samples(options.inputs, network, options.steps)
    labels = None if options.labels is None else _read_labels(options.labels, len(samples))
    if options.calibration is None:
        calibration = samples[:_CALIBRATION_SAMPLES]
    else:
        calibration = _read_samples(options.calibration, network, options.steps)
    unexplained = options.divide is None and options.input_spikes is None
    if unexplained and samples.dtype.kind in "iu" and samples.max(initial=0) > 1:
        _note(
            "the inputs are integers and run as they are; "
            "--divide 255 brings pixels to between 0 and 1"
        )

    def scaled(values: NDArray[Any]) -> NDArray[np.float32]:
        reals = _arguments.reals("inputs", values) / np.float32(options.divide or 1)
        return reals if options.steps is None else np.repeat(reals[:, None], options.steps, axis=1)

    shown = sys.stderr.isatty()
    simulator = Simulator(
        network,
        design,
        scaled(calibration),
        options.device,
        input_spikes=options.input_spikes,
        progress=shown,
    )
    inputs = scaled(samples[: options.limit])
    start = time.perf_counter()
    result = simulator.run(
        inputs,
        None if labels is None else labels[: options.limit],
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
    if options.divide is not None and not 1e-30 <= options.divide <= 1e30:
        raise ValueError(f"--divide must be from 1e-30 to 1e30, not {options.divide}")
    for option in ("limit", "steps"):
        if (count := getattr(options, option)) is not None and not 1 <= count < 2**63:
            raise ValueError(f"--{option} must be at least 1 and fit 64 bits, not {count}")
    for option, suffixes in [("outputs", [".npy"]), ("trace", [".h5", ".hdf5"])]:
        if (target := getattr(options, option)) and target.suffix.lower() not in suffixes:
            raise ValueError(f"--{option} must end in {' or '.join(suffixes)}, unlike '{target}'")
    sources = (options.model, options.inputs, options.labels, options.calibration)
    taken = {file_of(source).resolve() for source in sources if source is not None}
    for target in filter(None, (options.outputs, options.trace)):
        if target.resolve() in taken:
            raise ValueError(f"'{target}' is given twice, and writing it would destroy the other")
        require_writable(target)
        taken.add(target.resolve())


def _check_network(options: argparse.Namespace, network: Network) -> None:
    if options.steps is not None and not network.has_state:
        raise ValueError(f"--steps is for a network with state, and '{options.model}' has none")
    if options.state_bits is None or options.streaming:
        return
    if not any(isinstance(layer, LifLayer) for layer in network.layers.values()):
        raise ValueError(f"--state-bits is for neurons or --streaming; '{options.model}' has none")


def _read_samples(source: str, network: Network, steps: int | None) -> NDArray[Any]:
    """Data sets drop axes of size 1, move them, or flatten samples. None of it reorders values."""
    array = read_array(source, _INPUT_NAMES)
    in_steps = network.has_state and steps is None
    if in_steps and array.shape[1:] == network.input_shape:
        _note(f"'{source}' is one sample of {len(array)} steps; --steps makes each row a sample")
        return array[None]
    shape = (*array.shape[1:2], *network.input_shape) if in_steps else network.input_shape
    given, needed = ([size for size in each if size != 1] for each in (array.shape[1:], shape))
    one_is_flat = min(len(given), len(needed)) == 1 and math.prod(given) == math.prod(needed)
    if array.ndim == 0 or not (given == needed or one_is_flat):
        wanted = ", ".join(["samples", *["steps"] * in_steps, *map(str, network.input_shape)])
        advice = "; --steps repeats samples that have no steps" if in_steps else ""
        raise ValueError(f"the model takes ({wanted}), but '{source}' is {array.shape}{advice}")
    return array.reshape(len(array), *shape)


def _read_labels(source: str, samples: int) -> NDArray[Any]:
    array = read_array(source, _LABEL_NAMES)
    if array.shape not in ((samples,), (samples, 1)):
        raise ValueError(f"{samples} samples take as many labels, but '{source}' is {array.shape}")
    return array.reshape(samples)


def _note(text: str) -> None:
    print(f"bitspike: note: {text}", file=sys.stderr)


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
