from benchlake.dash_app.kit.nodes import Child, Node, el, row


def empty_state(title: str, advice: Child, *actions: Child, icon: str = "inbox") -> Node:
    """Says why there is nothing to show, and what to do next."""
    parts = [el("Icon", name=icon), el("h2", title), el("p", advice), row(actions) if actions else None]
    return el("div", parts, cls="empty", role="status")
