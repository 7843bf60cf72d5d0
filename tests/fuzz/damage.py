"""Awkward values, and damage to the bytes of any file."""

import math

import numpy as np

INTEGERS = [0, 1, -1, 2, -2, 3, 7, 24, 25, 33, 63, 64, 65, 255, 1000, 2**15, 2**16, 2**24 + 1]
INTEGERS += [2**31 - 1, 2**31, -(2**31), 2**32, 2**40, 2**62, 2**63 - 1, -(2**63)]
REALS = [0.0, -0.0, 0.5, -1.5, 1e-45, 1e-320, 1e30, 3e38, 1e300, math.inf, -math.inf, math.nan]
WORDS = ["", " ", ".", "..", "/", "a/b", "%", "%2", "%2F", "input", "é", "\n", "x" * 300]
DTYPES = ["?", "i1", "u1", "i2", ">i4", "i4", "u4", "i8", "u8", "f2", "f4", ">f4", "f8", "c8", "S3"]


def repeats(dice):
    """Mostly once, since the first fault that a reader meets hides the rest."""
    return range(dice.choice([1, 1, 1, 2, 2, 3, 6]))


def other_integer(dice, number):
    near = [number + 1, number - 1, -number, number * 2]
    return min(max(dice.choice(dice.choice([near, INTEGERS])), -(2**63)), 2**63 - 1)


def other_array(dice, array):
    """The array with another shape, type or value."""
    array = np.array(array)
    how = dice.randrange(10)
    if how == 0:
        return array.astype(dice.choice(DTYPES))
    if how == 1:
        return dice.choice([array.ravel(), array[None], array[..., None], array.T, array.flat[:1]])
    if how == 2 and array.ndim:
        axis = dice.randrange(array.ndim)
        size = array.shape[axis]
        kept = dice.choice([0, 1, size - 1, size + 1, 2 * size]) if size else 0
        return array.take(np.arange(kept), axis, mode="wrap")
    if how == 3:
        return np.array(dice.choice(INTEGERS + REALS))
    if array.size and array.dtype.kind in "iuf":
        place = dice.randrange(array.size)
        is_real = array.dtype.kind == "f"
        value = dice.choice(REALS) if is_real else other_integer(dice, int(array.flat[place]))
        array.flat[slice(None) if how == 4 else place] = np.array(value).astype(array.dtype)
    return array


def damage_bytes(dice, path):
    content = bytearray(path.read_bytes())
    for _ in repeats(dice):
        # Headers come first.
        at = dice.randrange(min(len(content), dice.choice([130, 3000, math.inf, math.inf])) + 1)
        size, source = dice.choice([1, 2, 4, 8, 50]), dice.randrange(len(content) + 1)
        how = dice.randrange(8)
        if how == 0:
            del content[at : dice.choice([at + size, None])]
        elif how == 1:
            content[at:at] = content[source : source + size]
        elif how == 2:
            content[at : at + size] = dice.choice([b"\0", b"\xff", b"9"]) * size
        elif how == 3:
            content[at : at + size] = dice.randbytes(size)
        elif at < len(content):
            content[at] ^= 1 << dice.randrange(8)
    path.write_bytes(content)
