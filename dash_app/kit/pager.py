"""Splits a long list into pages."""

from math import ceil
from typing import NamedTuple

from dash import html

from benchlake.dash_app.kit.nodes import InReport, Node, el, icon
from benchlake.dash_app.request import Request
from benchlake.models.errors import UsageError


class Paging(NamedTuple):
    offset: int
    """The position of the page's first row, counting from 0."""
    control: Node | None
    """The links to the previous and the next page, or None if there is only one page."""


def paging(request: Request, total: int, size: int, key: str = "page") -> Paging:
    """Where the requested page of `total` rows starts, and the links to its neighbours.

    `size` is the number of rows on a page. A page number past the end means the last page.
    """
    try:
        wanted = int(request.get(key, "1"))
    except ValueError:
        raise UsageError(f"{key}={request.get(key)} is not a page number; use 1 for the first page") from None
    last = max(1, ceil(total / size))
    page = min(max(wanted, 1), last)
    offset = (page - 1) * size

    def page_link(to: int, label: str, arrow: str) -> Node:
        href = request.link(**{key: to if to > 1 else None}) if 1 <= to <= last else None
        return el(
            html.A,
            icon(arrow),
            href=href,
            cls="button square",
            role=None if href else "link",
            tabIndex=None if href else -1,  # It keeps the focus when it has led to the last page.
            aria_label=label,
            data_steps=True,
            aria_disabled=href is None,
        )

    shown = el(html.Span, f"{offset + 1:,}\N{EN DASH}{min(offset + size, total):,} of {total:,}")
    back = page_link(page - 1, "Previous page", "left")
    forward = page_link(page + 1, "Next page", "right")
    control = el(html.Div, shown, back, forward, cls="pager", in_report=InReport.NEVER)
    return Paging(offset, control if last > 1 else None)
