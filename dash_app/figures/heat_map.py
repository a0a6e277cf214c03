"""Many series at once: a row for each, a column for each run, coloured by the change from the baseline."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from operator import itemgetter
from typing import Any

from benchlake.dash_app.kit import Figure, escape_label, percent_text
from benchlake.etl.queries.trends.series import Trend
from benchlake.models.rows import Row

ROW_HEIGHT = 20
MARGIN = {"l": 4, "r": 86, "t": 26, "b": 24}
MOST_COLUMNS = 200
"""Only the newest runs get a column, so that cells stay wide enough to see and to click."""
FULL_COLOUR_PERCENT = 15
"""The scale is fixed, so that a colour means the same on every page and one wild value cannot fade the rest."""
_MOST_DATE_LABELS = 8
"""More would overlap, as labels are not turned."""
# Vermilion and blue stay apart under every kind of colour blindness.
_COLOURS = [[0, "var(--bad)"], [0.5, "var(--border)"], [1, "var(--series-1)"]]
_HOVER = "<b>%{customdata[1]}</b><br>Build %{customdata[2]}<extra></extra>"

RunColumn = tuple[date, int]
"""A day, and which of that day's runs it is, from 0."""


def heat_map_figure(trends: Sequence[Trend], run_days: Sequence[date]) -> Figure:
    """A row of cells for each trend, for the newest MOST_COLUMNS runs, with a cross for each failure.

    `trends` are in percent of their baselines, and `run_days` has each run's date, by run_index.
    Jobs share columns: the nth run of a day stands under the other rows' nth run of that day.
    """
    rows = [_points_by_column(trend, run_days) for trend in trends]
    columns = sorted({column for row in rows for column in row})[-MOST_COLUMNS:]
    gains: list[list[float | None]] = [[None] * len(columns) for _ in rows]
    details: list[list[list[str] | None]] = [[None] * len(columns) for _ in rows]
    failed = []
    for y, (trend, row) in enumerate(zip(trends, rows, strict=True)):
        # The colour says better or worse, while the hover says which way the value moved.
        sign = 1 if trend.series["better"] == "higher" else -1
        for x, column in enumerate(columns):
            if (point := row.get(column)) is None:
                continue
            if "value" not in point:
                failed.append((x, y, [point["point"], "Failed", escape_label(point["build"])]))
            elif trend.series["is_relative"]:
                change = point["value"] - 100
                gains[y][x] = round(sign * change, 2)
                details[y][x] = [point["point"], percent_text(change), escape_label(point["build"])]
    return {"data": [_heat_trace(gains, details), _failures_trace(failed)], "layout": _layout(columns, len(rows))}


def _failures_trace(failed: Sequence[tuple[int, int, list[str]]]) -> dict[str, Any]:
    return {
        "meta": "failures",
        "mode": "markers",
        "x": [x for x, _, _ in failed],
        "y": [y for _, y, _ in failed],
        "customdata": [details for _, _, details in failed],
        "marker": {"symbol": "x-thin", "size": 5, "line": {"color": "var(--text)", "width": 1}},
        "hovertemplate": _HOVER,
    }


def _layout(columns: Sequence[RunColumn], row_count: int) -> dict[str, Any]:
    days = [day for day, _ in columns]
    step = len(days) // _MOST_DATE_LABELS + 1
    ticks = list(range(step // 2, len(days), step))  # A label on the edge would not fit.
    needs_year = days and (days[-1] - days[0]).days > 365
    date_format = "%b %-d, %Y" if needs_year else "%b %-d"
    labels = {"tickvals": ticks, "ticktext": [days[x].strftime(date_format) for x in ticks], "side": "top"}
    # The page sets the rows' names beside the chart, so Plotly must neither zoom it nor move its margins.
    fixed = {"fixedrange": True, "showgrid": False, "automargin": False}
    return {
        "xaxis": {**fixed, **labels, "range": [-0.5, len(days) - 0.5], "tickangle": 0},
        "yaxis": {**fixed, "range": [row_count - 0.5, -0.5], "visible": False},
        "margin": MARGIN | {"autoexpand": False},
        "hoverdistance": 3,
    }


def _heat_trace(gains: Sequence[object], details: Sequence[object]) -> dict[str, Any]:
    most = FULL_COLOUR_PERCENT
    ticks = {"tickvals": [-most, 0, most], "ticktext": [f"{most}% worse", "Baseline", f"{most}% better"]}
    size = {"thickness": 8, "lenmode": "pixels", "len": min(140, ROW_HEIGHT * len(gains) + 20), "outlinewidth": 0}
    return {
        "meta": "heat",
        "type": "heatmap",
        "z": gains,
        "customdata": details,
        "zmin": -most,
        "zmax": most,
        "ygap": 2,
        "colorscale": _COLOURS,
        "colorbar": {**ticks, **size, "x": 1, "y": 1, "yanchor": "top", "xpad": 6, "tickfont": {"size": 10}},
        "hoverongaps": False,
        "hovertemplate": _HOVER,
    }


def _points_by_column(trend: Trend, run_days: Sequence[date]) -> dict[RunColumn, Row]:
    """The trend's samples and failures, each under its column of the map."""
    cells = {}
    runs_on_day = Counter[date]()
    for point in sorted((*trend.points, *trend.failures), key=itemgetter("result_index")):
        day = run_days[point["run_index"]]
        cells[day, runs_on_day[day]] = point
        runs_on_day[day] += 1
    return cells
