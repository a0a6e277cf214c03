"""What a page shows when it has no data."""

from dash import html

from benchlake.dash_app.kit import nodes
from benchlake.dash_app.kit.nodes import Child, Node, el, row


def empty_state(title: str, advice: Child, *actions: Child, icon: str = "inbox") -> Node:
    """A notice that says why there is nothing to show (`title`), and what to do next (`advice` and `actions`)."""
    parts = [
        el(html.Div, nodes.icon(icon), cls="empty-icon"),
        el(html.H2, title),
        el(html.P, advice),
        row(actions) if actions else None,
    ]
    return el(html.Div, parts, cls="empty", role="status")
