"""Judging result files against a lake that does not have them, and is not written to."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from tempfile import TemporaryDirectory

import polars as pl

from benchlake.etl.analysis.build import build_snapshot
from benchlake.etl.analysis.facts import Facts, read_facts
from benchlake.etl.analysis.refresh import recent_facts
from benchlake.etl.ingest.builds.loading import RunTask, load_run
from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.discovery.key_layout import as_text
from benchlake.etl.ingest.discovery.sources import Source
from benchlake.etl.ingest.standalone_files.run_names import DEFAULT_JOB
from benchlake.etl.ingest.standalone_files.splitting import StandaloneFile, split_file
from benchlake.etl.ingest.standalone_files.storing import store_fragments
from benchlake.etl.lake.lake import LakeStore, StoredRun
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.schemas import TIME
from benchlake.etl.storage import Access
from benchlake.etl.workers.executors import Executor
from benchlake.etl.workflows.gate.check import CheckRequest, Judgement, check_build
from benchlake.etl.workflows.gate.files import load_whole, require_loaded
from benchlake.models.errors import BenchlakeError, DamagedLakeError, UsageError
from benchlake.models.history.streams import branch_build, side_branch
from benchlake.models.settings import Settings
from benchlake.models.times import ZONE_SKEW

_BRANCH = "unmerged"
"""The made-up branch on which the files are judged."""


class _LakeWithCandidate(LakeStore):
    """A lake that reads one run from another lake, and all other runs from its own storage."""

    def __init__(self, lake: LakeStore, other: LakeStore, run: RunId) -> None:
        self.storage = lake.storage
        self.url = lake.url
        self._lake = lake
        self._other = other
        self._run = run

    def read_run(self, run: RunId, columns: Sequence[str] | None = None) -> StoredRun:
        return (self._other if run == self._run else self._lake).read_run(run, columns)

    def read_rows(
        self, table: str, run: RunId, test_ids: Collection[str] | None = None, columns: Sequence[str] | None = None
    ) -> pl.DataFrame:
        return (self._other if run == self._run else self._lake).read_rows(table, run, test_ids, columns)

    def read_file(self, key: str) -> bytes | None:
        return self._other.read_file(key) or self._lake.read_file(key)


def is_per_patch(path: str) -> bool:
    """True if the path holds the trees of a per-patch or bisect build, and so brings its own reference."""
    return any(file.position.side for build in Source(path, Access()).builds() for file in build.files)


def check_candidate(path: str, settings: Settings, options: IngestOptions, request: CheckRequest) -> Judgement:
    """Judge the files at `path` as the newest build of a branch, whatever time and branch they name themselves."""
    lake = LakeStore(settings.lake)
    with TemporaryDirectory(prefix="benchlake-") as folder:
        scratch = LakeStore(folder)
        _load_files(scratch, Source(path, Access()), _candidate_options(lake, options))
        if not lake.exists():
            cure = "name one with --lake, or give --ref and --cmp a path each"
            raise UsageError(f"{as_text(path)} has no csit_parent or csit_current, and {lake.url} is no lake; {cure}")
        if len(runs := list(scratch.revisions())) > 1:
            raise UsageError(f"{as_text(path)} holds {len(runs)} runs; check one, or join its files with --build")
        if not runs:
            return Judgement(as_text(path), "anything", notes=(f"{as_text(path)} has no results.",))
        past = _facts_without(lake, runs[0], settings)
        own = _as_newest(read_facts(scratch, runs)[0])
        combined = _LakeWithCandidate(lake, scratch, runs[0])
        snapshot = build_snapshot(combined, [*past, own], settings).snapshot
        run = snapshot.runs.filter(job=runs[0].job, build=runs[0].build).row(0, named=True)
        judged = check_build(combined, snapshot, settings, request, run)
    return replace(judged, subject=as_text(path))


def _candidate_options(lake: LakeStore, options: IngestOptions) -> IngestOptions:
    """The options that load the files as a build of the made-up branch.

    The files hide a stored run of the same name. If that run is another branch's, they get a name of their own.
    """
    job = options.job or options.ci.job or DEFAULT_JOB
    build = options.build or options.ci.build
    if build and (branch := side_branch(options.ci.branch)):
        stored = lake.read_run(RunId(job, build), ["branch"]).results["branch"]
        if branch not in stored:
            options = replace(options, build=branch_build(build, branch))
    return replace(options, labels=options.labels._replace(branch=_BRANCH))


def _load_files(scratch: LakeStore, source: Source, options: IngestOptions) -> None:
    """Load every result file of `source` into the scratch lake. A file that cannot be read is an error."""
    for build in source.builds():
        if build.files:
            run = build.files[0].position.run
            run = RunId(options.job or run.job, options.build or run.build)
            task = RunTask(run, source.storage, build.files, options.testbed, labels=options.labels)
            load_whole(scratch, [(run, load_run(scratch, task._replace(profiles=options.profiles)))], options)
    if source.errors:
        raise BenchlakeError(source.errors[0])
    for entry in sorted(source.standalone_files):
        shares, trouble, _ = split_file(options, StandaloneFile(source.storage, entry, source.is_file))
        if shares and shares[0].file.only_fills_gaps:
            continue
        if trouble:
            require_loaded(trouble)
        load_whole(scratch, store_fragments(scratch, shares, options, Executor()), options)


def _facts_without(lake: LakeStore, run: RunId, settings: Settings) -> list[Facts]:
    """The facts of the lake's recent runs but `run`."""
    revisions = {each: revision for each, revision in lake.revisions().items() if each != run}
    parts, damaged = recent_facts(lake, revisions, settings, Executor())
    if damaged:
        raise DamagedLakeError(damaged[0])
    return parts


def _as_newest(facts: Facts) -> Facts:
    """The facts of one run, as a pull request that follows every stored run."""
    # Ingest accepts times of up to ZONE_SKEW ahead.
    time = datetime.now(UTC) + ZONE_SKEW + timedelta(days=1)
    results = facts.results.with_columns(
        start_time=pl.lit(time, TIME),
        pull_request=pl.lit(_BRANCH, pl.Categorical),
        branch=pl.lit(_BRANCH, pl.Categorical),
    )
    return facts._replace(runs=facts.runs.with_columns(start_time=pl.lit(time, TIME)), results=results)
