"""The triage journal as a history of edits, each of which can be undone."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from benchlake.etl.triage.records import TEXT_FIELDS, Merge, Split, Triage, TriageRecord, Undo


class TriageEvent(NamedTuple):
    """One line of an alert's history."""

    edit: str
    """The id by which it is undone."""
    time: datetime
    author: str
    text: str
    is_undone: bool
    is_undo: bool


def undone_edits(records: Sequence[TriageRecord]) -> set[str]:
    """The ids of the edits that are undone. An undo that was itself undone does not count."""
    undone: set[str] = set()
    for record in reversed(records):
        if isinstance(record, Undo) and record.edit not in undone:
            undone.add(record.undone)
    return undone


def records_in_force(records: Sequence[TriageRecord]) -> list[Triage | Merge | Split]:
    """The journal as if the undone edits had never been made."""
    undone = undone_edits(records)
    edits = [record for record in records if not isinstance(record, Undo)]
    return [record for record in edits if record.edit not in undone] if undone else edits


def events_of(records: Sequence[TriageRecord], ids: Sequence[str]) -> list[TriageEvent]:
    """What people did to the alert with these ids, oldest first."""
    undone = undone_edits(records)
    edits = by_edit(records)
    wanted = set(ids)
    return [
        TriageEvent(edit, own[0].time, own[0].author, describe(edits, edit), edit in undone, isinstance(own[0], Undo))
        for edit, own in edits.items()
        if any(wanted.intersection(record.concerned_ids) for record in own)
    ]


def by_edit(records: Sequence[TriageRecord]) -> dict[str, list[TriageRecord]]:
    """The records of each edit, by its id, oldest first."""
    edits: dict[str, list[TriageRecord]] = {}
    for record in records:
        edits.setdefault(record.edit, []).append(record)
    return edits


def describe(edits: Mapping[str, Sequence[TriageRecord]], edit: str) -> str:
    """What one of these edits did."""
    own = edits[edit]
    undos = 0
    while isinstance(own[0], Undo) and own[0].undone in edits:
        own = edits[own[0].undone]
        undos += 1
    text = "; ".join(dict.fromkeys(map(_describe_record, own)))
    if (triaged_alerts := sum(isinstance(record, Triage) for record in own)) > 1:
        text += f" (on {triaged_alerts} alerts)"
    return f"{'undid' if undos % 2 else 'redid'} “{text}”" if undos else text


def _describe_record(record: TriageRecord) -> str:
    if isinstance(record, Undo):
        return f"undid {record.undone}"
    if isinstance(record, Merge):
        return f"merged {', '.join(record.ids[1:])} into {record.ids[0]}"
    if isinstance(record, Split):
        series = len({anchor for anchor, _ in record.anchors})
        return f"split {series} series off {record.staying_ids[0]}, as {record.new_id}"
    status = record.status and record.status.replace("_", " ")
    given = {"status": status} | {name: getattr(record, name) for name in TEXT_FIELDS}
    return "; ".join(
        f"{name}: {text}" if text else f"{name} cleared" for name, text in given.items() if text is not None
    )
