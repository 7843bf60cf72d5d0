"""What is asked of another program's HDF5 file, such as no damaged heap on which HDF5 would loop.

HDF5 keeps strings in global heaps and names in local ones, and trusts the links within both. No
signal reaches Python from those loops, so each heap is walked here as HDF5 asks for it.
"""

import io
import os
import struct
from typing import Any

import h5py

_SUPERBLOCK, _GLOBAL, _LOCAL = b"\x89HDF\r", b"GCOL\x01", b"HEAP\x00"
# Of a global heap, and of each object in it.
_HEADER_BYTES = 16
_END_OF_LIST = 1


class HeapCheckingFile(io.FileIO):
    _base = 0  # where the file's addresses count from

    def readinto(self, buffer: Any) -> int:
        start, view, count = self.tell(), memoryview(buffer).cast("B"), 0
        # One read gives at most 2 GiB.
        while count < len(view) and (more := super().readinto(view[count:])):
            count += more
        if view[:5] == _SUPERBLOCK:
            self._base = start
        walk = {_GLOBAL: self._objects_end, _LOCAL: self._free_blocks_end}.get(bytes(view[:5]))
        if walk is not None and not walk(start):
            raise OSError(f"the heap of strings at byte {start} is damaged")
        return count

    def _objects_end(self, heap: int) -> bool:
        at, end = heap + _HEADER_BYTES, heap + self._numbers("8xQ", heap)[0]
        while at + _HEADER_BYTES <= end:
            index, size = self._numbers("H6xQ", at)
            # Object 0 is the free space, and its size includes its header.
            length = _HEADER_BYTES + (size + 7) // 8 * 8 if index else size
            if not 0 < length <= end - at:
                return False
            at += length
        return True

    def _free_blocks_end(self, heap: int) -> bool:
        size, block, data = self._numbers("8x3Q", heap)
        seen = set()
        while block != _END_OF_LIST and block < size:
            if block in seen:
                return False
            seen.add(block)
            # HDF5 itself refuses a link of 0.
            block = self._numbers("Q", self._base + data + block)[0] or _END_OF_LIST
        return True

    def _numbers(self, layout: str, at: int) -> tuple[int, ...]:
        size = struct.calcsize(f"<{layout}")
        inside = at < os.fstat(self.fileno()).st_size
        stored = os.pread(self.fileno(), size, at) if inside else b""
        return struct.unpack(f"<{layout}", stored.ljust(size, b"\0"))


# Deflate shrinks nothing more than 1,032 times.
_MOST_COMPRESSION = 1100


def require_stored(dataset: h5py.Dataset) -> None:
    if dataset.external or dataset.is_virtual:
        raise ValueError(f"'{dataset.name}' keeps its values in another file")
    size = dataset.file.id.get_filesize()
    if dataset.nbytes > _MOST_COMPRESSION * size:
        raise ValueError(
            f"'{dataset.name}' claims shape {dataset.shape}, but the file has only {size} bytes"
        )
