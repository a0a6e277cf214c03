"""The windows of a snapshot's changes, on one axis for all jobs and testbeds."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.analysis.alerts.watchlist import Watchlist
from benchlake.models.alerts.windows import trimmed
from benchlake.models.arrays import Floats

RUNS_OF_SLACK = 2
VERSION = pl.coalesce("dut_version", "commit")


class Windows:
    """Where the version changed, a run stands at the time when its version first ran anywhere.

    A testbed that is a day behind the others then still puts a change between the same two versions.
    """

    def __init__(self, watchlist: Watchlist) -> None:
        self._snapshot = watchlist.snapshot
        self._run_seconds = watchlist.run_seconds

    def likeliest(self, changes: pl.DataFrame) -> tuple[Floats, Floats]:
        position = changes["point_index"].to_numpy()
        return self._between(changes, position - 1, position)

    def plausible(self, changes: pl.DataFrame, slack: int = 0) -> tuple[Floats, Floats]:
        first = changes["earliest"].to_numpy() - 1 - slack
        last = changes["latest"].to_numpy() + slack
        (opens, closes) = self._between(changes, first, last)
        (inner_opens, inner_closes) = self.likeliest(changes)
        return np.minimum(opens, inner_opens), np.maximum(closes, inner_closes)

    def nearby(self, changes: pl.DataFrame) -> tuple[Floats, Floats]:
        """Also as late as the runs themselves: a fault of the lab comes at a time, whatever the version."""
        opens, closes = self.plausible(changes, RUNS_OF_SLACK)
        return opens, np.maximum(closes, self._run_seconds[changes["result_index"].to_numpy()])

    def results_at(self, changes: pl.DataFrame, positions: NDArray[np.int64]) -> NDArray[np.uint32]:
        """The results at these rows of `points`, or at the nearer end of each change's series."""
        series = changes["series_index"].to_numpy()
        starts, ends = self._snapshot.points.bounds(series)
        return self._snapshot.points.results_at(np.clip(positions, starts, ends - 1))

    def _between(
        self, changes: pl.DataFrame, first: NDArray[np.int64], last: NDArray[np.int64]
    ) -> tuple[Floats, Floats]:
        good = self.results_at(changes, first)
        bad = self.results_at(changes, last)
        ran = self._run_seconds
        debut = self.debuts
        is_by_version = debut[good] < debut[bad]
        opens = np.where(is_by_version, debut[good], np.minimum(ran[good], ran[bad]))
        return trimmed(opens, np.where(is_by_version, debut[bad], ran[bad]))

    @cached_property
    def debuts(self) -> Floats:
        """For each result, when its version first ran."""
        results = self._snapshot.results.select("stream", "dut", version=VERSION, ran=self._run_seconds)
        debut = pl.col("ran").min().over("stream", "dut", "version")
        # A version that has been in use for long says nothing about when a change came.
        is_fresh = pl.col("version").is_not_null() & (pl.col("ran") - debut < 7 * 86400)
        return results.select(pl.when(is_fresh).then(debut).otherwise("ran")).to_series().to_numpy()
