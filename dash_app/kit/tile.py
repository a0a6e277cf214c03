"""The headline figures at the top of a page."""

from dash import html

from benchlake.dash_app.kit.nodes import Child, Node, Tone, el


def stat_tile(label: str, value: Child, note: Child = None, *, tone: Tone = "neutral", href: str | None = None) -> Node:
    """A tile with one headline figure. Put several in `grid(..., column=180, stretch=True)`."""
    lines = [
        el(html.Div, label, cls="tile-label"),
        el(html.Div, value, cls="tile-value"),
        el(html.Div, note, cls="tile-note"),
    ]
    return el(html.A if href else html.Div, lines, href=href, cls=f"card tile {tone}")
