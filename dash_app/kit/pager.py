from typing import NamedTuple

from benchlake.dash_app.kit.nodes import Node, el, icon
from benchlake.dash_app.request import Request
from benchlake.models.errors import UsageError


class Paging(NamedTuple):
    offset: int
    control: Node | None


def paging(request: Request, total: int, size: int, key: str = "page") -> Paging:
    """Where the requested page starts, and the links to its neighbours. Past the end is the last page."""
    try:
        wanted = int(request.get(key, "1"))
    except ValueError:
        raise UsageError(f"{key}={request.get(key)} is not a page number; use 1 for the first page") from None
    last = max(1, -(-total // size))
    page = min(max(wanted, 1), last)
    offset = (page - 1) * size

    def step(to: int, label: str, arrow: str) -> Node:
        href = request.link(**{key: to if to > 1 else None}) if 1 <= to <= last else None
        return el("a", icon(arrow), href=href, cls="button square", aria_label=label, aria_disabled=href is None)

    place = el("span", f"{offset + 1:,}\N{EN DASH}{min(offset + size, total):,} of {total:,}")
    control = el(
        "div", place, step(page - 1, "Previous page", "left"), step(page + 1, "Next page", "right"), cls="pager"
    )
    return Paging(offset, control if last > 1 else None)
