"""Turn raw results into a Parquet lake like the one that CSIT's nightly ETL writes.

It uses none of benchlake's readers or writers, so `import-csit` is not measured on benchlake's own output.
"""

import gzip
import json
import re
from collections import defaultdict
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchlake.etl.formats.csit_model import Json
from benchlake.etl.workers.executors import Executor

RUN_FILE = "tests/suite.info.json.gz"
RELEASE_JOB = re.compile(r"-report-(iterative|coverage)-(\d+)-")
STATS_COLUMNS = ("job", "build", "start_time", "duration", "version")
# The fields that CSIT's ETL leaves out. The type of test is in the path instead.
NEVER_STORED = {"end_time", "test_documentation", "test_type"}
NOT_IN_TRENDING = NEVER_STORED | {"tags"}
NOT_IN_RELEASES = NEVER_STORED | {"message", "telemetry"}


def write_csit_parquet(raw: Path, out: Path, executor: Executor) -> None:
    """Write one file for each dataset, type of test and day. A run belongs to the day after its end."""
    builds_by_day: dict[date, list[Path]] = defaultdict(list)
    for build in sorted(raw.glob("*/*")):
        ended = datetime.fromisoformat(_read(build / RUN_FILE)["end_time"])
        builds_by_day[ended.date() + timedelta(days=1)].append(build)
    list(executor.map(partial(_write_day, out), builds_by_day.items()))


def _write_day(out: Path, task: tuple[date, list[Path]]) -> None:
    day, builds = task
    rows_by_folder: dict[str, list[Json]] = defaultdict(list)
    for build in builds:
        run = _row_of(build, build / RUN_FILE)
        rows_by_folder["stats/stats_type=sra"].append({name: run[name] for name in STATS_COLUMNS})
        release = RELEASE_JOB.search(build.parent.name)
        dataset = f"{release[1]}_rls{release[2]}" if release else "trending"
        left_out = NOT_IN_RELEASES if release else NOT_IN_TRENDING
        for path in sorted(build.rglob("*.info.json.gz")):
            if not path.name.startswith("suite."):
                row = _row_of(build, path)
                stored = {name: value for name, value in row.items() if name not in left_out}
                rows_by_folder[f"{dataset}/test_type={row['test_type']}"].append(stored)
    for name, rows in rows_by_folder.items():
        folder = out / name / f"year={day.year}/month={day.month}/day={day.day}"
        folder.mkdir(parents=True, exist_ok=True)
        # From a list of rows, Arrow's struct has every key, where `from_pylist` would take the first row's alone.
        pq.write_table(pa.Table.from_struct_array(pa.array(rows)), folder / "results.snappy.parquet")


def _row_of(build: Path, path: Path) -> Json:
    """Return a file's fields as flat columns, with its job and build. CSIT stores times without a zone."""
    row = _flatten(_read(path))
    started = datetime.fromisoformat(row["start_time"]).replace(tzinfo=None)
    return row | {"job": build.parent.name, "build": build.name, "start_time": started}


def _flatten(document: Json) -> Json:
    """Return the nested values under their paths, joined with `_`."""
    flat = {}
    for key, value in document.items():
        if isinstance(value, dict):
            flat |= {f"{key}_{inner}": leaf for inner, leaf in _flatten(value).items()}
        else:
            flat[key] = value
    return flat


def _read(path: Path) -> Json:
    document: Json = json.loads(gzip.decompress(path.read_bytes()))
    return document
