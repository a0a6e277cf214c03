"""The alerts as people see them: what analysis found, with what people then said and did."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import polars as pl

from benchlake.etl.lake.journal import JournalCache
from benchlake.etl.lake.lake import Lake
from benchlake.etl.snapshot.alerts import Alert
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.edits import with_edits
from benchlake.etl.triage.lab_notes import NOTES, Note, notes_table
from benchlake.etl.triage.records import CLOSED, STATUSES, TRIAGE, Merge, Record, Split, Status, Triage
from benchlake.models.errors import UsageError

TEXTS = ("owner", "note", "bug")
# A closed alert opens again at this many times the impact that was judged: sixteen times the tests, say.
OUTGROWN = 4


@dataclass(frozen=True, kw_only=True)
class TriagedAlert(Alert):
    """An alert with what people have said of it."""

    status: Status
    owner: str | None
    note: str | None
    bug: str | None
    updated_by: str | None
    updated: datetime | None
    reopened: bool
    """Whether it was closed, and has since grown well beyond what was judged."""


class Event(NamedTuple):
    time: datetime
    author: str
    text: str


@dataclass(frozen=True, eq=False)
class Board:
    alerts: pl.DataFrame
    """Oldest first: a column for each field of TriagedAlert."""
    changes: pl.DataFrame
    """`snapshot.changes`, row for row, with `alert` after merges and splits."""
    notes: pl.DataFrame
    """Oldest first: id, time, text, testbed (null for the whole lab), author, created."""
    records: Sequence[Record]

    def find(self, alert_id: str) -> TriagedAlert | None:
        """The alert that has this id, or had it before a merge."""
        return self._by_id.get(alert_id.strip().lower())

    def require(self, alert_id: str) -> TriagedAlert:
        if (alert := self.find(alert_id)) is None:
            raise UsageError(f"no alert has the id {alert_id[:40]!r}; `benchlake alerts --unconfirmed` lists them")
        return alert

    def changes_of(self, alert: TriagedAlert) -> pl.DataFrame:
        return self.changes.filter(pl.col("alert") == alert.id)

    def history(self, alert_id: str) -> list[Event]:
        """What people did to this alert and to those that merged into it, oldest first."""
        ids = set(alert.ids) if (alert := self.find(alert_id)) else set()
        own = [record for record in self.records if ids.intersection(_concerned(record))]
        return [Event(record.time, record.author, _described(record)) for record in own]

    @cached_property
    def _by_id(self) -> dict[str, TriagedAlert]:
        return {name: alert for alert in reversed(TriagedAlert.from_table(self.alerts)) for name in alert.ids}


def load_board(lake: Lake | JournalCache, snapshot: Snapshot) -> Board:
    """A long-running reader passes its cache, and gets the same board until something changes."""
    journals = lake if isinstance(lake, JournalCache) else JournalCache(lake)
    records = journals.read(TRIAGE)
    notes = journals.read(NOTES)
    last = _last_board(snapshot)
    for known_notes, board in last[:]:
        if board.records is records and known_notes is notes:
            return board
    board = _build(snapshot, records, notes)
    last[:] = [(notes, board)]
    return board


@per_snapshot
def _last_board(_: Snapshot) -> list[tuple[Sequence[Note], Board]]:
    return []


def _build(snapshot: Snapshot, records: Sequence[Record], notes: Sequence[Note]) -> Board:
    alerts, changes = with_edits(snapshot, [record for record in records if not isinstance(record, Triage)])
    rows = Alert.from_table(alerts)
    heirs = {name: alert.id for alert in rows for name in alert.ids}
    own = defaultdict(list)
    for record in records:
        for heir in {heirs.get(name) for name in _concerned(record)}:
            own[heir].append(record)
    table = TriagedAlert.to_table(_triaged(alert, own[alert.id]) for alert in rows)
    return Board(table, changes, notes_table(notes), records)


def _concerned(record: Record) -> tuple[str, ...]:
    return (*record.ids, record.new_id) if isinstance(record, Split) else record.ids


def _triaged(alert: Alert, records: Sequence[Record]) -> TriagedAlert:
    """Apply an alert's records, oldest first. A regression that was undone counts as fixed unless someone judged it."""
    triages = [record for record in records if isinstance(record, Triage)]
    texts = {name: text or None for record in triages for name in TEXTS if (text := getattr(record, name)) is not None}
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


def _status(alert: Alert, verdicts: dict[str, Triage]) -> Status | None:
    """The most pressing of its parts' statuses. A closing counts only if it judged most of what the alert now is."""
    standing = {verdicts[name] for name in alert.ids if name in verdicts}
    if not standing:
        return None
    status = min((record.status or "open" for record in standing), key=STATUSES.index)
    if status not in CLOSED:
        return status
    # Impact grows with the root of the number of tests, so parts add up in squares.
    series = sum(record.series for record in standing)
    weight = sum(record.impact**2 for record in standing)
    if all(name in verdicts for name in alert.ids):
        return status if alert.impact**2 <= OUTGROWN**2 * weight else None
    return status if 2 * series > alert.series and 2 * weight > alert.impact**2 else None


def _described(record: Record) -> str:
    if isinstance(record, Merge):
        return f"merged {', '.join(record.ids[1:])} into {record.ids[0]}"
    if isinstance(record, Split):
        return f"split {len(record.anchors)} series off {record.ids[0]}, as {record.new_id}"
    given = {name: getattr(record, name) for name in ("status", *TEXTS)} | {
        "status": record.status and record.status.replace("_", " ")
    }
    return "; ".join(
        f"{name}: {text}" if text else f"{name} cleared" for name, text in given.items() if text is not None
    )
