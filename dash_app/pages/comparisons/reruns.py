"""What to run again, so that the rows with too few runs can be judged."""

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.request import Request
from benchlake.etl.queries.comparisons import Comparison
from benchlake.etl.queries.comparisons.reruns import reruns
from benchlake.models.rows import Row

MOST_IDS = 5
"""Tests without tags are named, up to this many. The CSV has all."""


def reruns_table(request: Request, comparison: Comparison, rows: pl.DataFrame) -> Child:
    found = reruns(comparison, rows)
    if found.is_empty():
        return kit.empty_state("Nothing to run again", "Every row has enough runs to be judged.", icon="check")
    columns = [
        Column("job", "Job", wrap=True),
        Column("testbed", "Testbed"),
        Column("version", "Version", lambda row: el(html.Span, row["version"], cls="unbroken")),
        Column("tests", "Tests"),
        Column("selected", "Selected"),
        Column("tags", "What to run", _selection_cell, wrap=True),
    ]
    advice = "One more run of these tests lets their rows be judged. Each tag expression selects them within its job."
    numbered = found.with_row_index("row")
    table = kit.table(request, numbered, columns, name="rerun", filename="rerun.csv")
    return [el(html.P, advice, cls="muted"), el(html.Div, table, cls="comparison-rows reruns")]


def _selection_cell(row: Row) -> Child:
    ids = row["test_ids"].splitlines()
    more = f" and {len(ids) - MOST_IDS:,} more" if len(ids) > MOST_IDS else ""
    if not row["tags"]:
        return ", ".join(ids[:MOST_IDS]) + more
    name = f"rerun-tags-{row['row']}"
    return kit.row(
        el(html.Code, row["tags"], id=name, tabIndex=0), kit.copy_button(name, f"Copy the tags for {row['job']}")
    )
