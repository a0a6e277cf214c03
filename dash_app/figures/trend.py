"""Samples over time, with their trend, their changes and the runs that failed."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from textwrap import wrap
from typing import Any, NamedTuple

from benchlake.dash_app.figures.history_axis import HistoryAxis, Position, Span, TimeAxis, shortened
from benchlake.dash_app.kit import Figure, SeriesStyle, escape_label, time_text
from benchlake.dash_app.kit.text import step_text
from benchlake.dash_app.naming import joined
from benchlake.etl.queries.trends.series import Trend
from benchlake.models.metrics import describe
from benchlake.models.rows import Row
from benchlake.models.units import Scale, format_value, scale_for
from benchlake.models.versions import short_version

Trace = dict[str, Any]

MOST_TRIAL_DOTS = 4000
"""A browser is slow to draw more."""
_FEW_SAMPLES = 20
"""Fewer samples than this are drawn larger and darker, as they would be easy to miss."""
_HOVER_WIDTH = 70
"""A longer name or message is cut, so that the hover does not cover the chart."""
_REMARK_WIDTH = 60
"""Plotly does not wrap a hover, so a note is broken into lines of so many characters."""
BASES = {True: "Normalised to 2 GHz", False: "Not normalised: the frequency is unknown"}
"""What to say of a series' values, by its `normalised`. That is None, and nothing is said, unless it was asked for."""
_dim = '<span style="fill-opacity:0.65">{}</span>  '.format
_RUN_FACTS = {"Version": ("dut_version", "commit"), "Build": ("build",), "Hosts": ("hosts",)}
"""The lines of a hover about a point's run, and the columns that can fill each."""


class TrendLine(NamedTuple):
    """One series of a trend chart, with its name and style."""

    trend: Trend
    name: str
    style: SeriesStyle
    trials: Mapping[tuple[int, str], Sequence[float]] | None = None
    """The values of single trials, as measured, by result_index and metric."""


class Remark(NamedTuple):
    """A note, drawn as a dotted line at its time."""

    time: datetime
    text: str


class _Axes(NamedTuple):
    """What turns a result into a place on one chart."""

    x: HistoryAxis
    y: Scale


def trend_figure(
    lines: Sequence[TrendLine],
    axis: HistoryAxis,
    *,
    compact: bool = False,
    remarks: Sequence[Remark] = (),
    window: Span | None = None,
) -> Figure:
    """A chart of lines that share a unit.

    `compact` is for small charts: it has fewer ticks and narrower margins. `window` is shaded.
    """
    unit = lines[0].trend.series["unit"]
    largest = max((abs(point["value"]) for line in lines for point in line.trend.points), default=0.0)
    scale = scale_for(largest, unit)
    axes = _Axes(axis, scale)
    # From back to front, so that no line's samples cover another line's changes.
    layers = (_trend_trace, _samples_trace, _failures_trace, _changes_trace, _unconfirmed_trace)
    traces = _trial_traces(lines, axes)
    traces += [trace for layer in layers for line in lines if (trace := layer(line, axes))["x"]]
    placed = [(x, remark) for remark in remarks if (x := axis.position_at(remark.time)) is not None]
    if placed:
        traces.append(_remarks_trace(placed))
    shapes = [_dotted_rule(x) for x, _ in placed]
    if window:
        shapes.append(_shaded_window(*axis.between(window)))
    layout = {
        "shapes": shapes,
        "xaxis": axis.layout(compact=compact) | {"showgrid": False, "showline": True},
        "yaxis": {"title": {"text": escape_label(scale.label)}, "nticks": 5 if compact else 7, "fixedrange": True},
        # Failures and remarks have no value, so they stand on an axis of their own, along the edges.
        "yaxis2": {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
        # These have room for the usual labels. Where Plotly has to widen one, it draws the whole chart a second time.
        "margin": {"l": 60, "r": 22, "t": 10, "b": 34} if compact else {"l": 64, "r": 22, "t": 12, "b": 35},
    }
    if not any(trace.get("yaxis") for trace in traces):
        del layout["yaxis2"]
    return {"data": traces, "layout": layout}


def _full_height(start: Position, end: Position) -> dict[str, Any]:
    """The position of a shape that spans this part of the x axis and the chart's whole height, behind the data."""
    return {"x0": start, "x1": end, "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}


def _shaded_window(start: Position, end: Position) -> dict[str, Any]:
    return {
        "type": "rect",
        **_full_height(start, end),
        "fillcolor": "var(--accent)",
        "opacity": 0.14,
        "line": {"width": 0},
    }


def _dotted_rule(x: Position) -> dict[str, Any]:
    return {"type": "line", **_full_height(x, x), "line": {"color": "var(--faint)", "width": 1, "dash": "dot"}}


def _remarks_trace(placed: Sequence[tuple[Position, Remark]]) -> Trace:
    def text(remark: Remark) -> str:
        return "<br>".join([*map(escape_label, wrap(remark.text, _REMARK_WIDTH)), _dim(time_text(remark.time))])

    return {
        "meta": "notes",
        "mode": "markers",
        "x": [x for x, _ in placed],
        "y": [0.96] * len(placed),
        "yaxis": "y2",
        "marker": {"symbol": "square", "size": 8, "color": "var(--muted)"},
        "text": [text(remark) for _, remark in placed],
        "hovertemplate": "<b>Note</b><br>%{text}<extra></extra>",
    }


def _positions(points: Sequence[Row], column: str, axes: _Axes) -> Trace:
    """A trace's x and y. Values are rounded, which keeps the page small."""
    values = [float(f"{point[column] / axes.y.divisor:.7g}") for point in points]
    return {"x": axes.x.positions(points), "y": values}


def _custom_data(point: Row, *more: str) -> list[str]:
    """What a mark carries for clicks and hovers: its point's name, the three `_RUN_FACTS`, then `more`.

    So a hover template finds the first of `more` at `customdata[4]`.
    """
    version = point["dut_version"] or short_version(point["commit"] or "")
    return [point["point"], *_escaped(version, point["build"], point["hosts"]), *_escaped(*more)]


@lru_cache(maxsize=1024)
def _escaped(*texts: str | None) -> tuple[str, ...]:
    """The texts as Plotly must get them, with a dash for a missing one. Cached, as a run's points share theirs."""
    return tuple(escape_label(text or "\N{EN DASH}") for text in texts)


def _trial_traces(lines: Sequence[TrendLine], axes: _Axes) -> list[Trace]:
    """A dot for each trial. Above MOST_TRIAL_DOTS, a stroke from each run's least trial to its greatest instead."""
    measured = [(line.style.colour, runs) for line in lines if (runs := _trials_by_run(line, axes))]
    as_dots = sum(len(values) for _, runs in measured for _, values in runs) <= MOST_TRIAL_DOTS
    traces = []
    for colour, runs in measured:
        # Plotly lifts the pen at each None, so that the strokes are not joined.
        marks = [(x, y) for x, values in runs for y in (values if as_dots else (min(values), max(values), None))]
        traces.append(
            {
                "meta": "trials",
                "mode": "markers" if as_dots else "lines",
                "x": [x for x, _ in marks],
                "y": [y for _, y in marks],
                "marker": {"color": colour, "size": 2.5},
                "line": {"color": colour, "width": 1},
                "opacity": 0.45,
                "hoverinfo": "skip",
            }
        )
    return traces


def _trials_by_run(line: TrendLine, axes: _Axes) -> list[tuple[Position, list[float]]]:
    """The position of each sample that has trials, and their values in the unit of the axis."""
    if not line.trials:
        return []
    series = line.trend.series
    ratio = series["factor"] / axes.y.divisor
    return [
        (x, [float(f"{value * ratio:.6g}") for value in values])
        for x, point in zip(axes.x.positions(line.trend.points), line.trend.points, strict=True)
        if (values := line.trials.get((point["result_index"], series["metric"])))
    ]


def _change_text(point: Row) -> str:
    """The kind and size of the change that starts at this point, or an empty string if none does."""
    if not point["direction"]:
        return ""
    kind = point["direction"] if point["confirmed"] else f"unconfirmed {point['direction']}"
    return f"{kind.capitalize()} {step_text(point['change_percent'])}"


def _trend_trace(line: TrendLine, axes: _Axes) -> Trace:
    points = [point for point in line.trend.points if point["trend"] is not None]
    # A stepped line needs only the first point of each level, and the last point of all.
    corners = [next(level) for _, level in groupby(points, itemgetter("trend"))] + points[-1:]
    return {
        "meta": "trend",
        "mode": "lines",
        **_positions(corners, "trend", axes),
        "line": {"color": line.style.colour, "width": 1.8, "shape": "hv"},
        "hoverinfo": "skip",
    }


def _samples_trace(line: TrendLine, axes: _Axes) -> Trace:
    points = line.trend.points
    series = line.trend.series
    levels = {level: format_value(level, series["unit"]) for level in {point["trend"] for point in points}}
    value = f"{_dim(escape_label(describe(series['metric']).label))}<b>%{{y:,.4~r}} {escape_label(axes.y.label)}</b>"
    emphasis = {"size": 7, "opacity": 0.85} if len(points) < _FEW_SAMPLES else {"size": 4.5, "opacity": 0.55}

    def level(point: Row) -> str:
        return joined(levels[point["trend"]], _change_text(point)) if point["direction"] else levels[point["trend"]]

    return {
        "meta": "samples",
        "mode": "markers",
        **_positions(points, "value", axes),
        "marker": {"color": line.style.colour, "symbol": line.style.symbol, **emphasis},
        # Of two marks in one place Plotly describes the smaller, so a sample names its change too.
        "customdata": [_custom_data(point, level(point)) for point in points],
        "hovertemplate": _hover_template(line, axes, value, _dim("Trend") + "%{customdata[4]}"),
    }


def _changes_trace(line: TrendLine, axes: _Axes) -> Trace:
    """A triangle at each confirmed change. It points the way the value moved; colour and fill say if that is good."""
    changes = line.trend.changes
    series = line.trend.series
    are_good = [change["direction"] == "progression" for change in changes]
    higher_is_better = series["better"] == "higher"
    symbols = ["triangle-up" if good == higher_is_better else "triangle-down" for good in are_good]

    def details(change: Row) -> list[str]:
        value = format_value(change["value"], series["unit"])
        level = format_value(change["trend"], series["unit"])
        return _custom_data(change, _change_text(change), f"{value}, new trend {level}")

    return {
        "meta": "changes",
        "mode": "markers",
        **_positions(changes, "value", axes),
        "marker": {
            "symbol": symbols,
            "size": 11,
            "color": ["var(--surface)" if good else "var(--bad)" for good in are_good],
            "line": {"color": ["var(--good)" if good else "var(--bad)" for good in are_good], "width": 1.6},
        },
        "customdata": list(map(details, changes)),
        "hovertemplate": _hover_template(line, axes, "<b>%{customdata[4]}</b>", "%{customdata[5]}"),
    }


def _unconfirmed_trace(line: TrendLine, axes: _Axes) -> Trace:
    """A ring round a newest run that left its trend."""
    points = line.trend.unconfirmed
    unit = line.trend.series["unit"]

    def details(point: Row) -> list[str]:
        return _custom_data(
            point, _change_text(point), f"{format_value(point['value'], unit)}; the next runs will tell"
        )

    return {
        "meta": "unconfirmed",
        "mode": "markers",
        **_positions(points, "value", axes),
        "marker": {"symbol": "circle-open", "size": 12, "color": "var(--warn)", "line": {"width": 1.8}},
        "cliponaxis": False,
        "customdata": list(map(details, points)),
        "hovertemplate": _hover_template(line, axes, "<b>%{customdata[4]}</b>", "%{customdata[5]}"),
    }


def _failures_trace(line: TrendLine, axes: _Axes) -> Trace:
    """A cross along the bottom edge for each run that failed."""
    failures = line.trend.failures
    messages = [" ".join((failure["message"] or "").split()) for failure in failures]
    return {
        "meta": "failures",
        "mode": "markers",
        "x": axes.x.positions(failures),
        "y": [0.035] * len(failures),
        "yaxis": "y2",
        "marker": {"symbol": "x-thin", "size": 6, "line": {"color": "var(--bad)", "width": 1.5}},
        "customdata": [
            _custom_data(row, shortened(text, _HOVER_WIDTH)) for row, text in zip(failures, messages, strict=True)
        ],
        "hovertemplate": _hover_template(line, axes, "<b>Failed</b>", "%{customdata[4]}"),
    }


def _hover_template(line: TrendLine, axes: _Axes, *facts: str) -> str:
    """The line's name, these facts, those `_RUN_FACTS` that any of its marks has, and on a time axis the time."""
    basis = BASES.get(line.trend.series["normalised"])
    facts = (*facts, _dim(basis)) if basis else facts
    marks = [*line.trend.points, *line.trend.failures]
    run = [
        _dim(name) + f"%{{customdata[{number}]}}"
        for number, (name, columns) in enumerate(_RUN_FACTS.items(), 1)
        if any(mark[column] for mark in marks for column in columns)
    ]
    if isinstance(axes.x, TimeAxis):
        run.append(_dim("%{x|%Y-%m-%d %H:%M} UTC"))
    return "<br>".join([f"<b>{escape_label(shortened(line.name, _HOVER_WIDTH))}</b>", *facts, *run]) + "<extra></extra>"
