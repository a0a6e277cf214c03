"""Which window a change belongs to, where several windows see it.

Two windows judge from different runs, so near their seam they may place a change differently, or only one may find it.
So the earlier one decides first, and hands over what it took. The later one also looks a little before the seam, and
leaves out what it was handed.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.snapshot.analyses import SEAM_RUNS, anchors, series_keys_of
from benchlake.etl.snapshot.schemas import SERIES_KEY
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask, Positions

RUNS_TO_BE_SURE = 6
"""A window with fewer runs of a series after a step may have missed it, so the next one looks there again."""
# What lies this many runs before a window's first era or less is still handed over. It covers all that is looked at.
_RUNS_HANDED_OVER = RUNS_TO_BE_SURE + 2 * SEAM_RUNS
OVERHANG = timedelta(weeks=2)
"""A weekly test shows a change days after the daily ones, so an alert may have changes this long past its seam."""


class Seam(NamedTuple):
    """Where a window takes over from the one before."""

    since: datetime
    """The start of this window."""
    time: datetime
    seen_until: datetime
    """The end of the earlier window."""
    taken: pl.DataFrame
    """The earlier windows' last changes: SERIES_KEY, direction, and `earliest` and `latest` from the seam."""


class Ownership:
    """Tells which of a window's changes, and which groups of them, are its own."""

    def __init__(self, snapshot: Snapshot, start: Seam | None = None, end: datetime | None = None) -> None:
        """The first window has no `start`, and the last no `end`."""
        self._snapshot = snapshot
        changes = snapshot.changes
        self._points = changes["point_index"].to_numpy()
        self._series = changes["series_index"].to_numpy()
        self._latest = changes["latest"].to_numpy()
        # A step that is placed only roughly may belong with the sharp ones near its earliest place.
        places = np.where(changes["drift"].to_numpy(), self._latest, changes["earliest"].to_numpy())
        self._times = snapshot.results["history_time"].gather(snapshot.points.results_at(places))
        none = np.zeros(len(changes), bool)
        self._taken = None
        self.is_considered = ~none
        """For each change, whether this window has a say in it."""
        self._is_taken = none
        self._is_past_seam = none
        """Whether it lies too late for the earlier window to have had a say."""
        self._is_left = none
        """Whether it is left to the next window, unless most of its group are not."""
        self._is_orphan = none.copy()
        if start:
            seams = anchors(snapshot, start.time)
            self._taken = self._located(start.taken, seams)
            self._is_taken = self._matches(self._taken)
            self._is_past_seam = self._is_from(start.time + OVERHANG)
            self.is_considered = (
                self._is_near(seams, SEAM_RUNS)
                | self._is_near(anchors(snapshot, start.seen_until), RUNS_TO_BE_SURE)
                # Two windows may see a drift's end weeks apart.
                | (changes["drift"].to_numpy() & self._is_from(start.since))
            )
        self._ends = None if end is None else anchors(snapshot, end)
        if end is not None and self._ends is not None:
            # A change after a pause, or a drift that goes on, must not join an earlier step and be taken with it.
            self.is_considered &= ~self._is_from(end + OVERHANG)
            self._is_left = (self._latest > self._ends[self._series]) | ~changes["confirmed"].to_numpy()
        self._is_kept = self.is_considered & ~self._is_taken & ~self._is_left

    def own_members(self, members: pl.DataFrame, *, is_confirmed: bool) -> pl.DataFrame:
        """Those changes of a group that make an alert of this window. They follow the most of them, so may be none."""
        rows = np.searchsorted(self._points, members["point_index"].to_numpy())
        is_new = ~self._is_taken[rows]
        if is_new.mean() <= 0.5:
            self._is_orphan[rows] = self._is_kept[rows] & self._is_past_seam[rows]
            return members.clear()
        if self._ends is not None and (self._is_left[rows].mean() > 0.5 or not is_confirmed):
            self._is_kept[rows] &= ~self._is_near(self._ends, SEAM_RUNS)[rows]
            self._is_orphan[rows] = self._is_kept[rows]
            return members.clear()
        self._is_kept[rows] = is_new
        return members if is_new.all() else members.filter(is_new)

    def orphans(self, changes: pl.DataFrame) -> pl.DataFrame:
        """Those of these changes that are clearly this window's, but were in a group of another window."""
        return changes.filter(self._is_orphan[np.searchsorted(self._points, changes["point_index"].to_numpy())])

    def own_changes(self, changes: pl.DataFrame) -> pl.DataFrame:
        """This window's rows of `snapshot.changes`. Call it after `own_members` of every group."""
        return changes.filter(self._is_kept)

    def handover(self, since: datetime) -> pl.DataFrame:
        """`Seam.taken` for the next window, which starts at `since`."""
        assert self._ends is not None
        taken = self.own_changes(self._snapshot.changes).select("series_index", "direction", "earliest", "latest")
        if self._taken is not None:
            taken = pl.concat([self._taken, taken])
        firsts = anchors(self._snapshot, since)[taken["series_index"].to_numpy()]
        near = taken.filter(taken["latest"].to_numpy() >= firsts - _RUNS_HANDED_OVER).sort("series_index", "latest")
        near = near.with_columns(pl.col("earliest", "latest") - pl.Series(self._ends[near["series_index"].to_numpy()]))
        return series_keys_of(self._snapshot)[near["series_index"]].hstack(near.drop("series_index"))

    def _is_from(self, time: datetime) -> Mask:
        """For each change, whether it surely lies at this time or later. A drift lies where it ends."""
        return (self._times >= time).to_numpy()

    def _is_near(self, places: Positions, runs: int) -> Mask:
        """For each change, whether its series goes on past its place, and it lies after that or so many runs before."""
        goes_on = places < self._snapshot.points.bounds()[1]
        is_near: Mask = goes_on[self._series] & (self._latest + runs >= places[self._series])
        return is_near

    def _located(self, taken: pl.DataFrame, seams: Positions) -> pl.DataFrame:
        """`Seam.taken` with this window's row numbers."""
        series = series_keys_of(self._snapshot).with_row_index("series_index").with_columns(seam=seams)
        return taken.join(series, SERIES_KEY, nulls_equal=True).select(
            "series_index", "direction", pl.col("earliest", "latest") + pl.col("seam")
        )

    def _matches(self, taken: pl.DataFrame) -> Mask:
        """For each change, whether it is one of these. A drift is, if one of these reaches its second half."""
        pairs = self._snapshot.changes.with_row_index("row").join(taken, ["series_index", "direction"], suffix="_taken")
        reach = pl.when("drift").then((pl.col("earliest") + pl.col("latest")) // 2).otherwise("earliest")
        same = pairs.filter(
            pl.col("latest") + SEAM_RUNS > pl.col("earliest_taken"), reach - SEAM_RUNS < pl.col("latest_taken")
        )
        is_taken = np.zeros(len(self._points), bool)
        is_taken[same["row"].to_numpy()] = True
        return is_taken
