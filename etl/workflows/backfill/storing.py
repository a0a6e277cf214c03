"""Storing a backfill's runs: as plain JSON files, through an ordinary ingest."""

import tempfile
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from benchlake.etl.formats.csit_model import Json
from benchlake.etl.formats.plain_entries import VERSION
from benchlake.etl.git.command import git
from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.discovery.sources import Source
from benchlake.etl.ingest.pipeline import ingest
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.storage import Access
from benchlake.etl.testbed.agent.environment import describe_machine, git_facts
from benchlake.etl.workers.executors import Executor
from benchlake.etl.workflows.backfill.known import SeriesName
from benchlake.etl.workflows.backfill.request import BackfillRequest
from benchlake.etl.workflows.backfill.rounds import CorrectedRun
from benchlake.etl.workflows.measuring.benchmarks import ALL_TESTS, Profiles
from benchlake.models.errors import BenchlakeError
from benchlake.models.records import Result
from benchlake.models.settings import Settings


class CommitRun(NamedTuple):
    """A run that is ready to be stored."""

    commit: str
    start: datetime
    run: CorrectedRun
    profiles: Profiles


def store_runs(lake: LakeStore, settings: Settings, request: BackfillRequest, runs: Sequence[CommitRun]) -> None:
    """Ingest the runs with the repository's commits, and analyse the lake. Raises BenchlakeError."""
    settings = msgspec.structs.replace(settings, git=str(request.repository.root))
    options = IngestOptions(job=request.site.job, testbed=request.site.testbed)
    with tempfile.TemporaryDirectory(prefix="benchlake-backfill-") as folder:
        files = [_write_run(Path(folder) / run.commit, request, run) for run in runs]
        report = ingest(lake, [Source(str(file), Access()) for file in files], settings, Executor(), options)
    if causes := [*report.errors, *(problem.cause for problem in report.rejected_files)]:
        raise BenchlakeError(f"the run of {runs[0].commit[:12]} could not be stored: {causes[0]}")


def _write_run(folder: Path, request: BackfillRequest, stored: CommitRun) -> Path:
    """Write a run's file with its profiles beside it, and return its path."""
    folder.mkdir()
    profile_names = {test_id: f"{number}.profile" for number, test_id in enumerate(stored.profiles)}
    for test_id, name in profile_names.items():
        (folder / name).write_bytes(stored.profiles[test_id])
    document = {
        "benchlake": VERSION,
        "time": stored.start.isoformat(),
        **_code_facts(request, stored.commit),
        "environment": describe_machine(),
        "results": [
            _stated(entry | {"profile": profile_names.get(result.test_id, profile_names.get(ALL_TESTS))})
            for result in stored.run.results
            for entry in _entries(result, stored.run)
        ],
    }
    path = folder / "backfill.json"
    path.write_bytes(msgspec.json.encode(_stated(document)))
    return path


def _code_facts(request: BackfillRequest, commit: str) -> Json:
    """The plain format's keys that say what was measured."""
    root = request.repository.root
    seconds, _, subject = git(root, "log", "-1", "--no-show-signature", "--format=%ct %s", commit).partition(" ")
    # A committer's clock may have been wrong, and ingest refuses a time in the future.
    time = datetime.fromtimestamp(min(int(seconds or 0), datetime.now(UTC).timestamp()), UTC)
    return {
        "commit": commit,
        "commit_time": time.isoformat(),
        "commit_subject": subject,
        "branch": request.branch,
        "repository": git_facts(root).get("repository"),
    }


def _entries(result: Result, run: CorrectedRun) -> Iterator[Json]:
    """The result as entries of the plain format: one for each metric, or one for its failure."""
    test: Json = {
        "test": result.test_id,
        "name_params": result.parameters or None,
        "name_suite": result.dimensions.suite,
        "tags": result.tags or None,
        "hosts": result.hosts or None,
        "environment": result.environment or None,
        "passed": result.passed,
        "message": result.message or None,
    }
    if not result.measurements:
        yield test
    for number, each in enumerate(result.measurements):
        yield test | {
            "metric": each.metric,
            "value": each.value,
            "samples": each.trials,
            "unit": each.unit,
            "better": each.better,
            "details": {"measured": run.measured[SeriesName(result.test_id, each.metric)]},
            "telemetry": result.telemetry if result.telemetry and not number else None,
        }


def _stated(keys: Json) -> Json:
    return {key: value for key, value in keys.items() if value is not None}
