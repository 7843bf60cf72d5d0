"""The ports, and what moves elements from one stage to the next."""

from ..._rtl.netlist import index_bits
from ..parts import (
    ADDER,
    COMPARATOR,
    COUNTER,
    FLIP_FLOP,
    GATE,
    HALF_ADDER,
    HELD_BIT,
    MULTIPLEXER,
    NOTHING,
    XOR,
    Parts,
)
from ..unit import Unit
from .basics import FLAG, counter, formula, ram, register, rounds, state
from .integers import saturate


@formula
def input_(
    unit: Unit, bits: int, low: int, high: int, burst_beats: int, bursts: int, sequences: int
) -> Parts:
    counters = rounds(unit, burst_beats) + rounds(unit.every(burst_beats), bursts)
    level = saturate(unit, 32, bits, low, high) + register(unit, bits - (low >= 0))
    return counters + level + sequences * FLAG + 4 * GATE


@formula
def output(
    unit: Unit,
    bits: int,
    burst_beats: int,
    bursts: int,
    queued: int,
    sequences: int,
    step_bits: int,
    **_: int,
) -> Parts:
    depth = queued * burst_beats
    up_and_down = queued.bit_length() + depth.bit_length() + sequences * step_bits
    return (
        rounds(unit, burst_beats)
        + rounds(unit.every(burst_beats), bursts)
        + 2 * counter(unit, depth)
        + up_and_down * (FLIP_FLOP + COUNTER + XOR)
        + (2 + sequences) * (FLAG + GATE)
        + ram(unit, bits, depth, bits * unit.clocks)
    )


@formula
def credit(unit: Unit, bursts: int, steps: int) -> Parts:
    idle = unit.every(unit.clocks)
    return rounds(idle, bursts) + rounds(idle, steps) + 2 * GATE


def _times(constant: int, bits: int, into: int) -> Parts:
    """A number of so many bits times a constant, within ``into`` bits."""
    places = [place for place in range(into) if constant >> place & 1]
    return sum(min(bits, into - place) for place in places[1:]) * ADDER


@formula
def window(unit: Unit, row_bits: int, offset_bits: int, **own: int) -> Parts:
    words = own["groups"] * own["group_words"]
    reach = (own["output_columns"] - 1) * own["stride_columns"]
    reach += (own["kernel_columns"] - 1) * own["dilation_columns"]
    x_bits = max(reach, own["pad_left"] + own["columns"]).bit_length()
    word_bits = index_bits(words + own["runs"] * own["run_words"])
    reads = unit.every(own["fold_cycles"] / own["fold_beats"])
    taps, folds = reads.every(own["run_words"]), unit.every(own["fold_cycles"])
    pixels = folds.every(own["folds"] * own["replays"] * own["groups"])
    rows = pixels.every(own["output_columns"])
    counters = (
        counter(unit, own["fold_cycles"], own["fold_cycles"].bit_length())
        + counter(reads, own["run_words"], word_bits)
        + counter(taps, own["kernel_rows"], row_bits)
        + counter(taps.every(own["kernel_rows"]), own["kernel_columns"], x_bits)
        + counter(pixels, own["runs"], word_bits)
        + rounds(folds, own["folds"])
        + rounds(folds.every(own["folds"]), own["replays"])
        + counter(folds.every(own["folds"] * own["replays"]), own["groups"], word_bits)
        + counter(pixels, own["output_columns"], x_bits)
        + rounds(pixels, own["output_columns"] // own["bursts"])
        + rounds(rows, own["bursts"])
        + counter(rows, own["output_rows"], row_bits)
        + rounds(rows, own["repeats"])
    )
    has_rows = own["output_rows"] > 1
    # The top, the oldest and the freed rows; and how many are needed and passed.
    bookkeeping = row_bits * (3 * HELD_BIT + FLAG + 2 * ADDER + 3 * HALF_ADDER)
    if not has_rows:
        bookkeeping = FLAG

    y_terms = 2 * has_rows + (own["kernel_rows"] > 1)
    x_terms = (own["output_columns"] > 1) + (own["kernel_columns"] > 1)
    word_terms = sum(own[name] > 1 for name in ("groups", "runs", "run_words"))
    address = (
        max(y_terms - 1, 0) * row_bits * ADDER
        + max(x_terms - 1, 0) * x_bits * ADDER
        + max(word_terms - 1, 0) * word_bits * ADDER
        + (own["pad_top"] > 0) * row_bits * (HALF_ADDER + GATE)
        + (own["pad_left"] > 0) * x_bits * (HALF_ADDER + GATE)
    )
    # The bits that meet in each place of the offset.
    heights = [int(word_terms > 0 and place < word_bits) for place in range(offset_bits)]
    for terms, bits, factor in (
        (y_terms, row_bits, own["columns"] * words),
        (x_terms, x_bits, words),
    ):
        for place in range(offset_bits if terms else 0):
            heights[place] += (factor >> max(place - bits + 1, 0)).bit_count()
            heights[place] -= (factor >> place + 1).bit_count()
    address += sum(max(height - 1, 0) for height in heights) * ADDER
    address += sum(height > 0 for height in heights) * FLIP_FLOP
    return counters + bookkeeping + address.at(reads.clocks * 2 / offset_bits) + 3 * (FLAG + GATE)


@formula
def lines(
    unit: Unit,
    bits: int,
    write_lanes: int,
    read_lanes: int,
    word_lanes: int,
    rows: int,
    row_words: int,
    row_bits: int,
    offset_bits: int,
    **own: int,
) -> Parts:
    reads, depth = word_lanes // read_lanes, rows * row_words * read_lanes // word_lanes
    writes, facts = word_lanes // write_lanes, unit.instance.facts
    writing = unit.every(unit.instance.clocks / facts["writes"])
    counters = (
        rounds(writing, own["burst_beats"])
        + counter(writing, writes)
        + counter(writing.every(writes), depth)
        + (writes > 1) * writes * GATE
    )
    has_rows = facts["window"].parameters["output_rows"] > 1
    credits = row_bits * (2 * (FLAG + ADDER + HALF_ADDER) + COMPARATOR)
    credits += (own["blank_rows"] > 0) * row_bits * (HELD_BIT + ADDER)
    oldest = offset_bits * (FLAG + 2 * HALF_ADDER + MULTIPLEXER)
    if has_rows:
        credits += 2 * _times(own["row_grains"], row_bits, row_bits)
        oldest += _times(row_words, row_bits, offset_bits) + row_bits * HALF_ADDER
    address = offset_bits * (ADDER + HALF_ADDER + GATE)
    if reads & reads - 1:
        address += offset_bits * reads.bit_length() * (HALF_ADDER + MULTIPLEXER)
    width = read_lanes * bits
    chosen = (reads - 1) * width * MULTIPLEXER + width * GATE
    chosen += (reads > 1) * index_bits(reads) * HELD_BIT
    return (
        counters
        + credits
        + oldest
        + address.at(unit.clocks * 2 / offset_bits)
        + ram(unit, word_lanes * bits, depth, writing.clocks * write_lanes * bits)
        + FLAG
        + HELD_BIT
        + chosen.at(unit.made)
        + register(unit, width)
    )


@formula
def gather(unit: Unit, width: int, beats: int, cycles: int) -> Parts:
    if unit.is_unsigned("given"):
        width -= width // unit.instance.facts["given"].bits
    shifting = ((beats - (cycles > 1)) * width * HELD_BIT).at(unit.given)
    shown = (beats * width * HELD_BIT).at(unit.made) if cycles > 1 else NOTHING
    counters = rounds(unit, beats) + counter(unit.every(beats / cycles), cycles)
    return counters + shifting + shown + FLAG + GATE


@formula
def scatter(unit: Unit, width: int, beats: int) -> Parts:
    loading = ((beats - 1) * width * MULTIPLEXER).at(unit.given / 2)
    return rounds(unit, beats) + FLAG + loading + (beats * width * HELD_BIT).at(unit.made)


@formula
def delay(unit: Unit, width: int, delay: int, period: int) -> Parts:
    held = state(unit, width, delay, 0) + (width * GATE).at(unit.made)
    return held + (rounds(unit, period) if period else NOTHING) + register(unit, width)
