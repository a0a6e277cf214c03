"""Controls that are links: each sets one key of the address. Read that key with `request.choice`."""

from collections.abc import Mapping

from benchlake.dash_app.kit.nodes import Node, el
from benchlake.dash_app.request import Request


def segmented(request: Request, key: str, labels: Mapping[str, str]) -> Node:
    """One of a few values; the first is the default."""
    return el("div", _choices(request, key, labels), cls="segmented", role="group", aria_label=key)


def tabs(request: Request, key: str, labels: Mapping[str, str]) -> Node:
    """The sections of a page; the first is the default."""
    return el("nav", _choices(request, key, labels), cls="tabs", aria_label=key)


def toggle(request: Request, key: str, label: str) -> Node:
    """Sets `key=on`, which `is_on` reads."""
    on = is_on(request, key)
    href = request.link(**{key: None if on else "on"})
    return el("a", label, href=href, cls="toggle", role="switch", aria_checked=on)


def is_on(request: Request, key: str) -> bool:
    return request.choice(key, ("off", "on")) == "on"


def _choices(request: Request, key: str, labels: Mapping[str, str]) -> list[Node]:
    current = request.choice(key, labels)
    default = next(iter(labels))
    return [
        el(
            "a",
            label,
            href=request.link(**{key: None if value == default else value, "page": None}),
            aria_current=value == current or None,
        )
        for value, label in labels.items()
    ]
