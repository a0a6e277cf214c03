"""A table that filters, sorts and pages on the server, by keys of the address. Only the visible rows travel."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import polars as pl

from benchlake.dash_app.kit.button import download_button
from benchlake.dash_app.kit.nodes import Child, Node, el, icon
from benchlake.dash_app.kit.pager import paging
from benchlake.dash_app.kit.text import count_text
from benchlake.dash_app.request import Request
from benchlake.models.errors import UsageError


class Column(NamedTuple):
    name: str
    """The frame's column that it sorts and filters by."""
    label: str
    cell: Callable[[dict[str, Any]], Child] | None = None
    """Draws the cell from the whole row."""
    wrap: bool = False
    """For long names and messages, which may break anywhere to keep the table on screen."""
    optional: bool = False
    """Left out when no row has a value, as every column without a `cell` is."""


def table(
    request: Request,
    frame: pl.DataFrame,
    columns: Sequence[Column],
    *,
    name: str = "",
    title: Child = None,
    filename: str | None = None,
    page_size: int = 25,
    actions: Child = None,
    is_arranged: bool = False,
) -> Node:
    """The keys are `q`, `sort` and `page`, or `name.q` and so on. The CSV has all matching rows and all columns.

    With `is_arranged`, the caller has applied `q` and `sort`, and offers its own downloads among the `actions`.
    """
    q_key, sort_key, page_key = (f"{name}.{key}".lstrip(".") for key in ("q", "sort", "page"))
    order = request.get(sort_key)
    rows = frame if is_arranged else _sorted(_matching(frame, columns, request.get(q_key)), order, columns)
    page_size = max(rows.height, 1) if request.static else page_size
    offset, pager = paging(request, rows.height, page_size, page_key)
    columns = [column for column in columns if not _is_blank(column, frame)]
    styles = [_style(column, frame.schema[column.name]) for column in columns]

    def heading(column: Column, style: str | None) -> Node:
        state = {column.name: "ascending", f"-{column.name}": "descending"}.get(order)
        href = request.link(**{sort_key: f"-{column.name}" if state == "ascending" else column.name, page_key: None})
        arrow = icon("up" if state == "ascending" else "down") if state else None
        return el("th", el("a", column.label, arrow, href=href), cls=style, aria_sort=state, scope="col")

    body = [
        el("tr", [el("td", _cell(column, row), cls=style) for column, style in zip(columns, styles, strict=True)])
        for row in rows.slice(offset, page_size).iter_rows(named=True)
    ] or [el("tr", el("td", "No rows match.", colSpan=len(columns), cls="no-rows"))]
    tools = [
        el("h2", title) if title else None,
        el(
            "QueryInput", name=q_key, value=request.get(q_key), type="search", placeholder="Filter", aria_label="Filter"
        ),
        el("span", cls="spacer"),
        pager or el("span", count_text(rows.height, "row"), cls="pager"),
        None if is_arranged else download_button(request, filename or f"{name or 'table'}.csv", lambda: rows),
        actions,
    ]
    cells = el("table", el("thead", el("tr", list(map(heading, columns, styles)))), el("tbody", body))
    return el(
        "section", el("div", tools, cls="row table-tools"), el("div", cells, cls="table-scroll"), cls="card table"
    )


def _is_blank(column: Column, frame: pl.DataFrame) -> bool:
    if frame.is_empty() or (column.cell and not column.optional):
        return False
    values = frame[column.name]
    is_text = values.dtype in (pl.String, pl.Categorical)
    return not ((values != "").any() if is_text else values.count())


def _matching(frame: pl.DataFrame, columns: Sequence[Column], search: str) -> pl.DataFrame:
    """The rows that have every word in some visible column."""
    if not search.split():
        return frame
    texts = [_as_text(column.name, frame.schema[column.name]) for column in columns]
    line = pl.concat_str(texts, separator=" ", ignore_nulls=True).str.to_lowercase()
    has_words = [pl.first().str.contains(word, literal=True) for word in set(search.lower().split())]
    return frame.filter(frame.select(line).select(pl.all_horizontal(has_words)).to_series())


def _as_text(name: str, dtype: pl.DataType) -> pl.Expr:
    column = pl.col(name)
    return column.cast(pl.List(pl.String)).list.join(" ") if dtype == pl.List else column.cast(pl.String)


def _sorted(frame: pl.DataFrame, order: str, columns: Sequence[Column]) -> pl.DataFrame:
    if not order:
        return frame
    name = order.removeprefix("-")
    names = [column.name for column in columns]
    if name not in names:
        raise UsageError(f"cannot sort by {name}; use one of: {', '.join(names)}")
    return frame.sort(name, descending=order != name, nulls_last=True, maintain_order=True)


def _style(column: Column, dtype: pl.DataType) -> str | None:
    return "wrap" if column.wrap else "number" if dtype.is_numeric() else "time" if dtype.is_temporal() else None


def _cell(column: Column, row: dict[str, Any]) -> Child:
    if column.cell:
        return column.cell(row)
    match value := row[column.name]:
        case None:
            return None
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M}"
        case list():
            return ", ".join(map(str, value))
    return str(value)
