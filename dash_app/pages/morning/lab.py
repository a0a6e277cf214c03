"""The morning page's account of the lab: tests that fail, and jobs that did not report."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined, link_to_job
from benchlake.dash_app.pages.alerts.parts import day_text
from benchlake.dash_app.pages.failures.parts import DEFAULT_LOOKBACK, MAX_MESSAGE_PREVIEW, STATES, group_issues
from benchlake.dash_app.request import Request
from benchlake.etl.queries.briefing import Briefing
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.known_issues import KnownIssue
from benchlake.models.rows import Row

MAX_UNFOLDED = 3
"""Further entries of a card are folded away, so that the page fits one screen."""
MAX_LISTED = 50
"""Entries beyond these are only counted, so that the page stays small on a bad night."""
MAX_HOVER_TESTS = 12
"""The test ids in a failure's hover text, which cannot scroll."""
MAX_NAMED_TESTBEDS = 2
"""More testbeds are only counted, since the card is narrow."""
MAX_AGE_IN_HOURS = 48
"""Below this an age is given in hours, since "1 day" would be too coarse for a daily job."""


def more_link(count: int, href: str) -> Child:
    """A link such as "4 more" to the rest of a list; None if nothing is left."""
    return el(html.A, f"{count:,} more", href=href, cls="news footnote") if count > 0 else None


def failures_href(request: Request, news: Briefing, **keys: object) -> str:
    """The address of /failures, with a period that reaches back to the briefing's oldest failure."""
    if request.get("since") or news.failed_tests.is_empty():
        return link("/failures", request.filters, **keys)
    oldest = news.failed_tests["start_time"].sort()[0]
    is_in_default_period = news.newest and not request.get("until") and news.newest - oldest < DEFAULT_LOOKBACK
    return link("/failures", request.filters, since=None if is_in_default_period else f"{oldest:%Y-%m-%d}", **keys)


def failures_card(snapshot: Snapshot, request: Request, news: Briefing, known: Sequence[KnownIssue]) -> Child:
    if news.failures.is_empty():
        return None
    rows = [
        _failure_entry(snapshot, request, news, group, known) for group in news.failures.head(MAX_LISTED).to_dicts()
    ]
    return kit.card(_folded(rows, len(news.failures)), title="Failures, by message", flush=True)


def jobs_card(news: Briefing, now: datetime) -> Child:
    if news.late_jobs.is_empty():
        return None
    newest_first = news.late_jobs.sort(pl.col("due"), descending=True).head(MAX_LISTED)
    rows = [_late_job_entry(job, now) for job in newest_first.to_dicts()]
    return kit.card(_folded(rows, len(news.late_jobs)), title="Jobs that did not report", flush=True)


def _folded(rows: list[Child], total: int) -> Child:
    """The first rows, and the others behind a "more" toggle. `total` also counts entries that have no row."""
    if total <= MAX_UNFOLDED:
        return rows
    unlisted = el(html.P, f"And {total - len(rows):,} others", cls="news footnote") if total > len(rows) else None
    summary = el(html.Summary, f"{total - MAX_UNFOLDED:,} more", cls="news footnote")
    return [rows[:MAX_UNFOLDED], el(html.Details, summary, rows[MAX_UNFOLDED:], unlisted)]


def _failure_entry(
    snapshot: Snapshot, request: Request, news: Briefing, group: Row, known: Sequence[KnownIssue]
) -> Child:
    """One row of `failure_groups`, headed by its test's name, or by a count if its tests have several names."""
    testbeds = group["testbeds"]
    hovered_ids = group["test_ids"][:MAX_HOVER_TESTS]
    href = failures_href(request, news, message=group["pattern"])
    place = ", ".join(testbeds) if len(testbeds) <= MAX_NAMED_TESTBEDS else f"{len(testbeds)} testbeds"
    names = snapshot.tests["test"].filter(snapshot.tests["test_id"].is_in(group["test_ids"])).unique()
    count = kit.count_text(group["tests"], "test")
    has_one_name = len(names) == 1
    label = names[0] if has_one_name else count
    tally = count if has_one_name and group["tests"] > 1 else None
    state, tone = STATES[group["state"]]
    in_state = group[group["state"]]
    message = (group["message"] or "No message")[:MAX_MESSAGE_PREVIEW]
    return el(
        html.Div,
        el(html.A, label, href=href, title="\n".join(hovered_ids), cls="alert-title clamped"),
        kit.row(
            kit.badge(state if in_state == group["tests"] else f"{in_state:,} {state.lower()}", tone),
            el(html.Span, joined(tally, place, f"since {day_text(group['since'])}"), cls="footnote"),
            group_issues(group, known),
        ),
        el(html.P, message, title=message, cls="footnote clamped"),
        cls="news",
    )


def _late_job_entry(job: Row, now: datetime) -> Child:
    hours = int((now - job["start_time"]).total_seconds() // 3600)
    age = kit.count_text(hours, "hour") if hours < MAX_AGE_IN_HOURS else f"{hours // 24:,} days"
    return el(
        html.Div,
        el(html.A, job["job"], href=link_to_job(job), cls="alert-title"),
        el(html.P, f"{job['rhythm'].capitalize()} · last ran {day_text(job['start_time'])}, {age} ago", cls="footnote"),
        cls="news",
    )
