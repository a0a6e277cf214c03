"""The series of an alert: charts of the clearest ones, and a table of all."""

import math
from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.history_axis import Span
from benchlake.dash_app.figures.trend import TrendLine, trend_figure
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.naming import full_name, joined, link_to_test, place_name
from benchlake.dash_app.pages.alerts.parts import TEST_COLUMN, limit_badge
from benchlake.dash_app.pages.columns import METRIC_COLUMN, value_column
from benchlake.dash_app.pages.trending.axes import HistoryAxes
from benchlake.dash_app.pages.trending.lab_notes import remarks
from benchlake.dash_app.pages.trending.lens import lens_keys
from benchlake.dash_app.pages.trending.point import point_drawer
from benchlake.dash_app.pages.trending.scope import ChartScope
from benchlake.dash_app.request import Request
from benchlake.etl.queries.trends.series import DisplayOptions, Trend, trends
from benchlake.etl.snapshot.alerts import Alert
from benchlake.etl.snapshot.matching import result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.edits import VersionRange
from benchlake.models.alerts.moved_metrics import moved_like
from benchlake.models.csit.limits import is_at_limit
from benchlake.models.dimension import NameLength
from benchlake.models.dimensions import named_in, stored_columns
from benchlake.models.metrics import describe
from benchlake.models.rows import Row
from benchlake.models.selection import Selection
from benchlake.models.units import format_value

CHART_MARGIN = timedelta(days=30)
"""Charts show this much history on each side of the alert's window, so that both levels can be seen."""
FEWEST_RUNS = 12
"""Or more, until each series has this many runs on each side of its change. A quiet project has few in a month."""
RUNS_MARGIN = 40
"""Along builds or commits, at most this many samples on each side, or the window would be too narrow to see."""
MAX_CHARTS = 6
"""Enough to show how widespread the change is. The table has every series."""
_CSV_COLUMNS = (
    *("testbed", "test_id", "metric", "unit", "before", "after", "change_percent", "confirmed", "at_limit"),
    *("direction", "stream", "test", *stored_columns(named_in(NameLength.USUAL))),
)


def series_of(snapshot: Snapshot, changes: pl.DataFrame) -> pl.DataFrame:
    """Rows of `snapshot.series` with their change, the clearest first."""
    change = changes.select("point_index", "before", "after", "change_percent", "direction", "confirmed", "evidence")
    return (
        snapshot.series[changes["series_index"]]
        .hstack(change)
        .with_columns(at_limit=is_at_limit(pl.max_horizontal("before", "after")))
        .sort("confirmed", "evidence", descending=True, maintain_order=True)
    )


def clearest_trends(snapshot: Snapshot, alert: Alert, series: pl.DataFrame, count: int) -> list[Trend]:
    """The trends of up to `count` of the clearest series, around the alert's window.

    A series whose testbed or test has already appeared goes further back, so the charts show the alert's breadth.
    """
    # The first chart stands beside the alert's size, so it must move the same way.
    ranked = series.sort("confirmed", moved_like(alert.change_percent), descending=True, maintain_order=True)
    distinct = ranked.unique("series_index", keep="first", maintain_order=True)
    earlier_appearances = sum(pl.int_range(pl.len()).over(key) for key in ("testbed", "test"))
    chosen = distinct.sort(earlier_appearances, maintain_order=True).head(count)
    start, end = _window(snapshot, alert)
    firsts, ends = snapshot.points.bounds(chosen["series_index"].to_numpy())
    changed = chosen["point_index"].to_numpy()
    beside = np.append(np.maximum(firsts, changed - FEWEST_RUNS), np.minimum(ends, changed + FEWEST_RUNS) - 1)
    times = snapshot.results["history_time"].gather(snapshot.points.results_at(beside))
    until = max([end + CHART_MARGIN, *times]) + timedelta.resolution  # a selection ends just before its `until`
    shown = Selection(since=min([start - CHART_MARGIN, *times]), until=until)
    found = trends(snapshot, shown.on_history(), chosen)
    return [trend for trend in found if trend.points]


def window_chart(snapshot: Snapshot, request: Request, alert: Alert, trend: Trend, click_key: str | None) -> Child:
    """A small chart of one trend with the alert's window shaded, on the axis that suits that trend alone."""
    return _window_chart(request, alert, trend, _axes(snapshot, request, alert, [trend]), click_key)


def _window(snapshot: Snapshot, alert: Alert) -> Span:
    start, end = snapshot.results["history_time"].gather([alert.good_result_index, alert.bad_result_index]).sort()
    return start, end


def _axes(snapshot: Snapshot, request: Request, alert: Alert, drawn: Sequence[Trend]) -> HistoryAxes:
    """The axes for charts of these trends around the alert's window."""
    start, end = _window(snapshot, alert)
    times = snapshot.results["history_time"].filter(snapshot.results["trending"])
    outermost = [trend.points[place]["result_index"] for trend in drawn for place in (0, -1)]
    reached = snapshot.results["history_time"].gather(outermost)
    span = (min([max(times[0], start - CHART_MARGIN), *reached]), max([min(times[-1], end + CHART_MARGIN), *reached]))
    near = [_near_window(trend, alert) for trend in drawn]
    return HistoryAxes(request, [mark["result_index"] for own in near for mark in (*own.points, *own.failures)], span)


def _near_window(trend: Trend, alert: Alert) -> Trend:
    """The trend up to RUNS_MARGIN samples before the alert's window and after it."""
    start, end = sorted((alert.good_result_index, alert.bad_result_index))
    earlier = [point["result_index"] for point in trend.points if point["result_index"] < start]
    later = [point["result_index"] for point in trend.points if point["result_index"] > end]
    first = earlier[-RUNS_MARGIN] if len(earlier) > RUNS_MARGIN else 0
    last = later[RUNS_MARGIN - 1] if len(later) > RUNS_MARGIN else math.inf

    def near(marks: list[Row]) -> list[Row]:
        return [mark for mark in marks if first <= mark["result_index"] <= last]

    return Trend(trend.series, near(trend.points), near(trend.failures))


def _window_chart(request: Request, alert: Alert, trend: Trend, axes: HistoryAxes, click_key: str | None) -> Child:
    """With `click_key`, the chart is taller and its points can be clicked."""
    shown = trend if axes.is_time else _near_window(trend, alert)
    line = TrendLine(shown, full_name(trend.series), kit.series_style(0))
    window = _window(request.snapshot, alert)
    figure = trend_figure([line], axes.axis_of([shown]), compact=True, remarks=remarks(request, [shown]), window=window)
    return kit.chart(figure, line.name, height=150 if click_key else 116, click_key=click_key)


def series_charts(snapshot: Snapshot, request: Request, ranges: Sequence[VersionRange]) -> Child:
    """A grid of charts of the clearest series in each of an alert's ranges, and the drawer of a clicked point."""
    cards: list[Child] = []
    drawn: list[Trend] = []

    def card(alert: Alert, trend: Trend, axes: HistoryAxes) -> Child:
        row = trend.series
        place = joined(describe(row["metric"]).label, place_name(row))
        return kit.card(
            _window_chart(request, alert, trend, axes, "point"),
            title=el(
                html.A,
                row["test"],
                href=link_to_test(row, metric=row["metric"], **lens_keys(request)),
                title=row["test_id"],
            ),
            note=el(html.Span, place, title=place),
            aside=kit.change_badge(row["change_percent"], row["direction"]),
        )

    for alert, changes in ranges[-MAX_CHARTS:]:
        own = clearest_trends(snapshot, alert, series_of(snapshot, changes), max(1, MAX_CHARTS // len(ranges)))
        axes = _axes(snapshot, request, alert, own)
        cards += [card(alert, trend, axes) for trend in own]
        drawn += own
    heading = kit.row(
        el(html.H2, "The clearest series"),
        el(html.Span, "The change lies in the shaded window", cls="footnote"),
        el(html.Span, cls="spacer"),
        axes.switch(),
    )
    charts = el(html.Div, kit.grid(cards), cls="multiples")
    scope = ChartScope(snapshot, request, result_mask(snapshot, Selection()), axes, DisplayOptions())
    return [el(html.Div, heading, cls="section-title"), charts, point_drawer(scope, drawn)]


def _change_cell(row: Row) -> Child:
    unconfirmed = None if row["confirmed"] else kit.badge("Unconfirmed", "warn")
    return [unconfirmed, " ", kit.change_badge(row["change_percent"], row["direction"])]


def _left_cell(row: Row) -> Child:
    if row["has_stopped"] is None:  # It is unconfirmed, or it got better.
        return None
    if row["has_stopped"]:
        return kit.badge("Not measured")
    return (
        kit.badge("Back", "good") if row["left_percent"] == 0 else kit.change_badge(row["left_percent"], "regression")
    )


def series_table(request: Request, series: pl.DataFrame, checkbox_column: Column | None) -> Child:
    """The table of all rows of `series_of`, after a column of checkboxes if one is given.

    With the columns of `Recoveries.by_change`, it also says what is left of each change.
    """
    has_left = "left_percent" in series.columns
    columns = [
        *([checkbox_column] if checkbox_column else []),
        TEST_COLUMN,
        Column("testbed", "Testbed"),
        METRIC_COLUMN,
        value_column("before", "Before"),
        Column(
            "after", "After", lambda row: [limit_badge(row["at_limit"]), " ", format_value(row["after"], row["unit"])]
        ),
        Column("change_percent", "Change", _change_cell),
        *([Column("left_percent", "Left", _left_cell)] if has_left else []),
    ]
    rows = series.select(*_CSV_COLUMNS, *(("left_percent", "has_stopped") if has_left else ()))
    return kit.table(request, rows, columns, name="series", title="All series", page_size=15)
