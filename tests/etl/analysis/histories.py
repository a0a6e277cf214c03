"""Simulated histories in the plain format, ingested into a lake."""

import random
from datetime import timedelta

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.ingest import pipeline
from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.discovery.sources import Source
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.storage import Access
from benchlake.etl.workers.executors import Executor
from benchlake.models.settings import Settings
from tests.plain_files import write
from tests.raw_files import DAY_ZERO

BUILDS = 24
STEP = 14


def ingest_history(folder, tests, slowdown, builds=BUILDS):
    """`tests` are results without a value. From the build STEP on, each takes `slowdown(test)` times as long."""

    def fields(test, build):
        return {"value": slowdown(test) if build >= STEP else 1}

    snapshot = history_of(folder, tests, fields, builds)
    return LakeStore(str(folder / "lake")), snapshot


def history_of(folder, tests, fields, builds=BUILDS):
    """The snapshot of daily builds. `fields(test, build)` completes a result; its value gets noise unless `exact`."""
    noise = random.Random(0)
    results = []
    for build in range(builds):
        shared = {"build": str(build), "time": (DAY_ZERO + timedelta(days=build)).isoformat(), "unit": "s"}
        for test in tests:
            result = shared | test | fields(test, build)
            if not result.pop("exact", False):
                result["value"] = result["duration"] = result["value"] * noise.gauss(1, 0.004)
            results.append(result)
    source = Source(write(folder / "history.json", *results, job="bench"), Access())
    lake = LakeStore(str(folder / "lake"))
    pipeline.ingest(lake, [source], Settings(), Executor(), IngestOptions())
    return load_snapshot(lake)
