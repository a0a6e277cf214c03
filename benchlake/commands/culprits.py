"""The command that ranks a range of commits."""

import logging
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from benchlake.commands.measuring import ends_of
from benchlake.commands.options import OutputFile, OutputFormat, TableFormat
from benchlake.models.errors import UsageError

if TYPE_CHECKING:
    import polars as pl

    from benchlake.models.code.ranking import RankedCommit

app = Typer()
log = logging.getLogger(__name__)

_SHOWN = ("commit", "score", "subject", "reason")
# The `table` format is for reading at a glance. CSV and JSON have whole hashes, subjects and scores.
_SHOWN_HASH = 12
_SHOWN_SUBJECT = 60
_SHOWN_DECIMALS = 3


@app.command()
def culprits(
    span: Annotated[str, Argument(metavar="GOOD..BAD", help="The last good commit and the first bad one.")],
    suspect: Annotated[
        str | None, Option(metavar="NAME", help="A function as a profiler spells it, or a VPP graph node.")
    ] = None,
    file: Annotated[
        str | None, Option(metavar="PATH", help="The suspect's source file, to tell it from others of its name.")
    ] = None,
    callers: Annotated[
        list[str] | None, Option("--caller", metavar="NAME", help="A function that calls the suspect. Repeatable.")
    ] = None,
    tests: Annotated[
        list[str] | None,
        Option("--test", metavar="NAME", help="The name or area of a test that changed: weak evidence. Repeatable."),
    ] = None,
    git: Annotated[
        str | None,
        Option(metavar="DIR", help="A checkout or a bare repository. Default: the setting git, or this folder."),
    ] = None,
    form: OutputFormat = None,
    output: OutputFile = None,
) -> None:
    """Rank a range's commits by how likely each changed a function. Needs no lake."""
    from benchlake.commands.writing import write_rows
    from benchlake.etl.git.ranges import rank_range
    from benchlake.models.code.ranking import Leads
    from benchlake.settings import load_settings

    leads = Leads((suspect or "").strip() or None, file, callers or (), tests or ())
    if not leads.suspect and (file or callers):
        raise UsageError("--file and --caller describe a suspect; name it with --suspect")
    if not leads.suspect and not tests:
        raise UsageError("nothing to rank by; name a function with --suspect, or else the tests with --test")
    ranked = rank_range(load_settings(git=git).git_folder, *ends_of(span), leads)
    table = _table_of(ranked)
    is_for_people = form is TableFormat.TABLE or (form is None and output is None)
    write_rows(_shortened(table) if is_for_people else table, form, output, _SHOWN)
    _log_verdict(ranked, leads.suspect)


def _table_of(ranked: "list[RankedCommit]") -> "pl.DataFrame":
    import polars as pl

    from benchlake.models.code.ranking import clear_leader

    leader = clear_leader(ranked)
    rows = [
        {"commit": commit.hash, "subject": commit.subject, "score": score, "reason": reason}
        | {"leads": commit is leader, "author": commit.author, "time": commit.time}
        for commit, score, reason, _ in ranked
    ]
    return pl.DataFrame(rows)


def _shortened(table: "pl.DataFrame") -> "pl.DataFrame":
    import polars as pl

    subject = pl.col("subject")
    is_long = subject.str.len_chars() > _SHOWN_SUBJECT
    return table.with_columns(
        pl.col("commit").str.head(_SHOWN_HASH),
        pl.col("score").round(_SHOWN_DECIMALS),
        pl.when(is_long).then(subject.str.head(_SHOWN_SUBJECT - 1) + "…").otherwise(subject),
    )


def _log_verdict(ranked: "list[RankedCommit]", suspect: str | None) -> None:
    from benchlake.models.code.ranking import clear_leader

    if unread := sum(not each.commit.complete for each in ranked):
        cure = "if the clone is shallow or partial, use a full one"
        log.warning("not all the code of %d of the %d commits could be read; %s", unread, len(ranked), cure)
    if leader := clear_leader(ranked):
        log.info("%s clearly leads: %s", leader.hash[:_SHOWN_HASH], leader.subject)
    elif not suspect:
        log.info("This order is weak: it goes by the tests' names alone. `benchlake why` finds a suspect")
    elif all(each.weak for each in ranked):
        log.info("This order is weak: no commit changes %s, or a call of it. `benchlake bisect` measures", suspect)
    else:
        log.info("No commit clearly leads. `benchlake bisect` measures")
