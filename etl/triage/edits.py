"""People's merges and splits, replayed over the alerts that analysis found."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import polars as pl

from benchlake.etl.analysis.alerts.watchlist import Watchlist
from benchlake.etl.snapshot.alerts import Alert
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.snapshot.undoing import with_undoing
from benchlake.etl.triage.edited_summary import EditedSummariser
from benchlake.etl.triage.records import Merge, Split
from benchlake.etl.triage.regrouping import Parts, ids_of, points_of, regrouped


class VersionRange(NamedTuple):
    """The changes of an alert that lie between the same two versions."""

    summary: Alert
    changes: pl.DataFrame


class EditedAlerts(NamedTuple):
    """The snapshot's `alerts` and `changes` after the merges and splits, and what the merged alerts are made of."""

    alerts: pl.DataFrame
    changes: pl.DataFrame
    part_labels: pl.DataFrame
    """For each `point_index` in a merged alert, the id of its part in `alert`."""
    parts: Mapping[str, list[Alert]]
    """For each merged alert, its parts as they would be by themselves."""
    ranges: Mapping[str, list[VersionRange]]
    """For each alert that has several ranges of versions, those, oldest first."""


def with_edits(snapshot: Snapshot, edits: Sequence[Merge | Split]) -> EditedAlerts:
    """Apply the edits, oldest first. The last result is kept, so a change of status does not replay them."""
    if not edits or snapshot.alerts.is_empty():
        return EditedAlerts(snapshot.alerts, snapshot.changes, _labels({}), {}, {})
    last = _last_edited(snapshot)
    key = tuple(edits)
    if (edited := last.get(key)) is None:
        edited = _edited(snapshot, regrouped(snapshot, edits))
        last.clear()
        last[key] = edited
    return edited


@per_snapshot
def _last_edited(_: Snapshot) -> dict[tuple[Merge | Split, ...], EditedAlerts]:
    return {}


def _edited(snapshot: Snapshot, alerts: Sequence[Parts]) -> EditedAlerts:
    summaries = _AlertSummaries(snapshot)
    by_id = {ids_of(parts)[0]: parts for parts in alerts}
    merged = {name: parts for name, parts in by_id.items() if len(parts) > 1}
    points = {name: points_of(parts) for name, parts in by_id.items()}
    labelled = snapshot.changes.drop("alert").join(_labels(points), "point_index", "left", maintain_order="left")
    changes = labelled.select(snapshot.changes.columns)
    table = Alert.to_table(summaries.of(ids_of(parts), points[name]) for name, parts in by_id.items())
    return EditedAlerts(
        alerts=with_undoing(table.sort("start_time", "id"), changes),
        changes=changes,
        part_labels=_labels({part.ids[0]: part.points for parts in merged.values() for part in parts}),
        parts={name: [summaries.of(part.ids, part.points) for part in parts] for name, parts in merged.items()},
        ranges={name: ranges for name, own in points.items() if (ranges := summaries.several_ranges(own))},
    )


def _labels(points_by_id: Mapping[str, set[int]]) -> pl.DataFrame:
    rows = [(point, name) for name, points in points_by_id.items() for point in points]
    return pl.DataFrame(rows, {"point_index": pl.Int64, "alert": pl.String}, orient="row")


class _AlertSummaries:
    """Describes any set of alerted changes as an alert. One that analysis found as it is needs no work."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._found = {alert.id: alert for alert in Alert.from_table(snapshot.alerts)}
        self._origins: dict[int, str] = dict(snapshot.changes.drop_nulls("alert")["point_index", "alert"].rows())
        self._known = {frozenset(own): self._found[name] for name, own in self._by_origin(set(self._origins)).items()}

    def of(self, ids: Sequence[str], points: set[int]) -> Alert:
        return replace(self._summary(points), id=ids[0], aliases=list(ids[1:]))

    def several_ranges(self, points: set[int]) -> list[VersionRange]:
        """The ranges of versions in which analysis put these changes, oldest first. Empty if there is only one."""
        ranges: dict[tuple[str, str], set[int]] = defaultdict(set)
        for name, own in self._by_origin(points).items():
            ranges[self._found[name].last_good, self._found[name].first_bad] |= own
        if len(ranges) == 1:
            return []
        found = [VersionRange(self._summary(own), self._changes_at(own)) for own in ranges.values()]
        return sorted(found, key=lambda each: each.summary.bad_result_index)

    def _changes_at(self, points: set[int]) -> pl.DataFrame:
        return self._snapshot.changes.filter(pl.col("point_index").is_in(list(points)))

    def _summary(self, points: set[int]) -> Alert:
        key = frozenset(points)
        if key not in self._known:
            origins = [self._found[name] for name in sorted(self._by_origin(points))]
            confirmed = [each for each in origins if each.confirmed]
            own = self._changes_at(points)
            all_changes = self._snapshot.changes.filter(pl.col("alert").is_in([each.id for each in origins]))
            self._summariser.set_origins(all_changes)
            alert = self._summariser.summarise(
                origins[0].ids,
                own,
                is_confirmed=bool(confirmed) and own["confirmed"].any(),
                is_drift=all(each.drift for each in origins) and own["drift"].any(),
            )
            found = min((each.found for each in confirmed or origins if each.found), default=None)
            self._known[key] = replace(alert, found=found)
        return self._known[key]

    def _by_origin(self, points: set[int]) -> dict[str, set[int]]:
        """These points by the id of the alert in which analysis put them."""
        groups = defaultdict(set)
        for point in points:
            groups[self._origins[point]].add(point)
        return groups

    @cached_property
    def _summariser(self) -> EditedSummariser:
        return EditedSummariser(Watchlist(self._snapshot))
