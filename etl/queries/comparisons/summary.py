"""A comparison in a few figures."""

from typing import NamedTuple

import polars as pl

from benchlake.models.comparison import VERDICTS
from benchlake.models.dimensions import (
    GROUPING,
)


class Summary(NamedTuple):
    counts: dict[str, int]
    """The rows of each of VERDICTS."""
    means: pl.DataFrame
    """The GROUPING, testbed, family, better, rows, change_percent (the geometric mean), and gain_percent, in which more
    is always better. Rates and delays are never in one mean, nor is a row with a mean of zero or less."""


def summarise(rows: pl.DataFrame, by: tuple[str, ...] = (GROUPING.key, "testbed")) -> Summary:
    """Of any rows of a comparison. `by` replaces the first columns of `means`."""
    counts = dict(rows["verdict"].value_counts().rows())
    keys = [*by, "family", "better"]
    ref = pl.col("ref_mean")
    cmp = pl.col("cmp_mean")
    logs = rows.select(*keys, log=pl.when(ref > 0, cmp > 0).then((cmp / ref).log())).drop_nulls("log")
    log = pl.col("log").mean()
    means = logs.group_by(keys).agg(rows=pl.len(), change_percent=100 * (log.exp() - 1))
    change = pl.col("change_percent")
    means = means.with_columns(gain_percent=pl.when(pl.col("better") == "higher").then(change).otherwise(-change))
    return Summary({verdict: counts.get(verdict, 0) for verdict in VERDICTS}, means.sort(keys))
