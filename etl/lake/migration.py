"""Bringing a lake of format 1 to format 2. Every command that changes runs does so first; no reader does."""

from contextlib import suppress
from functools import partial

import polars as pl

from benchlake.etl.lake import parquet
from benchlake.etl.lake.lake import MARKER_KEY, LakeMarker, LakeStore
from benchlake.etl.lake.layout import RunId, run_key, run_of
from benchlake.etl.lake.measurements import flat_measurements, source_columns
from benchlake.etl.lake.schemas import FORMAT_VERSION, MEASUREMENTS
from benchlake.etl.storage.base import retry_conflicts
from benchlake.etl.workers.executors import Executor
from benchlake.models.errors import DamagedLakeError

# One file is too little work to be worth sending to a worker.
_RUNS_PER_TASK = 50


def begin_migration(lake: LakeStore) -> None:
    """Raise the lake's format number if it is older, so that an older benchlake stops before it can misread a run."""
    if (marker := lake.marker()) and marker.format < FORMAT_VERSION:
        lake.storage.update(MARKER_KEY, lambda _: LakeMarker(FORMAT_VERSION, migrating=True).encode())


def finish_migration(lake: LakeStore, executor: Executor) -> None:
    """Give the older files of `measurements` their new columns, if a migration has begun. It may be repeated."""
    if (marker := lake.marker()) and marker.migrating:
        runs = [run for entry in lake.storage.walk("measurements") if (run := run_of(entry.key))]
        batches = [runs[at : at + _RUNS_PER_TASK] for at in range(0, len(runs), _RUNS_PER_TASK)]
        list(executor.map(partial(_add_columns_to_all, lake), batches))
        lake.storage.update(MARKER_KEY, lambda _: LakeMarker(FORMAT_VERSION).encode())


def _add_columns_to_all(lake: LakeStore, runs: list[RunId]) -> None:
    list(lake.storage.overlap(lambda run: retry_conflicts(partial(_add_columns, lake, run)), runs))


def _add_columns(lake: LakeStore, run: RunId, _attempt: int) -> None:
    key = run_key("measurements", run)
    with suppress(DamagedLakeError), parquet.decoding(key):  # a damaged file is for `verify`
        # A writer replaces this file before the results, so the swap fails if those are newer than what is read here.
        stored = lake.storage.read_optional(key)
        if stored and pl.read_parquet_schema(stored.data).keys() < MEASUREMENTS.keys():
            rows = flat_measurements(lake.read_run(run, source_columns()).results)
            lake.storage.write(key, parquet.encode([rows.to_arrow()], MEASUREMENTS), stored.etag)
