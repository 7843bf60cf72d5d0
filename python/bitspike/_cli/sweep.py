"""``bitspike sweep``: a model, a data set and designs from files, and the table as CSV."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .._design.designs import Float
from .._support.extras import needing
from .._support.whole_file import real_path
from .._sweep.driver import BLOCK_SIZE, sweep
from .._sweep.entries import Labelled
from .._sweep.seeds import checked_seeds
from . import model_and_data, sweep_table
from .design_file import read_designs

_MOST_WORKERS = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model_and_data.add_arguments(parser)
    model_and_data.add_labels(parser, required=True)
    add = parser.add_argument
    add("designs", type=Path, help="a TOML file with a [[design]] table for each grid of designs")
    add("--table", type=Path, metavar="FILE.csv", help="save the whole table")
    add("--store", metavar="FOLDER", help="keep finished blocks, and resume from them")
    add("--estimate", action="store_true", help="also give each design's cycles, area and energy")
    add("--top-k", type=int, action="append", metavar="K", help="also give the top-K accuracy")
    add(
        "--seeds",
        type=_seeds,
        metavar="N",
        help="run each design that has a seed under N seeds, or under those of a list: 0,7,9",
    )
    add(
        "--block-size",
        type=int,
        default=BLOCK_SIZE,
        metavar="N",
        help=f"the most samples in a block of work; {BLOCK_SIZE} by default",
    )
    cluster = parser.add_mutually_exclusive_group()
    cluster.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler")
    cluster.add_argument(
        "--workers", type=int, metavar="N", help="run in N local processes, which share --threads"
    )


def _seeds(text: str) -> int | list[int]:
    try:
        return [int(each) for each in text.rstrip(",").split(",")] if "," in text else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is no count, or list such as 0,7,9") from None


def run(options: argparse.Namespace) -> bool:
    _check(options)
    designs: list[Any] = read_designs(options.designs)
    has_ranges = any((d.design if isinstance(d, Labelled) else d) != Float() for d in designs)
    for option, value in (("--range-rule", options.range_rule), ("--tune", options.tune)):
        if value and not has_ranges:
            raise ValueError(f"float has no ranges, so {option} needs another design")
    given = model_and_data.read(options)
    with _executor(options) as executor:
        table = sweep(
            given.network,
            designs,
            given.inputs,
            given.labels,
            given.calibration,
            executor=executor,
            store=options.store,
            top_k=options.top_k,
            range_rule=given.range_rule,
            input_spikes=options.input_spikes,
            device=options.device,
            block_size=options.block_size,
            progress=sys.stderr.isatty(),
            seeds=options.seeds,
            tune=options.tune,
            estimate=options.estimate,
        )
    # Each is tried whatever becomes of the other: a full disk, or a pipe that was closed.
    try:
        if options.table is not None:
            sweep_table.save(table, options.table)
    finally:
        sweep_table.report(table, options.top_k or [])
        given.print_sources(has_ranges)
    return bool(table["error"].isna().all())


def _check(options: argparse.Namespace) -> None:
    model_and_data.check_targets(options, {"table": [".csv"]})
    model_and_data.check_counts(options, "block_size")
    if options.seeds is not None:
        checked_seeds(options.seeds)
    if options.table is not None and real_path(options.table) == real_path(options.designs):
        raise ValueError(f"'{options.table}' is the file of designs, which --table would destroy")
    if options.workers is not None and not 1 <= options.workers <= _MOST_WORKERS:
        raise ValueError(f"--workers must be from 1 to {_MOST_WORKERS}, not {options.workers}")
    if options.scheduler == "":
        raise ValueError("--scheduler needs an address, such as tcp://HOST:8786")
    if options.scheduler is not None and options.threads is not None:
        raise ValueError("--threads is for this machine, so it cannot go with --scheduler")


@contextmanager
def _executor(options: argparse.Namespace) -> Iterator[Any]:
    if options.scheduler is None and options.workers is None:
        yield None
        return
    with needing("distributed", "a sweep on a cluster"):
        from distributed import Client

        from .local_cluster import local_client
    client = Client(options.scheduler) if options.workers is None else local_client(options.workers)
    with client as executor:
        yield executor
