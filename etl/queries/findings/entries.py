"""Notes, decisions and approvals as entries that a search can find."""

import polars as pl

from benchlake.etl.lake.journal import JournalCache
from benchlake.etl.snapshot.search import ENTRIES
from benchlake.etl.triage.row_notes import ROW_NOTES
from benchlake.etl.triage.signoffs import SIGNOFFS, UNDECIDED, Approval, Decision

_LONGEST_NAME = 120


def said_entries(journals: JournalCache) -> pl.DataFrame:
    """ENTRIES and `line`, newest first, less those that a later record has wholly replaced."""
    entries = []
    noted: set[tuple[str, str]] = set()
    for note in reversed(journals.read(ROW_NOTES)):
        keys = [key for key in note.keys if (key, note.versions) not in noted]
        noted.update((key, note.versions) for key in keys)
        if keys and note.text:
            address = f"{note.address or ''}&view=rows&row={keys[0]}".lstrip("&")
            entries.append(("note", note.text, f"{note.author}, on {note.versions}", note.time, address))
    replaced: set[tuple[object, ...]] = set()
    for record in reversed(journals.read(SIGNOFFS)):
        if isinstance(record, Decision):
            anchors = {(record.verdict, record.versions, anchor) for anchor in record.anchors}
            if record.status != UNDECIDED and not anchors <= replaced:
                about = (
                    f"{record.author}, {record.status}: {record.title}, on {', '.join(record.versions)} {record.bug}"
                )
                entries.append(("decision", record.reason, about.strip(), record.time, record.address))
            replaced |= anchors
        elif isinstance(record, Approval):
            if record.state and (record.subject, record.author) not in replaced:
                name = f"{record.author} approved {', '.join(record.state.cmp_versions[:1])}"
                entries.append(("approval", name, record.note or record.subject, record.time, record.address))
            replaced.add((record.subject, record.author))
    schema = {name: ENTRIES[name] for name in ("type", "name", "detail", "time", "address")}
    rows = pl.DataFrame(entries, schema, orient="row").sort("time", descending=True)
    line = pl.concat_str("type", "name", "detail", separator=" ").str.to_lowercase()
    shown = rows.with_columns(line=line, name=pl.col("name").str.head(_LONGEST_NAME), job=pl.lit(None, pl.String))
    return shown.select(*ENTRIES, "line")
