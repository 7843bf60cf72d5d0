"""A progress bar for runs that last."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_QUIET_SECONDS = 1.0


@contextmanager
def progress_bar(
    title: str, shown: bool, samples: int = 0, unit: str = "samples"
) -> Iterator[Callable[..., None]]:
    """Yield ``report(done, total=samples)``. A short run pays for no bar, nor for its import."""
    start = time.monotonic()
    bar = None

    def report(done: int, total: int = samples) -> None:
        nonlocal bar
        seconds = time.monotonic() - start
        if bar is None:
            if not shown or seconds <= _QUIET_SECONDS or 0 < total <= done:
                return
            bar = _hidden_bar(title, total, unit, seconds)
        # Until the first one is done, only a bound on the rate is known.
        waiting = f"{{desc}}: [{{elapsed}}, under {1 / seconds:.2g} {unit}/s]"
        bar.bar_format = None if done else waiting
        bar.update(done - bar.n)

    try:
        yield report
    finally:
        if bar is not None:
            bar.close()


def _hidden_bar(title: str, total: int, unit: str, seconds: float) -> Any:
    """It shows at its first update, and counts from the start of the work, ``seconds`` ago."""
    from tqdm import tqdm

    bar: Any = tqdm(
        desc=title,
        total=total,
        leave=False,
        unit=f" {unit}",
        delay=_QUIET_SECONDS,
        mininterval=_QUIET_SECONDS,
        miniters=0,
        smoothing=0,
    )
    bar.start_t -= seconds
    bar.last_print_t -= seconds
    return bar
