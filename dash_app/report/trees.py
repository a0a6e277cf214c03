"""Takes from a dashboard page what a sheet needs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

from dash_app.kit import Child, Node, el
from dash_app.report.markup import classes
from dash_app.request import Request


def body(render: Callable[[Request], Child], request: Request) -> list[Node]:
    """A view without its header. Charts that it spreads over pages all stand where those of the first page did."""
    blocks = _blocks(render(request))
    page = blocks
    while onward := _next_page(page):
        # The first page had the tables whole, so these need not.
        page = _blocks(render(replace(request, pairs=tuple(parse_qsl(urlsplit(onward).query)), static=False)))
        for first, later in zip(filter(_has_cards, blocks), filter(_has_cards, page), strict=False):
            _holder(first)["children"] += _holder(later)["children"]
    return blocks


def _blocks(view: Child) -> list[Node]:
    return [node for node in el("div", view)["children"] if node and "page-header" not in classes(node)]


def _next_page(blocks: list[Node]) -> str | None:
    links = (node["props"] for node in _walk(blocks))
    return next((props.get("href") for props in links if props.get("aria-label") == "Next page"), None)


def _has_cards(block: Node) -> bool:
    return any("card" in classes(node) for node in _walk(block["children"]))


def _holder(block: Node) -> Node:
    """The element whose children are the cards."""
    return next(
        node for node in _walk([block]) if any(child and "card" in classes(child) for child in node["children"])
    )


def _walk(nodes: Iterable[Child]) -> Iterator[Node]:
    """Every element outside tables."""
    for node in nodes:
        if isinstance(node, dict) and "table" not in classes(node):
            yield node
            yield from _walk(node["children"])
