"""What the other watched tests did at the time of some changes, read from their values."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.analysis.alerts.watchlist import Watchlist
from benchlake.etl.snapshot.points import offsets_of
from benchlake.models.arrays import Mask
from benchlake.models.csit.limits import is_at_limit
from benchlake.models.metrics import describe

RUNS_EACH_SIDE = 5
_TIME_BITS = 40


class Testimony(NamedTuple):
    """A flag for each test. One that did not run on both sides, is too noisy or is at its NIC's limit has neither."""

    steady: Mask
    followed: Mask


class Bystanders:
    def __init__(self, watchlist: Watchlist) -> None:
        self._snapshot = watchlist.snapshot
        self._series = watchlist.series
        self._run_seconds = watchlist.run_seconds

    def at(self, changes: pl.DataFrame, start: float, end: float) -> Testimony:
        """Among the tests with a like metric, from before `start` to after `end`."""
        percent = changes["change_percent"].median()
        size = percent / 100 if isinstance(percent, float) else 1
        keys, sums, noise = self._history
        base = np.arange(len(self._series), dtype=np.int64) << _TIME_BITS
        since, until = self._lifetime(changes)
        low, last, first, high = (np.searchsorted(keys, base + int(at), "right") for at in (since, start, end, until))
        low = np.clip(low, last - RUNS_EACH_SIDE, last)
        high = np.clip(high, first, first + RUNS_EACH_SIDE)
        with np.errstate(divide="ignore", invalid="ignore"):
            before = (sums[last] - sums[low]) / (last - low)
            after = (sums[high] - sums[first]) / (high - first)
            reach = np.abs(before) * size
            is_clear = noise * np.sqrt(1 / (last - low) + 1 / (high - first)) < np.abs(reach) / 2.5
            progress = (after - before) / reach
        own = changes["series_index"].to_numpy()
        is_clear &= self._family[self._series["series_index"].to_numpy()] == np.bincount(self._family[own]).argmax()
        is_clear &= (self._series["stream"] == self._snapshot.series["stream"][int(own[0])]).to_numpy()
        is_clear &= ~self._is_at_limit
        return Testimony(self._tests(is_clear & (np.abs(progress) < 0.5)), self._tests(is_clear & (progress >= 0.5)))

    def _lifetime(self, changes: pl.DataFrame) -> tuple[float, float]:
        """When the old level began and the new one ended: a weekly test that missed a short fault says nothing."""
        starts = self._snapshot.levels["start"].to_numpy()
        ends = starts + self._snapshot.levels["count"].to_numpy()
        series = changes["series_index"].to_numpy()
        began = starts[np.searchsorted(starts, changes["earliest"].to_numpy() - 1, "right") - 1]
        ended = ends[np.searchsorted(starts, changes["latest"].to_numpy(), "right") - 1]
        points = self._snapshot.points
        series_starts, series_ends = points.bounds(series)

        def just_before(rows: NDArray[np.int64], is_open: Mask, otherwise: int) -> float:
            sides = self._run_seconds[points.results_at(np.clip([rows - 1, rows], 0, len(points) - 1))]
            return float(np.quantile(np.where(is_open, otherwise, sides.mean(axis=0)), 0.5, method="nearest"))

        return (
            just_before(began, began == series_starts, 0),
            just_before(ended, ended == series_ends, 2**_TIME_BITS - 1),
        )

    def _tests(self, series: Mask) -> Mask:
        flags = np.zeros(len(self._snapshot.tests), bool)
        flags[self._series["test_index"].to_numpy()[series]] = True
        return flags

    @cached_property
    def _is_at_limit(self) -> Mask:
        newest = self._snapshot.points.values_at((self._series["start"] + self._series["count"] - 1).to_numpy())
        return self._series.select(is_at_limit(pl.lit(newest))).to_series().to_numpy()

    @cached_property
    def _family(self) -> NDArray[np.intp]:
        """Latency says nothing of whether a rate moved, nor the other way round."""
        metrics = self._snapshot.series["metric"]
        latencies = [name for name in metrics.unique() if describe(name).family == "latency"]
        return metrics.is_in(latencies).to_numpy().astype(np.intp)

    @cached_property
    def _history(self) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]:
        counts = self._series["count"].to_numpy()
        points = self._snapshot.points.of_spans(self._series)
        offsets = offsets_of(counts)
        seconds = self._run_seconds[points["result_index"].to_numpy()].astype(np.int64)
        keys = np.maximum.accumulate(np.repeat(np.arange(len(counts), dtype=np.int64) << _TIME_BITS, counts) + seconds)
        # Each series is scaled to its own size, so that one running sum serves packets and microseconds alike.
        values = points["value"].to_numpy()
        scale = np.maximum.reduceat(np.abs(values), offsets[:-1]) + np.finfo(float).tiny
        spread = (pl.col("stdev") * pl.col("count")).sum() / pl.col("count").sum()
        noise = self._series.select("series_index").join(
            self._snapshot.levels.group_by("series_index").agg(spread), "series_index", "left", maintain_order="left"
        )
        sums = np.concatenate(([0], np.cumsum(values / np.repeat(scale, counts))))
        return keys, sums, noise["stdev"].to_numpy() / scale
