"""One ingest: load what is new, then bring the snapshot up to date."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import chain, tee

from benchlake.etl.analysis.refresh import refresh_snapshot
from benchlake.etl.ingest import history
from benchlake.etl.ingest.history import Problem, Report
from benchlake.etl.ingest.key_layout import as_text
from benchlake.etl.ingest.listings import update_listings
from benchlake.etl.ingest.load import load_run
from benchlake.etl.ingest.load_loose import load_loose
from benchlake.etl.ingest.notices import Notices
from benchlake.etl.ingest.plan import Options, Plan
from benchlake.etl.ingest.sources import Source
from benchlake.etl.ingest.storing import Outcome
from benchlake.etl.lake.lake import Lake
from benchlake.etl.lake.layout import RunId
from benchlake.etl.snapshot.store import remove_superseded
from benchlake.etl.snapshot.writers import writing
from benchlake.etl.workers.executors import Executor
from benchlake.models.errors import BenchlakeError, StorageError
from benchlake.models.settings import Settings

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
    report = Report(now or datetime.now(UTC), [as_text(source.url) for source in sources], dry_run=options.dry_run)

    def load(notices: Notices) -> None:
        try:
            _load(lake, sources, executor, replace(options, aliases=settings.aliases), progress, report, notices)
        finally:
            for message in (message for source in sources for message in source.errors):
                _fail(report, message)

    return load_and_publish(lake, load, settings, executor, report, progress)


def load_and_publish(
    lake: Lake,
    load: Callable[[Notices], None],
    settings: Settings,
    executor: Executor,
    report: Report,
    progress: Progress,
) -> Report:
    """Failures are logged and end up in the report: whatever could be loaded is still published."""
    started = datetime.now(UTC)
    notices = Notices(lake)
    try:
        lake.exists()
    except BenchlakeError as error:
        _fail(report, str(error))
        return report
    with nullcontext() if report.dry_run else writing(lake):
        try:
            load(notices)
        except BenchlakeError as error:
            _fail(report, str(error))
        is_kept = not report.dry_run and (not report.errors or _can_open(lake))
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
    outcomes = chain(_load_builds(plan, sources, executor, notices), load_loose(lake, sources, executor, options))
    for done in tally(lake, outcomes, report, notices):
        seen = done + plan.unchanged
        progress("Loading", seen, max(seen, sum(source.found + len(source.loose) for source in sources)))
    if plan.noted and not options.dry_run:
        update_listings(lake, lambda listings: listings | plan.noted)


def tally(
    lake: Lake, outcomes: Iterable[tuple[RunId | None, Outcome]], report: Report, notices: Notices
) -> Iterator[int]:
    """Enter each outcome in the report, and yield how many are done."""
    changed: set[RunId | None] = set()
    failures = 0
    for done, (run, outcome) in enumerate(outcomes, 1):
        if done == 1 and not report.dry_run:
            lake.create()
        if outcome.results:
            changed.add(run)
            report.runs = len(changed)
        _count(report, run, outcome, notices.take_new(outcome.rejected))
        yield done
        if (failures := failures + 1 if outcome.is_outage else 0) >= FAILURES_IN_A_ROW:
            raise StorageError(f"stopped after {failures} failed runs in a row; the next ingest goes on from here")


def _load_builds(
    plan: Plan, sources: Sequence[Source], executor: Executor, notices: Notices
) -> Iterator[tuple[RunId | None, Outcome]]:
    planned, to_load = tee(plan.tasks(sources))
    load = partial(load_run, plan.lake, dry_run=plan.options.dry_run)
    outcomes = executor.map_by_weight(load, (each.task for each in to_load))
    for each, outcome in zip(planned, outcomes, strict=True):
        plan.finished(each, outcome, is_reported=notices.are_reported(outcome.rejected))
        yield each.task.run, outcome


def _count(report: Report, run: RunId | None, outcome: Outcome, rejected: list[Problem]) -> None:
    report.results += outcome.results
    report.files += outcome.files
    report.rejected += len(rejected)
    report.replaced += len(outcome.replaced)
    report.damaged += len(outcome.damaged)
    report.rejected_files += rejected[: PROBLEMS_KEPT - len(report.rejected_files)]
    if run and outcome.files and report.dry_run:
        log.info("would load %s: %d results from %d files", run, outcome.results, outcome.files)
    for problem in rejected:
        log.warning("rejected %s: %s", problem.url, problem.cause)
    for problem in outcome.rejected.values():
        if problem not in rejected and problem.url in report.sources:
            log.warning("%s is still rejected: %s", problem.url, problem.cause)
    for problem in outcome.replaced:
        log.warning("corrected by %s: %s", problem.url, problem.cause)
    for remark in outcome.remarks:
        log.warning("%s", remark)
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
    report.status = "failed"
    message = as_text(message)
    if message not in report.errors and len(report.errors) < PROBLEMS_KEPT:
        log.error("%s", message)
        report.errors.append(message)
