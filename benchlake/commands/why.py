"""The command that names the functions or graph nodes behind a change."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from benchlake.commands.options import LakeUrl, OutputFile, OutputFormat, TableFormat
from benchlake.models.errors import UsageError
from benchlake.terminal import CONTROL_CHARACTERS

if TYPE_CHECKING:
    import polars as pl

app = typer.Typer()

# The `table` format is for reading at a glance. CSV and JSON have every row.
ROWS_SHOWN = 12


@app.command()
def why(
    alert_id: Annotated[str | None, Argument(metavar="[ALERT]", help="An id from `benchlake alerts`.")] = None,
    ref: Annotated[
        list[Path] | None, Option(metavar="PROFILE", help="A profile from before, or a folder of them. Repeatable.")
    ] = None,
    cmp: Annotated[list[Path] | None, Option(metavar="PROFILE", help="The same, from after.")] = None,
    cost_ratio: Annotated[
        float | None,
        Option(metavar="R", help="An operation's measured cost, after / before. Default: found from the profiles."),
    ] = None,
    lake: LakeUrl = None,
    form: OutputFormat = None,
    output: OutputFile = None,
) -> None:
    """List the functions or graph nodes behind an alert, or behind two sets of profiles, the likeliest first."""
    if alert_id is None and not (ref and cmp):
        raise UsageError("name an alert, or give profiles with both --ref and --cmp")
    if alert_id is not None and (ref or cmp or cost_ratio is not None):
        raise UsageError("an alert has its own profiles; name either the alert, or --ref and --cmp")

    from benchlake.commands.reading import open_context
    from benchlake.commands.writing import format_of, write_chunks, write_rows
    from benchlake.etl.queries.why import cause_of_alert, cause_of_files, why_table

    if alert_id is None:
        cause = cause_of_files(ref or [], cmp or [], cost_ratio)
    else:
        cause = cause_of_alert(open_context(lake, [alert_id]), alert_id)
    rows = why_table(cause)
    is_for_people = format_of(form, output) == TableFormat.TABLE
    sentence = re.sub(CONTROL_CHARACTERS, " ", cause.text)
    if is_for_people and output is None:
        write_chunks([f"{sentence}\n\n".encode()], None)
    else:
        print(sentence, file=sys.stderr)
    write_rows(_at_a_glance(rows) if is_for_people else rows, form, output)


def _at_a_glance(rows: "pl.DataFrame") -> "pl.DataFrame":
    """The first rows, with shares in percent."""
    import polars as pl

    def percent(name: str) -> pl.Expr:
        # Adding zero turns -0.0 into 0.0.
        return (((pl.col(name) * 100).round(1) + 0.0).cast(pl.String) + "%").str.pad_start(len(name))

    return rows.head(ROWS_SHOWN).select("name", *map(percent, ("ref_share", "cmp_share", "share_of_change")), "file")
