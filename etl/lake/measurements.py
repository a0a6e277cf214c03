"""The table `measurements`, which is derived from `results`."""

from collections.abc import Sequence

import polars as pl

from benchlake.etl.lake.schemas import MEASUREMENTS, RESULTS


def source_columns(columns: Sequence[str] = tuple(MEASUREMENTS)) -> list[str]:
    """The columns of `results` that `flat_measurements` needs to give these."""
    return [*(name for name in columns if name in RESULTS), "measurements", "withdrawn"]


def flat_measurements(results: pl.DataFrame, columns: Sequence[str] = tuple(MEASUREMENTS)) -> pl.DataFrame:
    """A row for each measurement of those results that are not withdrawn."""
    is_shown = (pl.col("measurements").list.len() > 0) & ~pl.col("withdrawn").fill_null(False)
    nested = results.select(source_columns(columns)).filter(is_shown)
    return nested.explode("measurements").unnest("measurements").select(columns)
