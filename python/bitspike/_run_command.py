"""``bitspike run``: a model and a data set from files."""

import argparse
import math
import sys
import tempfile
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
from ._result import Result
from ._simulator import Simulator

_INPUT_NAMES = ("inputs", "images", "x", "x_test", "data")
_LABEL_NAMES = ("labels", "targets", "y", "y_test")
_CALIBRATION_SAMPLES = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="an .onnx file, or a bitspike model or trace")
    add("inputs", help=".npy, .npz, HDF5 or IDX (also gzipped); FILE:NAME picks one of its arrays")
    add("--labels", metavar="FILE", help="the right classes, in any of the same formats")
    design = parser.add_mutually_exclusive_group()
    design.add_argument("--length", type=int, help="run as bitstreams of this length, not in float")
    design.add_argument("--bits", type=int, help="run in fixed point of this width, not in float")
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


def run(options: argparse.Namespace) -> bool:
    design = _design(options)
    _check(options, design)
    network = load(options.model)
    samples = _read_samples(options.inputs, network)
    labels = None if options.labels is None else _read_labels(options.labels, len(samples))
    if options.calibration is None:
        calibration = samples[:_CALIBRATION_SAMPLES]
    else:
        calibration = _read_samples(options.calibration, network)
    if options.divide is None and samples.dtype.kind in "iu" and samples.max(initial=0) > 1:
        print(
            "bitspike: note: the inputs are integers and run as they are; "
            "--divide 255 brings pixels to between 0 and 1",
            file=sys.stderr,
        )

    def scaled(values: NDArray[Any]) -> NDArray[np.float32]:
        return _arguments.reals("inputs", values) / np.float32(options.divide or 1)

    shown = sys.stderr.isatty()
    simulator = Simulator(network, design, scaled(calibration), options.device, progress=shown)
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
        _save_whole(options.outputs, result.outputs)
    print(simulator)
    _report(result, seconds)
    return True


def _design(options: argparse.Namespace) -> Design:
    if options.length is not None:
        return Stochastic(options.length)
    return Float() if options.bits is None else Fixed(options.bits)


def _check(options: argparse.Namespace, design: Design) -> None:
    if (options.record or options.record_all) and options.trace is None:
        raise ValueError("recorded layers go into the trace, so they need --trace")
    if options.calibration is not None and design == Float():
        raise ValueError("float has no ranges, so --calibration needs --length or --bits")
    if options.divide is not None and not 1e-30 <= options.divide <= 1e30:
        raise ValueError(f"--divide must be from 1e-30 to 1e30, not {options.divide}")
    if options.limit is not None and options.limit < 1:
        raise ValueError(f"--limit must be at least 1, not {options.limit}")
    for option, suffixes in [("outputs", [".npy"]), ("trace", [".h5", ".hdf5"])]:
        if (target := getattr(options, option)) and target.suffix.lower() not in suffixes:
            raise ValueError(f"--{option} must end in {' or '.join(suffixes)}, unlike '{target}'")
    sources = (options.model, options.inputs, options.labels, options.calibration)
    taken = {file_of(source).resolve() for source in sources if source is not None}
    for target in filter(None, (options.outputs, options.trace)):
        if target.resolve() in taken:
            raise ValueError(f"'{target}' is given twice, and writing it would destroy the other")
        if not target.resolve().parent.is_dir() or (target.exists() and not target.is_file()):
            raise OSError(f"cannot write '{target}': it is not a file in an existing folder")
        taken.add(target.resolve())


def _read_samples(source: str, network: Network) -> NDArray[Any]:
    """Data sets drop axes of size 1, move them, or flatten samples. None of it reorders values."""
    array = read_array(source, _INPUT_NAMES)
    shape = (*array.shape[1:2], *network.input_shape) if network.has_state else network.input_shape
    given, needed = ([size for size in each if size != 1] for each in (array.shape[1:], shape))
    one_is_flat = min(len(given), len(needed)) == 1 and math.prod(given) == math.prod(needed)
    if array.ndim == 0 or not (given == needed or one_is_flat):
        wanted = ", ".join(map(str, shape))
        raise ValueError(f"the model takes (samples, {wanted}), but '{source}' is {array.shape}")
    return array.reshape(len(array), *shape)


def _read_labels(source: str, samples: int) -> NDArray[Any]:
    array = read_array(source, _LABEL_NAMES)
    if array.shape not in ((samples,), (samples, 1)):
        raise ValueError(f"{samples} samples take as many labels, but '{source}' is {array.shape}")
    return array.reshape(samples)


def _save_whole(target: Path, outputs: NDArray[np.float32]) -> None:
    target = target.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        np.save(Path(folder) / "outputs.npy", outputs)
        (Path(folder) / "outputs.npy").replace(target)


def _report(result: Result, seconds: float) -> None:
    samples = len(result.outputs)
    print(f"{samples} samples in {seconds:.3f} s")
    for layer, (clipped, total) in result.clipping.items():
        if clipped:
            print(f"clipped at {layer}: {clipped} of {total} inputs")
    if result.accuracy is not None:
        print(f"accuracy: {result.accuracy:.2%} ({result.correct} of {samples} correct)")
