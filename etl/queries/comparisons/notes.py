"""The notes on the rows of a comparison. A note belongs to a row's two series and to the versions that it compares."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from benchlake.etl.queries.comparisons.engine import Comparison
from benchlake.etl.queries.comparisons.version_names import VERSION_PAIR
from benchlake.etl.queries.releases.versions import VERSION_KEYS
from benchlake.etl.triage.row_notes import RowNote
from benchlake.models.selection import Selection


class RowNotes(NamedTuple):
    """Notes by the key of their row."""

    present: dict[str, RowNote]
    earlier: dict[str, RowNote]
    """For rows that have had no note for these versions, the newest that they have for others."""


def notes_of(comparison: Comparison, records: Sequence[RowNote]) -> RowNotes:
    by_key = defaultdict(list)
    for note in records:
        for key in note.keys:
            by_key[key].append(note)
    rows = comparison.rows.select("key", "ref_version", "cmp_version", "ref_first_result", "cmp_first_result")
    rows = rows.filter(pl.col("key").is_in(list(by_key)))
    times = comparison.snapshot.results["start_time"]
    began = pl.max_horizontal(pl.lit(times.gather(rows[f"{side}_first_result"])) for side in ("ref", "cmp"))
    selected = " > ".join(map(_filters_text, comparison.question.selections)).strip()
    found = RowNotes({}, {})
    for key, versions, start in rows.select("key", VERSION_PAIR, began.alias("start")).rows():
        # A note without an address names the filters. It is not about a version that was first measured after it.
        own = [
            note
            for note in by_key[key]
            if (
                note.versions == versions
                if note.address is not None
                else note.versions == selected and note.time > start
            )
        ]
        newest = (own or by_key[key])[-1]
        if newest.text:
            (found.present if own else found.earlier)[key] = newest
    return found


def _filters_text(side: Selection) -> str:
    versions = sorted(f"{key}={value}".lower() for key, value in side.filters if key in VERSION_KEYS)
    bounds = [("since", side.since), ("until", side.until)]
    days = [f"{key}={time:%Y-%m-%d}" for key, time in bounds if time]
    return " ".join([*versions, *days])
