"""The command that finds changes in a file."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from benchlake.commands.options import OutputFile, OutputFormat
from benchlake.etl.queries.table.changes import UNCONFIRMED

app = typer.Typer()


class MethodChoice(StrEnum):
    ROBUST = "robust"
    MDL = "mdl"


@app.command()
def detect(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="A CSV, plain or gzip, with the columns series,value and perhaps run."),
    ],
    method: Annotated[
        MethodChoice, typer.Option(case_sensitive=False, help="How changes are found.")
    ] = MethodChoice.ROBUST,
    unconfirmed: Annotated[bool, typer.Option("--unconfirmed", help=UNCONFIRMED.text)] = False,
    form: OutputFormat = None,
    output: OutputFile = None,
) -> None:
    """List the changes in a CSV of series, oldest value first. Needs no lake."""
    from benchlake.commands.writing import write_rows
    from benchlake.etl.queries.series_file import changes_in_file

    write_rows(changes_in_file(file, method.value, unconfirmed=unconfirmed), form, output)
