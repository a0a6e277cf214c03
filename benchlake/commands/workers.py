"""Where a command's work runs."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from etl.cluster import dask_cluster
from etl.executors import Executor, process_pool
from etl.storage import Storage


def open_executor(
    scheduler: str | None, workers: int, lake: Storage, sources: Sequence[Storage] = ()
) -> AbstractContextManager[Executor]:
    return process_pool(workers) if scheduler is None else dask_cluster(scheduler, lake, sources)
