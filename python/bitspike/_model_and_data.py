"""The options and files that ``bitspike run`` and ``bitspike sweep`` have in common."""

import argparse
import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _arguments
from ._data_files import file_of, read_array
from ._load import load
from ._network import Network
from ._whole_file import real_path, require_writable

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


class ModelAndData(NamedTuple):
    network: Network
    inputs: NDArray[np.float32]
    labels: NDArray[Any] | None
    calibration: NDArray[np.float32]


def add_arguments(parser: argparse.ArgumentParser, *, needs_labels: bool) -> None:
    add = parser.add_argument
    add("model", help="an .onnx or .nir file, or a bitspike model or trace")
    add("inputs", help=".npy, .npz, HDF5 or IDX (also gzipped); FILE:NAME picks one of its arrays")
    add(
        "--labels",
        metavar="FILE",
        required=needs_labels,
        help="the right classes, in any of the same formats",
    )
    add("--input-spikes", type=int, metavar="N", help="the inputs are spike counts of up to N")
    add("--steps", type=int, metavar="N", help="give each sample to the network for N steps")
    add("--divide", type=float, metavar="N", help="divide the inputs by N, such as 255 for pixels")
    add(
        "--calibration",
        metavar="FILE",
        help=f"the samples that give the input ranges; the first {_CALIBRATION_SAMPLES} by default",
    )
    add("--limit", type=int, metavar="N", help="run only the first N samples")
    nir = parser.add_argument_group("what a .nir file does not store")
    for name, (kind, summary) in _NIR_OPTIONS.items():
        nir.add_argument(f"--{name.replace('_', '-')}", type=kind, help=summary)


def check_counts(options: argparse.Namespace, *names: str) -> None:
    for name in names:
        if (count := getattr(options, name)) is not None and not 1 <= count < 2**63:
            option = name.replace("_", "-")
            raise ValueError(f"--{option} must be at least 1 and fit 64 bits, not {count}")


def check_targets(options: argparse.Namespace, suffixes: Mapping[str, Sequence[str]]) -> None:
    """``suffixes`` has the options that name a file to write, and how each must end."""
    sources = (options.model, options.inputs, options.labels, options.calibration)
    taken = {real_path(file_of(source)) for source in sources if source is not None}
    for option, endings in suffixes.items():
        if (target := getattr(options, option)) is None:
            continue
        if target.suffix.lower() not in endings:
            raise ValueError(f"--{option} must end in {' or '.join(endings)}, unlike '{target}'")
        if real_path(target) in taken:
            raise ValueError(f"'{target}' is given twice, and writing it would destroy the other")
        require_writable(target)
        taken.add(real_path(target))


def read(options: argparse.Namespace) -> ModelAndData:
    if options.divide is not None and not 1e-30 <= options.divide <= 1e30:
        raise ValueError(f"--divide must be from 1e-30 to 1e30, not {options.divide}")
    check_counts(options, "limit", "steps")
    network = load(options.model, **{name: getattr(options, name) for name in _NIR_OPTIONS})
    if options.steps is not None and not network.has_state:
        raise ValueError(f"--steps is for a network with state, and '{options.model}' has none")
    samples = _read_samples(options.inputs, network, options.steps)
    labels = None if options.labels is None else _read_labels(options.labels, len(samples))
    if options.calibration is None:
        calibration = samples[:_CALIBRATION_SAMPLES]
    else:
        calibration = _read_samples(options.calibration, network, options.steps)
    unexplained = options.divide is None and options.input_spikes is None
    if unexplained and samples.dtype.kind in "iu" and samples.max(initial=0) > 1:
        note(
            "the inputs are integers and run as they are; "
            "--divide 255 brings pixels to between 0 and 1"
        )
    return ModelAndData(
        network,
        _scaled(samples[: options.limit], options),
        None if labels is None else labels[: options.limit],
        _scaled(calibration, options),
    )


def _scaled(values: NDArray[Any], options: argparse.Namespace) -> NDArray[np.float32]:
    reals = _arguments.reals("inputs", values) / np.float32(options.divide or 1)
    if options.steps is None:
        return reals
    return np.broadcast_to(reals[:, None], (len(reals), options.steps, *reals.shape[1:]))


def _read_samples(source: str, network: Network, steps: int | None) -> NDArray[Any]:
    """Data sets drop axes of size 1, move them, or flatten samples. None of it reorders values."""
    array = read_array(source, _INPUT_NAMES)
    in_steps = network.has_state and steps is None
    if in_steps and array.shape[1:] == network.input_shape:
        note(f"'{source}' is one sample of {len(array)} steps; --steps makes each row a sample")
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


def note(text: str) -> None:
    print(f"bitspike: note: {text}", file=sys.stderr)
