"""A network, built in a design, on a device."""

import warnings
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from . import _arguments, _core
from ._designs import Design, Stochastic, require_design
from ._devices import Device, device_name
from ._inputs import Inputs, native_inputs, sample_count
from ._network import Network
from ._progress import progress_bar
from ._result import Result, wrapped_result
from ._state import State
from ._streams import Streams

Names = str | Iterable[str]


class Simulator:
    """A network built in a design, with its weights on a device.

    It holds no state from run to run, and several threads may use it at once. Printing it shows
    each layer's resolved design.

    A fixed-point or stochastic layer needs an input range. ``ranges`` gives them by layer; any
    other is the largest magnitude that the layer sees under ``Float`` on ``calibration``. A layer
    that takes spikes needs none, and ``input_spikes=n`` declares that the network's own inputs are
    spikes: whole numbers from 0 to n.
    ``shortcuts=False`` computes every product, even where a table gives the same bits faster.
    ``progress=False`` hides the bar that a long calibration shows.

    >>> net = bs.Network([bs.DenseLayer([[0.5, -1.0]])], input_shape=(2,))
    >>> sim = bs.Simulator(net, bs.Stochastic(256), ranges={"dense1": 1.0})
    >>> sim.run([[1.0, 0.25], [0.5, 3.0]]).outputs
    array([[ 0.25],
           [-0.75]], dtype=float32)
    """

    def __init__(
        self,
        network: Network,
        design: Design,
        calibration: Inputs | None = None,
        device: str | Device = "auto",
        *,
        ranges: Mapping[str, float] | None = None,
        input_spikes: int | None = None,
        shortcuts: bool = True,
        progress: bool = True,
    ) -> None:
        self._network = _arguments.instance("network", network, Network, "a Network")
        self._design = require_design("design", design)
        self._input_spikes = input_spikes
        samples = None if calibration is None else native_inputs("calibration", calibration)
        count = sample_count(samples)
        with progress_bar("calibrating", _arguments.flag("progress", progress), count) as report:
            self._native = _core.Simulator(
                network._native,
                design._arithmetic(),
                {name: own._arithmetic() for name, own in design.layers.items()},
                samples,
                checked_ranges({} if ranges is None else ranges),
                None if input_spikes is None else _arguments.integer("input_spikes", input_spikes),
                device_name(device),
                _arguments.flag("shortcuts", shortcuts),
                report,
            )
        designs = {name: design.layers.get(name, design) for name in network.names}
        self._lengths = {name: d.length for name, d in designs.items() if isinstance(d, Stochastic)}
        for warning in self._native.warnings:
            # The design has said that when it was made.
            if " give correlated streams" not in warning:
                warnings.warn(warning, stacklevel=2)

    @property
    def network(self) -> Network:
        """The network that it runs."""
        return self._network

    @property
    def design(self) -> Design:
        """The design as it was given."""
        return self._design

    @property
    def device(self) -> str:
        """The name of the device that it runs on."""
        return self._native.device.name

    @property
    def ranges(self) -> dict[str, float]:
        """The range of each layer that needs one."""
        return self._native.ranges

    def weight_streams(self, layer: str) -> Streams:
        """Return the streams of a stochastic layer's weights, faults included.

        They have the weights' shape, behind an axis of two rails under split-unipolar coding.
        """
        return Streams(self._native.weight_streams(_arguments.word("layer", layer)))

    def run(
        self,
        inputs: Inputs,
        labels: ArrayLike | None = None,
        *,
        record: Names | Mapping[str, Names] | None = None,
        trace: _arguments.PathLike | None = None,
        keep_records: bool = True,
        state: State | None = None,
        durations: ArrayLike | None = None,
        first_sample: int = 0,
        download: bool = True,
        progress: bool = True,
    ) -> Result:
        """Run a batch of shape (batch, *input_shape). Ctrl-C stops it, and other threads go on.

        A network with state takes (batch, steps, *input_shape), and returns the same two axes.

        Args:
            inputs: Real numbers of any dtype, which become float32 and are never rescaled. A
                network with state also takes ``Streams`` of shape (batch, *input_shape) as spike
                trains, with a cycle for each step. Without state, ``Streams`` go as they are
                to the multipliers of a first, stochastic layer.
            labels: The right class of each sample, for ``Result.accuracy``.
            record: Layers whose signals to keep: all but "streams" and "cycle_counts". A dict
                chooses the signals, as in ``{"conv1": ["streams", "counts"]}``.
            trace: Where to write an HDF5 trace, with what is recorded, for ``verify`` to replay.
            keep_records: False sends recorded signals to the trace alone, to save memory.
            state: Where the sequences start, such as an earlier result's. By default, at rest.
            durations: The steps of each sequence, where they differ. Outputs and signals past them
                are zero, and the result has no state.
            first_sample: The index of the first row in the whole data set. With it, a batch run in
                pieces has the same ``Philox`` streams as in one.
            download: False leaves the outputs on the device until they are read.
            progress: Whether a run that lasts over a second shows a bar.
        """
        batch = native_inputs("inputs", inputs)
        if durations is not None:
            durations = _arguments.whole_numbers("durations", durations, np.int64, "whole steps")
        if labels is not None:
            labels = _arguments.whole_numbers("labels", labels, np.int64, "whole class numbers")
        shown = _arguments.flag("progress", progress)
        with progress_bar("running", shown, sample_count(batch)) as report:
            result = self._native.run(
                batch,
                labels,
                [] if record is None else _recordings(record),
                None if trace is None else _arguments.path("trace", trace),
                _arguments.flag("keep_records", keep_records),
                _arguments.integer("first_sample", first_sample),
                None
                if state is None
                else _arguments.instance("state", state, State, "a State")._native,
                durations,
                _arguments.flag("download", download),
                report,
            )
        return wrapped_result(result, self._lengths)

    def __repr__(self) -> str:
        return self._native.describe()


def checked_ranges(ranges: Mapping[str, float]) -> dict[str, float]:
    if not isinstance(ranges, Mapping):
        raise _arguments.wrong_type("ranges", "a dict from names to numbers", ranges)
    return {
        _arguments.word("a key of ranges", name): _arguments.real(f"ranges[{name!r}]", value)
        for name, value in ranges.items()
    }


def _recordings(record: Names | Mapping[str, Names]) -> list[tuple[str, list[str]]]:
    if isinstance(record, Mapping):
        return [
            (name, _arguments.names(f"record[{name!r}]", record[name]))
            for name in _arguments.names("record", record)
        ]
    return [(name, []) for name in _arguments.names("record", record)]
