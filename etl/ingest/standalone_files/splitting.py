"""Splitting a standalone file into a fragment for each run. Its content, and not its path, decides the runs."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import msgspec

from benchlake.etl.formats import ProfileAsResultsError, read_records
from benchlake.etl.formats.profiles import HEAD_BYTES, is_profile
from benchlake.etl.ingest.builds.loading import DEFAULT_TESTBED, time_written
from benchlake.etl.ingest.context.ci import NO_CI
from benchlake.etl.ingest.context.labels import NO_LABELS
from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.discovery.file_identity import digest, location_of, opening_checksums
from benchlake.etl.ingest.discovery.key_layout import as_name, as_text, locate
from benchlake.etl.ingest.discovery.neighbours import Neighbours
from benchlake.etl.ingest.discovery.tool_folders import CRITERION_ENDING, read_result_file
from benchlake.etl.ingest.history import Problem
from benchlake.etl.ingest.profiles.files import ResultFile
from benchlake.etl.ingest.reported_rejections import fingerprint
from benchlake.etl.ingest.runs.storing import LoadOutcome
from benchlake.etl.ingest.standalone_files.fragments import (
    LABELS,
    FragmentFile,
    RunFragment,
    most_repeated_test,
    without_collector,
)
from benchlake.etl.ingest.standalone_files.run_names import UndatedRuns, group_by_run
from benchlake.etl.lake.layout import RunId, require_storable
from benchlake.etl.lake.manifest import PlaceInFile
from benchlake.etl.storage import Entry, Storage
from benchlake.models.csit.jobs import parse_job
from benchlake.models.errors import MissingObjectError, StorageError, UnknownFormatError, UnreadableFileError
from benchlake.models.history.archive_runs import first_build
from benchlake.models.records import Folder, Origin, Result
from benchlake.models.redaction.mail_addresses import without_mail_addresses
from benchlake.models.times import from_microseconds

# So much of a file's digest names a build that has neither a name nor a time.
_DIGEST_IN_BUILD_NAME = 12
# Trying every format on a file this large takes long enough that its start is first checked for being a profile's.
_LARGE_FILE_BYTES = 2**20

_labels_of = attrgetter(*LABELS)

log = logging.getLogger(__name__)


class StandaloneFile(NamedTuple):
    """A file outside the key layout that may hold results."""

    source: Storage
    entry: Entry
    is_named: bool
    """Whether the user named the file, and not just a folder that it is in."""
    ingest: str | None = None
    """Names the ingest, whose files share what is read from around them."""


class SplitFile(NamedTuple):
    """What came of reading one file. It is empty for a file that is gone, or is not one of results."""

    fragments: Sequence[RunFragment] = ()
    trouble: LoadOutcome | None = None
    """What went wrong that no run will record, or that all its runs lie outside the window."""
    refused: RunFragment | None = None
    """A fragment without a run that stands for the file, if `trouble` is its rejection."""


def split_file(options: IngestOptions, standalone: StandaloneFile) -> SplitFile:
    """Read a file, and split it into a fragment for each of its runs."""
    try:
        return _read_and_split(options, standalone)
    except MissingObjectError:
        return SplitFile()
    except StorageError as error:
        return SplitFile(trouble=LoadOutcome(errors=[str(error)]))


def _read_and_split(options: IngestOptions, standalone: StandaloneFile) -> SplitFile:
    if _is_large_profile_in_folder(standalone):
        return SplitFile()
    url = as_text(standalone.source.url_of(standalone.entry.key))
    data = read_result_file(standalone.source, standalone.entry.key).data
    file = FragmentFile(
        url=url,
        name=as_name(standalone.entry.key),
        modified=time_written(standalone.entry),
        content=digest(data),
        location=location_of(url),
        opening=opening_checksums(data),
        is_named=standalone.is_named,
        testbed=options.testbed,
        stored_at=ResultFile(standalone.source, standalone.entry.key),
    )
    if "/" in (place := locate(url)).key and place.run.build.isdigit():  # a tool's file, put in the key layout
        file = file._replace(names_its_run=options.build is None)
        options = options.for_run(place.run)
    return split_content(file, data, options, Neighbours(standalone.source, standalone.entry.key, standalone.ingest))


def _is_large_profile_in_folder(standalone: StandaloneFile) -> bool:
    source, entry, is_named, _ = standalone
    if is_named or entry.size < _LARGE_FILE_BYTES or entry.key.endswith(CRITERION_ENDING):
        return False
    return is_profile(source.read(entry.key, HEAD_BYTES).data)


def split_content(file: FragmentFile, data: bytes, options: IngestOptions, folder: Folder | None = None) -> SplitFile:
    """Split a file's bytes into a fragment for each of its runs, or else say why it is rejected."""
    # The options are part of the revision, so that the same file with other labels counts as new.
    revision = digest(file.content.encode(), repr((options.labels, options.testbed, options.ci)).encode())
    try:
        with without_collector():
            return _split(file, data, options, revision, folder)
    except UnreadableFileError as error:
        if isinstance(error, UnknownFormatError) and not file.is_named:
            return SplitFile()
        if isinstance(error, ProfileAsResultsError):  # no result is missing for it, so no run records it
            return refused_file(file, str(error), revision)._replace(refused=None)
        job = options.job or options.ci.job
        build = options.build or options.ci.build
        if job and build:  # the run is recorded, so that `check` cannot pass an older build in its place
            branch = options.labels.branch or options.ci.branch
            return SplitFile([RunFragment(RunId(job, build), file, revision, rejected=str(error), branch=branch)])
        return refused_file(file, str(error), revision)


def refused_file(file: FragmentFile, cause: str, revision: str) -> SplitFile:
    """The rejection of a file that has no one run of its own to record it in."""
    trouble = LoadOutcome(files=1, rejected={fingerprint(file.url, revision): Problem(file.url, cause)})
    return SplitFile(trouble=trouble, refused=RunFragment(RunId("", ""), file, revision, rejected=cause))


def _split(file: FragmentFile, data: bytes, options: IngestOptions, revision: str, folder: Folder | None) -> SplitFile:
    written = from_microseconds(file.modified)
    testbed = options.testbed or parse_job(options.job or "").testbed or DEFAULT_TESTBED
    origin = Origin(file.name.rpartition("/")[2], testbed, options.labels.time or written, folder)
    results = [each for each in read_records(data, origin) if isinstance(each, Result)]
    if file.is_named and not results:
        raise UnreadableFileError("it holds no results; check that the benchmark ran")
    if not any(each.profiles for each in results):
        file = file._replace(stored_at=None)  # each of a long history's fragments would carry it between processes
    elif file.stored_at is None:
        log.warning("`profile` is passed over, as these results are in no file; write them to one, and ingest that")
    if results and results[0].is_exported:
        file = file._replace(is_export=True)
        # It says all there is to say of its runs. Options apply only if they were given for this very file.
        options = replace(options, ci=NO_CI) if file.is_named else IngestOptions(window=options.window)
        revision = revision if file.is_named else file.content
    is_archive = bool(results) and results[0].is_archived
    if is_archive:
        file = file._replace(name=without_mail_addresses(file.name))  # asv names a file after its requirements
        # It names its own runs. Of several commits, CI's branch may be that of only one.
        is_of_one_commit = len({each.commit for each in results}) == 1
        options = replace(options, build=None, ci=options.ci if is_of_one_commit else NO_CI)
    undated = UndatedRuns(written, file.content[:_DIGEST_IN_BUILD_NAME])
    runs = group_by_run(results, options, undated)
    starts = {run: min(each.start_time for each in of_run) for run, of_run in runs.items()}
    fragments = []
    for run, listed in _places_in_file(starts, file.modified).items():
        require_storable(run)
        if not options.window.holds(starts[run]):
            continue
        for result in runs[run]:
            result.testbed = options.testbed or result.testbed or testbed
        _require_one_of_each(runs[run])
        empty = RunFragment(
            run, file, revision, listed=listed, first_build=first_build(runs[run][0]) if is_archive else None
        )
        fragments.append(_filled(empty, runs[run], options, undated, is_history=is_archive or len(runs) > 1))
    if runs and not fragments:
        return SplitFile(trouble=LoadOutcome(passed_over=min(starts.values())))
    return SplitFile(fragments)


def _filled(
    fragment: RunFragment, results: list[Result], options: IngestOptions, undated: UndatedRuns, *, is_history: bool
) -> RunFragment:
    """The fragment with its results, labelled by options and CI. A *history* is a file with several runs."""
    packed = b""
    if is_history and fragment.listed:
        # Each run has its own revision, so a file that grows or is copied rewrites only its new runs. It is taken
        # before options add their labels, and without the file's time.
        packed = msgspec.msgpack.encode(results)
        timeless = packed.replace(msgspec.msgpack.encode(undated.time), b"")
        fragment = fragment._replace(revision=digest(timeless, b"%d" % fragment.listed.rank))
    if options.labels != NO_LABELS or options.ci != NO_CI:
        fragment = fragment._replace(supplied=_supply(results, options, is_history=is_history))
        packed = b""
    build = fragment.run.build
    if not is_history and build.startswith(undated.name):
        fragment = fragment._replace(named_by="content", tests=digest(*(each.test_id.encode() for each in results)))
    elif is_history or build not in (options.build, options.ci.build, results[0].build):
        fragment = fragment._replace(named_by="file")
    branch = next((each.branch for each in results if each.branch), None)
    has_profiles = bool(options.profiles) or any(each.profiles for each in results)
    return fragment._replace(packed=packed or msgspec.msgpack.encode(results), branch=branch, has_profiles=has_profiles)


def _supply(results: list[Result], options: IngestOptions, *, is_history: bool) -> frozenset[str]:
    """Fill in what options and CI say, and return the labels that this changed."""
    changes = set()
    for result in results:
        before = _labels_of(result)
        options.labels.supply(result, is_history=is_history)
        options.ci.supply(result, is_history=is_history, has_branch_option=bool(options.labels.branch))
        changes.add((before, _labels_of(result)))
    return frozenset(name for pair in changes for name, old, new in zip(LABELS, *pair, strict=True) if old != new)


def _places_in_file(starts: dict[RunId, datetime], written: int) -> dict[RunId, PlaceInFile]:
    """The place of each run, from the oldest end of the file. A file may list its newest run first."""
    steps = list(pairwise(starts.values()))
    is_newest_first = sum(after < before for before, after in steps) > sum(after > before for before, after in steps)
    ranks: Counter[tuple[str, datetime]] = Counter()
    found = {}
    for row, run in enumerate(reversed(starts) if is_newest_first else starts):
        found[run] = PlaceInFile(written, row, ranks[run.job, starts[run]])
        ranks[run.job, starts[run]] += 1
    return found


def _require_one_of_each(results: list[Result]) -> None:
    """Raise UnreadableFileError if two results have the same test and place, as the run would lose one."""
    test_id, place, count = most_repeated_test(results)
    if count > 1:
        raise UnreadableFileError(
            f"{count} results of {test_id[:80]!r} on the testbed {place[0]!r} would share a run, which holds one; "
            "give them different names, builds or testbeds, and do not join testbeds with --testbed"
        )
