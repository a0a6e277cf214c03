"""Loading one run from its files in the key layout: the unit of work that a worker gets."""

import os
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from benchlake.etl.formats import read_records
from benchlake.etl.ingest.builds.replacements import ReplacementGuard
from benchlake.etl.ingest.context.labels import NO_LABELS, Labels
from benchlake.etl.ingest.context.options import ALL_TIME, Window
from benchlake.etl.ingest.discovery.file_identity import location_of
from benchlake.etl.ingest.discovery.key_layout import KeyPosition, as_text
from benchlake.etl.ingest.discovery.neighbours import Neighbours
from benchlake.etl.ingest.discovery.tool_folders import read_result_file
from benchlake.etl.ingest.history import Problem
from benchlake.etl.ingest.profiles.files import ProfileFile, ResultFile, wanted_profiles
from benchlake.etl.ingest.reported_rejections import fingerprint
from benchlake.etl.ingest.runs.imported_copies import imported_copies
from benchlake.etl.ingest.runs.memory_budget import MemoryBudget
from benchlake.etl.ingest.runs.rows import IncomingResult
from benchlake.etl.ingest.runs.storing import (
    LoadOutcome,
    attempt_run,
    choose_standing,
    count_fresh,
    is_outage,
    modified_after,
    prune,
    store_run,
)
from benchlake.etl.lake.commit import RunWriter
from benchlake.etl.lake.lake import LakeStore, StoredRun
from benchlake.etl.lake.layout import RunId, require_storable
from benchlake.etl.lake.manifest import SourceFile
from benchlake.etl.lake.result_ids import result_id, slot_of
from benchlake.etl.storage import Entry, Storage, Stored
from benchlake.etl.storage.base import RefusedError
from benchlake.models.csit.jobs import parse_job
from benchlake.models.errors import (
    FutureTimeError,
    MissingObjectError,
    ReplacementError,
    StorageError,
    UnreadableFileError,
)
from benchlake.models.records import Origin, Record, Result, RunSpan
from benchlake.models.redaction.redactor import redact, redactor_for
from benchlake.models.times import from_microseconds, is_in_future

DEFAULT_TESTBED = "default"
# Files that are fetched ahead wait in memory, so a run with a file larger than this fetches them one at a time.
LARGE_FILE_BYTES = 2 * 2**20
# Otherwise this many are fetched from S3 at once.
FILES_IN_FLIGHT = 8


class RawFile(NamedTuple):
    """A result file, and where it lies in the key layout."""

    entry: Entry
    position: KeyPosition


class RunTask(NamedTuple):
    """All that a worker needs to load one run."""

    run: RunId
    source: Storage
    files: Sequence[RawFile]
    testbed: str | None = None
    window: Window = ALL_TIME
    labels: Labels = NO_LABELS
    replace: bool = False
    is_renamed: bool = False
    """Whether options name the run, in place of the files' path."""
    profiles: tuple[ProfileFile, ...] = ()
    """Together, the profile of each result that names none itself."""

    def problem(self, file: RawFile, cause: str) -> Problem:
        return Problem(as_text(self.source.url_of(file.entry.key)), cause)


def load_run(lake: LakeStore, task: RunTask, *, dry_run: bool = False) -> LoadOutcome:
    """Merge a build's new and changed files into its run. Failures are returned in the outcome."""
    try:
        require_storable(task.run)
    except UnreadableFileError as error:
        rejected = {
            fingerprint(task.run, file.position.key, file.entry.etag): task.problem(file, str(error))
            for file in task.files
        }
        return LoadOutcome(rejected=rejected)

    def load(is_retry: bool) -> LoadOutcome:
        if task.window != ALL_TIME and not is_retry and (started := _start_of(task)) and not task.window.holds(started):
            return LoadOutcome(passed_over=started)
        return _load(lake, task, dry_run=dry_run, is_retry=is_retry)

    return attempt_run(load)


def _start_of(task: RunTask) -> datetime | None:
    """When the run started, by its suite file, which has the shortest path, or else by the first readable result."""
    for entry, position in sorted(task.files, key=lambda file: file.position.path.count("/")):
        with suppress(UnreadableFileError, MissingObjectError, RefusedError):
            data = read_result_file(task.source, entry.key).data
            for record in read_records(data, Origin(position.path, DEFAULT_TESTBED, _fallback_time(task, entry))):
                return record.start_time
    return None


def time_written(entry: Entry) -> int:
    """When a file was written, in microseconds. A time in the future, from a wrong clock, counts as now."""
    return time.time_ns() // 1000 if is_in_future(from_microseconds(entry.modified)) else entry.modified


def _fallback_time(task: RunTask, entry: Entry) -> datetime:
    """The time for results that have none of their own."""
    return task.labels.time or from_microseconds(time_written(entry))


def _load(lake: LakeStore, task: RunTask, *, dry_run: bool, is_retry: bool) -> LoadOutcome:
    stored = lake.read_run(task.run)
    known = stored.manifest.sources
    outcome = LoadOutcome()
    due = [
        file
        for file in task.files
        if task.replace or file.position.key not in known or known[file.position.key].etag != file.entry.etag
    ]
    due_files = {file.position.key: file for file in due}
    with MemoryBudget(stored.results, due_files) as budget:
        incoming = _RunReader(task, stored, budget, outcome).read(due)
        standing, winners = choose_standing(stored.results["result_id"], incoming)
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
    starts = [*stored.results["start_time"], *(each.result.start_time for each in winners)]
    outcome.last_start = max(starts, default=None)
    if task.profiles or any(source.profiles for source in known.values()):
        _want_profiles(task, stored, standing, winners, outcome)
    outcome.rejected |= {
        fingerprint(task.run, file.position.key, source.etag, source.modified): task.problem(file, source.rejected)
        for file in task.files
        if (source := known.get(file.position.key)) and source.rejected
    }
    return outcome


def _want_profiles(
    task: RunTask, stored: StoredRun, standing: set[str], winners: Sequence[IncomingResult], outcome: LoadOutcome
) -> None:
    """Note in the outcome the profiles of the results that the run now has from the task's files."""
    rows = stored.results.select("result_id", "source_key", "profile").rows()
    rows += [(each.result_id, each.source_key, each.profile) for each in winners]
    result_ids = defaultdict(list)
    for identifier, key, _ in rows:
        if identifier in standing:
            result_ids[key].append(identifier)
    for entry, position in task.files:
        source = stored.manifest.sources.get(position.key)
        if source and not source.rejected:
            paths = {each: source.profiles.get(slot_of(each), ()) for each in result_ids[position.key]}
            file = ResultFile(task.source, entry.key)
            outcome.wanted_profiles += wanted_profiles(file, paths, task.profiles, is_named=False)
    # Until an ingest finds that they all have their profiles, each one comes back to the build.
    lacking = {identifier for identifier, _, profile in rows if profile is None}
    outcome.is_unfinished |= any(not lacking.isdisjoint(each.result_ids) for each in outcome.wanted_profiles)


class _RunReader:
    """Parses a run's files, and enters each in the run's manifest and in the outcome."""

    def __init__(self, task: RunTask, stored: StoredRun, budget: MemoryBudget, outcome: LoadOutcome) -> None:
        job = parse_job(task.run.job)
        self._task = task
        self._sources = stored.manifest.sources
        self._budget = budget
        self._outcome = outcome
        self._is_csit = job.kind is not None
        self._testbed = task.testbed or job.testbed or DEFAULT_TESTBED
        self._redactor = redactor_for(os.environ)
        self._guard = ReplacementGuard(task.run, stored, may_replace=task.replace, is_renamed=task.is_renamed)

    def read(self, files: Sequence[RawFile]) -> list[IncomingResult]:
        """The results of all the files that could be fetched and were accepted."""
        width = 1 if any(file.entry.size > LARGE_FILE_BYTES for file in files) else FILES_IN_FLIGHT
        incoming = []
        for file, fetched in zip(files, self._task.source.overlap(self._fetch, files, width), strict=True):
            if isinstance(fetched, StorageError):
                self._note_failed_fetch(fetched)
            else:
                incoming += self._read_file(file, fetched)
        return incoming

    def _fetch(self, file: RawFile) -> Stored | StorageError:
        try:
            # One byte past the limit is enough for the reader to refuse the file.
            return read_result_file(self._task.source, file.entry.key)
        except StorageError as error:
            return error

    def _note_failed_fetch(self, error: StorageError) -> None:
        if isinstance(error, MissingObjectError):  # a file may expire after it was listed
            self._outcome.is_unfinished = True
        elif self._task.source.is_remote and is_outage(error):
            raise error  # half a run is not committed for want of a service that will be back
        else:
            self._outcome.errors.append(str(error))

    def _read_file(self, file: RawFile, fetched: Stored) -> list[IncomingResult]:
        task = self._task
        entry, position = file
        earlier = self._sources.get(position.key)
        if earlier and earlier.etag == fetched.etag and not task.replace:
            return []  # replaced since the listing, and loaded by another ingest
        source = SourceFile(fetched.etag, modified_after(earlier, entry), span=earlier.span if earlier else None)
        source.location = None if self._is_csit else location_of(position.folder)
        incoming = []
        try:
            incoming = self._parse(file, fetched.data, source)
        except ReplacementError as error:
            # The run's entry for this key is the other folder's, and stays.
            self._outcome.rejected[fingerprint(task.run, position.key, fetched.etag)] = task.problem(file, str(error))
            self._outcome.is_unfinished = True
            return []
        except UnreadableFileError as error:
            source.rejected = str(error)
            if isinstance(error, FutureTimeError):  # without its ETag, each ingest tries it again
                source.etag = ""
                self._outcome.is_unfinished = True
                if earlier and earlier.rejected == source.rejected:
                    return []
        self._sources[position.key] = source
        self._outcome.files += 1
        return incoming

    def _parse(self, file: RawFile, data: bytes, source: SourceFile) -> list[IncomingResult]:
        """A file's results, if the run may take them all. If the file has the run's span, that goes into `source`."""
        task = self._task
        entry, position = file
        folder = Neighbours(task.source, entry.key)
        origin = Origin(position.path, self._testbed, _fallback_time(task, entry), folder, self._redactor)
        records = read_records(data, origin)
        incoming = _incoming_results(task, position, records, self._testbed, source.modified)
        if task.replace or not self._is_csit:
            self._guard.admit(incoming, location_of(position.folder), is_in_tree=position.is_in_tree)
        self._budget.admit([each.result for each in incoming])
        for each in incoming:
            if each.result.profiles:
                source.profiles[slot_of(each.result_id)] = tuple(map(redact, each.result.profiles))
        for record in records:
            if isinstance(record, RunSpan) and (source.span is None or record.start_time >= source.span[0]):
                source.span = record
        return incoming


def _incoming_results(
    task: RunTask, position: KeyPosition, records: Sequence[Record], testbed: str, modified: int
) -> list[IncomingResult]:
    """The results among a file's records, each with the options' labels, its place and its id."""
    incoming = []
    for result in records:
        if isinstance(result, Result):
            task.labels.supply(result)
            place = (task.testbed or result.testbed or testbed, position.side, position.repeat)
            incoming.append(IncomingResult(result_id(result, place, modified), position.key, place, result))
    if len({(each.result.test_id, each.place) for each in incoming}) < len(incoming):  # the run would keep only one
        raise UnreadableFileError(
            "it has several runs of a test, but stands for one run; ingest it alone, as NAME.json"
        )
    return incoming
