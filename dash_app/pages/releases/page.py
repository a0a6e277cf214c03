"""/releases: what one release measured, or several side by side, in the views that its results allow."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from pkgutil import resolve_name
from typing import Any, NamedTuple

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.links import link
from benchlake.dash_app.pages.releases.views.boxes import BoxView
from benchlake.dash_app.pages.releases.views.overview import draw_overview
from benchlake.dash_app.request import TABLE_KEYS, ReadyFile, Request
from benchlake.etl.queries.comparisons.summary import PLACE_KEYS, with_suite_as_group
from benchlake.etl.queries.facets import FACET_KEYS, facets
from benchlake.etl.queries.output import Rows
from benchlake.etl.queries.releases.overview import release_overview
from benchlake.etl.queries.releases.values import release_series
from benchlake.etl.queries.releases.versions import releases, selected_releases
from benchlake.etl.snapshot.matching import unmatched_filters
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.selection import Selection

MENUS = ("release", *(key for key in FACET_KEYS if key not in ("release", "branch", "job")))
"""The filter bar's menus, with the release first."""


OVERVIEW = "overview"
"""The value of `view=` for the first tab, which has no charts."""


class ReleaseView(NamedTuple):
    """One tab of charts on /releases."""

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

    @property
    def owner(self) -> object:
        """What `module` names. It is imported on first use."""
        return resolve_name(f"benchlake.dash_app.pages.releases.views.{self.module}")

    def _load_function(self, name: str) -> Callable[..., Any]:
        function: Callable[..., Any] = getattr(self.owner, name)
        return function


VIEWS: list[ReleaseView] = [
    # The first that applies is the default among the charts.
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
    wanted = request.choice("view", [OVERVIEW, *(view.name for view in VIEWS)])
    if offered and not request.get("view") and _opens_on_charts(snapshot, request, selection, offered[0]):
        wanted = offered[0].name
    if wanted == OVERVIEW and (overview := release_overview(snapshot, selection)):
        first = (offered or VIEWS)[0]
        if offered:
            _offer_table(request, selection, first)
        body = draw_overview(_at_view(request, OVERVIEW), overview, first.name)
        return [top, _tabs(request, offered, OVERVIEW), body]
    if not offered:
        return [top, _no_match(snapshot, request, selection)]
    # A view can drop out when a filter changes, which is no mistake in the link.
    shown = next((view for view in offered if view.name == wanted), offered[0])
    return [top, _tabs(request, offered, shown.name), shown.render(snapshot, _at_view(request, shown.name), selection)]


def _opens_on_charts(snapshot: Snapshot, request: Request, selection: Selection, first: ReleaseView) -> bool:
    """Whether an address without `view` means charts: it has a key of theirs, or an overview would add nothing."""
    if len(request.filters) < len(request.pairs) or len(selected_releases(snapshot, selection)) > 1:
        return True
    series = release_series(snapshot, selection)
    if with_suite_as_group(series).n_unique(PLACE_KEYS) == 1:
        return True
    # A whole release keeps its overview however small it is.
    is_narrowed = bool(request.without("release").filters)
    owner = first.owner
    return is_narrowed and isinstance(owner, BoxView) and owner.fits_on_a_page(snapshot, selection)


def _offer_table(request: Request, selection: Selection, view: ReleaseView) -> None:
    """Offer a view's CSV without drawing the view, for the addresses of downloads that have no `view`."""
    filename = f"{view.name}.csv"

    def rows() -> Rows | ReadyFile:
        own = replace(request, downloads={})
        view.render(request.snapshot, own, selection)
        return own.downloads[filename]()

    request.offer(filename, rows)


def _at_view(request: Request, name: str) -> Request:
    """The request with `view` in it, so that the view's own links and downloads stay in that view."""
    return request if request.get("view") else replace(request, pairs=(*request.pairs, ("view", name)))


def _newest_release(snapshot: Snapshot, selection: Selection) -> str:
    """The newest release that has something for the other filters."""
    names = releases(snapshot)[::-1]
    return next((name for name in names if len(release_series(snapshot, selection.narrowed(release=name)))), names[0])


def _header(snapshot: Snapshot, request: Request, selection: Selection) -> Child:
    """The title, the counts, and a button that adds the release before the oldest one shown."""
    series = release_series(snapshot, selection)
    names = selected_releases(snapshot, selection) or selection.values("release")
    tests = series.select("testbed", "test_id").n_unique()
    testbeds = sum(map(bool, series["testbed"].unique()))
    summary = f"{kit.count_text(tests, 'test')} measured"
    if testbeds:
        summary += f" on {kit.count_text(testbeds, 'testbed')}"
    previous_release = dict(pairwise(reversed(releases(snapshot))))
    before = previous_release.get(names[0])
    # Only charts stand side by side, and an address with several releases opens on them.
    view = {"view": None} if request.get("view").lower() == OVERVIEW else {}
    beside = before and kit.button(f"Beside {before}", request.link(release=",".join([before, *names]), **view))
    return kit.page_header(f"{'Releases' if len(names) > 1 else 'Release'} {', '.join(names)}", summary, beside)


def _tabs(request: Request, offered: list[ReleaseView], shown: str) -> Child:
    """A tab for the overview and for each offered view.

    Unlike `kit.tabs`, these leave a view's own keys behind: another view's table has other columns to sort by.
    """
    titles = {view.name: view.title for view in offered}
    if list(titles) == ["other"]:  # "Other metrics" would be an odd name for the only charts.
        titles["other"] = "Charts"
    own_keys = ["page", *(f"rows.{key}" for key in TABLE_KEYS), *(key for view in VIEWS for key in view.keys)]
    links = [
        el(
            html.A,
            title,
            href=request.link(**dict.fromkeys(own_keys) | {"view": name}),
            aria_current=name == shown or None,
        )
        for name, title in {OVERVIEW: "Overview", **titles}.items()
    ]
    return kit.tab_row(links, "view", "release-tabs")


def _no_match(snapshot: Snapshot, request: Request, selection: Selection) -> Child:
    advice = "Remove a filter or choose another release."
    if mistakes := unmatched_filters(snapshot, selection):
        advice = f"In this lake, {'; '.join(mistakes)}"
    actions = [kit.button("Clear the filters", link(request.path), primary=True)] if request.filters else []
    return kit.empty_state("No measurements match", advice, actions, icon="search")
