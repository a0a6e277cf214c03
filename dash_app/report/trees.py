"""Takes from a dashboard page what a sheet needs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

from dash_app.kit import Child, Node, el
from dash_app.report.markup import classes
from dash_app.request import Request


def body(render: Callable[[Request], Child], request: Request) -> list[Node]:
    """A view without its header, with all the pages of its pager one after another. What they repeat is kept once."""
    blocks: list[Node] = []
    while True:
        own = [node for node in el("div", render(request))["children"] if node and "page-header" not in classes(node)]
        blocks += [node for node in own if node not in blocks]
        onward = next((node for node in walk(own) if node["props"].get("aria-label") == "Next page"), None)
        if not onward or "href" not in onward["props"]:
            return blocks
        request = replace(request, pairs=tuple(parse_qsl(urlsplit(onward["props"]["href"]).query)))


def walk(nodes: list[Child] | list[Node]) -> Iterator[Node]:
    """Every element but the rows of tables."""
    for node in nodes:
        if isinstance(node, dict) and node["type"] != "tbody":
            yield node
            yield from walk(node["children"])
