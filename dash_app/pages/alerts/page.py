"""/alerts: the alerts by impact, and CSIT's trend compliance table."""

from datetime import datetime

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined
from benchlake.dash_app.pages.alerts import parts
from benchlake.dash_app.pages.alerts.compliance import compliance_table
from benchlake.dash_app.pages.alerts.forms import bulk_triage
from benchlake.dash_app.pages.commits.parts import culprit_link
from benchlake.dash_app.request import Request
from benchlake.etl.queries.alerts import alerts
from benchlake.etl.queries.facets import facets
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.triaged_alerts import TriagedAlert
from benchlake.models.selection import Selection, parse_bound

VIEWS = {"alerts": "Alerts", "compliance": "Trend compliance"}
DIRECTIONS = {"both": "Both", "regression": "Regressions", "progression": "Progressions"}
_CONFIRMED = pl.col("confirmed")
STATUS_TABS = {
    "active": ("Active", _CONFIRMED & pl.col("status").is_in(["open", "acknowledged"])),
    **{name: (label, _CONFIRMED & (pl.col("status") == name)) for name, label in parts.STATUS_LABELS.items()},
    "unconfirmed": ("Unconfirmed", ~_CONFIRMED),
    "all": ("All", _CONFIRMED | ~_CONFIRMED),
}
"""For each value of `status` in the address, the tab's label and the alerts that it shows."""


def render(snapshot: Snapshot, request: Request) -> Child:
    selection = request.selection("view", "status", "direction", "found_since")
    times = snapshot.results["start_time"]
    is_list = request.choice("view", VIEWS) == "alerts"
    summary = "Changes that belong together, the greatest impact first" if is_list else "Every series against its past"
    draw_body = _alert_list if is_list else compliance_table
    return [
        kit.page_header("Alerts", summary, kit.time_range(request, times)),
        kit.tabs(request, "view", VIEWS),
        kit.filter_bar(request, facets(snapshot, selection, trending_only=True), "tests"),
        draw_body(snapshot, request, selection),
    ]


def _alert_list(snapshot: Snapshot, request: Request, selection: Selection) -> Child:
    """The switches for status and direction, and the table of the alerts that they choose."""
    found_since = parse_bound(request.get("found_since"), "found_since")
    found = alerts(snapshot, request.triaged, selection, unconfirmed=True, found_since=found_since)
    if (direction := request.choice("direction", DIRECTIONS)) != "both":
        found = found.filter(pl.col("direction") == direction)
    tabs = {name: found.filter(wanted) for name, (_, wanted) in STATUS_TABS.items()}
    labels = {name: f"{label} {len(tabs[name]):,}" for name, (label, _) in STATUS_TABS.items()}
    switches = kit.row(
        kit.segmented(request, "status", labels),
        el(html.Span, cls="spacer"),
        _found_since_note(request, found_since),
        kit.segmented(request, "direction", DIRECTIONS),
    )
    shown = tabs[request.choice("status", labels)]
    if shown.is_empty():
        return [switches, _empty_notice(request, has_others=len(found) > 0)]
    columns = [
        Column("change_percent", "Change", parts.alert_cell(request, parts.size_badge)),
        Column("title", "What moved", parts.alert_cell(request, _title_cell), wrap=True),
        Column("suspect", "Cause", parts.alert_cell(request, parts.suspect_label), optional=True),
        Column("culprit", "Commit", parts.alert_cell(request, culprit_link), optional=True),
        Column("first_bad", "Versions", parts.alert_cell(request, lambda alert: parts.version_range(request, alert))),
        Column("start_time", "First seen", lambda row: f"{row['start_time']:%Y-%m-%d}"),
        Column("status", "Status", parts.alert_cell(request, _status_cell)),
    ]
    return [switches, el(html.Div, bulk_triage(request, shown, columns), cls="alert-list")]


def _found_since_note(request: Request, since: datetime | None) -> Child:
    if since is None:
        return None
    everything = el(html.A, "Show older ones too", href=request.link(found_since=None))
    return el(html.Span, f"Found since {kit.time_text(since)}. ", everything, cls="footnote")


def _title_cell(alert: TriagedAlert) -> Child:
    tests = kit.count_text(alert.tests, "test")
    facts = joined(alert.id, alert.direction, parts.better_note(alert), tests, parts.commits_text(alert))
    return [
        el(html.A, alert.title, href=parts.alert_href(alert.id), cls="alert-title"),
        kit.row(el(html.Span, facts, cls="footnote"), parts.mark_badges(alert)),
    ]


def _status_cell(alert: TriagedAlert) -> Child:
    undone: Child = ["undone by ", parts.alert_link(alert.undone_by)] if alert.undone_by else None
    return [parts.status_badge(alert), [el(html.P, line, cls="footnote") for line in (undone, alert.owner) if line]]


def _empty_notice(request: Request, has_others: bool) -> Child:
    """Say why the list is empty. `has_others` is true if another status has alerts."""
    if has_others:
        everything = kit.button("Show every status", request.link(status="all"), primary=True)
        return kit.empty_state("No alerts with this status", "The other tabs have some.", everything, icon="check")
    if request.filters or request.get("found_since"):
        clear = kit.button("Clear the filters", link(request.path), primary=True)
        return kit.empty_state("No alerts match", "Remove a filter or widen the time range.", clear, icon="search")
    advice = "An alert appears here when a trend changes by more than chance can explain."
    return kit.empty_state("No alerts", advice, kit.button("See the trends", link("/trending")), icon="check")
