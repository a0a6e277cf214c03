"""A table that filters, sorts and pages on the server, by keys of the address. Only the visible rows travel."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import polars as pl
from dash import html

from benchlake.dash_app.kit.address_controls import query_input
from benchlake.dash_app.kit.button import download_button
from benchlake.dash_app.kit.column import Column
from benchlake.dash_app.kit.nodes import Child, Node, el, icon
from benchlake.dash_app.kit.pager import paging
from benchlake.dash_app.kit.table_filter import matching_rows
from benchlake.dash_app.kit.text import count_text
from benchlake.dash_app.request import Request
from benchlake.models.errors import UsageError


class _TableKeys(NamedTuple):
    """The keys of the address that hold one table's state."""

    search: str
    sort: str
    page: str


def table(
    request: Request,
    frame: pl.DataFrame,
    columns: Sequence[Column],
    *,
    name: str = "",
    title: Child = None,
    filename: str | None = None,
    page_size: int = 25,
    actions: "Child | Callable[[pl.DataFrame], Child]" = None,
    is_arranged: bool = False,
) -> Node:
    """A table of `frame` with a filter box, headings that sort, a pager and a CSV download.

    Its keys in the address are `q`, `sort` and `page`, or `name.q` and so on if it has a `name`. The CSV has all
    matching rows and all columns of the frame. `actions` stand beside it; a function gets the matching rows.

    With `is_arranged`, the caller has applied `sort`, and offers its own downloads among the `actions`.
    """
    keys = _TableKeys(*(f"{name}.{key}".lstrip(".") for key in ("q", "sort", "page")))
    shown_columns = [column for column in columns if not _is_blank(column, frame)]
    rows = matching_rows(frame, shown_columns, request.get(keys.search))
    if not is_arranged:
        rows = _sorted(rows, request.get(keys.sort), columns)
    if request.static:
        page_size = max(rows.height, 1)  # A report has no server to ask for another page.
    offset, pager = paging(request, rows.height, page_size, keys.page)

    tools = [
        el(html.H2, title) if title else None,
        query_input(request, keys.search, "Filter"),
        el(html.Span, cls="spacer"),
        pager or el(html.Span, count_text(rows.height, "row"), cls="pager"),
        None if is_arranged else download_button(request, filename or f"{name or 'table'}.csv", lambda: rows),
        actions(rows) if callable(actions) else actions,
    ]
    cells = _html_table(request, keys, rows.slice(offset, page_size), shown_columns)
    toolbar = el(html.Div, tools, cls="row table-tools")
    return el(html.Section, toolbar, el(html.Div, cells, cls="table-scroll"), cls="card table")


def _html_table(request: Request, keys: _TableKeys, rows: pl.DataFrame, columns: Sequence[Column]) -> Node:
    styled = [(column, _css_class(column, rows.schema[column.name])) for column in columns]
    headings = [_heading(request, keys, column, css_class) for column, css_class in styled]
    body = [
        el(html.Tr, [_cell(column, row, css_class) for column, css_class in styled])
        for row in rows.iter_rows(named=True)
    ]
    if not body:
        body = [el(html.Tr, el(html.Td, "No rows match.", colSpan=len(columns), cls="no-rows"))]
    return el(html.Table, el(html.Thead, el(html.Tr, headings)), el(html.Tbody, body), cls="stacking")


def _cell(column: Column, row: dict[str, Any], css_class: str | None) -> Node:
    """A cell with its column's label, which table.css shows on a narrow screen."""
    return el(html.Td, column.draw(row), cls=css_class, data_label=column.label or None)


def _heading(request: Request, keys: _TableKeys, column: Column, css_class: str | None) -> Node:
    """A column's heading. A click sorts by the column, and a second click reverses the order."""
    if not column.label:
        return el(html.Td)
    descending = f"-{column.name}"
    state = {column.name: "ascending", descending: "descending"}.get(request.get(keys.sort))
    next_order = descending if state == "ascending" else column.name
    href = request.link(**{keys.sort: next_order, keys.page: None})
    arrow = icon("up" if state == "ascending" else "down") if state else None
    label = el(html.A, column.label, arrow, href=href, data_steps=True)
    return el(html.Th, label, cls=css_class, aria_sort=state, scope="col")


def _is_blank(column: Column, frame: pl.DataFrame) -> bool:
    """True if the column is to be left out because no row has a value in it."""
    if frame.is_empty() or (column.cell and not column.optional):
        return False
    values = frame[column.name]
    if values.dtype in (pl.String, pl.Categorical):
        return not (values != "").any()
    return values.count() == 0


def _sorted(frame: pl.DataFrame, order: str, columns: Sequence[Column]) -> pl.DataFrame:
    """The rows sorted by the column that `order` names, descending if `-` stands in front of the name."""
    if not order:
        return frame
    name = order.removeprefix("-")
    names = [column.name for column in columns]
    if name not in names:
        raise UsageError(f"cannot sort by {name}; use one of: {', '.join(names)}")
    return frame.sort(name, descending=order != name, nulls_last=True, maintain_order=True)


def _css_class(column: Column, dtype: pl.DataType) -> str | None:
    if column.wrap:
        return "wrap"
    if dtype.is_numeric():
        return "number"
    return "time" if dtype.is_temporal() else None
