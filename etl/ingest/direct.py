"""Storing results that a program made, without a file."""

import time
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime

from benchlake.etl.analysis.refresh import refresh_snapshot
from benchlake.etl.ingest.file_names import digest
from benchlake.etl.ingest.load_shares import load_shares
from benchlake.etl.ingest.loose import split
from benchlake.etl.ingest.plan import Options
from benchlake.etl.ingest.shares import ShareFile
from benchlake.etl.ingest.storing import Outcome
from benchlake.etl.lake.lake import Lake
from benchlake.etl.snapshot.store import remove_superseded
from benchlake.etl.workers.executors import Executor
from benchlake.models.errors import BenchlakeError, UnreadableFileError
from benchlake.models.settings import Settings


def add_document(lake: Lake, data: bytes, settings: Settings, options: Options = Options()) -> int:  # noqa: B008
    """Store a document, such as plain JSON, and update the snapshot. Returns how many results were new or changed.

    The lake is made if there is none. Nothing is stored from a document that cannot be read or is refused.
    """
    content = digest(data)
    name = f"added-{content[:12]}"
    options = replace(options, aliases=settings.aliases)
    shares, trouble, _ = split(ShareFile(name, name, time.time_ns() // 1000, content), data, options)
    # Each call without a time or a build is a measurement of its own, even if its values are the last one's.
    shares = [
        share._replace(run=share.run._replace(build=_new_build())) if share.named_by == "content" else share
        for share in shares
    ]
    _require_accepted([trouble] if trouble else [])
    if lake.exists():
        _require_accepted(each for _, each in load_shares(lake, shares, replace(options, dry_run=True), Executor()))
    elif cause := next((share.rejected for share in shares if share.rejected), None):
        raise UnreadableFileError(cause)
    lake.create()
    outcomes = [each for _, each in load_shares(lake, shares, options, Executor())]
    errors = [*(error for each in outcomes for error in each.errors), *refresh_snapshot(lake, settings, Executor())]
    if errors:
        raise BenchlakeError(errors[0])
    _require_accepted(outcomes)  # another writer may have come between
    remove_superseded(lake, datetime.now(UTC))
    return sum(each.results for each in outcomes)


def _new_build() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"


def _require_accepted(outcomes: Iterable[Outcome]) -> None:
    for outcome in outcomes:
        for problem in outcome.rejected.values():
            cause = problem.cause.replace("this file its own --testbed or --build", "it its own testbed or build")
            raise UnreadableFileError(cause.replace("--replace", "replace=True"))
