"""What a digest says, before it takes any format."""

from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote, urlencode

import polars as pl

from benchlake.etl.queries.alert_states import state_sentences
from benchlake.etl.queries.alert_texts import culprit_text, headline, start_word
from benchlake.etl.queries.briefing import RECENT, Briefing
from benchlake.etl.triage.triaged_alerts import TriagedAlert
from benchlake.models.versions import short_version

# A night on which everything fails must still give a digest that can be read. The dashboard has the rest.
MOST_GROUPS = 15
"""The most failure messages that are listed."""
MOST_NAMED = 3
"""The most tests that are named under each message."""


class DigestItem(NamedTuple):
    title: str
    lines: Sequence[str] = ()
    url: str | None = None


class DigestSection(NamedTuple):
    title: str
    items: Sequence[DigestItem]


class LatestRun(NamedTuple):
    job: str
    build: str
    date: str
    version: str
    passed: int
    failed: int


class Digest(NamedTuple):
    subject: str
    """Only counts and fixed words, so that nothing from a result reaches a mail's header."""
    runs: Sequence[LatestRun]
    """One for each trending job."""
    sections: Sequence[DigestSection]
    url: str | None
    """The dashboard's front page, if its address is known."""


def compose(brief: Briefing, news: Sequence[TriagedAlert], site: str = "", *, nightly: bool = False) -> Digest:
    """The digest that announces the alerts in `news`. A `nightly` one also says how the earlier regressions stand.

    `site` is the dashboard's address. Without it, the digest has no links.
    """
    unfixed = [alert for alert in news if alert.fix == "failed"]
    regressions = [alert for alert in news if alert.confirmed and alert.direction == "regression" and not alert.fix]
    progressions = [alert for alert in news if alert.confirmed and alert.direction == "progression"]
    unconfirmed = [alert for alert in news if not alert.confirmed]
    standing = {
        "Still open": brief.regressions.filter(~pl.col("id").is_in([alert.id for alert in news])),
        "Marked fixed, awaiting runs": brief.awaiting_runs,
        f"Recovered in the last {RECENT.days} days": brief.recovered,
    }
    counts = {
        "new regression": len(regressions),
        "reopened regression": len(unfixed),
        "unconfirmed regression": len(unconfirmed),
        "progression": len(progressions),
        "failed test": int(brief.failures["failing"].sum()),
        "late job": len(brief.late_jobs),
    }
    summary = ", ".join(_counted(count, noun) for noun, count in counts.items() if count) or "nothing new"
    items_by_title = {
        "New regressions": _alert_items(regressions, site),
        "Open again: marked fixed, but still worse": _alert_items(unfixed, site),
        "Unconfirmed: only the newest run shows these": _alert_items(unconfirmed, site),
        "Progressions": _alert_items(progressions, site),
        **{title: _alert_items(TriagedAlert.from_table(own), site) for title, own in standing.items() if nightly},
        "Failures in the latest runs": _failure_items(brief.failures, site),
        "Late jobs": _late_job_items(brief, site),
    }
    sections = [DigestSection(title, items) for title, items in items_by_title.items() if items]
    return Digest(f"benchlake: {summary}", _latest_runs(brief.jobs), sections, _page_url(site, "/"))


def alert_facts(alert: TriagedAlert) -> list[str]:
    """The lines under an alert's headline: its size and start, its versions, its cause, its hints and its recovery."""
    lines: list[str | None] = [f"{alert.id}: {alert.series} series, {start_word(alert)} {alert.start_time:%Y-%m-%d}"]
    good = short_version(alert.last_good)
    bad = short_version(alert.first_bad)
    if good and bad:
        is_regression = alert.direction == "regression"
        lines.append(f"Last good {good}, first bad {bad}" if is_regression else f"From {good} to {bad}")
    if alert.ranges:
        ranges = (" to ".join(map(short_version, each.split(".."))) for each in alert.ranges)
        lines.append(f"All ranges: {', '.join(ranges)}")
    culprit = f"Culprit: {culprit_text(alert)}" if alert.culprit else None
    return [
        line for line in (*lines, alert.cause, culprit, alert.narrowed, *alert.hints, *state_sentences(alert)) if line
    ]


def _alert_items(alerts: Sequence[TriagedAlert], site: str) -> list[DigestItem]:
    return [DigestItem(headline(alert), alert_facts(alert), _page_url(site, f"/alerts/{alert.id}")) for alert in alerts]


def _latest_runs(jobs: pl.DataFrame) -> list[LatestRun]:
    trending = jobs.filter("trending", pl.col("withdrawn").is_null(), pl.col("start_time").is_not_null())
    return [
        LatestRun(
            job=job["job"],
            build=job["build"],
            date=f"{job['start_time']:%Y-%m-%d}",
            version=job["dut_version"] or short_version(job["commit"] or "unknown"),
            passed=job["passed"],
            failed=job["failed"],
        )
        for job in trending.sort("job").to_dicts()
    ]


def _late_job_items(brief: Briefing, site: str) -> list[DigestItem]:
    if brief.ended:
        return [DigestItem(f"No run has started since {brief.ended:%Y-%m-%d}")]
    items = []
    for job in brief.late_jobs.to_dicts():
        rhythm = "on weekdays" if job["rhythm"] == "weekdays" else job["rhythm"]
        line = f"Runs {rhythm}; last ran on {job['start_time']:%Y-%m-%d}, build {job['build']}"
        items.append(DigestItem(job["job"], [line], _page_url(site, "/jobs", job=job["job"])))
    return items


def _failure_items(groups: pl.DataFrame, site: str) -> list[DigestItem]:
    """An item for each group of failures that share a message."""
    items = []
    for group in groups.head(MOST_GROUPS).to_dicts():
        where = f" on {', '.join(group['testbeds'])}" if group["testbeds"] else ""
        extent = f"{_counted(group['tests'], 'test')}{where} ({group['state'].replace('_', ' ')})"
        lines = [extent, *group["test_ids"][:MOST_NAMED]]
        if (more_tests := len(group["test_ids"]) - MOST_NAMED) > 0:
            lines.append(f"and {more_tests} more")
        items.append(DigestItem(group["pattern"], lines, _page_url(site, "/failures", message=group["pattern"])))
    if (more_groups := len(groups) - MOST_GROUPS) > 0:
        items.append(DigestItem(f"And {_counted(more_groups, 'more message')}", (), _page_url(site, "/failures")))
    return items


def _page_url(site: str, path: str, **query: str) -> str | None:
    if not site:
        return None
    return site.rstrip("/") + quote(path) + (f"?{urlencode(query)}" if query else "")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
