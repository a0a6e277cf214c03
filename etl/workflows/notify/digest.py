"""What a digest says, before it takes any format."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import polars as pl

from benchlake.etl.queries.alert_texts import headline
from benchlake.etl.queries.briefing import Briefing
from benchlake.etl.triage.board import TriagedAlert
from benchlake.models.versions import short_version

MOST_GROUPS = 15
MOST_NAMED = 3


class Item(NamedTuple):
    title: str
    lines: Sequence[str] = ()
    url: str | None = None


class Section(NamedTuple):
    title: str
    items: Sequence[Item]


class Digest(NamedTuple):
    subject: str
    """Counts and our own words only: nothing from a result reaches a header."""
    runs: Sequence[tuple[str, ...]]
    """Rows of RUN_COLUMNS."""
    sections: Sequence[Section]
    url: str | None


RUN_COLUMNS = ("Job", "Build", "Date", "Version", "Passed", "Failed")


def compose(brief: Briefing, news: Sequence[TriagedAlert], site: str = "", *, nightly: bool = False) -> Digest:
    """`news` are the alerts to announce, and `site` is the dashboard's address."""

    def url(path: str, **keys: str) -> str | None:
        return site.rstrip("/") + quote(path) + (f"?{urlencode(keys)}" if keys else "") if site else None

    def items(alerts: Sequence[TriagedAlert]) -> list[Item]:
        return [Item(headline(alert), alert_facts(alert), url(f"/alerts/{alert.id}")) for alert in alerts]

    def of_kind(direction: str) -> list[TriagedAlert]:
        return [alert for alert in news if alert.confirmed and alert.direction == direction]

    regressions = of_kind("regression")
    progressions = of_kind("progression")
    unconfirmed = [alert for alert in news if not alert.confirmed]
    earlier = brief.regressions.filter(~pl.col("id").is_in([alert.id for alert in news]))
    counts = {
        "new regression": len(regressions),
        "unconfirmed regression": len(unconfirmed),
        "progression": len(progressions),
        "failed test": int(brief.failures["failing"].sum()),
        "late job": len(brief.late_jobs),
    }
    ended = [Item(f"No run has started since {brief.ended:%Y-%m-%d}")] if brief.ended else []
    sections = [
        Section("New regressions", items(regressions)),
        Section("Unconfirmed: only the newest run shows these", items(unconfirmed)),
        Section("Progressions", items(progressions)),
        Section("Still open", items(TriagedAlert.from_table(earlier)) if nightly else []),
        Section("Failures in the latest runs", _failures(brief.failures, url("/failures"))),
        Section("Late jobs", ended or [_late(job, url) for job in brief.late_jobs.to_dicts()]),
    ]
    summary = ", ".join(_counted(count, noun) for noun, count in counts.items() if count) or "nothing new"
    runs = brief.jobs.filter("trending", pl.col("withdrawn").is_null(), pl.col("start_time").is_not_null())
    return Digest(
        f"benchlake: {summary}",
        [_run(job) for job in runs.sort("job").to_dicts()],
        [section for section in sections if section.items],
        url("/"),
    )


def alert_facts(alert: TriagedAlert) -> list[str]:
    good, bad = (short_version(end) for end in (alert.last_good, alert.first_bad))
    lines = [
        f"{alert.id}: {alert.series} series, since {alert.start_time:%Y-%m-%d}",
        f"Last good {good}, first bad {bad}" if alert.direction == "regression" else f"From {good} to {bad}",
        alert.cause,
        *alert.hints,
    ]
    if not (good and bad):
        del lines[1]
    return list(filter(None, lines))


def _run(job: dict[str, Any]) -> tuple[str, ...]:
    date = f"{job['start_time']:%Y-%m-%d}"
    version = job["dut_version"] or short_version(job["commit"] or "unknown")
    return (job["job"], job["build"], date, version, str(job["passed"]), str(job["failed"]))


def _late(job: dict[str, Any], url: Callable[..., str | None]) -> Item:
    line = f"Runs {job['rhythm']}; last ran on {job['start_time']:%Y-%m-%d}, build {job['build']}"
    return Item(job["job"], [line.replace("Runs weekdays", "Runs on weekdays")], url("/jobs", job=job["job"]))


def _failures(groups: pl.DataFrame, url: str | None) -> list[Item]:
    items = []
    for group in groups.head(MOST_GROUPS).to_dicts():
        where = f" on {', '.join(group['testbeds'])}" if group["testbeds"] else ""
        extent = f"{_counted(group['tests'], 'test')}{where} ({group['state'].replace('_', ' ')})"
        more = len(group["test_ids"]) - MOST_NAMED
        names = [*group["test_ids"][:MOST_NAMED], *([f"and {more} more"] if more > 0 else [])]
        items.append(Item(group["pattern"], [extent, *names], url))
    more = len(groups) - MOST_GROUPS
    return items + ([Item(f"And {_counted(more, 'more message')}", (), url)] if more > 0 else [])


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
