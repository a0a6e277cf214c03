"""What has no counterpart on the other side, and why."""

import polars as pl

from benchlake.etl.queries.comparisons.sides import Side
from benchlake.models.dimension import Aspect
from benchlake.models.dimensions import (
    GROUPING,
    columns_of,
)

_COLUMNS = ("status", "side", "testbed", "test_id", "metrics", "runs", "message", GROUPING.key, "test", "stream")


def unpaired(ref: Side, cmp: Side, *, by_metric: bool, is_filtered: bool) -> pl.DataFrame:
    """`is_filtered` says that only some metrics were asked for, which a failed test cannot say it would have had."""
    parts = [
        *(_failed(own, other, name, is_filtered) for own, other, name in ((cmp, ref, "cmp"), (ref, cmp, "ref"))),
        _alone(ref, cmp, by_metric).with_columns(status=pl.lit("vanished"), side=pl.lit("ref")),
        _alone(cmp, ref, by_metric).with_columns(status=pl.lit("new"), side=pl.lit("cmp")),
    ]
    return pl.concat(part.select(_COLUMNS) for part in parts)


def _all_failed(side: Side) -> pl.DataFrame:
    return side.tests.filter(pl.col("failed") == pl.col("runs"))


def _failed(own: Side, other: Side, name: str, is_filtered: bool) -> pl.DataFrame:
    failed = _all_failed(own)
    if is_filtered:
        method = columns_of(Aspect.METHOD)
        measured = pl.concat(side.tests.select(method)[side.series["test_row"].unique()] for side in (own, other))
        failed = failed.join(measured.unique(), method, "semi", nulls_equal=True, maintain_order="left")
    return failed.with_columns(status=pl.lit("failed"), side=pl.lit(name), metrics=pl.lit(None, pl.String))


def _alone(own: Side, other: Side, by_metric: bool) -> pl.DataFrame:
    key = ["kin", "unit", "better", *(["metric"] if by_metric else [])]
    alone = own.series.join(other.series.select(key), key, "anti", nulls_equal=True)
    alone = alone.join(_all_failed(other), "kin", "anti").sort("series_index")
    metrics = alone.group_by("test_row", maintain_order=True).agg(pl.col("metric").cast(pl.String).str.join(","))
    return own.tests[metrics["test_row"]].with_columns(metrics=metrics["metric"])
