"""Helpers for `rows`, the table of the series that are judged. Its column `row` numbers them from zero."""

import numpy as np
import polars as pl

from benchlake.models.arrays import Floats, Mask
from benchlake.models.comparison import SampleStatistics

LOSS_SIGN = pl.when(better="lower").then(1).otherwise(-1)
"""Multiply a value or a difference by this, and more is worse whichever way the metric is better."""


def is_higher_better(rows: pl.DataFrame) -> Mask:
    return (rows["better"] == "higher").to_numpy()


def align_with_rows(rows: pl.DataFrame, figures: pl.DataFrame) -> list[Floats]:
    """Each column of `figures` except `row`, as an array in the order of `rows`. A row that it lacks gets NaN."""
    joined = rows.select("row").join(figures, "row", "left", maintain_order="left").drop("row")
    return [column.cast(pl.Float64).to_numpy() for column in joined]


def sample_of(rows: pl.DataFrame, points: pl.DataFrame, role: str) -> SampleStatistics:
    """The mean, the deviation and the number of each series' values that have this role."""
    value = pl.col("value")
    figures = points.filter(role=role).group_by("row").agg(mean=value.mean(), stdev=value.std(), size=pl.len())
    mean, stdev, size = align_with_rows(rows, figures)
    return SampleStatistics(mean, stdev, np.nan_to_num(size))
