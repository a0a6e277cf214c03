"""Describing the results of a renamed test as its present name does."""

import polars as pl

from benchlake.etl.lake.schemas import DIMENSIONS


def with_present_dimensions(results: pl.DataFrame) -> pl.DataFrame:
    """Give renamed results the dimensions and parameters of the newest result that has the present name."""
    stored = pl.col("stored_test_id")
    is_old = pl.col("test_id") != stored
    if not results.select(is_old.any()).item():
        return results
    present = results.filter(~is_old).sort("start_time", "job", "build").unique("test_id", keep="last")
    known = results.select("test_id").join(present, "test_id", "left", maintain_order="left")
    has_run = known["stored_test_id"].is_not_null()
    results = results.with_columns(
        pl.when(is_old & has_run).then(known[name]).otherwise(name).alias(name) for name in (*DIMENSIONS, "parameters")
    )
    # Where the present name has not run yet, a short name that was just the old id becomes the new id.
    is_named_by_id = is_old & ~pl.lit(has_run) & (pl.col("test") == stored)
    return results.with_columns(test=pl.when(is_named_by_id).then("test_id").otherwise("test"))
