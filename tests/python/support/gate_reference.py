"""A stochastic dense or convolution layer of any design, one cycle per array element."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np

import bitspike as bs
from reference import LFSR_TAPS, philox, windows
from reference import numbers as plain_numbers


def width(generator, length):
    if isinstance(generator, bs.Lfsr):
        return generator.compare_bits or generator.bits
    largest = max(generator.numbers) if isinstance(generator, bs.Table) else length - 1
    return largest.bit_length() if generator.bits is None else generator.bits


@cache
def lfsr_period(lfsr, seed):
    bits, taps = lfsr.bits, lfsr.taps or LFSR_TAPS[lfsr.bits]

    def plain(state):
        if lfsr.form == "galois":
            return state >> 1 ^ (state % 2) * sum(1 << (tap - 1) for tap in taps)
        return (2 * state + sum(state >> (tap - 1) for tap in taps) % 2) % 2**bits

    last = 1 if lfsr.form == "galois" else 2 ** (bits - 1)
    detour = {last: 0, 0: plain(last)} if lfsr.with_zero else {}
    states = [seed]
    while (state := detour.get(states[-1], plain(states[-1]))) != seed:
        states.append(state)
    return np.array(states) >> (bits - (lfsr.compare_bits or bits))


def period(generator, length, number):
    bits = width(generator, length)
    least = max(2**bits, length)
    if isinstance(generator, bs.Lfsr):
        return lfsr_period(
            generator, generator.seeds[number] if generator.seeds else generator.seed
        )
    if isinstance(generator, bs.Sobol):
        return plain_numbers(
            replace(generator, bits=bits, xor=0), min(1 << (least - 1).bit_length(), 4096)
        )
    if isinstance(generator, bs.Halton):
        digits = next(n for n in range(99) if generator.base**n >= least)
        mirrored = np.arange(generator.base**digits).reshape([generator.base] * digits).T.ravel()
        return mirrored * 2**bits // generator.base**digits
    if isinstance(generator, bs.Ramp):
        return np.arange(length) * 2**bits // length
    return np.array(generator.numbers)


def numbers(generator, length, shape, inputs, site=0, sample=0):
    """r[t] for each stream of an operand with so many inputs to a neuron."""
    size, bits = math.prod(shape), width(generator, length)
    philox_like = isinstance(generator, bs.Philox)
    differ = philox_like or generator.delay or generator.rotation or getattr(generator, "seeds", 0)
    count = {"layer": 1, "input": inputs, "stream": size}[
        generator.sharing or ("stream" if differ else "layer")
    ]
    if philox_like:
        own = plain_numbers(generator, length, (count,), site, sample)
    else:
        own = []
        for g in range(count):
            whole = period(generator, length, g)
            start = generator.skip - g * generator.delay + (not generator.restart) * sample * length
            r, turn = (
                whole[(start + np.arange(length)) % len(whole)] ^ generator.xor,
                g * generator.rotation % max(bits, 1),
            )
            own.append((r << turn | r >> (bits - turn)) % 2**bits)
    return np.array(own)[np.arange(size) % count].reshape(*shape, length)


def comparator_levels(values, bits, rule, coding):
    top = 2**bits - (rule.top == "2^n-1")
    rounded = {
        "nearest": np.rint,
        "half_up": lambda v: np.floor(v + 0.5),
        "floor": np.floor,
        "ceil": np.ceil,
    }[rule.rounding]
    if rule.grid_bits:
        steps = 2**rule.grid_bits
        values = np.clip(np.rint(values * steps), 1 - steps, steps - 1) / steps
    if not rule.signed:
        values = np.maximum(values, 0)
    if coding == "bipolar":
        return np.clip(rounded(values * 2 ** (bits - 1)) + 2 ** (bits - 1), 0, top).astype(int)
    lowest = 0 if coding == "unipolar" else -top
    return np.clip(np.sign(values) * rounded(abs(values) * 2**bits), lowest, top).astype(int)


def missing_bits(rule, bits, length):
    """For each cycle, the lowest bits of a level that are not loaded yet."""
    if not rule.load_bits:
        return 0
    loads = np.arange(1, length + 1) // (rule.load_cycles or 1) + 1
    return np.maximum((rule.grid_bits or bits) + 1 - loads * rule.load_bits, 0)


def rails(levels, r, coding, missing=0):
    """(rail, ..., cycle)"""
    signs = [1, -1] if coding == "split-unipolar" else [1]
    return np.stack([r < sign * levels[..., None] >> missing << missing for sign in signs])


def selected_bits(words, bits, length):
    """BISC-MVM's stream: every second cycle has a word's top bit, every fourth its next, ..."""
    stream = np.zeros((*words.shape, length), bool)
    for depth in range(bits):
        stream[..., 2**depth - 1 :: 2 ** (depth + 1)] = (words >> (bits - 1 - depth) & 1)[..., None]
    return stream


def deposit(x, w):
    """The k-th one of x takes bit k of w."""
    x, w = np.broadcast_arrays(x, w)
    return x & np.take_along_axis(w, x.cumsum(-1) - x, -1)


def products(design, x, w):
    """(output rail, ..., cycle), from operands with rails first."""
    if isinstance(design.multiplier, bs.blocks.TruthTable):
        return np.array(design.multiplier.outputs, bool)[x * 1, w * 1]
    times = deposit if design.multiplier == "conditional" else np.logical_and
    if design.coding == "bipolar":
        return times(x, w) | times(~x, ~w)
    if design.coding == "unipolar":
        return times(x, w)
    return np.stack([times(x[0], w[rail]) | times(x[1], w[1 - rail]) for rail in (0, 1)])


def counter_adder(counts, inputs, scale, depth, bipolar):
    total, bits, saturated, bound = 0, [], False, 2 ** (depth - 2)
    for count in np.moveaxis(counts, -1, 0):
        exact = total + count - bipolar * (inputs - scale) / 2
        total = np.clip(exact, -bound, bound)
        saturated = saturated | (total != exact)
        bits.append(total >= scale)
        total = total - scale * bits[-1]
    return np.stack(bits, -1) * 1, saturated


def in_groups(values, group):
    """(..., product, cycle) -> (..., group, product, cycle), with zeros in a short last one."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 2) + [(0, -values.shape[-2] % group), (0, 0)])
    return padded.reshape(*values.shape[:-2], -1, group, values.shape[-1])


def add(design, terms, inside, column, node=0, tap=None):
    """Terms are (..., product, cycle). Returns each cycle's output, the bits that it is out of, the
    scale, and what saturated."""
    adder, size = bs.adders._adder(design.adder), terms.shape[-2]
    if isinstance(adder, bs.adders.Or):
        group = {"column": column, "tap": tap, None: size}.get(adder.group, adder.group)
        place = np.arange(size)
        run = place % (tap or size) // (adder.channels or size)
        total = 0
        for own in np.unique(run):
            ones = np.add.reduceat(terms & (run == own)[:, None], place[::group], -2, np.int64)
            total = total + np.minimum(ones, adder.n).sum(-2)
        return total, None, 1, False
    if isinstance(adder, bs.adders.Mux):
        r, group = (
            numbers(adder.select, design.length, (), 1, 256 * node + 3),
            min(adder.group or size, size),
        )
        chosen = r * group >> width(adder.select, design.length)
        passed = in_groups(terms, group)[..., chosen, np.arange(design.length)]
        return (
            passed.sum(-2),
            in_groups(inside[..., None], group)[..., chosen, 0].sum(-2),
            group,
            False,
        )
    if isinstance(adder, bs.adders.Tree):
        values = in_groups(terms * 1, math.prod(np.ndim(table) for table in adder.tables))
        for table in map(np.array, adder.tables):
            values = table[tuple(np.moveaxis(in_groups(values, table.ndim), -2, 0))]
        return values.sum((-3, -2)), inside.sum(-1, keepdims=True), 1, False
    inputs = inside.sum(-1, keepdims=True)
    if isinstance(adder, bs.adders.Counter):
        scale = adder.scale or size
        bits, saturated = counter_adder(
            terms.sum(-2), inputs[..., 0], scale, adder.depth, design.coding == "bipolar"
        )
        return bits, 1, scale, saturated
    if isinstance(adder, bs.adders.Apc):
        counts = terms[..., size - size % 2 :, :].sum(-2)
        for pair in range(size // 2):
            a, b = terms[..., 2 * pair, :], terms[..., 2 * pair + 1, :]
            counts = counts + 2 * (a | b if pair % 2 else a & b)
        return counts, inputs, 1, False
    return terms.sum(-2), inputs, 1, False


def adder_outputs(design, layer, x, w, node=0):
    """Streams (rail, sample, c, y, x, cycle) and (rail, f, c, kh, kw, cycle) -> as ``add``."""
    spacing = layer.stride, layer.dilation, layer.pads

    def gathered(image):
        seen = windows(image, w.shape[3:5], *spacing)  # n c y x t kh kw
        by_group = seen.reshape(len(seen), layer.groups, -1, *seen.shape[2:])
        by_filter = by_group.repeat(w.shape[1] // layer.groups, axis=1)
        ordered = by_filter.transpose(0, 1, 3, 4, 7, 6, 2, 5)  # n f y x kw kh c t
        return ordered.reshape(*ordered.shape[:4], -1, ordered.shape[-1])

    inside = gathered(np.ones_like(x[0, ..., :1]))
    weights = w.transpose(0, 1, 4, 3, 2, 5).reshape(len(w), 1, w.shape[1], 1, 1, -1, w.shape[-1])
    terms = products(design, np.stack([gathered(rail) for rail in x]), weights) & inside
    return add(design, terms, inside[..., 0], w.shape[2] * w.shape[3], node, w.shape[2])


def convolve(design, layer, x, w):
    """The same -> its signals."""
    cycles, out_of, scale, saturated = adder_outputs(design, layer, x, w)
    ones = cycles.sum(-1)
    overflows = np.count_nonzero(saturated)
    if bits := getattr(design.adder, "bits", None):
        overflows, ones = np.count_nonzero((ones >= 2**bits).any(0)), np.minimum(ones, 2**bits - 1)
    ones = ones * (design.adder.scale if isinstance(design.adder, bs.adders.Tree) else 1)
    if design.coding == "split-unipolar":
        return np.moveaxis(cycles, 0, -2), ones[0] - ones[1], scale, overflows
    if design.coding == "bipolar":
        return (
            cycles[0],
            2 * ones[0] - np.broadcast_to(out_of, cycles[0].shape).sum(-1),
            scale,
            overflows,
        )
    return cycles[0], ones[0], scale, overflows


def chance_bits(seed, role, units, length, chance, sample=0):
    """(unit, bit): where Philox's 24-bit numbers fall below the chance."""
    cycles, unit, value = np.arange(length), np.arange(units)[:, None], 0
    for plane in range(24):
        words = philox((8 * (cycles // 32) + plane // 4, unit, sample, 0), (seed, role))
        value = 2 * value + (words[plane % 4] >> (cycles % 32) & 1)
    return value < round(Fraction(chance) * 2**24)


def damaged(bits, faults, role, words, sample=0):
    """Bits are (unit, bit). A stream is one wire, and a word has one for each bit."""
    units, length = bits.shape
    flips = chance_bits(faults.seed, role, units, length, faults.flip, sample)
    low, either = (
        chance_bits(faults.seed, role + 3, units, length if words else 1, chance)
        for chance in (faults.stuck_at_0, faults.stuck_at_0 + faults.stuck_at_1)
    )
    return np.where(either, ~low, bits ^ flips)
