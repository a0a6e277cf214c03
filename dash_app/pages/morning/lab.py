"""The morning page's account of the lab: tests that fail, and jobs that did not report."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import polars as pl

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined, link_to_job
from benchlake.dash_app.pages.alerts.parts import day_text
from benchlake.dash_app.pages.failures.parts import STATES, group_issues
from benchlake.dash_app.request import Request
from benchlake.etl.queries.briefing import Briefing
from benchlake.etl.queries.trends.series import Row
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.known_issues import KnownIssue

MOST_SHOWN = 3
MOST_LISTED = 50
MOST_LINKED = 12


def more(count: int, href: str) -> Child:
    return el("a", f"{count:,} more", href=href, cls="news footnote") if count > 0 else None


def failures_href(request: Request, news: Briefing, **keys: object) -> str:
    """The period reaches back to the oldest of the latest runs that failed a test."""
    if request.get("since") or news.failed_tests.is_empty():
        return link("/failures", request.filters, **keys)
    oldest = news.failed_tests["start_time"].sort()[0]
    is_last_week = news.newest and not request.get("until") and news.newest - oldest < timedelta(days=6)
    return link("/failures", request.filters, since=None if is_last_week else f"{oldest:%Y-%m-%d}", **keys)


def failures_card(snapshot: Snapshot, request: Request, news: Briefing, known: Sequence[KnownIssue]) -> Child:
    if news.failures.is_empty():
        return None
    rows = [_failure(snapshot, request, news, group, known) for group in news.failures.head(MOST_LISTED).to_dicts()]
    return kit.card(_folded(rows, len(news.failures)), title="Failures, by message", flush=True)


def jobs_card(news: Briefing, now: datetime) -> Child:
    if news.late_jobs.is_empty():
        return None
    newest_first = news.late_jobs.sort(pl.col("due"), descending=True).head(MOST_LISTED)
    rows = [_job(job, now) for job in newest_first.to_dicts()]
    return kit.card(_folded(rows, len(news.late_jobs)), title="Jobs that did not report", flush=True)


def _folded(rows: list[Child], total: int) -> Child:
    if total <= MOST_SHOWN:
        return rows
    unlisted = el("p", f"And {total - len(rows):,} others", cls="news footnote") if total > len(rows) else None
    summary = el("summary", f"{total - MOST_SHOWN:,} more", cls="news footnote")
    return [rows[:MOST_SHOWN], el("details", summary, rows[MOST_SHOWN:], unlisted)]


def _failure(snapshot: Snapshot, request: Request, news: Briefing, group: Row, known: Sequence[KnownIssue]) -> Child:
    testbeds = group["testbeds"]
    linked = group["test_ids"][:MOST_LINKED]
    href = failures_href(request, news, message=group["pattern"])
    place = ", ".join(testbeds) if len(testbeds) <= 2 else f"{len(testbeds)} testbeds"
    names = snapshot.tests["test"].filter(snapshot.tests["test_id"].is_in(group["test_ids"])).unique()
    count = kit.count_text(group["tests"], "test")
    label, tally = (count, None) if len(names) > 1 else (names[0], count if group["tests"] > 1 else None)
    state, tone = STATES[group["state"]]
    in_state = group[group["state"]]
    message = (group["message"] or "No message")[:400]
    return el(
        "div",
        el("a", label, href=href, title="\n".join(linked), cls="alert-title clamped"),
        kit.row(
            kit.badge(state if in_state == group["tests"] else f"{in_state:,} {state.lower()}", tone),
            el("span", joined(tally, place, f"since {day_text(group['since'])}"), cls="footnote"),
            group_issues(group, known),
        ),
        el("p", message, title=message, cls="footnote clamped"),
        cls="news",
    )


def _job(job: Row, now: datetime) -> Child:
    hours = int((now - job["start_time"]).total_seconds() // 3600)
    age = kit.count_text(hours, "hour") if hours < 48 else f"{hours // 24:,} days"
    return el(
        "div",
        el("a", job["job"], href=link_to_job(job), cls="alert-title"),
        el("p", f"{job['rhythm'].capitalize()} · last ran {day_text(job['start_time'])}, {age} ago", cls="footnote"),
        cls="news",
    )
