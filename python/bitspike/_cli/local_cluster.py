"""The worker processes of ``bitspike sweep --workers``."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from distributed import Client, LocalCluster, WorkerPlugin

from .._bitstream.devices import set_threads, threads


class _Setup(WorkerPlugin):  # type: ignore[misc]
    """As a plugin it also reaches a worker that is started again."""

    def __init__(self, thread_count: int) -> None:
        self._thread_count = thread_count

    def setup(self, worker: Any) -> None:
        set_threads(self._thread_count)
        # A terminal sends Ctrl-C to every process, but it is the command that stops its workers.
        signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def local_client(workers: int) -> Iterator[Client]:
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        # Dask would give each worker the memory of one core.
        memory_limit=0,
        host="127.0.0.1",
        # The scheduler and each worker have an HTTP port even without a dashboard.
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    with cluster, Client(cluster) as client:
        client.register_plugin(_Setup(max(1, threads() // workers)))
        yield client
