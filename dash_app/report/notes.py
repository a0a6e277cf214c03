"""The release notes."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.pages.alerts import parts
from benchlake.dash_app.report.subject import Sheet, Subject
from benchlake.dash_app.request import Request
from benchlake.etl.queries.alerts import alerts
from benchlake.etl.queries.releases import notes
from benchlake.etl.queries.trends.series import Row
from benchlake.etl.triage.known_issues import KNOWN_ISSUES
from benchlake.models.selection import Selection

ISSUE_TITLES = {
    notes.NEW: "New: no earlier release had them",
    notes.PREVIOUS: "Previous: an earlier release had them too",
    notes.FIXED: "Fixed: the previous release had them, and their tests pass now",
    notes.NOT_RETESTED: "Not retested: the previous release had them, and their tests have not passed since",
}
# A report is made to be published, so its files name nobody.
_PEOPLE = ("owner", "updated_by")
_COUNTS = [Column("testbeds", "Testbeds"), Column("tests", "Tests"), Column("failed", "Failures")]


def sheets(subject: Subject) -> Iterator[Sheet]:
    if subject.release:
        yield Sheet("Release notes", partial(_notes, subject, subject.release))


def own_alerts(subject: Subject) -> pl.DataFrame:
    snapshot = subject.snapshot
    board = subject.request.board
    selection = Selection(subject.filters)
    if subject.release:
        return notes.release_alerts(snapshot, board, subject.release, selection).drop(_PEOPLE)
    return alerts(snapshot, board, selection).drop(_PEOPLE)


def alerts_table(request: Request, found: pl.DataFrame, title: str, name: str) -> Child:
    columns = [
        Column("change_percent", "Change", parts.cell(request, parts.size)),
        Column("title", "What moved", lambda row: el("a", row["title"], href=parts.alert_href(row["id"])), wrap=True),
        Column("first_bad", "Versions", parts.cell(request, lambda alert: parts.version_range(request, alert))),
        Column("suspect", "Cause", parts.cell(request, parts.suspect), optional=True),
        Column("status", "Status", parts.cell(request, parts.status_badge)),
        Column("note", "Note", _note, wrap=True, optional=not any(found["bug"])),
    ]
    return kit.table(request, found, columns, name=name, title=title) if len(found) else None


def _notes(subject: Subject, release: str, request: Request) -> Child:
    asked = subject.snapshot, release, Selection(subject.filters), request.journals.read(KNOWN_ISSUES)
    issues = notes.release_issues(*asked)
    unexplained = notes.unexplained_failures(*asked)
    found = own_alerts(subject)
    columns = [Column("title", "Issue", lambda row: kit.external_link(row["title"], row["bug"]), wrap=True), *_COUNTS]
    tables = [
        kit.table(request, own, columns, name=standing.replace(" ", "_"), title=title)
        for standing, title in ISSUE_TITLES.items()
        if len(own := issues.filter(standing=standing))
    ]
    is_triaged = (pl.col("status") != "open") | pl.any_horizontal(pl.col("note", "bug").fill_null("") != "")
    failures = [Column("pattern", "Message", wrap=True), *_COUNTS]
    return [
        el("h2", "Known issues", cls="report-heading"),
        tables or el("p", "No recorded issue matches a failure of this release or the one before.", cls="muted"),
        el("h2", "Changes in performance", cls="report-heading"),
        alerts_table(request, found.filter(is_triaged), "Triaged alerts", "triaged"),
        alerts_table(request, found.filter(~is_triaged), "Alerts that nobody has triaged", "untriaged"),
        None if len(found) else el("p", "No alert falls in the versions that led to this release.", cls="muted"),
        el("h2", "Failures that no known issue explains", cls="report-heading"),
        kit.table(request, unexplained, failures, name="unexplained")
        if len(unexplained)
        else el("p", "None.", cls="muted"),
    ]


def _note(alert: Row) -> Child:
    return [alert["note"], " ", kit.external_link("Bug", alert["bug"]) if alert["bug"] else None]
