"""Estimates of a row's noise from its trend, and from the other rows of its metric. Noise is relative to the level."""

import numpy as np
import polars as pl

from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.points import rows_of
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Floats, Positions
from benchlake.models.baselines import NO_BASELINES, Baselines, baselines_around
from benchlake.models.comparison import moderated_variance, ratio, shared_noise
from benchlake.models.detection.robust import RUNS_TO_CONFIRM
from benchlake.models.detection.stretches import Stretches, gather_ranges

NEWEST_RUNS = 60
"""Only so many of a trend's runs are used, so that its noise is that of the present."""
_FEWEST_RUNS = 8
"""The spread of a shorter trend is too uncertain to use."""
_SPREAD_QUANTILE = 0.85
"""The spread is this quantile of the distances from the level. It takes in a second band, but not lone dips."""
_DEVIATIONS_AT_QUANTILE = 1.44
"""That share of Gaussian values lies within so many deviations."""
_LARGEST_DISTANCE = 1.9
"""`Stretches.sorted` needs values below 2."""


def trends_of(snapshot: Snapshot, series: pl.Series) -> tuple[Positions, Positions]:
    """The places in `series` of those that have a trend, and the series of these trends."""
    trends = _longest_trends(snapshot)[series.to_numpy()]
    places = np.flatnonzero(trends >= 0)
    return places, trends[places]


def trend_baselines(snapshot: Snapshot, trends: Positions) -> Baselines:
    """The level and noise of each of these trends, measured around the levels that analysis found.

    `mdl` gives a stray value a level of its own. Here it counts as noise around the level before it.
    """
    if not len(trends):
        return NO_BASELINES
    is_level = (pl.col("count") >= RUNS_TO_CONFIRM) | pl.col("series_index").ne_missing(pl.col("series_index").shift())
    levels = snapshot.levels.select("start", "level", is_level=is_level).filter("is_level")
    return baselines_around(*_newest_runs(snapshot, trends, levels))


def trend_spread(snapshot: Snapshot, trends: Positions) -> Floats:
    """How widely the runs of each trend lie around its levels. NaN for a short one."""
    if snapshot.levels.is_empty():
        return np.full(len(trends), np.nan)
    known = _known_spreads(snapshot)
    if len(unknown := np.unique(trends[known[trends] < 0])):
        known[unknown] = _spreads(snapshot, unknown)
    return known[trends]


@per_snapshot
def _known_spreads(snapshot: Snapshot) -> Floats:
    """`trend_spread` for each series, or -1 until it is first asked for."""
    return np.full(len(snapshot.series), -1.0)


def _spreads(snapshot: Snapshot, trends: Positions) -> Floats:
    values, own, segments, levels = _newest_runs(snapshot, trends, snapshot.levels)
    level = segments.spread(levels)
    distances = np.nan_to_num(ratio(np.abs(values - level), np.abs(level)))
    ordered = own.sorted(np.minimum(distances, _LARGEST_DISTANCE))
    quantile_rank = (_SPREAD_QUANTILE * (own.sizes - 1)).round().astype(int)
    spread = ordered[own.starts + quantile_rank] / _DEVIATIONS_AT_QUANTILE
    return np.where(own.sizes >= _FEWEST_RUNS, spread, np.nan)


def moderated_deviations(variance: Floats, freedom: Floats, metrics: pl.Series) -> Floats:
    """Each row's deviation, drawn towards that of its metric's other rows as far as they are alike."""
    drawn = variance.copy()
    for rows in metrics.to_frame().with_row_index().group_by(metrics.name).agg("index")["index"]:
        own = rows.to_numpy()
        drawn[own], _ = moderated_variance(variance[own], freedom[own], shared_noise(variance[own], freedom[own]))
    return np.sqrt(drawn)


def _newest_runs(
    snapshot: Snapshot, series: Positions, levels: pl.DataFrame
) -> tuple[Floats, Stretches, Stretches, Floats]:
    """The values of each series' NEWEST_RUNS, their stretches by series and by level, and each stretch's level.

    `levels` are some rows of `snapshot.levels`. Each lasts until the next.
    """
    starts, ends = snapshot.points.bounds(series)
    starts = np.maximum(starts, ends - NEWEST_RUNS)
    own = Stretches.of(ends - starts)
    level_starts = levels["start"].to_numpy()
    first_levels = np.searchsorted(level_starts, starts, "right") - 1
    used, by_series = gather_ranges(first_levels, np.searchsorted(level_starts, ends))
    within_series = level_starts[used] - by_series.spread(starts)
    within_series[by_series.starts] = 0
    segments = Stretches(np.append(by_series.spread(own.starts) + within_series, own.offsets[-1]))
    return snapshot.points.values_at(rows_of(starts, own.sizes)), own, segments, levels["level"].to_numpy()[used]


@per_snapshot
def _longest_trends(snapshot: Snapshot) -> Positions:
    """For each series, itself if it is a trend; or else the longest trend of its test and metric, or -1."""
    test = snapshot.tests.select(pl.struct("testbed", "test_id").rank("dense")).to_series()
    key = ["test", "metric", "unit"]
    series = snapshot.series.select(
        "series_index", "trending", "count", "metric", "unit", test=test.gather(snapshot.series["test_index"])
    )
    longest = series.filter("trending").sort("count", "series_index").unique(key, keep="last")
    others = series.remove("trending").join(longest.select(*key, trend="series_index"), key, nulls_equal=True)
    trends = np.where(series["trending"].to_numpy(), np.arange(len(series)), -1)
    trends[others["series_index"].to_numpy()] = others["trend"].to_numpy()
    return trends
