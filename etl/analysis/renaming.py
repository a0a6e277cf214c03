"""Joining the histories of renamed tests. The lake's files keep the names that they came with."""

from collections.abc import Mapping

import polars as pl

from benchlake.etl.lake.schemas import DIMENSIONS
from benchlake.models.history.aliases import present_name

_PLACE = ("job", "build", "testbed", "side", "repeat")


def renamed(results: pl.DataFrame, aliases: Mapping[str, str]) -> pl.DataFrame:
    """The results with each `test_id` under its present name. Rows keep their order."""
    if not aliases:
        return results
    stored = pl.col("stored_test_id")
    names = {name: present_name(name, aliases) for name in results["stored_test_id"].unique()}
    results = results.with_columns(test_id=stored.cast(pl.String).replace(names).cast(pl.Categorical))
    # A run that has a test under two names measured two things, so there both keep their names.
    is_alone = pl.len().over(*_PLACE, "test_id") == 1
    results = results.with_columns(test_id=pl.when(is_alone).then("test_id").otherwise(stored))
    return _with_present_dimensions(results)


def _with_present_dimensions(results: pl.DataFrame) -> pl.DataFrame:
    """Give renamed results the dimensions and parameters of the newest result that has the present name."""
    stored = pl.col("stored_test_id")
    is_old = pl.col("test_id") != stored
    present = results.filter(~is_old).sort("start_time", "job", "build").unique("test_id", keep="last")
    known = results.select("test_id").join(present, "test_id", "left", maintain_order="left")
    has_run = known["stored_test_id"].is_not_null()
    results = results.with_columns(
        pl.when(is_old & has_run).then(known[name]).otherwise(name).alias(name) for name in (*DIMENSIONS, "parameters")
    )
    # Where the present name has not run yet, a short name that was just the old id becomes the new id.
    is_named_by_id = is_old & ~pl.lit(has_run) & (pl.col("test") == stored)
    return results.with_columns(test=pl.when(is_named_by_id).then("test_id").otherwise("test"))
