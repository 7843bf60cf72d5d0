"""A folder of finished blocks, in the format that docs/sweeps.md specifies."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .._whole_file import replacing
from ._content import digest
from ._job import Block, Job, Scores

_FORMAT = "bitspike sweep store"
_VERSION = 1
_MARKER = "bitspike-sweep.json"
_BLOCK_NAME = re.compile(r"([0-9]+)-([0-9]+)-[0-9a-f]{64}\.json")


class Store:
    def __init__(self, folder: Path, job: Job) -> None:
        try:
            _open(folder)
        except OSError as error:
            raise OSError(f"cannot use '{folder}' as a store: {error.strerror or error}") from error
        self._folder = folder
        self._job = job
        setting = digest(
            {
                "numerics_version": job.numerics_version,
                "network": job.network,
                "calibration": job.calibration,
                "ranges": job.ranges,
                "input_spikes": job.input_spikes,
            }
        )
        self._design_keys = [digest({"setting": setting, "design": own}) for own in job.designs]
        self._data_keys: dict[tuple[int, int], str] = {}

    def finished(self, design: int) -> Iterator[tuple[Block, Scores]]:
        """The whole blocks of these very samples. They can be of any size, and can overlap."""
        for file in sorted((self._folder / self._design_keys[design]).glob("*.json")):
            if (name := _BLOCK_NAME.fullmatch(file.name)) is None:
                continue
            block = Block(design, int(name[1]), int(name[2]))
            if not block.start < block.stop <= len(self._job.labels):
                continue
            if file.name == self._name(block) and (scores := self._read(file, block)):
                yield block, scores

    def keep(self, block: Block, scores: Scores) -> None:
        file = self._folder / self._design_keys[block.design] / self._name(block)
        file.parent.mkdir(exist_ok=True)
        _write(file, self._record(block, scores.ranks, round(scores.seconds * 1e9)))

    def _name(self, block: Block) -> str:
        span = start, stop = block.start, block.stop
        if span not in self._data_keys:
            data = {"inputs": self._job.batch(*span), "labels": self._job.labels[start:stop]}
            self._data_keys[span] = digest(data)
        return f"{start}-{stop}-{self._data_keys[span]}.json"

    def _record(self, block: Block, ranks: Any, nanoseconds: int) -> dict[str, Any]:
        path = f"{self._design_keys[block.design]}/{self._name(block)}"
        check = digest({"path": path, "ranks": ranks, "nanoseconds": nanoseconds})
        return {"ranks": ranks.tolist(), "nanoseconds": nanoseconds, "check": check}

    def _read(self, file: Path, block: Block) -> Scores | None:
        try:
            found = json.loads(file.read_bytes())
            ranks, nanoseconds = np.array(found["ranks"], np.int64), int(found["nanoseconds"])
        except (OSError, ValueError, TypeError, KeyError, OverflowError, RecursionError):
            return None
        if found != self._record(block, ranks, nanoseconds):
            return None
        return Scores(ranks, nanoseconds / 1e9)


def _open(folder: Path) -> None:
    marker = folder / _MARKER
    if folder.exists() and not folder.is_dir():
        raise OSError("it is not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    if not marker.exists():
        _write(marker, {"format": _FORMAT, "version": _VERSION})
    try:
        found = json.loads(marker.read_bytes())
    except ValueError:
        found = None
    match found:
        case {"format": name, "version": int(version)} if name == _FORMAT and version >= 1:
            if version > _VERSION:
                raise OSError(
                    f"it has format version {version}, and this bitspike reads up to "
                    f"version {_VERSION}; upgrade bitspike"
                )
        case _:
            raise OSError(f"its {_MARKER} is damaged; delete that file to go on with the blocks")


def _write(file: Path, content: dict[str, Any]) -> None:
    with replacing(file) as unfinished:
        unfinished.write_text(json.dumps(content, separators=(",", ":")) + "\n")
