"""What people said about rows of a comparison."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import msgspec

from benchlake.etl.lake.journal import Journal
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.triage.conflicts import FieldEdit, refuse_conflicts
from benchlake.etl.triage.records import checked_address, checked_text
from benchlake.models.errors import UsageError

MOST_ROWS = 1000
"""The most rows that one note may cover. Its records list their keys, and the journal is read whole."""
_KEY = re.compile(r"[0-9a-f]{1,64}")
_checked_note = partial(checked_text, "note")


class RowNote(msgspec.Struct, frozen=True):
    """A note on rows of a comparison. It replaces earlier notes on those rows, and an empty text removes them."""

    keys: tuple[str, ...]
    versions: str
    """A row's key names two series. This says which of their versions were compared, as `REF > CMP`.

    A record without an `address` has the filters that selected them instead.
    """
    text: str
    author: str
    time: datetime
    address: str | None = None
    """The query that shows its comparison."""


class SeenNote(NamedTuple):
    """The row that someone had open, and the text of its note when they began to type."""

    key: str
    text: str


ROW_NOTES = Journal("row_notes", RowNote)


def set_note(
    lake: LakeStore, author: str, rows: Mapping[str, str], text: str, address: str, seen: SeenNote | None = None
) -> None:
    """Record a note on some rows, or remove theirs with an empty text. `rows` has the versions of each by its key.

    If someone else has replaced the note that was `seen`, this raises EditConflictError and writes nothing.
    """
    if not 0 < len(rows) <= MOST_ROWS or not all(map(_KEY.fullmatch, rows)):
        raise UsageError(f"a note needs the keys of 1 to {MOST_ROWS:,} rows; choose fewer, or decide on their finding")
    now = datetime.now(UTC)
    notes = [
        RowNote(
            tuple(key for key in rows if rows[key] == versions),
            checked_text("name of the versions", versions),
            _checked_note(text),
            author,
            now,
            checked_address(address),
        )
        for versions in dict.fromkeys(rows.values())
    ]
    if seen is None or (tuple(rows), notes[0].text) != ((seen.key,), seen.text):
        ROW_NOTES.extend(lake, lambda stored: [note for note in notes if _is_news(note, seen, stored)])


def _is_news(note: RowNote, seen: SeenNote | None, stored: Sequence[RowNote]) -> bool:
    """False if all its rows have its text already. A conflict is an error."""
    latest = {key: each for each in stored if each.versions == note.versions for key in each.keys}
    if seen and (last := latest.get(seen.key)):
        refuse_conflicts([FieldEdit("note", seen.text, note.text, last.text, last.author, _checked_note)])
    # A row may have its note from a record that names its versions in the other way, so a removal is always kept.
    return any(key not in latest or latest[key].text != note.text for key in note.keys)
