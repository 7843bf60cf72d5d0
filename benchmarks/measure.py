"""Timing, and the rows of the table."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Row:
    work: str
    device: str
    seconds: float | None = None
    bit_macs_per_second: float | None = None
    remark: str = ""

    def __str__(self) -> str:
        duration = "" if self.seconds is None else f"{figure(1e3 * self.seconds)} ms"
        rate = "" if self.bit_macs_per_second is None else figure(self.bit_macs_per_second / 1e12)
        return f"| {self.work} | {self.device} | {duration} | {rate} | {self.remark} |"


HEADING = "| Work | Device | Time | T bit-MAC/s | Comparison |\n|---|---|--:|--:|---|"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def median_seconds(work: Callable[[], object], budget: float = 0.4) -> float:
    """Of at least three calls, after one that warms up."""
    work()
    times: list[float] = []
    while len(times) < 3 or sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def kernel_rates(program: Path, pattern: str, *options: str) -> dict[str, float]:
    """The median bit-MAC rate of each matching case of a Google Benchmark program."""
    flags = [
        f"filter={pattern}",
        "format=json",
        "repetitions=3",
        "min_time=0.1",
        "min_warmup_time=0.2",
    ]
    command = [program, *(f"--benchmark_{flag}" for flag in flags), *options]
    report = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return {
        case["run_name"].rsplit("/", 1)[0]: case["bit_macs"]
        for case in report["benchmarks"]
        if case.get("aggregate_name") == "median"
    }


def require_equal(what: str, found: np.ndarray, expected: np.ndarray) -> None:
    if not np.array_equal(found, expected):
        raise SystemExit(f"{what}: the answers differ")
