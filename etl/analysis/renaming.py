"""Joining the histories of renamed tests. The lake's files keep the names that they came with."""

from collections.abc import Mapping

import polars as pl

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
    return results.with_columns(test_id=pl.when(is_alone).then("test_id").otherwise(stored))
