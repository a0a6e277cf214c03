"""A command for each row of the table of queries."""

from typing import Any

import typer

from benchlake.commands.options import LakeUrl, OutputFile, OutputFormat, Since, Until, Where
from benchlake.commands.query_options import given_options, with_options_of
from benchlake.etl.queries.table import QUERIES
from benchlake.etl.queries.table.query import Query

app = typer.Typer()


def _add_command(query: Query[Any]) -> None:
    @app.command(query.command, help=query.summary)
    @with_options_of(query)
    def print_rows(
        *,
        lake: LakeUrl = None,
        where: Where = None,
        since: Since = None,
        until: Until = None,
        form: OutputFormat = None,
        output: OutputFile = None,
        **values: object,
    ) -> None:
        from benchlake.commands.reading import open_selection
        from benchlake.commands.writing import write_rows

        options = given_options(query, values)
        context, selection = open_selection(
            lake, where, since, until, query.open_keys, extent=lambda selection: query.extent(selection, options)
        )
        rows = query.rows(context, selection, options)
        write_rows(rows, form, output, query.brief_columns(rows, options) if query.brief_columns else None)


for _query in QUERIES.values():
    if _query.name != "compare":  # It has formats of its own, which `compare.py` writes.
        _add_command(_query)
