"""Plots of neurons over the steps of one sample."""

from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .. import _arguments
from .._bitstream.streams import Streams
from .._run.record import Record
from ._axes import axes, legend, require_at_most, row_points, whole_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PLACES = 1 << 27
_MOST_SPIKES = 1 << 20
_OPAQUE_SPIKES = 30_000  # More would hide each other, and fade so that their density shows.
_MOST_VOLTAGES = 1 << 20
_MOST_NEURONS = 16
_USUAL_NEURONS = 4
_COLOURS = 10  # Matplotlib's repeat after so many.


def _index(name: str, given: int, count: int) -> int:
    if not -count <= (index := _arguments.integer(name, given)) < count:
        raise ValueError(f"there is no {name} {index}: the number of {name}s is {count}")
    return index % count


def voltage_name(record: Record) -> str | None:
    """That of a ``LifLayer``, or the usual one of equations."""
    return next((name for name in ("voltage", "v") if name in _variables(record)), None)


def _variables(record: Record) -> dict[str, NDArray[Any]]:
    named = {"voltage": record.voltage, "current": record.current}
    return record.variables | {name: own for name, own in named.items() if own is not None}


def _chosen_variable(record: Record, variable: str | None) -> str:
    if not (known := ", ".join(_variables(record))):
        raise ValueError("the record has no voltage: record that of a layer of neurons")
    name = voltage_name(record) if variable is None else _arguments.word("variable", variable)
    if name is None:
        raise ValueError(f"the record has no voltage or v: give one of {known} as the variable")
    if name not in _variables(record):
        raise ValueError(f"the record has no variable '{name}', only {known}")
    return name


def _output_counts(record: Record, row: int) -> NDArray[Any] | None:
    """(neuron, step) where a neuron can fire twice in a step, or None if they are not spikes."""
    output = record.output
    if output is None or output.ndim < 3:
        return None
    own = output[_index("row", row, len(output))]
    if np.any(record.scales.get("output", 1) != 1) and np.abs(output).max(initial=0) > 1:
        return None
    # An integrator's output is its voltage, which is whole too if it only adds spikes.
    if (voltage := voltage_name(record)) is not None and own.any():
        real = _variables(record)[voltage][row] * record.scales.get(voltage, 1)
        if np.allclose(own, real):
            return None
    return own.reshape(len(own), prod(own.shape[1:])).T if (own == own.round()).all() else None


def _spike_counts(source: Record | Streams, row: int) -> NDArray[Any]:
    """As (neuron, step)."""
    trains = source.spikes if isinstance(source, Record) else source
    if trains is not None:
        batch = trains if len(trains.shape) > 1 else trains[None]
        own = batch[_index("row", row, len(batch))]
        require_at_most(_MOST_PLACES, prod(own.shape) * own.length, "neurons × steps", "take fewer")
        return own.bits().reshape(-1, own.length)
    if isinstance(source, Record) and (counts := _output_counts(source, row)) is not None:
        return counts
    raise ValueError("the record has no spikes: record the output of a layer of firing neurons")


def _trains_of(record: Record, row: int, neurons: list[int]) -> list[NDArray[Any]] | None:
    if record.spikes is not None:
        own = record.spikes[int(row)]
        return [own[np.unravel_index(neuron, own.shape)].bits() for neuron in neurons]
    counts = _output_counts(record, row)
    return None if counts is None else list(counts[neurons])


def raster(spikes: Record | Streams, *, row: int = 0, ax: "Axes | None" = None) -> "Axes":
    """Draw a mark for each step in which a neuron fires, with the neurons in row-major order.

    ``spikes`` is the record of a layer of neurons, or trains of shape (batch, ...). Trains with
    fewer than two axes are one sample. ``row`` is the sample's place in the batch, whatever the
    run's ``first_sample``. It takes up to 2**20 marks and 2**27 neurons × steps.

    >>> trains = bs.Streams.from_bits([[0, 1, 0, 1], [0, 0, 1, 0]])
    >>> bs.plot.raster(trains).lines[0].get_xydata().tolist()
    [[1.0, 0.0], [3.0, 0.0], [2.0, 1.0]]
    """
    if not isinstance(spikes, Record | Streams):
        raise _arguments.wrong_type("spikes", "a Record or Streams", spikes)
    counts = _spike_counts(spikes, row)
    marks = int(np.count_nonzero(counts))
    require_at_most(_MOST_SPIKES, marks, "spikes", "take fewer neurons or steps")
    neurons, steps = (max(extent, 1) for extent in counts.shape)

    ax = axes(ax, min(1.2 + 0.15 * neurons, 3.6))
    fired, when = np.nonzero(counts)
    ax.plot(
        when,
        fired,
        "|",
        markersize=np.clip(0.8 * row_points(ax, neurons), 1, 14),
        alpha=min(_OPAQUE_SPIKES / max(marks, 1), 1),
        rasterized=marks > _OPAQUE_SPIKES,
    )
    ax.set(xlim=(-0.5, steps - 0.5), ylim=(-0.5, neurons - 0.5), xlabel="step", ylabel="neuron")
    whole_ticks(ax, "x")
    whole_ticks(ax, "y")
    return ax


def voltages(
    record: Record,
    variable: str | None = None,
    *,
    row: int = 0,
    neurons: _arguments.Sizes | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the real value of each voltage after its reset, and above it the steps with spikes.

    ``variable`` names any that was recorded, by default ``voltage`` or else ``v``.
    ``neurons`` are up to 16 row-major indices, by default the first four. It takes up to 2**20
    voltages in all. ``row`` is as in ``raster``.

    >>> net = bs.Network([bs.LifLayer(reset="subtract")], input_shape=(1,))
    >>> result = bs.Simulator(net, bs.Float()).run(np.full((1, 3, 1), 0.75), record="lif1")
    >>> bs.plot.voltages(result.records["lif1"]).lines[0].get_ydata().tolist()
    [0.75, 0.5, 0.25]
    """
    _arguments.instance("record", record, Record, "a Record, such as result.records['lif1']")
    name = _chosen_variable(record, variable)
    recorded = _variables(record)[name]
    raw = recorded[_index("row", row, len(recorded))]
    steps, count = len(raw), prod(raw.shape[1:])
    asked = range(min(count, _USUAL_NEURONS)) if neurons is None else neurons
    chosen = [_index("neuron", each, count) for each in _arguments.sizes("neurons", asked)]
    if not chosen:
        raise ValueError("neurons must name at least one")
    require_at_most(_MOST_NEURONS, len(chosen), "neurons", "choose fewer")
    require_at_most(_MOST_VOLTAGES, len(chosen) * steps, "voltages", "take fewer neurons or steps")
    units = np.broadcast_to(record.scales.get(name, 1.0), raw.shape[1:]).ravel()
    values = raw.reshape(steps, count)[:, chosen] * units[chosen]
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    trains = _trains_of(record, row, chosen)

    ax = axes(ax)
    for place, neuron in enumerate(chosen):
        style = "-" if place < _COLOURS else "--"
        (line,) = ax.plot(values[:, place], linestyle=style, linewidth=1, label=str(neuron))
        if trains is not None:
            when = np.flatnonzero(trains[place])
            height = high + 0.06 * ((high - low) or 1) * (len(chosen) - place)
            ax.plot(when, np.full(len(when), height), "|", color=line.get_color())
    ax.set(xlabel="step", ylabel=name)
    whole_ticks(ax, "x")
    ax.grid(alpha=0.3)
    legend(ax, "neuron", beside=True)
    return ax
