"""A breakdown by function. Its names are too long for a chart's axis, so its bars are drawn in a table."""

from functools import partial
from math import isclose

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.breakdown import SIDES
from benchlake.dash_app.figures.flame import share_of_change_text, share_text
from benchlake.dash_app.kit import Child, Column, Node, el
from benchlake.dash_app.pages.flame_card import function_link
from benchlake.dash_app.request import Request
from benchlake.models.causes.cause import Breakdown
from benchlake.models.profiles.profile import Function
from benchlake.models.rows import Row


def function_bars(request: Request, breakdown: Breakdown) -> Node:
    """A line for each function: its cost on both sides as bars, its shares, and its part of the change."""
    table = breakdown.table
    longest = table.select(pl.max_horizontal("cost_before", "cost_after").max()).item() or 1
    label = breakdown.measures[breakdown.cost]
    headings = ("Function", f"{label} per {breakdown.per}", f"Share of the {label.lower()}", "Of the change")

    def line(row: Row) -> Node:
        bars = [
            el(html.I, style={"width": f"{row[f'cost_{side}'] / longest:.1%}", "background": style.colour})
            for side, style in SIDES.items()
        ]
        return el(
            html.Tr,
            el(html.Td, _link(request, row), _extent_note(row)),
            el(html.Td, el(html.Div, bars, role="img", aria_label=_cost_change(row), title=_cost_change(row))),
            el(html.Td, f"{share_text(row['weight_before'])} → {share_text(row['weight_after'])}"),
            el(html.Td, _share_of_change(row)),
        )

    head = el(html.Thead, el(html.Tr, [el(html.Th, heading, scope="col") for heading in headings]))
    return el(html.Table, head, el(html.Tbody, list(map(line, table.to_dicts()))), cls="function-bars")


def function_table(request: Request, breakdown: Breakdown) -> Node:
    """The functions that moved most, with its shares of both sides."""
    cost = breakdown.measures[breakdown.cost].lower()
    before = pl.col("cost_before")
    rows = breakdown.table.with_columns(
        change_percent=pl.when(before > 0).then((pl.col("cost_after") / before - 1) * 100)
    )
    columns = [
        Column("function", "Function", partial(_name_cell, request), wrap=True),
        Column("share", "Of the change", _share_of_change, optional=True),
        Column("change_percent", "Change in cost", _cost_change),
        Column("self_after", f"Own share of the {cost}", partial(_shares, "self")),
        Column("total_after", "With callees", partial(_shares, "total")),
        Column("calls_after", "Calls", _calls, optional=True),
    ]
    return kit.table(request, rows, columns, name="functions", title="Functions that moved most")


def _link(request: Request, row: Row) -> Node:
    return function_link(request, Function(row["function"], row["file"]))


def _extent_note(row: Row) -> Child:
    """Marks a row that counts more than the function's own code, and so overlaps with other rows."""
    is_own = all(isclose(row[f"weight_{side}"] * 100, row[f"self_{side}"], abs_tol=1e-6) for side in SIDES)
    return None if is_own else [" ", el(html.Span, "with callees", cls="footnote")]


def _name_cell(request: Request, row: Row) -> Child:
    file: Child = [" ", el(html.Span, row["file"], cls="footnote")] if row["file"] else None
    return [_link(request, row), file]


def _share_of_change(row: Row) -> str | None:
    return None if row["share"] is None else share_of_change_text(row["share"])


def _cost_change(row: Row) -> str:
    before = row["cost_before"]
    after = row["cost_after"]
    if not before:
        return "new" if after else kit.percent_text(None)
    return kit.percent_text((after / before - 1) * 100) if after else "gone"


def _shares(measure: str, row: Row) -> str:
    """Such as `9.1% → 33%`."""
    return " → ".join(share_text(row[f"{measure}_{side}"] / 100) for side in SIDES)


def _calls(row: Row) -> str:
    counts = (row[f"calls_{side}"] for side in SIDES)
    return " → ".join("\N{EN DASH}" if count is None else f"{count:,.0f}" for count in counts)
