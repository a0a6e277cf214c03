"""The headline figures at the top of a page."""

from benchlake.dash_app.kit.nodes import Child, Node, Tone, el


def stat_tile(label: str, value: Child, note: Child = None, *, tone: Tone = "neutral", href: str | None = None) -> Node:
    """A tile with one headline figure. Put several in `grid(..., column=180, stretch=True)`."""
    lines = [el("div", label, cls="tile-label"), el("div", value, cls="tile-value"), el("div", note, cls="tile-note")]
    return el("a" if href else "div", lines, href=href, cls=f"card tile {tone}")
