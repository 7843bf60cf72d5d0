"""Tell a data file's format, and read those that are short to read."""

import gzip
import math
import struct
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from .._support.hdf5 import HeapCheckingFile, require_stored
from . import matlab
from .choice import Found, Request
from .csv import read_csv

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_NO_PICKLES = "which is never opened, since that can run code; save its arrays with numpy.savez"


def read_array(source: str | Path, usual_names: Sequence[str] = ()) -> NDArray[Any]:
    return find_array(str(source), usual_names).values


def find_array(source: str, usual_names: Sequence[str], partner: str = "") -> Found:
    """Read ``FILE``, or ``FILE:NAME`` for one of its arrays or some columns of a table.

    Without a name, a file of several arrays must have exactly one of the ``usual_names``.
    """
    file, name = _split(source)
    try:
        found = _read(file, Request(name, usual_names, partner))
    except ModuleNotFoundError:
        raise
    except Exception as error:  # NumPy, h5py, SciPy and zipfile have many kinds for a damaged file
        raise OSError(f"cannot read '{file}': {getattr(error, 'strerror', 0) or error}") from error
    if found.values.dtype.kind not in "biuf":
        raise OSError(f"cannot read '{source}': it holds {found.values.dtype}, not real numbers")
    return replace(found, is_named_by_user=name is not None)


def file_of(source: str) -> Path:
    return _split(source)[0]


def _split(source: str) -> tuple[Path, str | None]:
    file, _, name = source.rpartition(":")
    if file and not Path(source).exists() and Path(file).exists():
        return Path(file), name
    return Path(source), None


def _read(file: Path, request: Request) -> Found:
    # Names such as "t10k-images.idx3-ubyte" and "data.hdf" say less than the first bytes do.
    with file.open("rb") as stream:
        start = stream.read(32)
    is_gzipped = start.startswith(b"\x1f\x8b")
    if start.startswith((b"PK\3\4", b"PK\5\6")):
        return _read_npz(file, request)
    if h5py.is_hdf5(file):
        return _read_hdf5(file, request, start.startswith(b"MATLAB 7.3"))
    if start.startswith(_PICKLE_STARTS):
        raise ValueError(f"it is a pickle, as from PyTorch's torch.save, {_NO_PICKLES}")
    is_npy = start.startswith(b"\x93NUM")
    name = "" if is_npy else file.name.lower()
    if name.removesuffix(".gz").endswith(_TEXT_SUFFIXES):
        return read_csv(file, is_gzipped, request)
    # MATLAB's version 4 has no mark of its own.
    if start.startswith(b"MATLAB 5.0") or name.endswith(".mat"):
        return matlab.read_old_format(file, start, request)
    if not (is_npy or is_gzipped or start.startswith(b"\0\0")):
        raise ValueError("it is not an .npy, .npz, HDF5, MATLAB or IDX file, nor named .csv")
    if request.name is not None:
        raise ValueError(f"it holds one array without a name, so ':{request.name}' chooses nothing")
    if is_npy:
        return Found(_read_npy(file), str(file))
    content = file.read_bytes()
    return Found(_parse_idx(gzip.decompress(content) if is_gzipped else content), str(file))


def _read_npy(file: Path) -> NDArray[Any]:
    try:
        return np.asarray(np.load(file, mmap_mode="r"))
    except ValueError as error:
        raise ValueError(f"it is truncated, or holds no plain array ({error})") from error


def _read_npz(file: Path, request: Request) -> Found:
    if not zipfile.is_zipfile(file):
        raise ValueError("it is a truncated or damaged .npz file")
    with np.load(file) as arrays:
        members = arrays.zip.namelist()
        if any(member.endswith("/data.pkl") for member in members):
            raise ValueError(f"it is a PyTorch file, a pickle, {_NO_PICKLES}")
        if "xl/workbook.xml" in members:
            raise ValueError("it is an Excel workbook; save its sheet as .csv")
        names = [member.removesuffix(".npy") for member in members if member.endswith(".npy")]
        if members and not names:
            raise ValueError("it is a zip archive without NumPy arrays; unpack it")
        name = request.choice(names, lambda each: _shape(arrays.zip, f"{each}.npy"))
        return Found(np.asarray(arrays[name]), f"{file}:{name}", name)


def _shape(archive: zipfile.ZipFile, member: str) -> tuple[int, ...]:
    with archive.open(member) as stream:
        if np.lib.format.read_magic(stream) == (1, 0):
            return np.lib.format.read_array_header_1_0(stream)[0]
        return np.lib.format.read_array_header_2_0(stream)[0]


def _read_hdf5(file: Path, request: Request, has_matlab_header: bool) -> Found:
    # Given a stream, HDF5 takes no lock, which some file systems of clusters would refuse.
    with HeapCheckingFile(file) as stream, h5py.File(stream, "r") as root:
        paths: list[str] = []
        root.visit(paths.append)
        datasets = {path: own for path in paths if isinstance(own := root[path], h5py.Dataset)}
        if has_matlab_header or any(map(matlab.is_marked, datasets.values())):
            return matlab.read_hdf5(file, datasets, request)
        name = request.choice(list(datasets), lambda each: datasets[each].shape or ())
        require_stored(datasets[name])
        return Found(np.asarray(datasets[name]), f"{file}:{name}", name)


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
