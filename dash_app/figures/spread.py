"""Unlike tests on one axis, in percent of their own level. Each function gives a figure and its height."""

from collections.abc import Mapping, Sequence

from benchlake.dash_app.figures.ranked import Lanes
from benchlake.dash_app.kit import Figure, SeriesStyle, plain, series_style
from benchlake.etl.queries.trends.series import Row
from benchlake.models.metrics import describe
from benchlake.models.units import format_value

Dot = tuple[Row, float, float]
"""A row, a value, and where that lies in percent."""


def scatter_figure(rows: Sequence[Row]) -> tuple[Figure, int]:
    """Rows have a `slot`, a `name`, and the `values` of their runs."""
    dots = [(row, value, 100 * (value - row["mean"]) / abs(row["mean"])) for row in rows for value in row["values"]]
    axis = {"title": {"text": "From the mean"}, "zeroline": True, "zerolinecolor": "var(--border-strong)"}
    return _figure(rows, dots, [_markers(dots, "One run", series_style(0))], axis)


def gap_figure(rows: Sequence[Row], styles: Mapping[str, SeriesStyle]) -> tuple[Figure, int]:
    """Rows have a `slot`, a `name`, the rates that `styles` names, and which of them is `highest`."""
    dots = {
        rate: [(row, row[rate], 100 * row[rate] / row[row["highest"]]) for row in rows if row[rate] is not None]
        for rate in styles
    }
    traces = [_markers(own, describe(rate).label, styles[rate]) for rate, own in dots.items()]
    every = [dot for own in dots.values() for dot in own]
    return _figure(rows, every, traces, {"title": {"text": "Of the highest rate"}})


def _markers(dots: Sequence[Dot], label: str, style: SeriesStyle) -> Figure:
    return {
        "mode": "markers",
        "x": [percent for *_, percent in dots],
        "y": [row["slot"] for row, *_ in dots],
        "text": [
            f"<b>{plain(row['name'])}</b><br>{label}: {plain(format_value(value, row['unit']))}"
            for row, value, _ in dots
        ],
        "hoverinfo": "text",
        "marker": {"color": style.colour, "symbol": style.symbol, "size": 8, "opacity": 0.8},
    }


def _figure(rows: Sequence[Row], dots: Sequence[Dot], markers: list[Figure], axis: Figure) -> tuple[Figure, int]:
    places = [[percent for own, _, percent in dots if own is row] for row in rows]
    spans = {
        "mode": "lines",
        "x": [end for own in places for end in (min(own), max(own), None)],
        "y": [slot for row in rows for slot in (row["slot"], row["slot"], None)],
        "line": {"color": "var(--border-strong)", "width": 2},
        "hoverinfo": "skip",
    }
    lanes = Lanes([row["name"] for row in rows], {"": series_style(0)})
    return {"data": [spans, *markers], "layout": lanes.layout(axis | {"ticksuffix": "%"})}, lanes.height
