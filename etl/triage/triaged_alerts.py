"""The alerts as people see them: what analysis found, with what people then said and did."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import polars as pl

from benchlake.etl.lake.journal import JournalCache
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.alerts import Alert
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.edits import with_edits
from benchlake.etl.triage.lab_notes import NOTES, Note, notes_table
from benchlake.etl.triage.records import CLOSED, STATUSES, TRIAGE, AlertStatus, Merge, Split, Triage, TriageRecord
from benchlake.models.errors import UsageError

_TEXT_FIELDS = ("owner", "note", "bug")
REOPEN_FACTOR = 4
"""A closed alert opens again above this many times the impact that was judged, as with over sixteen times the tests.

By then it is no longer the alert that someone closed.
"""


@dataclass(frozen=True, kw_only=True)
class TriagedAlert(Alert):
    """An alert with what people have said of it."""

    status: AlertStatus
    owner: str | None
    note: str | None
    bug: str | None
    updated_by: str | None
    updated: datetime | None
    reopened: bool
    """Whether it was closed, and has since grown well beyond what was judged."""


class TriageEvent(NamedTuple):
    """One line of an alert's history."""

    time: datetime
    author: str
    text: str


@dataclass(frozen=True, eq=False)
class TriagedAlerts:
    """All alerts of a snapshot with their triage, merges and splits, and the lab notes."""

    alerts: pl.DataFrame
    """Oldest first: a column for each field of TriagedAlert."""
    changes: pl.DataFrame
    """`snapshot.changes`, row for row, with `alert` after merges and splits."""
    notes: pl.DataFrame
    """Oldest first: id, time, text, testbed (null for the whole lab), author, created."""
    records: Sequence[TriageRecord]
    """The journal that was applied, oldest first."""

    def find(self, alert_id: str) -> TriagedAlert | None:
        """The alert that has this id, or had it before a merge."""
        return self._by_id.get(alert_id.strip().lower())

    def require(self, alert_id: str) -> TriagedAlert:
        """Like `find`, but an unknown id is an error."""
        if (alert := self.find(alert_id)) is None:
            raise UsageError(f"no alert has the id {alert_id[:40]!r}; `benchlake alerts --unconfirmed` lists them")
        return alert

    def changes_of(self, alert: TriagedAlert) -> pl.DataFrame:
        return self.changes.filter(pl.col("alert") == alert.id)

    def history(self, alert_id: str) -> list[TriageEvent]:
        """What people did to this alert and to those that merged into it, oldest first."""
        ids = set(alert.ids) if (alert := self.find(alert_id)) else set()
        own = [record for record in self.records if ids.intersection(_ids_concerned(record))]
        return [TriageEvent(record.time, record.author, _describe(record)) for record in own]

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
    last = _last_triaged(snapshot)
    # The list is copied, since another thread may replace its entry.
    for known_notes, triaged in last[:]:
        if triaged.records is records and known_notes is notes:
            return triaged
    triaged = apply_records(snapshot, records, notes)
    last[:] = [(notes, triaged)]
    return triaged


@per_snapshot
def _last_triaged(_: Snapshot) -> list[tuple[Sequence[Note], TriagedAlerts]]:
    """A cache of at most one entry: the newest result for this snapshot, with the notes that it was built from."""
    return []


def apply_records(snapshot: Snapshot, records: Sequence[TriageRecord], notes: Sequence[Note] = ()) -> TriagedAlerts:
    """The snapshot's alerts after these records. `load_triaged_alerts` reads the records and caches the result."""
    alerts, changes = with_edits(snapshot, [record for record in records if not isinstance(record, Triage)])
    rows = Alert.from_table(alerts)
    present_ids = {name: alert.id for alert in rows for name in alert.ids}
    records_by_alert = defaultdict(list)
    for record in records:
        for alert_id in {present_ids.get(name) for name in _ids_concerned(record)}:
            records_by_alert[alert_id].append(record)
    table = TriagedAlert.to_table(_triaged(alert, records_by_alert[alert.id]) for alert in rows)
    return TriagedAlerts(table, changes, notes_table(notes), records)


def _ids_concerned(record: TriageRecord) -> tuple[str, ...]:
    return (*record.ids, record.new_id) if isinstance(record, Split) else record.ids


def _triaged(alert: Alert, records: Sequence[TriageRecord]) -> TriagedAlert:
    """Apply an alert's records, oldest first. A regression that was undone counts as fixed unless someone judged it."""
    triages = [record for record in records if isinstance(record, Triage)]
    texts = _latest_texts(triages)
    verdicts = {name: record for record in triages if record.status for name in record.ids}
    status = _status(alert, verdicts)
    is_undone = alert.direction == "regression" and alert.undone_by
    return TriagedAlert(
        **vars(alert),
        status=status or ("fixed" if is_undone else "open"),
        owner=texts.get("owner"),
        note=texts.get("note"),
        bug=texts.get("bug"),
        updated_by=records[-1].author if records else None,
        updated=records[-1].time if records else None,
        reopened=bool(verdicts) and not status and not is_undone,
    )


def _latest_texts(triages: Sequence[Triage]) -> dict[str, str | None]:
    """The last value that was given for each text field. None for one that was cleared."""
    texts = {}
    for record in triages:
        for name in _TEXT_FIELDS:
            if (text := getattr(record, name)) is not None:
                texts[name] = text or None
    return texts


def _status(alert: Alert, verdicts: dict[str, Triage]) -> AlertStatus | None:
    """The most pressing status that was given to any of the alert's ids. `verdicts` has the last record of each id.

    None if there is none, or if the alert was closed and has outgrown what was judged.
    """
    standing = {verdicts[name] for name in alert.ids if name in verdicts}
    if not standing:
        return None
    status = min((record.status or "open" for record in standing), key=STATUSES.index)
    if status not in CLOSED:
        return status
    # Impact grows with the root of the number of tests, so parts add up in squares.
    judged_squares = sum(record.impact**2 for record in standing)
    if all(name in verdicts for name in alert.ids):
        return status if alert.impact**2 <= REOPEN_FACTOR**2 * judged_squares else None
    # The alert has merged with parts that nobody judged. It stays closed only if most of it was judged.
    judged_series = sum(record.series for record in standing)
    return status if 2 * judged_series > alert.series and 2 * judged_squares > alert.impact**2 else None


def _describe(record: TriageRecord) -> str:
    if isinstance(record, Merge):
        return f"merged {', '.join(record.ids[1:])} into {record.ids[0]}"
    if isinstance(record, Split):
        return f"split {len(record.anchors)} series off {record.ids[0]}, as {record.new_id}"
    status = record.status and record.status.replace("_", " ")
    given = {"status": status} | {name: getattr(record, name) for name in _TEXT_FIELDS}
    return "; ".join(
        f"{name}: {text}" if text else f"{name} cleared" for name, text in given.items() if text is not None
    )
