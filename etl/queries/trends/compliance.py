"""CSIT's trend compliance: where each series' trend stands against last week and against its best."""

from datetime import datetime, timedelta

import polars as pl

from benchlake.etl.queries.trends.series import filter_unless_empty, trend_series
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.matching import result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.csit.limits import is_at_limit
from benchlake.models.dimension import NameLength
from benchlake.models.dimensions import named_in, stored_columns
from benchlake.models.selection import Selection

# The trend is compared with the one a week ago, and with the best of the three months up to then.
SHORT_TERM = timedelta(days=7)
LONG_TERM = timedelta(days=90)
_NAMES = (
    "stream",
    "testbed",
    "test_id",
    "test",
    *stored_columns(named_in(NameLength.USUAL)),
    "metric",
    "unit",
    "better",
)
_FIGURES = ("trend", "short_term_percent", "long_term_percent", "regressions", "progressions", "at_limit")


def compliance(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """One row for each watched series, or each of the metrics asked for; the worst long-term change first.

    Both terms count back from the newest selected result. The counts cover the long term, or the time from `since`.
    """
    times = snapshot.results["history_time"]
    end = pl.lit(times.filter(result_mask(snapshot, selection)).last(), times.dtype)
    series = trend_series(snapshot, selection)
    series = series if selection.values("metric") else filter_unless_empty(series, pl.col("watched"))
    is_higher = pl.col("better") == "higher"
    levels = _reference_levels(snapshot, series, end)
    counts = _change_counts(snapshot, selection.since or end - LONG_TERM, end)
    best = pl.when(is_higher).then("high").otherwise("low")
    gain = pl.col("long_term_percent") * pl.when(is_higher).then(1).otherwise(-1)
    return (
        series.join(levels, "series_index", maintain_order="left")
        .join(counts, "series_index", "left", maintain_order="left")
        .with_columns(
            pl.col("regressions", "progressions").fill_null(0),
            short_term_percent=_percent_from(pl.col("week_ago")),
            long_term_percent=_percent_from(best),
            at_limit=is_at_limit(pl.col("trend")),
        )
        .sort(gain, nulls_last=True, maintain_order=True)
        .select(*_NAMES, *_FIGURES)
    )


def _reference_levels(snapshot: Snapshot, series: pl.DataFrame, end: pl.Expr) -> pl.DataFrame:
    """For each series, its `trend` at `end` and a `week_ago`, and the `high` and `low` of the long term up to then."""
    is_selected = pl.col("series_index").is_in(series["series_index"].implode())
    level = pl.col("level")
    # A history that is shorter than a week is compared with its earliest trend.
    is_old = (pl.col("opens") <= end - SHORT_TERM) | pl.col("is_first")
    reaches_long_term = (pl.col("closes") > end - LONG_TERM).fill_null(True)
    old_level = pl.when(is_old, reaches_long_term).then(level)
    return (
        _levels(snapshot)
        .filter(is_selected, pl.col("opens") <= end)
        .group_by("series_index")
        .agg(trend=level.last(), week_ago=level.filter(is_old).last(), high=old_level.max(), low=old_level.min())
    )


def _change_counts(snapshot: Snapshot, start: datetime | pl.Expr, end: pl.Expr) -> pl.DataFrame:
    """For each series with confirmed changes in this period, its numbers of `regressions` and `progressions`."""
    times = snapshot.results["history_time"][snapshot.changes["result_index"]]
    return (
        snapshot.changes.select("series_index", "direction", "confirmed", time=times)
        .filter("confirmed", pl.col("time").is_between(start, end))
        .group_by("series_index")
        .agg((pl.col("direction") == name).sum().alias(f"{name}s") for name in ("regression", "progression"))
    )


@per_snapshot
def _levels(snapshot: Snapshot) -> pl.DataFrame:
    """Each level with the time at which it `opens`, and at which it `closes` because the series' next one opens."""
    opens = snapshot.results["history_time"].gather(snapshot.points.results_at(snapshot.levels["start"].to_numpy()))
    index = pl.col("series_index")
    return snapshot.levels.select(index, "level", opens=opens).with_columns(
        closes=pl.when(index == index.shift(-1)).then(pl.col("opens").shift(-1)),
        is_first=index.ne_missing(index.shift(1)),
    )


def _percent_from(reference: pl.Expr) -> pl.Expr:
    return pl.when(reference != 0).then((pl.col("trend") - reference) / reference.abs() * 100)
