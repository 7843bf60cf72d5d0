"""Tables of numbers as text, with a sample in each row."""

import csv
import gzip
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .choice import LABEL_NAMES, Found, Request

# "y" comes second, since it may be a coordinate.
_LABEL_COLUMNS = ({"label", "labels", "target", "targets", "class"}, {"y", "y_test"})
_INDEX_COLUMNS = {"", "#", "id", "index", "unnamed: 0"}
# As numpy.savetxt writes its header and footer.
_COMMENT = "# "
_FIRST_LINES = 50
# A first row of 0, 1, 2, ... is pandas's header, unless it is so short that it may be a sample.
_SURELY_A_HEADER = 16
_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*")


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith(_COMMENT)


def read_csv(file: Path, is_gzipped: bool, request: Request) -> Found:
    # Numbers are ASCII, so a header in another encoding does no harm.
    opener = gzip.open if is_gzipped else open
    with opener(file, "rt", encoding="utf-8-sig", errors="replace", newline="") as text:
        start = list(islice(filter(str.strip, text), _FIRST_LINES))
        if any("\0" in line for line in start):
            raise ValueError("it is not text in UTF-8; save it as that")
        separator = _separator(start)
        text.seek(0)
        header, rows = _header_and_rows(_rows(text, separator))
        first = next(rows)
        columns = _columns(header, first, request)
        numbers = _Numbers(columns, first, header, separator)
        for row in chain([first], rows):
            numbers.add(row)
    numbers.require_clear_marks()
    values = np.frombuffer(numbers.values).reshape(-1, len(columns))
    is_whole = len(columns) == numbers.width
    return Found(values, str(file) if is_whole else f"{file}:{_ranges(columns)}")


def _separator(lines: list[str]) -> str:
    """By the last of them, since titles may come first."""
    last = next((line for line in reversed(lines) if not line.startswith(_COMMENT)), "")
    unquoted = re.sub(r'"[^"]*"', "", last).strip()
    return next((mark for mark in ";\t," if mark in unquoted), " " if " " in unquoted else ";")


def _rows(text: Iterable[str], separator: str) -> Iterator[_Row]:
    """Without empty rows, nor empty cells at their ends."""
    lines = map(str.strip, text) if separator == " " else text
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        while cells and not cells[-1].strip():
            cells.pop()
        if separator == " " and cells[:1] == ["#"]:
            cells[:2] = [_COMMENT + "".join(cells[1:2])]
        if cells:
            yield _Row(reader.line_num, cells)


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


def _header_and_rows(rows: Iterator[_Row]) -> tuple[list[str], Iterator[_Row]]:
    above: list[list[str]] = []
    comments: list[list[str]] = []
    for row in rows:
        cells = [cell.strip() for cell in row.cells]
        if row.is_comment:
            comments.append([cells[0].removeprefix(_COMMENT), *cells[1:]])
            continue
        if cells[0] == "#" or not any(map(_is_number, cells)):
            above.append(cells)
            continue
        rest = (each for each in rows if not each.is_comment)
        below = list(islice(rest, 1))
        if below and _numbers_its_columns(row.line, cells, below[0].cells):
            return cells, chain(below, rest)
        # Any other comment is prose.
        above += [own for own in comments if len(own) == len(cells) or _label_columns(own)]
        return _header_among(above, row), chain([row], below, rest)
    raise ValueError("it has no row of numbers")


def _header_among(above: list[list[str]], first: _Row) -> list[str]:
    """Titles may stand above the header, and units below it."""
    width = len(first.cells)
    header = max(above, key=lambda own: (bool(_label_columns(own)), len(own) == width), default=[])
    if len(header) == width:
        return header
    if _label_columns(header) or any(len(each) > width for each in above):
        raise ValueError(f"line {first.line} has {width} values, which the header does not fit")
    return []


def _numbers_its_columns(line: int, cells: list[str], below: list[str]) -> bool:
    numbers = list(filter(_is_number, cells))
    counts = [[str(start + at) for at in range(len(numbers))] for start in (0, 1)]
    if numbers not in counts:
        return False
    if any(_is_number(under) > _is_number(cell) for cell, under in zip(cells, below, strict=False)):
        return True
    if numbers == counts[0] and 1 < len(numbers) < _SURELY_A_HEADER:
        raise ValueError(
            f"line {line}, {', '.join(numbers)}, may be a sample or the numbers of the columns; "
            "give the file a header of words"
        )
    return numbers == counts[0] and len(numbers) > 1


def _columns(header: list[str], first: _Row, request: Request) -> list[int]:
    width = len(first.cells)
    if request.name is not None:
        return [at for part in request.name.split(",") for at in _named(part, header, width)]
    names = [name.lower() for name in header]
    labels = _label_columns(header)
    others = sorted(set(range(width)) - _blank_columns(header, first) - set(labels))
    if len(others) + len(labels) > 1:
        others = [at for at in others if not names or names[at] not in _INDEX_COLUMNS]
    if request.usual_names != LABEL_NAMES:
        if not others:
            raise ValueError("it has no columns of inputs")
        return others
    if len(labels or others) != 1:
        raise ValueError(f"say which of its {width} columns has the labels, as in FILE:1")
    return labels or others


def _label_columns(header: list[str]) -> list[int]:
    found = (
        [at for at, name in enumerate(header) if name.lower() in own] for own in _LABEL_COLUMNS
    )
    return next(filter(None, found), [])


def _blank_columns(header: list[str], first: _Row) -> set[int]:
    """Those that a spreadsheet has beside a table, or within it."""
    empty = {at for at, cell in enumerate(first.cells) if not cell.strip()}
    return {at for at in empty if not header or not header[at]}


def _named(part: str, header: list[str], width: int) -> Sequence[int]:
    if numbered := re.fullmatch(r"([0-9]+)(?:-([0-9]+))?", part):
        low, high = int(numbered[1]), int(numbered[2] or numbered[1])
        if not 1 <= low <= high <= width:
            raise ValueError(f"its columns are 1 to {width}, which does not hold {part}")
        return range(low - 1, high)
    if header.count(part) != 1:
        raise ValueError(f"it has {header.count(part) or 'no'} columns named '{part}'")
    return [header.index(part)]


def _ranges(columns: list[int]) -> str:
    runs = np.split(np.add(columns, 1), np.flatnonzero(np.diff(columns) != 1) + 1)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)


class _Numbers:
    """Gathers some columns, which may have decimal points or decimal commas."""

    def __init__(self, columns: list[int], first: _Row, header: list[str], separator: str) -> None:
        self.values = array("d")
        self.width = len(first.cells)
        self._columns, self._first, self._blank = columns, first, _blank_columns(header, first)
        self._watched = ".," if separator == ";" and self.width > 1 else ","
        self._doubtful: dict[str, tuple[int, str]] = {}
        self._decimal: set[str] = set()

    def add(self, row: _Row) -> None:
        if len(row.cells) != self.width or any(row.cells[at].strip() for at in self._blank):
            raise ValueError(
                f"line {row.line} does not fill the same columns as line {self._first.line}: "
                f"they have {sum(map(bool, row.cells))} and "
                f"{sum(map(bool, self._first.cells))} values"
            )
        cells = [row.cells[at] for at in self._columns]
        joined = "".join(cells)
        for mark in self._watched:
            if mark in joined and mark not in self._decimal:
                self._watch(mark, row.line, [cell for cell in cells if mark in cell])
        if "," in joined:
            cells = [cell.replace(",", ".") for cell in cells]
        try:
            self.values.extend(map(float, cells))
        except ValueError:
            at = next(at for at in self._columns if not _is_number(row.cells[at]))
            raise ValueError(
                f"line {row.line}, column {at + 1} is {row.cells[at][:40]!r}, not a number"
            ) from None

    def _watch(self, mark: str, line: int, cells: list[str]) -> None:
        if all(map(_THOUSANDS.fullmatch, cells)):
            self._doubtful.setdefault(mark, (line, cells[0].strip()))
        else:
            self._decimal.add(mark)

    def require_clear_marks(self) -> None:
        for mark, (line, cell) in self._doubtful.items():
            if mark not in self._decimal:
                raise ValueError(
                    f"in line {line}, the '{mark}' of {cell} may mark decimals or thousands; "
                    "save it with commas between cells, decimal points, and no other marks"
                )
