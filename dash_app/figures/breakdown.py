"""What the parts of the software, such as graph nodes, cost before and after a change."""

from benchlake.dash_app.kit import Figure, SeriesStyle, escape_label
from benchlake.models.causes.cause import Breakdown

SIDES = {
    "before": SeriesStyle("var(--border-strong)", "square", "■"),
    "after": SeriesStyle("var(--series-1)", "square", "■"),
}
"""The style of each side, by the suffix of its column in a breakdown's table."""


def breakdown_figure(breakdown: Breakdown) -> Figure:
    """A pair of horizontal bars for each part, in the order of the breakdown's table."""
    table = breakdown.table
    label = escape_label(breakdown.cost_label)
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "y": [escape_label(name) for name in table[breakdown.part]],
            "x": table[f"{breakdown.cost}_{side}"].to_list(),
            "marker": {"color": style.colour, "cornerradius": 2},
            "hovertemplate": f"<b>%{{y}}</b><br>%{{x:.1f}} {label.lower()} {side}<extra></extra>",
        }
        for side, style in SIDES.items()
    ]
    layout = {
        "bargap": 0.35,
        "bargroupgap": 0.1,
        "xaxis": {"title": {"text": label}, "fixedrange": True},
        "yaxis": {"type": "category", "autorange": "reversed", "fixedrange": True, "showgrid": False},
        "margin": {"l": 8, "r": 12, "t": 4, "b": 36},
    }
    return {"data": bars, "layout": layout}
