"""The commands that show an alert, and record what people decide about alerts."""

import re
from typing import Annotated

import typer
from typer import Argument, Option

from benchlake.commands.options import Author, LakeUrl, OutputFile, OutputFormat, Since, Until, Where, author_name
from benchlake.etl.queries.table.alerts import STATUS_NAMES, UNCONFIRMED
from benchlake.etl.queries.table.extents import every_selected, recent_or_named
from benchlake.models.errors import UsageError
from benchlake.terminal import CONTROL_CHARACTERS

app = typer.Typer()

AlertArgument = Annotated[str, Argument(metavar="ID", help="An id from `benchlake alerts`.")]


@app.command()
def alert(
    alert_id: AlertArgument,
    lake: LakeUrl = None,
    report: Annotated[bool, Option("--report", help="Only the bug report, without triage and history.")] = False,
) -> None:
    """Print an alert in full, as Markdown: a bug report, the bisect trigger, and its triage."""
    from benchlake.commands.reading import open_context
    from benchlake.etl.analysis.alerts.identity import ALERT_IDS
    from benchlake.etl.queries.alert_texts import bug_report, triage_report
    from benchlake.etl.queries.dropped_alerts import dropped_alert

    context = open_context(lake, [alert_id])
    is_missing = context.triaged.find(alert_id) is None
    if is_missing and (dropped := dropped_alert(context.snapshot, ALERT_IDS.read(context.lake), alert_id)):
        raise UsageError(dropped.explanation)
    found = context.triaged.require(alert_id)
    text = bug_report(context.snapshot, context.triaged, found)
    if not report:
        text += f"\n{triage_report(context.triaged, found)}"
    print("\n".join(re.sub(CONTROL_CHARACTERS, " ", line) for line in text.splitlines()))


@app.command()
def triage(
    ids: Annotated[list[str] | None, Argument(metavar="ID...", help="Or select alerts by filters.")] = None,
    status: Annotated[str | None, Option(metavar="S", help=f"One of {STATUS_NAMES}.")] = None,
    note: Annotated[str | None, Option(metavar="TEXT", help="An empty text clears it, as for the next two.")] = None,
    bug: Annotated[str | None, Option(metavar="URL", help="A link to the bug.")] = None,
    owner: Annotated[str | None, Option(metavar="NAME", help="Who looks into it.")] = None,
    lake: LakeUrl = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    from_status: Annotated[str, Option(metavar="S", help="The statuses that filters select.")] = "open,acknowledged",
    unconfirmed: Annotated[bool, Option("--unconfirmed", help=UNCONFIRMED.text)] = False,
    author: Author = None,
) -> None:
    """Set the status, note, bug link or owner of alerts, and print their ids."""
    from benchlake.commands.reading import open_selection
    from benchlake.etl.queries.alerts import select_alerts
    from benchlake.etl.triage import decisions

    if bool(ids) == bool(where or since or until):
        raise UsageError("name the alerts either by their ids or by --where, --since and --until")
    extent = recent_or_named if ids else every_selected
    context, selection = open_selection(lake, where, since, until, extent=extent, alert_ids=ids or ())
    triaged = context.triaged
    if not ids:
        found = select_alerts(context.snapshot, triaged, selection, unconfirmed=unconfirmed, statuses=[from_status])
        if not (ids := found["id"].to_list()):
            raise UsageError(f"no alert that is {from_status} matches; change the filters or --from-status")
    done = decisions.triage(
        context.lake, triaged, author_name(author), ids, status=status, owner=owner, note=note, bug=bug
    )
    print("\n".join(done))


@app.command()
def merge(
    ids: Annotated[list[str], Argument(metavar="ID...", help="The first id stays, and the others lead to it.")],
    lake: LakeUrl = None,
    author: Author = None,
) -> None:
    """Make several alerts one, and print its id."""
    from benchlake.commands.reading import open_context
    from benchlake.etl.triage import decisions

    context = open_context(lake, ids)
    print(decisions.merge(context.lake, context.triaged, author_name(author), ids))


@app.command()
def split(
    alert_id: AlertArgument,
    lake: LakeUrl = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    author: Author = None,
) -> None:
    """Make the selected series an alert of their own, and print its id. Without filters, ID leaves its merge."""
    from benchlake.commands.reading import open_selection
    from benchlake.etl.triage import splitting

    context, selection = open_selection(lake, where, since, until, alert_ids=[alert_id])
    print(splitting.split(context.lake, context.snapshot, context.triaged, author_name(author), alert_id, selection))


@app.command()
def undo(
    target: Annotated[str, Argument(metavar="ID", help="An alert, for its newest edit; or an edit from its history.")],
    lake: LakeUrl = None,
    author: Author = None,
) -> None:
    """Take back a change of triage, a merge, a split or an undo."""
    from benchlake.commands.reading import open_context
    from benchlake.etl.triage import undo as undoing

    context = open_context(lake, [target])
    print(re.sub(CONTROL_CHARACTERS, " ", undoing.undo(context.lake, context.triaged, author_name(author), target)))


@app.command()
def note(
    text: Annotated[str | None, Argument(metavar="TEXT", help="Such as 'firmware upgraded'.")] = None,
    time: Annotated[
        str | None, Option("--time", metavar="TIME", help="When it happened, in UTC. Default: now.")
    ] = None,
    testbed: Annotated[str | None, Option(metavar="T", help="Default: the whole lab.")] = None,
    remove: Annotated[str | None, Option(metavar="ID", help="Withdraw this note instead.")] = None,
    lake: LakeUrl = None,
    author: Author = None,
) -> None:
    """Add a dated lab note, which charts show, and print its id."""
    from benchlake.commands.reading import open_context
    from benchlake.etl.triage.lab_notes import add_note, remove_note

    if remove and (text or time or testbed):
        raise UsageError("--remove takes only a note's id; add the new note in a second command")
    context = open_context(lake)
    if remove:
        remove_note(context.lake, author_name(author), remove)
    else:
        print(add_note(context.lake, context.snapshot, author_name(author), text or "", time, testbed).id)


@app.command()
def notes(lake: LakeUrl = None, form: OutputFormat = None, output: OutputFile = None) -> None:
    """List the lab notes, oldest first."""
    from benchlake.commands.reading import open_context
    from benchlake.commands.writing import write_rows

    write_rows(open_context(lake).triaged.notes, form, output, ("id", "time", "testbed", "author", "text"))
