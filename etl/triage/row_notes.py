"""What people said about rows of a comparison."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import msgspec

from benchlake.etl.lake.journal import Journal
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.triage.conflicts import FieldEdit, refuse_conflicts
from benchlake.etl.triage.records import checked_text
from benchlake.models.errors import UsageError

MOST_ROWS = 1000
"""The most rows that one note may cover. Its record lists their keys, and the journal is read whole."""
_KEY = re.compile(r"[0-9a-f]{1,64}")
_checked_note = partial(checked_text, "note")


class RowNote(msgspec.Struct, frozen=True):
    """A note on rows of a comparison. It replaces earlier notes on those rows, and an empty text removes them."""

    keys: tuple[str, ...]
    versions: str
    """A row's key names two series. This says which of their versions, builds or days were compared."""
    text: str
    author: str
    time: datetime


class SeenNote(NamedTuple):
    """The row that someone had open, and the text of its note when they began to type."""

    key: str
    text: str


ROW_NOTES = Journal("row_notes", RowNote)


def notes_by_row(records: Sequence[RowNote], versions: str) -> dict[str, RowNote]:
    """The note that each row has in a comparison of these versions, by the row's key."""
    return {key: note for key, note in _latest_by_row(records, versions).items() if note.text}


def set_note(
    lake: LakeStore, author: str, keys: Sequence[str], versions: str, text: str, seen: SeenNote | None = None
) -> None:
    """Record a note on the rows with these keys, or remove theirs with an empty text.

    If someone else has replaced the note that was `seen`, this raises EditConflictError and writes nothing.
    """
    if not 0 < len(keys) <= MOST_ROWS or not all(map(_KEY.fullmatch, keys)):
        raise UsageError(f"a note needs the keys of 1 to {MOST_ROWS:,} rows; open a row of a comparison to write one")
    note = RowNote(
        tuple(keys),
        checked_text("name of the versions", versions),
        _checked_note(text),
        author,
        datetime.now(UTC),
    )
    if seen is None:
        ROW_NOTES.append(lake, [note])
    elif (note.keys, note.text) != ((seen.key,), seen.text):
        ROW_NOTES.extend(lake, partial(_unless_known, note, seen))


def _unless_known(note: RowNote, seen: SeenNote, stored: Sequence[RowNote]) -> list[RowNote]:
    """The note, or nothing if all its rows have its text already. A conflict is an error."""
    latest = _latest_by_row(stored, note.versions)
    if last := latest.get(seen.key):
        refuse_conflicts([FieldEdit("note", seen.text, note.text, last.text, last.author, _checked_note)])
    texts = {latest[key].text if key in latest else "" for key in note.keys}
    return [] if texts == {note.text} else [note]


def _latest_by_row(records: Sequence[RowNote], versions: str) -> dict[str, RowNote]:
    return {key: note for note in records if note.versions == versions for key in note.keys}
