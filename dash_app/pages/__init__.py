"""The table of pages. Dash Pages routes by it, and the navigation bar lists it."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from benchlake.dash_app.kit.nodes import Child
from benchlake.dash_app.request import Request
from benchlake.etl.queries.contents import Contents
from benchlake.etl.snapshot.tables import Snapshot

Render = Callable[[Snapshot, Request], Child]


class Page(NamedTuple):
    """One row of PAGES: an address, and the module that draws it."""

    path: str
    """Its last part may be a variable, as in `/alerts/<id>`."""
    title: str
    module: str
    """The module in this package whose `render(snapshot, request)` draws the page."""
    in_navigation: bool = True
    needs_results: bool = True
    """Whether a lake without results shows how to load some in place of the page."""
    applies: Callable[[Contents], bool] = lambda _: True
    """Whether the navigation bar offers it. Its address always answers, and says how to fill it."""

    @property
    def variable(self) -> str:
        """The name of the path's variable, or an empty text."""
        return self.path.partition("<")[2].removesuffix(">")

    @property
    def render(self) -> Render:
        render: Render = self.import_module().render
        return render

    def import_module(self) -> ModuleType:
        return import_module(f"{__name__}.{self.module}")


PAGES = [
    Page("/", "Morning", "morning.page"),
    Page("/alerts", "Alerts", "alerts.page"),
    Page("/alerts/<id>", "Alert", "alerts.alert", in_navigation=False),
    Page("/trending", "Trending", "trending.page"),
    Page("/comparisons", "Comparisons", "comparisons.page"),
    Page("/releases", "Releases", "releases.page", applies=lambda lake: lake.releases),
    Page("/coverage", "Coverage", "coverage.page", applies=lambda lake: lake.releases),
    Page("/telemetry", "Telemetry", "telemetry.page", applies=lambda lake: lake.telemetry),
    Page("/failures", "Failures", "failures.page"),
    Page("/jobs", "Jobs", "jobs.page", needs_results=False),
    Page("/testbeds", "Testbeds", "testbeds.page", needs_results=False),
    Page("/build", "Build", "jobs.build", in_navigation=False),
    Page("/commits/<hash>", "Commit", "commits.page", in_navigation=False),
    Page("/test", "Test", "trending.one_test", in_navigation=False),
    Page("/search", "Search", "search", in_navigation=False),
    Page("/docs", "Docs", "docs", needs_results=False),
    Page("/docs/<name>", "Docs", "docs", in_navigation=False, needs_results=False),
]


def page_at(path: str) -> tuple[Page | None, dict[str, str]]:
    """The page at a path, if there is one, and the value of its variable. This matches as Dash Pages does."""
    for page in PAGES:
        start = page.path.partition("<")[0]
        if page.variable and path.startswith(start):
            return page, {page.variable: path.removeprefix(start)}
        if path == page.path:
            return page, {}
    return None, {}
