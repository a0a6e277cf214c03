"""/docs: the manual, offline."""

from difflib import get_close_matches

from dash import html

from benchlake.dash_app import manual
from benchlake.dash_app.kit import Child, button, el, empty_state
from benchlake.dash_app.links import link
from benchlake.dash_app.not_found import NotFoundError
from benchlake.dash_app.request import Request
from benchlake.etl.snapshot.tables import Snapshot

# The page at /docs. It explains the words that the dashboard uses.
DEFAULT_PAGE = "glossary"
# Finding the nearest name takes quadratic time, so only this much of an unknown one is compared.
MOST_COMPARED_CHARACTERS = 100


def render(_snapshot: Snapshot, request: Request) -> Child:
    titles = manual.titles()
    name = request.parts.get("name", DEFAULT_PAGE).lower().removesuffix(".md")
    menu = _menu(name)
    if name not in titles:
        nearest = get_close_matches(name[:MOST_COMPARED_CHARACTERS], titles, n=1, cutoff=0)[0]
        suggestion = button(f"Go to {titles[nearest]}", link(f"/docs/{nearest}"), primary=True)
        body = empty_state("The manual has no such page", "The menu lists its pages.", suggestion, icon="search")
        raise NotFoundError(el(html.Div, menu, body, cls="manual"))
    return el(html.Div, menu, el(html.Article, manual.page(name), cls="card manual-page"), cls="manual")


def _menu(current: str) -> Child:
    """A heading for each part of the manual, and under it a link to each page."""
    titles = manual.titles()
    entries = []
    for part, names in manual.contents().items():
        entries.append(el(html.Strong, part))
        for name in names:
            mark = "page" if name == current else None
            entries.append(el(html.A, titles[name], href=link(f"/docs/{name}"), aria_current=mark))
    return el(html.Nav, entries, aria_label="Manual")
