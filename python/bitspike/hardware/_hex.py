"""Words as the lines of a hex file."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
_BLOCK_BITS = 2**22


def hex_lines(words: NDArray[np.uint8], width: int) -> bytes:
    """Of (address, byte), the lowest byte first."""
    digits = np.stack([words & 15, words >> 4], -1).reshape(len(words), -1)[:, : (width + 3) // 4]
    return np.pad(_DIGITS[digits[:, ::-1]], [(0, 0), (0, 1)], constant_values=ord("\n")).tobytes()


def packed_fields(fields: NDArray[Any], bits: int) -> Iterator[NDArray[np.uint8]]:
    """(address, field) of so many bits each -> some addresses at a time, as (address, byte)."""
    step = -(-_BLOCK_BITS // (fields.shape[1] * 64))
    for start in range(0, len(fields), step):
        block = np.ascontiguousarray(fields[start : start + step], "<i8")[..., None]
        each = np.unpackbits(block.view(np.uint8), -1, bits, "little")
        yield np.packbits(each.reshape(len(block), -1), -1, "little")


def beat_lines(values: NDArray[Any], bits: int, is_last: NDArray[np.bool_]) -> Iterator[bytes]:
    """Each value below its ``tlast``. ``bits`` is a multiple of 8."""
    done = 0
    for block in packed_fields(values.reshape(-1, 1), bits):
        flags = is_last.ravel()[done : done + len(block), None].astype(np.uint8)
        done += len(block)
        yield hex_lines(np.hstack([block, flags]), bits + 1)
