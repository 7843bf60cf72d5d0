"""What layers do to whole streams, a cycle at a time.

A stream is signed, with its cycles on the last axis: -1, 0 and 1, or if bipolar -1 and 1.
"""

import numpy as np

import bitspike as bs
from gate_reference import adder_outputs, comparator_levels, numbers, rails, width
from reference import next_levels, windows
from spiking_reference import counter_adder


def recorded(result, name):
    return np.moveaxis(result.records[name].output, 1, -1)


def as_rails(stream, coding):
    return np.stack([stream > 0, stream < 0] if coding == "split-unipolar" else [stream > 0])


def signed(bits, coding):
    """From (rail, ..., cycle)."""
    bits = bits.astype(np.int64)
    if coding == "split-unipolar":
        return bits[0] - bits[1]
    return 2 * bits[0] - 1 if coding == "bipolar" else bits[0]


def encoded(values, generator, length, coding, site):
    """Values are from -1 to 1."""
    levels = comparator_levels(values, width(generator, length), bs.Levels(), coding)
    r = [numbers(generator, length, values.shape[1:], 1, site, n) for n in range(len(values))]
    return signed(rails(levels, np.stack(r), coding), coding)


def cycle_sums(simulator, name, stream, weight_scales):
    """A convolution's signed count in each cycle, and what one stands for over its range."""
    design, node = simulator._built_design(name), simulator.network.names.index(name)
    weights = simulator.weight_streams(name).bits().astype(bool)
    weights = weights if design.coding == "split-unipolar" else weights[None]
    layer, x = simulator.network.layers[name], as_rails(stream, design.coding)
    ones, out_of, scale, _ = adder_outputs(design, layer, x, weights, node)
    ones = ones * (design.adder.scale if isinstance(design.adder, bs.adders.Tree) else 1)
    if design.coding == "bipolar":
        return 2 * ones[0] - out_of, scale * weight_scales
    return signed(ones, design.coding), scale * weight_scales


def toggled(stream, rectified=False):
    if rectified:
        stream = np.diff(np.maximum(stream.cumsum(-1), 0), prepend=0)
    return np.where(stream == 0, (stream == 0).cumsum(-1) % 2 * 2 - 1, stream)


def rescaled(counts, units, bias, to_range, coding, rectified):
    """At up to 256 cycles. ``units`` and ``bias`` are for each channel, or one for all."""
    units, bias = (np.broadcast_to(each, counts.shape[1]) for each in (units, bias))
    filters = zip(counts.swapaxes(0, 1), units, bias, strict=True)
    levels = np.stack([next_levels(*each, to_range / 256, 2**30) for each in filters], 1)
    if coding == "bipolar":
        return toggled(counter_adder(levels, 28, 256, one_sided=False, cycle_axis=-1), rectified)
    return counter_adder(levels, 16, 256, rectified, cycle_axis=-1)


def through_machine(machine, symbols):
    """``symbols`` are its columns, or for a machine with one axis the counts."""
    next_state, output = np.array(machine.next_state), np.array(machine.output)
    state, sent = np.full(symbols.shape[:-1], machine.first_state), []
    for symbol in np.moveaxis(symbols, -1, 0):
        at = (
            (state, symbol)
            if next_state.ndim == 2
            else (np.clip(state + symbol, 0, len(output) - 1),)
        )
        sent.append(output[at[: output.ndim]])
        state = next_state[at]
    return np.stack(sent, -1)


def taps_of(pool, stream, fill=0):
    """(tap, sample, channel, row, column, cycle)"""
    seen = windows(stream, pool.kernel, pool.stride, pads=pool.pads, fill=fill)
    return np.moveaxis(seen.reshape(*seen.shape[:-2], -1), -1, 0)


def multiplexed(taps, select, node):
    length = taps.shape[-1]
    chosen = numbers(select, length, (), 1, 256 * node + 3) * len(taps) >> width(select, length)
    return np.stack([taps[tap, ..., cycle] for cycle, tap in enumerate(chosen)], -1)
