"""What surrounds every page: the navigation bar, with the state of the data and who is signed in."""

from datetime import UTC, datetime
from typing import Any

import dash
import dash_mantine_components as dmc
from dash import dcc, html

from benchlake.dash_app import account, submissions
from benchlake.dash_app.freshness import LastIngest, age_text
from benchlake.dash_app.kit import Child, Node, badge, el, time_text
from benchlake.dash_app.kit.button import theme_toggle
from benchlake.dash_app.links import link
from benchlake.dash_app.pages import PAGES
from benchlake.dash_app.request import Request
from benchlake.dash_app.routing import ADDRESS, REVISION, stock_pages
from benchlake.dash_app.scripts import asset_url
from benchlake.dash_app.search_box import search_box
from benchlake.dash_app.views import Site
from benchlake.etl.queries.contents import contents
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.matching import matching_values
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.errors import BenchlakeError

_MENU_PROPS = {
    # Mantine would otherwise put every closed menu's options into the page.
    "comboboxProps": {"keepMounted": False, "position": "bottom-start", "width": "max-content", "offset": 6},
    "maxDropdownHeight": 340,
    # What scrolls must be able to take the focus, and in a list box it then needs a role.
    "scrollAreaProps": {"viewportProps": {"tabIndex": 0, "role": "group"}},
}
# The calendar's arrows have no names of their own.
_CALENDAR_LABELS = {
    f"{step}{span}": f"{step.capitalize()} {span.lower()}"
    for step in ("previous", "next")
    for span in ("Month", "Year", "Decade")
}
# What all of Mantine's controls share. assets/css/controls.css gives them our look.
MANTINE_THEME: dict[str, Any] = {
    "components": {
        "Select": {"defaultProps": {**_MENU_PROPS, "allowDeselect": False}},
        "MultiSelect": {"defaultProps": _MENU_PROPS},
        "DateInput": {"defaultProps": {"ariaLabels": _CALENDAR_LABELS}},
        "Checkbox": {"defaultProps": {"size": "xs"}},
    }
}


def layout(app: dash.Dash) -> Node:
    """The app's layout: the navigation bar above Dash's container for pages."""
    logo = el(html.Img, src=asset_url(app, "logo.svg"), alt="")
    home = app.get_relative_path("/")
    bar = [
        el(html.A, logo, el(html.Span, "benchlake"), href=home, cls="brand", aria_label="benchlake"),
        el(html.Nav, id="tabs", disable_n_clicks=True, aria_label="Pages"),
        search_box(),
        el(html.Div, id="status", disable_n_clicks=True, cls="topbar-status"),
        el(html.Div, id=account.IN_BAR, disable_n_clicks=True, cls="account"),
        theme_toggle(),
    ]
    retry = el(html.Button, "Try again", cls="button", data_retries=True)
    return el(
        dmc.MantineProvider,
        el(html.A, "Skip to the content", href="#content", cls="button skip-link"),
        el(html.Div, cls="progress"),
        el(html.Header, el(html.Div, bar, cls="topbar-inner"), cls="topbar"),
        el(html.Main, dash.page_container, id="content", disable_n_clicks=True, tabIndex=-1),
        el(html.Div, "The server did not answer.", retry, cls="toast no-answer", role="alert"),
        dcc.Location(id=ADDRESS, refresh=False),
        dcc.Store(id=REVISION, data=0),
        submissions.components(),
        account.components(),
        id="mantine",
        theme=MANTINE_THEME,
    )


def add_callbacks(app: dash.Dash, site: Site) -> None:
    @app.callback(
        dash.Output("tabs", "children"),
        dash.Output("status", "children"),
        dash.Output(account.IN_BAR, "children"),
        dash.Output(account.DIALOG, "children"),
        dash.Input(ADDRESS, "pathname"),
        dash.Input(REVISION, "data"),
        dash.Input(account.RECHECK, "data"),
        prevent_initial_call=True,
    )
    def fill_bar(path: str, *_signals: object) -> tuple[Child, ...]:
        request = site.request(path.removeprefix(link("")), ())
        visitor_parts = (account.bar_item(request.visitor), account.dialog_body(request.visitor))
        try:
            snapshot = request.snapshot
        except BenchlakeError:  # The view says so.
            return _tabs(None, request.path), [], *visitor_parts
        return _tabs(snapshot, request.path), _status(request, site.ingests.last()), *visitor_parts


def _tabs(snapshot: Snapshot | None, path: str) -> list[Node]:
    """A link to the open page, and to each page that has something to show for this lake. Docs come last."""
    section = "/" + path.strip("/").partition("/")[0]
    titles = {
        page.path: page.title
        for page in PAGES
        if page.in_navigation and (page.path == section or not snapshot or page.applies(contents(snapshot)))
    }
    titles |= {entry["path"]: entry["name"] for entry in stock_pages() if not entry["path_template"]}
    return [
        el(html.A, titles[path], href=link(path), aria_current="page" if path == section else None)
        for path in sorted(titles, key=lambda path: path == "/docs")
    ]


def _status(request: Request, ingest: LastIngest | None) -> list[Child]:
    """What the bar says about the data."""
    return [_simulated_badge(request.snapshot), _ingest_age(ingest, datetime.now(UTC)) if ingest else None]


def _ingest_age(ingest: LastIngest, now: datetime) -> Node:
    """How long ago the last ingest ended, as a red badge if it failed or the next is overdue."""
    age = age_text(now - ingest.end)
    hint = f"The last ingest ended at {time_text(ingest.end)}."
    label: Child = f"Ingest {age} ago"
    if ingest.due and ingest.is_overdue(now):
        label = badge(f"No ingest for {age}", "bad")
        hint += f" Another was due by {time_text(ingest.due)}: check the cron job."
    elif ingest.status == "failed":
        label = badge("Ingest failed", "bad")
    return el(html.A, label, href=link("/jobs"), title=hint, cls="freshness")


@per_snapshot
def _simulated_badge(snapshot: Snapshot) -> Child:
    simulated = matching_values(snapshot, "tag", "SIMULATED")
    return badge("Simulated data", "warn", hint="Results tagged SIMULATED were not measured") if simulated else None
