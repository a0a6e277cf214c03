"""What graph nodes cost before and after a change."""

from collections.abc import Sequence

from benchlake.dash_app.kit import Figure, SeriesStyle, plain
from benchlake.etl.queries.trends.series import Row

SIDES = {
    "before": SeriesStyle("var(--border-strong)", "square", "■"),
    "after": SeriesStyle("var(--series-1)", "square", "■"),
}


def nodes_figure(nodes: Sequence[Row]) -> Figure:
    """A pair of bars for each row of `Cause.nodes`, from the top down."""
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "y": [plain(node["node"]) for node in nodes],
            "x": [node[f"clocks_{side}"] for node in nodes],
            "marker": {"color": style.colour, "cornerradius": 2},
            "hovertemplate": f"<b>%{{y}}</b><br>%{{x:.1f}} clocks per packet {side}<extra></extra>",
        }
        for side, style in SIDES.items()
    ]
    layout = {
        "bargap": 0.35,
        "bargroupgap": 0.1,
        "xaxis": {"title": {"text": "Clocks per packet"}, "fixedrange": True},
        "yaxis": {"type": "category", "autorange": "reversed", "fixedrange": True, "showgrid": False},
        "margin": {"l": 8, "r": 12, "t": 4, "b": 36},
    }
    return {"data": bars, "layout": layout}
