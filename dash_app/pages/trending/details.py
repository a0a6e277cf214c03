"""What is known about the marks in trend charts: their changes, alerts and known issues."""

from collections.abc import Sequence

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.naming import full_name, link_to_build, link_to_test
from benchlake.dash_app.pages.alerts.parts import alert_link
from benchlake.dash_app.pages.columns import value_column
from benchlake.dash_app.pages.jobs.parts import version_column
from benchlake.dash_app.pages.trending.lens import range_and_lens
from benchlake.dash_app.request import Request
from benchlake.etl.queries.lab.failures import with_pattern
from benchlake.etl.queries.trends.series import Trend
from benchlake.etl.triage.known_issues import KNOWN_ISSUES, with_known_issue
from benchlake.models.metrics import describe
from benchlake.models.rows import Row

_SERIES_COLUMNS = ("stream", "testbed", "test_id", "metric")
_CHANGE_COLUMNS = (
    "point",
    "result_index",
    "start_time",
    "direction",
    "change_percent",
    "job",
    "build",
    "dut_version",
    "commit",
)


def changes_table(request: Request, drawn: Sequence[Trend]) -> Child:
    """A table of the confirmed changes in the charts, newest first, or None if there are none."""
    rows = _change_rows(request, drawn)
    if not rows:
        return None
    start_time = pl.col("start_time").str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_zone="UTC")
    frame = pl.DataFrame(rows, infer_schema_length=None).with_columns(start_time)
    frame = frame.sort("result_index", descending=True).drop("result_index")
    shared_keys = range_and_lens(request)
    columns = [
        Column("start_time", "First seen (UTC)", lambda row: _point_link(request, row)),
        Column("test", "Test", lambda row: el(html.A, row["test"], href=link_to_test(row, **shared_keys)), wrap=True),
        Column("metric", "Metric", lambda row: describe(row["metric"]).label),
        Column("direction", "Direction", lambda row: row["direction"].capitalize()),
        Column("change_percent", "Change", lambda row: kit.change_badge(row["change_percent"], row["direction"])),
        value_column("trend", "New trend"),
        version_column(request.snapshot, frame),
        Column("build", "Build", lambda row: el(html.A, row["build"], href=link_to_build(row))),
        Column("alert", "Alert", lambda row: alert_link(row["alert"]), optional=True),
    ]
    return kit.table(request, frame, columns, name="changes", title="Changes in these charts", page_size=10)


def _change_rows(request: Request, drawn: Sequence[Trend]) -> list[Row]:
    alerts = alerts_by_point(request, [change for trend in drawn for change in trend.changes])
    return [
        {"test": full_name(trend.series)}
        | {key: trend.series[key] for key in _SERIES_COLUMNS}
        | {key: change[key] for key in _CHANGE_COLUMNS}
        | {"trend": trend.absolute(change["trend"]), "unit": trend.series["measured_unit"]}
        | {"alert": alerts.get(change["point_index"])}
        for trend in drawn
        for change in trend.changes
    ]


def alerts_by_point(request: Request, points: Sequence[Row]) -> dict[int, str]:
    """The id of the alert that each point's change is in, by point_index. Points in no alert are left out."""
    changes = request.triaged.changes.filter(pl.col("point_index").is_in([point["point_index"] for point in points]))
    return dict(changes.select("point_index", "alert").drop_nulls().rows())


def with_known_issues(request: Request, failed: pl.DataFrame) -> pl.DataFrame:
    """Adds to failed rows of `snapshot.results` the known issue that explains each, if any does."""
    rows = with_pattern(request.snapshot, failed.cast({"message": pl.String}))
    return with_known_issue(rows, request.journals.read(KNOWN_ISSUES))


def _point_link(request: Request, row: Row) -> Child:
    is_open = request.get("point") == row["point"]
    href = request.link(point=row["point"])
    return el(html.A, f"{row['start_time']:%Y-%m-%d %H:%M}", href=href, aria_current=is_open or None)
