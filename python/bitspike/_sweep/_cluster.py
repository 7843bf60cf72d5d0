"""Hand blocks to a Dask cluster."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .. import _arguments
from .._extras import needing
from ._job import Block, Job
from ._runner import Outcome, Outcomes, Runner, failure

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
    from distributed import KilledWorker, as_completed

    if not blocks:
        return
    # Sweeps that share a cluster share no key.
    name = uuid.uuid4().hex
    # Scattered data needs a worker now, and is gone when its holders die. The result of a task is
    # made again, reaches workers that join later, and is dropped when this client goes.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 EB"}):
        runner = client.submit(Runner, job, device, key=f"sweep-data-{name}")
    waiting: dict[int, dict[Any, Block]] = defaultdict(dict)
    try:
        keys = [(f"sweep-block-{name}", *block) for block in blocks]
        futures = client.map(_run, *zip(*blocks, strict=True), key=keys, runner=runner)
        for future, block in zip(futures, blocks, strict=True):
            waiting[block.design][future] = block
        for future, outcome in as_completed(futures, with_results=True, raise_errors=False):
            _, design, *_ = future.key
            if design not in waiting:
                continue
            block = waiting[design].pop(future)
            if not isinstance(outcome, Outcome):
                try:
                    outcome = future.result()
                except KilledWorker as error:
                    outcome = failure(error)
            # Or it would be computed again if its worker died.
            future.release()
            if outcome.error is not None:
                client.cancel(list(waiting.pop(design)))
            yield block, outcome
    finally:
        if client.status == "running":
            client.cancel([runner, *(future for own in waiting.values() for future in own)])


def _run(design: int, start: int, stop: int, runner: Runner) -> Outcome:
    return runner.run(Block(design, start, stop))
