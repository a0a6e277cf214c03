"""How an alert and its series are written, on every page that shows one."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, Node, Tone, el
from benchlake.dash_app.kit.badge import DIRECTION_TONES
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import dimension_words, joined, link_to_test
from benchlake.dash_app.request import Request
from benchlake.etl.queries.alert_states import recovery_label, state_sentences, status_label
from benchlake.etl.queries.alert_texts import COMMIT_RANGE, links, start_word
from benchlake.etl.snapshot.alerts import Alert
from benchlake.etl.triage.records import STATUSES
from benchlake.etl.triage.triaged_alerts import TriagedAlert
from benchlake.models.dimension import NameLength
from benchlake.models.rows import Row
from benchlake.models.versions import short_version

STATUS_LABELS: dict[str, str] = {status: status.replace("_", " ").capitalize() for status in STATUSES}
_STATUS_TONES: dict[str, Tone] = {"open": "bad", "acknowledged": "accent", "fixed": "good"}
_AT_LIMIT_HINT = "At the limit of the NIC or link, which can hide a regression"
# Within half a year, a reader takes a day and a month for the right ones.
_YEAR_IS_PLAIN_WITHIN = timedelta(days=180)


def alert_href(alert_id: str) -> str:
    return link(f"/alerts/{alert_id}")


def alert_link(alert_id: str | None) -> Child:
    """The id as a link to the alert's page; None without an id."""
    return el(html.A, alert_id, href=alert_href(alert_id), cls="mono") if alert_id else None


def day_text(time: datetime) -> str:
    """A short date, such as `Mar 5`, or `Mar 5, 2021` for one that is not recent."""
    year = "" if abs(datetime.now(UTC) - time) < _YEAR_IS_PLAIN_WITHIN else f", {time.year}"
    return f"{time:%b} {time.day}{year}"


def start_text(alert: Alert) -> str:
    """Such as `since Mar 5`."""
    return f"{start_word(alert)} {day_text(alert.start_time)}"


def alert_cell(request: Request, render: Callable[[TriagedAlert], Child]) -> Callable[[Row], Child]:
    """Turn a function that draws an alert into one that draws a table's cell, for rows with an alert's `id`."""
    return lambda row: render(request.triaged.require(row["id"]))


def size_badge(alert: Alert) -> Node:
    """The alert's size, coloured by its direction, or as a warning while it is unconfirmed."""
    tone = DIRECTION_TONES[alert.direction] if alert.confirmed else "warn"
    hint = "The median change of the series that moved this way"
    if alert.change_percent is None:
        hint = "A change from zero has no percentage"
    return el(html.Span, kit.step_text(alert.change_percent), cls=f"alert-size {tone}", title=hint)


def better_note(alert: TriagedAlert) -> str | None:
    """`lower is better` where the size alone would mislead: a regression that rose, or a progression that fell."""
    if alert.change_percent is None:
        return None
    return "lower is better" if (alert.change_percent > 0) == (alert.direction == "regression") else None


def status_badge(alert: TriagedAlert) -> Node:
    is_good_news = alert.status == "open" and alert.direction == "progression"
    tone = "neutral" if is_good_news or alert.fix == "waiting" else _STATUS_TONES.get(alert.status, "neutral")
    return kit.badge(status_label(alert), tone, hint=" ".join(state_sentences(alert)) or None)


def mark_badges(alert: TriagedAlert) -> Child:
    """Badges for whatever sets this alert apart from a plain, confirmed step."""
    state = " ".join(state_sentences(alert))
    recovery = recovery_label(alert)
    has_grown = alert.reopened and not alert.fix
    return [
        None if alert.confirmed else kit.badge("Unconfirmed", "warn", hint="The next runs will confirm or drop it"),
        kit.badge("Slow drift", hint="It built up over many runs") if alert.drift else None,
        kit.badge("Reopened", "warn", hint="It has grown since it was closed") if has_grown else None,
        kit.badge("Reopened: the fix failed", "warn", hint=state) if alert.fix == "failed" else None,
        kit.badge(recovery, "good" if alert.recovery == "recovered" else "neutral", hint=state) if recovery else None,
        kit.badge(f"{len(alert.ranges)} ranges", hint=", ".join(alert.ranges)) if alert.ranges else None,
        kit.badge(f"{alert.at_limit:,} at limit", "warn", hint=_AT_LIMIT_HINT) if alert.at_limit else None,
    ]


def limit_badge(is_at_limit: bool) -> Child:
    """A badge for a value at the limit of its NIC or link; otherwise None."""
    return kit.badge("At limit", "warn", hint=_AT_LIMIT_HINT) if is_at_limit else None


def suspect_label(alert: TriagedAlert) -> Child:
    """The alert's suspect, or "No suspect", with the cause as its hover text."""
    if alert.suspect:
        return el(html.Code, alert.suspect, cls="suspect", title=alert.cause)
    return el(html.Span, "No suspect", cls="steady", title=alert.cause)


def commits_text(alert: Alert) -> str | None:
    """The number of commits between the alert's versions, such as `3 commits`; None if it knows of none."""
    return kit.count_text(alert.commits, "commit") if alert.commits else None


def versions(alert: Alert) -> Child:
    """`last good → first bad`."""
    last_good = el(html.Span, short_version(alert.last_good), cls="mono")
    first_bad = el(html.Span, short_version(alert.first_bad), cls="mono")
    return el(html.Span, last_good, el(html.Span, " → ", cls="steady"), first_bad, cls="versions")


def version_range(request: Request, alert: TriagedAlert) -> Child:
    """The versions, linked to the commits in between if the repository is on the web."""
    return kit.external_link(versions(alert), links(request.snapshot, alert).get(COMMIT_RANGE))


def _test_cell(row: Row) -> Child:
    name = joined(row["test"], *dimension_words(row, NameLength.USUAL))
    return el(html.A, name, href=link_to_test(row, metric=row["metric"]), title=row["test_id"])


TEST_COLUMN = Column("test_id", "Test", _test_cell, wrap=True)
