"""The worker processes of ``bitspike sweep --workers``."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from distributed import Client, LocalCluster, WorkerPlugin

from .._devices import set_threads, threads


class _Threads(WorkerPlugin):  # type: ignore[misc]
    """As a plugin it also reaches a worker that is started again."""

    def __init__(self, count: int) -> None:
        self._count = count

    def setup(self, worker: Any) -> None:
        set_threads(self._count)


@contextmanager
def local_client(workers: int) -> Iterator[Client]:
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        # Dask would give each worker the memory of one core.
        memory_limit=0,
        host="127.0.0.1",
        # The scheduler has an HTTP port even without a dashboard.
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    with cluster, Client(cluster) as client:
        client.register_plugin(_Threads(max(1, threads() // workers)))
        yield client
