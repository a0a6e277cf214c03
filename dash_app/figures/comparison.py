"""All the changes of a comparison, and the runs behind one of them."""

from collections.abc import Mapping, Sequence
from math import asinh

import polars as pl

from benchlake.dash_app.kit import Figure, SeriesStyle, count_text, percent_text, plain, series_style
from benchlake.models.comparison import BETTER, TOO_FEW, UNCLEAR, WORSE
from benchlake.models.units import scale_for

VERDICT_STYLES = {
    WORSE: SeriesStyle("var(--bad)", "triangle-down", "▼"),
    BETTER: SeriesStyle("var(--good)", "triangle-up", "▲"),
    UNCLEAR: SeriesStyle("var(--faint)", "circle", "●"),
    TOO_FEW: SeriesStyle("var(--faint)", "circle-open", "○"),
}
PLACES = {WORSE: 90, BETTER: 90, UNCLEAR: 40, TOO_FEW: 40}
"""How many marks stand side by side."""
MOST_LINES = 24
_TICKS = (2, 5, 15, 50, 200, 1000, 10_000)


def changes_figure(rows: pl.DataFrame) -> Figure:
    """`rows` have row (an id), line, name, verdict and gain, a percentage that is positive for the better.

    Rows that would cover each other are one larger mark, which leads to the most extreme of them. The axis is
    logarithmic away from zero, so that one wild latency does not flatten the rest.
    """
    lines = rows.group_by("line").len().sort("len", "line", descending=[True, False])["line"].head(MOST_LINES)
    placed = rows.with_columns(
        x=(pl.col("gain") / 2).arcsinh(),
        line=pl.when(pl.col("line").is_in(lines.implode())).then("line").otherwise(pl.lit("the rest")),
    )
    reach = max(placed.select(pl.col("x").abs().max()).item() or 0, asinh(3))
    place = (pl.col("x") * pl.col("verdict").replace_strict(PLACES) / 2 / reach).round()
    marks = (
        placed.group_by("line", "verdict", place=place)
        .agg(pl.col("row", "name", "gain", "x").get(pl.col("x").abs().arg_max()), pl.len())
        .sort("line", "place")
    )
    ticks = [0, *(way * tick for tick in _TICKS for way in (-1, 1))]
    across = {
        "title": {"text": "← worse      Change      better →"},
        "tickvals": [asinh(tick / 2) for tick in ticks],
        "ticktext": [f"{abs(tick):,}%" for tick in ticks],
        "range": [-1.06 * reach, 1.06 * reach],
        "tickangle": 0,
        "zeroline": True,
        "zerolinecolor": "var(--border-strong)",
    }
    order = [plain(line) for line in sorted(marks["line"].unique(), reverse=True)]
    down = {"type": "category", "categoryarray": order, "fixedrange": True, "range": [-0.6, len(order) - 0.4]}
    traces = [_marks(marks.filter(verdict=verdict), verdict) for verdict in reversed(VERDICT_STYLES)]
    return {"data": traces, "layout": {"xaxis": across, "yaxis": down}}


def _marks(marks: pl.DataFrame, verdict: str) -> dict[str, object]:
    style = VERDICT_STYLES[verdict]
    details = [
        [row, plain(name), percent_text(gain)[1:], f"<br>and {count_text(count - 1, 'more row')}" if count > 1 else ""]
        for row, name, gain, count in marks.select("row", "name", "gain", "len").iter_rows()
    ]
    sizes = (7 + 1.3 * marks["len"].log(2)).clip(upper_bound=18).round(1).to_list()
    marker = {"color": style.colour, "symbol": style.symbol, "size": sizes, "line": {"width": int(verdict == TOO_FEW)}}
    return {
        "type": "scatter",
        "mode": "markers",
        "x": marks["x"].round(3).to_list(),
        "y": [plain(line) for line in marks["line"]],
        "customdata": details,
        "marker": marker | {"opacity": 0.8 if verdict in (BETTER, WORSE) else 0.35},
        "hovertemplate": f"<b>%{{customdata[2]}}, {verdict}</b><br>%{{customdata[1]}}%{{customdata[3]}}<extra></extra>",
    }


def distributions_figure(sides: Mapping[str, Sequence[tuple[float, str]]], unit: str) -> Figure:
    """A box for each side, with every run as a point. A run is its value and its name."""
    divisor, label = scale_for(max(abs(value) for runs in sides.values() for value, _ in runs), unit)
    boxes = [
        {
            "type": "box",
            "name": plain(side),
            "x": [value / divisor for value, _ in runs],
            "text": [plain(name) for _, name in runs],
            "boxpoints": "all",
            "boxmean": True,
            "pointpos": 0,
            "jitter": 0.6,
            "hoveron": "points",
            "line": {"width": 1.2},
            "marker": {"color": series_style(number).colour, "size": 7},
            "hovertemplate": f"<b>%{{x:.4~g}} {plain(label)}</b><br>%{{text}}<extra></extra>",
        }
        for number, (side, runs) in enumerate(sides.items())
    ]
    down = {"type": "category", "autorange": "reversed", "fixedrange": True, "showgrid": False}
    return {"data": boxes, "layout": {"xaxis": {"title": {"text": plain(label)}}, "yaxis": down}}
