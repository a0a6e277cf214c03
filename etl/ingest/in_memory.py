"""Storing results that a program made, without a file."""

import time
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime

from benchlake.etl.analysis.refresh import SnapshotRefresh
from benchlake.etl.ingest.commits import store_commits
from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.discovery.file_identity import digest
from benchlake.etl.ingest.runs.storing import LoadOutcome
from benchlake.etl.ingest.standalone_files.fragments import FragmentFile
from benchlake.etl.ingest.standalone_files.splitting import split_content
from benchlake.etl.ingest.standalone_files.storing import store_fragments
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.migration import begin_migration
from benchlake.etl.lake.upkeep import tidy_lake
from benchlake.etl.snapshot.store import remove_superseded
from benchlake.etl.workers.executors import Executor
from benchlake.models.errors import BenchlakeError, UnreadableFileError
from benchlake.models.settings import Settings


def add_document(lake: LakeStore, data: bytes, settings: Settings, options: IngestOptions = IngestOptions()) -> int:  # noqa: B008
    """Store a document, such as plain JSON, and update the snapshot. Returns how many results were new or changed.

    The lake is made if there is none. Nothing is stored from a document that cannot be read or is refused.
    """
    content = digest(data)
    name = f"added-{content[:12]}"
    options = replace(options, aliases=settings.aliases)
    file = FragmentFile(url=name, name=name, modified=time.time_ns() // 1000, content=content)
    fragments, trouble, _ = split_content(file, data, options)
    # Each call without a time or a build is a measurement of its own, even if its values are the last one's.
    fragments = [
        fragment._replace(run=fragment.run._replace(build=_new_build())) if fragment.named_by == "content" else fragment
        for fragment in fragments
    ]
    _require_accepted([trouble] if trouble else [])
    if lake.exists():  # a dry run first, so that a document of several runs is stored whole or not at all
        _require_accepted(
            each for _, each in store_fragments(lake, fragments, replace(options, dry_run=True), Executor())
        )
    elif cause := next((fragment.rejected for fragment in fragments if fragment.rejected), None):
        raise UnreadableFileError(cause)
    lake.create()
    begin_migration(lake)
    outcomes = [each for _, each in store_fragments(lake, fragments, options, Executor())]
    tidy_lake(lake, Executor())
    refresh = SnapshotRefresh(lake, settings, Executor())
    errors = [error for each in outcomes for error in each.errors]
    try:
        if settings.git:
            store_commits(lake, settings.git_folder, refresh.measured_commits())
    finally:
        errors += refresh.publish()
    if errors:
        raise BenchlakeError(errors[0])
    _require_accepted(outcomes)  # another writer may have come between
    remove_superseded(lake, datetime.now(UTC))
    return sum(each.results for each in outcomes)


def _new_build() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"


def _require_accepted(outcomes: Iterable[LoadOutcome]) -> None:
    """Raise the first rejection as an UnreadableFileError, in the words of `Lake` and not of the command line."""
    for outcome in outcomes:
        for problem in outcome.rejected.values():
            cause = problem.cause.replace("this file its own --testbed or --build", "it its own testbed or build")
            raise UnreadableFileError(cause.replace("--replace", "replace=True"))
