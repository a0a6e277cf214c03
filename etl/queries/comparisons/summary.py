"""A comparison in a few figures."""

from typing import NamedTuple

import polars as pl

from benchlake.models.comparison import VERDICTS
from benchlake.models.dimensions import GROUPING, SUITE

PLACE_KEYS = (GROUPING.key, SUITE.key, "testbed")
"""The columns that changes are averaged by, after `with_suite_as_group`."""


class Summary(NamedTuple):
    """The counts of some rows' verdicts, and the geometric means of their changes."""

    counts: dict[str, int]
    """The rows of each of VERDICTS."""
    means: pl.DataFrame
    """The GROUPING, suite, testbed, family, better, rows, change_percent (the geometric mean), and gain_percent, in
    which more is always better. Rates and delays are never in one mean. Rows with a mean of zero or less are in none.
    """


def summarise(rows: pl.DataFrame) -> Summary:
    """Count the verdicts of any rows of a comparison, and average their changes.

    The tests that have no value of GROUPING get a mean for each suite. In other means `suite` is null.
    """
    means = _geometric_means(with_suite_as_group(rows), [*PLACE_KEYS, "family", "better"])
    return Summary(count_verdicts(rows), means)


def count_verdicts(rows: pl.DataFrame) -> dict[str, int]:
    """The rows of each of VERDICTS."""
    counts = dict(rows["verdict"].value_counts().rows())
    return {verdict: counts.get(verdict, 0) for verdict in VERDICTS}


def with_suite_as_group(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with `suite` only where it stands in for a missing value of GROUPING."""
    return rows.with_columns(pl.when(pl.col(GROUPING.key).is_null()).then(SUITE.key))


def _geometric_means(rows: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    ref = pl.col("ref_mean")
    cmp = pl.col("cmp_mean")
    logs = rows.select(*keys, log=pl.when(ref > 0, cmp > 0).then((cmp / ref).log())).drop_nulls("log")
    mean_ratio = pl.col("log").mean().exp()
    means = logs.group_by(keys).agg(rows=pl.len(), change_percent=100 * (mean_ratio - 1))
    change = pl.col("change_percent")
    gain = pl.when(pl.col("better") == "higher").then(change).otherwise(-change)
    return means.with_columns(gain_percent=gain).sort(keys)
