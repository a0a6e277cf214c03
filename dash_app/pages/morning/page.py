"""/: what needs attention, in one screen."""

from dataclasses import replace
from datetime import UTC, datetime

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Tone, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined
from benchlake.dash_app.pages.alerts import parts
from benchlake.dash_app.pages.alerts.series import clearest_trends, series_of, window_chart
from benchlake.dash_app.pages.commits.parts import culprit_link
from benchlake.dash_app.pages.morning.lab import failures_card, failures_href, jobs_card, more_link
from benchlake.dash_app.pages.morning.recent import fixes_line, new_badge, new_notice, with_new_flags
from benchlake.dash_app.request import Request
from benchlake.dash_app.visits import record_visit
from benchlake.etl.queries.briefing import RECENT, Briefing, briefing
from benchlake.etl.queries.findings.signoff import unapproved_release
from benchlake.etl.queries.measurements import select_series
from benchlake.etl.snapshot.code import commit_subject
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.known_issues import KNOWN_ISSUES
from benchlake.etl.triage.retirements import RETIREMENTS
from benchlake.etl.triage.signoffs import SIGNOFFS
from benchlake.etl.triage.triaged_alerts import TriagedAlert

# These three keep the page to about one screen. Each card links to the rest of its alerts.
MAX_REGRESSIONS = 6
MAX_CHARTS = 2
MAX_OTHER_ALERTS = 3
"""For the unconfirmed alerts and for the progressions, each."""
MIN_RUNS_FOR_TREND = 3
"""Until some series has this many runs, the page says that it has no trends, and not that all is clear."""


def render(snapshot: Snapshot, request: Request) -> Child:
    now = datetime.now(UTC)
    known = request.journals.read(KNOWN_ISSUES)
    news = briefing(snapshot, request.triaged, request.selection(), now, request.journals.read(RETIREMENTS), known)
    seen = record_visit(request, now)
    news = with_new_flags(news, seen)
    # With few alerts there is room for each one's chart.
    spare_charts = MAX_CHARTS + 1 - len(news.regressions)
    alert_cards = [
        _regressions_card(snapshot, request, news),
        fixes_line(request, news),
        _unconfirmed_card(snapshot, request, news, spare_charts),
        _progressions_card(request, news),
    ]
    lab = [failures_card(snapshot, request, news, known), jobs_card(news, now)]
    return [
        kit.page_header(
            _headline(news, _has_trends(snapshot, request)),
            _as_of(news),
            el(html.A, "Atom feed", href=link("/alerts.atom", request.filters), target="_blank", cls="button quiet"),
            _signoff_button(snapshot, request),
            kit.button("All alerts", link("/alerts", request.filters, status="all")),
        ),
        kit.filter_bar(request, {}, "tests") if request.filters else None,
        new_notice(request, news, seen),
        _tiles(request, news),
        el(html.Div, el(html.Div, alert_cards, cls="stack"), el(html.Div, lab, cls="stack"), cls="with-side morning"),
    ]


def _signoff_button(snapshot: Snapshot, request: Request) -> Child:
    """A way to the newest release's findings, until someone has approved it."""
    release = unapproved_release(snapshot, request.journals.read(SIGNOFFS))
    return kit.button(f"Sign off release {release}", link("/comparisons")) if release else None


def _has_trends(snapshot: Snapshot, request: Request) -> bool:
    """Whether some selected series is long enough to judge. Otherwise a lack of alerts says nothing."""
    series = select_series(snapshot, request.selection()) if request.filters else snapshot.series
    return bool((series["trending"] & (series["count"] >= MIN_RUNS_FOR_TREND)).any())


def _headline(news: Briefing, has_trends: bool) -> str:
    """The page's title: the most urgent thing that is true."""
    if count := int((news.regressions["status"] == "open").sum()):
        return f"{kit.count_text(count, 'regression needs', 'regressions need')} a look"
    if len(news.regressions):
        return "Every regression is acknowledged"
    if not has_trends:
        return "No trends yet"
    has_news = len(news.unconfirmed) + len(news.failures) + len(news.late_jobs)
    return "No confirmed regressions" if has_news or news.ended else "All clear"


def _as_of(news: Briefing) -> Child:
    """The line below the title, which says how recent the page's data is."""
    if news.ended:
        return [
            kit.badge("No recent runs", "warn"),
            f" This is how things stood on {news.ended:%Y-%m-%d}, at the last run.",
        ]
    return f"From the latest run of each job; the newest began {kit.time_text(news.newest)}" if news.newest else None


def _tiles(request: Request, news: Briefing) -> Child:
    def tile(label: str, count: int, note: str, tone: Tone, href: str | None = None) -> Child:
        return kit.stat_tile(label, f"{count:,}", note, tone=tone if count else "neutral", href=href)

    acknowledged_count = int((news.regressions["status"] != "open").sum())
    states = news.failed_tests["state"]
    new = int((states == "new").sum())
    missing = int((states == "not_run").sum())
    scheduled = kit.count_text(news.jobs["due"].count(), "scheduled job")
    return kit.grid(
        tile(
            "Open regressions",
            len(news.regressions) - acknowledged_count,
            f"{acknowledged_count:,} acknowledged",
            "bad",
            _alerts_href(request, "open"),
        ),
        tile(
            "Unconfirmed",
            len(news.unconfirmed),
            "seen in the latest runs",
            "warn",
            _alerts_href(request, "unconfirmed"),
        ),
        tile(
            "Failing tests",
            int(news.failed_tests["failing"].sum()),
            joined(f"{new:,} new", f"{missing:,} more did not run" if missing else None),
            "bad",
            failures_href(request, news),
        ),
        tile(
            "Late jobs",
            len(news.late_jobs),
            "none is expected" if news.ended else f"of {scheduled}",
            "warn",
            link("/jobs", request.without("since", "until").filters),
        ),
        column=180,
        stretch=True,
    )


def _alerts_href(request: Request, status: str) -> str:
    return link("/alerts", request.filters, status=status, direction="regression")


def _regressions_card(snapshot: Snapshot, request: Request, news: Briefing) -> Child:
    if news.regressions.is_empty():
        return el(html.Div, _no_regressions_notice(snapshot, request), cls="all-clear")
    rows = _alert_rows(snapshot, request, news.regressions.head(MAX_REGRESSIONS), MAX_CHARTS)
    rest = more_link(len(news.regressions) - MAX_REGRESSIONS, _alerts_href(request, "active"))
    return kit.card(rows, rest, title="Regressions", flush=True)


def _no_regressions_notice(snapshot: Snapshot, request: Request) -> Child:
    trends = kit.button("See the trends", link("/trending", request.filters))
    if not _has_trends(snapshot, request):
        return kit.empty_state("Too few runs to judge", "A trend needs a few runs of a test.", trends, icon="inbox")
    advice = "No confirmed regression is waiting for anyone."
    return kit.empty_state("No open regressions", advice, trends, icon="check")


def _unconfirmed_card(snapshot: Snapshot, request: Request, news: Briefing, charts: int) -> Child:
    if news.unconfirmed.is_empty():
        return None
    rows = _alert_rows(snapshot, request, news.unconfirmed.head(MAX_OTHER_ALERTS), min(1, charts))
    rest = more_link(len(news.unconfirmed) - MAX_OTHER_ALERTS, _alerts_href(request, "unconfirmed"))
    aside = el(html.Span, "The next runs will confirm or drop these", cls="footnote")
    return kit.card(rows, rest, title="Unconfirmed, from the latest runs", aside=aside, flush=True)


def _alert_rows(snapshot: Snapshot, request: Request, alerts: pl.DataFrame, charts: int) -> Child:
    """A row for each alert. The first `charts` of them have a chart of their clearest series."""

    def chart(alert: TriagedAlert) -> Child:
        ranges = request.triaged.ranges_of(alert)
        shown, changes = next(
            (each for each in ranges if each.summary.bad_result_index == alert.bad_result_index), ranges[0]
        )
        clearest = clearest_trends(snapshot, shown, series_of(snapshot, changes), 1)
        return [window_chart(snapshot, request, shown, trend, None) for trend in clearest]

    return [
        _alert_row(snapshot, request, alert, alerts["is_new"][position], chart(alert) if position < charts else None)
        for position, alert in enumerate(TriagedAlert.from_table(alerts))
    ]


def _alert_row(snapshot: Snapshot, request: Request, alert: TriagedAlert, is_new: bool, chart: Child) -> Child:
    facts = joined(
        kit.count_text(alert.tests, "test"),
        parts.start_text(alert),
        parts.better_note(alert),
        alert.owner,
    )
    suspect = parts.suspect_label(alert) if alert.suspect else None
    cause = el(html.P, suspect, alert.cause.removeprefix(alert.suspect or ""), cls="footnote cause")
    commits = joined(parts.commits_text(alert), None if alert.culprit else commit_subject(snapshot, alert.bad_commit))
    culprit = el(html.P, culprit_link(alert), " ", alert.culprit_subject or alert.culprit_reason, cls="footnote cause")
    text = el(
        html.Div,
        kit.row(
            el(html.A, alert.title, href=parts.alert_href(alert.id), cls="alert-title"),
            new_badge(is_new),
            parts.status_badge(alert) if alert.status != "open" else None,
            # The card's title already says if they are unconfirmed.
            parts.mark_badges(replace(alert, confirmed=True)),
            el(html.Span, facts, cls="footnote"),
        ),
        kit.row(
            parts.version_range(request, alert),
            el(html.Span, commits, cls="footnote"),
        ),
        cause if alert.cause else None,
        culprit if alert.culprit else None,
        [el(html.P, hint, cls="footnote warning") for hint in alert.hints],
        cls="story",
    )
    return el(html.Article, parts.size_badge(alert), text, chart, cls="news alert-row")


def _progressions_card(request: Request, news: Briefing) -> Child:
    if news.progressions.is_empty():
        return None

    def row(alert: TriagedAlert, is_new: bool) -> Child:
        undoes = f"undoes {alert.undoes}" if alert.undoes else None
        title = el(html.A, alert.title, href=parts.alert_href(alert.id), cls="alert-title")
        facts = el(html.Span, joined(parts.start_text(alert), parts.better_note(alert), undoes), cls="footnote")
        suspect = parts.suspect_label(alert) if alert.suspect else None
        return el(
            html.Div,
            kit.row(parts.size_badge(alert), title, new_badge(is_new), suspect, culprit_link(alert), facts),
            cls="news",
        )

    rows = list(
        map(row, TriagedAlert.from_table(news.progressions.head(MAX_OTHER_ALERTS)), news.progressions["is_new"])
    )
    oldest = news.progressions["start_time"].sort()[0]
    period = {} if request.get("since") else {"since": f"{oldest:%Y-%m-%d}"}
    all_recent = link("/alerts", request.filters, direction="progression", **period)
    rest = more_link(len(news.progressions) - MAX_OTHER_ALERTS, all_recent)
    return kit.card(rows, rest, title=f"Progressions of the last {RECENT.days} days", flush=True)
