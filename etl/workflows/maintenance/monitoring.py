"""What an operator looks up: past ingests, and the files that are rejected now."""

import polars as pl

from benchlake.etl.ingest import history
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.schemas import TIME

_INGESTS = pl.Schema(
    {"start_time": TIME, "status": pl.String(), "seconds": pl.Float64()}
    | dict.fromkeys(("runs", "results", "files", "rejected", "damaged"), pl.Int64())
    | dict.fromkeys(("sources", "errors"), pl.List(pl.String))
)


def ingests(lake: LakeStore, count: int) -> pl.DataFrame:
    """The last `count` ingests, newest first."""
    reports = history.recent(lake, count)
    table = pl.DataFrame({name: [getattr(report, name) for report in reports] for name in _INGESTS}, _INGESTS)
    return table.with_columns(pl.col("sources").list.join(" "), pl.col("errors").list.join("; "))


def rejected_files(runs: pl.DataFrame) -> pl.DataFrame:
    """The rejected files of these RUNS, oldest run first. A key is relative to its build's folder."""
    runs = runs.select("job", "build", "rejected").filter(pl.col("rejected").list.len() > 0)
    return runs.explode("rejected").unnest("rejected")
