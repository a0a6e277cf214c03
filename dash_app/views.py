"""From an address to what the browser shows. Whatever goes wrong becomes a page that says what to do next."""

import logging
import threading
import weakref
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import flask
from dash import html

from benchlake.dash_app import old_links
from benchlake.dash_app.access import AccessControl, Visitor
from benchlake.dash_app.freshness import IngestWatch, outage_notice
from benchlake.dash_app.kit import Child, Node, button, el, empty_state
from benchlake.dash_app.kit.chart import numbering_charts
from benchlake.dash_app.links import link
from benchlake.dash_app.mistakes import draw_without_mistakes
from benchlake.dash_app.not_found import NotFoundError, nearest_path
from benchlake.dash_app.pages import PAGES, Page, page_at
from benchlake.dash_app.reach import extent_of_view, history_notice
from benchlake.dash_app.request import Request
from benchlake.etl.analysis.following import SnapshotFollower
from benchlake.etl.lake.journal import JournalCache
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.errors import BenchlakeError, UsageError
from benchlake.models.extent import RECENT, HistoryExtent
from benchlake.models.selection import TIME_KEYS
from benchlake.models.settings import Settings

# A smaller lake's caches fill in a moment, at the first view that needs them.
LEAST_RESULTS_TO_WARM = 20_000
# Set for a few seconds after a write, so that whichever replica answers next shows that write.
JUST_WROTE_COOKIE = "benchlake_wrote"

log = logging.getLogger(__name__)


class PageView(NamedTuple):
    """What the browser shows for one address."""

    title: str
    content: Node
    status: int
    request: Request


def canonical(path: str) -> str:
    """The path without a final slash, and as its page is called here if it is a path of CSIT's dashboard."""
    return old_links.present_path("/" + path.strip("/"))


class Site:
    """The pages of one lake."""

    def __init__(self, settings: Settings, host: str) -> None:
        self.settings = settings
        self.gate = AccessControl(settings, host)
        self.lake = LakeStore(settings.lake)
        self.follower = SnapshotFollower(self.lake, settings)
        self.journals = JournalCache(self.lake)
        self.ingests = IngestWatch(self.lake)
        self._warmed: weakref.WeakSet[Snapshot] = weakref.WeakSet()
        self._warming = threading.Lock()

    def snapshot(self, extent: HistoryExtent = RECENT) -> Snapshot:
        """The newest snapshot with this extent. A large lake's caches are filled in the background."""
        loader = self.follower.current()
        snapshot = loader.load()
        is_cold = len(snapshot.results) >= LEAST_RESULTS_TO_WARM and snapshot not in self._warmed
        if is_cold and self._warming.acquire(blocking=False):
            self._warmed.add(snapshot)
            threading.Thread(target=self._warm, name="warming", daemon=False).start()
        return loader.load(extent)

    def _warm(self) -> None:
        """Draw each page once, which fills the caches that it uses."""
        try:
            for path in (*(page.path for page in PAGES if page.in_navigation), "/build", "/test"):
                self.view(path)
            self.view("/search", [("q", "warm")])
        finally:
            self._warming.release()

    def request(self, path: str, pairs: tuple[tuple[str, str], ...], parts: dict[str, str] | None = None) -> Request:
        """A request of the present visitor. It keeps to one snapshot, so that the row numbers in its alerts hold."""
        visitor = self.gate.visitor(flask.request) if flask.has_request_context() else Visitor()
        if visitor.user and JUST_WROTE_COOKIE in flask.request.cookies and not self.journals.error:
            self.journals.refresh()  # Another replica may have taken the write.
        return Request(
            path,
            pairs,
            parts or {},
            visitor=visitor,
            lake=self.lake,
            settings=self.settings,
            journals=self.journals,
            get_snapshot=cache(lambda: self.snapshot(extent_of_view(self.journals, pairs, parts or {}))),
        )

    def view(self, path: str, pairs: Iterable[tuple[str, str]] = (), permalink: str = "") -> PageView:
        """Draw the page at an address, or one that says what went wrong.

        `path` is without the site's prefix, and `pairs` are the query. `permalink` is an old link's fragment.
        """
        path = canonical(path)
        page, parts = page_at(path)
        request = self.request(path, tuple(pair for pair in pairs if pair[1]), parts)
        notices: list[Child] = []
        moved_to = None
        try:
            notices.append(outage_notice(request.snapshot, self.follower.error))
            if permalink:
                target = old_links.follow(request.snapshot, path, permalink)
                notices.append(target.notice)
                page, _ = page_at(target.path)
                request = replace(request, path=target.path, pairs=tuple(target.pairs))
                moved_to = request.link()
            content, request, mistakes = draw_without_mistakes(partial(_draw, page), request)
            notices += [*mistakes, history_notice(request) if page and page.module != "docs" else None]
            status = 400 if mistakes else 200
        except (NotFoundError, BenchlakeError) as error:
            content, status = _explain(error, request)
        except Exception:
            log.exception("Cannot draw %r", request.link())
            content = _failed(request, "This view could not be drawn", "The server's log has the cause.")
            status = 503
        return PageView(window_title(page), _root(request, notices, content, moved_to), status, request)


def window_title(page: Page | None) -> str:
    return f"{page.title if page else 'Not found'} · benchlake"


def _draw(page: Page | None, request: Request) -> Child:
    if page is None:
        raise NotFoundError(_not_found(request.path))
    if page.needs_results and request.snapshot.results.is_empty():
        return _no_results()
    with numbering_charts():
        return page.render(request.snapshot, request)


def _root(request: Request, notices: Child, content: Child, moved_to: str | None) -> Node:
    """The component around a view, with what assets/js/0_views.js needs to know about it."""
    return el(
        html.Div,
        # One child however many notices there are, so that the page's components keep their places and their state.
        el(html.Div, notices, cls="stack notices"),
        content,
        id={"type": "view", "path": request.path},
        disable_n_clicks=True,
        cls="stack view",
        data_address=request.link(),
        # The browser scrolls to the top when the subject changes, but not for a zoom, a sort or a drawer.
        data_subject=link(request.path, request.without(*TIME_KEYS).filters),
        data_moved_to=moved_to,
    )


def _explain(error: NotFoundError | BenchlakeError, request: Request) -> tuple[Child, int]:
    """The content and the HTTP status of the page for an expected error."""
    if isinstance(error, NotFoundError):
        return error.advice, 404
    if isinstance(error, UsageError):
        back = button("Start again", link(request.path), primary=True)
        return empty_state("This link has a mistake", str(error), back, icon="alert"), 400
    return _failed(request, "The lake cannot be read", str(error)), 503


def _not_found(path: str) -> Child:
    pages = {page.path: page for page in PAGES if page.in_navigation}
    nearest = pages[nearest_path(path, pages)]
    way_on = button(f"Go to {nearest.title}", link(nearest.path), primary=True)
    return empty_state("No such page", ["Nothing is at ", el(html.Code, path), "."], way_on, icon="search")


def _no_results() -> Child:
    advice: Child = ["Load some with ", el(html.Code, "benchlake ingest FOLDER"), " and reload this page. "]
    return empty_state(
        "This lake has no results yet", [advice, el(html.Code, "benchlake demo"), " shows simulated results."]
    )


def _failed(request: Request, title: str, cause: str) -> Child:
    actions = [button("Try again", request.link(), primary=True), button("Start again", link(request.path))]
    return empty_state(title, cause, actions, icon="alert")
