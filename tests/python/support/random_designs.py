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

    if family == "passing":
        return _passing_design(dice, network, stochastic, coding)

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
        if isinstance(layer, (*WEIGHTED, bs.LifLayer, bs.NeuronLayer)) and dice.chance(share)
    }
    for name, layer in network.layers.items():
        if isinstance(layer, bs.MatMulLayer):
            layers[name] = _of_product(dice.apart(), longest)
    design, apart = replace(design, layers=layers), dice.apart()
    return _on_chip(apart, design) if family == "spiking" and apart.chance(0.25) else design


def _of_product(dice, longest):
    length = dice.pick(*(each for each in (1, 7, 32, 65, 100, 257, 1024) if each <= longest))
    design = dice.pick(
        bs.Float(), _fixed(dice, "plain"), *[_plain_stochastic(dice, length, "plain")] * 2
    )
    if design == bs.Float():
        return design
    levels = replace(design.input_levels, grid_bits=None, scale=dice.pick(None, "power_of_two"))
    return replace(design, faults=None, input_levels=levels)


def _on_chip(dice, design):
    chip = replace(dice.pick(bs.Fixed.loihi(), bs.Fixed.xylo()), **dice.some(0.2, weight_bits=4))
    return replace(chip, layers=design.layers if dice.chance(0.3) else {})


def _passing_design(dice, network, stochastic, coding):
    """Layers of any design that pass whole streams, with circuits between them."""
    length = stochastic().length

    def own():
        chosen = _any_stochastic(
            dice, length, coding if dice.chance(0.9) else "bipolar", streams=True
        )
        kind = dice.pick(None, None, "rescaled", "regenerated", "regenerated")
        has_bits = getattr(chosen.adder, "bias_input", False) and dice.chance(0.7)
        generator = (
            dice.pick(None, _generator(dice, length, shared=False))
            if kind == "regenerated"
            else None
        )
        link = (
            bs.Link("direct")
            if has_bits
            else bs.Link(kind, generator=generator, delay=dice.pick(0, 0, 0, 1, 70))
        )
        if getattr(chosen.adder, "bits", None):
            link = "regenerated"
        blocks = {kind: block for kind, block in _blocks(dice).items() if dice.chance(0.3)}
        return replace(chosen, streaming=dice.chance(0.85), link=link, blocks=blocks)

    def other():
        return dice.pick(own, own, own, bs.Float, lambda: _fixed(dice, "plain"))()

    weighted = [name for name, layer in network.layers.items() if isinstance(layer, WEIGHTED)]
    share = dice.pick(0, 0.3, 0.7)
    return replace(own(), layers={name: other() for name in weighted if dice.chance(share)})


def _machine(dice, columns, reads="bits"):
    states = dice.pick(1, 2, 5, 40)
    shape = (states, columns) if columns else (states,)
    coding = dice.pick(None, None, "unipolar", "bipolar")
    least = -dice.chance(0.5) if reads == "counts" and coding is None else 0
    ranges = dice.some(0.3, output_range=0.5)
    if reads == "bits":
        ranges |= dice.some(0.3, input_range=3.0, needs_random_bits=True)
    tables = (
        dice.rng.integers(states, size=shape),
        dice.rng.integers(least, 2, dice.pick(shape, states)),
    )
    return bs.blocks.Machine(
        *tables, dice.between(0, states - 1), reads=reads, coding=coding, **ranges
    )


def _blocks(dice):
    blocks, select = bs.blocks, _generator(dice, 16)
    over_counts = _machine(dice, dice.pick(0, 1, 3, 9), "counts")
    activations = [blocks.stanh(4), blocks.counter_relu(8), _machine(dice, 2)] * 2
    return {
        "relu": dice.pick(*activations, over_counts, blocks.btanh(6), blocks.FittedBtanh()),
        "maxpool": dice.pick(blocks.stochastic_max(4), _machine(dice, 4), over_counts),
        "avgpool": dice.pick(blocks.Mux(), blocks.Mux(select), blocks.Skip(), over_counts),
        "sumpool": dice.pick(blocks.Mux(), _machine(dice, 4), over_counts),
    }


def _tree(dice):
    tables, largest = [], 1
    for _ in range(dice.between(1, 3)):
        inputs = dice.between(2, min(8 // largest.bit_length(), 4))
        table = dice.rng.integers(dice.pick(2, 2, 3, 6), size=[largest + 1] * inputs)
        table.flat[0] = 0
        tables.append(table)
        largest = max(int(table.max()), 1)
    return bs.adders.Tree(tables, dice.pick(1, 1, 3))


def _integer_options(dice, family, places):
    bits = dice.pick(4, 8, 12, 16, 16, 24, 32)
    options = {"state_bits": dice.pick(bits, None)} | dice.some(
        0.25,
        state_fraction_bits=dice.between(bits // 4, bits // 2),
        state_overflow="wrap",
        state_rounding="floor",
        coefficient_bits=dice.pick(4, 8, 24),
    )
    options |= dice.apart().some(0.25, state_rounding="towards_zero", state_decay="shift")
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
    levels = _levels(dice.apart(), by_channel=family == "plain")
    options |= {name: replace(own, grid_bits=None) for name, own in levels.items()}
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


def _levels(dice, by_channel=False):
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
        input_levels=rule(
            "levels", *["channel", "channel_power_of_two"] * by_channel, signed=dice.chance(0.7)
        ),
        weight_levels=rule("channel", "channel_power_of_two"),
    )


def _plain_stochastic(dice, length, family):
    """What needs no explicit streams, and so can also take a cycle in each step."""
    return bs.Stochastic(
        length,
        streaming=family == "streaming",
        cycles_per_step=min(dice.pick(1, 1, 2, 5, 16), length) if family == "spiking" else 1,
        **dice.some(0.7, inputs=_generator(dice, length), weights=_generator(dice, length)),
        **_levels(dice, by_channel=family == "plain"),
        **_integer_options(dice, family, ["stored_weights"]),
    )


def _any_stochastic(dice, length, coding, streams=False):
    if coding == "split-unipolar" and not streams and dice.chance(0.1):
        mode = dice.pick("1d_bin", "2d_bin", "z_bin", "yz_bin", "full_or", "full_bin")
        unit = dice.pick(None, 1, 2, 3) if mode == "yz_bin" else None
        loading = dice.pick(
            {}, {"load_bits": dice.between(1, 3), "load_cycles": dice.pick(1, 2, 40)}
        )
        return bs.Stochastic.geo(2 ** max(length.bit_length() - 1, 3), mode, z_unit=unit, **loading)
    if coding != "split-unipolar" and dice.chance(0.05):
        return bs.Stochastic.ugemm(
            length if streams else 2 ** max(length.bit_length() - 1, 2), coding
        )
    multiplier, bias_input = dice.pick("gate", "gate", "conditional"), dice.chance(0.3)
    if coding != "split-unipolar" and dice.chance(0.15):
        multiplier = bs.blocks.TruthTable(dice.rng.integers(2, size=(2, 2)))
    adders = [
        "exact",
        bs.adders.Exact(dice.pick(None, 1, 5, 30)),
        bs.adders.Apc(),
        _tree(dice),
        bs.adders.Counter(dice.pick(None, 1, 3, 2**20), dice.pick(2, 4, 12, 30), bias_input),
    ]
    if coding != "bipolar":
        group = dice.pick(None, 1, 3, 4, "column", "tap", 999)
        adders += [bs.adders.Or(group), bs.adders.Or(group, n=dice.pick(2, 2, 3, 5, 16))]
        span, channels = dice.pick(None, "column", "tap"), dice.pick(1, 2, 3, 999)
        adders.append(bs.adders.Or(span, n=dice.pick(1, 1, 2), channels=channels))
    if multiplier != "conditional":
        adders.append(bs.adders.Mux(_generator(dice, length), group=dice.pick(None, None, 1, 2, 7)))
    if coding != "bipolar" and not streams and dice.chance(0.1):
        levels = bs.Levels(signed=dice.chance(0.5))
        return bs.Stochastic(
            length,
            coding=coding,
            multiplier=dice.pick(
                "counter", "counter" if coding == "unipolar" else "signed_counter"
            ),
            adder=dice.pick(*adders),
            input_levels=levels,
        )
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


def has_channel_ranges(design):
    return "channel" in str(design.input_levels.scale)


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
        multiplier="gate"
        if design.multiplier in ("counter", "signed_counter")
        else design.multiplier,
        input_levels=replace(design.input_levels, scale=None)
        if has_channel_ranges(design)
        else design.input_levels,
        weight_levels=bs.Levels(),
        faults=None,
        fold_batch_norm=None,
        adder="counter" if takes_bias else design.adder,
    )
