"""Loading one run: the unit of work that a worker gets."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import polars as pl

from etl.formats import MAX_FILE_BYTES, read_records
from etl.ingest.history import Problem
from etl.ingest.key_layout import Position
from etl.ingest.rows import Arrival, NewRows
from etl.lake.commit import RunWriter
from etl.lake.lake import Lake, StoredRun
from etl.lake.layout import RunId, run_key
from etl.lake.manifest import SourceFile
from etl.lake.result_ids import result_id, same_content, slot_of
from etl.storage import Entry, Storage, Stored
from etl.storage.base import retry_conflicts
from models.errors import BenchlakeError, MissingObjectError, NewerLakeError, StorageError, UnreadableFileError
from models.job_names import parse_job
from models.records import Origin, RunSpan

DEFAULT_TESTBED = "default"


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
    rejected: list[Problem] = field(default_factory=list)
    damaged: list[Problem] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """What failed for a reason outside the files, and will be tried again."""


def load_run(lake: Lake, task: RunTask, *, dry_run: bool = False) -> Outcome:
    try:
        run_key("results", task.run)
    except UnreadableFileError as error:
        return Outcome(rejected=[Problem(task.source.url_of(file.entry.key), str(error)) for file in task.files])
    try:
        if task.window != ALL_TIME and (started := _start_of(task)) and not task.window.holds(started):
            return Outcome(passed_over=started)
        return retry_conflicts(lambda attempt: _load(lake, task, dry_run=dry_run, is_retry=attempt > 0))
    except NewerLakeError:
        raise
    except BenchlakeError as error:
        return Outcome(errors=[str(error)])


def _start_of(task: RunTask) -> datetime | None:
    """From the run's own suite file, which has the shortest path, or else from the first result that can be read."""
    for entry, position in sorted(task.files, key=lambda file: file.position.path.count("/")):
        with suppress(UnreadableFileError, MissingObjectError):
            data = task.source.read(entry.key, MAX_FILE_BYTES + 1).data
            for record in read_records(data, Origin(position.path, DEFAULT_TESTBED)):
                return record.start_time
    return None


def _load(lake: Lake, task: RunTask, *, dry_run: bool, is_retry: bool) -> Outcome:
    stored = lake.read_run(task.run)
    known, outcome = stored.manifest.sources, Outcome()
    due = [
        file
        for file in task.files
        if file.position.key not in known or known[file.position.key].etag != file.entry.etag
    ]
    arrivals = _read_files(task, due, known, outcome)
    standing, winners = settle(stored.results["result_id"], arrivals)
    before = {slot_of(identifier): identifier for identifier in stored.results["result_id"]}
    fresh = [each for each in winners if not same_content(each.result_id, before.get(slot_of(each.result_id), ""))]
    outcome.results = len(fresh)
    # After a conflict the run is written even without news, to clear rows of the lost attempt that were beaten.
    if (outcome.files or is_retry) and not dry_run:
        store_run(lake, task.run, stored, standing, winners)
    outcome.is_stored = bool(known)
    urls = {file.position.key: file.entry.key for file in due}
    outcome.damaged = [
        Problem(task.source.url_of(urls[each.source_key]), cause) for each in fresh for cause in each.result.damage
    ]
    return outcome


def settle(stored_ids: Iterable[str], arrivals: Sequence[Arrival]) -> tuple[set[str], list[Arrival]]:
    """The ids that stand, and the arrivals among them."""
    by_id = {each.result_id: each for each in arrivals}
    standing = set({slot_of(identifier): identifier for identifier in sorted([*stored_ids, *by_id])}.values())
    return standing, [each for identifier, each in by_id.items() if identifier in standing]


def store_run(lake: Lake, run: RunId, stored: StoredRun, standing: set[str], winners: Sequence[Arrival]) -> None:
    writer, rows = RunWriter(lake, run, standing), NewRows(run, winners)
    new_ids = {each.result_id for each in winners}
    writer.merge("telemetry", rows.telemetry(), new_ids)
    writer.merge("costs", rows.costs(), new_ids)
    writer.merge("histograms", rows.histograms(), new_ids)
    kept = stored.results.filter(pl.col("result_id").is_in(list(standing - new_ids)))
    writer.commit(pl.concat([kept, rows.results()]), stored.manifest, stored.revision)


def _read_files(
    task: RunTask, files: Sequence[RawFile], known: dict[str, SourceFile], outcome: Outcome
) -> list[Arrival]:
    """Parse the files, and enter each in `known`."""
    testbed = task.testbed or parse_job(task.run.job).testbed or DEFAULT_TESTBED

    def fetch(file: RawFile) -> Stored | StorageError:
        try:
            return task.source.read(file.entry.key, MAX_FILE_BYTES + 1)
        except StorageError as error:
            return error

    arrivals = []
    for (entry, position), fetched in zip(files, task.source.overlap(fetch, files, width=8), strict=True):
        if isinstance(fetched, StorageError):
            if not isinstance(fetched, MissingObjectError):  # a file may expire after it was listed
                outcome.errors.append(str(fetched))
                if task.source.is_remote and len(outcome.errors) >= 8:
                    break  # the service is down, and each try takes long
            continue
        earlier = known.get(position.key)
        # What a key holds now is newer than what it held, whatever the clocks say.
        modified = max(entry.modified, earlier.modified + 1) if earlier else entry.modified
        source = known[position.key] = SourceFile(fetched.etag, modified, span=earlier.span if earlier else None)
        outcome.files += 1
        try:
            records = read_records(fetched.data, Origin(position.path, testbed))
        except UnreadableFileError as error:
            source.rejected = str(error)
            outcome.rejected.append(Problem(task.source.url_of(entry.key), source.rejected))
            continue
        place = (testbed, position.side, position.repeat)
        for record in records:
            if not isinstance(record, RunSpan):
                arrivals.append(Arrival(result_id(record, place, modified), position.key, place, record))
            elif source.span is None or record.start_time >= source.span[0]:
                source.span = record
    return arrivals
