"""Ways to damage a trace."""

from pathlib import Path

import h5py
import numpy as np


def flip_bit(path, name, position, bit=0):
    with h5py.File(path, "r+") as file:
        value = np.array(file[name][position])
        bits = value.view(f"u{value.itemsize}")
        file[name][position] = (bits ^ bits.dtype.type(1 << bit)).view(value.dtype)


def damage_chunk(path, name, index=0):
    with h5py.File(path) as file:
        chunk = file[name].id.get_chunk_info(index)
    with Path(path).open("r+b") as file:
        file.seek(chunk.byte_offset)
        file.write(b"\xff" * chunk.size)


def delete(path, name):
    with h5py.File(path, "r+") as file:
        del file[name]
