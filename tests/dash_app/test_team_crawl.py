"""Follows the links of a pytest lake and of a Go lake through every page, looking for what does not belong there."""

import json
import re
from collections import deque
from functools import cache
from urllib.parse import parse_qsl, urlsplit

import dash_mantine_components as dmc
import flask
import pytest
from dash import dcc, html
from plotly.io.json import to_json_plotly

from benchlake.dash_app.app import create_app
from benchlake.dash_app.pages import PAGES, page_at
from benchlake.dash_app.views import Site
from benchlake.models.selection import TIME_KEYS, is_filter_key
from benchlake.models.settings import Settings
from tests.dash_app.reading import find, shown, text, walk
from tests.dash_app.team_lakes import team_lake
from tests.signing_in import as_owner

LAB_WORDS = re.compile(r".{0,40}\b(?:NICs?|traffic generators?|labs?)\b.{0,40}", re.IGNORECASE)
WORDED_PROPS = ("title", "placeholder", "aria-label", "label", "alt", "description", "nothingFoundMessage")
# No link leads to these: other pages of the navigation bar, and empty states.
STARTS = (
    *(page.path for page in PAGES if not page.variable and page.path != "/docs"),
    *(f"{path}?test=none" for path in ("/", "/alerts", "/trending", "/failures", "/comparisons")),
    *("/search?q=pack", "/search?q=none"),
)


@pytest.fixture(scope="module", params=["pytest", pytest.param("go", marks=pytest.mark.slow)])
def lake(request, benchlake, tmp_path_factory):
    return team_lake(benchlake, tmp_path_factory.mktemp(request.param), request.param)


def pairs_of(address):
    return sorted(parse_qsl(urlsplit(address).query))


def kinds_of(address):
    """The page, alone and with each of its keys. Values count only where they choose a view, and not its data."""
    page, _ = page_at(urlsplit(address).path)
    if page is None or page.path.startswith("/docs") or "download=" in address:
        return set()
    kinds = {(urlsplit(address).path,)}
    for key, value in pairs_of(address):
        names_data = is_filter_key(key) or key.rpartition(".")[2] in (*TIME_KEYS, "sort", "point", "row", "ref", "cmp")
        kinds.add((page.path, key, None if names_data else value))
    return kinds


def inner_links(view):
    return [link for link in find(view, html.A) if getattr(link, "href", "").startswith("/")]


def clicked_points(address, view):
    """The address that a click on the first point of each chart gives."""
    for graph in find(view, dcc.Graph):
        traces = [trace for trace in graph.figure["data"] if trace.get("meta") == "samples"]
        if graph.id["click_key"] and traces:
            yield f"{address}{'&' if '?' in address else '?'}{graph.id['click_key']}={traces[0]['customdata'][0][0]}"


def crawl(draw):
    """Yield the address and the view of each kind of page that links lead to."""
    waiting = deque(STARTS)
    seen = set()
    while waiting:
        address = waiting.popleft()
        if address in STARTS or kinds_of(address) - seen:
            seen |= kinds_of(address)
            view = draw(address)
            yield address, view
            targets = [*(link.href for link in inner_links(view)), *clicked_points(address, view)]
            waiting.extend(target for target in targets if target not in STARTS)


def lab_words(view):
    nodes = list(walk(view))
    written = [text(view), *(text(pre.children) for pre in find(view, html.Pre))]
    written += [text(getattr(node, name, None)) for node in nodes for name in WORDED_PROPS]
    written += [to_json_plotly(getattr(node, name, None)) for node in nodes for name in ("data", "figure")]
    return [f"says {found!r}" for each in written for found in LAB_WORDS.findall(each)]


def useless_menus(view):
    for menu in find(view, dmc.Select, dmc.MultiSelect):
        name = json.dumps(menu.id)
        options = [option if isinstance(option, dict) else {"value": option, "label": option} for option in menu.data]
        # "Any" and the only value are the same thing. A filter stays while others have narrowed it to one value.
        if sum(bool(option["value"]) for option in options) < (1 if isinstance(menu, dmc.MultiSelect) else 2):
            yield f"the menu {name} offers no choice"
        if not all(option["label"].strip() for option in options):
            yield f"the menu {name} has an option without a label"


def links_to_itself(address, view, draw):
    """Links to the same address, and links without filters or keys that show the same page all the same."""
    for link in inner_links(view):
        if getattr(link, "aria-current", None) or urlsplit(link.href).path != urlsplit(address).path:
            continue
        sets_keys = hasattr(link, "data-sets")
        if pairs_of(link.href) == pairs_of(address) or (not sets_keys and text(draw(link.href)) == text(view)):
            yield f"the link {text(link)!r} returns to this page"


def test_no_page_has_a_labs_words_a_menu_without_a_choice_or_a_link_to_itself(lake):
    site = Site(Settings(lake=str(lake)), "127.0.0.1")
    draw = cache(lambda address: shown(site, address))
    faults = {}
    visited = []
    with flask.Flask(__name__).test_request_context(headers=as_owner()):
        assert site.request("/", ()).can_write  # Or no form would be drawn.
        for address, view in crawl(draw):
            visited.append(address)
            for fault in (*lab_words(view), *useless_menus(view), *links_to_itself(address, view, draw)):
                faults.setdefault((urlsplit(address).path, fault), address)
    assert "\n".join(f"{address}: {fault}" for (_, fault), address in faults.items()) == ""
    assert {page_at(urlsplit(address).path)[0] for address in visited} == {p for p in PAGES if p.module != "docs"}
    assert any("point=" in address for address in visited)


def test_nor_do_the_feed_and_the_digest_have_a_labs_words(lake, benchlake):
    feed = create_app(Settings(lake=str(lake))).test_client().get("/alerts.atom").text
    digest = benchlake("notify", "--dry-run", "--nightly", "--lake", lake).stdout
    for written in (feed, digest):
        assert "Regression of" in written
        assert not LAB_WORDS.findall(written)
