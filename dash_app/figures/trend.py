"""Samples over time, with their trend, their changes and the runs that failed."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from textwrap import wrap
from typing import Any, NamedTuple

from benchlake.dash_app.kit import Figure, SeriesStyle, percent_text, plain
from benchlake.dash_app.naming import joined
from benchlake.etl.queries.trends.series import Row, Trend
from benchlake.models.metrics import describe
from benchlake.models.units import Scale, format_value, scale_for
from benchlake.models.versions import short_version

Trace = dict[str, Any]
Span = tuple[datetime, datetime]

MOST_TRIAL_DOTS = 4000
DAY_MS = 86_400_000
BASES = {True: "Normalised to 2 GHz", False: "Not normalised: the frequency is unknown"}
_dim = '<span style="fill-opacity:0.65">{}</span>  '.format
_RUN = {"Version": ("dut_version", "commit"), "Build": ("build",), "Hosts": ("hosts",)}
"""The lines of a hover about a point's run, and the columns that can fill each."""
_WHEN = _dim("%{x|%Y-%m-%d %H:%M} UTC")


class Line(NamedTuple):
    trend: Trend
    name: str
    style: SeriesStyle
    trials: Mapping[tuple[int, str], Sequence[float]] | None = None
    """As measured, by result_index and metric."""


class Remark(NamedTuple):
    time: datetime
    text: str


def trend_figure(
    lines: Sequence[Line],
    span: Span,
    *,
    compact: bool = False,
    remarks: Sequence[Remark] = (),
    window: Span | None = None,
) -> Figure:
    """Lines of one unit. Charts with the same `span` have the same time axis. `window` is shaded."""
    unit = lines[0].trend.series["unit"]
    scale = scale_for(max((abs(point["value"]) for line in lines for point in line.trend.points), default=0.0), unit)
    layers = (_trend_line, _samples, _failures, _changes, _unconfirmed)
    traces = _trials(lines, scale)
    traces += [trace for layer in layers for line in lines if (trace := layer(line, scale))["x"]]
    traces += [_remarks(remarks)] if remarks else []
    layout = {
        "shapes": [*(_rule(remark.time) for remark in remarks), *([_shade(window)] if window else [])],
        "xaxis": _time_axis(span, 5 if compact else 12),
        "yaxis": {"title": {"text": plain(scale.label)}, "nticks": 5 if compact else 7, "fixedrange": True},
        # Failures and remarks have no value, so they stand on an axis of their own, along the edges.
        "yaxis2": {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
        "margin": {"l": 60, "r": 14, "t": 10, "b": 28} if compact else {"l": 64, "r": 20, "t": 12, "b": 30},
    }
    if not any(trace.get("yaxis") for trace in traces):
        del layout["yaxis2"]
    return {"data": traces, "layout": layout}


def _moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}"


def _upright(start: datetime, end: datetime) -> dict[str, Any]:
    return {"x0": _moment(start), "x1": _moment(end), "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}


def _shade(window: Span) -> dict[str, Any]:
    return {"type": "rect", **_upright(*window), "fillcolor": "var(--accent)", "opacity": 0.14, "line": {"width": 0}}


def _rule(time: datetime) -> dict[str, Any]:
    return {"type": "line", **_upright(time, time), "line": {"color": "var(--faint)", "width": 1, "dash": "dot"}}


def _remarks(remarks: Sequence[Remark]) -> Trace:
    return {
        "meta": "notes",
        "mode": "markers",
        "x": [_moment(remark.time) for remark in remarks],
        "y": [0.96] * len(remarks),
        "yaxis": "y2",
        "marker": {"symbol": "square", "size": 8, "color": "var(--muted)"},
        "text": ["<br>".join(map(plain, wrap(remark.text, 60))) for remark in remarks],
        "hovertemplate": f"<b>Lab note</b><br>%{{text}}<br>{_WHEN}<extra></extra>",
    }


def padded(span: Span) -> Span:
    """What the time axis shows of a span."""
    first, last = span
    margin = max((last - first) / 50, timedelta(minutes=5)) if last > first else timedelta(hours=12)
    return first - margin, last + margin


def _time_axis(span: Span, ticks: int) -> dict[str, Any]:
    formats = [([None, DAY_MS - 1], "%b %-d %H:%M"), ([DAY_MS, "M1"], "%b %-d"), (["M1", None], "%b %Y")]
    return {
        "type": "date",
        "range": list(map(_moment, padded(span))),
        "nticks": ticks,
        "tickangle": 0,
        "tickformatstops": [{"dtickrange": steps, "value": text} for steps, text in formats],
        "showgrid": False,
        "showline": True,
    }


def _positions(points: Sequence[Row], column: str, scale: Scale) -> Trace:
    values = [float(f"{point[column] / scale.divisor:.7g}") for point in points]
    return {"x": [point["history_time"] for point in points], "y": values}


def _details(point: Row, *more: str) -> list[str]:
    """Its key for a click, what `_RUN` shows, and `more`."""
    version = point["dut_version"] or short_version(point["commit"] or "")
    return [point["point"], *_texts(version, point["build"], point["hosts"], *more)]


@lru_cache(maxsize=1024)
def _texts(*texts: str | None) -> tuple[str, ...]:
    return tuple(plain(text or "\N{EN DASH}") for text in texts)


def _trials(lines: Sequence[Line], scale: Scale) -> list[Trace]:
    """A dot for each trial. More than a browser draws quickly become a stroke from each run's least to its most."""

    def runs(line: Line) -> list[tuple[str, list[float]]]:
        series = line.trend.series
        trials = line.trials or {}
        found = [(point, trials.get((point["result_index"], series["metric"]))) for point in line.trend.points]
        ratio = series["factor"] / scale.divisor
        return [(point["history_time"], [float(f"{v * ratio:.6g}") for v in own]) for point, own in found if own]

    measured = [(line.style.colour, own) for line in lines if line.trials and (own := runs(line))]
    as_dots = sum(len(values) for _, own in measured for _, values in own) <= MOST_TRIAL_DOTS
    traces = []
    for colour, own in measured:
        marks = [(time, y) for time, ys in own for y in (ys if as_dots else (min(ys), max(ys), None))]
        traces.append(
            {
                "meta": "trials",
                "mode": "markers" if as_dots else "lines",
                "x": [time for time, _ in marks],
                "y": [y for _, y in marks],
                "marker": {"color": colour, "size": 2.5},
                "line": {"color": colour, "width": 1},
                "opacity": 0.45,
                "hoverinfo": "skip",
            }
        )
    return traces


def _verdict(point: Row) -> str:
    if not point["direction"]:
        return ""
    kind = point["direction"] if point["confirmed"] else f"unconfirmed {point['direction']}"
    return f"{kind.capitalize()} {percent_text(point['change_percent'])}"


def _trend_line(line: Line, scale: Scale) -> Trace:
    points = [point for point in line.trend.points if point["trend"] is not None]
    corners = [next(level) for _, level in groupby(points, itemgetter("trend"))] + points[-1:]
    return {
        "meta": "trend",
        "mode": "lines",
        **_positions(corners, "trend", scale),
        "line": {"color": line.style.colour, "width": 1.8, "shape": "hv"},
        "hoverinfo": "skip",
    }


def _samples(line: Line, scale: Scale) -> Trace:
    points = line.trend.points
    series = line.trend.series
    levels = {level: format_value(level, series["unit"]) for level in {point["trend"] for point in points}}
    value = f"{_dim(plain(describe(series['metric']).label))}<b>%{{y:,.4~r}} {plain(scale.label)}</b>"
    size, opacity = (7, 0.85) if len(points) < 20 else (4.5, 0.55)

    def level(point: Row) -> str:
        return joined(levels[point["trend"]], _verdict(point)) if point["direction"] else levels[point["trend"]]

    return {
        "meta": "samples",
        "mode": "markers",
        **_positions(points, "value", scale),
        "marker": {"color": line.style.colour, "symbol": line.style.symbol, "size": size, "opacity": opacity},
        # Of two marks in one place Plotly describes the smaller, so a sample names its change too.
        "customdata": [_details(point, level(point)) for point in points],
        "hovertemplate": _hover(line, value, _dim("Trend") + "%{customdata[4]}"),
    }


def _changes(line: Line, scale: Scale) -> Trace:
    """A triangle points the way that the value moved; its colour and fill say whether that is good."""
    changes = line.trend.changes
    series = line.trend.series
    are_good = [change["direction"] == "progression" for change in changes]
    symbols = ["triangle-up" if good == (series["better"] == "higher") else "triangle-down" for good in are_good]

    def details(change: Row) -> list[str]:
        value, level = (format_value(change[name], series["unit"]) for name in ("value", "trend"))
        return _details(change, _verdict(change), f"{value}, new trend {level}")

    return {
        "meta": "changes",
        "mode": "markers",
        **_positions(changes, "value", scale),
        "marker": {
            "symbol": symbols,
            "size": 11,
            "color": ["var(--surface)" if good else "var(--bad)" for good in are_good],
            "line": {"color": ["var(--good)" if good else "var(--bad)" for good in are_good], "width": 1.6},
        },
        "customdata": list(map(details, changes)),
        "hovertemplate": _hover(line, "<b>%{customdata[4]}</b>", "%{customdata[5]}"),
    }


def _unconfirmed(line: Line, scale: Scale) -> Trace:
    """A ring round a newest run that left its trend."""
    points = line.trend.unconfirmed
    unit = line.trend.series["unit"]

    def details(point: Row) -> list[str]:
        return _details(point, _verdict(point), f"{format_value(point['value'], unit)}; the next runs will tell")

    return {
        "meta": "unconfirmed",
        "mode": "markers",
        **_positions(points, "value", scale),
        "marker": {"symbol": "circle-open", "size": 12, "color": "var(--warn)", "line": {"width": 1.8}},
        "cliponaxis": False,
        "customdata": list(map(details, points)),
        "hovertemplate": _hover(line, "<b>%{customdata[4]}</b>", "%{customdata[5]}"),
    }


def _failures(line: Line, _scale: Scale) -> Trace:
    failures = line.trend.failures
    return {
        "meta": "failures",
        "mode": "markers",
        "x": [failure["history_time"] for failure in failures],
        "y": [0.035] * len(failures),
        "yaxis": "y2",
        "marker": {"symbol": "x-thin", "size": 6, "line": {"color": "var(--bad)", "width": 1.5}},
        "customdata": [_details(row, _shortened(" ".join((row["message"] or "").split()))) for row in failures],
        "hovertemplate": _hover(line, "<b>Failed</b>", "%{customdata[4]}"),
    }


def _hover(line: Line, *facts: str) -> str:
    basis = BASES.get(line.trend.series["normalised"])
    facts = (*facts, _dim(basis)) if basis else facts
    marks = [*line.trend.points, *line.trend.failures]
    run = [
        _dim(name) + f"%{{customdata[{number}]}}"
        for number, (name, columns) in enumerate(_RUN.items(), 1)
        if any(mark[column] for mark in marks for column in columns)
    ]
    return "<br>".join([f"<b>{plain(_shortened(line.name))}</b>", *facts, *run, _WHEN]) + "<extra></extra>"


def _shortened(text: str, most: int = 70) -> str:
    return text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"
