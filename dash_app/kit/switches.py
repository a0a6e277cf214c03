"""Controls that are links: each sets one key of the address. Read that key with `request.choice`."""

from collections.abc import Mapping

from dash import html

from benchlake.dash_app.kit.nodes import Child, InReport, Node, el
from benchlake.dash_app.request import Request


def segmented(request: Request, key: str, labels: Mapping[str, str]) -> Node:
    """A row of buttons that choose one of a few values. `labels` is keyed by value; the first is the default."""
    return segments(_choices(request, key, labels), key)


def tabs(request: Request, key: str, labels: Mapping[str, str]) -> Node:
    """Tabs for the sections of a page. `labels` is keyed by value; the first is the default."""
    return tab_row(_choices(request, key, labels), key)


def toggle(request: Request, key: str, label: str) -> Node:
    """A switch that adds `key=on` to the address, or removes it. Read it with `is_on`."""
    on = is_on(request, key)
    return switch(label, request.link(**{key: None if on else "on"}), is_on=on)


def segments(links: Child, label: str) -> Node:
    """Any links in the look of `segmented`. The chosen one has `aria_current`."""
    return el(html.Div, links, cls="segmented", role="group", aria_label=label, in_report=InReport.NEVER)


def tab_row(links: Child, label: str, cls: str = "") -> Node:
    """Any links in the look of `tabs`. The chosen one has `aria_current`."""
    return el(html.Nav, links, cls=f"tabs {cls}".strip(), aria_label=label, in_report=InReport.NEVER)


def switch(label: str, href: str | None, *, is_on: bool) -> Node:
    """Any link in the look of `toggle`. Without an address it is disabled."""
    return el(
        html.A,
        label,
        href=href,
        cls="toggle",
        role="switch",
        aria_checked=is_on,
        data_steps=True,
        in_report=InReport.NEVER,
    )


def is_on(request: Request, key: str) -> bool:
    """True if the address has `key=on`. Raises UsageError for any value but `on` and `off`."""
    return request.choice(key, ("off", "on")) == "on"


def _choices(request: Request, key: str, labels: Mapping[str, str]) -> list[Node]:
    """A link for each value. Each goes back to the first page, and the default is left out of the address."""
    current = request.choice(key, labels)
    default = next(iter(labels))
    return [
        el(
            html.A,
            label,
            href=request.link(**{key: None if value == default else value, "page": None}),
            aria_current=value == current or None,
        )
        for value, label in labels.items()
    ]
