"""Triaging, merging and splitting alerts. Each call checks all its input, then writes all its records at once."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.matching import select_changes
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.edits import anchors_of
from benchlake.etl.triage.records import (
    STATUSES,
    TRIAGE,
    Merge,
    Split,
    Triage,
    TriageRecord,
    checked_link,
    checked_name,
    checked_text,
    parse_status,
)
from benchlake.etl.triage.triaged_alerts import TriagedAlert, TriagedAlerts
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection


def triage(
    lake: LakeStore,
    triaged: TriagedAlerts,
    author: str,
    ids: Sequence[str],
    *,
    status: str | None = None,
    owner: str | None = None,
    note: str | None = None,
    bug: str | None = None,
) -> list[str]:
    """Set the given fields of these alerts, and return the alerts' present ids.

    None leaves a field as it is, and an empty text clears it.
    """
    if all(field is None for field in (status, owner, note, bug)):
        raise UsageError("nothing to record; give a status, an owner, a note or a bug link")
    fields = (
        None if status is None else parse_status(status),
        owner and checked_name("owner", owner),
        note and checked_text("note", note),
        bug and checked_link(bug),
    )
    now = datetime.now(UTC)
    alerts = _require_alerts(triaged, ids)
    TRIAGE.append(lake, [Triage(now, author, each.ids, each.series, each.impact, *fields) for each in alerts])
    return [alert.id for alert in alerts]


def merge(lake: LakeStore, triaged: TriagedAlerts, author: str, ids: Sequence[str]) -> str:
    """Make these alerts one, and return its id, which is that of the first.

    It takes the most pressing of their statuses, so that a closed part does not silence an open one.
    """
    alerts = _require_alerts(triaged, ids)
    if len(alerts) < 2:
        raise UsageError("merging takes two or more different alerts")
    if len({alert.direction for alert in alerts}) > 1:
        raise UsageError("a regression and a progression cannot be one alert; choose alerts of one direction")
    now = datetime.now(UTC)
    all_ids = tuple(name for alert in alerts for name in alert.ids)
    records: list[TriageRecord] = [Merge(now, author, tuple(alert.id for alert in alerts))]
    if len(statuses := {alert.status for alert in alerts}) > 1:
        series = sum(each.series for each in alerts)
        # Impact grows with the root of the number of tests, so parts add up in squares.
        impact = sum(each.impact**2 for each in alerts) ** 0.5
        records.append(Triage(now, author, all_ids, series, impact, min(statuses, key=STATUSES.index)))
    TRIAGE.append(lake, records)
    return all_ids[0]


def split(
    lake: LakeStore, snapshot: Snapshot, triaged: TriagedAlerts, author: str, alert_id: str, selection: Selection
) -> str:
    """Make the selected series of an alert a new, open one, and return its id."""
    alert = triaged.require(alert_id)
    own = triaged.changes_of(alert)
    chosen = own.join(select_changes(snapshot, selection, unconfirmed=True), "point_index", "semi")
    anchors = dict(anchors_of(snapshot, chosen))
    if len(anchors) in (0, own["series_index"].n_unique()):
        share = "all" if anchors else "none"
        raise UsageError(f"that selects {share} of the series of {alert.id}; select only those that are to leave")
    new_id = f"{alert.direction[0]}{secrets.token_hex(4)}"  # Longer than any id from analysis.
    record = Split(datetime.now(UTC), author, alert.ids, new_id, alert.direction, tuple(anchors.items()))
    TRIAGE.append(lake, [record])
    return new_id


def _require_alerts(triaged: TriagedAlerts, ids: Sequence[str]) -> list[TriagedAlert]:
    """The alerts that these ids name, each once. An unknown id is an error."""
    if not ids:
        raise UsageError("no alert is selected; choose at least one")
    return list({alert.id: alert for alert in map(triaged.require, dict.fromkeys(ids))}.values())
