"""From an address to what the browser shows. Whatever goes wrong becomes a page that says what to do next."""

import logging
import threading
import weakref
from dataclasses import replace
from functools import cache
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

import flask
from werkzeug.exceptions import HTTPException
from werkzeug.routing import Map, Rule

from benchlake.dash_app import old_links
from benchlake.dash_app.access import AccessControl, Visitor
from benchlake.dash_app.frame import frame
from benchlake.dash_app.freshness import IngestWatch
from benchlake.dash_app.kit import Child, Node, button, el, empty_state
from benchlake.dash_app.links import link
from benchlake.dash_app.not_found import NotFoundError, nearest_path
from benchlake.dash_app.pages import PAGES, Page
from benchlake.dash_app.request import Request
from benchlake.etl.analysis.loading import SnapshotFollower
from benchlake.etl.lake.journal import JournalCache
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.errors import BenchlakeError, UsageError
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
    moved_to: str | None = None
    """The address that replaces an old link in the browser."""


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
        self._routes = Map([Rule(page.path, endpoint=page) for page in PAGES], merge_slashes=False).bind("")

    def snapshot(self) -> Snapshot:
        """The newest snapshot. The caches of a new, large one are filled in the background."""
        snapshot = self.follower.current()
        is_cold = len(snapshot.results) >= LEAST_RESULTS_TO_WARM and snapshot not in self._warmed
        if is_cold and self._warming.acquire(blocking=False):
            self._warmed.add(snapshot)
            threading.Thread(target=self._warm, name="warming", daemon=False).start()
        return snapshot

    def _warm(self) -> None:
        """Draw each page once, which fills the caches that it uses."""
        try:
            for path in (*(page.path for page in PAGES if page.in_navigation), "/search?q=warm", "/build", "/test"):
                self.view(path)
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
            get_snapshot=cache(self.snapshot),
        )

    def view(self, href: str, permalink: str = "") -> PageView:
        """Draw the page at an address, or one that says what went wrong.

        `href` is a path without the site's prefix, and perhaps a query. `permalink` is an old link's fragment.
        """
        path, _, query = href.partition("?")
        path = canonical(unquote(path))
        page, parts = self._match(path)
        request = self.request(path, tuple(parse_qsl(query)), parts)
        snapshot = None
        status = 200
        notice = None
        moved_to = None
        try:
            snapshot = request.snapshot
            if permalink:
                target = old_links.follow(snapshot, path, permalink)
                path = target.path
                notice = target.notice
                page, _ = self._match(target.path)
                request = replace(request, path=path, pairs=tuple(target.pairs))
                moved_to = request.link()
            if page is None:
                content = _not_found(path)
                status = 404
            elif page.needs_results and snapshot.results.is_empty():
                content = _no_results()
            else:
                content = page.render(snapshot, request)
        except (NotFoundError, BenchlakeError) as error:
            content, status = _explain(error, request)
        except Exception:
            log.exception("Cannot draw %r", href)
            content = _failed(request, "This view could not be drawn", "The server's log has the cause.")
            status = 503
        title = page.title if page else "Not found"
        ingest = self.ingests.last() if snapshot else None
        framed = frame(snapshot, request, [notice, content], ingest, self.follower.error)
        return PageView(f"{title} · benchlake", framed, status, request, moved_to)

    def _match(self, path: str) -> tuple[Page | None, dict[str, str]]:
        """The page at a path, if there is one, and the path's variables."""
        try:
            page, parts = self._routes.match(path)
        except HTTPException:
            return None, {}
        return page, dict(parts)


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
    return empty_state("No such page", ["Nothing is at ", el("code", path), "."], way_on, icon="search")


def _no_results() -> Child:
    advice: Child = ["Load some with ", el("code", "benchlake ingest FOLDER"), " and reload this page. "]
    return empty_state(
        "This lake has no results yet", [advice, el("code", "benchlake demo"), " shows a simulated lab."]
    )


def _failed(request: Request, title: str, cause: str) -> Child:
    actions = [button("Try again", request.link(), primary=True), button("Start again", link(request.path))]
    return empty_state(title, cause, actions, icon="alert")
