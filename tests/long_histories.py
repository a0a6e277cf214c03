"""A simulated history of most of a year, in eras that are cut small enough for it to have many."""

import random
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import polars as pl

from benchlake.etl.analysis import carrying, eras
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.ingest import pipeline
from benchlake.etl.ingest.discovery.sources import Source
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot import pieces
from benchlake.etl.storage import Access
from benchlake.etl.workers.executors import Executor
from benchlake.models.settings import Settings
from tests.plain_files import write

ERA_DAYS = 35
DAY_ZERO = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(days=570 * ERA_DAYS)
"""An era starts on it."""
DAYS = 6 * ERA_DAYS
SUITES = ("parse", "render", "store")
SIZES = (1, 2, 4)


class Step(NamedTuple):
    """From this day on, the tests of a suite take so many times as long."""

    suite: str
    day: int
    factor: float


def use_short_eras(monkeypatch):
    monkeypatch.setattr(eras, "GRID", timedelta(days=ERA_DAYS))
    monkeypatch.setattr(eras, "FEWEST_RESULTS", 1)
    monkeypatch.setattr(carrying, "MOST_CARRIED", carrying.FEWEST_CARRIED)
    monkeypatch.setattr(pieces, "RESULTS_PER_SHARD", 100)


def time_of(day):
    return DAY_ZERO + timedelta(days=day, hours=1)


def results_of(day, steps=(), seed=0, suites=SUITES):
    """One day's results. They depend on nothing but the arguments."""
    noise = random.Random(f"{seed}/{day}")
    results = []
    for suite in suites:
        level = 1.0
        for step in steps:
            level *= step.factor if step.suite == suite and step.day <= day else 1
        results += [
            {"test": f"{suite}/size{size}", "value": level * size * noise.gauss(1, 0.005), "unit": "s"}
            | {"build": str(day), "time": time_of(day).isoformat(), "version": f"1.{day}"}
            for size in SIZES
        ]
    return results


def write_days(path, days, steps=(), seed=0, job="nightly", **options):
    return write(path, *(each for day in days for each in results_of(day, steps, seed, **options)), job=job)


def ingest(lake, *files, settings=None, executor=None):
    sources = [Source(str(file), Access()) for file in files]
    report = pipeline.ingest(LakeStore(str(lake)), sources, settings or Settings(), executor or Executor())
    assert report.status == "ok", report
    return report


def whole(lake):
    return load_snapshot(LakeStore(str(lake)))


def alert_days(snapshot):
    """Each confirmed alert's first bad day, direction and number of series."""
    rows = snapshot.alerts.filter("confirmed").select("start_time", "direction", "series").rows()
    return [((start - DAY_ZERO).days, direction, series) for start, direction, series in rows]


def findings_of(snapshot):
    """The measurements, levels, changes and alerts, without what depends on when they were stored."""
    # An id is that of the alert as it was first seen, so alerts are named by their order here.
    order = {name: str(number) for number, name in enumerate(snapshot.alerts.sort("start_time", "title")["id"])}
    alerts = snapshot.alerts.drop("found", "aliases").with_columns(pl.col("id", "undone_by", "undoes").replace(order))
    return {
        "results": snapshot.results.rows(),
        "series": snapshot.stored_series.rows(),
        "points": snapshot.points.to_table().rows(),
        "levels": snapshot.levels.rows(),
        "changes": snapshot.changes.with_columns(pl.col("alert").replace(order)).rows(),
        "alerts": alerts.sort("id").rows(),
    }
