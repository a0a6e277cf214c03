"""Grouping a snapshot's watched changes. The rules are in models/alerts; this gives them their arrays."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import mode
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.analysis.alerts.controls import ControlSeries
from benchlake.etl.analysis.alerts.environments import Environments, likeliest_cause
from benchlake.etl.analysis.alerts.timeline import Timeline
from benchlake.etl.analysis.alerts.watchlist import Watchlist
from benchlake.models.alerts.candidates import Background, Candidates, Group
from benchlake.models.alerts.counts import IS_SIDE_COUNT, is_too_small
from benchlake.models.alerts.drift_groups import are_sharp
from benchlake.models.alerts.grouping import group_changes
from benchlake.models.arrays import Mask, Positions
from benchlake.models.environments import EnvironmentChange

# A step that is nearly lost in the noise is seldom placed further off than this many runs.
FARTHEST_RUNS = 20
# Two jobs may move at one commit for two reasons, and their owners want to tell them apart. More share a cause.
FEWEST_JOBS_OF_ONE_CAUSE = 3


def alert_groups(watchlist: Watchlist, watched: pl.DataFrame) -> Iterator[tuple[Group, pl.DataFrame]]:
    """Each group with its rows of `watched`. A group has at most one change of a series."""
    series = watchlist.snapshot.series.select("stream", "test_index", "metric")[watched["series_index"]]
    size = pl.when(~IS_SIDE_COUNT).then((pl.col("after") / pl.col("before")).log().abs())
    described = watched.hstack(series).filter(~is_too_small(pl.col("before"), pl.col("after")))
    grouper = _Grouper(watchlist)
    changes = described.with_columns(size=pl.when(size.is_finite()).then(size))
    changes = changes.sort("stream", "direction", maintain_order=True)
    groups = []
    for own in changes.with_row_index("place").partition_by("stream"):
        for group in grouper.groups_of_stream(own):
            group.rows = own["place"].to_numpy()[group.rows].astype(np.intp)
            groups.append(group)
    plain = changes.select(watched.columns)
    for group in _joined_across_jobs(watchlist, changes, groups):
        yield group, plain[group.rows]


def _joined_across_jobs(watchlist: Watchlist, changes: pl.DataFrame, groups: list[Group]) -> list[Group]:
    """Join the steps that enough jobs took in one direction at one commit, as when a CI service renews its runners."""
    if changes["stream"].n_unique() < FEWEST_JOBS_OF_ONE_CAUSE:
        return groups
    commits = watchlist.snapshot.results["commit"].gather(changes["result_index"]).to_list()
    directions = changes["direction"].to_list()
    kept = []
    largest_of_stream: dict[tuple[str, str], dict[str, Group]] = defaultdict(dict)
    for group in sorted(groups, key=lambda each: -len(each.rows)):
        commit, direction = mode((commits[row], directions[row]) for row in group.rows)
        stream = changes["stream"][int(group.rows[0])]
        if group.is_drift or commit is None or stream in largest_of_stream[commit, direction]:
            kept.append(group)
        else:
            largest_of_stream[commit, direction][stream] = group
    for by_stream in largest_of_stream.values():
        alike = list(by_stream.values())
        kept += [Group.union(alike)] if len(alike) >= FEWEST_JOBS_OF_ONE_CAUSE else alike
    return kept


class _Dated(NamedTuple):
    """A group, with the time in which its change may lie."""

    start: float
    end: float
    group: Group


class _Grouper:
    def __init__(self, watchlist: Watchlist) -> None:
        self._watchlist = watchlist
        self._timeline = Timeline(watchlist)
        self._controls = ControlSeries(watchlist)
        self._environments = Environments(watchlist)

    def groups_of_stream(self, changes: pl.DataFrame) -> list[Group]:
        """Each direction is grouped by itself. Then the groups that one change of the machine explains are joined."""
        groups = []
        for direction in changes["direction"].unique(maintain_order=True):
            rows = np.flatnonzero((changes["direction"] == direction).to_numpy())
            for group in group_changes(self._candidates(changes[rows])):
                group.rows = rows[group.rows]
                groups.append(group)
        for cause, alike in self._by_environment_change(changes, groups):
            if whole := self._joined(changes, cause, alike):
                groups = [group for group in groups if not any(group is each for each in alike)] + whole
        return groups

    def _by_environment_change(
        self, changes: pl.DataFrame, groups: list[Group]
    ) -> Iterator[tuple[EnvironmentChange, list[Group]]]:
        """Each change of the environment that several groups came with at one time, and those groups."""
        if not self._environments.ever_change:
            return
        windows = self._timeline.plausible(changes)
        by_cause = defaultdict(list)
        for group in groups:
            if not group.is_drift and (cause := likeliest_cause(self._environments.differences(changes[group.rows]))):
                by_cause[cause].append(_Dated(*windows.at(group.rows).busiest(), group))
        for cause, dated in by_cause.items():
            while dated:
                end = min(each.end for each in dated)
                alike = [each.group for each in dated if each.start <= end]
                dated = [each for each in dated if each.start > end]
                if len(alike) > 1:
                    yield cause, alike

    def _joined(self, changes: pl.DataFrame, cause: EnvironmentChange, groups: list[Group]) -> list[Group]:
        """One group of them all if the change is to blame, and any that are second changes of its series; else none."""
        series = changes["series_index"].to_numpy()
        whole, *others = sorted(groups, key=lambda group: -len(group.rows))
        apart = []
        for group in others:
            if np.isin(series[group.rows], series[whole.rows]).any():
                apart.append(group)
            else:
                whole = Group.union([whole, group])
        own = changes[whole.rows]
        reactions = self._controls.reactions(own, *self._timeline.likeliest(own).busiest())
        return [whole, *apart] if self._environments.is_to_blame(cause, own["test_index"].to_numpy(), reactions) else []

    def _candidates(self, changes: pl.DataFrame) -> Candidates:
        watchlist = self._watchlist
        timeline = self._timeline

        def steady_tests(rows: Positions, start: float, end: float) -> Mask:
            return self._controls.reactions(changes[rows], start, end).steady

        evidence = changes["evidence"].to_numpy()
        drift = changes["drift"].to_numpy()
        ramp = changes["ramp"].to_numpy()
        runs_of_doubt = changes["latest"].to_numpy() - changes["earliest"].to_numpy()
        return Candidates(
            series=changes["series_index"].to_numpy().astype(np.intp),
            test=changes["test_index"].to_numpy().astype(np.intp),
            likeliest=timeline.likeliest(changes),
            plausible=timeline.plausible(changes),
            nearby=timeline.nearby(changes),
            far=timeline.plausible(changes, FARTHEST_RUNS),
            size=changes["size"].to_numpy(),
            evidence=evidence,
            confirmed=changes["confirmed"].to_numpy(),
            drift=drift,
            ramp=ramp,
            sharp=~drift & are_sharp(ramp, evidence, runs_of_doubt),
            suspect=changes["suspect"].to_numpy(),
            background=Background(
                watchlist.family,
                watchlist.suite_or_family,
                watchlist.sites.codes,
                watchlist.traits,
                steady_tests,
                watchlist.search_space,
            ),
        )
