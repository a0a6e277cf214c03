"""The executor over a Dask cluster. Tasks carry URLs, and each worker finds its own credentials."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from benchlake.etl.storage import Storage
from benchlake.etl.workers.executors import TASKS_AHEAD_PER_WORKER, Executor
from benchlake.models.errors import BenchlakeError, UsageError

R = TypeVar("R")

# How long the scheduler gets to answer, and how often a waiting command checks that there still are workers.
CONNECT_SECONDS = 10
# An adaptive cluster starts its workers on demand, which can take minutes.
WORKER_SECONDS = 300


class _ClusterExecutor(Executor):
    """Runs tasks on a Dask cluster, which gives those of a dead worker to the others."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._await_worker()
        width = TASKS_AHEAD_PER_WORKER * max(1, sum(client.nthreads().values()))
        super().__init__(client.get_executor(pure=False), width)

    def _result(self, future: "futures.Future[R]") -> R:
        while not futures.wait([future], CONNECT_SECONDS).done:
            self._await_worker()  # without any, Dask would wait for ever
        return future.result()

    def _await_worker(self) -> None:
        if self._client.status != "running":
            raise ConnectionError("the scheduler has gone")
        self._client.wait_for_workers(1, WORKER_SECONDS)


@contextmanager
def dask_cluster(address: str, lake: Storage, sources: Sequence[Storage] = ()) -> Iterator[Executor]:
    """Connect to a Dask scheduler, yield an executor over it, and disconnect when the block is left."""
    if not address.strip():
        raise UsageError("--scheduler is empty; give an address such as tcp://HOST:8786")
    try:
        import distributed
    except ImportError as error:
        raise UsageError("--scheduler needs Dask; install it with `pip install 'benchlake[dask]'`") from error
    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BenchlakeError(f"no Dask scheduler answers at {address} ({error}); check --scheduler") from error
    try:
        executor = _ClusterExecutor(client)
        _require_shared_disk(client, lake, sources)
        yield executor
    except (OSError, futures.CancelledError, distributed.KilledWorker) as error:
        cause = str(error).partition("\n")[0] or "its tasks were cancelled"
        raise BenchlakeError(f"the Dask cluster at {address} failed ({cause}); run the command again") from error
    finally:
        client.close()


def _require_shared_disk(client: Any, lake: Storage, sources: Sequence[Storage]) -> None:
    """Raise UsageError unless every worker sees the lake and the sources that are on disk.

    Otherwise a worker would take the sources for expired, and write its part of the lake to its own disk.
    """

    def require(path: str, name: str) -> None:
        if not all(client.run(os.path.exists, path).values()):
            raise UsageError(f"not every Dask worker sees {name}; use S3, or a disk that they all mount at that path")

    for source in sources:
        if not source.is_remote and Path(source.url).exists():
            require(source.url, source.url)
    if not lake.is_remote:
        folder = next(path for path in (Path(lake.url), *Path(lake.url).parents) if path.is_dir())
        if os.access(folder, os.W_OK):
            with tempfile.NamedTemporaryFile(dir=folder, prefix=".benchlake-") as probe:
                require(probe.name, lake.url)
        else:
            require(str(folder), lake.url)
