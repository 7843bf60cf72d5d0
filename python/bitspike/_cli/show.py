"""``bitspike show``: what is in a trace, a model or a state."""

import argparse
from dataclasses import replace

from .. import _arguments, _core
from .._design.designs import Fixed, Stochastic, is_on_chip
from .._layers.traits import has_own_design, is_neuron
from .._network import Network, wrapped_network
from .._run.state import State
from .._support.html import Row, text_table
from .._support.whole_file import require_writable_folder
from .._trace.reader import Trace
from .trace_plots import write_plots


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="an HDF5 trace, model or state")
    parser.add_argument(
        "--plots", metavar="FOLDER", help="write PNGs of a trace's streams, spikes and voltages"
    )
    parser.add_argument(
        "--sample", type=int, metavar="N", help="the sample to plot; by default the trace's first"
    )


def show(options: argparse.Namespace) -> bool:
    path = _arguments.path("file", options.file)
    header = _core.read_header(path)
    kind = header["format"].removeprefix("bitspike ")
    if options.plots is None and options.sample is not None:
        raise ValueError("--sample chooses what to plot, so it needs --plots")
    if options.plots is not None and kind != "trace":
        raise ValueError(f"only a trace has signals to plot, and '{path}' is a {kind}")
    folder = None if options.plots is None else _arguments.path("--plots", options.plots)
    if folder is not None and folder.exists() and not folder.is_dir():
        raise OSError(f"cannot write plots into '{folder}': it is not a folder")
    if folder is not None:
        require_writable_folder(folder)
    names = ("written_by", "format_version", "numerics_version")
    facts: list[Row] = [(name.replace("_", " "), header[name]) for name in names if name in header]
    title = f"{path}: a {kind}"
    if kind == "model":
        _print(title, facts)
        _print_network(wrapped_network(_core.load(path)))
    elif kind == "state":
        _print(title, facts)
        _print_state("State", State.load(path))
    else:
        trace = Trace(path)
        row = 0 if folder is None else _row_of(trace, options.sample)
        _print(title, [*facts, *_facts(trace)])
        _print_trace(trace)
        if folder is not None:
            _print("Plots", write_plots(trace, row, folder))
    return True


def _facts(trace: Trace) -> list[Row]:
    facts: list[Row] = [("device", trace.device), ("holds", trace._samples_text())]
    if trace.samples > 0 and (accuracy := trace.accuracy) is not None:
        correct = round(accuracy * trace.samples)
        facts.append(("accuracy", f"{accuracy:.2%} ({correct} of {trace.samples} correct)"))
    return facts


def _row_of(trace: Trace, sample: int | None) -> int:
    row = 0 if sample is None else sample - trace.first_sample
    if not 0 <= row < trace.samples:
        wanted = "to plot" if sample is None else sample
        raise ValueError(f"the trace has no sample {wanted}: it has {trace._samples_text()}")
    return row


def _print(title: str, rows: list[Row]) -> None:
    if rows:
        print(text_table(title, rows, whole=True), end="\n\n")


def _print_network(network: Network) -> None:
    layers = network.layers
    rows: list[Row] = [
        (name, tuple(shape), layers[name]) for name, _, shape in network._native.nodes
    ]
    _print(f"Network, input {network.input_shape}", rows)


def _print_state(title: str, state: State) -> None:
    rows: list[Row] = [
        (layer, name, tuple(shape))
        for layer, shapes in state._native.shapes.items()
        for name, shape in shapes.items()
    ]
    _print(f"{title}, after {state.step} steps", rows)


def _print_trace(trace: Trace) -> None:
    _print_network(trace.network)
    _print("Design", _design_rows(trace))
    clipped: list[Row] = [
        (name, f"{each.clipped:,} of {each.total:,} inputs")
        for name, each in trace.clipping.items()
    ]
    _print("Clipped", clipped)
    _print("Overflows", [(name, f"{count:,}") for name, count in trace.overflows.items()])
    if trace.state is not None:
        _print_state("Starting state", trace.state)
    signals: list[Row] = []
    for layer, names in trace.signals.items():
        empty = trace._native.read(layer, [], 0, 0)
        for name in names:
            values = empty[name].values
            shape = (trace.samples, *values.shape[1:])
            signals.append((layer, name, values.dtype, shape, ", ".join(empty[name].axes)))
    _print("Signals", signals or [("none but the outputs",)])


def _design_rows(trace: Trace) -> list[Row]:
    base, ranges = replace(trace.design, layers={}), trace.ranges
    rows: list[Row] = []
    for name, layer in trace.network.layers.items():
        if not has_own_design(layer):
            continue
        design = trace.design.layers.get(name, base)
        words = str(design)
        if is_neuron(layer) and isinstance(design, Fixed | Stochastic) and not is_on_chip(design):
            width = f"{design.state_bits}-bit state" if design.state_bits else "chosen formats"
            words = f"{width}, overflow={design.state_overflow!r}"
            for variable, (bits, unit) in getattr(layer, "formats", {}).items():
                words += f", {variable} in {bits} bits of {unit:g}"
        if isinstance(own := ranges.get(name), tuple):
            words += f", ranges {min(own):g} to {max(own):g}"
        elif own is not None:
            words += f", range {own:g}"
        rows.append((name, words))
    return rows
