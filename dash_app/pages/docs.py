"""/docs: the manual, offline."""

from difflib import get_close_matches

from benchlake.dash_app import manual
from benchlake.dash_app.kit import Child, button, el, empty_state
from benchlake.dash_app.links import link
from benchlake.dash_app.not_found import NotFoundError
from benchlake.dash_app.request import Request
from benchlake.etl.snapshot.tables import Snapshot

FIRST = "glossary"


def render(_snapshot: Snapshot, request: Request) -> Child:
    titles = manual.titles()
    name = request.parts.get("name", FIRST).lower().removesuffix(".md")
    contents = [
        el("a", title, href=link(f"/docs/{other}"), aria_current="page" if other == name else None)
        for other, title in titles.items()
    ]
    menu = el("nav", contents, aria_label="Manual")
    if name not in titles:
        nearest = get_close_matches(name[:100], titles, n=1, cutoff=0)[0]
        way_on = button(f"Go to {titles[nearest]}", link(f"/docs/{nearest}"), primary=True)
        body = empty_state("The manual has no such page", "Its pages are at the left.", way_on, icon="search")
        raise NotFoundError(el("div", menu, body, cls="manual"))
    return el("div", menu, el("article", manual.page(name), el("ScrollToAnchor"), cls="card manual-page"), cls="manual")
