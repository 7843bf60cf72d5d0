"""Concatenation that holds nothing twice."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Rows:
    """Copies arrays of one dtype as they come, into memory that grows in place."""

    def __init__(self) -> None:
        self._content = bytearray()
        self._count = 0

    def append(self, rows: NDArray[Any]) -> None:
        self._content += np.ascontiguousarray(rows).reshape(-1).view(np.uint8).data
        self._count += len(rows)
        self._dtype, self._row_shape = rows.dtype, rows.shape[1:]

    def array(self) -> NDArray[Any]:
        return np.frombuffer(self._content, self._dtype).reshape(self._count, *self._row_shape)


def joined(arrays: Iterable[NDArray[Any]]) -> NDArray[Any]:
    rows = Rows()
    for array in arrays:
        rows.append(array)
    return rows.array()
