"""The morning page's account of the lab: tests that fail, and jobs that did not report."""

from datetime import datetime

import polars as pl

from dash_app import kit
from dash_app.kit import Child, Tone, el
from dash_app.links import link
from dash_app.naming import joined
from dash_app.pages.alert_parts import day_text
from etl.queries.briefing import Briefing
from etl.queries.trends import Row
from etl.snapshot.tables import Snapshot

MOST_SHOWN = 3
MOST_LISTED = 50
MOST_LINKED = 12
STATES: dict[str, tuple[str, Tone]] = {
    "new": ("New", "bad"),
    "persistent": ("Persistent", "neutral"),
    "flaky": ("Flaky", "warn"),
    "not_run": ("Not run", "warn"),
}


def more(count: int, href: str) -> Child:
    return el("a", f"{count:,} more", href=href, cls="news footnote") if count > 0 else None


def failures_card(snapshot: Snapshot, news: Briefing) -> Child:
    if news.failures.is_empty():
        return None
    rows = [_failure(snapshot, group) for group in news.failures.head(MOST_LISTED).to_dicts()]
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


def _failure(snapshot: Snapshot, group: Row) -> Child:
    testbeds, linked = group["testbeds"], group["test_ids"][:MOST_LINKED]
    href = link("/trending", [*(("testbed", name) for name in testbeds), *(("test_id", name) for name in linked)])
    place = ", ".join(testbeds) if len(testbeds) <= 2 else f"{len(testbeds)} testbeds"
    names = snapshot.tests["test"].filter(snapshot.tests["test_id"].is_in(group["test_ids"])).unique()
    count = kit.count_text(group["tests"], "test")
    label, tally = (count, None) if len(names) > 1 else (names[0], count if group["tests"] > 1 else None)
    state, tone = STATES[group["state"]]
    in_state = group[group["state"]]
    message = (group["message"] or "No message")[:400]
    return el(
        "div",
        el("a", label, href=href, title="\n".join(["Open the trends of:", *linked]), cls="alert-title clamped"),
        kit.row(
            kit.badge(state if in_state == group["tests"] else f"{in_state:,} {state.lower()}", tone),
            el("span", joined(tally, place, f"since {day_text(group['since'])}"), cls="footnote"),
        ),
        el("p", message, title=message, cls="footnote clamped"),
        cls="news",
    )


def _job(job: Row, now: datetime) -> Child:
    hours = int((now - job["start_time"]).total_seconds() // 3600)
    age = kit.count_text(hours, "hour") if hours < 48 else f"{hours // 24:,} days"
    return el(
        "div",
        el("a", job["job"], href=link("/trending", job=job["job"]), cls="alert-title"),
        el("p", f"{job['rhythm'].capitalize()} · last ran {day_text(job['start_time'])}, {age} ago", cls="footnote"),
        cls="news",
    )
