"""Short tables for terminals and notebooks. Every cell is escaped, since names come from files."""

from collections.abc import Iterable, Sequence
from html import escape

Row = Sequence[object]

_HEAD, _TAIL = 20, 10
_LONGEST_CELL = 200


def printable(value: object, longest: int | None = None) -> str:
    """One line without control characters, which loses its middle if it is too long."""
    text = str(value)
    if not text.isprintable():
        text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    if longest is None or len(text) <= longest:
        return text
    return f"{text[: longest // 2]}...{text[3 - longest // 2 :]}"


def _cells(rows: Iterable[Row], whole: bool) -> list[list[str]]:
    shown = list(rows)
    if not whole and (hidden := len(shown) - _HEAD - _TAIL) > 1:
        shown[_HEAD:-_TAIL] = [[f"... {hidden:,} more"]]
    return [[printable(cell, None if whole else _LONGEST_CELL) for cell in row] for row in shown]


def text_table(title: str, rows: Iterable[Row], *, whole: bool = False) -> str:
    """The middle of a long table is left out, unless it is wanted ``whole``."""
    cells = _cells(rows, whole)
    widths: dict[int, int] = {}
    for row in cells:
        for column, cell in enumerate(row[:-1]):
            widths[column] = max(widths.get(column, 0), len(cell))
    lines = (
        "".join(f"  {cell:{widths.get(column, 0)}}" for column, cell in enumerate(row)).rstrip()
        for row in cells
    )
    return "\n".join([printable(title), *lines])


def html_table(title: str, rows: Iterable[Row], columns: Row = ()) -> str:
    """The middle of a long table is left out."""

    def line(tag: str, cells: list[str]) -> str:
        inner = (
            f'<{tag} style="text-align: left; padding-right: 1em">{escape(cell)}</{tag}>'
            for cell in cells
        )
        return f"<tr>{''.join(inner)}</tr>"

    head = f"<thead>{line('th', [printable(each) for each in columns])}</thead>" if columns else ""
    body = "".join(line("td", row) for row in _cells(rows, whole=False))
    # The classes stop MathJax from reading dollar signs as formulas.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><strong>{escape(printable(title))}</strong>'
        f"<table>{head}<tbody>{body}</tbody></table></div>"
    )
