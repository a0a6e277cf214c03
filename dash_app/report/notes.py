"""The chapter of release notes, and the table of alerts that other chapters use too."""

from collections.abc import Iterator
from functools import partial

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.pages.alerts import parts
from benchlake.dash_app.pages.comparisons.findings import decision_line
from benchlake.dash_app.report.subject import ReportSubject, Sheet
from benchlake.dash_app.request import Request
from benchlake.etl.queries.alerts import alerts
from benchlake.etl.queries.findings.decisions import DecidedFinding
from benchlake.etl.queries.findings.review import Review
from benchlake.etl.queries.findings.signoff import NotedRows, noted_rows
from benchlake.etl.queries.releases import notes
from benchlake.etl.triage.known_issues import KNOWN_ISSUES
from benchlake.etl.triage.signoffs import Decision
from benchlake.models.rows import Row
from benchlake.models.selection import Selection

ISSUE_TITLES = {
    notes.NEW: "New: no earlier release had them",
    notes.PREVIOUS: "Previous: an earlier release had them too",
    notes.FIXED: "Fixed: the previous release had them, and their tests pass now",
    notes.NOT_RETESTED: "Not retested: the previous release had them, and their tests have not passed since",
}
# A report is made to be published, so its tables of alerts name nobody.
_PERSON_COLUMNS = ("owner", "updated_by")
_COUNT_COLUMNS = [Column("testbeds", "Testbeds"), Column("tests", "Tests"), Column("failed", "Failures")]


def sheets(subject: ReportSubject) -> Iterator[Sheet]:
    """Yield the release notes. A report of trends has none."""
    if subject.release:
        yield Sheet("Release notes", partial(_draw_notes, subject, subject.release))


def subject_alerts(subject: ReportSubject) -> pl.DataFrame:
    """The alerts that belong in the report, without the columns that name people."""
    snapshot = subject.snapshot
    triaged = subject.request.triaged
    selection = Selection(subject.filters, subject.since)
    if subject.release:
        return notes.release_alerts(snapshot, triaged, subject.release, selection).drop(_PERSON_COLUMNS)
    return alerts(snapshot, triaged, selection).drop(_PERSON_COLUMNS)


def alerts_table(request: Request, found: pl.DataFrame, title: str, name: str) -> Child:
    """A table of rows of `subject_alerts`, or None if there are none."""
    columns = [
        Column("change_percent", "Change", parts.alert_cell(request, parts.size_badge)),
        Column(
            "title", "What moved", lambda row: el(html.A, row["title"], href=parts.alert_href(row["id"])), wrap=True
        ),
        Column("first_bad", "Versions", parts.alert_cell(request, lambda alert: parts.version_range(request, alert))),
        Column("suspect", "Cause", parts.alert_cell(request, parts.suspect_label), optional=True),
        Column("status", "Status", parts.alert_cell(request, parts.status_badge)),
        Column("note", "Note", _note_cell, wrap=True, optional=not any(found["bug"])),
    ]
    return kit.table(request, found, columns, name=name, title=title) if len(found) else None


def _draw_notes(subject: ReportSubject, release: str, request: Request) -> Child:
    selection = Selection(subject.filters)
    known_issues = request.journals.read(KNOWN_ISSUES)
    issues = notes.release_issues(subject.snapshot, release, selection, known_issues)
    unexplained = notes.unexplained_failures(subject.snapshot, release, selection, known_issues)
    return [
        _said_of_comparison(request, subject.review) if subject.review else None,
        el(html.H2, "Known issues", cls="report-heading"),
        _issue_tables(request, issues),
        el(html.H2, "Changes in performance", cls="report-heading"),
        _alert_tables(request, subject_alerts(subject)),
        el(html.H2, "Failures that no known issue explains", cls="report-heading"),
        _unexplained_table(request, unexplained),
    ]


def _said_of_comparison(request: Request, review: Review) -> Child:
    """Each decision and each note on the comparison's rows, in full."""

    def decided(each: DecidedFinding, decision: Decision) -> Child:
        size = "" if each.finding.rows is None else f"{kit.step_text(each.finding.change_percent)} "
        return el(html.Article, el(html.B, size + each.finding.title), decision_line(decision), cls="news")

    def noted(note: NotedRows) -> Child:
        tests = el(html.Span, ", ".join(note.tests), cls="footnote")
        return el(html.Article, el(html.P, note.text, cls="said"), tests, cls="news")

    sections = {
        "Decisions": [decided(each, each.standing) for each in review.findings if each.standing],
        "Notes on single tests": list(map(noted, noted_rows(review))),
    }
    cards = [kit.card(items, title=title, flush=True) for title, items in sections.items() if items]
    return el(html.Div, cards, cls="stack findings", in_report=kit.InReport.IF_FILLED)


def _issue_tables(request: Request, issues: pl.DataFrame) -> Child:
    """A table for each standing (new, fixed and so on) that some issue has."""
    issue = Column("title", "Issue", lambda row: kit.external_link(row["title"], row["bug"]), wrap=True)
    tables = [
        kit.table(request, own, [issue, *_COUNT_COLUMNS], name=standing.replace(" ", "_"), title=title)
        for standing, title in ISSUE_TITLES.items()
        if len(own := issues.filter(standing=standing))
    ]
    return tables or el(html.P, "No recorded issue matches a failure of this release or the one before.", cls="muted")


def _alert_tables(request: Request, found: pl.DataFrame) -> Child:
    if found.is_empty():
        return el(html.P, "No alert falls in the versions that led to this release.", cls="muted")
    has_note_or_bug = pl.any_horizontal(pl.col("note", "bug").fill_null("") != "")
    is_triaged = (pl.col("status") != "open") | has_note_or_bug
    return [
        alerts_table(request, found.filter(is_triaged), "Triaged alerts", "triaged"),
        alerts_table(request, found.filter(~is_triaged), "Alerts that nobody has triaged", "untriaged"),
    ]


def _unexplained_table(request: Request, failures: pl.DataFrame) -> Child:
    if failures.is_empty():
        return el(html.P, "None.", cls="muted")
    columns = [Column("pattern", "Message", wrap=True), *_COUNT_COLUMNS]
    return kit.table(request, failures, columns, name="unexplained")


def _note_cell(alert: Row) -> Child:
    return [alert["note"], " ", kit.external_link("Bug", alert["bug"]) if alert["bug"] else None]
