"""Loading one run from its raw files: the unit of work that a worker gets."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from benchlake.etl.formats import MAX_FILE_BYTES, read_records
from benchlake.etl.ingest.file_names import location_of
from benchlake.etl.ingest.history import Problem
from benchlake.etl.ingest.imported import imported_copies
from benchlake.etl.ingest.key_layout import Position, as_text
from benchlake.etl.ingest.labels import NO_LABELS, Labels
from benchlake.etl.ingest.notices import fingerprint
from benchlake.etl.ingest.rivals import Rivals
from benchlake.etl.ingest.room import Room
from benchlake.etl.ingest.rows import Arrival
from benchlake.etl.ingest.storing import Outcome, attempt_run, count_fresh, is_outage, prune, settle, store_run
from benchlake.etl.lake.commit import RunWriter
from benchlake.etl.lake.lake import Lake, StoredRun
from benchlake.etl.lake.layout import RunId, run_key
from benchlake.etl.lake.manifest import SourceFile
from benchlake.etl.lake.result_ids import result_id
from benchlake.etl.storage import Entry, Storage, Stored
from benchlake.etl.storage.base import RefusedError
from benchlake.models.csit.job_names import parse_job
from benchlake.models.errors import (
    FutureTimeError,
    MissingObjectError,
    ReplacementError,
    StorageError,
    UnreadableFileError,
)
from benchlake.models.records import Origin, Record, Result, RunSpan
from benchlake.models.times import from_microseconds, is_in_future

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
    replace: bool = False
    is_renamed: bool = False
    """Whether options name the run, in place of the files' path."""

    def problem(self, file: RawFile, cause: str) -> Problem:
        return Problem(as_text(self.source.url_of(file.entry.key)), cause)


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


def _start_of(task: RunTask) -> datetime | None:
    """From the run's own suite file, which has the shortest path, or else from the first result that can be read."""
    for entry, position in sorted(task.files, key=lambda file: file.position.path.count("/")):
        with suppress(UnreadableFileError, MissingObjectError, RefusedError):
            data = task.source.read(entry.key, MAX_FILE_BYTES + 1).data
            for record in read_records(data, Origin(position.path, DEFAULT_TESTBED, _fallback_time(task, entry))):
                return record.start_time
    return None


def time_written(entry: Entry) -> int:
    """A file's time in microseconds. Whatever its machine's clock said, it has been written by now."""
    return time.time_ns() // 1000 if is_in_future(from_microseconds(entry.modified)) else entry.modified


def _fallback_time(task: RunTask, entry: Entry) -> datetime:
    return task.labels.time or from_microseconds(time_written(entry))


def _load(lake: Lake, task: RunTask, *, dry_run: bool, is_retry: bool) -> Outcome:
    stored = lake.read_run(task.run)
    known = stored.manifest.sources
    outcome = Outcome()
    due = [
        file
        for file in task.files
        if task.replace or file.position.key not in known or known[file.position.key].etag != file.entry.etag
    ]
    due_files = {file.position.key: file for file in due}
    with Room(stored.results, due_files) as room:
        standing, winners = settle(stored.results["result_id"], _read_files(task, due, stored, room, outcome))
        copies = imported_copies(stored.results, winners) & standing
        standing -= copies
        # After a conflict the run is written even without news, to clear rows of the lost attempt that were beaten.
        if (outcome.files or is_retry) and not dry_run:
            store_run(lake, task.run, stored, standing, winners, copies)
        elif not dry_run:  # an earlier ingest may have been stopped between its commit and this step
            prune(RunWriter(lake, task.run, standing))
    urls = {key: as_text(task.source.url_of(file.entry.key)) for key, file in due_files.items()}
    count_fresh(outcome, stored, winners, urls)
    outcome.is_stored = bool(known)
    outcome.rejected |= {
        fingerprint(task.run, file.position.key, source.etag, source.modified): task.problem(file, source.rejected)
        for file in task.files
        if (source := known.get(file.position.key)) and source.rejected
    }
    return outcome


def _read_files(
    task: RunTask, files: Sequence[RawFile], stored: StoredRun, room: Room, outcome: Outcome
) -> list[Arrival]:
    """Parse the files, and enter each in the run's manifest."""
    known = stored.manifest.sources
    is_csit = parse_job(task.run.job).kind is not None
    rivals = Rivals(task.run, stored, may_replace=task.replace, is_renamed=task.is_renamed)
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
                outcome.is_unfinished = True
                continue
            if task.source.is_remote and is_outage(fetched):
                raise fetched  # half a run is not committed for want of a service that will be back
            outcome.errors.append(str(fetched))
            continue
        earlier = known.get(position.key)
        if earlier and earlier.etag == fetched.etag and not task.replace:
            continue  # replaced since the listing, and loaded by another ingest
        # What a key holds now is newer than what it held, whatever the clocks say.
        modified = max(entry.modified, earlier.modified + 1) if earlier else entry.modified
        source = SourceFile(fetched.etag, modified, span=earlier.span if earlier else None)
        source.location = None if is_csit else location_of(position.folder)
        try:
            records = read_records(fetched.data, Origin(position.path, testbed, _fallback_time(task, entry)))
            own = _arrivals(task, position, records, testbed, modified)
            if task.replace or not is_csit:
                rivals.admit(own, location_of(position.folder), is_in_tree=position.is_in_tree)
            room.admit([each.result for each in own])
        except ReplacementError as error:
            # The run's entry for this key is the other folder's, and stays.
            mark = fingerprint(task.run, position.key, fetched.etag)
            outcome.rejected[mark] = task.problem(RawFile(entry, position), str(error))
            outcome.is_unfinished = True
            continue
        except UnreadableFileError as error:
            source.rejected = str(error)
            records = []
            own = []
            if isinstance(error, FutureTimeError):  # without its ETag, each ingest tries it again
                source.etag = ""
                outcome.is_unfinished = True
                if earlier and earlier.rejected == source.rejected:
                    continue
        known[position.key] = source
        outcome.files += 1
        arrivals += own
        for record in records:
            if isinstance(record, RunSpan) and (source.span is None or record.start_time >= source.span[0]):
                source.span = record
    return arrivals


def _arrivals(
    task: RunTask, position: Position, records: Sequence[Record], testbed: str, modified: int
) -> list[Arrival]:
    arrivals = []
    for result in records:
        if isinstance(result, Result):
            task.labels.supply(result)
            place = (task.testbed or result.testbed or testbed, position.side, position.repeat)
            arrivals.append(Arrival(result_id(result, place, modified), position.key, place, result))
    if len({(each.result.test_id, each.place) for each in arrivals}) < len(arrivals):  # the run would keep only one
        raise UnreadableFileError(
            "it has several runs of a test, but stands for one run; ingest it alone, as NAME.json"
        )
    return arrivals
