"""What an alert says, from its changes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.analysis.alerts.controls import ControlSeries
from benchlake.etl.analysis.alerts.environments import environment_changes
from benchlake.etl.analysis.alerts.hints import lab_hints
from benchlake.etl.analysis.alerts.timeline import VERSION, Timeline
from benchlake.etl.analysis.alerts.watchlist import Watchlist
from benchlake.etl.analysis.causes.of_changes import cause_of
from benchlake.etl.snapshot.alerts import Alert
from benchlake.models.alerts import moved_metrics, titles
from benchlake.models.alerts.scope import FEWEST_FOR_SCOPE, Scope, find_scope
from benchlake.models.arrays import Mask
from benchlake.models.csit.alerts import FAMILY, SOFTWARE
from benchlake.models.csit.limits import is_at_limit
from benchlake.models.csit.vpp_versions import commits_between
from benchlake.models.environments import CPU

OTHER_CPU = "The runs before and after were on different CPU models, so this says nothing about the code."
# A size counts towards the impact up to this many percent, so that one wild series does not outrank a whole lab.
MOST_PERCENT = 100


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

    def summarise(self, ids: Sequence[str], changes: pl.DataFrame, *, is_confirmed: bool, is_drift: bool) -> Alert:
        """The alert for these rows of `snapshot.changes`. `ids` has its own id first, and then its aliases."""
        snapshot = self._snapshot
        everyone = changes.hstack(snapshot.series.drop("series_index", "start", "count")[changes["series_index"]])
        members = counted_changes(everyone, is_confirmed=is_confirmed)
        of_one_software = _commonest(members, SOFTWARE)
        where = self._drift_range(of_one_software) if is_drift else self._step_range(of_one_software)
        ends = snapshot.results[[where.good_result, where.bad_result]]
        last_good, first_bad = ends.select(pl.coalesce(VERSION, "build")).to_series()
        # Noisy series show only a part of a drift, as a step, so they do not give its size.
        median = _commonest(where.agreeing if is_drift else members, "better")["change_percent"].median()
        size = median if isinstance(median, float) else None
        tests = members["test_index"].n_unique()
        cause = cause_of(snapshot, members)
        reactions = self._controls.reactions(members, where.start, where.end)
        differences = environment_changes(snapshot, where.agreeing)
        alert = Alert(
            id=ids[0],
            aliases=list(ids[1:]),
            confirmed=is_confirmed,
            drift=is_drift,
            start_time=snapshot.runs["start_time"][ends["run_index"][1]],
            direction=members["direction"][0],
            title=self._with_metrics(self._title(everyone, reactions.steady), members, size),
            series=members["series_index"].n_unique(),
            tests=tests,
            change_percent=size,
            impact=(MOST_PERCENT if size is None else min(MOST_PERCENT, abs(size))) * tests**0.5,
            last_good=last_good,
            first_bad=first_bad,
            commits=commits_between(last_good, first_bad),
            good_result_index=where.good_result,
            bad_result_index=where.bad_result,
            suspect=cause.suspect,
            cause=cause.text,
            hints=[each.text for each in differences] + lab_hints(snapshot, self._timeline, where.agreeing, reactions),
            at_limit=members.select(is_at_limit(pl.max_horizontal("before", "after")).sum()).item(),
        )
        if any(each.key == CPU for each in differences):
            title = f"{alert.title}, on another CPU model"
            return replace(alert, title=title, suspect=None, cause=OTHER_CPU, commits=None)
        return alert

    def _step_range(self, changes: pl.DataFrame) -> _Range:
        """The narrowest range of versions that the most changes agree on."""
        windows = self._timeline.likeliest(changes)
        start, end = windows.busiest()
        agreeing = changes.filter((windows.opens <= start) & (windows.closes >= end))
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

    def _title(self, members: pl.DataFrame, steady: Mask) -> str:
        all_tests = self._snapshot.tests
        moved = np.isin(np.arange(len(all_tests)), members["test_index"].to_numpy())
        tests = all_tests.filter(moved)
        place = titles.place_of(tests) if all_tests["testbed"].n_unique() > 1 else ""
        scope: Scope | None = None
        if len(tests) >= FEWEST_FOR_SCOPE:
            scope = find_scope(self._watchlist.traits(moved), moved, steady & ~moved)
        elif not titles.can_list(tests):
            scope = self._exact_parameters(moved, steady & ~moved)
        if scope is None:
            return titles.title_of_few(tests, place)
        possible_testbeds = all_tests.filter(scope.inside & (moved | steady))["testbed"].n_unique()
        is_everywhere = tests["testbed"].n_unique() >= possible_testbeds > 1
        title = titles.title_of_scope(scope, len(tests), place, is_everywhere=is_everywhere)
        # Each stream is grouped by itself, so "all" must not seem to speak for the like tests of another job.
        stream = tests["stream"][0]
        is_shared = (all_tests.filter(scope.inside, "trending")["stream"] != stream).any()
        return f"{title}, in {stream}" if is_shared and not tests[FAMILY].count() else title

    def _exact_parameters(self, moved: Mask, steady: Mask) -> Scope | None:
        """The parameter values that all of a few tests share and no steady test has, if there are such."""
        scope = find_scope(self._watchlist.parameter_traits(moved), moved, steady)
        is_shared = bool(scope.terms) and all(len(values) == 1 for values in scope.terms.values())
        return scope if is_shared and scope.moved == moved.sum() and not scope.steady else None

    def _with_metrics(self, title: str, members: pl.DataFrame, size: float | None) -> str:
        watched_tests = self._watchlist.series["test_index"]
        has_several = watched_tests.filter(watched_tests.is_in(members["test_index"].implode())).is_duplicated().any()
        clearest_first = members.sort("evidence", descending=True, maintain_order=True)
        return moved_metrics.with_metrics(title, clearest_first, size, has_several=has_several)


def counted_changes(changes: pl.DataFrame, *, is_confirmed: bool) -> pl.DataFrame:
    """The changes that speak for an alert. Once it is confirmed, those that are not yet have no say."""
    return changes.filter("confirmed") if is_confirmed and changes["confirmed"].any() else changes


def _commonest(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """The rows that have the commonest value in this column."""
    return rows.filter(pl.col(column).eq_missing(rows[column].mode().sort()[0]))
