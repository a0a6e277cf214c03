"""Takes from a dashboard page what a sheet needs."""

from collections.abc import Callable

from benchlake.dash_app.kit import Child, Node, el
from benchlake.dash_app.report.markup import classes
from benchlake.dash_app.request import Request


def without_header(render: Callable[[Request], Child], request: Request) -> list[Node]:
    """The top-level nodes of a page, without its header: a sheet has its own."""
    nodes = el("div", render(request))["children"]  # `el` flattens nested lists.
    return [node for node in nodes if node and "page-header" not in classes(node)]
