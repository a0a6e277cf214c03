"""Samples over time, with their trend, their changes and the runs that failed."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import polars as pl

from dash_app.kit import Figure, SeriesStyle, percent_text, plain
from etl.queries.trends import Trend
from models.metrics import describe
from models.units import Scale, format_value, scale_for

Trace = dict[str, Any]

CHANGE_COLOURS = {"regression": "var(--bad)", "progression": "var(--good)"}
DAY_MS = 86_400_000
_RUN = "Version  %{customdata[1]}<br>Build  %{customdata[2]}<br>Hosts  %{customdata[3]}"
_WHEN = "%{x|%Y-%m-%d %H:%M} UTC"


class Line(NamedTuple):
    trend: Trend
    name: str
    style: SeriesStyle


def trend_figure(lines: Sequence[Line], span: tuple[datetime, datetime], *, compact: bool = False) -> Figure:
    """Lines of one unit. Charts with the same `span` have the same time axis."""
    unit = lines[0].trend.series["unit"]
    values = pl.concat([line.trend.points["value"] for line in lines])
    scale = scale_for(pl.select(pl.lit(values).abs().max()).item() or 0.0, unit)
    layers = (_trend_line, _samples, _failures, _changes)
    traces = [trace for layer in layers for line in lines if (trace := layer(line, scale))["x"]]
    layout = {
        "xaxis": _time_axis(span, 5 if compact else 12),
        "yaxis": {"title": {"text": plain(scale.label)}, "nticks": 5 if compact else 7, "fixedrange": True},
        # Failures have no value, so they stand on an axis of their own, along the bottom.
        "yaxis2": {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
        "margin": {"l": 56, "r": 14, "t": 10, "b": 28} if compact else {"l": 64, "r": 20, "t": 12, "b": 30},
    }
    if not any(trace.get("yaxis") for trace in traces):
        del layout["yaxis2"]
    return {"data": traces, "layout": layout}


def _time_axis(span: tuple[datetime, datetime], ticks: int) -> dict[str, Any]:
    first, last = span
    margin = (last - first) / 50 or timedelta(hours=12)
    formats = [([None, DAY_MS - 1], "%b %-d %H:%M"), ([DAY_MS, "M1"], "%b %-d"), (["M1", None], "%b %Y")]
    return {
        "type": "date",
        "range": [f"{time:%Y-%m-%d %H:%M:%S}" for time in (first - margin, last + margin)],
        "nticks": ticks,
        "tickangle": 0,
        "tickformatstops": [{"dtickrange": steps, "value": text} for steps, text in formats],
        "showgrid": False,
        "showline": True,
    }


def _times(rows: pl.DataFrame) -> list[str]:
    """As text, because Plotly would show a number in the browser's time zone."""
    return rows["start_time"].dt.strftime("%Y-%m-%d %H:%M:%S").to_list()


def _scaled(values: pl.Series, scale: Scale) -> list[float]:
    return (values / scale.divisor).round_sig_figs(7).to_list()


def _details(rows: pl.DataFrame, *more: list[str]) -> list[list[str]]:
    """Per point: its key for a click, what `_RUN` shows, and `more`."""
    columns = [[plain(text or "\N{EN DASH}") for text in rows[name]] for name in ("dut_version", "build", "hosts")]
    return list(map(list, zip(rows["point"], *columns, *more, strict=True)))


def _trend_line(line: Line, scale: Scale) -> Trace:
    points = line.trend.points.drop_nulls("trend")
    level = pl.col("trend")
    corners = points.filter(level.ne_missing(level.shift(1)) | level.ne_missing(level.shift(-1)))
    return {
        "meta": "trend",
        "mode": "lines",
        "x": _times(corners),
        "y": _scaled(corners["trend"], scale),
        "line": {"color": line.style.colour, "width": 1.8, "shape": "hv"},
        "hoverinfo": "skip",
    }


def _samples(line: Line, scale: Scale) -> Trace:
    points, series = line.trend.points, line.trend.series
    levels = {level: plain(format_value(level, series["unit"])) for level in points["trend"].unique()}
    value = f"{plain(describe(series['metric']).label)}  <b>%{{y:,.4~r}} {plain(scale.label)}</b>"
    few = points.height < 20
    return {
        "meta": "samples",
        "mode": "markers",
        "x": _times(points),
        "y": _scaled(points["value"], scale),
        "marker": {
            "color": line.style.colour,
            "symbol": line.style.symbol,
            "size": 7 if few else 4.5,
            "opacity": 0.85 if few else 0.5,
        },
        "customdata": _details(points, [levels[level] for level in points["trend"]]),
        "hovertemplate": _hover(line, value, "Trend  %{customdata[4]}"),
    }


def _changes(line: Line, scale: Scale) -> Trace:
    """A triangle points the way that the value moved; its colour and fill say whether that is good."""
    changes, series = line.trend.points.drop_nulls("direction"), line.trend.series
    directions = changes["direction"].to_list()
    rose = [(direction == "progression") == (series["better"] == "higher") for direction in directions]
    colours = [CHANGE_COLOURS[direction] for direction in directions]
    headlines = [
        f"{name.capitalize()} {percent_text(size)}" for name, size in changes["direction", "change_percent"].rows()
    ]
    amounts = [
        plain(f"{format_value(value, series['unit'])}, new trend {format_value(level, series['unit'])}")
        for value, level in changes["value", "trend"].rows()
    ]
    return {
        "meta": "changes",
        "mode": "markers",
        "x": _times(changes),
        "y": _scaled(changes["value"], scale),
        "marker": {
            "symbol": ["triangle-up" if up else "triangle-down" for up in rose],
            "size": 11,
            "color": [CHANGE_COLOURS[name] if name == "regression" else "var(--surface)" for name in directions],
            "line": {"color": colours, "width": 1.6},
        },
        "customdata": _details(changes, headlines, amounts),
        "hovertemplate": _hover(line, "<b>%{customdata[4]}</b>", "%{customdata[5]}"),
    }


def _failures(line: Line, _scale: Scale) -> Trace:
    failures = line.trend.failures
    messages = [plain(_shortened(" ".join((message or "").split()))) for message in failures["message"]]
    return {
        "meta": "failures",
        "mode": "markers",
        "x": _times(failures),
        "y": [0.035] * failures.height,
        "yaxis": "y2",
        "marker": {"symbol": "x-thin", "size": 6, "line": {"color": "var(--bad)", "width": 1.5}},
        "customdata": _details(failures, messages),
        "hovertemplate": _hover(line, "<b>Failed</b>", "%{customdata[4]}"),
    }


def _hover(line: Line, *facts: str) -> str:
    return "<br>".join([f"<b>{plain(_shortened(line.name))}</b>", *facts, _RUN, _WHEN]) + "<extra></extra>"


def _shortened(text: str, most: int = 70) -> str:
    return text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"
