"""The chapters of trends and of alerts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import polars as pl
from dash import html

from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.kit.text import step_text
from benchlake.dash_app.pages.alerts import alert
from benchlake.dash_app.pages.alerts import parts as alert_parts
from benchlake.dash_app.pages.trending import page as trending
from benchlake.dash_app.report.notes import alerts_table, subject_alerts
from benchlake.dash_app.report.subject import AddressPairs, ReportSubject, Sheet
from benchlake.dash_app.report.trees import without_header
from benchlake.dash_app.request import Request
from benchlake.etl.queries.trends.series import trend_series
from benchlake.models.metrics import describe
from benchlake.models.rows import Row
from benchlake.models.selection import Selection


def trend_sheets(subject: ReportSubject) -> Iterator[Sheet]:
    """Yield a sheet of trend charts for each of `subject.parts`. A report of a release has none."""
    if subject.release:
        return
    for part in subject.parts():
        metrics = trend_series(subject.snapshot, Selection(part.pairs))["metric"].unique()
        found = {describe(metric).family for metric in metrics}
        if families := [family for family in trending.FAMILIES if family in found]:
            yield Sheet(
                part.title, partial(_draw_trends, families, subject.period), "/trending", part.pairs, part.testbed
            )


def alert_sheets(subject: ReportSubject) -> Iterator[Sheet]:
    """Yield a sheet for each alert, the newest first.

    A report of trends begins with a table of them all. A release has that in its notes.
    """
    found = subject_alerts(subject)
    if len(found) and not subject.release:
        yield Sheet("All alerts", partial(_draw_all_alerts, found), "/alerts")
    for row in found.sort("start_time", descending=True).to_dicts():
        title = f"{step_text(row['change_percent'])} {row['title']}"
        path = alert_parts.alert_href(row["id"])
        day = f"{row['start_time']:%Y-%m-%d}"
        yield Sheet(title, partial(_draw_alert, row), path, group=day, name=f"alert {row['id']}")


def _draw_trends(families: Sequence[str], period: AddressPairs, request: Request) -> Child:
    """The trending page's grid of charts, once for each family of metrics."""

    def charts(family: str) -> Child:
        own = replace(request, pairs=(*request.pairs, *period, ("layout", "grid"), ("family", family)))
        heading = el(html.H2, trending.FAMILIES[family], cls="report-heading") if len(families) > 1 else None
        return [heading, without_header(partial(trending.render, request.snapshot), own)]

    return list(map(charts, families))


def _draw_all_alerts(found: pl.DataFrame, request: Request) -> Child:
    return alerts_table(request, found, "The greatest impact first", "alerts")


def _draw_alert(row: Row, request: Request) -> Child:
    return without_header(partial(alert.render, request.snapshot), replace(request, parts={"id": row["id"]}))
