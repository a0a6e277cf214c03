"""Values that a broken benchmark gives in place of a measurement, such as a time of 0 or -1."""

import polars as pl

from benchlake.etl.workflows.gate.lost_values import LOST
from benchlake.etl.workflows.gate.samples import SERIES
from benchlake.etl.workflows.gate.sides import TEST

_USUAL_SHARE = 0.9
"""A series is positive if this share of its values is. An offset or a rare pause has fewer, and may rightly be zero."""


def split_impossible(points: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split the points into possible and impossible ones: negative costs and times of zero, in a positive series.

    A count may fall to zero. So may a rate, which is then judged as worse.
    """
    value = pl.col("value")
    is_time = pl.col("unit").cast(pl.String).str.contains("^s(?:/|$)")
    is_odd = (pl.col("better") == "lower") & ((value < 0) | ((value == 0) & is_time))
    if not points.select(is_odd.any()).item():
        return points, points.clear()
    # A series that turned odd and never recovered has the same fault on the main branch, so it counts as positive.
    has_recovered = ((value > 0) & is_odd.shift(fill_value=False)).any()
    was_positive = (value > 0).first() & ~has_recovered
    positive = (
        points.filter(pl.col("role") != "cmp")
        .sort("result_index")
        .group_by(SERIES)
        .agg(is_positive=was_positive | ((value > 0).mean() >= _USUAL_SHARE))
    )
    joined = points.join(positive, SERIES, "left", maintain_order="left")
    is_impossible = joined.select(is_odd & pl.col("is_positive").fill_null(False)).to_series()
    return points.filter(~is_impossible), points.filter(is_impossible)


def explain_lost_values(values: pl.DataFrame, impossible: pl.DataFrame) -> pl.DataFrame:
    """The rows of `judge_values`, with a message that says so where a value is lost because it is impossible."""
    own = impossible.filter(role="cmp").group_by(*TEST, "metric").agg(pl.col("value").min())
    sign = pl.when(value=0).then(pl.lit("zero")).otherwise(pl.lit("negative"))
    cause = pl.format("{} is {}, which cannot be a measurement of it", "metric", sign)
    is_explained = pl.col("value").is_not_null() & (pl.col("outcome") == LOST)
    joined = values.join(own, [*TEST, "metric"], "left", maintain_order="left")
    return joined.with_columns(message=pl.when(is_explained).then(cause).otherwise("message")).drop("value")
