"""The panel that opens at the side of a page."""

from collections.abc import Sequence

import dash_mantine_components as dmc

from benchlake.dash_app.kit.nodes import Child, Node, el

WIDTH = 440
WIDE_WIDTH = 720


def drawer(key: str, title: str, *body: Child, wide: bool = False, own_keys: Sequence[str] = ()) -> Node:
    """A side panel for the thing that `key` names in the address. Closing it removes the key and `own_keys`."""
    return el(
        dmc.Drawer,
        body,
        # Mantine names the drawer by an id made of this one, which must therefore have no space.
        id={"type": "drawer", "key": ",".join([key, *own_keys])},
        title=title,
        opened=True,
        position="right",
        size=WIDE_WIDTH if wide else WIDTH,
        # The page stays in use beside it, so that another point or row is one click away.
        withOverlay=False,
        lockScroll=False,
        closeOnClickOutside=False,
        closeButtonProps={"aria-label": "Close"},
        classNames={"content": "drawer", "body": "drawer-body"},
    )
