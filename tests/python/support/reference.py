"""docs/arithmetic.md in plain NumPy and SciPy, one cycle per array element."""

import math
import warnings
from dataclasses import replace
from fractions import Fraction

import numpy as np
from scipy.stats import qmc

import bitspike as bs

LFSR_TAPS = {
    taps[0]: taps
    for taps in [(4, 3), (5, 3), (6, 5), (7, 6), (8, 6, 5, 4), (16, 14, 13, 11), (17, 14)]
}
RANGE_RULES = ("least_error", "max")


def assert_same_bits(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    as_integers = f"u{found.dtype.itemsize}"
    np.testing.assert_array_equal(found.view(as_integers), expected.view(as_integers))


def with_chosen_generators(simulator, name):
    """The layer's design as it was given, with the chosen generators where it has none."""
    design = simulator.design.layers.get(name, simulator.design)
    left_out = [each for each in ("inputs", "weights") if getattr(design, each, 0) is None]
    if not left_out:
        return design
    built = simulator._built_design(name)
    return replace(design, layers={}, **{each: getattr(built, each) for each in left_out})


def philox(counter, key):
    c0, c1, c2, c3 = (np.asarray(word, np.uint64) for word in np.broadcast_arrays(*counter))
    k0, k1 = key
    for _ in range(10):
        high0, low0 = np.divmod(c0 * np.uint64(0xD2511F53), np.uint64(2**32))
        high1, low1 = np.divmod(c2 * np.uint64(0xCD9E8D57), np.uint64(2**32))
        c0, c1, c2, c3 = high1 ^ c1 ^ np.uint64(k0), low1, high0 ^ c3 ^ np.uint64(k1), low0
        k0, k1 = (k0 + 0x9E3779B9) % 2**32, (k1 + 0xBB67AE85) % 2**32
    return [word.astype(np.int64) for word in (c0, c1, c2, c3)]


def width(generator, length):
    return math.ceil(math.log2(length)) if generator.bits is None else generator.bits


def numbers(generator, length, shape=(), site=0, sample=0, step=0):
    """r[t] for an array of streams, on a last axis."""
    bits, cycles = width(generator, length), np.arange(length)
    if isinstance(generator, bs.Sobol):
        with warnings.catch_warnings(action="ignore"):
            points = qmc.Sobol(generator.dimension, scramble=False).random(length)
        return (points[:, -1] * 2**bits).astype(np.int64) ^ generator.xor
    if isinstance(generator, bs.Lfsr):
        states = [generator.seed]
        while len(states) < length:
            state = states[-1]
            feedback = sum(state >> (tap - 1) for tap in LFSR_TAPS[bits]) % 2
            states.append({2 ** (bits - 1): 0, 0: 1}.get(state, (2 * state + feedback) % 2**bits))
        return np.array(states) ^ generator.xor
    stream = np.arange(math.prod(shape)).reshape(*shape, 1)
    value = 0
    for plane in range(bits):
        words = philox(
            (8 * (cycles // 32) + plane // 4, stream, sample, step), (generator.seed, site)
        )
        value = 2 * value + (words[plane % 4] >> (cycles % 32) & 1)
    return value


def windows(x, kernel, stride=(1, 1), dilation=(1, 1), pads=(0, 0, 0, 0), fill=0):
    """(n, c, h, w, ...) -> (n, c, out h, out w, ..., kh, kw)"""
    border = [(0, 0), (0, 0), pads[::2], pads[1::2]] + [(0, 0)] * (x.ndim - 4)
    span = [(k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True)]
    padded = np.pad(x, border, constant_values=fill)
    view = np.lib.stride_tricks.sliding_window_view(padded, span, axis=(2, 3))
    return view[:, :, :: stride[0], :: stride[1], ..., :: dilation[0], :: dilation[1]]


def convolve(x, w, stride=(1, 1), dilation=(1, 1), pads=(0, 0, 0, 0), groups=1):
    """Sums over channels, taps, and a last axis of cycles."""
    seen = np.split(windows(x, w.shape[2:4], stride, dilation, pads), groups, axis=1)
    parts = zip(seen, np.split(w, groups), strict=True)
    return np.concatenate([np.einsum("ncyxtij,fcijt->nfyx", a, b) for a, b in parts], axis=1)


def weighted_sum(layer, x, w):
    if isinstance(layer, bs.DenseLayer):
        return np.einsum("nit,fit->nf", x, w)
    return convolve(x, w, layer.stride, layer.dilation, layer.pads, layer.groups)


def unweighted(layer, x):
    """On reals, or on integer levels."""
    if isinstance(layer, bs.ReluLayer):
        return np.maximum(x, 0)
    if isinstance(layer, bs.FlattenLayer):
        return x.reshape(len(x), -1)
    spacing = {"kernel": layer.kernel, "stride": layer.stride, "pads": layer.pads}
    if isinstance(layer, bs.MaxPoolLayer):
        return windows(x, **spacing, fill=x.min()).max(axis=(-2, -1))
    taps = windows(np.ones_like(x), **spacing, fill=layer.count_include_pad).sum(axis=(-2, -1))
    mean = windows(x, **spacing).sum(axis=(-2, -1)) / taps
    return np.rint(mean).astype(x.dtype) if x.dtype.kind == "i" else mean


def per_channel(values, like):
    return np.reshape(values, (-1,) + (1,) * (like.ndim - 2))


def run_float64(network, x):
    """The input of each layer of a chain, and then the output."""
    seen = [np.asarray(x, np.float64)]
    for layer in network.layers.values():
        if hasattr(layer, "weights"):
            y = weighted_sum(layer, seen[-1][..., None], layer.weights[..., None])
            seen.append(y + per_channel(layer.bias, y))
        else:
            seen.append(unweighted(layer, seen[-1]))
    return seen


def signed_bits(levels, generator, length, site, sample):
    """Each level's stream, as 0 and +1 or as 0 and -1."""
    below = numbers(generator, length, levels.shape, site, sample) < np.abs(levels)[..., None]
    return below * np.sign(levels)[..., None]


def next_levels(counts, count_unit, bias, level_unit, limit):
    """One filter's counts, by the widest multiplier below the limit."""
    factor, offset = count_unit / level_unit, float(bias) / level_unit
    shift = max(
        s for s in range(63) if round(factor * 2**s) < limit and abs(round(offset * 2**s)) <= 2**61
    )
    multiplier, addend = round(factor * 2**shift), round(offset * 2**shift)
    return np.vectorize(lambda a: round(Fraction(int(a) * multiplier + addend, 2**shift)))(counts)


def real_outputs(counts, units, bias):
    """A fused multiply-add: the product is exact in extended precision."""
    product = counts.astype(np.float32) * per_channel(np.float32(units), counts).astype(
        np.longdouble
    )
    return (product + per_channel(bias, counts)).astype(np.float32)


def tops(design):
    """The largest input level and the largest weight level."""
    if isinstance(design, bs.Fixed):
        return [
            2 ** ((bits or design.bits) - 1) - 1
            for bits in (design.activation_bits, design.weight_bits)
        ]
    return [2 ** width(each, design.length) for each in (design.inputs, design.weights)]


def sums_of(layer, design, levels, weight_levels, node, first_sample):
    """The layer's integer sums, the product of its largest operands, and its signals."""
    if isinstance(design, bs.Fixed):
        sums = weighted_sum(layer, levels[..., None], weight_levels[..., None])
        return sums, math.prod(tops(design)), {"sums": sums}
    x_bits = np.stack(
        [
            signed_bits(sample, design.inputs, design.length, 256 * node + 1, first_sample + row)
            for row, sample in enumerate(levels)
        ]
    )
    w_bits = signed_bits(weight_levels, design.weights, design.length, 256 * node + 2, 0)
    counts = weighted_sum(layer, x_bits, w_bits)
    return counts, design.length, {"counts": counts, "bits": x_bits}


def run_quantised(simulator, x, first_sample=0):
    """Every signal of a chain of fixed-point or stochastic layers in one design, by layer."""
    network, ranges = simulator.network, simulator.ranges
    design = with_chosen_generators(simulator, next(iter(ranges)))
    top, weight_top = tops(design)
    waiting, signals = [ranges[name] for name in network.names if name in ranges], {}
    x = np.rint(x * np.float32(top / waiting[0])).astype(np.int64)
    for node, (name, layer) in enumerate(network.layers.items()):
        if name not in ranges:
            x = unweighted(layer, x)
            signals[name] = {"output": x}
            continue
        levels = np.clip(x, -top, top)
        w = layer.weights.astype(np.float64)
        scales = np.abs(w).reshape(len(w), -1).max(axis=1)
        weight_levels = np.rint((w.T / scales).T * weight_top).astype(np.int64)
        sums, full, signals[name] = sums_of(
            layer, design, levels, weight_levels, node, first_sample
        )
        signals[name] |= {"levels": levels, "clipped": np.count_nonzero(levels != x)}
        units = waiting.pop(0) * scales / full
        if waiting:
            largest = top * int(np.abs(weight_levels).reshape(len(w), -1).sum(axis=1).max())
            limit = 2 ** (61 - max(31, largest.bit_length() if "sums" in signals[name] else 0))
            filters = zip(sums.swapaxes(0, 1), units, layer.bias, strict=True)
            x = np.stack([next_levels(*each, waiting[0] / top, limit) for each in filters], axis=1)
        else:
            x = real_outputs(sums, units, layer.bias)
        signals[name]["output"] = x
    return signals


def assert_same_signals(result, expected):
    for name, signals in expected.items():
        for signal in signals.keys() - {"bits", "clipped"}:
            np.testing.assert_array_equal(getattr(result.records[name], signal), signals[signal])
        if "clipped" in signals:
            assert result.clipping[name] == (signals["clipped"], signals["levels"].size)
