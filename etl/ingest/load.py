"""Loading one run: the unit of work that a worker gets."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

import polars as pl

from etl.formats import MAX_FILE_BYTES, read_records
from etl.ingest.history import Problem
from etl.ingest.key_layout import Position, as_text
from etl.ingest.labels import NO_LABELS, Labels
from etl.ingest.notices import fingerprint
from etl.ingest.room import Room
from etl.ingest.rows import Arrival, NewRows
from etl.lake.commit import RunWriter
from etl.lake.lake import Lake, StoredRun
from etl.lake.layout import RunId, run_key
from etl.lake.manifest import SourceFile
from etl.lake.result_ids import result_id, same_content, slot_of
from etl.lake.schemas import TABLES
from etl.storage import Entry, Storage, Stored
from etl.storage.base import RefusedError, retry_conflicts
from models.errors import BenchlakeError, MissingObjectError, NewerLakeError, StorageError, UnreadableFileError
from models.job_names import parse_job
from models.records import Origin, Record, Result, RunSpan

DEFAULT_TESTBED = "default"
# Files are fetched ahead only as far as memory allows.
LARGE_FILE_BYTES = 2 * 2**20


class Window(NamedTuple):
    """Only runs that started in it are loaded."""

    since: datetime | None = None
    until: datetime | None = None

    def holds(self, time: datetime) -> bool:
        return (self.since is None or time >= self.since) and (self.until is None or time < self.until)


ALL_TIME = Window()


class RawFile(NamedTuple):
    entry: Entry
    position: Position


class RunTask(NamedTuple):
    run: RunId
    source: Storage
    files: Sequence[RawFile]
    testbed: str | None = None
    window: Window = ALL_TIME
    labels: Labels = NO_LABELS

    def problem(self, file: RawFile, cause: str) -> Problem:
        return Problem(as_text(self.source.url_of(file.entry.key)), cause)


@dataclass
class Outcome:
    passed_over: datetime | None = None
    """When the run started, if that is outside the window."""
    is_stored: bool = False
    """Whether the lake has the run now."""
    files: int = 0
    """How many were new or changed."""
    results: int = 0
    """How many were added or replaced by different ones."""
    rejected: dict[str, Problem] = field(default_factory=dict)
    """Every listed file that stands rejected, new or not, by a fingerprint of its revision."""
    damaged: list[Problem] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """What failed for a reason outside the files, and will be tried again."""
    is_outage: bool = False
    """Whether other runs are likely to fail for the same reason."""
    vanished: bool = False
    """Whether a file was gone after it was listed."""


def load_run(lake: Lake, task: RunTask, *, dry_run: bool = False) -> Outcome:
    try:
        run_key("results", task.run)
    except UnreadableFileError as error:
        marks = (fingerprint(task.run, at.key, entry.etag) for entry, at in task.files)
        return Outcome(rejected=dict(zip(marks, (task.problem(file, str(error)) for file in task.files), strict=True)))

    def load(is_retry: bool) -> Outcome:
        if task.window != ALL_TIME and not is_retry and (started := _start_of(task)) and not task.window.holds(started):
            return Outcome(passed_over=started)
        return _load(lake, task, dry_run=dry_run, is_retry=is_retry)

    return attempt_run(load)


def attempt_run(load: Callable[[bool], Outcome]) -> Outcome:
    """`load` is told whether it is being tried again, after a conflict with another writer."""
    try:
        return retry_conflicts(lambda attempt: load(attempt > 0))
    except NewerLakeError:
        raise
    except BenchlakeError as error:
        return Outcome(errors=[str(error)], is_outage=_is_outage(error))


def _is_outage(error: BenchlakeError) -> bool:
    return isinstance(error, StorageError) and not isinstance(error, RefusedError)


def _start_of(task: RunTask) -> datetime | None:
    """From the run's own suite file, which has the shortest path, or else from the first result that can be read."""
    for entry, position in sorted(task.files, key=lambda file: file.position.path.count("/")):
        with suppress(UnreadableFileError, MissingObjectError, RefusedError):
            data = task.source.read(entry.key, MAX_FILE_BYTES + 1).data
            for record in read_records(data, Origin(position.path, DEFAULT_TESTBED, _fallback_time(task, entry))):
                return record.start_time
    return None


def _fallback_time(task: RunTask, entry: Entry) -> datetime:
    return task.labels.time or datetime.fromtimestamp(entry.modified / 1e6, UTC)


def _load(lake: Lake, task: RunTask, *, dry_run: bool, is_retry: bool) -> Outcome:
    stored = lake.read_run(task.run)
    known, outcome = stored.manifest.sources, Outcome()
    due = [
        file
        for file in task.files
        if file.position.key not in known or known[file.position.key].etag != file.entry.etag
    ]
    due_files = {file.position.key: file for file in due}
    staying = (source for key, source in stored.results.select("source_key", "source").rows() if key not in due_files)
    with Room(staying) as room:
        standing, winners = settle(stored.results["result_id"], _read_files(task, due, known, room, outcome))
        # After a conflict the run is written even without news, to clear rows of the lost attempt that were beaten.
        if (outcome.files or is_retry) and not dry_run:
            store_run(lake, task.run, stored, standing, winners)
        elif not dry_run:  # an earlier ingest may have been stopped between its commit and this step
            _prune(RunWriter(lake, task.run, standing))
    urls = {key: as_text(task.source.url_of(file.entry.key)) for key, file in due_files.items()}
    count_fresh(outcome, stored, winners, urls)
    outcome.is_stored = bool(known)
    outcome.rejected = {
        fingerprint(task.run, file.position.key, source.etag, source.modified): task.problem(file, source.rejected)
        for file in task.files
        if (source := known.get(file.position.key)) and source.rejected
    }
    return outcome


def count_fresh(outcome: Outcome, stored: StoredRun, winners: Sequence[Arrival], urls: Mapping[str, str]) -> None:
    """Enter the results that differ from the stored ones, and their damage. `urls` are by source key."""
    before = {slot_of(identifier): identifier for identifier in stored.results["result_id"]}
    fresh = [each for each in winners if not same_content(each.result_id, before.get(slot_of(each.result_id), ""))]
    outcome.results = len(fresh)
    outcome.damaged = [Problem(urls[each.source_key], cause) for each in fresh for cause in each.result.damage]


def settle(stored_ids: Iterable[str], arrivals: Sequence[Arrival]) -> tuple[set[str], list[Arrival]]:
    """The ids that stand, and the arrivals among them."""
    by_id = {each.result_id: each for each in arrivals}
    standing = set({slot_of(identifier): identifier for identifier in sorted([*stored_ids, *by_id])}.values())
    return standing, [each for identifier, each in by_id.items() if identifier in standing]


def store_run(lake: Lake, run: RunId, stored: StoredRun, standing: set[str], winners: Sequence[Arrival]) -> None:
    # Until the commit, readers see the stored results, so those keep their details even where they are beaten.
    committed = {slot_of(each): each for each in stored.results["result_id"]}
    visible = {min(each, committed.get(slot_of(each), each)) for each in standing}
    writer, rows = RunWriter(lake, run, visible), NewRows(run, winners)
    new_ids = {each.result_id for each in winners}
    writer.merge("telemetry", rows.telemetry(), new_ids)
    writer.merge("costs", rows.costs(), new_ids)
    writer.merge("histograms", rows.histograms(), new_ids)
    kept = stored.results.filter(pl.col("result_id").is_in(list(standing - new_ids)))
    writer = RunWriter(lake, run, standing)
    writer.commit(pl.concat([kept, rows.results()]), stored.manifest, stored.revision)
    if visible != standing:
        _prune(writer)


def _prune(writer: RunWriter) -> None:
    for table in TABLES:
        if table != "results":
            retry_conflicts(lambda _: writer.prune(table))  # noqa: B023 - called at once


def _read_files(
    task: RunTask, files: Sequence[RawFile], known: dict[str, SourceFile], room: Room, outcome: Outcome
) -> list[Arrival]:
    """Parse the files, and enter each in `known`."""
    testbed = task.testbed or parse_job(task.run.job).testbed or DEFAULT_TESTBED

    def fetch(file: RawFile) -> Stored | StorageError:
        try:
            return task.source.read(file.entry.key, MAX_FILE_BYTES + 1)
        except StorageError as error:
            return error

    arrivals = []
    width = 1 if any(file.entry.size > LARGE_FILE_BYTES for file in files) else 8
    for (entry, position), fetched in zip(files, task.source.overlap(fetch, files, width), strict=True):
        if isinstance(fetched, StorageError):
            if isinstance(fetched, MissingObjectError):  # a file may expire after it was listed
                outcome.vanished = True
                continue
            if task.source.is_remote and _is_outage(fetched):
                raise fetched  # half a run is not committed for want of a service that will be back
            outcome.errors.append(str(fetched))
            continue
        earlier = known.get(position.key)
        if earlier and earlier.etag == fetched.etag:  # replaced since the listing, and loaded by another ingest
            continue
        # What a key holds now is newer than what it held, whatever the clocks say.
        modified = max(entry.modified, earlier.modified + 1) if earlier else entry.modified
        source = known[position.key] = SourceFile(fetched.etag, modified, span=earlier.span if earlier else None)
        outcome.files += 1
        try:
            records = read_records(fetched.data, Origin(position.path, testbed, _fallback_time(task, entry)))
            _require_one_build(records)
            room.admit([record for record in records if not isinstance(record, RunSpan)])
        except UnreadableFileError as error:
            source.rejected = str(error)
            continue
        for record in records:
            if not isinstance(record, RunSpan):
                task.labels.supply(record)
                place = (task.testbed or record.testbed or testbed, position.side, position.repeat)
                arrivals.append(Arrival(result_id(record, place, modified), position.key, place, record))
            elif source.span is None or record.start_time >= source.span[0]:
                source.span = record
    return arrivals


def _require_one_build(records: Sequence[Record]) -> None:
    """The run would keep only the last result of each test."""
    results = [each for each in records if isinstance(each, Result)]
    if len({(each.test_id, each.testbed) for each in results}) < len(results):
        raise UnreadableFileError(
            "it has several runs of a test, but stands for one run; ingest it alone, as NAME.json"
        )
