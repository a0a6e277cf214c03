"""Which series can raise an alert, and from what size of change."""

import fnmatch
import re

import polars as pl

from benchlake.models.metrics import COUNTER, METRICS, SIDE_METRICS
from benchlake.models.settings import Settings

_RATES = ("mrr", "ndr", "pdr", "soak", "hoststack_rate")
_WATCHED = (*_RATES, "latency_forward_50_avg", "latency_reverse_50_avg")
_WITHOUT_A_RATE = "hoststack_bandwidth"


def watch_columns(series: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """`watched` and `least_change` for each series. A later rule overrides an earlier one."""
    metric = pl.col("metric")
    has_rate = metric.is_in(_RATES).any().over("test_index")
    is_main = ~metric.is_in(list(METRICS)) & ~metric.cast(pl.String).str.starts_with(COUNTER)
    stands_in = metric.is_in(list(SIDE_METRICS)) & ~(is_main | metric.is_in(_WATCHED)).any().over("test_index")
    watched = metric.is_in(_WATCHED) | is_main | stands_in | ((metric == _WITHOUT_A_RATE) & ~has_rate)
    least = pl.lit(settings.least_alert_percent, pl.Float32)
    for rule in settings.alerts:
        applies = pl.all_horizontal(True, *(_matches(series[key], pattern) for key, pattern in rule.match.items()))
        if rule.watch is not None:
            watched = pl.when(applies).then(rule.watch).otherwise(watched)
        if rule.least_percent is not None:
            least = pl.when(applies).then(pl.lit(rule.least_percent, pl.Float32)).otherwise(least)
    return series.select(watched=watched & pl.col("trending"), least_change=least)


def _matches(column: pl.Series, pattern: str) -> pl.Expr:
    expression = re.compile(fnmatch.translate(pattern), re.IGNORECASE)
    return (
        pl.col(column.name)
        .is_in([value for value in column.drop_nulls().unique() if expression.match(value)])
        .fill_null(False)
    )
