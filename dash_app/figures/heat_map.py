"""Many series at once: a row for each, a column for each run, coloured by the change from the baseline."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from operator import itemgetter
from typing import Any

from benchlake.dash_app.kit import Figure, percent_text, plain
from benchlake.etl.queries.trends.series import Row, Trend

ROW_HEIGHT = 20
MARGIN = {"l": 4, "r": 86, "t": 26, "b": 24}
MOST_COLUMNS = 200
FULL_COLOUR_PERCENT = 15
# Vermilion and blue stay apart under every kind of colour blindness.
_COLOURS = [[0, "var(--bad)"], [0.5, "var(--border)"], [1, "var(--series-1)"]]
_HOVER = "<b>%{customdata[1]}</b><br>Build %{customdata[2]}<extra></extra>"

Slot = tuple[date, int]


def heat_map_figure(trends: Sequence[Trend], run_days: Sequence[date]) -> Figure:
    """`trends` are in percent of their baselines, and `run_days` has each run's date. The newest MOST_COLUMNS show.

    Jobs share columns: the nth run of a day stands under the other rows' nth run of that day.
    """
    rows = [_cells(trend, run_days) for trend in trends]
    slots = sorted({slot for row in rows for slot in row})[-MOST_COLUMNS:]
    gains: list[list[float | None]] = [[None] * len(slots) for _ in rows]
    details: list[list[list[str] | None]] = [[None] * len(slots) for _ in rows]
    failed = []
    for y, (trend, row) in enumerate(zip(trends, rows, strict=True)):
        sign = 1 if trend.series["better"] == "higher" else -1
        for x, slot in enumerate(slots):
            if (point := row.get(slot)) is None:
                continue
            if "value" not in point:
                failed.append((x, y, [point["point"], "Failed", plain(point["build"])]))
            elif trend.series["is_relative"]:
                change = point["value"] - 100
                gains[y][x] = round(sign * change, 2)
                details[y][x] = [point["point"], percent_text(change), plain(point["build"])]
    crosses = {
        "meta": "failures",
        "mode": "markers",
        **{key: [cell[n] for cell in failed] for n, key in enumerate(("x", "y", "customdata"))},
        "marker": {"symbol": "x-thin", "size": 5, "line": {"color": "var(--text)", "width": 1}},
        "hovertemplate": _HOVER,
    }
    step = len(slots) // 8 + 1
    ticks = list(range(step // 2, len(slots), step))  # A label on the edge would not fit.
    spelling = "%b %-d, %Y" if slots and (slots[-1][0] - slots[0][0]).days > 365 else "%b %-d"
    days = {"tickvals": ticks, "ticktext": [slots[x][0].strftime(spelling) for x in ticks], "side": "top"}
    still = {"fixedrange": True, "showgrid": False, "automargin": False}
    layout = {
        "xaxis": {**still, **days, "range": [-0.5, len(slots) - 0.5], "tickangle": 0},
        "yaxis": {**still, "range": [len(rows) - 0.5, -0.5], "visible": False},
        "margin": MARGIN | {"autoexpand": False},
        "hoverdistance": 3,
    }
    return {"data": [_map(gains, details), crosses], "layout": layout}


def _map(gains: Sequence[object], details: Sequence[object]) -> dict[str, Any]:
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


def _cells(trend: Trend, run_days: Sequence[date]) -> dict[Slot, Row]:
    cells = {}
    seen = Counter[date]()
    for point in sorted((*trend.points, *trend.failures), key=itemgetter("result_index")):
        day = run_days[point["run_index"]]
        cells[day, seen[day]] = point
        seen[day] += 1
    return cells
