"""MATLAB's files. Arrays come with the axes that MATLAB shows."""

import resource
from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from .._support.extras import needing
from .._support.hdf5 import require_stored
from .choice import Found, Request

_NUMERIC_CLASSES = ("double", "single", "logical", "int", "uint")
# Deflate packs 1,032 bytes into one at best, and SciPy copies what it unpacks.
_MOST_GROWTH = 4096
_DAMAGED = "it is damaged, or larger than the memory"
_NO_NUMBERS = "it holds no full array of numbers; cells, tables and sparse matrices are not read"


def is_marked(dataset: h5py.Dataset) -> bool:
    return "MATLAB_class" in dataset.attrs


def read_hdf5(file: Path, datasets: Mapping[str, h5py.Dataset], request: Request) -> Found:
    """Version 7.3. HDF5 lists the axes of a column-major array backwards."""
    shapes = {name: own.shape[::-1] for name, own in datasets.items() if _is_numbers(name, own)}
    name = _choice(shapes, request)
    require_stored(datasets[name])
    return Found(np.asarray(datasets[name]).T, f"{file}:{name}", name, is_from_matlab=True)


def _is_numbers(name: str, dataset: h5py.Dataset) -> bool:
    """Text, objects and empty arrays are stored as integers too."""
    kind = dataset.attrs.get("MATLAB_class", "double")
    return (
        (kind.decode() if isinstance(kind, bytes) else kind).startswith(_NUMERIC_CLASSES)
        and not name.startswith("#")
        and "MATLAB_empty" not in dataset.attrs
        and "MATLAB_sparse" not in dataset.parent.attrs
    )


def read_old_format(file: Path, start: bytes, request: Request) -> Found:
    if start.startswith(b"# Created by Octave"):
        raise ValueError("it is in Octave's text format; write it with save -v7")
    with needing("scipy", f"reading '{file}'"):
        import scipy.io  # noqa: F401
    # SciPy trusts the types and sizes in a file, and crashes on a damaged one.
    with ProcessPoolExecutor(1, get_context("fork")) as apart:
        try:
            arrays = apart.submit(_old_arrays, file).result()
        except BrokenExecutor:
            raise ValueError(_DAMAGED) from None
    name = _choice({path: values.shape for path, values in arrays.items()}, request)
    return Found(arrays[name], f"{file}:{name}", name, is_from_matlab=True)


def _old_arrays(file: Path) -> dict[str, NDArray[Any]]:
    from scipy.io import loadmat

    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    most, hard = (
        used + 2**28 + _MOST_GROWTH * file.stat().st_size,
        resource.getrlimit(resource.RLIMIT_AS)[1],
    )
    resource.setrlimit(resource.RLIMIT_AS, (most if hard < 0 else min(most, hard), hard))
    try:
        with file.open("rb") as stream:
            variables = loadmat(stream)
    except MemoryError:
        raise ValueError(_DAMAGED) from None
    return {
        path: values
        for name, value in variables.items()
        if not name.startswith("__")
        for path, values in _arrays_in(name, value)
    }


def _arrays_in(path: str, value: object) -> Iterator[tuple[str, NDArray[Any]]]:
    """The fields of a structure are named as in version 7.3."""
    # SciPy gives objects as subclasses.
    if type(value) is not np.ndarray:
        return
    if value.dtype.names is not None and value.size == 1:
        for field in value.dtype.names:
            yield from _arrays_in(f"{path}/{field}", value[field].item())
    elif value.dtype.kind in "biufc" and value.size > 0:
        yield path, value


def _choice(shapes: Mapping[str, tuple[int, ...]], request: Request) -> str:
    if not shapes:
        raise ValueError(_NO_NUMBERS)
    # Any axis may hold the samples, so arrays look alike by the number of their longer axes.
    return request.choice(list(shapes), lambda name: (0, sum(size > 1 for size in shapes[name])))
