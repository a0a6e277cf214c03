from benchlake.dash_app.kit.nodes import Child, Node, Tone, el


def stat_tile(label: str, value: Child, note: Child = None, *, tone: Tone = "neutral", href: str | None = None) -> Node:
    """One headline figure. Put several in `grid(..., column=180, stretch=True)`."""
    lines = [el("div", text, cls=f"tile-{part}") for part, text in (("label", label), ("value", value), ("note", note))]
    return el("a" if href else "div", lines, href=href, cls=f"card tile {tone}")
