"""Triaging and merging alerts. Each call checks all its input, then writes all its records at once."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.conflicts import FieldEdit, refuse_conflicts
from benchlake.etl.triage.history import records_in_force
from benchlake.etl.triage.records import (
    TRIAGE,
    Merge,
    Triage,
    TriageRecord,
    checked_link,
    checked_name,
    checked_text,
    parse_status,
)
from benchlake.etl.triage.triaged_alerts import TriagedAlert, TriagedAlerts, apply_records
from benchlake.models.errors import UsageError

FIELD_CHECKS: dict[str, Callable[[str], Any]] = {
    "status": parse_status,
    "owner": partial(checked_name, "owner"),
    "note": partial(checked_text, "note"),
    "bug": checked_link,
}
"""The fields of an alert that people set, each with the function that gives a typed text as it is stored."""


def triage(lake: LakeStore, triaged: TriagedAlerts, author: str, ids: Sequence[str], **fields: str | None) -> list[str]:
    """Set the given `status`, `owner`, `note` and `bug` of these alerts, and return the alerts' present ids.

    None leaves a field as it is, and an empty text clears it.
    """
    if not (checked := _checked(fields)):
        raise UsageError("nothing to record; give a status, an owner, a note or a bug link")
    now = datetime.now(UTC)
    alerts = _require_alerts(triaged, ids)
    TRIAGE.append(lake, [_record(triaged, [alert], now, author, checked) for alert in alerts])
    return [alert.id for alert in alerts]


def edit_alert(
    lake: LakeStore, snapshot: Snapshot, author: str, alert_id: str, fields: Mapping[str, str], was: Mapping[str, str]
) -> None:
    """Set those of an alert's fields that differ from what they were when the author began, which `was` has.

    If someone else has since set one of those to something else, this raises EditConflictError and writes nothing.
    """
    typed = _checked({name: text for name, text in fields.items() if text != was.get(name)})
    # A field that differs from `was` only in its spacing has not been edited either.
    wanted = {name: text for name, text in typed.items() if text != was.get(name)}

    # It runs between the journal's read and its conditional write, so no thread or replica can come between.
    def new_records(stored: list[TriageRecord]) -> list[TriageRecord]:
        triaged = apply_records(snapshot, stored)
        alert = triaged.require(alert_id)
        changed = {name: text for name, text in wanted.items() if text != (getattr(alert, name) or "")}
        refuse_conflicts(
            [_field_edit(triaged, alert, name, was[name], changed[name]) for name in changed if name in was]
        )
        return [_record(triaged, [alert], datetime.now(UTC), author, changed)] if changed else []

    TRIAGE.extend(lake, new_records)


def merge(lake: LakeStore, triaged: TriagedAlerts, author: str, ids: Sequence[str], **fields: str | None) -> str:
    """Make these alerts one, with these `fields` as in `triage`, and return its id, which is that of the first.

    Without a status it shows the most pressing of theirs, so that a closed part does not silence an open one.
    """
    checked = _checked(fields)
    alerts = _require_alerts(triaged, ids)
    if len(alerts) < 2:
        raise UsageError("merging takes two or more different alerts")
    if len({alert.direction for alert in alerts}) > 1:
        raise UsageError("a regression and a progression cannot be one alert; choose alerts of one direction")
    now = datetime.now(UTC)
    records: list[TriageRecord] = [Merge(now, author, tuple(alert.id for alert in alerts))]
    if checked:
        records.append(_record(triaged, alerts, now, author, checked))
    TRIAGE.append(lake, records)
    return alerts[0].id


def _record(
    triaged: TriagedAlerts, alerts: Sequence[TriagedAlert], time: datetime, author: str, fields: Mapping[str, Any]
) -> Triage:
    """The record that sets these fields of one alert, or of several that become one, with how they stand now."""
    return Triage(
        time,
        author,
        ids=tuple(name for alert in alerts for name in alert.ids),
        series=sum(alert.series for alert in alerts),
        # Impact grows with the root of the number of tests, so parts add up in squares.
        impact=sum(alert.impact**2 for alert in alerts) ** 0.5,
        newest=max(triaged.newest_runs[alert.id] for alert in alerts),
        had_recovered=all(alert.recovery == "recovered" for alert in alerts),
        **fields,
    )


def _checked(fields: Mapping[str, str | None]) -> dict[str, Any]:
    """The fields that are not None, as they are stored."""
    return {name: FIELD_CHECKS[name](text) for name, text in fields.items() if text is not None}


def _field_edit(triaged: TriagedAlerts, alert: TriagedAlert, name: str, was: str, wanted: str) -> FieldEdit:
    stored = getattr(alert, name) or ""
    authors = [
        record.author
        for record in records_in_force(triaged.records)
        if isinstance(record, Triage) and getattr(record, name) == stored and set(record.ids) & set(alert.ids)
    ]
    # A status also changes without a record, as when its series recover.
    author = authors[-1] if authors else "the analysis"
    return FieldEdit("bug link" if name == "bug" else name, was, wanted, stored, author, FIELD_CHECKS[name])


def _require_alerts(triaged: TriagedAlerts, ids: Sequence[str]) -> list[TriagedAlert]:
    """The alerts that these ids name, each once. An unknown id is an error."""
    if not ids:
        raise UsageError("no alert is selected; choose at least one")
    return list({alert.id: alert for alert in map(triaged.require, dict.fromkeys(ids))}.values())
