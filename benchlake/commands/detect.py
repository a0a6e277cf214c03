"""The command that finds changes in a file."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from benchlake.commands.options import OutputFile, OutputFormat, Unconfirmed

app = typer.Typer()


class Method(StrEnum):
    ROBUST = "robust"
    MDL = "mdl"


@app.command()
def detect(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV, plain or gzip, with the columns series,value.")],
    method: Annotated[Method, typer.Option(case_sensitive=False, help="How changes are found.")] = Method.ROBUST,
    unconfirmed: Unconfirmed = False,
    form: OutputFormat = None,
    output: OutputFile = None,
) -> None:
    """List the changes in a CSV of series, oldest value first. Needs no lake."""
    from benchlake.commands.writing import write_rows
    from benchlake.etl.queries.series_file import changes_in_file

    write_rows(changes_in_file(file, method.value, unconfirmed=unconfirmed), form, output)
