"""What /trending shows beside its charts: the changes in them, and one point's details."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from dash_app import kit
from dash_app.kit import Child, Column, el
from dash_app.naming import full_name, link_to_test, place_name
from dash_app.pages.alert_parts import alert_href, alert_link
from dash_app.request import Request
from etl.alerts.texts import headline
from etl.queries.trends import Trend
from etl.snapshot.tables import LIST_SEPARATOR, Snapshot
from models.job_names import logs_url, run_url
from models.metrics import describe
from models.units import format_value
from models.versions import commit_url


def changes_table(request: Request, drawn: Sequence[Trend]) -> Child:
    shown = ("point", "start_time", "direction", "change_percent", "trend", "job", "build", "dut_version")
    alerts = _alerts_by_point(request, [change for trend in drawn for change in trend.changes])
    rows = [
        {"test": full_name(trend.series)}
        | {key: trend.series[key] for key in ("stream", "testbed", "test_id", "metric", "unit")}
        | {key: change[key] for key in shown}
        | {"alert": alerts.get(change["point_index"])}
        for trend in drawn
        for change in trend.changes
    ]
    if not rows:
        return None
    columns = [
        Column("start_time", "First seen (UTC)", lambda row: _point_link(request, row)),
        Column("test", "Test", lambda row: el("a", row["test"], href=link_to_test(row)), wrap=True),
        Column("metric", "Metric", lambda row: describe(row["metric"]).label),
        Column("direction", "Direction", lambda row: row["direction"].capitalize()),
        Column("change_percent", "Change", lambda row: kit.change_badge(row["change_percent"], row["direction"])),
        Column("trend", "New trend", lambda row: format_value(row["trend"], row["unit"])),
        Column("dut_version", "Version"),
        Column("alert", "Alert", lambda row: alert_link(row["alert"])),
    ]
    start_time = pl.col("start_time").str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_zone="UTC")
    frame = pl.DataFrame(rows, infer_schema_length=None).with_columns(start_time)
    frame = frame.sort("start_time", descending=True, maintain_order=True)
    return kit.table(request, frame, columns, name="changes", title="Changes in these charts", page_size=10)


def _alerts_by_point(request: Request, points: Sequence[dict[str, Any]]) -> dict[int, str]:
    own = request.board.changes.filter(pl.col("point_index").is_in([point["point_index"] for point in points]))
    return dict(own.select("point_index", "alert").drop_nulls().rows())


def _point_link(request: Request, row: dict[str, Any]) -> Child:
    return el("a", f"{row['start_time']:%Y-%m-%d %H:%M}", href=request.link(point=row["point"]))


def point_drawer(snapshot: Snapshot, request: Request, drawn: Sequence[Trend]) -> Child:
    """Nothing, if the point is not in these charts."""
    if not (wanted := request.get("point")):
        return None
    for trend in drawn:
        for point in (*trend.points, *trend.failures):
            if point["point"] == wanted:
                result = snapshot.results.row(point["result_index"], named=True)
                body = [_outcome(trend.series, point), _its_alert(request, point), _run_facts(result)]
                return kit.drawer(request, "point", trend.series["test"], body)
    return None


def _outcome(series: dict[str, Any], point: dict[str, Any]) -> Child:
    if "value" not in point:
        return [kit.row(kit.badge("Failed", "bad")), el("p", point["message"], cls="mono message")]
    change = kit.change_badge(point["change_percent"], point["direction"]) if point["direction"] else None
    doubt = kit.badge("Unconfirmed", "warn") if point["direction"] and not point["confirmed"] else None
    trend = f"Trend {format_value(point['trend'], series['unit'])}" if point["trend"] is not None else None
    return el(
        "div",
        el("p", describe(series["metric"]).label, cls="muted"),
        kit.row(el("span", format_value(point["value"], series["unit"]), cls="point-value"), change, doubt),
        el("p", trend, cls="muted"),
    )


def _its_alert(request: Request, point: dict[str, Any]) -> Child:
    if not point.get("direction"):
        return None
    if not (alert_id := _alerts_by_point(request, [point]).get(point["point_index"])):
        return el("p", "This change is in no alert: its series is not watched, or chance may explain it.", cls="muted")
    alert = request.board.require(alert_id)
    return el(
        "div",
        el("p", headline(alert)),
        kit.button("Open the alert", alert_href(alert_id), primary=True),
        cls="point-alert",
    )


def _run_facts(result: dict[str, Any]) -> Child:
    job, build = result["job"], result["build"]
    logs = logs_url(job, build)
    return kit.facts(
        {
            "Test": el("a", result["test_id"], href=link_to_test(result)),
            "Setup": place_name(result),
            "Started": kit.time_text(result["start_time"]),
            "Version": result["dut_version"],
            "Commit": kit.external_link(result["commit"], commit_url(result["repository"], result["commit"])),
            "Job": job,
            "Build": kit.external_link(build, run_url(job, build)),
            "Logs": kit.external_link("Open the logs", logs) if logs else None,
            "Hosts": (result["hosts"] or "").replace(LIST_SEPARATOR, ", "),
        }
    )
