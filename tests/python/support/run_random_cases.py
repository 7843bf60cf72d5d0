"""Check random cases on several processes. It exits with 1 if any differs, crashes or hangs."""

import argparse
import faulthandler
import itertools
import re
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import bitspike as bs
from random_cases import check, check_in_chunks

# Most of it is for a GPU's compiler.
PATIENCE_SECONDS = 120
MOST_BYTES = 1 << 27


def verdict_on(seed, devices, chunked):
    faulthandler.enable()
    faulthandler.dump_traceback_later(PATIENCE_SECONDS, exit=True)
    chosen = [names[seed % len(names)] for names in (each.split(",") for each in devices)]
    try:
        refusal = check(seed, chosen)
        if refusal is None and chunked and check_in_chunks(seed, chosen, MOST_BYTES) == len(chosen):
            return "agreed in several chunks too", ""
    except Exception:
        return "failed", traceback.format_exc(-1)
    finally:
        faulthandler.cancel_dump_traceback_later()
    return ("agreed", "") if refusal is None else ("refused", refusal)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--cases", type=int, default=100, help="refused ones do not count")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="when to give up")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--devices", nargs="+", help="all by default; 'a,b' take turns")
    parser.add_argument(
        "--chunked",
        type=int,
        metavar="N",
        help="every Nth seed also runs in several chunks, which takes gigabytes of a GPU",
    )
    options = parser.parse_args()
    devices = options.devices or [device.name for device in bs.devices()]
    seeds, start, outcomes = itertools.count(options.first), time.monotonic(), []

    def goes_on():
        valid = sum(verdict != "refused" for verdict, _ in outcomes)
        return valid < options.cases and time.monotonic() - start < options.seconds

    def supervise(_):
        while goes_on():
            with ProcessPoolExecutor(1, get_context("spawn")) as worker:
                is_alive = True
                while is_alive and goes_on():
                    seed = next(seeds)
                    chunked = options.chunked and seed % options.chunked == 0
                    try:
                        verdict, why = worker.submit(verdict_on, seed, devices, chunked).result()
                    except BrokenExecutor:
                        verdict, why, is_alive = "failed", "it crashed or hung", False
                    outcomes.append((verdict, why))
                    if verdict == "failed":
                        print(f"seed {seed}: {why}", flush=True)

    with ThreadPoolExecutor(options.processes) as supervisors:
        list(supervisors.map(supervise, range(options.processes)))
    refusals = (why for verdict, why in outcomes if verdict == "refused")
    for why, count in Counter(re.sub(r"'\w+'|[\d.e+-]*\d", "_", why) for why in refusals).items():
        print(f"{count:5} refused: {why}")
    totals = Counter(verdict for verdict, _ in outcomes)
    print(
        f"seeds {options.first} to {next(seeds) - 1} in {time.monotonic() - start:.0f} s:",
        ", ".join(f"{count} {verdict}" for verdict, count in sorted(totals.items())),
    )
    return 1 if totals["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
