"""What the snapshot leaves in the lake, read on demand: telemetry, node costs, histograms and trials."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.measurements import flat_measurements, source_columns
from benchlake.etl.lake.result_ids import SLOT, slot
from benchlake.etl.lake.schemas import TABLES

# How many runs are fetched from S3 at once. Each waits in memory until its turn.
_RUNS_IN_FLIGHT = 8


class _WantedRun(NamedTuple):
    run_index: int
    run: RunId
    test_ids: list[str]


def read_details(
    lake: LakeStore, table: str, results: pl.DataFrame, columns: Sequence[str], runs_together: int = 1
) -> Iterator[pl.DataFrame]:
    """Yield `result_index` and these columns of a detail table, for these rows of `snapshot.results`.

    Each frame covers up to `runs_together` runs. There is at least one frame, which may be empty.
    """
    wanted = results.select("stored_test_id", "testbed", "side", "repeat").rows()
    slots = pl.Series(
        [slot(test_id, (testbed, side, repeat)) for test_id, testbed, side, repeat in wanted], dtype=pl.String
    )
    owners = results.select("run_index", "result_index", slot=slots)
    by_run = results.group_by("run_index", maintain_order=True).agg(pl.col("job", "build").first(), "stored_test_id")
    runs = [_WantedRun(index, RunId(job, build), test_ids) for index, job, build, test_ids in by_run.rows()]
    if not runs:
        yield pl.DataFrame(schema={"result_index": pl.UInt32, **{name: TABLES[table][name] for name in columns}})
    names = [*dict.fromkeys([*columns, "result_id"])]
    if table == "measurements":
        batches = _read_measurements(lake, runs, names, runs_together)
    else:
        batches = _read_each(lake, table, runs, names, runs_together)
    for rows in batches:
        # While a writer replaces a result, a table can hold both; the greater id is the one that will stand.
        newest = rows.select("run_index", "result_id").unique().group_by("run_index", slot=SLOT).max()
        owned = rows.join(newest.join(owners, ["run_index", "slot"]), ["run_index", "result_id"], maintain_order="left")
        yield owned.select("result_index", *columns)


def _read_each(
    lake: LakeStore, table: str, runs: Sequence[_WantedRun], columns: Sequence[str], runs_together: int
) -> Iterator[pl.DataFrame]:
    """Yield `run_index` and these columns, from one read for each run."""

    def read(wanted: _WantedRun) -> tuple[int, pl.DataFrame]:
        return wanted.run_index, lake.read_rows(table, wanted.run, wanted.test_ids, columns)

    waiting = lake.storage.overlap(read, runs, width=_RUNS_IN_FLIGHT)
    while parts := list(islice(waiting, runs_together)):
        indexes, frames = zip(*parts, strict=True)
        run_of_row = np.repeat(np.array(indexes, np.uint32), list(map(len, frames)))
        yield pl.concat(frames, rechunk=True).hstack([pl.Series("run_index", run_of_row)])


def _read_measurements(
    lake: LakeStore, runs: Sequence[_WantedRun], columns: Sequence[str], runs_together: int
) -> Iterator[pl.DataFrame]:
    """`_read_each` for `measurements`, whose packed and small runs are read together."""
    by_job = defaultdict(list)
    for wanted in runs:
        by_job[wanted.run.job].append(wanted)
    flat = [*dict.fromkeys([*columns, "build", "test_id"])]
    others = []
    for own in by_job.values():
        for start in range(0, len(own), runs_together):
            batch = own[start : start + runs_together]
            small = lake.read_small_runs([wanted.run for wanted in batch], source_columns(flat))
            others += [wanted for wanted in batch if wanted.run.build not in small.revisions]
            test_ids = {test_id for wanted in batch for test_id in wanted.test_ids}
            rows = flat_measurements(small.results.filter(pl.col("test_id").is_in(test_ids)), flat)
            indexes = {wanted.run.build: wanted.run_index for wanted in batch}
            yield rows.select(*columns, run_index=pl.col("build").replace_strict(indexes, return_dtype=pl.UInt32))
    yield from _read_each(lake, "measurements", others, columns, runs_together)
