"""Unlike tests on one axis, in percent of their own level. Each function gives a figure and its height."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from benchlake.dash_app.figures.ranked import Lanes
from benchlake.dash_app.kit import Figure, SeriesStyle, escape_label, series_style
from benchlake.models.metrics import describe
from benchlake.models.rows import Row
from benchlake.models.units import format_value


class Dot(NamedTuple):
    row: Row
    value: float
    """As measured, for the hover."""
    percent: float
    """Where it lies on the x axis."""


def scatter_figure(rows: Sequence[Row]) -> tuple[Figure, int]:
    """A dot for each run, at its distance from its test's mean.

    Rows have a `slot`, a `name`, and the `values` of their runs.
    """
    dots = [Dot(row, value, 100 * (value - row["mean"]) / abs(row["mean"])) for row in rows for value in row["values"]]
    axis = {"title": {"text": "From the mean"}, "zeroline": True, "zerolinecolor": "var(--border-strong)"}
    return _figure(rows, dots, [_markers(dots, "One run", series_style(0))], axis)


def gap_figure(rows: Sequence[Row], styles: Mapping[str, SeriesStyle]) -> tuple[Figure, int]:
    """A dot for each of a test's rates, as a share of its highest.

    Rows have a `slot`, a `name`, the rates that `styles` names, and which of them is `highest`.
    """
    dots = {
        rate: [Dot(row, row[rate], 100 * row[rate] / row[row["highest"]]) for row in rows if row[rate] is not None]
        for rate in styles
    }
    traces = [_markers(of_rate, describe(rate).label, styles[rate]) for rate, of_rate in dots.items()]
    every = [dot for of_rate in dots.values() for dot in of_rate]
    return _figure(rows, every, traces, {"title": {"text": "Of the highest rate"}})


def _markers(dots: Sequence[Dot], label: str, style: SeriesStyle) -> Figure:
    return {
        "mode": "markers",
        "x": [dot.percent for dot in dots],
        "y": [dot.row["slot"] for dot in dots],
        "text": [
            f"<b>{escape_label(row['name'])}</b><br>{label}: {escape_label(format_value(value, row['unit']))}"
            for row, value, _ in dots
        ],
        "hoverinfo": "text",
        "marker": {"color": style.colour, "symbol": style.symbol, "size": 8, "opacity": 0.8},
    }


def _figure(rows: Sequence[Row], dots: Sequence[Dot], markers: list[Figure], axis: Figure) -> tuple[Figure, int]:
    """Puts the markers on a grey line from each row's least dot to its greatest."""
    percents_by_row = [[dot.percent for dot in dots if dot.row is row] for row in rows]
    # One trace holds all the lines: Plotly lifts the pen at each None.
    spans = {
        "mode": "lines",
        "x": [end for percents in percents_by_row for end in (min(percents), max(percents), None)],
        "y": [slot for row in rows for slot in (row["slot"], row["slot"], None)],
        "line": {"color": "var(--border-strong)", "width": 2},
        "hoverinfo": "skip",
    }
    lanes = Lanes([row["name"] for row in rows], {"": series_style(0)})
    return {"data": [spans, *markers], "layout": lanes.layout(axis | {"ticksuffix": "%"})}, lanes.height
