"""Tests one under another, as boxes or bars. Each release has a lane in a test's row."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from benchlake.dash_app.kit import Figure, SeriesStyle, escape_label
from benchlake.dash_app.kit.chart import named_rows, wrapped_label
from benchlake.models.rows import Row
from benchlake.models.units import format_value, scale_for

MARGIN = {"l": 8, "r": 24, "t": 6, "b": 42}
NAME_WIDTH = 76
"""The characters in one line of a test's name. A longer name is wrapped, so that it leaves room for the plot."""
LOG_RATIO = 100
"""Values further apart than this get a logarithmic axis, as a linear one would press the small ones flat."""
_LANES_SHARE = 0.76
"""How much of a row's height its lanes take. The rest sets one test apart from the next."""
_MARK_SHARE = 0.85
"""How much of its lane a box or bar fills, so that neighbours do not touch."""
_BOX_STATISTICS = {"lowerfence": "min", "q1": "q1", "median": "median", "q3": "q3", "upperfence": "max"}
"""Plotly's name for each part of a box, and the column that gives it."""


class Lanes(NamedTuple):
    """The y axis of a chart that has a row for each test, and in it a lane for each edition.

    Statistics are placed by their `slot` (an index into `names`) and their `edition` (a key of `styles`), which is
    usually a release.
    """

    names: Sequence[str]
    styles: Mapping[str, SeriesStyle]

    @property
    def width(self) -> float:
        """The width of one lane, on an axis where rows lie 1 apart."""
        return _LANES_SHARE / len(self.styles)

    @property
    def height(self) -> int:
        """The height of the whole chart, in pixels."""
        return len(self.names) * (12 + 16 * len(self.styles)) + MARGIN["t"] + MARGIN["b"]

    def y(self, row: Row) -> float:
        """The middle of the lane that these statistics belong in."""
        lane = list(self.styles).index(row["edition"]) - (len(self.styles) - 1) / 2
        return round(float(row["slot"] + lane * self.width), 3)

    def heading(self, row: Row) -> str:
        """The start of a hover text: the test's name and the edition."""
        return f"<b>{escape_label(self.names[row['slot']])}</b><br>{escape_label(row['edition'])}"

    def layout(self, x_axis: Mapping[str, Any]) -> dict[str, Any]:
        """The figure's layout, with the first test at the top."""
        count = len(self.names)
        labels = [wrapped_label(name, NAME_WIDTH) for name in self.names]
        ticks = {"tickvals": list(range(count)), "ticktext": labels, "showgrid": True}
        y_axis = {**ticks, "range": [count - 0.5, -0.5], "fixedrange": True, "tickfont": {"color": "var(--muted)"}}
        return {"xaxis": x_axis, "yaxis": y_axis, "margin": MARGIN, **named_rows(self.names)}


def box_figure(rows: Sequence[Row], lanes: Lanes) -> Figure:
    """A box for each row, with a dot for each run. Whiskers reach the least and the most.

    Rows are statistics with the `values` and `builds` of their runs.
    """
    unit = rows[0]["unit"]
    least = min(row["min"] for row in rows)
    most = max(row["max"] for row in rows)
    divisor, label = scale_for(most, unit)
    traces = []
    for edition, style in lanes.styles.items():
        of_edition = [row for row in rows if row["edition"] == edition]
        traces.append(_boxes_trace(of_edition, lanes, style, divisor))
        traces.append(_runs_trace(of_edition, lanes, style, divisor, unit))
    axis = {"title": {"text": escape_label(label)}, "type": "log" if 0 < least < most / LOG_RATIO else "linear"}
    return {"data": traces, "layout": lanes.layout(axis)}


def _boxes_trace(rows: Sequence[Row], lanes: Lanes, style: SeriesStyle, divisor: float) -> dict[str, Any]:
    return {
        "type": "box",
        "orientation": "h",
        "y": list(map(lanes.y, rows)),
        **{part: [row[column] / divisor for row in rows] for part, column in _BOX_STATISTICS.items()},
        "width": lanes.width * _MARK_SHARE,
        "line": {"color": style.colour, "width": 1.2},
        "hoverinfo": "skip",  # Each run's hover has the median and quartiles.
    }


def _runs_trace(rows: Sequence[Row], lanes: Lanes, style: SeriesStyle, divisor: float, unit: str) -> dict[str, Any]:
    runs = [(row, value, build) for row in rows for value, build in zip(row["values"], row["builds"], strict=True)]
    summaries = {row["slot"]: f"{lanes.heading(row)}: {_summary(row)}" for row in rows}
    return {
        "meta": "runs",
        "mode": "markers",
        "x": [value / divisor for _, value, _ in runs],
        "y": [lanes.y(row) for row, *_ in runs],
        "text": [
            f"{summaries[row['slot']]}<br>Build {escape_label(build)}: {escape_label(format_value(value, unit))}"
            for row, value, build in runs
        ],
        "hoverinfo": "text",
        "marker": {"color": style.colour, "symbol": style.symbol, "size": 4, "opacity": 0.65},
    }


def cycles_figure(rows: Sequence[Row], lanes: Lanes) -> Figure:
    """A bar for each row's cycles per packet.

    A test at a limit is pale: its cores were partly idle, so the true cost is lower.
    """
    texts = [("≤ " if row["at_limit"] else "") + f"{row['cycles_per_packet']:,.0f}" for row in rows]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [row["cycles_per_packet"] for row in rows],
        "y": list(map(lanes.y, rows)),
        "width": lanes.width * _MARK_SHARE,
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
    # The axis runs past the longest bar, to leave room for its number.
    span = [0, 1.08 * max(row["cycles_per_packet"] for row in rows)]
    return {"data": [bars], "layout": lanes.layout({"title": {"text": "Cycles per packet"}, "range": span})}


def _summary(row: Row) -> str:
    q1, median, q3 = (escape_label(format_value(row[name], row["unit"])) for name in ("q1", "median", "q3"))
    return f"median {median} of {row['runs']} runs<br>Quartiles {q1} to {q3}" if row["runs"] > 1 else "one run"
