"""The series of an alert: charts of the most telling ones, and a table of all."""

from datetime import timedelta

import polars as pl

from benchlake.dash_app import kit
from benchlake.dash_app.figures.trend import Line, trend_figure
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.naming import full_name, joined, link_to_test, place_name
from benchlake.dash_app.pages.alerts.parts import TEST_COLUMN, limit_badge
from benchlake.dash_app.pages.columns import METRIC_COLUMN, value_column
from benchlake.dash_app.pages.trending.lab_notes import remarks
from benchlake.dash_app.pages.trending.point import point_drawer
from benchlake.dash_app.pages.trending.scope import Scope
from benchlake.dash_app.request import Request
from benchlake.etl.queries.trends.series import Lens, Row, Trend, trends
from benchlake.etl.snapshot.matching import result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.board import TriagedAlert
from benchlake.models.csit.limits import is_at_limit
from benchlake.models.metrics import describe
from benchlake.models.selection import Selection
from benchlake.models.units import format_value

CONTEXT = timedelta(days=30)
_CSV = ("testbed", "test_id", "metric", "unit", "before", "after", "change_percent", "confirmed", "at_limit")


def series_of(snapshot: Snapshot, changes: pl.DataFrame) -> pl.DataFrame:
    """Rows of `snapshot.series` with their change, the clearest first."""
    own = changes.select("point_index", "before", "after", "change_percent", "direction", "confirmed", "evidence")
    return (
        snapshot.series[changes["series_index"]]
        .hstack(own)
        .with_columns(at_limit=is_at_limit(pl.max_horizontal("before", "after")))
        .sort("confirmed", "evidence", descending=True, maintain_order=True)
    )


def telling_trends(snapshot: Snapshot, alert: TriagedAlert, series: pl.DataFrame, count: int) -> list[Trend]:
    """The clearest series round the alert's window. Testbeds and tests take turns, so the charts show its breadth."""
    distinct = series.unique("series_index", keep="first", maintain_order=True)
    turn = sum(pl.int_range(pl.len()).over(key) for key in ("testbed", "test"))
    chosen = distinct.sort(turn, maintain_order=True).head(count)
    start, end = snapshot.results["history_time"].gather([alert.good_result_index, alert.bad_result_index]).sort()
    found = trends(snapshot, Selection(since=start - CONTEXT, until=end + CONTEXT).on_history(), chosen)
    return [trend for trend in found if trend.points]


def window_chart(
    snapshot: Snapshot, request: Request, alert: TriagedAlert, trend: Trend, click_key: str | None
) -> Child:
    times = snapshot.results["history_time"]
    start, end = times.gather([alert.good_result_index, alert.bad_result_index]).sort()
    trending = times.filter(snapshot.results["trending"])
    span = max(trending[0], start - CONTEXT), min(trending[-1], end + CONTEXT)
    lines = [Line(trend, full_name(trend.series), kit.series_style(0))]
    figure = trend_figure(lines, span, compact=True, remarks=remarks(request, lines, span), window=(start, end))
    return kit.chart(figure, lines[0].name, height=150 if click_key else 116, click_key=click_key)


def series_charts(snapshot: Snapshot, request: Request, alert: TriagedAlert, series: pl.DataFrame) -> Child:
    drawn = telling_trends(snapshot, alert, series, 6)

    def card(trend: Trend) -> Child:
        row = trend.series
        place = joined(describe(row["metric"]).label, place_name(row))
        return kit.card(
            window_chart(snapshot, request, alert, trend, "point"),
            title=el("a", row["test"], href=link_to_test(row), title=row["test_id"]),
            note=el("span", place, title=place),
            aside=kit.change_badge(row["change_percent"], row["direction"]),
        )

    heading = kit.row(
        el("h2", "The clearest series"), el("span", "The change lies in the shaded window", cls="footnote")
    )
    charts = el("div", kit.grid(list(map(card, drawn))), cls="multiples")
    scope = Scope.of(snapshot, request, result_mask(snapshot, Selection()), series, Lens())
    return [el("div", heading, cls="section-title"), charts, point_drawer(scope, drawn)]


def _change(row: Row) -> Child:
    doubt = None if row["confirmed"] else kit.badge("Unconfirmed", "warn")
    return [doubt, " ", kit.change_badge(row["change_percent"], row["direction"])]


def series_table(request: Request, series: pl.DataFrame, choice: Column | None) -> Child:
    columns = [
        *([choice] if choice else []),
        TEST_COLUMN,
        Column("testbed", "Testbed"),
        METRIC_COLUMN,
        value_column("before", "Before"),
        Column(
            "after", "After", lambda row: [limit_badge(row["at_limit"]), " ", format_value(row["after"], row["unit"])]
        ),
        Column("change_percent", "Change", _change),
    ]
    rows = series.select(*_CSV, "direction", "stream", "test", "frame_size", "cores", "driver")
    return kit.table(request, rows, columns, name="series", title="All series", page_size=15)
