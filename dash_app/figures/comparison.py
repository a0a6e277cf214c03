"""All the changes of a comparison, and the runs behind one of them."""

from collections.abc import Mapping, Sequence
from math import asinh

import polars as pl

from benchlake.dash_app.kit import Figure, SeriesStyle, count_text, escape_label, percent_text, series_style
from benchlake.dash_app.kit.chart import named_rows
from benchlake.models.comparison import BETTER, TOO_FEW, UNCLEAR, WORSE
from benchlake.models.units import scale_for

VERDICT_STYLES = {
    WORSE: SeriesStyle("var(--bad)", "triangle-down", "▼"),
    BETTER: SeriesStyle("var(--good)", "triangle-up", "▲"),
    UNCLEAR: SeriesStyle("var(--faint)", "circle", "●"),
    TOO_FEW: SeriesStyle("var(--faint)", "circle-open", "○"),
}
_PLACES_ON_AXIS = {WORSE: 90, BETTER: 90, UNCLEAR: 40, TOO_FEW: 40}
"""How many marks of each verdict fit side by side. Rows that fall on one place share a mark."""
MOST_LINES = 24
"""Each line makes the chart taller. Only those with the most rows are drawn; the others share one more, "the rest"."""
_TICK_PERCENTS = (2, 5, 15, 50, 200, 1000, 10_000)
_LINEAR_PERCENT = 2
"""The x axis is asinh(percent / this): about linear within so many percent of zero, and logarithmic beyond."""
_LEAST_REACH_PERCENT = 6
"""The axis reaches at least this far each sign, so that tiny changes are not drawn as if they were large."""


def changes_figure(rows: pl.DataFrame) -> Figure:
    """A mark for each row of a comparison, placed by its change, on the line that it belongs to.

    `rows` have row (an id), line, name, verdict and gain, a percentage that is positive for the better. Rows that would
    cover each other are one larger mark, which leads to the most extreme of them. The axis is logarithmic away from
    zero, so that one wild latency does not flatten the rest.
    """
    lines = rows.group_by("line").len().sort("len", "line", descending=[True, False])["line"].head(MOST_LINES)
    placed = rows.with_columns(
        x=(pl.col("gain") / _LINEAR_PERCENT).arcsinh(),
        line=pl.when(pl.col("line").is_in(lines.implode())).then("line").otherwise(pl.lit("the rest")),
    )
    furthest = placed.select(pl.col("x").abs().max()).item() or 0
    reach = max(furthest, asinh(_LEAST_REACH_PERCENT / _LINEAR_PERCENT))
    place = (pl.col("x") * pl.col("verdict").replace_strict(_PLACES_ON_AXIS) / 2 / reach).round()
    marks = (
        placed.group_by("line", "verdict", place=place)
        .agg(pl.col("row", "name", "gain", "x").get(pl.col("x").abs().arg_max()), pl.len())
        .sort("line", "place")
    )
    ticks = [0, *(sign * tick for tick in _TICK_PERCENTS for sign in (-1, 1))]
    x_axis = {
        "title": {"text": "← worse      Change      better →"},
        "tickvals": [asinh(tick / _LINEAR_PERCENT) for tick in ticks],
        "ticktext": [f"{abs(tick):,}%" for tick in ticks],
        "range": [-1.06 * reach, 1.06 * reach],
        "tickangle": 0,
        "zeroline": True,
        "zerolinecolor": "var(--border-strong)",
    }
    names = sorted(marks["line"].unique(), reverse=True)
    order = list(map(escape_label, names))
    y_axis = {"type": "category", "categoryarray": order, "fixedrange": True, "range": [-0.6, len(order) - 0.4]}
    # Later traces cover earlier ones, so the changes for the worse come last.
    traces = [_marks_trace(marks.filter(verdict=verdict), verdict) for verdict in reversed(VERDICT_STYLES)]
    return {"data": traces, "layout": {"xaxis": x_axis, "yaxis": y_axis, **named_rows(names)}}


def _marks_trace(marks: pl.DataFrame, verdict: str) -> dict[str, object]:
    style = VERDICT_STYLES[verdict]
    # The percentage loses its sign, as the verdict beside it says which way it went.
    details = [
        [
            row,
            escape_label(name),
            percent_text(gain)[1:],
            f"<br>and {count_text(count - 1, 'more row')}" if count > 1 else "",
        ]
        for row, name, gain, count in marks.select("row", "name", "gain", "len").iter_rows()
    ]
    sizes = (7 + 1.3 * marks["len"].log(2)).clip(upper_bound=18).round(1).to_list()
    marker = {"color": style.colour, "symbol": style.symbol, "size": sizes, "line": {"width": int(verdict == TOO_FEW)}}
    return {
        "type": "scatter",
        "mode": "markers",
        "x": marks["x"].round(3).to_list(),
        "y": [escape_label(line) for line in marks["line"]],
        "customdata": details,
        "marker": marker | {"opacity": 0.8 if verdict in (BETTER, WORSE) else 0.35},
        "hovertemplate": f"<b>%{{customdata[2]}}, {verdict}</b><br>%{{customdata[1]}}%{{customdata[3]}}<extra></extra>",
    }


def distributions_figure(sides: Mapping[str, Sequence[tuple[float, str]]], unit: str) -> Figure:
    """A box for each side, with every run as a point. A run is its value and its name."""
    largest = max(abs(value) for runs in sides.values() for value, _ in runs)
    divisor, label = scale_for(largest, unit)
    boxes = [
        {
            "type": "box",
            "name": escape_label(side),
            "x": [value / divisor for value, _ in runs],
            "text": [escape_label(name) for _, name in runs],
            "boxpoints": "all",
            "boxmean": True,
            "pointpos": 0,
            "jitter": 0.6,
            "hoveron": "points",
            "line": {"width": 1.2},
            "marker": {"color": series_style(number).colour, "size": 7},
            "hovertemplate": f"<b>%{{x:.4~g}} {escape_label(label)}</b><br>%{{text}}<extra></extra>",
        }
        for number, (side, runs) in enumerate(sides.items())
    ]
    y_axis = {"type": "category", "autorange": "reversed", "fixedrange": True, "showgrid": False}
    return {"data": boxes, "layout": {"xaxis": {"title": {"text": escape_label(label)}}, "yaxis": y_axis}}
