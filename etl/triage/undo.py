"""Undoing an edit: a change of triage, a merge, a split or an undo. The alerts are then as if it had not been made."""

from collections.abc import Sequence
from datetime import UTC, datetime

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.triage.history import by_edit, describe, records_in_force, undone_edits
from benchlake.etl.triage.records import TRIAGE, Triage, TriageRecord, Undo
from benchlake.etl.triage.triaged_alerts import TriagedAlerts
from benchlake.models.errors import UsageError


def undo(lake: LakeStore, triaged: TriagedAlerts, author: str, target: str) -> str:
    """Undo the edit with this id, or the newest edit of the alert with this id. Returns a line on what was undone."""
    edit = _edit_named(triaged, target.strip().lower())
    records = by_edit(triaged.records)[edit]
    ids = tuple(dict.fromkeys(name for record in records for name in record.concerned_ids))
    new = Undo(datetime.now(UTC), author, ids, edit)

    # It runs between the journal's read and its conditional write, so no other edit can come between.
    def new_records(stored: list[TriageRecord]) -> list[TriageRecord]:
        if new in stored:  # The write went through, and its answer was lost.
            return []
        if edit in undone_edits(stored):
            raise UsageError(f"{edit} is undone already; the alert's history shows by whom")
        _refuse_if_built_on(stored, new)
        return [new]

    TRIAGE.extend(lake, new_records)
    text = describe(by_edit([*triaged.records, new]), new.edit)
    return text[0].upper() + text[1:]


def _edit_named(triaged: TriagedAlerts, target: str) -> str:
    if any(record.edit == target for record in triaged.records):
        return target
    if (alert := triaged.find(target)) is None:
        raise UsageError(f"no alert or edit has the id {target[:40]!r}; `benchlake alert ID` lists an alert's edits")
    # Undos are passed over, so that each call goes one step further back.
    standing = [event for event in triaged.history(alert.id) if not event.is_undone and not event.is_undo]
    if not standing:
        raise UsageError(f"{alert.id} has no edit to undo; `benchlake alert {alert.id}` shows its history")
    return standing[-1].edit


def _refuse_if_built_on(stored: Sequence[TriageRecord], new: Undo) -> None:
    """Raise UsageError if the undo removes or restores a merge or split, and a later one has regrouped its alerts."""
    before = {record.edit for record in records_in_force(stored)}
    after = {record.edit for record in records_in_force([*stored, new])}
    if before == after:
        raise UsageError(f"undoing {new.undone} would change nothing, as a later undo has the same effect")
    ids: set[str] = set()
    later = []
    for record in stored:
        if isinstance(record, Triage | Undo):
            continue
        if record.edit in before ^ after:
            ids.update(record.concerned_ids)
        elif record.edit in before and ids.intersection(record.concerned_ids):
            later.append(record)
    if later:
        last = later[-1]
        text = describe(by_edit([last]), last.edit)
        raise UsageError(f"{last.author} has since {text}; undo that first, by its id {last.edit}")
