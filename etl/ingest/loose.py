"""Files outside the key layout. Their content decides their runs, so each is first split into a share for each run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import msgspec

from benchlake.etl.formats import MAX_FILE_BYTES, read_records
from benchlake.etl.ingest.ci import NO_CI
from benchlake.etl.ingest.file_names import digest, location_of, opening_of
from benchlake.etl.ingest.history import Problem
from benchlake.etl.ingest.key_layout import as_name, as_text, locate
from benchlake.etl.ingest.labels import NO_LABELS
from benchlake.etl.ingest.load import DEFAULT_TESTBED, time_written
from benchlake.etl.ingest.notices import fingerprint
from benchlake.etl.ingest.plan import Options
from benchlake.etl.ingest.run_names import Undated, by_run
from benchlake.etl.ingest.shares import LABELS, Share, ShareFile, place_of, without_collector
from benchlake.etl.ingest.storing import Outcome
from benchlake.etl.lake.layout import RunId, run_key
from benchlake.etl.lake.manifest import Listed
from benchlake.etl.storage import Entry, Storage
from benchlake.models.csit.job_names import parse_job
from benchlake.models.errors import MissingObjectError, StorageError, UnknownFormatError, UnreadableFileError
from benchlake.models.records import Origin, Result
from benchlake.models.times import from_microseconds

_labels_of = attrgetter(*LABELS)


class LooseFile(NamedTuple):
    source: Storage
    entry: Entry
    is_named: bool
    """Whether the user named the file, and not just a folder that it is in."""


class Split(NamedTuple):
    shares: Sequence[Share] = ()
    trouble: Outcome | None = None
    """What went wrong that no run will record."""
    refused: Share | None = None
    """The file, if that is its rejection."""


def split_file(options: Options, loose: LooseFile) -> Split:
    url = as_text(loose.source.url_of(loose.entry.key))
    try:
        data = loose.source.read(loose.entry.key, MAX_FILE_BYTES + 1).data
    except StorageError as error:
        return Split() if isinstance(error, MissingObjectError) else Split(trouble=Outcome(errors=[str(error)]))
    file = ShareFile(
        url, as_name(loose.entry.key), time_written(loose.entry), digest(data), location_of(url), opening_of(data)
    )
    file = file._replace(is_named=loose.is_named, testbed=options.testbed)
    if "/" in (place := locate(url)).key and place.run.build.isdigit():  # a tool's file, put in the key layout
        file = file._replace(names_its_run=options.build is None)
        options = options.naming(place.run)
    return split(file, data, options)


def split(file: ShareFile, data: bytes, options: Options) -> Split:
    revision = digest(file.content.encode(), repr((options.labels, options.testbed, options.ci)).encode())
    try:
        with without_collector():
            return Split(_shares(file, data, options, revision))
    except UnreadableFileError as error:
        if isinstance(error, UnknownFormatError) and not file.is_named:
            return Split()
        job = options.job or options.ci.job
        build = options.build or options.ci.build
        if job and build:  # the run is recorded, so that `check` cannot pass an older build in its place
            branch = options.labels.branch or options.ci.branch
            return Split([Share(RunId(job, build), file, revision, rejected=str(error), branch=branch)])
        return refusal(file, str(error), revision)


def refusal(file: ShareFile, cause: str, revision: str) -> Split:
    """For a rejected file that has no one run of its own."""
    trouble = Outcome(files=1, rejected={fingerprint(file.url, revision): Problem(file.url, cause)})
    return Split(trouble=trouble, refused=Share(RunId("", ""), file, revision, rejected=cause))


def _shares(file: ShareFile, data: bytes, options: Options, revision: str) -> list[Share]:
    written = from_microseconds(file.modified)
    testbed = options.testbed or parse_job(options.job or "").testbed or DEFAULT_TESTBED
    origin = Origin(file.name.rpartition("/")[2], testbed, options.labels.time or written)
    results = [each for each in read_records(data, origin) if isinstance(each, Result)]
    if file.is_named and not results:
        raise UnreadableFileError("it holds no results; check that the benchmark ran")
    if results and results[0].is_exported:
        file = file._replace(is_export=True)
        # It says all there is to say of its runs. Options apply only if they were given for this very file.
        options = replace(options, ci=NO_CI) if file.is_named else Options(window=options.window)
        revision = revision if file.is_named else file.content
    undated = Undated(written, file.content[:12])
    runs = by_run(results, options, undated)
    is_history = len(runs) > 1
    starts = {run: min(each.start_time for each in own) for run, own in runs.items()}
    shares = []
    for run, listed in _listed(starts, file.modified).items():
        run_key("results", run)
        if not options.window.holds(starts[run]):
            continue
        own = runs[run]
        for result in own:
            result.testbed = options.testbed or result.testbed or testbed
        _require_one_of_each(own)
        packed = msgspec.msgpack.encode(own)
        if is_history:  # each run has its own revision, so a file that grows or is copied rewrites only its new runs
            revision = digest(packed.replace(msgspec.msgpack.encode(written), b""), b"%d" % listed.rank)
        share = Share(run, file, revision, packed, listed=listed)
        if options.labels != NO_LABELS or options.ci != NO_CI:
            supplied = _supply(own, options, is_history=is_history)
            share = share._replace(packed=msgspec.msgpack.encode(own), supplied=supplied)
        if not is_history and run.build.startswith(undated.name):
            share = share._replace(named_by="content", tests=digest(*(each.test_id.encode() for each in own)))
        elif is_history or run.build not in (options.build, options.ci.build, own[0].build):
            share = share._replace(named_by="file")
        shares.append(share._replace(branch=next(filter(None, (each.branch for each in own)), None)))
    return shares


def _supply(results: list[Result], options: Options, *, is_history: bool) -> frozenset[str]:
    """Fill in what options and CI say, and return the labels that this changed."""
    changes = set()
    for result in results:
        before = _labels_of(result)
        options.labels.supply(result, is_history=is_history)
        options.ci.supply(result, is_history=is_history, has_branch_option=bool(options.labels.branch))
        changes.add((before, _labels_of(result)))
    return frozenset(name for pair in changes for name, old, new in zip(LABELS, *pair, strict=True) if old != new)


def _listed(starts: dict[RunId, datetime], written: int) -> dict[RunId, Listed]:
    """The place of each run, from the oldest end of the file. A file may list its newest run first."""
    falling = sum((later < earlier) - (later > earlier) for earlier, later in pairwise(starts.values()))
    ranks: Counter[tuple[str, datetime]] = Counter()
    found = {}
    for row, run in enumerate(reversed(starts) if falling > 0 else starts):
        found[run] = Listed(written, row, ranks[run.job, starts[run]])
        ranks[run.job, starts[run]] += 1
    return found


def _require_one_of_each(results: list[Result]) -> None:
    """The run would keep one of them, and lose the others."""
    (((test_id, place), count),) = Counter((each.test_id, place_of(each)) for each in results).most_common(1)
    if count > 1:
        raise UnreadableFileError(
            f"{count} results of {test_id[:80]!r} on the testbed {place[0]!r} would share a run, which holds one; "
            "give them different names, builds or testbeds, and do not join testbeds with --testbed"
        )
