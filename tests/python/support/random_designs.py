"""Random designs: every arithmetic, generator, coding, adder and fault, and mixes by layer."""

from dataclasses import replace

import numpy as np

import bitspike as bs

WEIGHTED = (bs.DenseLayer, bs.ConvLayer)


def random_design(dice, network, family, coding, longest):
    """``coding`` is that of any explicit streams, and ``longest`` limits their length."""

    def stochastic():
        lengths = (1, 2, 7, 16, 31, 32, 33, 64, 65, 100, 128, 256, 257, 1024, 2100)
        length = dice.pick(*(each for each in lengths if each <= longest))
        if family in ("spiking", "streaming") or coding is None or dice.chance(0.1):
            return _plain_stochastic(dice, length, family)
        return _any_stochastic(dice, length, coding)

    def arithmetic():
        if coding and dice.chance(0.8):
            return stochastic()
        return dice.pick(bs.Float, lambda: _fixed(dice, family), stochastic)()

    def own(layer):
        if family == "streaming":
            return _plain_stochastic(dice, design.length, family)
        chosen = arithmetic()
        if isinstance(chosen, bs.Stochastic) and coding and dice.chance(0.3):
            return _with_own_weight_streams(dice, chosen, layer.weights.shape)
        return chosen

    design = stochastic() if family == "streaming" else arithmetic()
    share = dice.pick(0, 0, 0.3, 0.7)
    layers = {
        name: own(layer)
        for name, layer in network.layers.items()
        if isinstance(layer, (*WEIGHTED, bs.LifLayer)) and dice.chance(share)
    }
    return replace(design, layers=layers)


def _integer_options(dice, family, places):
    bits = dice.pick(4, 8, 12, 16, 16, 24, 32)
    options = {"state_bits": dice.pick(bits, None)} | dice.some(
        0.25,
        state_fraction_bits=dice.between(bits // 4, bits // 2),
        state_overflow="wrap",
        state_rounding="floor",
        coefficient_bits=dice.pick(4, 8, 24),
    )
    if family != "streaming":
        options |= dice.some(0.3, fold_batch_norm=dice.chance(0.5))
    if dice.chance(0.25):
        options["faults"] = bs.Faults(
            dice.pick(0, 0.01, 0.2, 1),
            dice.pick(0, 0.1),
            dice.pick(0, 0.1),
            seed=dice.pick(0, 5, 2**32 - 1),
            on=[place for place in places if dice.chance(0.5)] or places[:1],
        )
    return options


def _fixed(dice, family):
    def width():
        return dice.pick(2, 3, 4, 8, 8, 8, 9, 12, 16)

    options = dice.some(0.2, weight_bits=width(), activation_bits=width())
    if dice.chance(0.25):
        options |= {"accumulator_bits": dice.pick(2, 8, 13, 16, 31, 32, 33, 62)}
        options |= dice.some(0.5, overflow="wrap")
    places = ["weights", "stored_weights"] + ["inputs"] * (family != "spiking")
    return bs.Fixed(width(), **options, **_integer_options(dice, family, places))


def _generator(dice, length, shared=True, restarts=True):
    """Unless ``shared`` is, it may differ from stream to stream."""
    options = dice.some(0.3, skip=dice.pick(1, 77, 5000))
    if not shared:
        options |= dice.some(0.3, delay=dice.pick(1, -3, 1000), rotation=dice.pick(1, -2, 24))
        if options.keys() - {"skip"}:
            options |= dice.some(0.4, sharing="input")
        options |= dice.some(0 if restarts else 0.3, restart=False)
    bits = dice.pick(None, None, None, 1, 3, 8, 13)
    kind = dice.pick(bs.Sobol, bs.Sobol, bs.Halton, bs.Ramp, bs.Table, bs.Philox, bs.Lfsr, bs.Lfsr)
    if kind is bs.Philox:
        sharing = None if shared else dice.pick(None, "layer", "input")
        return kind(dice.pick(0, 7, 2**32 - 1), dice.pick(1, 5, 16, 16, 24), sharing=sharing)
    if kind is bs.Lfsr:
        bits = dice.pick(2, 5, 8, 8, 11, 16)
        options |= dice.some(
            0.3, form="galois", with_zero=False, compare_bits=dice.between(1, bits), taps=(bits, 1)
        )
        options |= dice.some(0.3, xor=dice.between(0, 2 ** options.get("compare_bits", bits) - 1))
        if not shared and "sharing" not in options and dice.chance(0.2):
            return kind(bits, seeds="geo", **options)
        return kind(bits, dice.between(1, 2**bits - 1), **options)
    first = {
        bs.Sobol: [dice.between(1, 32)],
        bs.Halton: [dice.pick(2, 3, 7)],
        bs.Table: [dice.rng.integers(2 ** (bits or 4), size=dice.pick(1, 5, 70))],
        bs.Ramp: [],
    }
    width = bits or int(first[kind][0].max() if kind is bs.Table else length - 1).bit_length()
    options |= dice.some(0.3, xor=dice.between(0, 2**width - 1))
    return kind(*first[kind], bits, **options)


def _levels(dice):
    def rule(*scales, signed=True):
        scale = dice.pick(None, "tensor", "power_of_two", "none", *scales)
        return bs.Levels(
            dice.pick("nearest", "half_up", "floor", "ceil"),
            dice.pick("2^n", "2^n-1"),
            scale,
            grid_bits=None if scale == "levels" else dice.pick(None, None, None, 1, 7, 24),
            signed=signed,
        )

    return dice.some(
        0.25,
        input_levels=rule("levels", signed=dice.chance(0.7)),
        weight_levels=rule("channel", "channel_power_of_two"),
    )


def _plain_stochastic(dice, length, family):
    """What needs no explicit streams, and so can also take a cycle in each step."""
    return bs.Stochastic(
        length,
        streaming=family == "streaming",
        **dice.some(0.7, inputs=_generator(dice, length), weights=_generator(dice, length)),
        **_levels(dice),
        **_integer_options(dice, family, ["stored_weights"]),
    )


def _any_stochastic(dice, length, coding):
    if coding == "split-unipolar" and dice.chance(0.1):
        return bs.Stochastic.geo(2 ** max(length.bit_length() - 1, 3))
    if coding != "split-unipolar" and dice.chance(0.05):
        return bs.Stochastic.ugemm(2 ** max(length.bit_length() - 1, 2), coding)
    multiplier, bias_input = dice.pick("gate", "gate", "conditional"), dice.chance(0.3)
    adders = [
        "exact",
        bs.adders.Exact(dice.pick(None, 1, 5, 30)),
        bs.adders.Apc(),
        bs.adders.Counter(dice.pick(None, 1, 3, 2**20), dice.pick(2, 4, 12, 30), bias_input),
    ]
    if coding != "bipolar":
        group = dice.pick(None, 1, 3, 4, "column", 999)
        adders += [bs.adders.Or(group), bs.adders.Or(group, n=dice.pick(2, 2, 3, 5, 16))]
    if multiplier == "gate":
        adders.append(bs.adders.Mux(_generator(dice, length)))
    return bs.Stochastic(
        length,
        **dice.some(
            0.7,
            inputs=_generator(dice, length, shared=False, restarts=False),
            weights=_generator(dice, length, shared=bias_input),
        ),
        coding=coding,
        multiplier=multiplier,
        adder=dice.pick(*adders),
        **_levels(dice),
        **_integer_options(dice, "plain", ["inputs", "weights", "stored_weights"]),
    )


def random_streams(dice, shape, length):
    density = dice.rng.random((*shape, 1), np.float32)
    return bs.Streams.from_bits(dice.rng.random((*shape, length), np.float32) < density)


def _with_own_weight_streams(dice, design, shape):
    """Gives the streams themselves, or a seed for each."""
    rails = (2,) if design.coding == "split-unipolar" else ()
    seeded = bs.Lfsr(8, seeds=dice.rng.integers(1, 256, shape))
    takes_bias = getattr(design.adder, "bias_input", False)
    return replace(
        design,
        weights=dice.pick(seeded, random_streams(dice, (*rails, *shape), design.length)),
        weight_levels=bs.Levels(),
        faults=None,
        fold_batch_norm=None,
        adder="counter" if takes_bias else design.adder,
    )
