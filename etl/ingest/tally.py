"""Adding up the outcomes of an ingest's runs in its report, and logging what the user should know."""

import logging
from collections.abc import Iterable, Iterator

from benchlake.etl.analysis.facts import Facts
from benchlake.etl.ingest.discovery.key_layout import as_text
from benchlake.etl.ingest.history import IngestReport, Problem
from benchlake.etl.ingest.reported_rejections import ReportedRejections
from benchlake.etl.ingest.runs.storing import LoadOutcome
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.models.errors import StorageError

# So many failed runs in a row mean that the disk is full or the service is down.
FAILURES_IN_A_ROW = 10
# The report becomes one line of the lake's history, so it lists only this many rejected files, and this many errors.
PROBLEMS_KEPT = 100

log = logging.getLogger(__name__)


class Tally:
    """Fills in the report of one ingest."""

    def __init__(self, lake: LakeStore, report: IngestReport) -> None:
        self._lake = lake
        self._report = report
        self.rejections = ReportedRejections(lake)
        self.written: list[Facts] = []
        """The facts that came with the outcomes."""

    def count(self, outcomes: Iterable[tuple[RunId | None, LoadOutcome]]) -> Iterator[int]:
        """Enter each outcome in the report, and yield how many are done. Raises StorageError during an outage."""
        changed_runs: set[RunId | None] = set()
        failures = 0
        for done, (run, outcome) in enumerate(outcomes, 1):
            if done == 1 and not self._report.dry_run:
                self._lake.create()
            if outcome.results:
                changed_runs.add(run)
                self._report.runs = len(changed_runs)
            self._add(run, outcome)
            yield done
            failures = failures + 1 if outcome.is_outage else 0
            if failures >= FAILURES_IN_A_ROW:
                raise StorageError(f"stopped after {failures} failed runs in a row; the next ingest goes on from here")

    def fail(self, message: str) -> None:
        """Mark the ingest as failed, and log the message unless it was logged before."""
        report = self._report
        report.status = "failed"
        message = as_text(message)
        if message not in report.errors and len(report.errors) < PROBLEMS_KEPT:
            log.error("%s", message)
            report.errors.append(message)

    def _add(self, run: RunId | None, outcome: LoadOutcome) -> None:
        report = self._report
        newly_rejected = self.rejections.take_new(outcome.rejected)
        if outcome.facts:
            self.written.append(outcome.facts)
        report.results += outcome.results
        report.files += outcome.files
        report.rejected += len(newly_rejected)
        report.replaced += len(outcome.replaced)
        report.profiles += outcome.profiles
        report.damaged += len(outcome.damaged)
        report.rejected_files += newly_rejected[: PROBLEMS_KEPT - len(report.rejected_files)]
        self._log(run, outcome, newly_rejected)
        for message in outcome.errors:
            self.fail(message)

    def _log(self, run: RunId | None, outcome: LoadOutcome, newly_rejected: list[Problem]) -> None:
        if run and outcome.files and self._report.dry_run:
            log.info("would load %s: %d results from %d files", run, outcome.results, outcome.files)
        for problem in newly_rejected:
            log.warning("rejected %s: %s", problem.url, problem.cause)
        for problem in outcome.rejected.values():
            # An old rejection is repeated only to a user who named that very file.
            is_named = outcome.repeats_rejections or problem.url in self._report.sources
            if is_named and problem not in newly_rejected:
                log.warning("%s is still rejected: %s", problem.url, problem.cause)
        for problem in outcome.replaced:
            log.warning("corrected by %s: %s", problem.url, problem.cause)
        for remark in outcome.remarks:
            log.warning("%s", remark)
        for problem in outcome.damaged:
            log.warning("loaded %s in part: %s", problem.url, problem.cause)
