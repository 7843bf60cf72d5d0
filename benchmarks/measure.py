"""Timing, and the rows of the table."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Row:
    work: str
    device: str
    seconds: float | None = None
    bit_macs_per_second: float | None = None
    remark: str = ""


def table(rows: list[Row]) -> str:
    """In Markdown, without the columns that no row fills."""

    def scaled(value: float | None, factor: float, unit: str = "") -> str:
        return "" if value is None else figure(factor * value) + unit

    columns = [
        ("Work", "---", [row.work for row in rows]),
        ("Device", "---", [row.device for row in rows]),
        ("Time", "--:", [scaled(row.seconds, 1e3, " ms") for row in rows]),
        ("T bit-MAC/s", "--:", [scaled(row.bit_macs_per_second, 1e-12) for row in rows]),
        ("Comparison", "---", [row.remark for row in rows]),
    ]
    filled = [[title, rule, *cells] for title, rule, cells in columns if any(cells)]
    return "".join(f"| {' | '.join(line)} |\n" for line in zip(*filled, strict=True))


def save_sections(path: Path, sections: dict[str, list[Row]]) -> None:
    path.write_text(json.dumps(sections, indent=1, default=asdict))


def load_sections(path: Path) -> dict[str, list[Row]]:
    sections = json.loads(path.read_text())
    return {name: [Row(**row) for row in rows] for name, rows in sections.items()}


@dataclass
class Pace:
    """How long each row is measured: the share of its usual time, and the fewest timed calls."""

    share: float = 1
    calls: int = 3


pace = Pace()


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def median_seconds(work: Callable[[], object], budget: float = 0.4) -> float:
    """Of the calls that fill the budget, after one that warms up."""
    work()
    times: list[float] = []
    while len(times) < pace.calls or sum(times) < budget * pace.share:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def cuda_seconds(work: Callable[[], object]) -> float:
    """The same for PyTorch's work on a GPU, which a call only starts."""
    import torch

    return median_seconds(lambda: (work(), torch.cuda.synchronize()))


@contextmanager
def tf32(allowed: bool) -> Iterator[None]:
    """PyTorch's switches are the process's, so one left on would speed up later float32 rows."""
    import torch

    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    before = cudnn.allow_tf32, matmul.allow_tf32
    cudnn.allow_tf32 = matmul.allow_tf32 = allowed
    try:
        yield
    finally:
        cudnn.allow_tf32, matmul.allow_tf32 = before


def kernel_rates(program: Path, pattern: str, *options: str) -> dict[str, float]:
    """The median bit-MAC rate of each matching case of a Google Benchmark program."""
    flags = [
        f"filter={pattern}",
        "format=json",
        "repetitions=3",
        f"min_time={0.1 * pace.share}",
        f"min_warmup_time={0.2 * pace.share}",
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
