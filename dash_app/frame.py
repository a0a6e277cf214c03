"""What surrounds every page: the navigation bar and the state of the data."""

from datetime import UTC, datetime

from benchlake.dash_app.bundles import bundle_url
from benchlake.dash_app.freshness import LastIngest, age_text
from benchlake.dash_app.kit import Child, Node, badge, el, icon, time_text
from benchlake.dash_app.links import link
from benchlake.dash_app.pages import PAGES
from benchlake.dash_app.request import Request
from benchlake.etl.queries.contents import contents
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.matching import matching_values
from benchlake.etl.snapshot.tables import Snapshot


def frame(
    snapshot: Snapshot | None, request: Request, content: Child, ingest: LastIngest | None, outage: str | None
) -> Node:
    """The page's content under the navigation bar. `outage` says why the lake cannot be read now."""
    now = datetime.now(UTC)
    logo = el("img", src=bundle_url("logo.svg"), alt="")
    bar = el(
        "div",
        el("a", logo, el("span", "benchlake"), href=link("/"), cls="brand", aria_label="benchlake"),
        el("nav", _tabs(snapshot, request.path), aria_label="Pages"),
        el("SearchBox"),
        _simulated_badge(snapshot) if snapshot else None,
        _ingest_age(ingest, now) if ingest else None,
        el("ThemeToggle"),
        cls="topbar-inner",
    )
    notice = _outage_notice(snapshot, outage, now) if snapshot and outage else None
    return el("div", el("header", bar, notice, cls="topbar"), el("main", content, cls="stack", key=request.path))


def _tabs(snapshot: Snapshot | None, path: str) -> list[Node]:
    """A link to the open page, and to each page that has something to show for this lake. Docs come last."""
    section = "/" + path.split("/")[1]
    return [
        el("a", page.title, href=link(page.path), aria_current="page" if page.path == section else None)
        for page in sorted(PAGES, key=lambda page: page.path == "/docs")
        if page.in_navigation and (page.path == section or not snapshot or page.applies(contents(snapshot)))
    ]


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
    return el("a", label, href=link("/jobs"), title=hint, cls="freshness")


def _outage_notice(snapshot: Snapshot, cause: str, now: datetime) -> Node:
    made = snapshot.created
    shown = f"the snapshot of {time_text(made)}, {age_text(now - made)} old" if made else "what was last read"
    text = el("span", el("b", "The lake cannot be reached. "), f"This is {shown}. ", cause)
    return el("div", icon("alert"), text, cls="outage", role="status")


@per_snapshot
def _simulated_badge(snapshot: Snapshot) -> Child:
    simulated = matching_values(snapshot, "tag", "SIMULATED")
    return badge("Simulated data", "warn", hint="Results tagged SIMULATED were not measured") if simulated else None
