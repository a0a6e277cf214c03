"""What bisections of alerts found. The records narrow those alerts on every read."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import msgspec
import polars as pl

from benchlake.etl.analysis.culprits.paired_builds import Pin
from benchlake.etl.analysis.culprits.placing import place_alert
from benchlake.etl.analysis.culprits.ranges import Ancestry, is_same_commit
from benchlake.etl.lake.journal import Journal
from benchlake.etl.snapshot.alerts import Alert
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.code.pins import Code, CodeRange


class RecordedBisection(msgspec.Struct, frozen=True):
    """A step that pairs of measurements confirmed, in one test of an alert."""

    time: datetime
    author: str
    ids: tuple[str, ...]
    """Every id that the alert had then."""
    searched: tuple[str, str]
    """The commits of the alert's last good and first bad run then."""
    good: str
    bad: str
    commits: int
    """How many `bad` has beyond `good`."""
    subject: str
    """Of `bad`."""
    test_id: str
    change_percent: float | None
    """None from a level of zero."""


BISECTIONS = Journal("bisections", RecordedBisection)


def with_bisections(
    snapshot: Snapshot, alert: Alert, changes: pl.DataFrame, records: Sequence[RecordedBisection]
) -> Alert:
    """The alert as its bisections narrow it. Where they disagree, the newest holds.

    `changes` has the changes of all alerts, with their ids in `alert`.
    """
    own = [record for record in reversed(records) if not set(record.ids).isdisjoint(alert.ids)]
    if not (own := [record for record in own if _still_applies(snapshot, alert, record)]):
        return alert
    leading = changes.filter(alert=alert.id, direction=alert.direction)
    placed = place_alert(snapshot, alert, leading, [_pin(record) for record in own])
    subjects = {record.bad: record.subject for record in own}
    return replace(placed, culprit_subject=placed.culprit_subject or subjects.get(placed.culprit or ""))


def _still_applies(snapshot: Snapshot, alert: Alert, record: RecordedBisection) -> bool:
    """False if later runs have moved the alert's range, and the lake lacks the commits to tell whether they overlap."""
    ancestry = Ancestry(snapshot)
    ends = [ancestry.code_at(alert.good_result_index), ancestry.code_at(alert.bad_result_index)]
    if all(map(ancestry.is_stored, (*ends, Code(record.good), Code(record.bad)))):
        return True
    return all(is_same_commit(end.commit, then) for end, then in zip(ends, record.searched, strict=True))


def _pin(record: RecordedBisection) -> Pin:
    source = f"A bisection on {record.time:%Y-%m-%d}"
    return Pin(CodeRange(Code(record.good), Code(record.bad)), source, record.commits)
