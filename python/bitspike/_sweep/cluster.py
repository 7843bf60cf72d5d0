"""Hand blocks to a Dask cluster."""

import uuid
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import CancelledError
from typing import TYPE_CHECKING, Any

from .. import _arguments
from .._support.extras import needing
from .job import Block, Job
from .runner import Outcome, Outcomes, Runner, Tuning, failure

if TYPE_CHECKING:
    from distributed import Client


def require_client(executor: Any) -> None:
    with needing("distributed", "a sweep with an executor"):
        from distributed import Client
    _arguments.instance("executor", executor, Client, "None or a dask.distributed.Client")
    if executor.asynchronous:
        raise ValueError("a sweep waits for its results, so its Client cannot be asynchronous")


def run_on_cluster(client: "Client", job: Job, blocks: Sequence[Block], device: str) -> Outcomes:
    """Closing it cancels whatever has not started."""
    import dask

    if not blocks:
        return
    # Scattered data needs a worker now, and is gone when its holders die. The result of a task is
    # made again, reaches workers that join later, and is dropped when this client goes.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        runner = client.submit(Runner, job, device, key=_unique("sweep-data"))
    try:
        suspects = yield from _attempt(client, runner, job, blocks)
        # Dask blames every task that a dead worker held. A design that runs alone has no excuse.
        for own, _ in suspects:
            for left, error in (yield from _attempt(client, runner, job, own)):
                yield left[0], failure(error)
    except CancelledError as error:
        raise RuntimeError(f"the cluster cancelled the sweep: {error}") from error
    finally:
        _cancel(client, [runner])


def _attempt(
    client: "Client", runner: Any, job: Job, blocks: Sequence[Block]
) -> Generator[tuple[Block, Outcome], None, list[tuple[list[Block], Exception]]]:
    """Returns what is left of each design that Dask gave up on, since its workers kept dying."""
    from distributed import KilledWorker, as_completed

    futures = _submit(client, runner, job, blocks)
    waiting: dict[int, dict[Any, Block]] = {}
    for future, block in zip(futures, blocks, strict=True):
        waiting.setdefault(block.design, {})[future] = block
    suspects: list[tuple[list[Block], Exception]] = []
    try:
        # Fetching in the background would race with the cancelling of a failed design's blocks.
        for future in as_completed(futures):
            _, design, *_ = future.key
            if design not in waiting:
                continue
            try:
                outcome = future.result()
            except KilledWorker as error:
                suspects.append((list(waiting[design].values()), error))
                _cancel(client, waiting.pop(design))
                continue
            block = waiting[design].pop(future)
            # Or it would be computed again if its worker died.
            future.release()
            if outcome.error is not None:
                _cancel(client, waiting.pop(design))
            yield block, outcome
    finally:
        _cancel(client, (future for own in waiting.values() for future in own))
    return suspects


def _submit(client: "Client", runner: Any, job: Job, blocks: Sequence[Block]) -> list[Any]:
    """A design is tuned in one task, whose result Dask keeps until its last block has run."""
    entries = [job.entries[block.design] for block in blocks]
    rows = {
        entry.position: block.design
        for entry, block in zip(entries, blocks, strict=True)
        if entry.is_tuned
    }
    tunings = {
        # Blocks that are ready go first, so that tuned networks do not pile up.
        position: client.submit(_tune, row, runner, key=_unique("sweep-tune"), priority=-1)
        for position, row in rows.items()
    }
    needed = [tunings.get(entry.position) for entry in entries]
    name = _unique("sweep-block")
    keys = [(name, *block) for block in blocks]
    return list(client.map(_run, *zip(*blocks, strict=True), needed, key=keys, runner=runner))


def _unique(prefix: str) -> str:
    """Sweeps that share a cluster must share no key."""
    return f"{prefix}-{uuid.uuid4().hex}"


def _cancel(client: "Client", futures: Iterable[Any]) -> None:
    if client.status == "running":
        client.cancel(list(futures))


def _tune(design: int, runner: Runner) -> Tuning | Outcome:
    return runner.tune(design)


def _run(
    design: int, start: int, stop: int, tuning: Tuning | Outcome | None, runner: Runner
) -> Outcome:
    return runner.run(Block(design, start, stop), tuning)
