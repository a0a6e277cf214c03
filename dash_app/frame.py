"""What surrounds every page: the navigation bar and the state of the data."""

from dash_app.bundles import bundle_url
from dash_app.kit import Child, Node, badge, el, time_text
from dash_app.links import link
from dash_app.pages import PAGES
from dash_app.request import Request
from etl.queries.matching import matching_values
from etl.snapshot.caching import per_snapshot
from etl.snapshot.tables import Snapshot


def frame(snapshot: Snapshot | None, request: Request, content: Child) -> Node:
    section = "/" + request.path.split("/")[1]
    tabs = [
        el("a", page.title, href=link(page.path), aria_current="page" if page.path == section else None)
        for page in PAGES
        if page.in_navigation
    ]
    bar = el(
        "div",
        el("a", el("img", src=bundle_url("logo.svg"), alt=""), "benchlake", href=link("/"), cls="brand"),
        el("nav", tabs, aria_label="Pages"),
        el("div", _data_state(snapshot) if snapshot else None, cls="row"),
        el("ThemeToggle"),
        cls="topbar-inner",
    )
    return el("div", el("header", bar, cls="topbar"), el("main", content, cls="stack", key=request.path))


@per_snapshot
def _data_state(snapshot: Snapshot) -> Child:
    if snapshot.results.is_empty():
        return None
    newest = snapshot.results["start_time"][-1]
    simulated = matching_values(snapshot, "tag", "SIMULATED")
    return [
        el("span", f"Newest result {time_text(newest)}", cls="freshness"),
        badge("Simulated data", "warn", hint="Results tagged SIMULATED were not measured") if simulated else None,
    ]
