"""Tests one under another, as boxes or bars. Each release has a lane in a test's row."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from benchlake.dash_app.kit import Figure, SeriesStyle, plain
from benchlake.etl.queries.trends.series import Row
from benchlake.models.units import format_value, scale_for

MARGIN = {"l": 8, "r": 24, "t": 6, "b": 42}
NAME_WIDTH = 76
LOG_RATIO = 100
"""Values further apart than this get a logarithmic axis."""


class Lanes(NamedTuple):
    """Where rows go, by their `slot` (a place in `names`) and their `edition` (a key of `styles`)."""

    names: Sequence[str]
    styles: Mapping[str, SeriesStyle]

    @property
    def width(self) -> float:
        return 0.76 / len(self.styles)

    @property
    def height(self) -> int:
        return len(self.names) * (12 + 16 * len(self.styles)) + MARGIN["t"] + MARGIN["b"]

    def y(self, row: Row) -> float:
        lane = list(self.styles).index(row["edition"]) - (len(self.styles) - 1) / 2
        return round(float(row["slot"] + lane * self.width), 3)

    def heading(self, row: Row) -> str:
        return f"<b>{plain(self.names[row['slot']])}</b><br>{plain(row['edition'])}"

    def layout(self, x_axis: Mapping[str, Any]) -> dict[str, Any]:
        count = len(self.names)
        ticks = {"tickvals": list(range(count)), "ticktext": list(map(_wrapped, self.names)), "showgrid": True}
        y_axis = {**ticks, "range": [count - 0.5, -0.5], "fixedrange": True, "tickfont": {"color": "var(--muted)"}}
        return {"xaxis": x_axis, "yaxis": y_axis, "margin": MARGIN}


def box_figure(rows: Sequence[Row], lanes: Lanes) -> Figure:
    """Rows are statistics with the `values` and `builds` of their runs. Whiskers reach the least and the most."""
    unit = rows[0]["unit"]
    least = min(row["min"] for row in rows)
    most = max(row["max"] for row in rows)
    divisor, label = scale_for(most, unit)
    traces: list[dict[str, Any]] = []
    for edition, style in lanes.styles.items():
        own = [row for row in rows if row["edition"] == edition]
        ends = {"lowerfence": "min", "q1": "q1", "median": "median", "q3": "q3", "upperfence": "max"}
        box = {key: [row[name] / divisor for row in own] for key, name in ends.items()}
        look = {"width": lanes.width * 0.85, "line": {"color": style.colour, "width": 1.2}, "hoverinfo": "skip"}
        traces.append({"type": "box", "orientation": "h", "y": list(map(lanes.y, own)), **box, **look})
        runs = [(row, value, build) for row in own for value, build in zip(row["values"], row["builds"], strict=True)]
        summaries = {row["slot"]: f"{lanes.heading(row)}: {_summary(row)}" for row in own}
        traces.append(
            {
                "meta": "runs",
                "mode": "markers",
                "x": [value / divisor for _, value, _ in runs],
                "y": [lanes.y(row) for row, *_ in runs],
                "text": [
                    f"{summaries[row['slot']]}<br>Build {plain(build)}: {plain(format_value(value, unit))}"
                    for row, value, build in runs
                ],
                "hoverinfo": "text",
                "marker": {"color": style.colour, "symbol": style.symbol, "size": 4, "opacity": 0.65},
            }
        )
    axis = {"title": {"text": plain(label)}, "type": "log" if 0 < least < most / LOG_RATIO else "linear"}
    return {"data": traces, "layout": lanes.layout(axis)}


def cycles_figure(rows: Sequence[Row], lanes: Lanes) -> Figure:
    """A test at a limit is pale: its cores were partly idle, so the true cost is lower."""
    texts = [("≤ " if row["at_limit"] else "") + f"{row['cycles_per_packet']:,.0f}" for row in rows]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [row["cycles_per_packet"] for row in rows],
        "y": list(map(lanes.y, rows)),
        "width": lanes.width * 0.85,
        "marker": {
            "color": [lanes.styles[row["edition"]].colour for row in rows],
            "opacity": [0.35 if row["at_limit"] else 0.9 for row in rows],
        },
        "text": texts,
        "textposition": "outside",
        "constraintext": "none",
        "cliponaxis": False,
        "hovertext": [
            f"{lanes.heading(row)}: {text} cycles<br>{format_value(row['mean'], 'pps')} at {row['ghz']:g} GHz"
            for row, text in zip(rows, texts, strict=True)
        ],
        "hoverinfo": "text",
    }
    span = [0, 1.08 * max(row["cycles_per_packet"] for row in rows)]
    return {"data": [bars], "layout": lanes.layout({"title": {"text": "Cycles per packet"}, "range": span})}


def _summary(row: Row) -> str:
    q1, median, q3 = (plain(format_value(row[name], row["unit"])) for name in ("q1", "median", "q3"))
    return f"median {median} of {row['runs']} runs<br>Quartiles {q1} to {q3}" if row["runs"] > 1 else "one run"


def _wrapped(name: str) -> str:
    return "<br>".join(map(plain, textwrap.wrap(name, NAME_WIDTH, max_lines=2, placeholder="…")))
