"""The commands for known issues and retired jobs."""

from typing import Annotated

import typer
from typer import Argument, Option

from benchlake.commands.options import Author, LakeUrl, OutputFile, OutputFormat, Since, Until, Where, author_name

app = typer.Typer()


@app.command()
def known_issues(
    lake: LakeUrl = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    form: OutputFormat = None,
    output: OutputFile = None,
) -> None:
    """List the known issues, and whether each still occurs in the selected results."""
    from benchlake.commands.reading import open_selection
    from benchlake.commands.writing import write_rows
    from benchlake.etl.queries.lab import known_issues
    from benchlake.etl.triage.known_issues import KNOWN_ISSUES

    context, selection = open_selection(lake, where, since, until)
    found = known_issues.known_issues(context.snapshot, selection, context.journals.read(KNOWN_ISSUES))
    write_rows(found, form, output, ("id", "status", "affected", "failed", "last_seen", "title", "bug"))


@app.command()
def known_issue(
    title: Annotated[str, Argument(metavar="TITLE", help="What the issue is.")],
    test: Annotated[str, Option(metavar="PATTERN", help="A part of the test id; * stands for any text.")] = "",
    message: Annotated[str, Option(metavar="PATTERN", help="A part of the message, as written or masked.")] = "",
    bug: Annotated[str, Option(metavar="URL", help="A link to the bug.")] = "",
    lake: LakeUrl = None,
    author: Author = None,
) -> None:
    """Record a known issue, and print its id."""
    from benchlake.commands.reading import open_context
    from benchlake.etl.triage.known_issues import add_issue

    issue = add_issue(open_context(lake).lake, author_name(author), title, bug=bug, test=test, message=message)
    print(issue.id)


@app.command()
def close_issue(
    issue_id: Annotated[str, Argument(metavar="ID", help="As `known-issues` lists it.")],
    undo: Annotated[bool, Option("--undo", help="Open it again.")] = False,
    lake: LakeUrl = None,
    author: Author = None,
) -> None:
    """Close a known issue, so that it explains no more failures."""
    from benchlake.commands.reading import open_context
    from benchlake.etl.triage.known_issues import set_closed

    set_closed(open_context(lake).lake, author_name(author), issue_id, not undo)


@app.command()
def retire(
    job: Annotated[str, Argument(metavar="JOB", help="The job's whole name.")],
    undo: Annotated[bool, Option("--undo", help="Bring it back.")] = False,
    note: Annotated[str, Option(metavar="TEXT", help="Why.")] = "",
    lake: LakeUrl = None,
    author: Author = None,
) -> None:
    """Stop expecting a job to report. Its next run brings it back."""
    from benchlake.commands.reading import open_context
    from benchlake.etl.triage.retirements import set_retired

    context = open_context(lake)
    set_retired(context.lake, context.snapshot, job, not undo, author_name(author), note)
