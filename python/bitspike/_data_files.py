"""Read the arrays that data sets come in: .npy, .npz, HDF5 and IDX, the last also gzipped."""

import gzip
import math
import struct
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from ._hdf5 import require_stored

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_array(source: str | Path, usual_names: Sequence[str] = ()) -> NDArray[Any]:
    """Read ``FILE``, or ``FILE:NAME`` for one array of an .npz or HDF5 file.

    Without a name, a file of several arrays must have exactly one of the ``usual_names``.
    """
    file, name = _split(str(source))
    try:
        array = _read(file, name, usual_names)
    except Exception as error:  # NumPy, h5py and zipfile have many kinds for a damaged file
        raise OSError(f"cannot read '{file}': {getattr(error, 'strerror', 0) or error}") from error
    if array.dtype.kind not in "biuf":
        raise OSError(f"cannot read '{source}': it holds {array.dtype}, not real numbers")
    return array


def file_of(source: str) -> Path:
    return _split(source)[0]


def _split(source: str) -> tuple[Path, str | None]:
    file, _, name = source.rpartition(":")
    if file and not Path(source).exists() and Path(file).exists():
        return Path(file), name
    return Path(source), None


def _read(file: Path, name: str | None, usual_names: Sequence[str]) -> NDArray[Any]:
    # Names such as "t10k-images.idx3-ubyte" and "data.hdf" say less than the first bytes do.
    with file.open("rb") as stream:
        start = stream.read(4)
    if start.startswith(b"PK"):
        if not zipfile.is_zipfile(file):
            raise ValueError("it is a truncated or damaged .npz file")
        with np.load(file) as arrays:
            return np.asarray(arrays[_choose(arrays.files, name, usual_names)])
    if h5py.is_hdf5(file):
        return _read_hdf5(file, name, usual_names)
    if not start.startswith((b"\x93NUM", b"\x1f\x8b", b"\0\0")):
        raise ValueError("it is not an .npy, .npz, HDF5 or IDX file")
    if name is not None:
        raise ValueError(f"it holds one array without a name, so ':{name}' chooses nothing")
    if start.startswith(b"\x93"):
        try:
            return np.asarray(np.load(file, mmap_mode="r"))
        except ValueError as error:
            raise ValueError(f"it is truncated, or holds no plain array ({error})") from error
    content = file.read_bytes()
    return _parse_idx(content if start.startswith(b"\0") else gzip.decompress(content))


def _choose(names: Sequence[str], name: str | None, usual_names: Sequence[str]) -> str:
    if not names:
        raise ValueError("it holds no array of its own; links are not followed")
    if name is not None:
        if name.lstrip("/") not in names:
            raise ValueError(f"it has no array named '{name}', only {', '.join(names)}")
        return name.lstrip("/")
    usual = [each for each in names if each.rpartition("/")[2].lower() in usual_names]
    candidates = names if len(names) == 1 else usual
    if len(candidates) != 1:
        raise ValueError(f"say which array as FILE:NAME; it has {', '.join(names)}")
    return candidates[0]


def _read_hdf5(file: Path, name: str | None, usual_names: Sequence[str]) -> NDArray[Any]:
    with h5py.File(file, "r") as root:
        paths: list[str] = []
        root.visit(paths.append)
        datasets = [path for path in paths if isinstance(root[path], h5py.Dataset)]
        dataset = root[_choose(datasets, name, usual_names)]
        require_stored(dataset)
        return np.asarray(dataset)


def _parse_idx(content: bytes) -> NDArray[Any]:
    zeros, code, axes = struct.unpack_from(">HBB", content)
    if zeros != 0 or code not in _IDX_TYPES:
        raise ValueError("it is not an IDX file")
    shape = struct.unpack_from(f">{axes}I", content, 4)
    dtype, header = np.dtype(_IDX_TYPES[code]), 4 + 4 * axes
    needed = header + math.prod(shape) * dtype.itemsize
    if len(content) != needed:
        kind = "truncated" if len(content) < needed else "too long"
        raise ValueError(f"it is {kind}: shape {shape} takes {needed} bytes, not {len(content)}")
    return np.frombuffer(content, dtype, offset=header).reshape(shape)
