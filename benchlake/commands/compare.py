"""The command for the query `compare`, which has more formats than the other tables."""

import logging
from enum import StrEnum
from typing import Annotated

import typer
from typer import Option

from benchlake.commands.options import FORMAT_HELP, LakeUrl, OutputFile, Since, TableFormat, Until, Where
from benchlake.commands.query_options import given_options, with_options_of
from benchlake.etl.queries.table import QUERIES
from benchlake.etl.queries.table.compare import CompareOptions, choose_rows, compare_sides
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
    from benchlake.commands.reading import open_selection
    from benchlake.commands.writing import write_chunks, write_rows
    from benchlake.etl.queries import comparisons

    options: CompareOptions = given_options(_QUERY, values)
    form = form or _FORMAT_OF_ENDING.get(output.suffix.lower() if output else "", ComparisonFormat.TABLE)
    if options.unpaired and form.name not in TableFormat.__members__:
        raise UsageError(f"--unpaired has no format {form}; use table, csv or json")

    # The comparison itself warns of filters that match nothing.
    filter_keys = tuple(text.partition("=")[0].strip() for text in where or [])
    context, selection = open_selection(lake, where, since, until, open_keys=filter_keys)
    comparison = compare_sides(context, selection, options)
    rows = choose_rows(context, comparison, options)
    for line in comparison.warnings:
        log.warning("%s", line)

    if options.unpaired:
        write_rows(comparison.unpaired, TableFormat(form), output)
        return
    if form == ComparisonFormat.JSON:
        write_rows(comparisons.table(rows), TableFormat.JSON, output)
    else:
        download = ComparisonFormat.TEXT if form == ComparisonFormat.TABLE else form
        write_chunks([comparisons.write(comparison, rows, download)], output)
    if form not in _FORMATS_WITH_UNPAIRED and len(comparison.unpaired):
        log.warning("%d tests failed, vanished or are new; --unpaired lists them", len(comparison.unpaired))
