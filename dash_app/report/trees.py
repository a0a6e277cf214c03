"""Takes from a dashboard page what a sheet needs."""

from collections.abc import Callable

from benchlake.dash_app.kit import Child, Node, el
from benchlake.dash_app.report.markup import classes
from benchlake.dash_app.request import Request


def body(render: Callable[[Request], Child], request: Request) -> list[Node]:
    """A view without its header."""
    return [node for node in el("div", render(request))["children"] if node and "page-header" not in classes(node)]
