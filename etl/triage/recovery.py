"""What the data say of a regression since: whether it has recovered, and whether a fix for it has failed."""

from datetime import datetime
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.records import Triage
from benchlake.etl.triage.regressed_series import WINDOW_RUNS, regressed_series, window_of
from benchlake.models.arrays import Mask
from benchlake.models.detection.judging import CHANGE_PERCENT
from benchlake.models.recovery import RELAPSED, share_left
from benchlake.models.rows import Row

RUNS_TO_REFUTE = 5
"""Bad runs that must start after a fix was marked before it has failed. The fix may take a run or two to land."""
LATE_RUNS_TO_REFUTE = 10
"""Or this many that reach the lake after the mark, whenever they started. A few may just have been on their way."""
MOST_LEFT_IF_PARTLY = 0.8
"""A regression has partly recovered with at most this share left. Real levels wander by less."""
LEAST_BACK_IF_PARTLY = 0.1
"""Or with this share of its series back. In a wide alert, the odd one is by chance."""
STRAGGLERS = ((0.9, 1 / 3), (0.99, 2 / 3))
"""With this share of an alert's series back, another may keep this share of its change. Among hundreds of series,
noise has put the old level of some too high or too low."""

RecoveryState = Literal["recovered", "partly", "offset", "stopped"]


class Recovery(NamedTuple):
    """Where a regression's series stand. The fields are described in `TriagedAlert`."""

    recovery: RecoveryState | None = None
    recovered: datetime | None = None
    series_left: int | None = None
    left_percent: float | None = None


class Recoveries:
    """Follows the series of some alerts."""

    def __init__(self, snapshot: Snapshot, labels: pl.DataFrame) -> None:
        """`labels` gives the `alert` of each `point_index`."""
        self._snapshot = snapshot
        self._labels = labels

    def of(self, alert_id: str) -> Recovery:
        """The alert's recovery. One that is no confirmed regression has None in every field."""
        return self._by_id.get(alert_id, Recovery())

    def by_change(self, alert_id: str) -> pl.DataFrame:
        """`point_index`, `has_stopped` and `left_percent` of its regressions. That is 0 where a series is back."""
        has_stopped = pl.col("has_stopped") & pl.col("back_at").is_null()
        left = pl.when(pl.col("is_bad") | has_stopped).then("left_percent").otherwise(0)
        return self._rows.filter(alert=alert_id).select("point_index", has_stopped, left_percent=left)

    def has_fix_failed(self, alert_id: str, mark: Triage) -> bool:
        """True if enough runs since the alert was marked fixed show that one of its series is still bad."""
        rows = self._rows.filter("is_bad", alert=alert_id)
        return bool(_refute_fix(self._snapshot, rows, mark).any())

    @cached_property
    def _rows(self) -> pl.DataFrame:
        return _followed_series(self._snapshot, self._labels)

    @cached_property
    def _by_id(self) -> dict[str, Recovery]:
        return _recoveries(self._snapshot, self._rows)


def _recoveries(snapshot: Snapshot, rows: pl.DataFrame) -> dict[str, Recovery]:
    is_back = pl.col("back_at").is_not_null()
    is_running = is_back | ~pl.col("has_stopped")
    summaries = rows.group_by("alert").agg(
        changes=pl.len(),
        back=is_back.sum(),
        offset=pl.col("is_offset").sum(),
        series_left=pl.col("series_index").filter("is_bad").n_unique(),
        share=pl.col("share").filter(is_running).mean(),
        left_percent=pl.col("left_percent").filter("is_bad", "is_like_most").median(),
        back_result=pl.col("back_result").max(),
    )
    return {row["alert"]: _recovery(snapshot, row) for row in summaries.iter_rows(named=True)}


def _followed_series(snapshot: Snapshot, labels: pl.DataFrame) -> pl.DataFrame:
    """The rows of `regressed_series` with their `alert`, what is left of each change, and whether it `is_bad` still."""
    rows = regressed_series(snapshot).join(labels.select("point_index", "alert"), "point_index", maintain_order="left")
    is_back = pl.col("back_at").is_not_null()
    share = pl.Series(share_left(*(rows[name].to_numpy() for name in ("level", "before", "after")))).clip(0, 1)
    back_result = pl.Series(snapshot.points.results_at(rows["back_at"].fill_null(0).to_numpy()))
    rows = rows.with_columns(
        share=pl.when(is_back).then(0).otherwise(share), back_result=pl.when(is_back).then(back_result)
    )
    left = rows.with_columns(after=pl.col("before") + pl.col("share") * (pl.col("after") - pl.col("before")))
    rows = rows.with_columns(
        left_percent=left.select(CHANGE_PERCENT).to_series(),
        is_bad=~is_back & ~pl.col("has_stopped") & ~pl.Series(_may_have_followed(snapshot, rows)),
    )
    # A rate that fell and a time that rose have no common median.
    has_risen = pl.col("after") > pl.col("before")
    return rows.with_columns(is_like_most=has_risen == (has_risen.filter("is_bad").mean() >= 0.5).over("alert"))


def _refute_fix(snapshot: Snapshot, rows: pl.DataFrame, mark: Triage) -> Mask:
    """Which of these series have had enough runs since a fix was marked, and are bad in them."""
    ends = rows["end"].to_numpy()
    # Older runs that a backfill brings stand before the newest of that time, so they never count.
    first_later_result = int(snapshot.results["history_time"].search_sorted(mark.newest or mark.time, "right"))
    earliest = np.maximum(rows["settled"].to_numpy(), ends - WINDOW_RUNS)
    starts = snapshot.points.first_from(earliest, ends, first_later_result)
    since = window_of(snapshot, rows, starts, ends)
    deciding_run = snapshot.points.results_at(np.maximum(ends - RUNS_TO_REFUTE, 0))
    started_after_mark = (snapshot.results["start_time"].gather(deciding_run) > mark.time).to_numpy()
    improving = snapshot.changes.filter(~pl.col("confirmed"), direction="progression")["series_index"]
    is_improving = rows["series_index"].is_in(improving.implode()).to_numpy()
    has_enough_runs = since.runs >= np.where(started_after_mark, RUNS_TO_REFUTE, LATE_RUNS_TO_REFUTE)
    # A series whose newest runs look better gets the time that it takes to confirm them.
    has_enough_runs &= ~is_improving | (since.runs >= WINDOW_RUNS)
    # A faint change may never be clear in a window, and must not wait for ever.
    is_decided = since.differs_from(rows["before"]) | (since.runs >= WINDOW_RUNS)
    return np.asarray(has_enough_runs & is_decided & ~since.is_back)


def _may_have_followed(snapshot: Snapshot, rows: pl.DataFrame) -> Mask:
    """Which series have not been clearly bad since most of their alert came back.

    Detection misses the way back in some noisy series of a wide alert, and those must not keep it open. Nor must
    the odd one among hundreds that ends a little short of its old level.
    """
    back_result = pl.col("back_result")
    is_most_back = 2 * back_result.count() >= pl.len()
    returns = rows.select(pl.when(is_most_back).then(back_result.median()).over("alert").cast(pl.Int64)).to_series()
    ends = rows["next_alert_at"].fill_null(rows["end"]).to_numpy()
    since_result = returns.fill_null(len(snapshot.results)).to_numpy()
    starts = snapshot.points.first_from(rows["settled"].to_numpy(), ends, since_result)
    since = window_of(snapshot, rows, starts, np.minimum(ends, starts + WINDOW_RUNS))
    left = share_left(since.median, rows["before"].to_numpy(), rows["after"].to_numpy())
    is_unclear = ~since.differs_from(rows["before"])
    # Without runs, `left` is NaN, which passes no comparison.
    has_followed = since.is_back | (is_unclear & (left < RELAPSED))
    settled = rows.select("alert", is_settled=back_result.is_not_null() | pl.Series(has_followed))
    share_back = settled.select(pl.col("is_settled").mean().over("alert")).to_series().to_numpy()
    is_straggler = [(share_back >= back) & ((left < most) | is_unclear) for back, most in STRAGGLERS]
    return np.asarray(has_followed | ((since.runs > 0) & np.any(is_straggler, axis=0)))


def _recovery(snapshot: Snapshot, summary: Row) -> Recovery:
    if not summary["series_left"] and 2 * summary["back"] >= summary["changes"]:
        state: RecoveryState = "offset" if 2 * summary["offset"] > summary["back"] else "recovered"
        return Recovery(state, snapshot.results["start_time"][summary["back_result"]], 0, 0.0)
    if not summary["series_left"]:
        return Recovery("stopped")
    is_partly_back = summary["share"] <= MOST_LEFT_IF_PARTLY
    is_partly_back |= summary["back"] >= LEAST_BACK_IF_PARTLY * summary["changes"]
    return Recovery("partly" if is_partly_back else None, None, summary["series_left"], summary["left_percent"])
