"""Read the text that $writememh writes and $readmemh takes (IEEE 1800, 21.4)."""

import re
from bisect import bisect
from dataclasses import dataclass
from pathlib import Path

_MOST_BYTES = 2**26
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(\*/|\Z)", re.DOTALL)
_MISFIT = re.compile(r"[^\s0-9a-fxz_@]|(?<!\S)_|(?<=\S)@|@(?![0-9a-f][0-9a-f_]*+(?!\S))", re.I)
_ADDRESS = re.compile(r"@(\S+)")


@dataclass(frozen=True)
class Dump:
    """Runs of words at consecutive addresses, and their first addresses, which rise."""

    starts: list[int]
    runs: list[list[str]]

    @property
    def depth(self) -> int:
        return self.starts[-1] + len(self.runs[-1]) if self.runs else 0

    def words(self, span: slice) -> list[str]:
        """Those at some addresses, with "" where there is none."""
        found = [""] * (span.stop - span.start)
        first = max(bisect(self.starts, span.start) - 1, 0)
        for run in range(first, bisect(self.starts, span.stop)):
            offset = self.starts[run] - span.start
            kept = self.runs[run][max(-offset, 0) : len(found) - offset]
            found[max(offset, 0) : max(offset, 0) + len(kept)] = kept
        return found


def read_dump(path: Path) -> Dump:
    with path.open("rb") as file:
        raw = file.read(_MOST_BYTES + 1)
    if len(raw) > _MOST_BYTES:
        raise ValueError(f"'{path}' is past the limit of 2^26 bytes: compare fewer samples")
    # A comment may be in any encoding, and all else is ASCII.
    text = re.sub(r"\r\n?", "\n", raw.decode("utf-8-sig", "replace"))

    def blanked(comment: re.Match[str]) -> str:
        if comment[1] == "":
            raise ValueError(f"{_line(path, text, comment.start())}: a /* comment has no end")
        return " " + "\n" * comment[0].count("\n")

    bare = _COMMENT.sub(blanked, text)
    if misfit := _MISFIT.search(bare):
        near = bare[misfit.start() :].split(maxsplit=1)[0][:20]
        raise ValueError(
            f"{_line(path, bare, misfit.start())}: {near!a} is not part of a hexadecimal word, an "
            "@address or a comment, in ASCII or UTF-8"
        )
    parts = _ADDRESS.split(bare.replace("_", ""))
    starts = [0, *(int(address, 16) for address in parts[1::2])]
    runs, end = {}, 0
    for start, run in sorted(zip(starts, parts[::2], strict=True)):
        if words := run.split():
            # Were the later word to win, two dumps in one file could pass for one.
            if start < end:
                raise ValueError(f"'{path}' has two words at the address @{start:x}")
            runs[start], end = words, start + len(words)
    if end >= 2**64:
        raise ValueError(f"'{path}' has an address of more than 64 bits")
    return Dump(list(runs), list(runs.values()))


def _line(path: Path, text: str, offset: int) -> str:
    number = text.count("\n", 0, offset) + 1
    return f"'{path}', line {number}"
