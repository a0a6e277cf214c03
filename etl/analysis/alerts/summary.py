"""What an alert says, from its changes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.analysis.alerts.controls import ControlSeries
from benchlake.etl.analysis.alerts.environments import Environments, likeliest_cause
from benchlake.etl.analysis.alerts.hints import LabHints
from benchlake.etl.analysis.alerts.timeline import VERSION, Timeline
from benchlake.etl.analysis.alerts.titling import Titler
from benchlake.etl.analysis.alerts.watchlist import Watchlist
from benchlake.etl.analysis.causes.of_changes import cause_of
from benchlake.etl.analysis.culprits.placing import place_alert
from benchlake.etl.snapshot.alerts import Alert
from benchlake.models.alerts.counts import is_side_count
from benchlake.models.alerts.moved_metrics import Move, sizing_metrics, with_metrics
from benchlake.models.arrays import Mask
from benchlake.models.causes.cause import Cause
from benchlake.models.csit.alerts import SOFTWARE
from benchlake.models.csit.limits import is_at_limit
from benchlake.models.csit.vpp_versions import commits_between
from benchlake.models.environments import CPU, HOST

OTHER_CPU = "The runs before and after were on different CPU models, so this says nothing about the code."
# A size counts towards the impact up to this many percent, so that one wild series does not outrank a whole lab.
MOST_PERCENT = 100
# In placing an alert, no change counts for more than this evidence, so that one series cannot outvote many.
DECISIVE_EVIDENCE = 30
_SERIES_COLUMNS = ("test_index", "metric", "unit", "better", "testbed", "test", "nic", "frame_size", SOFTWARE)


class _Range(NamedTuple):
    """Where an alert's change lies."""

    agreeing: pl.DataFrame
    """The changes that put it there."""
    good_result: int
    bad_result: int
    start: float
    end: float


class Summariser:
    """Makes alerts of groups of changes."""

    def __init__(self, watchlist: Watchlist) -> None:
        self._watchlist = watchlist
        self._snapshot = watchlist.snapshot
        self._timeline = Timeline(watchlist)
        self._controls = ControlSeries(watchlist)
        self._environments = Environments(watchlist)
        self._titler = Titler(watchlist)
        self._hints = LabHints(watchlist.snapshot, self._timeline)
        self._series = watchlist.snapshot.series.select(_SERIES_COLUMNS)

    def summarise(self, ids: Sequence[str], changes: pl.DataFrame, *, is_confirmed: bool, is_drift: bool) -> Alert:
        """The alert for these rows of `snapshot.changes`. `ids` has its own id first, and then its aliases."""
        snapshot = self._snapshot
        everyone = changes.hstack(self._series[changes["series_index"].to_numpy()])
        members = counted_changes(everyone, is_confirmed=is_confirmed)
        # Only a change of the machine moves tests both ways. Those that got worse must not hide among the others.
        leading = _where(members, members["direction"] == alert_direction(members))
        of_one_software = _commonest(members, SOFTWARE)
        where = self._drift_range(of_one_software) if is_drift else self._step_range(of_one_software)
        last_good = self._versions[where.good_result]
        first_bad = self._versions[where.bad_result]
        # Noisy series show only a part of a drift, as a step, so they do not give its size.
        size = _size(where.agreeing if is_drift else leading)
        cause = cause_of(snapshot, leading) if self._may_have_cause else Cause("")
        reactions = self._controls.reactions(members, where.start, where.end)
        differences = self._environments.differences(where.agreeing)
        tests = _clearest_first(everyone)["test_index"].unique(maintain_order=True).to_numpy()
        blamed = likeliest_cause(differences)
        if blamed and blamed.key != CPU and is_drift:  # a drift is long enough to meet any change by chance
            blamed = None
        if blamed and not self._environments.is_to_blame(blamed, tests, reactions):
            blamed = None

        title = self._titler.title(tests, reactions, prefers_job=blamed is not None)
        title = self._with_metrics(title + _both_ways(members), leading, size)
        hints = [each.change.text for each in differences if each.change.key != HOST]
        alert = Alert(
            id=ids[0],
            aliases=list(ids[1:]),
            confirmed=is_confirmed,
            drift=is_drift,
            start_time=snapshot.runs["start_time"][snapshot.results["run_index"][where.bad_result]],
            direction=leading["direction"][0],
            title=f"{blamed.headline}: {title}" if blamed else title,
            series=members["series_index"].n_unique(),
            tests=members["test_index"].n_unique(),
            change_percent=size,
            impact=min(MOST_PERCENT, abs(MOST_PERCENT if size is None else size))
            * leading["test_index"].n_unique() ** 0.5,
            last_good=last_good,
            first_bad=first_bad,
            good_commit=snapshot.results["commit"][where.good_result],
            bad_commit=snapshot.results["commit"][where.bad_result],
            commits=commits_between(last_good, first_bad),
            good_result_index=where.good_result,
            bad_result_index=where.bad_result,
            suspect=cause.suspect,
            suspect_file=cause.file,
            callers=list(cause.callers),
            blames_machine=blamed is not None,
            cause=cause.text,
            hints=hints + self._hints.of(where.agreeing, reactions),
            at_limit=_at_limit(members),
        )
        if blamed and blamed.key == CPU:
            return replace(alert, suspect=None, cause=OTHER_CPU, commits=None)
        return place_alert(snapshot, alert, leading)

    def _step_range(self, changes: pl.DataFrame) -> _Range:
        """The narrowest range of versions that the most changes agree on. One that is sure of its place weighs most."""
        windows = self._timeline.likeliest(changes)
        places = changes["latest"].to_numpy() - changes["earliest"].to_numpy() + 1
        # Whole numbers, so that rounding breaks no tie.
        start, end = windows.busiest(np.ceil(np.clip(changes["evidence"].to_numpy(), 1, DECISIVE_EVIDENCE) / places))
        agreeing = _where(changes, pl.Series((windows.opens <= start) & (windows.closes >= end)))
        goods = np.sort(agreeing["previous_result_index"].to_numpy())
        bads = np.sort(agreeing["result_index"].to_numpy())
        debuts = self._timeline.debuts
        return _Range(agreeing, int(goods[debuts[goods].argmax()]), int(bads[debuts[bads].argmin()]), start, end)

    def _drift_range(self, changes: pl.DataFrame) -> _Range:
        """From where the median drift began to where the median drift ended."""
        drifts = changes.filter("drift") if changes["drift"].any() else changes
        opens, closes = self._timeline.plausible(drifts)
        first = int(np.argsort(opens, kind="stable")[len(drifts) // 2])
        last = int(np.argsort(closes, kind="stable")[len(drifts) // 2])
        good = self._timeline.results_at(drifts, drifts["earliest"].to_numpy() - 1)[first]
        bad = self._timeline.results_at(drifts, drifts["latest"].to_numpy())[last]
        return _Range(drifts, int(good), int(bad), opens[first], closes[last])

    def _with_metrics(self, title: str, members: pl.DataFrame, size: float | None) -> str:
        has_several = bool(self._has_several_metrics[members["test_index"].to_numpy()].any())
        moves = list(map(Move._make, _clearest_first(members)[list(Move._fields)].rows()))
        return with_metrics(title, moves, size, has_several=has_several)

    @cached_property
    def _has_several_metrics(self) -> Mask:
        """For each test, whether it has more than one watched metric besides counts."""
        series = self._watchlist.series
        tests = [test for test, metric in series.select("test_index", "metric").rows() if not is_side_count(metric)]
        return np.bincount(np.array(tests, np.intp), minlength=len(self._snapshot.tests)) > 1

    @cached_property
    def _versions(self) -> pl.Series:
        """For each result, its version, or else its commit or its build."""
        return self._snapshot.results.select(pl.coalesce(VERSION, "build")).to_series()

    @cached_property
    def _may_have_cause(self) -> bool:
        snapshot = self._snapshot
        return snapshot.results["has_telemetry"].any() or any(map(len, snapshot.evidence.values()))


def alert_direction(changes: pl.DataFrame) -> str:
    """An alert is a regression if any of the changes that speak for it is one."""
    return "regression" if "regression" in changes["direction"].to_list() else "progression"


def counted_changes(changes: pl.DataFrame, *, is_confirmed: bool) -> pl.DataFrame:
    """The changes that speak for an alert. Once it is confirmed, those that are not yet have no say."""
    return _where(changes, changes["confirmed"]) if is_confirmed and changes["confirmed"].any() else changes


def _size(changes: pl.DataFrame) -> float | None:
    """The median change, of metrics that compare: not a time with a count, nor with a rate."""
    metrics = changes["metric"].to_list()
    sizing = sizing_metrics(set(metrics))
    sized = _where(changes, pl.Series([metric in sizing for metric in metrics]))
    median = _commonest(sized, "better")["change_percent"].median()
    return median if isinstance(median, float) else None


def _both_ways(changes: pl.DataFrame) -> str:
    """Such as ` (2 worse, 9 better)` where tests moved both ways. One that did both counts as worse."""
    pairs = list(zip(changes["test_index"].to_list(), changes["direction"].to_list(), strict=True))
    worse = {test for test, direction in pairs if direction == "regression"}
    better = {test for test, _ in pairs} - worse
    return f" ({len(worse)} worse, {len(better)} better)" if worse and better else ""


def _at_limit(changes: pl.DataFrame) -> int:
    if not changes["nic"].count():
        return 0
    return int(changes.select(is_at_limit(pl.max_horizontal("before", "after")).sum()).item())


def _clearest_first(changes: pl.DataFrame) -> pl.DataFrame:
    return changes[np.argsort(-changes["evidence"].to_numpy(), kind="stable")]


def _commonest(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """The rows that have the commonest value in this column."""
    if rows[column].n_unique() == 1:
        return rows
    return rows.filter(pl.col(column).eq_missing(rows[column].mode().sort()[0]))


def _where(rows: pl.DataFrame, flags: pl.Series) -> pl.DataFrame:
    """`filter`, without its fixed cost where every row is kept. A long history has hundreds of small alerts."""
    return rows if flags.all() else rows.filter(flags)
