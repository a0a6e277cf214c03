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
    noise = random.Random(0)
    results = [
        {**test, "build": str(build), "time": (DAY_ZERO + timedelta(days=build)).isoformat(), "unit": "s"}
        | {"value": seconds, "duration": seconds}
        for build in range(builds)
        for test in tests
        for seconds in [(slowdown(test) if build >= STEP else 1) * noise.gauss(1, 0.004)]
    ]
    source = Source(write(folder / "history.json", *results, job="bench"), Access())
    lake = LakeStore(str(folder / "lake"))
    pipeline.ingest(lake, [source], Settings(), Executor(), IngestOptions())
    return lake, load_snapshot(lake)
