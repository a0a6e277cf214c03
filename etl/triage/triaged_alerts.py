"""The alerts as people see them: what analysis found, with what people then said and did, and what the data did."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial

import msgspec
import polars as pl

from benchlake.etl.lake.journal import JournalCache
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.alerts import Alert
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.anchors import points_near
from benchlake.etl.triage.bisections import BISECTIONS, RecordedBisection, with_bisections
from benchlake.etl.triage.edits import EditedAlerts, VersionRange, with_edits
from benchlake.etl.triage.history import TriageEvent, events_of, records_in_force
from benchlake.etl.triage.lab_notes import NOTES, Note, notes_table
from benchlake.etl.triage.records import TEXT_FIELDS, TRIAGE, AlertStatus, Merge, Split, Triage, TriageRecord
from benchlake.etl.triage.recovery import Recoveries, RecoveryState
from benchlake.etl.triage.standing import FixState, Standing, most_pressing, standing_of
from benchlake.models.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class TriagedAlert(Alert):
    """An alert with what people have said of it, and what its series have done since."""

    status: AlertStatus
    owner: str | None
    note: str | None
    bug: str | None
    updated_by: str | None
    updated: datetime | None
    reopened: bool
    """Whether it was closed, and has since grown well beyond what was judged, or its fix has failed."""
    fix: FixState | None
    """For a regression that someone marked fixed: whether the runs have confirmed that, refuted it, or neither yet."""
    fix_marked: datetime | None
    recovery: RecoveryState | None
    """`recovered`; `partly`; `offset`, if only by a gain with another suspect; or `stopped`, if its tests have."""
    recovered: datetime | None
    """When the last of its series came back."""
    series_left: int | None
    left_percent: float | None
    """How many of its series are still worse than before, and their median distance from the old level."""
    ranges: list[str]
    """Each range of versions as `GOOD..BAD`, if a merge gave it several."""


@dataclass(frozen=True, eq=False)
class TriagedAlerts:
    """All alerts of a snapshot with their triage, merges and splits, and the lab notes."""

    alerts: pl.DataFrame
    """Oldest first: a column for each field of TriagedAlert."""
    edited: EditedAlerts
    recoveries: Recoveries
    notes: pl.DataFrame
    """Oldest first: id, time, text, testbed (null for the whole lab), author, created."""
    records: Sequence[TriageRecord]
    """The journal that was applied, oldest first."""
    bisections: Sequence[RecordedBisection]
    former_ids: dict[str, str]
    """For the id of each split that is undone or has no changes left, the id of the alert that it leads to."""
    newest_runs: dict[str, datetime]
    """For each alert, where the newest run of its series stands in the history."""

    @property
    def changes(self) -> pl.DataFrame:
        """`snapshot.changes`, row for row, with `alert` after merges and splits."""
        return self.edited.changes

    def find(self, alert_id: str) -> TriagedAlert | None:
        """The alert that has this id, or has the changes that it stood for."""
        name = alert_id.strip().lower()
        return self._by_id.get(self.former_ids.get(name, name))

    def require(self, alert_id: str) -> TriagedAlert:
        """Like `find`, but an unknown id is an error."""
        if (alert := self.find(alert_id)) is None:
            raise UsageError(f"no alert has the id {alert_id[:40]!r}; `benchlake alerts --unconfirmed` lists them")
        return alert

    def changes_of(self, alert: TriagedAlert) -> pl.DataFrame:
        return self.changes.filter(pl.col("alert") == alert.id)

    def parts_of(self, alert: TriagedAlert) -> list[Alert]:
        """The alerts that people merged into this one, itself first. Empty if there are none."""
        return self.edited.parts.get(alert.id, [])

    def ranges_of(self, alert: TriagedAlert) -> list[VersionRange]:
        """The alert's ranges of versions, oldest first. Only a merge gives it several."""
        return self.edited.ranges.get(alert.id) or [VersionRange(alert, self.changes_of(alert))]

    def history(self, alert_id: str) -> list[TriageEvent]:
        """What people did to this alert and to those that merged into it, oldest first."""
        return events_of(self.records, alert.ids) if (alert := self.find(alert_id)) else []

    @cached_property
    def _by_id(self) -> dict[str, TriagedAlert]:
        return {name: alert for alert in reversed(TriagedAlert.from_table(self.alerts)) for name in alert.ids}


def load_triaged_alerts(lake: LakeStore | JournalCache, snapshot: Snapshot) -> TriagedAlerts:
    """Apply the lake's triage records and notes to the snapshot's alerts.

    A long-running reader passes its JournalCache, and gets the same object until the snapshot or a journal changes.
    """
    journals = lake if isinstance(lake, JournalCache) else JournalCache(lake)
    records = journals.read(TRIAGE)
    notes = journals.read(NOTES)
    bisections = journals.read(BISECTIONS)
    last = _last_triaged(snapshot)
    # The list is copied, since another thread may replace its entry.
    for known_notes, triaged in last[:]:
        if triaged.records is records and known_notes is notes and triaged.bisections is bisections:
            return triaged
    triaged = apply_records(snapshot, records, notes, bisections)
    last[:] = [(notes, triaged)]
    return triaged


@per_snapshot
def _last_triaged(_: Snapshot) -> list[tuple[Sequence[Note], TriagedAlerts]]:
    """A cache of at most one entry: the newest result for this snapshot, with the notes that it was built from."""
    return []


def apply_records(
    snapshot: Snapshot,
    records: Sequence[TriageRecord],
    notes: Sequence[Note] = (),
    bisections: Sequence[RecordedBisection] = (),
) -> TriagedAlerts:
    """The snapshot's alerts after these records. `load_triaged_alerts` reads the records and caches the result."""
    in_force = records_in_force(records)
    edited = with_edits(snapshot, [record for record in in_force if not isinstance(record, Triage)])
    alerts = [with_bisections(snapshot, alert, edited.changes, bisections) for alert in Alert.from_table(edited.alerts)]
    present_ids = {name: alert.id for alert in alerts for name in alert.ids}
    records_by_alert = defaultdict(list)
    for record in _without_lapsed_triage(in_force):
        for alert_id in {present_ids.get(name) for name in record.concerned_ids}:
            records_by_alert[alert_id].append(record)
    of_alerts = Recoveries(snapshot, edited.changes)
    of_parts = Recoveries(snapshot, edited.part_labels)
    table = TriagedAlert.to_table(
        _triaged(alert, records_by_alert[alert.id], edited, of_alerts, of_parts) for alert in alerts
    )
    former_ids = _former_ids(snapshot, edited, records, present_ids)
    newest_runs = _newest_runs(snapshot, edited)
    return TriagedAlerts(table, edited, of_alerts, notes_table(notes), records, bisections, former_ids, newest_runs)


def _newest_runs(snapshot: Snapshot, edited: EditedAlerts) -> dict[str, datetime]:
    changes = edited.changes.drop_nulls("alert")
    _, ends = snapshot.points.bounds(changes["series_index"].to_numpy())
    times = snapshot.results["history_time"].gather(snapshot.points.results_at(ends - 1))
    return dict(changes.select("alert", times).group_by("alert").max().rows())


def _triaged(
    alert: Alert, records: Sequence[TriageRecord], edited: EditedAlerts, of_alerts: Recoveries, of_parts: Recoveries
) -> TriagedAlert:
    """Apply an alert's records, oldest first."""
    triages = [record for record in records if isinstance(record, Triage)]
    texts = _latest_texts(triages)

    def judge(own: Alert, recoveries: Recoveries) -> Standing:
        return standing_of(own, triages, recoveries.of(own.id), partial(recoveries.has_fix_failed, own.id))

    parts = edited.parts.get(alert.id)
    standing = most_pressing([judge(part, of_parts) for part in parts]) if parts else judge(alert, of_alerts)
    return TriagedAlert(
        **vars(alert),
        **of_alerts.of(alert.id)._asdict(),
        status=standing.status,
        owner=texts.get("owner"),
        note=texts.get("note"),
        bug=texts.get("bug"),
        updated_by=records[-1].author if records else None,
        updated=records[-1].time if records else None,
        reopened=standing.reopened,
        fix=standing.fix,
        fix_marked=standing.fix_mark.time if standing.fix_mark else None,
        ranges=[f"{each.last_good}..{each.first_bad}" for each, _ in edited.ranges.get(alert.id, [])],
    )


def _latest_texts(triages: Sequence[Triage]) -> dict[str, str | None]:
    """The last value that was given for each text field. None for one that was cleared."""
    texts = {}
    for record in triages:
        for name in TEXT_FIELDS:
            if (text := getattr(record, name)) is not None:
                texts[name] = text or None
    return texts


def _without_lapsed_triage(records: Sequence[TriageRecord]) -> list[TriageRecord]:
    """The records, in which what was given with a merge no longer holds for a part that is by itself again."""
    merged_ids = {record.time: set(record.ids) for record in records if isinstance(record, Merge)}
    kept = list(records)
    given = []
    for place, record in enumerate(records):
        if isinstance(record, Triage) and record.time in merged_ids:
            given.append(place)
        elif isinstance(record, Split) and record.taken:
            for earlier in given:
                triage = kept[earlier]
                sides = [set(triage.ids) & set(record.taken), set(triage.ids) - set(record.taken)]
                lapsed = {name for side in sides if len(side & merged_ids[triage.time]) < 2 for name in side}
                kept[earlier] = msgspec.structs.replace(triage, ids=tuple(set(triage.ids) - lapsed))
    return kept


def _former_ids(
    snapshot: Snapshot, edited: EditedAlerts, records: Sequence[TriageRecord], present_ids: dict[str, str]
) -> dict[str, str]:
    """Where the ids lead that splits gave out and no alert has: to most of their changes, or else to their source."""
    former: dict[str, str] = {}
    for split in records:
        if isinstance(split, Split) and split.new_id not in present_ids:
            points = points_near(snapshot, split.direction, split.anchors)
            holders = edited.changes.filter(pl.col("point_index").is_in(list(points)))["alert"].mode().sort()
            sources = (present_ids.get(name) or former.get(name) for name in split.ids)
            if heir := next(filter(None, (*holders, *sources)), None):
                former[split.new_id] = heir
    return former
