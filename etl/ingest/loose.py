"""Files outside the key layout. Their content decides their runs, so each is first split into a share for each run."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from etl.formats import MAX_FILE_BYTES, read_records
from etl.ingest.ci import NO_CI
from etl.ingest.history import Problem
from etl.ingest.key_layout import as_text, locate
from etl.ingest.load import DEFAULT_TESTBED
from etl.ingest.notices import fingerprint
from etl.ingest.plan import Options
from etl.ingest.shares import Share, without_collector
from etl.ingest.storing import Outcome
from etl.lake.layout import RunId, run_key
from etl.storage import Entry, Storage
from models.errors import MissingObjectError, StorageError, UnknownFormatError, UnreadableFileError
from models.job_names import MAIN_BRANCHES, parse_job
from models.records import Origin, Result

DEFAULT_JOB = "benchmarks"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class LooseFile(NamedTuple):
    source: Storage
    entry: Entry
    is_named: bool
    """Whether the user named the file, and not just a folder that it is in."""


class Document(NamedTuple):
    url: str
    key: str
    data: bytes
    modified: int


class Split(NamedTuple):
    shares: Sequence[Share] = ()
    trouble: Outcome | None = None
    """What went wrong that no run will record."""


def split_file(options: Options, file: LooseFile) -> Split:
    url = as_text(file.source.url_of(file.entry.key))
    try:
        data = file.source.read(file.entry.key, MAX_FILE_BYTES + 1).data
    except StorageError as error:
        return Split() if isinstance(error, MissingObjectError) else Split(trouble=Outcome(errors=[str(error)]))
    if "/" in (place := locate(url)).key and place.run.build.isdigit():  # a tool's file, put in the key layout
        options = options.naming(place.run)
    return split(Document(url, as_text(file.entry.key), data, file.entry.modified), options, is_named=file.is_named)


def split(document: Document, options: Options, *, is_named: bool = True) -> Split:
    digest = _digest(document.data, repr((options.labels, options.testbed, options.ci)).encode())
    try:
        with without_collector():
            return Split(_shares(document, options, digest, is_named=is_named))
    except UnreadableFileError as error:
        if isinstance(error, UnknownFormatError) and not is_named:
            return Split()
        job, build = options.job or options.ci.job, options.build or options.ci.build
        if job and build:  # the run is recorded, so that `check` cannot pass an older build in its place
            run = RunId(job, build)
            return Split([Share(run, document.url, document.key, digest, document.modified, rejected=str(error))])
        problem = Problem(document.url, str(error))
        return Split(trouble=Outcome(files=1, rejected={fingerprint(document.url, digest): problem}))


def _shares(document: Document, options: Options, digest: str, *, is_named: bool) -> list[Share]:
    written = _EPOCH + timedelta(microseconds=document.modified)
    testbed = options.testbed or parse_job(options.job or "").testbed or DEFAULT_TESTBED
    origin = Origin(document.key.rpartition("/")[2], testbed, options.labels.time or written)
    results = [each for each in read_records(document.data, origin) if isinstance(each, Result)]
    if is_named and not results:
        raise UnreadableFileError("it holds no results; check that the benchmark ran")
    # A copy of a file has another time, which must not make another run.
    runs = _by_run(results, options, undated={written: _digest(document.data)[:12]})
    shares = []
    for run, own in runs.items():
        run_key("results", run)
        if not options.window.holds(min(each.start_time for each in own)):
            continue
        for result in own:
            result.testbed = options.testbed or result.testbed or testbed
            options.labels.supply(result)
            _supply_from_ci(result, options, is_history=len(runs) > 1)
        _require_one_of_each(own)
        packed = msgspec.msgpack.encode(own)
        # Each run of a history has its own revision, so a file that grows rewrites only its new runs.
        is_dated = len(runs) > 1 and all(each.start_time != written for each in own)
        revision = _digest(packed) if is_dated else digest
        shares.append(Share(run, document.url, document.key, revision, document.modified, packed))
    return shares


def _require_one_of_each(results: list[Result]) -> None:
    """The run would keep one of them, and lose the others."""
    (((test_id, testbed, _, _), count),) = Counter(
        (each.test_id, each.testbed, each.side, each.repeat) for each in results
    ).most_common(1)
    if count > 1:
        raise UnreadableFileError(
            f"{count} results of {test_id[:80]!r} on the testbed {testbed!r} would share a run, which holds one; "
            "give them different names, builds or testbeds, and do not join testbeds with --testbed"
        )


def _supply_from_ci(result: Result, options: Options, *, is_history: bool) -> None:
    ci = options.ci
    if ci == NO_CI:
        return
    result.repository = result.repository or ci.repository
    if not is_history:
        result.commit = result.commit or ci.commit
    if ci.branch and not options.labels.branch:
        # Tools see a detached head in CI, or a fork's own main; only a history knows its branches better.
        is_doubtful = not result.branch or (result.branch in MAIN_BRANCHES and ci.branch not in MAIN_BRANCHES)
        if is_doubtful or not is_history:
            result.branch = ci.branch


def _by_run(results: list[Result], options: Options, undated: dict[datetime, str]) -> dict[RunId, list[Result]]:
    """A name from outside never merges what the file keeps apart, since a run holds one result of each test."""
    by_job: dict[str | None, list[Result]] = defaultdict(list)
    for result in results:
        by_job[result.job].append(result)
    runs: dict[RunId, list[Result]] = defaultdict(list)
    for own_job, own in by_job.items():
        names = (options.job, own_job) if len(by_job) == 1 else (own_job, options.job)
        job = names[0] or names[1] or options.ci.job or DEFAULT_JOB
        builds = _by_build(own)
        for key, members in builds.items():
            build = key if isinstance(key, str) else None
            if len(builds) == 1:
                build = options.build or build or options.ci.build
            runs[RunId(job, build or _build_name(members, undated))] += members
    return runs


def _by_build(results: list[Result]) -> dict[object, list[Result]]:
    """By the name of the build. Results without one part by their code, and by time where a test comes again."""
    builds: dict[object, list[Result]] = defaultdict(list)
    unnamed: list[Result] = []
    for result in results:
        (builds[result.build] if result.build else unnamed).append(result)
    for build, own in list(builds.items()):
        if len({each.branch for each in own} - {None}) > 1:  # branches that each count their builds
            for result in builds.pop(build):
                builds[f"{result.branch}-{build}" if _side_branch(result) else build].append(result)
    by_code = defaultdict(list)
    for result in sorted(unnamed, key=lambda each: each.start_time):
        by_code[result.commit, result.dut_version, result.release, result.branch].append(result)
    for code, own in by_code.items():
        repeats = Counter((each.test_id, each.testbed) for each in own).most_common(1)[0][1] > 1
        for result in own:
            builds[code, result.start_time if repeats else None].append(result)
    return builds


def _build_name(results: list[Result], undated: dict[datetime, str]) -> str:
    first = results[0]
    when = undated.get(first.start_time) or f"{first.start_time.astimezone(UTC):%Y%m%dT%H%M%S.%f}".removesuffix(
        ".000000"
    )
    code = (_side_branch(first), first.release, first.dut_version)
    return "-".join(filter(None, (when, *dict.fromkeys(code), (first.commit or "")[:10])))


def _side_branch(result: Result) -> str | None:
    return None if result.branch in MAIN_BRANCHES else result.branch


def _digest(*parts: bytes) -> str:
    digest = blake2b(digest_size=12)
    for part in parts:
        digest.update(part)
    return digest.hexdigest()
