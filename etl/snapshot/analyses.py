"""Storing a window's analysis, and laying those of consecutive windows over one snapshot.

A stored analysis keeps the point numbers of its own window, and for each series its *anchor*: the number of its first
point in the window's middle era or later. In another snapshot, the series' points are as far from its anchor there.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.snapshot.alerts import ALERTS
from benchlake.etl.snapshot.files import SnapshotFiles
from benchlake.etl.snapshot.schemas import CHANGES, LEVELS, SERIES_KEY, STORED_SERIES, TEST_KEY, conformed
from benchlake.etl.snapshot.tables import EVIDENCE_PREFIX, Snapshot
from benchlake.etl.snapshot.undoing import with_undoing
from benchlake.models.arrays import Positions

# Two windows may place one step this many runs apart.
SEAM_RUNS = 3
SPARE_PREFIX = "spare-"
"""Names the evidence of the changes that made no alert. The last window keeps it, or each ingest would read it."""
_RESULT_KEY = ["job", "build", *TEST_KEY]
_RULES = ("watched", "least_change")
_PLACES = ("point_index", "earliest", "latest")


class StoredAnalysis(NamedTuple):
    """Where a window's analysis is, and the time of its anchors."""

    part: str
    middle: datetime


def anchors(snapshot: Snapshot, time: datetime) -> Positions:
    """For each series, its first point at this time of the history or later, or else its end."""
    first_result = int((snapshot.results["history_time"] < time).sum())
    return snapshot.points.first_from(*snapshot.points.bounds(), first_result)


def series_keys_of(snapshot: Snapshot) -> pl.DataFrame:
    """The columns of SERIES_KEY for each series."""
    series = snapshot.stored_series
    return snapshot.tests.select(TEST_KEY)[series["test_index"]].hstack(series).select(SERIES_KEY)


def analysis_tables(snapshot: Snapshot, middle: datetime) -> dict[str, pl.DataFrame]:
    """The tables that store a window's levels, changes, alerts and evidence, by name."""
    results = snapshot.results.select(_RESULT_KEY)
    alerts = snapshot.alerts
    return {
        "series": series_keys_of(snapshot).with_columns(
            *snapshot.stored_series.select(_RULES), anchor=anchors(snapshot, middle)
        ),
        "levels": snapshot.levels,
        "changes": snapshot.changes.drop("result_index", "previous_result_index"),
        "alerts": alerts.with_columns(
            good=results[alerts["good_result_index"]].to_struct(),
            bad=results[alerts["bad_result_index"]].to_struct(),
            narrowing=snapshot.runs.select(pl.col("job", "build").gather(alerts["narrowing_run_index"])).to_struct(),
        ),
        "ranked": snapshot.commits.select("commit", "files").drop_nulls("files"),
        **{EVIDENCE_PREFIX + kind: table for kind, table in snapshot.evidence.items()},
    }


def read_evidence(files: SnapshotFiles, part: str, kinds: Sequence[str]) -> dict[str, pl.DataFrame]:
    return {kind: files.read(part, EVIDENCE_PREFIX + kind) for kind in kinds}


def with_analyses(
    snapshot: Snapshot,
    files: SnapshotFiles,
    windows: Sequence[StoredAnalysis],
    kinds: Sequence[str],
    before: StoredAnalysis | None = None,
) -> Snapshot:
    """The snapshot of some windows' results with their analyses.

    `before` is the window that decided the changes of their first era. Those that the snapshot holds are added.
    """
    is_one_window = len(windows) == 1
    own = [_Overlay(snapshot, files, window, is_same=is_one_window) for window in windows]
    overlays = [*([_Overlay(snapshot, files, before, is_same=False)] if before else []), *own]
    changes = pl.concat(overlay.changes for overlay in overlays)
    alerts = pl.concat(overlay.alerts for overlay in overlays)
    if len(overlays) > 1:
        # Where two windows have a change at one point, that of an alert stays.
        changes = changes.sort("point_index", pl.col("alert").is_null(), maintain_order=True)
        changes = changes.filter(pl.col("point_index").is_first_distinct())
        alerts = with_undoing(alerts.sort("start_time", "id"), changes)
    ranked = pl.concat(files.read(overlay.part, "ranked") for overlay in overlays).unique("commit")
    commits = snapshot.commits.drop("files").join(ranked, "commit", "left", maintain_order="left")
    return replace(
        snapshot,
        stored_series=_with_rules(snapshot.stored_series, own),
        levels=own[0].levels() if is_one_window else _joined_levels(own, changes),
        changes=changes.rechunk(),
        alerts=alerts.rechunk(),
        evidence=_joined_evidence([read_evidence(files, overlay.part, kinds) for overlay in overlays]),
        commits=commits.select(snapshot.commits.columns),
    )


class _Overlay:
    """One stored analysis, with the row numbers of a snapshot. What the snapshot lacks the results for is left out."""

    def __init__(self, snapshot: Snapshot, files: SnapshotFiles, stored: StoredAnalysis, *, is_same: bool) -> None:
        """`is_same` says that the snapshot has exactly the window's results."""
        self._snapshot = snapshot
        self._files = files
        self.part = stored.part
        if is_same:
            series = files.read(stored.part, "series", columns=_RULES).with_row_index("series_index")
            self.series = series.with_columns(shift=pl.lit(0, pl.Int64))
        else:
            self.anchors = anchors(snapshot, stored.middle)
            here = series_keys_of(snapshot).with_row_index("series_index").with_columns(here=self.anchors)
            series = files.read(stored.part, "series").join(
                here, SERIES_KEY, "left", nulls_equal=True, maintain_order="left"
            )
            self.series = series.select("series_index", *_RULES, shift=pl.col("here") - pl.col("anchor"))
        self.alerts, self.changes = self._alerts_and_changes()

    def levels(self) -> pl.DataFrame:
        return self._moved(self._files.read(self.part, "levels"), ["start"]).rechunk()

    def _moved(self, table: pl.DataFrame, places: Sequence[str]) -> pl.DataFrame:
        """The table with this snapshot's `series_index`, and its numbers in the columns that name points."""
        series = self.series.select("series_index", "shift")[table["series_index"]]
        return table.with_columns(pl.col(places) + series["shift"], series["series_index"])

    def _alerts_and_changes(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        snapshot = self._snapshot
        changes = self._moved(self._files.read(self.part, "changes"), _PLACES)
        starts = pl.Series(snapshot.points.bounds()[0]).gather(changes["series_index"])
        is_held = (changes["point_index"] > starts).fill_null(False)
        alerts = self._files.read(self.part, "alerts")
        results = snapshot.results.select(*_RESULT_KEY, "result_index")
        alerts = alerts.with_columns(
            good_result_index=_row_numbers(alerts["good"], results),
            bad_result_index=_row_numbers(alerts["bad"], results),
            narrowing_run_index=_row_numbers(alerts["narrowing"], snapshot.runs.select("job", "build", "run_index")),
        ).drop_nulls(["good_result_index", "bad_result_index"])
        alerts = alerts.remove(pl.col("id").is_in(changes["alert"].filter(~is_held).drop_nulls().implode()))
        changes = changes.with_columns(pl.col("earliest").clip(starts + 1)).filter(is_held)
        position = changes["point_index"].to_numpy()
        changes = changes.with_columns(
            pl.when(pl.col("alert").is_in(alerts["id"].implode())).then("alert"),
            result_index=snapshot.points.results_at(position),
            previous_result_index=snapshot.points.results_at(position - 1),
        )
        return conformed(alerts, ALERTS), conformed(changes, CHANGES)


def _row_numbers(keys: pl.Series, table: pl.DataFrame) -> pl.Series:
    """For each of these structs, the last column of the row that has its fields; null if there is none."""
    wanted = keys.struct.unnest()
    near = table.filter(pl.col("build").is_in(wanted["build"].drop_nulls().implode())).unique(
        wanted.columns, keep="first"
    )
    return wanted.join(near, wanted.columns, "left", maintain_order="left").to_series(-1)


def _with_rules(series: pl.DataFrame, overlays: Sequence[_Overlay]) -> pl.DataFrame:
    """The series with `watched` and `least_change`, each from the newest window that has it."""
    rules = {name: np.zeros(len(series), overlays[0].series[name].to_numpy().dtype) for name in _RULES}
    for overlay in overlays:
        held = overlay.series.drop_nulls("series_index")
        for name, column in rules.items():
            column[held["series_index"].to_numpy()] = held[name].to_numpy()
    return conformed(series.with_columns(**rules), STORED_SERIES)


def _joined_levels(overlays: Sequence[_Overlay], changes: pl.DataFrame) -> pl.DataFrame:
    """Each window's levels from its anchors to the next window's. A level that goes on across a seam is one."""
    start = pl.col("start")
    parts = []
    for number, overlay in enumerate(overlays):
        levels = overlay.levels().drop_nulls("series_index")
        series = levels["series_index"].to_numpy()
        low = pl.Series(overlay.anchors[series]) if number else start
        high = pl.Series(overlays[number + 1].anchors[series]) if number + 1 < len(overlays) else None
        end = (start + pl.col("count")).clip(None, high)
        cut = levels.with_columns(start=start.clip(low), count=end - start.clip(low), goes_on=start < low)
        parts.append(cut.filter(pl.col("count") > 0))
    levels = pl.concat(parts).sort("start")
    # A step beside a seam may lie before it for one window and after it for the other, so those sides stay apart.
    steps = changes.filter("confirmed")["point_index"].to_numpy()
    starts = levels["start"].to_numpy()
    is_near_step = np.searchsorted(steps, starts - SEAM_RUNS) < np.searchsorted(steps, starts + SEAM_RUNS, "right")
    is_same_series = pl.col("series_index").eq_missing(pl.col("series_index").shift())
    is_first = levels.select(~(pl.col("goes_on") & is_same_series) | pl.Series(is_near_step)).to_series()
    firsts = is_first.arg_true().to_numpy().astype(np.intp)
    counts = levels["count"].to_numpy()
    totals = np.add.reduceat(counts, firsts) if len(firsts) else counts
    shares = counts / totals[is_first.cum_sum().to_numpy() - 1]
    means = {
        name: np.add.reduceat(levels[name].to_numpy() * shares, firsts) if len(firsts) else shares
        for name in ("level", "stdev")
    }
    return conformed(levels[firsts].with_columns(count=totals, **means), LEVELS)


def _joined_evidence(windows: Sequence[Mapping[str, pl.DataFrame]]) -> dict[str, pl.DataFrame]:
    """The windows' evidence by kind. A change is in one window only, so no row comes twice."""
    if len(windows) == 1:
        return {kind: table.rechunk() for kind, table in windows[0].items()}
    return {kind: pl.concat(each[kind] for each in windows).sort("change", maintain_order=True) for kind in windows[0]}
