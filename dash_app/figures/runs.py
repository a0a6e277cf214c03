"""A job's runs over time. A point's `customdata` starts with its build."""

from collections.abc import Sequence
from typing import Any

from dash_app.kit import Figure, SeriesStyle, plain
from etl.queries.trends import Row

OUTCOMES = {
    "failed": SeriesStyle("var(--bad)", "square", "■"),
    "passed": SeriesStyle("var(--border-strong)", "square", "■"),
}
_DURATION_UNITS = (("Hours", 3600), ("Minutes", 60), ("Seconds", 1))


def outcomes_figure(runs: Sequence[Row]) -> Figure:
    """Failures lie at the bottom, where a few of them can be compared."""
    bars = [
        _trace(runs, [run[name] for run in runs], f"%{{y:,}} {name}")
        | {"type": "bar", "marker": {"color": style.colour}}
        for name, style in OUTCOMES.items()
    ]
    return {"data": bars, "layout": _layout("Tests") | {"barmode": "stack", "hovermode": "x"}}


def duration_figure(runs: Sequence[Row]) -> Figure:
    longest = max(run["duration"] or 0 for run in runs)
    unit, size = next((each for each in _DURATION_UNITS if longest >= 2 * each[1]), _DURATION_UNITS[-1])
    values = [run["duration"] and run["duration"] / size for run in runs]
    line = {"type": "scatter", "mode": "lines+markers", "line": {"width": 1.5}, "marker": {"size": 5}}
    return {"data": [_trace(runs, values, f"%{{y:.1f}} {unit.lower()}") | line], "layout": _layout(unit)}


def _trace(runs: Sequence[Row], values: Sequence[float | None], hover: str) -> dict[str, Any]:
    return {
        "x": [f"{run['start_time']:%Y-%m-%d %H:%M:%S}" for run in runs],
        "y": values,
        "customdata": [[run["build"], plain(run["build"])] for run in runs],
        "hovertemplate": f"Build %{{customdata[1]}}: {hover}<extra></extra>",
    }


def _layout(unit: str) -> dict[str, Any]:
    values = {"title": {"text": unit}, "rangemode": "tozero", "fixedrange": True}
    return {"xaxis": {"type": "date", "showgrid": False}, "yaxis": values}
