"""Which series can raise an alert, and from what size of change."""

import fnmatch
import re

import polars as pl

from benchlake.models.csit.metrics import MAIN_RATES, WATCHED_METRICS, WATCHED_WITHOUT_RATE
from benchlake.models.metrics import COUNTER, METRICS, SIDE_METRICS
from benchlake.models.settings import Settings


def watch_columns(series: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """`watched` and `least_change` for each series. A later rule overrides an earlier one."""
    watched = _is_watched_by_default()
    least = pl.lit(settings.least_alert_percent, pl.Float32)
    for rule in settings.alerts:
        applies = pl.all_horizontal(True, *(_matches(series[key], pattern) for key, pattern in rule.match.items()))
        if rule.watch is not None:
            watched = pl.when(applies).then(rule.watch).otherwise(watched)
        if rule.least_percent is not None:
            least = pl.when(applies).then(pl.lit(rule.least_percent, pl.Float32)).otherwise(least)
    return series.select(watched=watched & pl.col("trending"), least_change=least)


def _is_watched_by_default() -> pl.Expr:
    metric = pl.col("metric")
    is_teams_own = ~metric.is_in(list(METRICS)) & ~metric.cast(pl.String).str.starts_with(COUNTER)
    is_main = is_teams_own | metric.is_in(WATCHED_METRICS)
    # A test that has no main metric is watched by what it does have.
    stands_in = metric.is_in(list(SIDE_METRICS)) & ~is_main.any().over("test_index")
    lacks_rate = ~metric.is_in(MAIN_RATES).any().over("test_index")
    return is_main | stands_in | ((metric == WATCHED_WITHOUT_RATE) & lacks_rate)


def _matches(column: pl.Series, pattern: str) -> pl.Expr:
    """Whether the column's value matches a shell pattern, in any letter case."""
    expression = re.compile(fnmatch.translate(pattern), re.IGNORECASE)
    return (
        pl.col(column.name)
        .is_in([value for value in column.drop_nulls().unique() if expression.match(value)])
        .fill_null(False)
    )
