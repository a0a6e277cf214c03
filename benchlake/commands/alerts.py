"""The commands that list alerts, and record what people say of them."""

import re
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from benchlake.commands.options import LakeUrl, OutputFile, OutputFormat, Since, Until, Where
from benchlake.models.errors import UsageError
from benchlake.terminal import CONTROL_CHARACTERS

if TYPE_CHECKING:
    from benchlake.commands.question import Question
    from benchlake.etl.triage.board import Board

app = typer.Typer()

_STATUSES = "open, acknowledged, expected, false_alarm or fixed"
AlertId = Annotated[str, Argument(metavar="ID", help="An id from `benchlake alerts`.")]
Author = Annotated[str | None, Option(metavar="NAME", help="Who is recorded. Default: your login name.")]
WithUnconfirmed = Annotated[bool, Option("--unconfirmed", help="Also those that only the newest run shows.")]


@app.command()
def alerts(
    lake: LakeUrl = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    status: Annotated[list[str] | None, Option(metavar="S", help=f"Only {_STATUSES}; a,b means either.")] = None,
    unconfirmed: WithUnconfirmed = False,
    form: OutputFormat = None,
    output: OutputFile = None,
) -> None:
    """List the alerts that have a selected change, the greatest impact first."""
    from benchlake.commands.writing import write_rows
    from benchlake.etl.queries import alerts

    asked, board = _ask(lake, where, since, until)
    rows = alerts.alerts(asked.snapshot, board, asked.selection, unconfirmed=unconfirmed, statuses=status)
    shown = ["id", "start_time", "direction", "status", "series", "change_percent", "last_good", "first_bad"]
    shown += ["suspect"] if rows["suspect"].count() else []
    write_rows(rows, form, output, [*shown, *["confirmed"] * unconfirmed, "title"])


@app.command()
def alert(
    alert_id: AlertId,
    lake: LakeUrl = None,
    report: Annotated[bool, Option("--report", help="Only the bug report, without triage and history.")] = False,
) -> None:
    """Print an alert in full, as Markdown: a bug report, the bisect trigger, and its triage."""
    from benchlake.etl.queries.alert_texts import bug_report, triage_report

    asked, board = _ask(lake)
    found = board.require(alert_id)
    text = bug_report(asked.snapshot, board, found) + ("" if report else f"\n{triage_report(board, found)}")
    print("\n".join(re.sub(CONTROL_CHARACTERS, " ", line) for line in text.splitlines()))


@app.command()
def triage(
    ids: Annotated[list[str] | None, Argument(metavar="ID...", help="Or select alerts by filters.")] = None,
    status: Annotated[str | None, Option(metavar="S", help=f"One of {_STATUSES}.")] = None,
    note: Annotated[str | None, Option(metavar="TEXT", help="An empty text clears it, as for the next two.")] = None,
    bug: Annotated[str | None, Option(metavar="URL", help="A link to the bug.")] = None,
    owner: Annotated[str | None, Option(metavar="NAME", help="Who looks into it.")] = None,
    lake: LakeUrl = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    from_status: Annotated[str, Option(metavar="S", help="The statuses that filters select.")] = "open,acknowledged",
    unconfirmed: WithUnconfirmed = False,
    author: Author = None,
) -> None:
    """Set the status, note, bug link or owner of alerts, and print their ids."""
    from benchlake.etl.queries.alerts import select_alerts
    from benchlake.etl.triage import decisions

    if bool(ids) == bool(where or since or until):
        raise UsageError("name the alerts either by their ids or by --where, --since and --until")
    asked, board = _ask(lake, where, since, until)
    if not ids:
        found = select_alerts(asked.snapshot, board, asked.selection, unconfirmed=unconfirmed, statuses=[from_status])
        if not (ids := found["id"].to_list()):
            raise UsageError(f"no alert that is {from_status} matches; change the filters or --from-status")
    done = decisions.triage(asked.lake, board, author_name(author), ids, status=status, owner=owner, note=note, bug=bug)
    print("\n".join(done))


@app.command()
def merge(
    ids: Annotated[list[str], Argument(metavar="ID...", help="The first id stays, and the others lead to it.")],
    lake: LakeUrl = None,
    author: Author = None,
) -> None:
    """Make several alerts one, and print its id."""
    from benchlake.etl.triage import decisions

    asked, board = _ask(lake)
    print(decisions.merge(asked.lake, board, author_name(author), ids))


@app.command()
def split(alert_id: AlertId, lake: LakeUrl = None, where: Where = None, author: Author = None) -> None:
    """Make the series that --where selects an alert of their own, and print its id."""
    from benchlake.etl.triage import decisions

    asked, board = _ask(lake, where)
    print(decisions.split(asked.lake, asked.snapshot, board, author_name(author), alert_id, asked.selection))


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
    from benchlake.etl.triage.lab_notes import add_note, remove_note

    if remove and (text or time or testbed):
        raise UsageError("--remove takes only a note's id; add the new note in a second command")
    asked, _ = _ask(lake)
    if remove:
        remove_note(asked.lake, author_name(author), remove)
    else:
        print(add_note(asked.lake, asked.snapshot, author_name(author), text or "", time, testbed).id)


@app.command()
def notes(lake: LakeUrl = None, form: OutputFormat = None, output: OutputFile = None) -> None:
    """List the lab notes, oldest first."""
    from benchlake.commands.writing import write_rows

    write_rows(_ask(lake)[1].notes, form, output, ("id", "time", "testbed", "author", "text"))


def _ask(
    lake: str | None, where: list[str] | None = None, since: str | None = None, until: str | None = None
) -> "tuple[Question, Board]":
    from benchlake.commands.question import ask
    from benchlake.etl.triage.board import load_board

    asked = ask(lake, where, since, until)
    return asked, load_board(asked.lake, asked.snapshot)


def author_name(given: str | None) -> str:
    from benchlake.etl.triage.records import checked_name, local_user

    return checked_name("author", given or "") or local_user()
