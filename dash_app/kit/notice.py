"""A line above a view that tells its reader of a problem."""

from dash import html

from benchlake.dash_app.kit.nodes import Child, Node, el, icon


def notice(*text: Child, cls: str = "warn", role: str = "status", stale_keys: str | None = None) -> Node:
    """An alert icon and `text`. The next change of the address takes `stale_keys` out of it."""
    return el(html.Div, icon("alert"), el(html.Span, *text), cls=f"notice {cls}", role=role, data_stale_keys=stale_keys)
