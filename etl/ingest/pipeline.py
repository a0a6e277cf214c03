"""One ingest: load what is new, then bring the snapshot up to date."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import tee

from etl.executors import Executor
from etl.ingest import history
from etl.ingest.history import Problem, Report
from etl.ingest.key_layout import as_text
from etl.ingest.listings import update_listings
from etl.ingest.load import Outcome, load_run
from etl.ingest.notices import Notices
from etl.ingest.plan import Options, Plan
from etl.ingest.sources import Source
from etl.lake.lake import Lake
from etl.lake.layout import RunId
from etl.snapshot.refresh import refresh_snapshot
from etl.snapshot.store import remove_superseded
from models.errors import BenchlakeError, StorageError
from models.settings import Settings

# So many failed runs in a row mean that the disk is full or the service is down.
FAILURES_IN_A_ROW = 10
PROBLEMS_KEPT = 100

Progress = Callable[[str, int, int], None]
"""Is told the stage, the builds done and the builds found."""

log = logging.getLogger(__name__)


def ingest(
    lake: Lake,
    sources: Sequence[Source],
    settings: Settings,
    executor: Executor,
    options: Options = Options(),  # noqa: B008 - frozen
    progress: Progress = lambda stage, done, found: None,
    now: datetime | None = None,
) -> Report:
    """Failures are logged and end up in the report: whatever could be loaded is still published."""
    started = datetime.now(UTC)
    report = Report(now or started, [as_text(source.url) for source in sources], dry_run=options.dry_run)
    notices = Notices(lake)
    try:
        lake.exists()
    except BenchlakeError as error:
        _fail(report, str(error))
        return report
    try:
        _load(lake, sources, executor, options, progress, report, notices)
    except BenchlakeError as error:
        _fail(report, str(error))
    for message in (message for source in sources for message in source.errors):
        _fail(report, message)
    is_kept = not options.dry_run and (not report.errors or _can_open(lake))
    if is_kept:
        progress("Analysing", 0, 0)
        _publish(lake, settings, executor, report)
    report.seconds = round((datetime.now(UTC) - started).total_seconds(), 3)
    report.status = "failed" if report.errors else "rejected" if report.rejected else "ok"
    if is_kept:
        try:
            history.record(lake, report)
            if report.status == "rejected":  # last of all: until here, the next ingest would report them again
                notices.mark_reported()
        except BenchlakeError as error:
            _fail(report, str(error))
    return report


def _load(
    lake: Lake,
    sources: Sequence[Source],
    executor: Executor,
    options: Options,
    progress: Progress,
    report: Report,
    notices: Notices,
) -> None:
    plan = Plan(lake, options, report.start_time)
    planned, to_load = tee(plan.tasks(sources))
    outcomes = executor.map(partial(load_run, lake, dry_run=options.dry_run), (each.task for each in to_load))
    changed: set[RunId] = set()
    failures = 0
    for done, (each, outcome) in enumerate(zip(planned, outcomes, strict=True), 1):
        if done == 1 and not options.dry_run:
            lake.create()
        plan.finished(each, outcome, is_reported=notices.are_reported(outcome.rejected))
        if outcome.results:
            changed.add(each.task.run)
            report.runs = len(changed)
        _count(report, each.task.run, outcome, notices.take_new(outcome.rejected))
        progress("Loading", done + plan.unchanged, sum(source.found for source in sources))
        if (failures := failures + 1 if outcome.is_outage else 0) >= FAILURES_IN_A_ROW:
            raise StorageError(f"stopped after {failures} failed runs in a row; the next ingest goes on from here")
    if plan.noted and not options.dry_run:
        update_listings(lake, lambda listings: listings | plan.noted)


def _count(report: Report, run: RunId, outcome: Outcome, rejected: list[Problem]) -> None:
    report.results += outcome.results
    report.files += outcome.files
    report.rejected += len(rejected)
    report.damaged += len(outcome.damaged)
    report.rejected_files += rejected[: PROBLEMS_KEPT - len(report.rejected_files)]
    if outcome.files and report.dry_run:
        log.info("would load %s: %d results from %d files", run, outcome.results, outcome.files)
    for problem in rejected:
        log.warning("rejected %s: %s", problem.url, problem.cause)
    for problem in outcome.damaged:
        log.warning("loaded %s in part: %s", problem.url, problem.cause)
    for message in outcome.errors:
        _fail(report, message)


def _publish(lake: Lake, settings: Settings, executor: Executor, report: Report) -> None:
    try:
        lake.create()
        for message in refresh_snapshot(lake, settings, executor):
            _fail(report, message)
        remove_superseded(lake, report.start_time)
    except BenchlakeError as error:
        _fail(report, str(error))


def _can_open(lake: Lake) -> bool:
    """A first ingest that failed at once, as with a mistyped source, leaves no empty lake behind."""
    with suppress(StorageError):
        return lake.exists()
    return False


def _fail(report: Report, message: str) -> None:
    report.status, message = "failed", as_text(message)
    if message not in report.errors and len(report.errors) < PROBLEMS_KEPT:
        log.error("%s", message)
        report.errors.append(message)
