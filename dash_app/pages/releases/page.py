"""/releases: what one release measured, or several side by side, in the views that its results allow."""

from collections.abc import Callable
from itertools import pairwise
from pkgutil import resolve_name
from typing import Any, NamedTuple

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.links import link
from benchlake.dash_app.request import Request
from benchlake.etl.queries.facets import FACET_KEYS, facets
from benchlake.etl.queries.releases.values import release_series
from benchlake.etl.queries.releases.versions import releases
from benchlake.etl.snapshot.matching import result_mask, unmatched_filters
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.selection import Selection
from benchlake.models.versions import natural_key

MENUS = ("release", *(key for key in FACET_KEYS if key not in ("release", "branch", "job")))
"""The filter bar's menus, with the release first."""


class ReleaseView(NamedTuple):
    """One tab of /releases."""

    name: str
    """The value of `view=`."""
    title: str
    module: str
    """The module in `views`, or `module:object`, that has `applies` and `render`."""
    keys: tuple[str, ...] = ()
    """Its own keys of the address, besides those of tables and paging."""

    @property
    def applies(self) -> Callable[[Snapshot, Selection], bool]:
        """Whether the selection has anything to show here."""
        return self._load_function("applies")

    @property
    def render(self) -> Callable[[Snapshot, Request, Selection], Child]:
        """The body, without header or filter bar. The selection names the release."""
        return self._load_function("render")

    def _load_function(self, name: str) -> Callable[..., Any]:
        """Imports the view's module on first use, and returns its function of this name."""
        owner = resolve_name(f"benchlake.dash_app.pages.releases.views.{self.module}")
        function: Callable[..., Any] = getattr(owner, name)
        return function


VIEWS: list[ReleaseView] = [
    # The first that applies is the default.
    ReleaseView("throughput", "Throughput", "boxes:throughput"),
    ReleaseView("bandwidth", "Bandwidth", "boxes:bandwidth"),
    ReleaseView("latency", "Latency", "boxes:latency"),
    ReleaseView("other", "Other metrics", "boxes:other"),
    ReleaseView("percentiles", "Percentiles", "percentiles"),
    ReleaseView("speedup", "Speedup", "speedup"),
    ReleaseView("scale", "Scale", "scale"),
    ReleaseView("efficiency", "Efficiency", "efficiency"),
    ReleaseView("soak", "Soak", "soak"),
    ReleaseView("reconf", "Reconfiguration", "boxes:reconf"),
    ReleaseView("density", "NFV density", "density"),
    ReleaseView("hoststack", "Host stack", "boxes:hoststack"),
    ReleaseView("gso", "GSO", "boxes:gso"),
    ReleaseView("repeatability", "Repeatability", "repeatability"),
    ReleaseView("gaps", "Rate gaps", "gaps"),
]


def render(snapshot: Snapshot, request: Request) -> Child:
    selection = request.selection("view", "normalise", *(key for view in VIEWS for key in view.keys))
    if not releases(snapshot):
        advice = "No result has one yet. Name it in the result file, or with benchlake ingest --release."
        return [kit.page_header("Releases"), kit.empty_state("No releases", advice)]
    if not selection.values("release"):
        selection = selection.narrowed(release=_newest_release(snapshot, selection))
    top = [_header(snapshot, request, selection), kit.filter_bar(request, facets(snapshot, selection, MENUS), "tests")]
    offered = [view for view in VIEWS if view.applies(snapshot, selection)]
    if not offered:
        return [top, _no_match(snapshot, request, selection)]
    # A view can drop out when a filter changes, which is no mistake in the link.
    wanted = request.choice("view", [view.name for view in VIEWS])
    shown = next((view for view in offered if view.name == wanted), offered[0])
    # "Other metrics" would be an odd name for the only tab.
    tabs = _tabs(request, offered, shown) if len(offered) > 1 or shown.name != "other" else None
    return [top, tabs, shown.render(snapshot, request, selection)]


def _newest_release(snapshot: Snapshot, selection: Selection) -> str:
    """The newest release that has something for the other filters."""
    names = releases(snapshot)[::-1]
    return next((name for name in names if len(release_series(snapshot, selection.narrowed(release=name)))), names[0])


def _header(snapshot: Snapshot, request: Request, selection: Selection) -> Child:
    """The title, the counts, and a button that adds the release before the oldest one shown."""
    series = release_series(snapshot, selection)
    present = snapshot.results["release"].filter(result_mask(snapshot, selection)).unique().drop_nulls()
    names = sorted(present, key=natural_key) or selection.values("release")
    tests = series.select("testbed", "test_id").n_unique()
    testbeds = series["testbed"].n_unique()
    summary = f"{kit.count_text(tests, 'test')} measured on {kit.count_text(testbeds, 'testbed')}"
    previous_release = dict(pairwise(reversed(releases(snapshot))))
    before = previous_release.get(names[0])
    beside = kit.button(f"Beside {before}", request.link(release=",".join([before, *names]))) if before else None
    return kit.page_header(f"{'Releases' if len(names) > 1 else 'Release'} {', '.join(names)}", summary, beside)


def _tabs(request: Request, offered: list[ReleaseView], shown: ReleaseView) -> Child:
    """A tab for each offered view.

    Unlike `kit.tabs`, these leave a view's own keys behind: another view's table has other columns to sort by.
    """
    normalise = request.get("normalise") or None
    links = [
        el(
            html.A,
            view.title,
            href=link(request.path, request.filters, view=view.name, normalise=normalise),
            aria_current=view == shown or None,
        )
        for view in offered
    ]
    return kit.tab_row(links, "view", "release-tabs")


def _no_match(snapshot: Snapshot, request: Request, selection: Selection) -> Child:
    advice = "Remove a filter or choose another release."
    if mistakes := unmatched_filters(snapshot, selection):
        advice = f"In this lake, {'; '.join(mistakes)}"
    actions = [kit.button("Clear the filters", link(request.path), primary=True)] if request.filters else []
    return kit.empty_state("No measurements match", advice, actions, icon="search")
