"""Telemetry over time, and packets per worker."""

from collections.abc import Sequence

from benchlake.dash_app.figures.history_axis import HistoryAxis
from benchlake.dash_app.figures.trend import TrendLine, trend_figure
from benchlake.dash_app.kit import Figure, escape_label
from benchlake.dash_app.naming import joined
from benchlake.models.rows import Row


def history_figure(lines: Sequence[TrendLine], axis: HistoryAxis) -> Figure:
    """A trend chart for a stack of them. Where neither way is better, a change is drawn as a diamond."""
    figure = trend_figure(lines, axis)
    # A fixed margin keeps the time axes of stacked charts in line.
    figure["layout"]["yaxis"]["automargin"] = False
    if lines[0].trend.series["better"] is None:
        for trace in figure["data"]:
            if trace["meta"] == "changes":
                trace["marker"] = {"symbol": "diamond-open", "size": 11, "color": "var(--text)"}
    return figure


def workers_figure(workers: Sequence[Row]) -> Figure:
    """A bar for the packets that each worker thread received."""
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": [
            escape_label(joined(row["hook"], row["rate"], row["thread_name"] or row["thread_id"])) for row in workers
        ],
        "x": [row["packets"] for row in workers],
        "marker": {"color": "var(--series-1)", "cornerradius": 2},
        "hovertemplate": "<b>%{y}</b><br>%{x:,.0f} packets<extra></extra>",
    }
    layout = {
        "bargap": 0.35,
        "xaxis": {"title": {"text": "Packets received"}, "fixedrange": True},
        "yaxis": {"type": "category", "autorange": "reversed", "fixedrange": True, "showgrid": False},
        "margin": {"l": 8, "r": 12, "t": 4, "b": 36},
    }
    return {"data": [bars], "layout": layout}
