"""The whole `benchlake ingest` command, analysis included."""

import gzip
import json
import os
import shutil
import sys
from collections.abc import Iterator
from datetime import timedelta
from itertools import count
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.bench import Bench, UnavailableError, expect
from benchmarks.labs import LAST_DAY, Lab
from benchmarks.minio import BUCKET, minio
from benchmarks.processes import Command, Variables, baseline, benchlake, peak_megabytes, python, run
from benchmarks.table import Row

SETTLED_JOBS = 30
BUILDS_PER_JOB = 100
MEMORY_MEGABYTES = 1000  # the target


def day_from_disk(bench: Bench) -> Iterator[Row]:
    """A day from disk, and the size of its lake."""
    lab = bench.lab("lab1")
    csit = bench.lab("lab1-csit")
    lake = bench.new_folder()
    _time_ingest(lab.raw, lake, lab.results)  # also brings the files into the page cache, for all alike
    samples = sum(pq.read_metadata(path).num_rows for path in (lake / "telemetry").rglob("*.parquet"))
    files = len(_files(lab.raw))
    ours, pandas, duckdb = bench.medians(
        lambda: _time_ingest(lab.raw, bench.new_folder(), lab.results),
        lambda: _time_baseline(baseline("pandas_etl", lab.raw, bench.new_folder()), samples),
        lambda: _time_baseline(baseline("duckdb_etl", lab.raw, bench.new_folder()), files),
    )
    work = f"A day from disk ({lab.results:,} results, {samples:,} telemetry samples)"
    yield Row(work, ours, "A pandas script, telemetry decoded", pandas, times=3)
    yield Row("The same", ours, "DuckDB `read_json` to Parquet, telemetry opaque", duckdb, times=1)
    theirs = _megabytes(csit.csit_lake)
    yield Row("Size of a day's lake, with the snapshot", _megabytes(lake), "CSIT's format", theirs, "MB", times=2)


def day_in_minio(bench: Bench) -> Iterator[Row]:
    """A day from MinIO to MinIO."""
    with minio(bench.new_folder()) as server:
        lab = bench.lab("lab1")
        files = _files(lab.raw)
        lakes = (f"s3://{BUCKET}/lake{number}" for number in count())
        source = server.upload("raw", ((path.relative_to(lab.raw).as_posix(), path.read_bytes()) for path in files))
        ours, download = bench.medians(
            lambda: _time_ingest(source, next(lakes), lab.results, server.variables),
            lambda: _time_baseline(baseline("boto3_read", "download", source), len(files), server.variables),
        )
    yield Row("A day from MinIO to MinIO", ours, "Only downloading it, with boto3 on 16 threads", download, times=1)


def added_day(bench: Bench) -> Iterator[Row]:
    """Add a day to a 130-day lake."""
    day = bench.lab("lab1")
    ours, alone = bench.medians(
        lambda: time_added_day(bench, "lab130"), lambda: _time_ingest(day.raw, bench.new_folder(), day.results)
    )
    work = f"Add a day to a lake of {bench.lab('lab130').results - day.results:,} results, analysis included"
    yield Row(work, ours, "That day into an empty lake", alone, under=5)


def lake_before_last_day(bench: Bench, name: str) -> Path:
    return bench.lake(name, "--until", str(LAST_DAY - timedelta(days=1)))


def time_added_day(bench: Bench, name: str) -> float:
    """Return the seconds in which a lab's last day is found in its whole source, loaded and analysed."""
    # A file's revision includes its inode, so in a plain copy every run would look changed. Links are safe, because
    # the lake replaces files and never writes into them.
    lake = shutil.copytree(lake_before_last_day(bench, name), bench.scratch / "copy", copy_function=os.link)
    seconds = _time_ingest(bench.lab(name).raw, lake, bench.lab("lab1").results)
    shutil.rmtree(lake)
    return seconds


def nothing_new(bench: Bench) -> Iterator[Row]:
    """Nothing new among settled builds in MinIO."""
    jobs = bench.amount(SETTLED_JOBS, small=1)
    builds = jobs * BUILDS_PER_JOB
    lake = f"s3://{BUCKET}/lake"
    with minio(bench.new_folder()) as server:
        source = server.upload("raw", _small_builds(bench.lab("lab1"), jobs))

        def ingest_days_ago(*days: str) -> list[str]:
            return run(python("-m", "benchmarks.past_ingests", source, lake, *days), server.variables).output.split()

        def a_day_later() -> float:
            ingest_days_ago("1")
            return _time_ingest(source, lake, 0, server.variables)

        expect("results loaded, then when settling", ingest_days_ago("14", "7"), [str(builds), "0"])
        later, again, listing = bench.medians(
            a_day_later,
            lambda: _time_ingest(source, lake, 0, server.variables),
            lambda: _time_baseline(baseline("boto3_read", "list", source), builds, server.variables),
        )
    work = f"Nothing new among {builds:,} settled builds in MinIO"
    theirs = "Listing all with boto3 (one key a build)"
    yield Row(f"{work}, at once after the last ingest", again, theirs, listing, under=2)
    yield Row("The same, a day after the last ingest", later, theirs, listing, under=2)


def memory(bench: Bench) -> Iterator[Row]:
    """Peak memory of all processes."""
    if sys.platform != "linux":
        raise UnavailableError("only Linux reports PSS")
    day = bench.lab("lab1")
    ours = peak_megabytes(benchlake("ingest", day.raw, "--lake", bench.new_folder()))
    pandas = peak_megabytes(baseline("pandas_etl", day.raw, bench.new_folder()))
    yield Row("Peak memory on a day (PSS, one run)", ours, "The pandas script", pandas, "MB", under=MEMORY_MEGABYTES)
    history = bench.lab("lab130")
    whole = peak_megabytes(benchlake("ingest", history.raw, "--lake", bench.new_folder()))
    work = f"The same on the long lab ({history.results:,} results)"
    yield Row(work, whole, "benchlake on a day", ours, "MB", under=MEMORY_MEGABYTES)


def _time_ingest(source: str | Path, lake: str | Path, results: int, variables: Variables | None = None) -> float:
    """Return the seconds of an ingest, which must load exactly that many results."""
    seconds, output = run(benchlake("ingest", source, "--lake", lake, "--json"), variables)
    expect("results ingested", json.loads(output)["results"], results)
    return seconds


def _time_baseline(command: Command, items: int, variables: Variables | None = None) -> float:
    """Return the seconds of a baseline. It must print `items`, to show that it did all of the work."""
    seconds, output = run(command, variables)
    expect("the baseline's count", int(output), items)
    return seconds


def _small_builds(lab: Lab, jobs: int) -> Iterator[tuple[str, bytes]]:
    """Yield keys and their content: a build a day for each job, with one result."""
    documents = (json.loads(gzip.decompress(path.read_bytes())) for path in sorted(lab.raw.rglob("*-mrr.info.json.gz")))
    result = next(document for document in documents if document["passed"]) | {"telemetry": []}
    for build in range(1, BUILDS_PER_JOB + 1):
        day = LAST_DAY - timedelta(days=BUILDS_PER_JOB - build)
        dated = result | {"start_time": f"{day}T00:30:00Z", "end_time": f"{day}T00:30:35Z"}
        data = gzip.compress(json.dumps(dated).encode())
        path = result["test_id"].replace(".", "/")
        for job in range(jobs):
            yield f"csit-vpp-perf-mrr-daily-master-2n-tb{job}/{build}/{path}.info.json.gz", data


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in _files(folder)) / 1e6


CASES = [day_from_disk, day_in_minio, added_day, nothing_new, memory]
