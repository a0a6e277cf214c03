"""One quantity of a testbed over time, with a trace for each machine and a line at each change."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from benchlake.dash_app.kit import Figure, SeriesStyle, escape_label

MOST_POINTS = 600
"""Of each machine. Only the newest are drawn, so that a long history does not slow the page."""
MOST_MARKS = 30
"""Only the first events get a line, as more lines would hide the points."""
_TIME_FORMAT = "%Y-%m-%d %H:%M:%S"


def machines_figure(rows: pl.DataFrame, unit: str, styles: Mapping[str, SeriesStyle], events: pl.DataFrame) -> Figure:
    """A dot for each row, in its machine's style, and a dotted line at each event.

    `rows` have machine, start_time, build and value, oldest first; `events` have start_time and text.
    """
    traces = [
        _trace(rows.filter(machine=machine).tail(MOST_POINTS), machine, unit, style)
        for machine, style in styles.items()
    ]
    # Events at one time share a line, whose hover lists them all.
    time_text = pl.col("start_time").dt.strftime(_TIME_FORMAT)
    marks = events.head(MOST_MARKS).group_by(time_text, maintain_order=True).agg("text")
    line = {
        "type": "line",
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": {"color": "var(--warn)", "width": 1, "dash": "dot"},
    }
    flag = {"yref": "paper", "y": 1, "text": "▼", "showarrow": False, "font": {"color": "var(--warn)"}, "yshift": 9}
    layout = {
        "xaxis": {"type": "date", "showgrid": False},
        "yaxis": {"title": {"text": escape_label(unit)}, "fixedrange": True},
        "shapes": [line | {"x0": time, "x1": time} for time in marks["start_time"]],
        "annotations": [
            flag | {"x": time, "hovertext": "<br>".join(map(escape_label, texts))} for time, texts in marks.rows()
        ],
    }
    return {"data": traces, "layout": layout}


def _trace(rows: pl.DataFrame, machine: str, unit: str, style: SeriesStyle) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "markers",
        "x": rows["start_time"].dt.strftime(_TIME_FORMAT).to_list(),
        "y": rows["value"].to_list(),
        "text": [escape_label(build) for build in rows["build"]],
        "marker": {"size": 5, "color": style.colour, "symbol": style.symbol},
        "hovertemplate": f"%{{y:.4~g}} {escape_label(unit)}<br>{escape_label(machine)}"
        "<br>Build %{text}, %{x}<extra></extra>",
    }
