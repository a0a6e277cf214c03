"""What the other watched tests did at the time of some changes, read from their values."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.analysis.alerts.watchlist import Watchlist
from benchlake.etl.snapshot.points import offsets_of
from benchlake.models.alerts.controls import FOLLOWED, STANDARD_ERRORS, kinds_of
from benchlake.models.arrays import Floats, Integers, Mask, Positions
from benchlake.models.csit.limits import is_at_limit

# Enough runs to average noise out, and few enough to seldom reach a series' next change.
RUNS_EACH_SIDE = 5
# A key has the series' number above these bits and the second below them, so one search serves all series.
_TIME_BITS = 40
_END_OF_TIME = 2**_TIME_BITS - 1


class Reactions(NamedTuple):
    """A flag for each test. One that did not run on both sides, is too noisy or is at its NIC's limit has no say."""

    steady: Mask
    followed: Mask
    opposed: Mask
    """It moved the other way."""
    ran: Mask
    """Its history spans the time, whether or not it has a say."""


class _RunningSums(NamedTuple):
    """All watched series end to end, each scaled to its own size so that one running sum serves them all."""

    keys: Integers
    sums: Floats
    """The sum of the values before each point."""
    noise: Floats
    """Of each series."""
    bounds: Positions
    """Where each series starts, and where the last one ends."""


class ControlSeries:
    """Tells which tests held steady and which followed a change, whether or not a change was detected in them."""

    def __init__(self, watchlist: Watchlist) -> None:
        self._snapshot = watchlist.snapshot
        self._series = watchlist.series
        self._run_seconds = watchlist.run_seconds
        self._indexes = self._series["series_index"].to_numpy()
        self._tests_of_series = self._snapshot.series["test_index"].to_numpy()
        self._streams = watchlist.streams.codes[self._tests_of_series]
        self._gain_signs = np.where((self._snapshot.series["better"] == "higher").to_numpy(), 1, -1)

    def reactions(self, changes: pl.DataFrame, start: float, end: float) -> Reactions:
        """Compare the runs before `start` with those after `end`, in the series that are like these changes'."""
        own = changes["series_index"].to_numpy()
        kind = np.bincount(self._kinds[own]).argmax()
        gains = changes["change_percent"].to_numpy() * self._gain_signs[own] / 100
        gains = gains[(self._kinds[own] == kind) & ~np.isnan(gains)]
        # Where the changes went both ways, the commoner way counts. Without a percentage, the level doubled.
        gain = np.copysign(np.median(np.abs(gains)), np.sign(gains).sum()) if len(gains) else self._gain_signs[own[0]]
        # A series that is better higher follows one that is better lower by moving the other way.
        size = gain * self._gain_signs[self._indexes]
        since, until = self._lifetime(changes)
        before_end = self._points_after(start)
        before_start = np.clip(self._points_after(since), before_end - RUNS_EACH_SIDE, before_end)
        after_start = self._points_after(end)
        after_end = np.clip(self._points_after(until), after_start, after_start + RUNS_EACH_SIDE)
        runs_before = before_end - before_start
        runs_after = after_end - after_start
        sums = self._history.sums
        with np.errstate(divide="ignore", invalid="ignore"):  # a side without runs gives NaN, which is never clear
            before = (sums[before_end] - sums[before_start]) / runs_before
            after = (sums[after_end] - sums[after_start]) / runs_after
            full_change = np.abs(before) * size
            error = self._history.noise * np.sqrt(1 / runs_before + 1 / runs_after)
            is_clear = error < np.abs(full_change) / STANDARD_ERRORS
            progress = (after - before) / full_change
        is_in_stream = np.isin(self._streams[self._indexes], self._streams[own])
        is_comparable = is_in_stream & (self._kinds[self._indexes] == kind) & ~self._is_at_limit
        is_clear &= is_comparable
        bounds = self._history.bounds
        return Reactions(
            steady=self._tests(is_clear & (np.abs(progress) < FOLLOWED)),
            followed=self._tests(is_clear & (progress >= FOLLOWED)),
            opposed=self._tests(is_clear & (progress <= -FOLLOWED)),
            ran=self._tests(is_comparable & (after_start > bounds[:-1]) & (before_end < bounds[1:])),
        )

    def _points_after(self, second: float) -> Positions:
        """For each watched series, the place in the history of its first point after this time."""
        series_keys = np.arange(len(self._series), dtype=np.int64) << _TIME_BITS
        return np.searchsorted(self._history.keys, series_keys + int(second), "right")

    def _lifetime(self, changes: pl.DataFrame) -> tuple[float, float]:
        """When the old level began and the new one ended: a weekly test that missed a short fault says nothing."""
        starts, ends = self._level_bounds
        began = starts[np.searchsorted(starts, changes["earliest"].to_numpy() - 1, "right") - 1]
        ended = ends[np.searchsorted(starts, changes["latest"].to_numpy(), "right") - 1]
        series_starts, series_ends = self._snapshot.points.bounds(changes["series_index"].to_numpy())
        since = np.where(began == series_starts, 0, self._time_just_before(began))
        until = np.where(ended == series_ends, _END_OF_TIME, self._time_just_before(ended))
        return float(np.quantile(since, 0.5, method="nearest")), float(np.quantile(until, 0.5, method="nearest"))

    def _time_just_before(self, indexes: Positions) -> Floats:
        """Halfway between each of these points and the one before it."""
        points = self._snapshot.points
        pairs = np.clip([indexes - 1, indexes], 0, len(points) - 1)
        halfway: Floats = self._run_seconds[points.results_at(pairs)].mean(axis=0)
        return halfway

    def _tests(self, series: Mask) -> Mask:
        flags = np.zeros(len(self._snapshot.tests), bool)
        flags[self._tests_of_series[self._indexes[series]]] = True
        return flags

    @cached_property
    def _level_bounds(self) -> tuple[Positions, Positions]:
        starts = self._snapshot.levels["start"].to_numpy()
        return starts, starts + self._snapshot.levels["count"].to_numpy()

    @cached_property
    def _is_at_limit(self) -> Mask:
        _, ends = self._snapshot.points.bounds(self._series["series_index"].to_numpy())
        newest = pl.Series(self._snapshot.points.values_at(ends - 1))
        return self._series.select(is_at_limit(pl.lit(newest))).to_series().to_numpy()

    @cached_property
    def _kinds(self) -> Positions:
        """For each series of the snapshot, its MetricKind."""
        return kinds_of(self._snapshot.series["metric"])

    @cached_property
    def _history(self) -> _RunningSums:
        counts = self._series["count"].to_numpy()
        points = self._snapshot.points.of_spans(self._series)
        seconds = self._run_seconds[points["result_index"].to_numpy()].astype(np.int64)
        series_keys = np.repeat(np.arange(len(counts), dtype=np.int64) << _TIME_BITS, counts)
        keys = np.maximum.accumulate(series_keys + seconds)  # runs that overlap in time must not unsort them
        values = points["value"].to_numpy()
        scale = np.maximum.reduceat(np.abs(values), offsets_of(counts)[:-1]) + np.finfo(float).tiny
        sums = np.concatenate(([0], np.cumsum(values / np.repeat(scale, counts))))
        mean_stdev = (pl.col("stdev") * pl.col("count")).sum() / pl.col("count").sum()
        stdevs = self._snapshot.levels.group_by("series_index").agg(mean_stdev)
        noise = self._series.select("series_index").join(stdevs, "series_index", "left", maintain_order="left")
        return _RunningSums(keys, sums, noise["stdev"].to_numpy() / scale, offsets_of(counts))
