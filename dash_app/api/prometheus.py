"""/metrics, in Prometheus's text format. It answers while the lake is down, which is when it matters."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import get_args

import flask
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from benchlake.dash_app.freshness import LastIngest
from benchlake.dash_app.request import Request
from benchlake.dash_app.views import Site
from benchlake.etl.ingest.history import IngestStatus
from benchlake.etl.queries.lab.jobs import jobs
from benchlake.etl.triage.retirements import RETIREMENTS
from benchlake.etl.triage.standing import FixState
from benchlake.models.errors import BenchlakeError
from benchlake.models.selection import Selection


class _Scrape(Collector):
    """Gauges that are read anew for each request."""

    def __init__(self, site: Site) -> None:
        self._site = site

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = datetime.now(UTC)
        try:
            gauges = list(_snapshot_gauges(self._site.request("/metrics", ()), now))
        except BenchlakeError:
            gauges = []
        yield from gauges
        is_up = bool(gauges) and not self._site.follower.error
        yield _gauge("lake_up", "Whether the last look at the lake succeeded.", is_up)
        if gauges and (ingest := self._site.ingests.last()):
            yield from _ingest_gauges(ingest, now)


def send_metrics(site: Site) -> flask.Response:
    return flask.Response(generate_latest(_Scrape(site)), content_type=CONTENT_TYPE_PLAIN_0_0_4)


def _snapshot_gauges(request: Request, now: datetime) -> Iterator[GaugeMetricFamily]:
    snapshot = request.snapshot
    if snapshot.created:
        age = (now - snapshot.created).total_seconds()
        yield _gauge("snapshot_age_seconds", "Since the snapshot being served was published.", age)
    alerts = request.triaged.alerts.filter("confirmed", status="open")
    counts = {direction: len(alerts.filter(direction=direction)) for direction in ("regression", "progression")}
    yield _labelled_gauge("open_alerts", "Confirmed alerts with the status open.", "direction", counts)
    fixes = {state: len(request.triaged.alerts.filter("confirmed", fix=state)) for state in get_args(FixState)}
    yield _labelled_gauge("fixes", "Regressions marked fixed, by what the runs since say.", "state", fixes)
    late = jobs(snapshot, Selection(), now, request.journals.read(RETIREMENTS)).filter("late")
    yield _gauge("late_jobs", "Jobs that are late by their own rhythm, and not retired.", len(late))


def _ingest_gauges(ingest: LastIngest, now: datetime) -> Iterator[GaugeMetricFamily]:
    yield _gauge("last_ingest_age_seconds", "Since the last ingest ended.", (now - ingest.end).total_seconds())
    statuses = {status: status == ingest.status for status in get_args(IngestStatus)}
    yield _labelled_gauge("last_ingest_status", "1 for the way that the last ingest ended.", "status", statuses)
    yield _gauge("ingest_overdue", "Whether an ingest is overdue by the rhythm of the others.", ingest.is_overdue(now))


def _gauge(name: str, meaning: str, value: float) -> GaugeMetricFamily:
    """A gauge with one sample, rounded to a whole number."""
    return GaugeMetricFamily(f"benchlake_{name}", meaning, round(value))


def _labelled_gauge(name: str, meaning: str, label: str, counts: Mapping[str, int]) -> GaugeMetricFamily:
    """A gauge with a sample for each value of one label."""
    gauge = GaugeMetricFamily(f"benchlake_{name}", meaning, labels=[label])
    for label_value, count in counts.items():
        gauge.add_metric([label_value], count)
    return gauge
