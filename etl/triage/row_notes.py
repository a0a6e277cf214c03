"""What people said about rows of a comparison."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from benchlake.etl.lake.journal import Journal
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.triage.records import checked_text
from benchlake.models.errors import UsageError

MOST_ROWS = 1000
"""The most rows that one note may cover. Its record lists their keys, and the journal is read whole."""
_KEY = re.compile(r"[0-9a-f]{1,64}")


class RowNote(msgspec.Struct, frozen=True):
    """A note on rows of a comparison. It replaces earlier notes on those rows, and an empty text removes them."""

    keys: tuple[str, ...]
    versions: str
    """A row's key names two series. This says which of their versions, builds or days were compared."""
    text: str
    author: str
    time: datetime


ROW_NOTES = Journal("row_notes", RowNote)


def notes_by_row(records: Sequence[RowNote], versions: str) -> dict[str, RowNote]:
    """The note that each row has in a comparison of these versions, by the row's key."""
    latest = {key: note for note in records if note.versions == versions for key in note.keys}
    return {key: note for key, note in latest.items() if note.text}


def set_note(lake: LakeStore, author: str, keys: Sequence[str], versions: str, text: str) -> None:
    """Record a note on the rows with these keys, or remove theirs with an empty text."""
    if not 0 < len(keys) <= MOST_ROWS or not all(map(_KEY.fullmatch, keys)):
        raise UsageError(f"a note needs the keys of 1 to {MOST_ROWS:,} rows; open a row of a comparison to write one")
    note = RowNote(
        tuple(keys),
        checked_text("name of the versions", versions),
        checked_text("note", text),
        author,
        datetime.now(UTC),
    )
    ROW_NOTES.append(lake, [note])
