"""Takes from a dashboard page what a sheet needs."""

from collections.abc import Callable

from benchlake.dash_app.kit import Child, Node
from benchlake.dash_app.kit.nodes import InReport, flattened, report_rule
from benchlake.dash_app.request import Request


def without_header(render: Callable[[Request], Child], request: Request) -> list[Node]:
    """The top-level nodes of a page, without its header: a sheet has its own."""
    nodes = flattened([render(request)])
    return [node for node in nodes if isinstance(node, Node) and report_rule(node) is not InReport.AS_HEADING]
