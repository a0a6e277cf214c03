"""What a page shows when it has no data."""

from benchlake.dash_app.kit.nodes import Child, Node, el, row


def empty_state(title: str, advice: Child, *actions: Child, icon: str = "inbox") -> Node:
    """A notice that says why there is nothing to show (`title`), and what to do next (`advice` and `actions`)."""
    parts = [el("Icon", name=icon), el("h2", title), el("p", advice), row(actions) if actions else None]
    return el("div", parts, cls="empty", role="status")
