"""The heading of a page."""

from benchlake.dash_app.kit.nodes import Child, Node, el


def page_header(title: Child, summary: Child = None, *actions: Child) -> Node:
    """A page's title, a line about what it shows, and controls at the right."""
    heading = el("div", el("h1", title), el("p", summary) if summary else None)
    return el("div", heading, el("div", actions, cls="row"), cls="page-header")
