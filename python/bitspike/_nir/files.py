"""NIR's HDF5 files."""

import io
from pathlib import Path
from typing import Any

import h5py
import nir

from .._support.hdf5 import HeapCheckingFile, require_stored
from .._support.whole_file import replacing


def read(path: Path) -> dict[str, Any]:
    """The graph as nested dicts: ``nir.read`` refuses real exports, and names no culprit."""
    with HeapCheckingFile(path) as stream:
        try:
            with h5py.File(stream, "r") as file:
                if not isinstance(file.get("node", getlink=True), h5py.HardLink):
                    raise ValueError("it is an HDF5 file, but holds no NIR graph")
                _require_self_contained(file)
                graph: dict[str, Any] = nir.serialization.hdf2dict(file["node"])
                return graph
        except RecursionError:
            raise ValueError("its groups nest deeper than can be read") from None
        except (OSError, KeyError, RuntimeError, AttributeError, TypeError, OverflowError) as error:
            raise ValueError(f"it is not a NIR file, or it is truncated ({error})") from None


def _require_self_contained(file: h5py.File) -> None:
    names: list[bytes] = []
    file.id.links.visit(names.append)
    for name in names:
        if not isinstance(file.get(name, getlink=True), h5py.HardLink):
            raise ValueError(f"'{name.decode()}' keeps its values elsewhere")
        if isinstance(item := file[name], h5py.Dataset):
            require_stored(item)


def write(graph: nir.NIRGraph, path: Path) -> None:
    # Made in memory, so that a full disk is a plain error of one write and not one of HDF5's.
    content = io.BytesIO()
    nir.write(content, graph)
    # Zero is the default, and Sinabs needs a version of nir that refuses the field.
    with h5py.File(content, "r+") as file:
        for node in file["node/nodes"].values():
            if "v_reset" in node and not node["v_reset"][()].any():
                del node["v_reset"]
    with replacing(path) as unfinished:
        unfinished.write_bytes(content.getbuffer())
