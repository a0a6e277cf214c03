"""A job's runs over time. A point's `customdata` starts with its build."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_low
from typing import Any

from benchlake.dash_app.kit import Figure, SeriesStyle, escape_label
from benchlake.models.rows import Row

OUTCOMES = {
    "failed": SeriesStyle("var(--bad)", "square", "■"),
    "passed": SeriesStyle("var(--border-strong)", "square", "■"),
}
FEW_TESTS = 6
"""Below this, Plotly would mark halves of a test."""
_DURATION_UNITS = (("Hours", 3600), ("Minutes", 60), ("Seconds", 1))


def outcomes_figure(runs: Sequence[Row]) -> Figure:
    """A stacked bar of failed and passed tests for each run.

    Failures lie at the bottom, where a few of them can be compared.
    """
    # Left to itself, Plotly makes every bar as narrow as the gap before the quickest rerun.
    width = 0.8 * _usual_gap(runs) / timedelta(milliseconds=1)
    bars = [
        _trace(runs, [run[name] for run in runs], f"%{{y:,}} {name}")
        | {"type": "bar", "width": width, "marker": {"color": style.colour}}
        for name, style in OUTCOMES.items()
    ]
    layout: dict[str, Any] = _layout(runs, "Tests") | {"barmode": "stack", "hovermode": "x"}
    if max(run["passed"] + run["failed"] for run in runs) < FEW_TESTS:
        layout["yaxis"]["dtick"] = 1
    return {"data": bars, "layout": layout}


def duration_figure(runs: Sequence[Row]) -> Figure:
    """How long each run took, in the largest unit of which the longest run has at least two."""
    longest = max(run["duration"] or 0 for run in runs)
    fitting = ((unit, seconds) for unit, seconds in _DURATION_UNITS if longest >= 2 * seconds)
    unit, seconds = next(fitting, _DURATION_UNITS[-1])
    values = [run["duration"] and run["duration"] / seconds for run in runs]
    line = {"type": "scatter", "mode": "lines+markers", "line": {"width": 1.5}, "marker": {"size": 5}}
    return {"data": [_trace(runs, values, f"%{{y:.1f}} {unit.lower()}") | line], "layout": _layout(runs, unit)}


def _trace(runs: Sequence[Row], values: Sequence[float | None], hover: str) -> dict[str, Any]:
    return {
        "x": [f"{run['start_time']:%Y-%m-%d %H:%M:%S}" for run in runs],
        "y": values,
        "customdata": [[run["build"], escape_label(run["build"])] for run in runs],
        "hovertemplate": f"Build %{{customdata[1]}}: {hover}<extra></extra>",
    }


def _usual_gap(runs: Sequence[Row]) -> timedelta:
    """The median time between the starts of runs, or a day if there is only one start."""
    starts: list[datetime] = sorted({run["start_time"] for run in runs})
    return median_low([later - earlier for earlier, later in pairwise(starts)] or [timedelta(days=1)])


def _layout(runs: Sequence[Row], unit: str) -> dict[str, Any]:
    starts = [run["start_time"] for run in runs]
    margin = _usual_gap(runs)
    span = [f"{time:%Y-%m-%d %H:%M:%S}" for time in (min(starts) - margin, max(starts) + margin)]
    values = {"title": {"text": unit}, "rangemode": "tozero", "fixedrange": True}
    return {"xaxis": {"type": "date", "showgrid": False, "range": span}, "yaxis": values}
