"""What the snapshot leaves in the lake, read on demand: telemetry, node costs, histograms and trials."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.result_ids import SLOT, slot
from benchlake.etl.lake.schemas import TABLES

# How many runs are fetched from S3 at once. Each waits in memory until its turn.
_RUNS_IN_FLIGHT = 8


def read_details(
    lake: LakeStore, table: str, results: pl.DataFrame, columns: Sequence[str], runs_together: int = 1
) -> Iterator[pl.DataFrame]:
    """Yield `result_index` and these columns of a detail table, for these rows of `snapshot.results`.

    Each frame covers `runs_together` runs. There is at least one frame, which may be empty.
    """
    wanted = results.select("stored_test_id", "testbed", "side", "repeat").rows()
    slots = pl.Series(
        [slot(test_id, (testbed, side, repeat)) for test_id, testbed, side, repeat in wanted], dtype=pl.String
    )
    owners = results.select("run_index", "result_index", slot=slots)
    runs = (
        results.group_by("run_index", maintain_order=True).agg(pl.col("job", "build").first(), "stored_test_id").rows()
    )

    def read(run: tuple[int, str, str, list[str]]) -> tuple[int, pl.DataFrame]:
        run_index, job, build, test_ids = run
        return run_index, lake.read_rows(table, RunId(job, build), test_ids, [*dict.fromkeys([*columns, "result_id"])])

    if not runs:
        yield pl.DataFrame(schema={"result_index": pl.UInt32, **{name: TABLES[table][name] for name in columns}})
    waiting = lake.storage.overlap(read, runs, width=_RUNS_IN_FLIGHT)
    while parts := list(islice(waiting, runs_together)):
        indexes, frames = zip(*parts, strict=True)
        run_of_row = np.repeat(np.array(indexes, np.uint32), list(map(len, frames)))
        rows = pl.concat(frames, rechunk=True).hstack([pl.Series("run_index", run_of_row)])
        # While a writer replaces a result, a table can hold both; the greater id is the one that will stand.
        newest = rows.select("run_index", "result_id").unique().group_by("run_index", slot=SLOT).max()
        owned = rows.join(newest.join(owners, ["run_index", "slot"]), ["run_index", "result_id"], maintain_order="left")
        yield owned.select("result_index", *columns)
