"""The command for the query `compare`, which has more formats than the other tables."""

import logging
from enum import StrEnum
from typing import Annotated

import typer
from typer import Option

from benchlake.commands.options import FORMAT_HELP, LakeUrl, OutputFile, Since, TableFormat, Until, Where
from benchlake.commands.query_options import given_options, with_options_of
from benchlake.etl.queries.table import QUERIES
from benchlake.etl.queries.table.compare import CompareOptions, choose_rows, other_table, review_sides
from benchlake.models.errors import UsageError

app = typer.Typer()
log = logging.getLogger(__name__)


class ComparisonFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    CSIT = "csit"
    RAW = "raw"
    MARKDOWN = "markdown"
    TEXT = "text"


_QUERY = QUERIES["compare"]
_FORMAT_OF_ENDING = {".csv": ComparisonFormat.CSV, ".json": ComparisonFormat.JSON, ".md": ComparisonFormat.MARKDOWN}
# These formats list the unpaired tests below the pairs. The others leave them out, so a warning counts them.
_FORMATS_WITH_UNPAIRED = (ComparisonFormat.TABLE, ComparisonFormat.TEXT, ComparisonFormat.MARKDOWN)
# The options that ask for another table than the rows, with the columns that a terminal shows of it.
_OTHER_TABLES = {
    "unpaired": None,
    "findings": ("id", "verdict", "rows", "change_percent", "decision", "suspect", "title"),
    "rerun": ("side", "version", "job", "testbed", "tests", "selected", "tags"),
}


@app.command(help=_QUERY.summary)
@with_options_of(_QUERY)
def compare(
    *,
    lake: LakeUrl = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    form: Annotated[ComparisonFormat | None, Option("--format", case_sensitive=False, help=FORMAT_HELP)] = None,
    output: OutputFile = None,
    **values: object,
) -> None:
    from benchlake.commands.reading import open_comparison
    from benchlake.commands.writing import write_chunks, write_rows
    from benchlake.etl.queries import comparisons

    options: CompareOptions = given_options(_QUERY, values)
    form = form or _FORMAT_OF_ENDING.get(output.suffix.lower() if output else "", ComparisonFormat.TABLE)
    other = next((name for name in _OTHER_TABLES if getattr(options, name)), None)
    if other and form.name not in TableFormat.__members__:
        raise UsageError(f"--{other} has no format {form}; use table, csv or json")

    review = review_sides(*open_comparison(lake, where, since, until, options.ref, options.cmp), options)
    comparison = review.comparison
    table = other_table(review, options)
    rows = choose_rows(review, options) if table is None else table
    for line in review.warnings if options.findings else comparison.warnings:
        log.warning("%s", line)

    if other:
        write_rows(rows, TableFormat(form), output, _OTHER_TABLES[other])
    elif form == ComparisonFormat.JSON:
        write_rows(comparisons.table(rows), TableFormat.JSON, output)
    else:
        download = ComparisonFormat.TEXT if form == ComparisonFormat.TABLE else form
        counted = comparisons.filter_and_sort(comparison.rows, family=options.family)
        write_chunks([comparisons.write(review.listing(rows, counted), download)], output)
    has_unpaired = options.unpaired or options.rerun or (not other and form in _FORMATS_WITH_UNPAIRED)
    if len(comparison.unpaired) and not has_unpaired:
        log.warning("%d tests failed, vanished or are new; --unpaired lists them", len(comparison.unpaired))
