"""/metrics, in Prometheus's text format. It answers while the lake is down, which is when it matters."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import get_args

import flask

from benchlake.dash_app.request import Request
from benchlake.dash_app.views import Site
from benchlake.etl.ingest.history import Status
from benchlake.etl.queries.lab.jobs import jobs
from benchlake.etl.triage.retirements import RETIREMENTS
from benchlake.models.errors import BenchlakeError
from benchlake.models.selection import Selection


def send_metrics(site: Site) -> flask.Response:
    now = datetime.now(UTC)
    try:
        gauges = list(_of_snapshot(site.request("/metrics", ()), now))
        is_up = not site.follower.error
    except BenchlakeError:
        gauges = []
        is_up = False
    gauges.append(_gauge("lake_up", "Whether the last look at the lake succeeded.", is_up))
    if gauges[1:] and (ingest := site.ingests.last()):
        statuses = {f'{{status="{status}"}}': status == ingest.status for status in get_args(Status)}
        gauges += [
            _gauge("last_ingest_age_seconds", "Since the last ingest ended.", (now - ingest.end).total_seconds()),
            _gauge("last_ingest_status", "1 for the way that the last ingest ended.", statuses),
            _gauge(
                "ingest_overdue", "Whether an ingest is overdue by the rhythm of the others.", ingest.is_overdue(now)
            ),
        ]
    return flask.Response("".join(gauges), content_type="text/plain; version=0.0.4; charset=utf-8")


def _of_snapshot(request: Request, now: datetime) -> Iterator[str]:
    snapshot = request.snapshot
    if snapshot.created:
        age = (now - snapshot.created).total_seconds()
        yield _gauge("snapshot_age_seconds", "Since the snapshot being served was published.", age)
    alerts = request.board.alerts.filter("confirmed", status="open")
    counts = {f'{{direction="{way}"}}': len(alerts.filter(direction=way)) for way in ("regression", "progression")}
    yield _gauge("open_alerts", "Confirmed alerts with the status open.", counts)
    late = jobs(snapshot, Selection(), now, request.journals.read(RETIREMENTS)).filter("late")
    yield _gauge("late_jobs", "Jobs that are late by their own rhythm, and not retired.", len(late))


def _gauge(name: str, meaning: str, values: float | Mapping[str, float]) -> str:
    labelled = values if isinstance(values, Mapping) else {"": values}
    samples = "".join(f"benchlake_{name}{labels} {value:.0f}\n" for labels, value in labelled.items())
    return f"# HELP benchlake_{name} {meaning}\n# TYPE benchlake_{name} gauge\n{samples}"
