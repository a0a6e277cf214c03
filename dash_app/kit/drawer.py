"""The panel that opens at the side of a page."""

from benchlake.dash_app.kit.nodes import Child, Node, el
from benchlake.dash_app.request import Request


def drawer(request: Request, key: str, title: str, *body: Child, wide: bool = False) -> Node:
    """A side panel for the thing that `key` names in the address. Closing it removes the key."""
    return el("Drawer", body, title=title, closeHref=request.link(**{key: None}), wide=wide)
