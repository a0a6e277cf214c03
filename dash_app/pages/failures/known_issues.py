"""The known issues of /failures, and the form that records one."""

from os.path import commonprefix

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, Tone, el
from benchlake.dash_app.request import Request
from benchlake.etl.queries.lab.known_issues import CLOSED, GONE, OCCURS, known_issues
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.known_issues import KNOWN_ISSUES, LONGEST_PATTERN
from benchlake.models.rows import Row
from benchlake.models.selection import Selection

_STATUS_TONES: dict[str, Tone] = {OCCURS: "warn", GONE: "good"}


def issues_view(snapshot: Snapshot, request: Request, selection: Selection) -> Child:
    """The table of known issues with their status in the selection, and a form for a new one."""
    found = known_issues(snapshot, selection, request.journals.read(KNOWN_ISSUES))
    new_issue_card = kit.card(
        issue_form(request, None), title="Record a known issue", note="In a pattern, * stands for any text"
    )
    if found.is_empty():
        return [kit.empty_state("No known issues", "Open a group of failures to record one from it."), new_issue_card]
    columns = [
        Column("title", "Issue", lambda row: kit.external_link(row["title"], row["bug"]), wrap=True),
        Column(
            "status",
            "Status",
            lambda row: kit.badge(row["status"].capitalize(), _STATUS_TONES.get(row["status"], "neutral")),
        ),
        Column("test_pattern", "Tests", lambda row: row["test_pattern"] or "any", wrap=True),
        Column("message_pattern", "Message", lambda row: row["message_pattern"] or "any", wrap=True),
        Column("affected", "Tests now"),
        Column("failed", "Failures"),
        Column("last_seen", "Last seen"),
        Column("id", "Id", lambda row: _id_cell(request, row)),
    ]
    return [kit.table(request, found, columns, filename="known_issues.csv"), new_issue_card]


def issue_form(request: Request, group: Row | None) -> Child:
    """The form that records a known issue, filled in from a row of `failure_groups` if one is given."""
    common_prefix = commonprefix(group["test_ids"])[:LONGEST_PATTERN] if group else ""  # noqa: RUF071 - ids are no paths
    fields = [
        kit.text_input("title", "Title", wide=True, required=True, placeholder="What is wrong"),
        kit.text_input("bug", "Bug link", type="url", placeholder="https://"),
        kit.text_input("test", "Test id contains", common_prefix, wide=True),
        kit.text_input("message", "Message contains", group["pattern"] if group else None, wide=True),
    ]
    name = f"known issue {group['pattern']}" if group else None
    return kit.form(request, "known_issue", fields, submit="Record as known", name=name)


def _id_cell(request: Request, row: Row) -> Child:
    """The issue's id, and for a visitor who can write a button that closes or reopens it."""
    is_closed = row["status"] == CLOSED
    given = {"id": row["id"], "undo": "on" if is_closed else "off"}
    form = kit.form(request, "close_issue", given=given, submit="Reopen" if is_closed else "Close")
    name = el(html.Span, row["id"], cls="mono", title=f"{row['author']}, {kit.time_text(row['time'])}")
    return el(html.Div, name, form if request.can_write else None, cls="row row-action", in_report=kit.InReport.NEVER)
