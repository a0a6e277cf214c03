"""The panel that holds one section of a page."""

from benchlake.dash_app.kit.nodes import Child, Node, el


def card(*body: Child, title: Child = None, note: Child = None, aside: Child = None, flush: bool = False) -> Node:
    """A panel. `note` stands under the title and `aside` at its right; a `flush` body has no padding."""
    heading = el("div", el("h2", title), el("p", note) if note else None)
    header = el("header", heading, aside) if title else None
    return el("section", header, el("div", body, cls="card-body flush" if flush else "card-body"), cls="card")
