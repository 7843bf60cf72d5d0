"""The window that begins a stage, and the lines that it reads."""

from collections.abc import Mapping

from ..._rtl.netlist import index_bits
from ..parts import ADDER, FLIP_FLOP, GATE, HALF_ADDER, HELD_BIT, MULTIPLEXER, Parts
from ..unit import Unit
from .basics import FLAG, counter, formula, low_zeros, ram, register, rounds


@formula
def window(unit: Unit, **own: int) -> Parts:
    words = own["groups"] * own["group_words"]
    reach = (own["output_columns"] - 1) * own["stride_columns"]
    reach += (own["kernel_columns"] - 1) * own["dilation_columns"]
    bits = {
        "y": own["row_bits"],
        "x": max(reach, own["pad_left"] + own["columns"]).bit_length(),
        "word": index_bits(words + own["runs"] * own["run_words"]),
    }
    reads = unit.every(own["fold_cycles"] / own["fold_beats"])
    address = _address(own, bits, words).at(reads.clocks * 2 / own["offset_bits"])
    # Its top row, the oldest and those that it frees; and how many are needed and passed.
    rows = (own["output_rows"] > 1) * bits["y"] * (3 * HELD_BIT + FLAG + 2 * HALF_ADDER)
    return _loops(unit, reads, own, bits) + address + rows + 3 * (FLAG + GATE)


def _loops(unit: Unit, reads: Unit, own: Mapping[str, int], bits: Mapping[str, int]) -> Parts:
    taps, folds = reads.every(own["run_words"]), unit.every(own["fold_cycles"])
    pixels = folds.every(own["folds"] * own["replays"] * own["groups"])
    rows = pixels.every(own["output_columns"])
    return (
        counter(unit, own["fold_cycles"], own["fold_cycles"].bit_length())
        + counter(reads, own["run_words"], bits["word"])
        + counter(taps, own["kernel_rows"], bits["y"])
        + counter(taps.every(own["kernel_rows"]), own["kernel_columns"], bits["x"])
        + counter(pixels, own["runs"], bits["word"])
        + rounds(folds, own["folds"])
        + rounds(folds.every(own["folds"]), own["replays"])
        + counter(folds.every(own["folds"] * own["replays"]), own["groups"], bits["word"])
        + counter(pixels, own["output_columns"], bits["x"])
        + rounds(pixels, own["output_columns"] // own["bursts"])
        + rounds(rows, own["bursts"])
        + counter(rows, own["output_rows"], bits["y"])
        + rounds(rows, own["repeats"])
    )


def _address(own: Mapping[str, int], bits: Mapping[str, int], words: int) -> Parts:
    """The sums that give a tap's row, column and word, and from those its offset."""
    terms = {
        "y": 2 * (own["output_rows"] > 1) + (own["kernel_rows"] > 1),
        "x": (own["output_columns"] > 1) + (own["kernel_columns"] > 1),
        "word": sum(own[name] > 1 for name in ("groups", "runs", "run_words")),
    }
    sums = sum(max(terms[axis] - 1, 0) * bits[axis] for axis in bits) * HALF_ADDER
    pads = ((own["pad_top"] > 0) * bits["y"] + (own["pad_left"] > 0) * bits["x"]) * HALF_ADDER
    # How many bits meet in each place of the offset.
    heights = [0] * own["offset_bits"]
    for axis, factor in ("y", own["columns"] * words), ("x", words), ("word", 1):
        for one in (one for one in range(factor.bit_length()) if terms[axis] and factor >> one & 1):
            for place in range(one, min(one + bits[axis], len(heights))):
                heights[place] += 1
    live = sum(height > 0 for height in heights)
    return sums + pads + (sum(heights) - live) * 0.75 * ADDER + live * FLIP_FLOP


@formula
def lines(
    unit: Unit, bits: int, write_lanes: int, read_lanes: int, word_lanes: int, **own: int
) -> Parts:
    reader = unit.sources["offset"].parameters
    reads, writes = word_lanes // read_lanes, word_lanes // write_lanes
    depth, width = own["rows"] * own["row_words"] // reads, read_lanes * bits
    writing = unit.every(unit.instance.clocks / unit.instance.facts["writes"])
    counters = (
        rounds(writing, own["burst_beats"])
        + counter(writing, writes)
        + counter(writing.every(writes), depth)
        + (writes > 1) * writes * GATE
    )
    is_padded = reader["pad_top"] or reader["pad_left"] or own["blank_rows"]
    chosen = (reads - 1) * width * MULTIPLEXER + bool(is_padded) * width * GATE
    chosen += (reads > 1) * index_bits(reads) * HELD_BIT
    return (
        counters
        + _ring(unit, own, reads, reader["output_rows"] > 1)
        + ram(unit, word_lanes * bits, depth, writing.clocks * write_lanes * bits)
        + FLAG
        + chosen.at(unit.made)
        + register(unit, width)
    )


def _ring(unit: Unit, own: Mapping[str, int], reads: int, frees_rows: bool) -> Parts:
    """The free and the filled rows, the oldest one, and the address that is read from there."""
    credits = 2 * own["row_bits"] * (FLAG + (1 + frees_rows) * HALF_ADDER + GATE)
    credits += (own["blank_rows"] > 0) * own["row_bits"] * (HELD_BIT + ADDER)
    ones = own["row_words"].bit_count()
    if ones == own["rows"].bit_count() == 1:
        moved = index_bits(own["rows"])
        oldest, address = moved * (FLAG + HALF_ADDER), moved * HALF_ADDER
    else:
        moved = own["offset_bits"] - low_zeros(own["row_words"])
        oldest = moved * (FLAG + HALF_ADDER + GATE + frees_rows * min(ones, 3) * HALF_ADDER)
        address = moved * (ADDER + frees_rows * GATE)
    if reads.bit_count() > 1:
        address += own["offset_bits"] * reads.bit_length() * (HALF_ADDER + MULTIPLEXER)
    return credits + oldest + address.at(unit.clocks / own["offset_bits"])
