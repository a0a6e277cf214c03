"""Many series at once: a row for each, a column for each run, coloured by the change from the baseline."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from operator import itemgetter
from typing import Any, NamedTuple

from benchlake.dash_app.figures.history_axis import HistoryAxis, RunAxis
from benchlake.dash_app.kit import Figure, escape_label, percent_text
from benchlake.etl.queries.trends.series import Trend
from benchlake.models.rows import Row

MARGIN = {"l": 4, "r": 4, "t": 46, "b": 30}
"""The top has room for a label of two lines, and below it for a part of the first row's name on a narrow screen."""
MOST_COLUMNS = 200
"""Only the newest runs get a column, so that cells stay wide enough to see and to click."""
FULL_COLOUR_PERCENT = 15
"""The scale is fixed, so that a colour means the same on every page and one wild value cannot fade the rest."""
_LABEL_STANDOFF = 16
_FEWEST_TICKS = 5
_MOST_TICKS = 10
"""Plotly aims for between these numbers of ticks, by the chart's width."""
# Vermilion and blue stay apart under every kind of colour blindness.
COLOURS = ("var(--bad)", "var(--border)", "var(--series-1)")
"""For worse, for the baseline and for better."""
_HOVER = "<b>%{customdata[1]}</b><br>Build %{customdata[2]}<extra></extra>"


class _Grid(NamedTuple):
    """The samples and failures of each row by column, and each column's label."""

    rows: list[dict[int, Row]]
    labels: list[str]


def heat_map_figure(trends: Sequence[Trend], axis: HistoryAxis, run_days: Sequence[date]) -> Figure:
    """A row of cells for each trend, for the newest MOST_COLUMNS runs, with a cross for each failure.

    `trends` are in percent of their baselines, and `run_days` has each run's date, by run_index.
    """
    rows, labels = _grid_by_run(trends, axis) if isinstance(axis, RunAxis) else _grid_by_day(trends, run_days)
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
                details[y][x] = [
                    point["point"],
                    f"{percent_text(change)} from the baseline",
                    escape_label(point["build"]),
                ]
    layout = _layout([labels[column] for column in columns], len(rows))
    return {"data": [_heat_trace(gains, details), _failures_trace(failed)], "layout": layout}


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


def _layout(labels: Sequence[str], row_count: int) -> dict[str, Any]:
    # Plotly picks as many column numbers as the width allows, and writes their labels instead.
    ticks: dict[str, Any] = {"labelalias": {str(number): label for number, label in enumerate(labels)}, "side": "top"}
    if len(labels) <= _MOST_TICKS:  # It would put ticks between the columns.
        ticks["dtick"] = 1 if len(labels) < _FEWEST_TICKS else 2
    ticks |= {"ticks": "", "tickangle": 0, "ticklabelstandoff": _LABEL_STANDOFF, "tickfont": {"size": 10}}
    # The page sets the rows' names beside the chart, so Plotly must neither zoom it nor move its margins.
    fixed = {"fixedrange": True, "showgrid": False, "automargin": False}
    return {
        "xaxis": {**fixed, **ticks, "range": [-0.5, len(labels) - 0.5]},
        "yaxis": {**fixed, "range": [row_count - 0.5, -0.5], "visible": False},
        "margin": MARGIN | {"autoexpand": False},
        "hoverdistance": 3,
    }


def _heat_trace(gains: Sequence[object], details: Sequence[object]) -> dict[str, Any]:
    return {
        "meta": "heat",
        "type": "heatmap",
        "z": gains,
        "customdata": details,
        "zmin": -FULL_COLOUR_PERCENT,
        "zmax": FULL_COLOUR_PERCENT,
        "ygap": 2,
        "colorscale": list(zip((0, 0.5, 1), COLOURS, strict=True)),
        "showscale": False,
        "hoverongaps": False,
        "hovertemplate": _HOVER,
    }


def _grid_by_run(trends: Sequence[Trend], axis: RunAxis) -> _Grid:
    """A column for each build or commit. Of several results in one cell, the newest is shown."""
    marks = map(_marks_in_order, trends)
    return _Grid([dict(zip(axis.positions(own), own, strict=True)) for own in marks], axis.labels)


def _grid_by_day(trends: Sequence[Trend], run_days: Sequence[date]) -> _Grid:
    """Columns that jobs share: the nth run of a day stands under the other rows' nth run of that day."""
    rows = [_marks_by_day(trend, run_days) for trend in trends]
    columns = sorted({column for row in rows for column in row})
    numbers = {column: number for number, column in enumerate(columns)}
    days = [day for day, _ in columns]
    date_format = "%b %-d<br>%Y" if days and days[0].year != days[-1].year else "%b %-d"
    numbered = [{numbers[column]: mark for column, mark in row.items()} for row in rows]
    return _Grid(numbered, [day.strftime(date_format) for day in days])


def _marks_in_order(trend: Trend) -> list[Row]:
    return sorted((*trend.points, *trend.failures), key=itemgetter("result_index"))


def _marks_by_day(trend: Trend, run_days: Sequence[date]) -> dict[tuple[date, int], Row]:
    """The trend's samples and failures, each under its day and which of that day's runs it is, from 0."""
    cells = {}
    runs_on_day = Counter[date]()
    for point in _marks_in_order(trend):
        day = run_days[point["run_index"]]
        cells[day, runs_on_day[day]] = point
        runs_on_day[day] += 1
    return cells
