"""Splitting an alert: some of its series leave, or an alert that was merged into it does."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime

import polars as pl

from benchlake.etl.analysis.alerts.identity import ALERT_IDS, MOST_ANCHORS
from benchlake.etl.analysis.alerts.summary import alert_direction, counted_changes
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.alerts import Alert
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.anchors import anchors_of, selected
from benchlake.etl.triage.records import LONGEST_NAME, TRIAGE, Anchor, Split
from benchlake.etl.triage.triaged_alerts import TriagedAlert, TriagedAlerts
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection


def split(
    lake: LakeStore,
    snapshot: Snapshot,
    triaged: TriagedAlerts,
    author: str,
    alert_id: str,
    selection: Selection,
    test_ids: Sequence[str] = (),
) -> str:
    """Make the selected changes of an alert one of their own, and return its id.

    With `test_ids`, only the series of exactly these tests are selected, and each test must be in the alert. With
    nothing selected, `alert_id` names a part of a merged alert, which leaves. A part that leaves whole has its id and
    triage again. Anything else becomes a new, open alert.
    """
    alert = triaged.require(alert_id)
    own = triaged.changes_of(alert)
    chosen = _chosen(snapshot, triaged, alert_id, selection, test_ids)
    if len(chosen) in (0, len(own)):
        share = "all" if len(chosen) else "none"
        raise UsageError(f"that selects {share} of the series of {alert.id}; select only those that are to leave")
    others = own.join(chosen, "point_index", "anti")
    anchors = anchors_of(snapshot, chosen)
    whole = [part for part in triaged.parts_of(alert) if _changes_of_part(triaged, part, others).is_empty()]
    taken = [name for part in whole for name in part.ids]
    taken = taken or _aliases_leaving(lake, triaged, alert, anchors, anchors_of(snapshot, others))
    direction = alert_direction(counted_changes(chosen, is_confirmed=alert.confirmed))
    record = Split(
        datetime.now(UTC),
        author,
        alert.ids,
        new_id=taken[0] if taken else f"{direction[0]}{secrets.token_hex(4)}",  # Longer than any from analysis.
        direction=direction,
        anchors=tuple(anchors),
        staying=tuple(anchors_of(snapshot, _telling_changes(others, chosen))),
        filters=selection.filters,
        since=selection.since,
        until=selection.until,
        test_ids=tuple(test_ids),
        taken=tuple(taken),
        only_parts=sum(len(_changes_of_part(triaged, part, own)) for part in whole) == len(chosen),
    )
    TRIAGE.append(lake, [record])
    return record.new_id


def _chosen(
    snapshot: Snapshot, triaged: TriagedAlerts, alert_id: str, selection: Selection, test_ids: Sequence[str]
) -> pl.DataFrame:
    """The changes that are to leave."""
    alert = triaged.require(alert_id)
    own = triaged.changes_of(alert)
    named_parts = [part for part in triaged.parts_of(alert) if alert_id.strip().lower() in part.ids]
    if named_parts and selection == Selection() and not test_ids:
        return _changes_of_part(triaged, named_parts[0], own)
    own_tests = snapshot.series["test_id"].gather(own["series_index"]).cast(pl.String)
    if gone := sorted(set(test_ids) - set(own_tests)):
        raise UsageError(f"{gone[0][:LONGEST_NAME]} is no longer in {alert.id}; untick it")
    return selected(snapshot, own, selection, test_ids)


def _changes_of_part(triaged: TriagedAlerts, part: Alert, changes: pl.DataFrame) -> pl.DataFrame:
    return changes.join(triaged.edited.part_labels.filter(alert=part.id), "point_index", "semi")


def _telling_changes(staying: pl.DataFrame, leaving: pl.DataFrame) -> pl.DataFrame:
    """The staying changes that a record needs: those in a series that also leaves, and the clearest."""
    is_shared = pl.col("series_index").is_in(leaving["series_index"].implode())
    return staying.filter(is_shared | (pl.col("evidence").rank("ordinal", descending=True) <= MOST_ANCHORS))


def _aliases_leaving(
    lake: LakeStore, triaged: TriagedAlerts, alert: TriagedAlert, leaving: Sequence[Anchor], staying: Sequence[Anchor]
) -> list[str]:
    """Of the ids of alerts that analysis merged, those that were given for series of which none stays."""
    if not alert.aliases:
        return []
    # An id's oldest record says what it was given for.
    first_records = {record.id: record for record in reversed(ALERT_IDS.read(lake))}
    series = {name: dict(first_records[name].anchors).keys() for name in alert.ids if name in first_records}
    leaving_series = dict(leaving).keys()
    staying_series = dict(staying).keys()
    names = [name for name, own in series.items() if own & leaving_series and not own & staying_series]
    # What stays needs an id too.
    parts = triaged.parts_of(alert) or [alert]
    return [] if any(set(part.ids) <= set(names) for part in parts) else names
