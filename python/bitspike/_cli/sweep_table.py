"""The table of ``bitspike sweep``, on the terminal and as CSV."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._support.html import printable
from .._support.whole_file import replacing
from .._sweep.pricing import ERROR

if TYPE_CHECKING:
    import pandas

_FORMULA_STARTS = ("=", "+", "-", "@")
# Each column's title, and its unit.
_COSTS = {"cycles": ("kcycles", 1e3), "area": ("mm²", 1e6), "energy": ("µJ", 1e-6)}


def save(table: "pandas.DataFrame", file: Path, names: str = "label") -> None:
    """``names`` is the column whose text is the user's."""
    if names in table:
        table = table.assign(**{names: table[names].map(_as_text, na_action="ignore")})
    with replacing(file) as unfinished:
        table.to_csv(unfinished, index=False)


def report(table: "pandas.DataFrame", top_k: list[int]) -> None:
    columns = {"accuracy": "accuracy", "accuracy_low": "95% from", "accuracy_high": "to"}
    columns |= {f"top_{k}_accuracy": f"top-{k}" for k in top_k}
    costs = _COSTS if "energy" in table else {}
    _print_titles(*columns.values(), *(title for title, _ in costs.values()), "seconds")
    rows = table.to_dict("records")
    for row in rows:
        if isinstance(row["error"], str):
            print(
                f"{'failed':>8}",
                " " * (9 * (len(columns) + len(costs))),
                f"{_name(row)}: {row['error']}",
            )
        else:
            shares = (f"{row[name]:8.2%}" for name in columns)
            prices = (
                f"{'-':>8}" if isinstance(row[ERROR], str) else f"{row[name] / unit:8.3g}"
                for name, (_, unit) in costs.items()
            )
            print(*shares, *prices, f"{row['seconds']:8.2f} ", _name(row))
    firsts = {row["group"]: row for row in reversed(rows) if row.get("seeds", 0) > 1}
    if firsts:
        _print_titles("mean", "std", "seeds", last="first design of the group")
    for _, row in sorted(firsts.items()):
        print(
            f"{row['accuracy_mean']:8.2%} {row['accuracy_std']:8.2%} {row['seeds']:8} ", _name(row)
        )


def _print_titles(*titles: str, last: str = "design") -> None:
    print(*(f"{title:>8}" for title in titles), f" {last}")


def _name(row: dict[str, Any]) -> str:
    label = row.get("label")
    return (f"{printable(label)}: " if isinstance(label, str) else "") + str(row["design"])


def _as_text(label: str) -> str:
    """An apostrophe keeps a spreadsheet from reading a formula."""
    return "'" * label.lstrip().startswith(_FORMULA_STARTS) + label
