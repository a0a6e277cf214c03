"""Dated lab notes, such as "firmware upgraded"."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec
import polars as pl

from benchlake.etl.lake.journal import Journal
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.schemas import TIME
from benchlake.etl.snapshot.matching import matching_values, unmatched_filters
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.records import checked_name, checked_text
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection, parse_bound


class Note(msgspec.Struct, frozen=True):
    """A note on the lab. A later record with the same id replaces it, and one without text withdraws it."""

    id: str
    time: datetime
    """When the event happened. `created` is when the note was written."""
    text: str
    testbed: str | None
    """None for the whole lab."""
    author: str
    created: datetime


NOTES = Journal("notes", Note)
_SCHEMA = pl.Schema({name: TIME if name in ("time", "created") else pl.String for name in Note.__struct_fields__})


def notes_table(records: Sequence[Note]) -> pl.DataFrame:
    """The notes that have not been withdrawn, oldest first."""
    standing = [note for note in _latest_by_id(records).values() if note.text]
    return pl.DataFrame(list(map(msgspec.structs.astuple, standing)), _SCHEMA, orient="row").sort("time", "created")


def add_note(
    lake: LakeStore, snapshot: Snapshot, author: str, text: str, time: str | None = None, testbed: str | None = None
) -> Note:
    """Record a note. Without a time it is dated now, and without a testbed it holds for the whole lab."""
    if not (text := checked_text("note", text)):
        raise UsageError("the note is empty; say what happened")
    now = datetime.now(UTC)
    place = _stored_testbed(snapshot, checked_name("testbed", testbed or ""))
    note = Note(f"n{secrets.token_hex(4)}", parse_bound(time, "time") or now, text, place, author, now)
    NOTES.append(lake, [note])
    return note


def remove_note(lake: LakeStore, author: str, note_id: str) -> None:
    if (note := _latest_by_id(NOTES.read(lake)).get(note_id)) is None:
        raise UsageError(f"no note has the id {note_id[:40]!r}; `benchlake notes` lists them")
    NOTES.append(lake, [msgspec.structs.replace(note, text="", author=author, created=datetime.now(UTC))])


def _latest_by_id(records: Sequence[Note]) -> dict[str, Note]:
    return {note.id: note for note in records}


def _stored_testbed(snapshot: Snapshot, typed: str) -> str | None:
    """The testbed as the lake spells it. An unknown one is an error, since its note would show on no chart."""
    if not typed:
        return None
    if unmatched := unmatched_filters(snapshot, Selection((("testbed", typed),))):
        raise UsageError(unmatched[0])
    first, *others = matching_values(snapshot, "testbed", typed)
    if others:
        raise UsageError("a note is for one testbed or for all; add one note for each")
    return first
