"""The command that compares two selections."""

import logging
from enum import StrEnum
from typing import Annotated

import typer
from typer import Option

from benchlake.commands.options import Format, LakeUrl, OutputFile, Since, Until, Where
from benchlake.models.errors import UsageError

app = typer.Typer()
log = logging.getLogger(__name__)


class Form(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    CSIT = "csit"
    RAW = "raw"
    MARKDOWN = "markdown"
    TEXT = "text"


_ENDINGS = {".csv": Form.CSV, ".json": Form.JSON, ".md": Form.MARKDOWN}
_SIDE = "such as release=2606 or since=2026-06-01. Repeatable."


@app.command()
def compare(
    *,
    ref: Annotated[list[str] | None, Option(metavar="K=V", help=f"The reference, {_SIDE}")] = None,
    cmp: Annotated[list[str] | None, Option(metavar="K=V", help="What is compared with it. Repeatable.")] = None,
    lake: LakeUrl = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    normalise: Annotated[bool, Option("--normalise", help="Scale results to a 2 GHz processor.")] = False,
    drop_outliers: Annotated[bool, Option("--drop-outliers", help="Leave out extreme outliers.")] = False,
    least_percent: Annotated[float, Option(metavar="PERCENT", help="The least change that matters.")] = 1.0,
    verdict: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only worse, better, unclear or too_few; a,b means either.")
    ] = None,
    family: Annotated[str, Option(metavar="NAME", help="Only throughput, bandwidth, latency or other.")] = "all",
    unexplained: Annotated[
        bool, Option("--unexplained", help="Only regressions without a note or a triaged alert.")
    ] = False,
    match: Annotated[str, Option(metavar="WORDS", help="Only rows whose names have all these words.")] = "",
    sort: Annotated[str, Option(metavar="COLUMN", help="-COLUMN descends. Default: the worst first.")] = "",
    unpaired: Annotated[bool, Option("--unpaired", help="List the failed, vanished and new tests instead.")] = False,
    form: Annotated[
        Form | None, Option("--format", case_sensitive=False, help="Default: by the ending of -o, or else table.")
    ] = None,
    output: OutputFile = None,
) -> None:
    """Compare two selections, with a verdict for each test. By default, the latest release and the one before."""
    from benchlake.commands.question import ask
    from benchlake.commands.writing import write_chunks, write_rows
    from benchlake.etl.lake.journal import JournalCache
    from benchlake.etl.queries import comparisons
    from benchlake.etl.queries.comparisons.explanations import with_explanations
    from benchlake.etl.triage.board import load_board
    from benchlake.etl.triage.row_notes import ROW_NOTES

    form = form or _ENDINGS.get(output.suffix.lower() if output else "", Form.TABLE)
    if unpaired and form not in (Form.TABLE, Form.CSV, Form.JSON):
        raise UsageError(f"--unpaired has no format {form}; use table, csv or json")
    asked = ask(lake, where, since, until, open_keys=tuple(text.partition("=")[0].strip() for text in where or []))
    question = comparisons.Question.parse(
        asked.snapshot,
        ref or [],
        cmp or [],
        asked.selection,
        normalise=normalise,
        drop_outliers=drop_outliers,
        least_percent=least_percent,
    )
    found = comparisons.compare(asked.snapshot, question, asked.settings)
    rows = found.rows
    if unexplained:
        journals = JournalCache(asked.lake)
        rows = with_explanations(found, load_board(journals, asked.snapshot), journals.read(ROW_NOTES))
        rows = rows.filter("unexplained")
    rows = comparisons.arranged(rows, verdict or [], sort, match, family)
    for line in found.warnings:
        log.warning("%s", line)
    if unpaired:
        write_rows(found.unpaired, Format(form), output)
    elif form == Form.JSON:
        write_rows(comparisons.table(rows), Format.JSON, output)
    else:
        write_chunks([comparisons.write(found, rows, Form.TEXT if form == Form.TABLE else form)], output)
    if not unpaired and form not in (Form.TABLE, Form.TEXT, Form.MARKDOWN) and len(found.unpaired):
        log.warning("%d tests failed, vanished or are new; --unpaired lists them", len(found.unpaired))
