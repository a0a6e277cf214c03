"""The whole `benchlake import-csit` command, analysis included."""

import json
import time
from collections.abc import Iterator

import pandas as pd

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchmarks.bench import Bench, expect
from benchmarks.minio import minio
from benchmarks.processes import benchlake, peak_megabytes, run
from benchmarks.table import Row

# The targets.
HISTORY_SECONDS = 120
HISTORY_MEGABYTES = 1500
FILES_PER_UPLOAD = 8  # only so many are in memory at a time


def history(bench: Bench) -> Iterator[Row]:
    """Import the 130-day lab from CSIT's lake in MinIO.

    It takes minutes, so one run gives both its time and its memory.
    """
    lake = bench.new_folder()
    with minio(bench.new_folder()) as server:
        lab = bench.lab("lab130-csit")
        folder = lab.csit_lake
        files = sorted(folder.rglob("*.parquet"))
        for first in range(0, len(files), FILES_PER_UPLOAD):
            some = files[first : first + FILES_PER_UPLOAD]
            source = server.upload("csit", ((path.relative_to(folder).as_posix(), path.read_bytes()) for path in some))
        command = benchlake("import-csit", source, "--lake", lake, "--json")
        started = time.perf_counter()
        peak = peak_megabytes(command, server.variables)
        ours = time.perf_counter() - started
        again, output = run(command, server.variables)
    expect("results imported", len(load_snapshot(LakeStore(str(lake))).results), lab.results)
    expect("results imported again", json.loads(output)["results"], 0)
    started = time.perf_counter()
    loaded = sum(pd.read_parquet(path).memory_usage(deep=True).sum() for path in files) / 1e6
    reading = "Only reading it from disk with pandas, telemetry opaque", time.perf_counter() - started
    yield Row(f"Import CSIT's lake from MinIO ({lab.results:,} results)", ours, *reading, under=HISTORY_SECONDS)
    yield Row("The same again, with nothing new", again, "The first import", ours)
    yield Row("Peak memory of the import (PSS)", peak, "Its tables in pandas", loaded, "MB", under=HISTORY_MEGABYTES)


CASES = [history]
