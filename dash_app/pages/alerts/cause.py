"""The cause of an alert: its graph nodes before and after."""

from functools import partial

import polars as pl

from benchlake.dash_app import kit
from benchlake.dash_app.figures.nodes import SIDES, nodes_figure
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.request import Request
from benchlake.etl.queries.trends.series import Row
from benchlake.models.causes.graph_nodes import Cause

NODES_SHOWN = 6
LEAST_MOVE = 0.03
"""Smaller moves inside a node are written faintly, so that the eye finds the others."""
MEASURES = {
    "clocks": "Clocks",
    "instructions": "Instructions",
    "ipc": "IPC",
    "l1_miss": "L1 misses",
    "l2_miss": "L2 misses",
    "l3_miss": "L3 misses",
    "vector_size": "Vector size",
}


def cause_card(cause: Cause) -> Child:
    title: Child = ["Cause: ", el("code", cause.suspect, cls="suspect")] if cause.suspect else "No node stands out"
    if cause.nodes.is_empty():
        return kit.card(el("p", cause.text, cls="muted"), title="Cause") if cause.text else None
    nodes = cause.nodes.head(NODES_SHOWN).to_dicts()
    chart = kit.chart(nodes_figure(nodes), "Clocks per packet, before and after", height=48 + 28 * len(nodes))
    legend = kit.legend((style, side.capitalize(), None) for side, style in SIDES.items())
    return kit.card(el("p", cause.text, cls="cause-text"), chart, title=title, aside=legend)


def nodes_table(request: Request, cause: Cause) -> Child:
    if cause.nodes.is_empty():
        return None
    columns = [
        Column("node", "Node"),
        Column("share", "Share", lambda row: None if row["share"] is None else f"{round(row['share'] * 100)}%"),
        *(
            Column(f"{name}_after", label, partial(before_and_after, name))
            for name, label in MEASURES.items()
            if cause.nodes[f"{name}_after"].count()
        ),
    ]
    nodes = cause.nodes.with_columns(pl.col("node").cast(pl.String))
    return kit.table(request, nodes, columns, name="nodes", title="Nodes, per packet", page_size=NODES_SHOWN)


def before_and_after(name: str, row: Row) -> Child:
    before = row[f"{name}_before"]
    after = row[f"{name}_after"]
    has_moved = abs((after or 0) - (before or 0)) > LEAST_MOVE * abs(before or 0)
    percent = kit.percent_text((after / before - 1) * 100) if before and after is not None else None
    text = f"{_figure(before)} → {_figure(after)}"
    return el("span", text, cls="moved" if has_moved else "steady", title=percent)


def _figure(value: float | None) -> str:
    if value is None:
        return "\N{EN DASH}"
    return (
        f"{value:,.0f}"
        if value >= 100
        else f"{value:.1f}"
        if value >= 10
        else f"{value:.2f}"
        if value >= 0.1
        else f"{value:.3f}"
    )
