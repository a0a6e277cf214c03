"""Scaling charts: the newest values against a numeric parameter, with a line for each combination of the others."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.scaling import ScalingLine, parameter_figure
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.naming import ShortNames, joined, link_to_test, short_names
from benchlake.dash_app.pages.trending.lens import range_and_lens
from benchlake.dash_app.request import Request
from benchlake.etl.queries.trends.scaling import same_family, scaling_axes, scaling_lines
from benchlake.etl.snapshot.parameter_index import Parameter, parameter_index
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models import parameters
from benchlake.models.arrays import Mask
from benchlake.models.errors import UsageError
from benchlake.models.metrics import describe
from benchlake.models.parameterised import value_order
from benchlake.models.rows import Row

AXIS_KEY = "x"
"""The key of the address that names the parameter on the x axis."""
MOST_AXES = 8
"""So many fit in the switch at 1280 px. The address can name any other."""
LINES_PER_CHART = 8
"""One for each colour. More lines go on to another chart."""
CHARTS_PER_PAGE = 6
CHART_HEIGHT = 280
_CSV_COLUMNS = (
    "stream",
    "testbed",
    "test_id",
    "parameters",
    "x",
    "metric",
    "value",
    "unit",
    "job",
    "build",
    "start_time",
)


class _ChartLines(NamedTuple):
    points: list[list[Row]]
    """Of each line."""
    names: ShortNames


def scaling_view(snapshot: Snapshot, request: Request, mask: Mask, series: pl.DataFrame, *controls: Child) -> Child:
    """A page of charts, below these controls and the switch of the x axis. The series must have `scaling_axes`."""
    axes = scaling_axes(snapshot, series)
    axis = _chosen_axis(snapshot, request, axes)
    rows = scaling_lines(snapshot, mask, series, axis)
    return _charts(request, rows, axis, [controls, _axis_switch(request, axes, axis)])


def scaling_points(snapshot: Snapshot, request: Request, mask: Mask, series: pl.DataFrame) -> pl.DataFrame:
    """The points on all pages of `scaling_view`, for a download."""
    axis = _chosen_axis(snapshot, request, scaling_axes(snapshot, series))
    return scaling_lines(snapshot, mask, series, axis).select(_CSV_COLUMNS)


def family_scaling(snapshot: Snapshot, request: Request, mask: Mask, own: pl.DataFrame) -> Child:
    """Scaling charts for a test's page: its series, `own`, among those that differ only in their parameters.

    None if they make no line.
    """
    test = own.row(0, named=True)
    if not parameters.decode(test["parameters"]):
        return None
    family = snapshot.series.join(
        same_family(snapshot, test["test_index"]), "test_index", "semi", maintain_order="left"
    )
    same = ("stream", "testbed", "metric", "unit")
    series = family.join(own.select(same), same, "semi", nulls_equal=True, maintain_order="left")
    if not (axes := scaling_axes(snapshot, series)):
        return None
    axis = _chosen_axis(snapshot, request, axes)
    rows = scaling_lines(snapshot, mask, series, axis)
    if rows.is_empty() and len(axes) == 1:
        return None
    switch = [el(html.B, "Scaling"), _axis_switch(request, axes, axis)]
    is_own_line = pl.col("series_index").is_in(own["series_index"].implode()).any().over("line")
    # The lines through this test come first.
    return _charts(request, rows.sort(~is_own_line, maintain_order=True), axis, switch)


def _chosen_axis(snapshot: Snapshot, request: Request, axes: Sequence[Parameter]) -> Parameter:
    """The parameter that the address names, or else the first of `axes`.

    Naming one that a filter has left with a single value is no mistake; naming one that the lake lacks is.
    """
    name = request.get(AXIS_KEY).lower().removeprefix(parameters.PREFIX)
    if name and parameters.PREFIX + name not in parameter_index(snapshot):
        names = ", ".join(axis.name for axis in axes[:MOST_AXES])
        raise UsageError(f"{AXIS_KEY}={request.get(AXIS_KEY)} is not a parameter; use one of: {names}")
    return next((axis for axis in axes if axis.name.lower() == name), axes[0])


def _axis_switch(request: Request, axes: Sequence[Parameter], chosen: Parameter) -> Child:
    names = dict.fromkeys([*(axis.name for axis in axes[:MOST_AXES]), chosen.name])
    links = [
        el(html.A, name, href=request.link(**{AXIS_KEY: name, "page": None}), aria_current=name == chosen.name or None)
        for name in names
    ]
    return [el(html.Span, "against", cls="muted"), kit.segments(links, "x axis")]


def _charts(request: Request, rows: pl.DataFrame, axis: Parameter, switch: Child) -> Child:
    """A chart for each test and metric, those of watched metrics first."""
    if rows.is_empty():
        advice = f"No two of these tests differ only in {axis.name}. Choose another parameter, or remove a filter."
        return [kit.row(switch), kit.empty_state("No line to draw", advice)]
    subject = ("base_name", "metric", "unit")
    nth_line = pl.col("line").rle_id().over(subject)
    rows = rows.with_row_index("row").with_columns(part=nth_line // LINES_PER_CHART)
    # A chart is known by its first row, so that charts keep the order of the rows.
    rows = rows.with_columns(chart=pl.col("row").min().over(*subject, "part"))
    charts = rows.group_by("chart").agg(pl.col("watched").any()).sort("watched", "chart", descending=[True, False])
    offset, pager = kit.paging(request, len(charts), CHARTS_PER_PAGE)
    shown = [_chart_lines(rows.filter(chart=chart), axis) for chart in charts["chart"].slice(offset, CHARTS_PER_PAGE)]
    # A name has one colour on the whole page, if there are colours enough.
    page_names = list(dict.fromkeys(name for lines in shown for name in lines.names.own))
    cards = [
        _card(request, lines, axis, page_names if len(page_names) <= LINES_PER_CHART else lines.names.own)
        for lines in shown
    ]
    tools = kit.row(
        switch,
        el(html.Span, "Each point is a test's newest value in the time range", cls="marks"),
        el(html.Span, cls="spacer"),
        pager,
        kit.download_button(request, "scaling.csv", lambda: rows.select(_CSV_COLUMNS), "Points"),
    )
    return [tools, el(html.Div, kit.grid(cards, column=480, stretch=True), cls="gallery")]


def _chart_lines(rows: pl.DataFrame, axis: Parameter) -> _ChartLines:
    points_of_lines = sorted((line.to_dicts() for line in rows.partition_by("line")), key=_line_order)
    # The title has the tests' name, and the axis has its parameter.
    return _ChartLines(points_of_lines, short_names([_without_axis(points[0], axis) for points in points_of_lines]))


def _card(request: Request, chart: _ChartLines, axis: Parameter, colour_order: list[str]) -> Child:
    names = chart.names
    lines = [
        ScalingLine(name or points[0]["base_name"], kit.series_style(colour_order.index(name)), points)
        for name, points in zip(names.own, chart.points, strict=True)
    ]
    first = lines[0].points[0]
    legend = kit.legend((line.style, line.name, _link_to_other_test(request, line.points[0])) for line in lines)
    href = _link_to_other_test(request, first)
    label = joined(first["base_name"], describe(first["metric"]).label)
    return kit.card(
        kit.chart(parameter_figure(lines, axis.name), f"{label} against {axis.name}", height=CHART_HEIGHT),
        legend if len(lines) > 1 else None,
        title=el(html.A if href else html.Span, first["base_name"], href=href, title=first["base_name"]),
        note=names.shared,
        aside=el(html.Span, f"{first['better'].capitalize()} is better", cls="marks"),
    )


def _link_to_other_test(request: Request, point: Row) -> str | None:
    """The address of the point's test, or None on that test's own page."""
    is_here = request.path == "/test" and request.get("test_id") == point["test_id"]
    return None if is_here else link_to_test(point, **range_and_lens(request))


def _line_order(points: list[Row]) -> list[tuple[bool, float, str]]:
    """A key that sorts lines by the values of their parameters."""
    return [value_order(value) for value in parameters.decode(points[0]["parameters"]).values()]


def _without_axis(row: Row, axis: Parameter) -> Row:
    """The row without its test's name and the parameter on the x axis, to name its line by what is left."""
    own = parameters.decode(row["parameters"])
    others = {name: value for name, value in own.items() if name.lower() != axis.name.lower()}
    return row | {"test": None, "parameters": parameters.encode(others)}
