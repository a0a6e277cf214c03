"""What an alert says, from its changes."""

from typing import Any

import numpy as np
import polars as pl

from benchlake.etl.analysis.alerts.bystanders import Bystanders
from benchlake.etl.analysis.alerts.environments import environment_changes
from benchlake.etl.analysis.alerts.hints import hints
from benchlake.etl.analysis.alerts.watchlist import Watchlist
from benchlake.etl.analysis.alerts.windows import VERSION, Windows
from benchlake.etl.analysis.causes.graph_nodes import expectations
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.alerts.grouping import FEWEST_FOR_SCOPE
from benchlake.models.alerts.scope import find_scope
from benchlake.models.alerts.titles import place_of, title_of_few, title_of_scope, with_metrics
from benchlake.models.alerts.windows import busiest
from benchlake.models.arrays import Mask
from benchlake.models.causes.graph_nodes import Cause, find_cause
from benchlake.models.causes.signals import describe_signals
from benchlake.models.csit.limits import is_at_limit
from benchlake.models.environments import CPU
from benchlake.models.metrics import METRICS
from benchlake.models.versions import commits_between

OTHER_CPU = "The runs before and after were on different CPU models, so this says nothing about the code."


def cause_of(snapshot: Snapshot, changes: pl.DataFrame) -> Cause:
    cause = find_cause(snapshot.change_nodes, expectations(snapshot, changes))
    if not cause.nodes.is_empty():
        return cause
    signals = describe_signals(snapshot.change_signals.join(changes, "change", "semi"))
    # That telemetry is missing is no news to a team that never collects any.
    return cause._replace(text=signals or (cause.text if snapshot.results["has_telemetry"].any() else ""))


class Summariser:
    def __init__(self, watchlist: Watchlist) -> None:
        self._watchlist = watchlist
        self._snapshot = watchlist.snapshot
        self._windows = Windows(watchlist)
        self._bystanders = Bystanders(watchlist)

    def summarise(self, changes: pl.DataFrame, *, is_confirmed: bool, is_drift: bool) -> dict[str, Any]:
        """The columns of ALERTS that follow from these rows of `snapshot.changes`."""
        series = self._snapshot.series.drop("series_index", "start", "count")[changes["series_index"]]
        everyone = changes.hstack(series)
        members = everyone.filter("confirmed") if is_confirmed and everyone["confirmed"].any() else everyone
        witnesses, good, bad, span = self._narrowed(_commonest(members, "dut"), is_drift)
        ends = self._snapshot.results[[good, bad]]
        versions = ends.select(pl.coalesce(VERSION, "build")).to_series().to_list()
        # Noisy series show only a part of a drift, as a step.
        size = _commonest(witnesses if is_drift else members, "better")["change_percent"].median()
        tests = members["test_index"].n_unique()
        cause = cause_of(self._snapshot, members)
        testimony = self._bystanders.at(members, *span)
        differences = environment_changes(self._snapshot, witnesses)
        summary = {
            "start_time": self._snapshot.runs["start_time"][ends["run_index"][1]],
            "direction": members["direction"][0],
            "title": self._naming_metrics(self._title(everyone, testimony.steady), members),
            "series": members["series_index"].n_unique(),
            "tests": tests,
            "change_percent": size,
            "impact": min(100, abs(size) if isinstance(size, float) else 100) * tests**0.5,
            "last_good": versions[0],
            "first_bad": versions[1],
            "commits": commits_between(*versions),
            "good_result_index": good,
            "bad_result_index": bad,
            "suspect": cause.suspect,
            "cause": cause.text,
            "hints": [
                *(each.text for each in differences),
                *hints(self._snapshot, self._windows, witnesses, testimony),
            ],
            "at_limit": members.select(is_at_limit(pl.max_horizontal("before", "after")).sum()).item(),
        }
        if any(each.key == CPU for each in differences):
            summary |= {
                "title": f"{summary['title']}, on another CPU model",
                "suspect": None,
                "cause": OTHER_CPU,
                "commits": None,
            }
        return summary

    def _narrowed(self, changes: pl.DataFrame, is_drift: bool) -> tuple[pl.DataFrame, int, int, tuple[float, float]]:
        """The changes that agree on the moment, the last good and first bad result among them, and their window."""
        if is_drift:
            changes = changes.filter("drift") if changes["drift"].any() else changes
            opens, closes = self._windows.plausible(changes)
            first, last = (int(np.argsort(side, kind="stable")[len(side) // 2]) for side in (opens, closes))
            good = self._windows.results_at(changes, changes["earliest"].to_numpy() - 1)[first]
            bad = self._windows.results_at(changes, changes["latest"].to_numpy())[last]
            return changes, int(good), int(bad), (opens[first], closes[last])
        opens, closes = self._windows.likeliest(changes)
        start, end = busiest(opens, closes)
        agrees = (opens <= start) & (closes >= end)
        witnesses = changes.filter(agrees)
        goods, bads = (np.sort(witnesses[name].to_numpy()) for name in ("previous_result_index", "result_index"))
        debuts = self._windows.debuts
        return witnesses, int(goods[debuts[goods].argmax()]), int(bads[debuts[bads].argmin()]), (start, end)

    def _naming_metrics(self, title: str, members: pl.DataFrame) -> str:
        moved = members.sort("evidence", descending=True, maintain_order=True)["metric"].unique(maintain_order=True)
        if any(metric in METRICS for metric in moved):
            return title
        watched = self._snapshot.series.filter("watched", pl.col("test_index").is_in(members["test_index"].implode()))
        return with_metrics(title, moved.to_list()) if watched["test_index"].is_duplicated().any() else title

    def _title(self, members: pl.DataFrame, steady: Mask) -> str:
        everyone = self._snapshot.tests
        moved = np.isin(np.arange(len(everyone)), members["test_index"].to_numpy())
        tests = everyone.filter(moved)
        place = place_of(tests) if everyone["testbed"].n_unique() > 1 else ""
        if len(tests) < FEWEST_FOR_SCOPE:
            return title_of_few(tests, place)
        scope = find_scope(self._watchlist.traits(moved), moved, steady & ~moved)
        could_have = everyone.filter(scope.inside & (moved | steady))["testbed"].n_unique()
        return title_of_scope(scope, len(tests), place, is_everywhere=tests["testbed"].n_unique() >= could_have > 1)


def _commonest(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    return rows.filter(pl.col(column).eq_missing(rows[column].mode().sort()[0]))
