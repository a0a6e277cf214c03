"""Values against a number of cores, a test's scale or any numeric parameter."""

from collections.abc import Sequence
from math import log
from statistics import median
from typing import Any, NamedTuple

from benchlake.dash_app.kit import Figure, SeriesStyle, escape_label
from benchlake.models.rows import Row
from benchlake.models.units import Scale, format_value, scale_for

LIMITS = {"nic_limit": "NIC", "link_limit": "Link", "pcie_limit": "PCIe"}
"""The columns that hold the most that the hardware can carry, and their labels."""
LIMIT_REACH = 1.5
"""A limit further above the lines than this is not drawn, as it would flatten them."""
LOG_X_RATIO = 8
"""Sizes and thread counts mostly double, and from 1, 2, 4, 8 on a linear axis would crowd the small ones."""
LOG_Y_RATIO = 100
"""A linear axis would press the small values flat, and a logarithmic one has at least two powers of ten to label."""
MOST_TICKS = 14
"""Up to so many values of a parameter each get a tick. The labels of more would overlap."""
_HEADROOM = 1.1
"""The y axis ends a little above the highest value, so that its marker or a limit's label is not cut off."""
MARGIN = {"l": 52, "r": 16, "t": 12, "b": 42}


class ScalingLine(NamedTuple):
    """The points that one line of a scaling chart joins, from left to right."""

    name: str
    style: SeriesStyle
    points: Sequence[Row]


def speedup_figure(lines: Sequence[ScalingLine]) -> Figure:
    """Rates against cores, each line beside a dotted one for perfect scaling, and the hardware's limits."""
    rows = [row for line in lines for row in line.points]
    top = max(row["perfect"] for row in rows)
    limits = {label: value for name, label in LIMITS.items() if (value := rows[0][name]) and value <= top * LIMIT_REACH}
    top = max([top, *limits.values()])
    scale = scale_for(top, rows[0]["unit"])
    traces = []
    for line in lines:
        measured = _line_trace(line, "core_count", scale, list(map(_speedup_text, line.points)))
        perfect = {"meta": "perfect", "mode": "lines", "hoverinfo": "skip", "x": measured["x"], "opacity": 0.6}
        dots = {"color": line.style.colour, "width": 1.2, "dash": "dot"}
        perfect_rates = [row["perfect"] / scale.divisor for row in line.points]
        traces += [perfect | {"y": perfect_rates, "line": dots}, measured]
    layout = {
        "xaxis": {"title": {"text": "Cores"}, "tickvals": sorted({row["core_count"] for row in rows})},
        "yaxis": _rate_axis(top, scale),
        "shapes": [
            _limit_shape(label, value / scale.divisor, place)
            for (label, value), place in zip(limits.items(), ("start", "middle", "end"), strict=False)
        ],
        "margin": MARGIN,
    }
    return {"data": traces, "layout": layout}


def scale_figure(lines: Sequence[ScalingLine]) -> Figure:
    """Rates against the number of routes, tunnels or the like, on a logarithmic x axis."""
    rows = [row for line in lines for row in line.points]
    top = max(row["mean"] for row in rows)
    counted = rows[0]["scale_unit"] or "scale"
    scale = scale_for(top, rows[0]["unit"])
    ticks = sorted({row["scale"] for row in rows})
    traces = [
        _line_trace(line, "scale", scale, [f"{row['scale']:,} {escape_label(counted)}" for row in line.points])
        for line in lines
    ]
    title = {"text": escape_label(counted[0].upper() + counted[1:])}
    layout = {
        "xaxis": {"title": title, "type": "log", "tickvals": ticks, "tickformat": ".3~s"},
        "yaxis": _rate_axis(top, scale),
        "margin": MARGIN,
    }
    return {"data": traces, "layout": layout}


def parameter_figure(lines: Sequence[ScalingLine], name: str) -> Figure:
    """Rows of `scaling_lines` against the parameter of this name. An axis is logarithmic if its values call for it."""
    rows = [row for line in lines for row in line.points]
    values = [row["value"] for row in rows]
    ticks = dict(sorted((row["x"], row["x_text"]) for row in rows))
    is_log_y = min(values) > 0 and max(values) >= LOG_Y_RATIO * min(values)
    # On a logarithmic axis the unit suits the smallest value, so that ticks are whole numbers.
    scale = scale_for(min(values) if is_log_y else max(map(abs, values)), rows[0]["unit"])
    traces = []
    for line in lines:
        points = [row | {"mean": row["value"], "stdev": None} for row in line.points]
        notes = [escape_label(f"{name}={row['x_text']}, in {row['job']} #{row['build']}") for row in points]
        traces.append(_line_trace(line._replace(points=points), "x", scale, notes))
    x_axis: dict[str, Any] = {
        "title": {"text": escape_label(name)},
        "type": "log" if _is_geometric(list(ticks)) else "linear",
    }
    if len(ticks) <= MOST_TICKS:
        x_axis |= {"tickvals": list(ticks), "ticktext": list(map(escape_label, ticks.values()))}
    y_axis = {"type": "log", "dtick": 1, "tickformat": ",~g"} if is_log_y else {"type": "linear", "rangemode": "tozero"}
    layout = {"xaxis": x_axis, "yaxis": {"title": {"text": escape_label(scale.label)}, **y_axis}, "margin": MARGIN}
    return {"data": traces, "layout": layout}


def _rate_axis(top: float, scale: Scale) -> dict[str, Any]:
    """A y axis from zero to a little above `top`, or to 1 if every rate is zero."""
    return {"title": {"text": escape_label(scale.label)}, "range": [0, _HEADROOM * top / scale.divisor or 1]}


def _is_geometric(ticks: Sequence[float]) -> bool:
    """Whether ascending numbers span a wide range, and lie more evenly on a logarithmic axis than on a linear one."""
    low = ticks[0]
    high = ticks[-1]
    if low <= 0 or high < LOG_X_RATIO * low:
        return False
    middle = median(ticks)
    # Where the median would lie along each kind of axis, from 0 to 1. Evenly spread ticks put it at 0.5.
    on_log_axis = log(middle / low) / log(high / low)
    on_linear_axis = (middle - low) / (high - low)
    return abs(on_log_axis - 0.5) < abs(on_linear_axis - 0.5)


def _line_trace(line: ScalingLine, x: str, scale: Scale, notes: Sequence[str]) -> dict[str, Any]:
    """The means and deviations against the column `x`. Each note ends the hover text of its point."""
    points = line.points
    colour = line.style.colour
    return {
        "meta": "measured",
        "mode": "lines+markers",
        "x": [row[x] for row in points],
        "y": [row["mean"] / scale.divisor for row in points],
        "error_y": {"array": [(row["stdev"] or 0) / scale.divisor for row in points], "thickness": 1, "width": 0},
        "text": [
            f"<b>{escape_label(line.name)}</b><br>{escape_label(format_value(row['mean'], row['unit']))}<br>{note}"
            for row, note in zip(points, notes, strict=True)
        ],
        "hoverinfo": "text",
        "line": {"color": colour, "width": 1.6},
        "marker": {"color": colour, "symbol": line.style.symbol, "size": 6},
    }


def _speedup_text(row: Row) -> str:
    parts = [
        row["speedup"] and f"{row['speedup']:.2f} times one core",
        row["of_perfect_percent"] and f"{row['of_perfect_percent']:.0f}% of perfect",
        row["at_limit"] and "at a limit",
    ]
    return f"{row['core_count']}c: " + ", ".join(filter(None, parts))


def _limit_shape(label: str, y: float, place: str) -> dict[str, Any]:
    """A dashed line across the chart. Limits can coincide, so each has its label at another `place` along it."""
    text = {"text": f"{label} limit", "textposition": place, "yanchor": "bottom", "font": {"size": 10}}
    dashes = {"color": "var(--faint)", "width": 1, "dash": "dash"}
    return {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y, "line": dashes, "label": text}
