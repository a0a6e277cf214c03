"""Where a command's work runs."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from benchlake.etl.ingest.cluster import dask_cluster
from benchlake.etl.storage import Storage
from benchlake.etl.workers.executors import Executor, process_pool


def open_executor(
    scheduler: str | None, workers: int, lake: Storage, sources: Sequence[Storage] = ()
) -> AbstractContextManager[Executor]:
    return process_pool(workers) if scheduler is None else dask_cluster(scheduler, lake, sources)
