"""One export: beside CSIT's own files, one file a partition with the rows that they lack."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import partial
from typing import NamedTuple

import polars as pl

from benchlake.etl.ingest.csit_lake.columns import schema_of
from benchlake.etl.ingest.csit_lake.flattening import as_table, result_rows, stats_row
from benchlake.etl.ingest.csit_lake.layout import STATS, CsitFile, Partition, dataset_of, list_files
from benchlake.etl.ingest.csit_lake.reading import tests_of_runs
from benchlake.etl.ingest.csit_lake.writing import write_table
from benchlake.etl.ingest.pipeline import ProgressCallback, ignore_progress
from benchlake.etl.ingest.reported_rejections import fingerprint
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.prunings import read_pruned
from benchlake.etl.storage import Storage
from benchlake.etl.workers.executors import Executor
from benchlake.models.csit.jobs import parse_job
from benchlake.models.errors import StorageError, UnreadableFileError, UsageError

PartitionContent = dict[RunId, list[str]]
"""The ids of the results in a partition. For statistics, the run's span stands in their place."""
# The partition that CSIT keeps each type of test in.
_TEST_TYPES = {name: name for name in ("mrr", "ndrpdr", "soak", "reconf", "hoststack", "device")}
_TEST_TYPES |= {"gso": "mrr", "vsap": "hoststack"}
_OWN_FILE_PREFIX = "benchlake-"
_DAY = timedelta(days=1)


@dataclass
class ExportReport:
    """What one export did."""

    files: int = 0
    """Written in this call."""
    results: int = 0
    """In those files."""
    unchanged: int = 0
    removed: int = 0
    """Files of an earlier export that have no rows any more."""
    left_out: int = 0
    """Results that have no place in CSIT's layout."""
    waiting: int = 0
    """Runs that CSIT's own ETL has yet to load."""
    pruned: int = 0
    """Runs in the written files whose raw telemetry `prune` has dropped."""


def export_csit(
    lake: LakeStore,
    target: Storage,
    executor: Executor,
    progress: ProgressCallback = ignore_progress,
    today: date | None = None,
) -> ExportReport:
    """Write the rows that CSIT's lake at `target` lacks. Only files named after this lake are replaced or removed."""
    lake.require()
    if f"{target.url}/".startswith(f"{lake.url}/"):
        raise UsageError(f"{target.url} lies in the lake; export to another folder")
    files = list_files(target)
    if any(file.key != file.entry.key and file.key.endswith(f"/{file.entry.key}") for file in files):
        raise UsageError(f"{target.url} lies in one of CSIT's datasets; name the folder that holds them")
    stem = f"{_OWN_FILE_PREFIX}{fingerprint(lake.url)}"
    name = f"{stem}.snappy.parquet"
    # The others belong to a lake in some folder below the target.
    at_top = [file for file in files if file.key == file.entry.key]
    own_keys = {file.key for file in at_top if file.key.endswith(f"/{name}")}
    existing_tests = _tests_in(target, [file for file in at_top if file.key not in own_keys])
    etl_from = _left_to_etl_from(files, today or datetime.now(UTC).date())
    outcome = ExportReport()
    partitions = _plan(lake, existing_tests, etl_from, executor, outcome)
    plan = {f"{partition.folder}/{name}": (partition, content) for partition, content in partitions.items()}
    for key in sorted(own_keys - plan.keys()):
        target.delete(key)
        outcome.removed += 1
    # CSIT's dashboard picks files by their age, so one that has not changed is not written again.
    digests_key = f"_{stem}.json"
    digests = {key: fingerprint(content) for key, (_, content) in plan.items()}
    earlier = _read_digests(target, digests_key)
    written = {key: digest for key, digest in digests.items() if key in own_keys and earlier.get(key) == digest}
    due = [key for key in plan if key not in written]
    outcome.unchanged = len(written)
    with_results = (content for partition, content in map(plan.__getitem__, due) if partition.dataset != STATS)
    outcome.pruned = len(read_pruned(lake).runs.keys() & {run for content in with_results for run in content})
    _write_digests(target, digests_key, written)  # first, in case this export is killed between a file and its digest
    try:
        counts = executor.map(partial(_write_partition, lake, target), ((key, *plan[key]) for key in due))
        for key, results in zip(due, counts, strict=True):
            written[key] = digests[key]
            outcome.files += 1
            outcome.results += results
            progress("Exporting", outcome.files, len(due))
    finally:
        _write_digests(target, digests_key, written)
    return outcome


def _read_digests(target: Storage, key: str) -> dict[str, str]:
    """The digest of each file's content at the last export. There are none if their file is missing or damaged."""
    stored = target.read_optional(key)
    try:
        return dict(json.loads(stored.data)) if stored else {}
    except (ValueError, TypeError):
        return {}


def _write_digests(target: Storage, key: str, digests: Mapping[str, str]) -> None:
    target.update(key, lambda old: json.dumps(digests, sort_keys=True).encode() if old or digests else None)


def _tests_in(target: Storage, files: list[CsitFile]) -> dict[RunId, set[int]]:
    """The hashes of each run's test ids, which take a fifth of the memory of the ids."""
    found = defaultdict(set)
    for file in files:
        try:
            for run, test_id in tests_of_runs(target, file):
                found[run].add(hash(test_id))
        except UnreadableFileError as error:
            raise StorageError(f"cannot tell which rows {target.url_of(file.key)} has: {error}") from error
    return found


def _left_to_etl_from(files: list[CsitFile], today: date) -> date:
    """The first day whose runs CSIT's ETL may still load, and so store a second time. `date.max` if the ETL is off.

    It runs every night, on the files that were uploaded the day before. An upload may follow its run's end by hours.
    """
    days = [day for file in files if (day := file.day) and day <= today and f"/{_OWN_FILE_PREFIX}" not in file.key]
    return max(days) - _DAY if days and max(days) >= today - _DAY else date.max


def _plan(
    lake: LakeStore, existing_tests: Mapping[RunId, set[int]], etl_from: date, executor: Executor, outcome: ExportReport
) -> dict[Partition, PartitionContent]:
    """The rows that each partition lacks. Results that are left out and runs that wait are counted in `outcome`."""
    plan: dict[Partition, PartitionContent] = defaultdict(lambda: defaultdict(list))
    runs = sorted(lake.revisions())
    for run, survey in zip(runs, executor.map(partial(_rows_of_run, lake), runs), strict=True):
        outcome.left_out += survey.left_out
        lacking = [row for row in survey.rows if hash(row[1]) not in existing_tests.get(run, ())]
        if lacking and survey.last_day >= etl_from:
            outcome.waiting += 1
            continue
        for partition, _, identifier in lacking:
            plan[partition][run].append(identifier)
    return {partition: dict(plan[partition]) for partition in sorted(plan)}


class _RunRows(NamedTuple):
    rows: list[tuple[Partition, str | None, str]]
    """Where each of a run's rows belongs, with its test and its id."""
    left_out: int = 0
    """How many results belong nowhere."""
    last_day: date = date.min
    """When the last test started."""


def _rows_of_run(lake: LakeStore, run: RunId) -> _RunRows:
    """The rows that a run has in CSIT's layout. A withdrawn run has none."""
    results, manifest, _ = lake.read_run(run, ["result_id", "test_id", "test_type", "side", "start_time", "source"])
    span = manifest.span()
    started = span[0] or min(results["start_time"], default=None)
    if manifest.withdrawn is not None or started is None:
        return _RunRows([])
    day = min(started.date(), date.max - _DAY) + _DAY
    dataset = dataset_of(run.job)
    rows: list[tuple[Partition, str | None, str]] = []
    if dataset:
        rows += ((Partition(day, dataset, kind), test_id, each) for kind, test_id, each in _csit_results(results))
    left_out = len(results) - len(rows)
    if span[0] and parse_job(run.job).kind and results["side"].is_null().all():
        rows.append((Partition(day, STATS, "sra"), None, str(span)))
    return _RunRows(rows, left_out, min(max(results["start_time"], default=started).date(), date.max - _DAY))


def _csit_results(results: pl.DataFrame) -> Iterator[tuple[str, str, str]]:
    """The results that were read from CSIT's JSON, each with its type of test."""
    field = pl.col("source").str.json_path_match
    kinds = (each.replace_strict(_TEST_TYPES, default=None) for each in (field("$.test_type"), pl.col("test_type")))
    own = results.filter(pl.col("side").is_null(), field("$.test_id").is_not_null())
    return own.select(pl.coalesce(kinds).alias("kind"), "test_id", "result_id").drop_nulls().iter_rows()


def _write_partition(lake: LakeStore, target: Storage, task: tuple[str, Partition, PartitionContent]) -> int:
    """Write one partition's file, and return how many results it has."""
    key, (_, dataset, test_type), content = task
    if dataset == STATS:
        rows = [stats_row(lake, run) for run in content]
    else:
        rows = [row for run, identifiers in content.items() for row in result_rows(lake, run, identifiers)]
    result_types = {str(row.get("result_type")) for row in rows}
    write_table(target, key, as_table(rows, schema_of(dataset, test_type, result_types)))
    return 0 if dataset == STATS else len(rows)
