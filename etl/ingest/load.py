"""Loading one run from its raw files: the unit of work that a worker gets."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from etl.formats import MAX_FILE_BYTES, read_records
from etl.ingest.history import Problem
from etl.ingest.key_layout import Position, as_text
from etl.ingest.labels import NO_LABELS, Labels
from etl.ingest.notices import fingerprint
from etl.ingest.room import Room
from etl.ingest.rows import Arrival
from etl.ingest.storing import Outcome, attempt_run, count_fresh, is_outage, prune, settle, store_run
from etl.lake.commit import RunWriter
from etl.lake.lake import Lake
from etl.lake.layout import RunId, run_key
from etl.lake.manifest import SourceFile
from etl.lake.result_ids import result_id
from etl.storage import Entry, Storage, Stored
from etl.storage.base import RefusedError
from models.errors import MissingObjectError, StorageError, UnreadableFileError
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
            prune(RunWriter(lake, task.run, standing))
    urls = {key: as_text(task.source.url_of(file.entry.key)) for key, file in due_files.items()}
    count_fresh(outcome, stored, winners, urls)
    outcome.is_stored = bool(known)
    outcome.rejected = {
        fingerprint(task.run, file.position.key, source.etag, source.modified): task.problem(file, source.rejected)
        for file in task.files
        if (source := known.get(file.position.key)) and source.rejected
    }
    return outcome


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
            if task.source.is_remote and is_outage(fetched):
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
