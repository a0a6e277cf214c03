"""Which series can raise an alert, and from what size of change."""

import fnmatch
import re

import polars as pl

from benchlake.models import parameters
from benchlake.models.alerts.counts import IS_COUNTER, IS_KNOWN_COUNT
from benchlake.models.arrays import Mask
from benchlake.models.csit.metrics import MAIN_RATES, WATCHED_METRICS, WATCHED_WITHOUT_RATE
from benchlake.models.dimensions import BY_KEY, is_parameter_key
from benchlake.models.metrics import METRICS, SIDE_METRICS
from benchlake.models.parameterised import match_key
from benchlake.models.settings import Settings


def watch_columns(series: pl.DataFrame, settings: Settings, is_exact: Mask | None = None) -> pl.DataFrame:
    """The columns `watched` and `least_change` for these series. A later rule overrides an earlier one.

    `is_exact` flags the series whose values are known to repeat from run to run.
    """
    watched = is_main_metric()
    if is_exact is not None:
        watched |= IS_COUNTER & pl.lit(pl.Series(is_exact))
    least = pl.lit(settings.least_alert_percent, pl.Float32)
    for rule in settings.alerts:
        applies = pl.all_horizontal(True, *(_matches(series, key, pattern) for key, pattern in rule.patterns))
        if rule.watch is not None:
            watched = pl.when(applies).then(rule.watch).otherwise(watched)
        if rule.least_percent is not None:
            least = pl.when(applies).then(pl.lit(rule.least_percent, pl.Float32)).otherwise(least)
    return series.select(watched=watched & pl.col("trending"), least_change=least)


def is_main_metric() -> pl.Expr:
    """True for a test's main metrics and known counts, and for those that take their place in a test that has none."""
    metric = pl.col("metric")
    is_teams_own = ~metric.is_in(list(METRICS)) & ~IS_COUNTER
    is_main = is_teams_own | metric.is_in(WATCHED_METRICS)
    replaces_main = metric.is_in(list(SIDE_METRICS)) & ~is_main.any().over("test_index")
    lacks_rate = ~metric.is_in(MAIN_RATES).any().over("test_index")
    return is_main | IS_KNOWN_COUNT | replaces_main | ((metric == WATCHED_WITHOUT_RATE) & lacks_rate)


def _matches(series: pl.DataFrame, key: str, pattern: str) -> pl.Expr:
    """Whether a series' value for one of a rule's keys matches a shell pattern, in any letter case."""
    expression = re.compile(fnmatch.translate(pattern), re.IGNORECASE)
    column = _column_of(key)
    distinct = series[column].drop_nulls().unique()
    matching = [stored for stored in distinct if any(map(expression.match, _spellings(key, stored)))]
    return pl.col(column).is_in(matching).fill_null(False)


def _column_of(key: str) -> str:
    if is_parameter_key(key):
        return "parameters"
    return BY_KEY[key].column if key in BY_KEY else key


def _spellings(key: str, stored: str) -> list[str]:
    """The spellings of the key's value in one cell of its column. There are none if the test has no such value."""
    if is_parameter_key(key):
        wanted = key.lower().removeprefix(parameters.PREFIX)
        values = [value for name, value in parameters.decode(stored).items() if name.lower() == wanted]
        # As in a filter, 8 also finds the 8.0 that some tools write.
        return [*values, *map(match_key, values)]
    if key in BY_KEY and (read := BY_KEY[key].read):
        return [value] if (value := read(stored)) else []
    return [stored]
