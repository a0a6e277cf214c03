"""The cause of an alert: in words, and part by part."""

from functools import partial

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.breakdown import SIDES, breakdown_figure
from benchlake.dash_app.figures.flame import LONGEST_LABEL, short_name
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.pages.alerts.functions import function_bars, function_table
from benchlake.dash_app.pages.flame_card import flame_card
from benchlake.dash_app.request import Request
from benchlake.etl.queries.flame import runs_of_changes
from benchlake.models.causes.cause import Breakdown, Cause
from benchlake.models.rows import Row

# The chart must fit beside the triage form. The table pages through the rest.
PARTS_SHOWN = 6
LEAST_MOVE = 0.03
"""Smaller moves inside a part are written faintly, so that the eye finds the others."""


def cause_card(request: Request, cause: Cause) -> Child:
    """The cause in words, with a chart of the parts that moved most if the evidence has parts."""
    if (breakdown := cause.breakdown) is None:
        return kit.card(el(html.P, cause.text, cls="muted"), title="Cause") if cause.text else None
    title: Child = f"No {breakdown.part} stands out"
    if cause.suspect:
        name = short_name(cause.suspect, LONGEST_LABEL) if has_profiles(cause) else cause.suspect
        title = ["Cause: ", el(html.Code, name, cls="suspect")]
    leading = breakdown._replace(table=breakdown.table.head(PARTS_SHOWN))
    chart: Child
    if has_profiles(cause):
        chart = function_bars(request, leading)
    else:
        chart = breakdown_chart(leading, f"{breakdown.cost_label}, before and after")
    legend = kit.legend((style, side.capitalize(), None) for side, style in SIDES.items())
    return kit.card(el(html.P, cause.text, cls="cause-text"), chart, title=title, aside=legend)


def has_profiles(cause: Cause) -> bool:
    """True if the cause was found in profiles, so that it has a flame graph."""
    return cause.breakdown is not None and cause.breakdown.part == "function"


def cause_flame(request: Request, cause: Cause, changes: pl.DataFrame) -> Child:
    """The flame graph of the cause of these rows of `snapshot.changes`, if it has one."""
    if not has_profiles(cause):
        return None
    return flame_card(request, partial(runs_of_changes, request.lake, request.snapshot, changes), cause)


def breakdown_chart(breakdown: Breakdown, title: str) -> Child:
    """A pair of bars for each part, as high as they need."""
    return kit.chart(breakdown_figure(breakdown), title, height=48 + 28 * len(breakdown.table))


def breakdown_table(request: Request, cause: Cause) -> Child:
    """Every part, with each measure that was captured."""
    if (breakdown := cause.breakdown) is None:
        return None
    if has_profiles(cause):
        return function_table(request, breakdown)
    part = breakdown.part
    columns = [
        Column(part, part.capitalize()),
        Column("share", "Share", lambda row: None if row["share"] is None else f"{round(row['share'] * 100)}%"),
        *(
            Column(f"{name}_after", label, partial(before_and_after, name))
            for name, label in breakdown.measures.items()
            if breakdown.table[f"{name}_after"].count()
        ),
    ]
    rows = breakdown.table.with_columns(pl.col(part).cast(pl.String))
    title = f"{part.capitalize()}s, per {breakdown.per}"
    return kit.table(request, rows, columns, name=f"{part}s", title=title, page_size=PARTS_SHOWN)


def before_and_after(name: str, row: Row) -> Child:
    """A cell such as `41.2 → 58.0`, for one measure."""
    before = row[f"{name}_before"]
    after = row[f"{name}_after"]
    has_moved = abs((after or 0) - (before or 0)) > LEAST_MOVE * abs(before or 0)
    percent = (after / before - 1) * 100 if before and after is not None else None
    hint = None if None in (before, after) else kit.compared_text(percent, before, after)
    text = f"{_figure(before)} → {_figure(after)}"
    return el(html.Span, text, cls="moved" if has_moved else "steady", title=hint)


def _figure(value: float | None) -> str:
    """About three significant digits."""
    if value is None:
        return "\N{EN DASH}"
    if value >= 100:
        return f"{value:,.0f}"
    if value >= 10:
        return f"{value:.1f}"
    return f"{value:.2f}" if value >= 0.1 else f"{value:.3f}"
