"""Grouping, step 1: the windows of a snapshot's changes, on one axis of time for all jobs and testbeds."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.analysis.alerts.watchlist import Watchlist
from benchlake.models.alerts.windows import Windows
from benchlake.models.arrays import Floats, Positions
from benchlake.models.csit.alerts import SOFTWARE

# An outlier beside a step can misplace it by this many runs.
RUNS_OF_SLACK = 2
# A version that has been in use for longer than a week says nothing about when a change came.
FRESH_VERSION_SECONDS = 7 * 86400
VERSION = pl.coalesce("dut_version", "commit")


class Timeline:
    """Places changes in time. Where the version changed, a run stands at the time when its version first ran anywhere.

    A testbed that is a day behind the others then still puts a change between the same two versions.
    """

    def __init__(self, watchlist: Watchlist) -> None:
        self._snapshot = watchlist.snapshot
        self._run_seconds = watchlist.run_seconds

    def likeliest(self, changes: pl.DataFrame) -> Windows:
        """From the last good run to the first bad one."""
        position = changes["point_index"].to_numpy()
        return self._between(changes, position - 1, position)

    def plausible(self, changes: pl.DataFrame, slack: int = 0) -> Windows:
        """Wide enough for every run that could be the first bad one, and `slack` more runs on each side."""
        first = changes["earliest"].to_numpy() - 1 - slack
        last = changes["latest"].to_numpy() + slack
        # Each end has the margin of its own two runs. That of the whole would cut off a burst of commits.
        opens = self._between(changes, first, first + 1).opens
        closes = self._between(changes, last - 1, last).closes
        inner = self.likeliest(changes)
        return Windows(np.minimum(opens, inner.opens), np.maximum(closes, inner.closes))

    def nearby(self, changes: pl.DataFrame) -> Windows:
        """`plausible` with slack, and open until the bad run itself: a fault of the lab comes whatever the version."""
        opens, closes = self.plausible(changes, RUNS_OF_SLACK)
        return Windows(opens, np.maximum(closes, self._run_seconds[changes["result_index"].to_numpy()]))

    def results_at(self, changes: pl.DataFrame, positions: Positions) -> NDArray[np.uint32]:
        """The results at these point indexes, or at the nearer end of each change's series."""
        starts, ends = self._snapshot.points.bounds(changes["series_index"].to_numpy())
        return self._snapshot.points.results_at(np.clip(positions, starts, ends - 1))

    def _between(self, changes: pl.DataFrame, first: Positions, last: Positions) -> Windows:
        good = self.results_at(changes, first)
        bad = self.results_at(changes, last)
        ran = self._run_seconds
        debut = self.debuts
        is_by_version = debut[good] < debut[bad]
        opens = np.where(is_by_version, debut[good], np.minimum(ran[good], ran[bad]))
        closes = np.where(is_by_version, debut[bad], ran[bad])
        return Windows.between(opens, closes)

    @cached_property
    def debuts(self) -> Floats:
        """For each result, when its version first ran; or its own time, if the version is old or unknown."""
        results = self._snapshot.results.select("stream", SOFTWARE, version=VERSION, ran=self._run_seconds)
        debut = pl.col("ran").min().over("stream", SOFTWARE, "version")
        is_fresh = pl.col("version").is_not_null() & (pl.col("ran") - debut < FRESH_VERSION_SECONDS)
        return results.select(pl.when(is_fresh).then(debut).otherwise("ran")).to_series().to_numpy()
