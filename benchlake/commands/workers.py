"""Opening and closing the workers of a command."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from benchlake.etl.ingest.cluster import dask_cluster
from benchlake.etl.ingest.history import IngestReport
from benchlake.etl.ingest.pipeline import Ingest
from benchlake.etl.storage import Storage
from benchlake.etl.workers.executors import Executor, process_pool
from benchlake.terminal import progress_bar


def open_executor(
    scheduler: str | None, workers: int, lake: Storage, sources: Sequence[Storage] = ()
) -> AbstractContextManager[Executor]:
    """The Dask cluster at `scheduler`, or else a pool of processes. Nothing starts until it is entered."""
    return process_pool(workers) if scheduler is None else dask_cluster(scheduler, lake, sources)


def run_ingest(ingest: Ingest, pool: AbstractContextManager[Executor]) -> IngestReport:
    """Load and analyse with the pool open."""
    # The pool comes first: its workers must be forked before the progress bar starts a thread.
    with pool as executor, progress_bar("Listing") as progress:
        return ingest.run(executor, progress)
