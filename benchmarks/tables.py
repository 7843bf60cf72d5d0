"""Put the sections of a run into a page, each in the table below `<!-- MACHINE: SECTION -->`."""

import argparse
import re
from dataclasses import replace
from pathlib import Path

from measure import load_sections, table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path, help="from run.py --json")
    parser.add_argument("page", type=Path)
    parser.add_argument("machine")
    parser.add_argument("--names", nargs="+", default=[], metavar="DEVICE=NAME")
    options = parser.parse_args()
    names = dict(each.split("=", 1) for each in options.names)

    page = options.page.read_text()
    for section, rows in load_sections(options.rows).items():
        mark = f"<!-- {options.machine}: {section} -->\n"
        before, found, after = page.partition(mark)
        if not found:
            raise SystemExit(f"{options.page} has no line {mark.strip()}")
        named = [replace(row, device=names.get(row.device, row.device)) for row in rows]
        page = before + mark + table(named) + re.sub(r"\A(\|.*\n)+", "", after)
    options.page.write_text(page)


if __name__ == "__main__":
    main()
