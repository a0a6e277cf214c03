"""Registers the table of pages with Dash Pages, and gives a page's own callbacks their request."""

import re
from fnmatch import fnmatchcase
from urllib.parse import parse_qsl, unquote, urlsplit

import dash
import flask
import orjson
from dash import html
from plotly.io.json import to_json_plotly

from benchlake.dash_app.components import component_json
from benchlake.dash_app.kit import Node
from benchlake.dash_app.links import link
from benchlake.dash_app.pages import PAGES
from benchlake.dash_app.request import Request
from benchlake.dash_app.views import Site, canonical, window_title

ADDRESS = "address"
"""The id of a `dcc.Location`. `State(ADDRESS, "href")` gives a callback the address, for `request_at`."""
REVISION = "revision"
"""The id of a `dcc.Store` that changes when the view is to be drawn anew, as after a write."""
# Dash also passes a layout the query's keys, but without their order. These take the place of any with their names.
ROUTING_INPUTS: dict[str, dash.Input | dash.State] = {
    "address": dash.Input(ADDRESS, "href"),
    "revision": dash.Input(REVISION, "data"),
}
# The browser sends this as the revision if it got the view with the HTML. See assets/js/0_views.js.
_HAS_FIRST_VIEW = "first-view"
# CSIT-Dash keeps its selection in the fragment, which begins with zlib's header in base64.
_PERMALINK = re.compile("e[AFJN]")


def register_pages() -> None:
    """Register each of PAGES, and the page for any other address. Their modules' callbacks are registered too."""
    for order, page in enumerate(PAGES):
        page.import_module()
        dash.register_page(
            f"{__name__}:{page.path}",
            path=None if page.variable else page.path,
            path_template=page.path if page.variable else None,
            name=page.title,
            title=window_title(page),
            order=order,
            layout=_layout,
        )
    dash.register_page(f"{__name__}.not_found_404", title=window_title(None), layout=_layout)


def stock_pages() -> list[dict[str, str]]:
    """The entries of Dash's registry for the modules in pages/ that call `dash.register_page` themselves."""
    return [entry for entry in dash.page_registry.values() if entry["layout"] is not _layout]


def is_stock_page(path: str) -> bool:
    patterns = (re.sub("<.*?>", "*", entry["path_template"] or entry["path"]) for entry in stock_pages())
    return any(fnmatchcase(path, pattern) for pattern in patterns)


def request_at(address: str) -> Request:
    """In a callback, the visitor's request for the whole address that a `dcc.Location` has as its `href`."""
    path, pairs = _path_and_pairs(address)
    return _site().request(canonical(path), tuple(pairs))


def as_json(content: Node | None) -> str:
    """Components as Dash sends them, safe to stand in a script element."""
    return (
        orjson.dumps(content, default=_serialisable, option=orjson.OPT_SERIALIZE_NUMPY).decode().replace("<", "\\u003c")
    )


def _serialisable(value: object) -> object:
    """What orjson writes for a value that it does not know. Plotly's encoder would first copy every figure."""
    return component_json(value) if isinstance(value, Node) else orjson.Fragment(to_json_plotly(value))


def _layout(*, address: str | None = None, revision: object = None, **_keys: object) -> object:
    """The view for the browser's address."""
    if address is None:
        raise dash.exceptions.PreventUpdate  # The location has yet to report; Dash calls again when it does.
    fragment = urlsplit(address).fragment
    permalink = fragment if _PERMALINK.match(fragment) else ""
    if revision == _HAS_FIRST_VIEW and not permalink:
        return html.Div(id={"type": _HAS_FIRST_VIEW})
    view = _site().view(*_path_and_pairs(address), permalink)
    view.request.downloads.clear()  # They and the request hold each other, and the page's tables.
    return orjson.Fragment(as_json(view.content))  # Dash writes its answer with orjson, which takes this as it is.


def _path_and_pairs(address: str) -> tuple[str, list[tuple[str, str]]]:
    """The path within the site, and the query, of a whole address."""
    parts = urlsplit(address)
    return unquote(parts.path.removeprefix(link(""))), parse_qsl(parts.query)


def _site() -> Site:
    """The site that is being asked. Dash's registry of pages is shared by all the apps of a process."""
    site: Site = flask.current_app.extensions["site"]
    return site
