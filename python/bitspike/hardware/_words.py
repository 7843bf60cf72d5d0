"""From a signal's values to the words of its memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._layout import Layout

_BLOCK_VALUES = 2**18


def blocks(values: NDArray[Any], layout: Layout) -> Iterator[NDArray[Any]]:
    """Some addresses at a time, as (address, the values in its word)."""
    rows = values.reshape(layout.depth, -1)
    step = -(-_BLOCK_VALUES // rows.shape[1])
    return (rows[start : start + step] for start in range(0, len(rows), step))


def word_bytes(block: NDArray[Any], layout: Layout) -> NDArray[np.uint8]:
    """(address, byte), the lowest byte first. Bits past the width are zero."""
    if layout.bit_axes:
        return np.packbits(block, -1, bitorder="little")
    if layout.encoding == "float32":
        return block.astype("<f4").view(np.uint8)
    return (block.astype(np.uint64) & np.uint64(2**layout.width - 1)).astype("<u8").view(np.uint8)


def words(block: NDArray[Any], layout: Layout) -> list[int]:
    """Each word as a number that is not negative."""
    packed = word_bytes(block, layout)
    if layout.bit_axes:
        return [int.from_bytes(row.tobytes(), "little") for row in packed]
    return list(packed.view(f"<u{packed.shape[1]}").ravel().tolist())
