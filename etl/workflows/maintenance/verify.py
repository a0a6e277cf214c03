"""Checking a whole lake, and rebuilding what is derived."""

import logging
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import partial
from typing import Literal

import msgspec
from msgspec.structs import replace

from benchlake.etl.analysis.refresh import derive_snapshot, refresh_snapshot
from benchlake.etl.ingest.discovery.key_layout import run_of_folder
from benchlake.etl.ingest.discovery.listings import Listings, update_listings
from benchlake.etl.ingest.pipeline import ProgressCallback, ignore_progress
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.migration import begin_migration
from benchlake.etl.lake.schemas import TABLES
from benchlake.etl.lake.upkeep import tidy_lake
from benchlake.etl.lake.withdrawals import recorded_withdrawals
from benchlake.etl.snapshot.files import BrokenSnapshotError, SnapshotFiles
from benchlake.etl.snapshot.pointer import revisions_digest
from benchlake.etl.snapshot.store import POINTER_KEY, read_pointer
from benchlake.etl.snapshot.stored import StoredSnapshot
from benchlake.etl.workers.executors import Executor
from benchlake.etl.workflows.maintenance.cleaning import clean_other_files, remove_tainted_snapshots
from benchlake.etl.workflows.maintenance.findings import LakeFinding
from benchlake.etl.workflows.maintenance.losses import LossLedger
from benchlake.etl.workflows.maintenance.moving import masked_run, move_run
from benchlake.etl.workflows.maintenance.packs import outdated_packs, verify_packs
from benchlake.etl.workflows.maintenance.profiles import profiles_in_use, remove_unused_profiles, verify_profile
from benchlake.etl.workflows.maintenance.renaming import move_anchors, renamed_stream
from benchlake.etl.workflows.maintenance.repair import RunReport, RunToVerify, VerifyOptions, verify_run
from benchlake.etl.workflows.maintenance.withdrawal import record_missing
from benchlake.models.redaction.redactor import redact
from benchlake.models.settings import Settings

log = logging.getLogger(__name__)
_LOG_LEVELS = {"lost": logging.ERROR, "failed": logging.ERROR, "skipped": logging.WARNING}
_STATUSES_BEST_FIRST = ("sound", "repaired", "lost", "failed")


class VerifyReport(msgspec.Struct):
    """What `verify` found. Its status is that of the worst finding."""

    status: Literal["sound", "repaired", "lost", "failed"] = "sound"
    """In a dry run, what it would be."""
    dry_run: bool = False
    runs: int = 0
    findings: list[LakeFinding] = []

    def add(self, finding: LakeFinding) -> None:
        """Log a finding and keep it, both without secrets."""
        finding = replace(finding, url=redact(finding.url), cause=redact(finding.cause))
        label = "would repair" if self.dry_run and finding.kind == "repaired" else finding.kind
        log.log(_LOG_LEVELS.get(finding.kind, logging.INFO), "%s %s: %s", label, finding.url, finding.cause)
        self.findings.append(finding)
        if finding.kind != "skipped" and finding.kind != "accepted":
            self.status = max(self.status, finding.kind, key=_STATUSES_BEST_FIRST.index)


class _Verification:
    """One check of a lake."""

    def __init__(self, lake: LakeStore, settings: Settings, options: VerifyOptions) -> None:
        self._lake = lake
        self._settings = settings
        self._options = options
        self._report = VerifyReport(dry_run=options.dry_run)

    def run(self, executor: Executor, progress: ProgressCallback) -> VerifyReport:
        """Check and repair every run, the lake's other files and the snapshot, and return all the findings."""
        lake = self._lake
        dry_run = self._options.dry_run
        lake.require()
        if not dry_run:
            begin_migration(lake)
        packs = verify_packs(lake, executor, dry_run=dry_run)
        self._add(packs.findings)
        if not dry_run:  # a backup that was put back joins its run here
            tidy_lake(lake, executor, self._options.now)
        misnamed = [run for run in sorted(lake.revisions()) if masked_run(run) != run]
        self._add(move_run(lake, run, dry_run=dry_run) for run in misnamed)
        reports = self._check_runs(executor, progress, set(packs.unindexed if dry_run else ()))
        if not dry_run:
            tidy_lake(lake, executor, self._options.now)
            self._add(outdated_packs(lake))
            self._follow_renamings(reports.values(), misnamed)
        # Before the snapshot, as the records of alerts name builds.
        self._add(clean_other_files(lake, dry_run=dry_run))
        progress("Analysing", 0, 0)
        if not _is_snapshot_right(lake, self._settings, executor):
            url = lake.storage.url_of(POINTER_KEY)
            if not dry_run:
                damaged = refresh_snapshot(lake, self._settings, executor, from_scratch=True)
                self._add(LakeFinding("failed", url, line) for line in damaged)
            self._report.add(LakeFinding("repaired", url, "the snapshot does not agree with the runs"))
        self._add(remove_tainted_snapshots(lake, dry_run=dry_run))
        return self._report

    def _check_runs(
        self, executor: Executor, progress: ProgressCallback, unreadable: Collection[RunId]
    ) -> dict[RunId, RunReport]:
        subjects = [subject for subject in _runs_to_check(self._lake) if subject.run not in unreadable]
        self._report.runs = len(subjects)
        ledger = LossLedger(self._lake, self._options.now, self._options.acceptance)
        reports: dict[RunId, RunReport] = {}
        checked = executor.map(partial(verify_run, self._lake, self._options), subjects)
        for done, (subject, report) in enumerate(zip(subjects, checked, strict=True), 1):
            reports[subject.run] = report
            self._add((*report.findings, *ledger.judge(report.losses)))
            progress("Checking", done, len(subjects))
        self._check_profiles(executor, ledger, reports)
        if not self._options.dry_run:
            _record(self._lake, ledger, reports)
        return reports

    def _check_profiles(self, executor: Executor, ledger: LossLedger, reports: dict[RunId, RunReport]) -> None:
        """Check the profiles that the runs have, enter their losses in those runs' reports, and remove the others."""
        in_use = profiles_in_use(reports)
        checked = executor.map(partial(verify_profile, self._lake, self._options), in_use)
        for runs, (finding, loss) in zip(in_use.values(), checked, strict=True):
            if finding:
                self._report.add(finding)
            if loss:
                self._add(ledger.judge([loss._replace(cause=f"the profile of results of {runs[0]} {loss.cause}")]))
                for run in runs:
                    reports[run].losses.append(loss)
        self._add(remove_unused_profiles(self._lake, self._options, reports, in_use))

    def _follow_renamings(self, reports: Iterable[RunReport], moved_runs: Iterable[RunId]) -> None:
        """Point people's records at the new names of what was renamed to take a secret out."""
        renamed = {pair for report in reports for pair in report.renamed}
        for run in moved_runs:
            if redact(run.job) != run.job and not self._lake.has_run(run):
                renamed.add(renamed_stream(run.job))
        if renamed:
            move_anchors(self._lake, self._settings, renamed)

    def _add(self, findings: Iterable[LakeFinding]) -> None:
        for finding in findings:
            self._report.add(finding)


def verify(
    lake: LakeStore,
    settings: Settings,
    executor: Executor,
    options: VerifyOptions,
    progress: ProgressCallback = ignore_progress,
) -> VerifyReport:
    """Check and repair the lake and its snapshot. The executor stays open."""
    return _Verification(lake, settings, options).run(executor, progress)


def _record(lake: LakeStore, ledger: LossLedger, reports: dict[RunId, RunReport]) -> None:
    """Write what the runs' reports mean for the lake's other files."""
    ledger.save(unchecked={run for run, report in reports.items() if not report.is_checked})
    record_missing(lake, {run: report.withdrawn for run, report in reports.items() if report.withdrawn})
    if runs_with_losses := {run for run, report in reports.items() if report.losses}:
        update_listings(lake, partial(_mark_unsettled, runs_with_losses))


def _runs_to_check(lake: LakeStore) -> list[RunToVerify]:
    """Every run that has a file, or had one when the snapshot was made."""
    published = {RunId(job, build): withdrawn for job, build, withdrawn in _published_runs(lake)}
    reasons = published | recorded_withdrawals(lake)
    # A run with a secret in its name is gone because it was moved.
    runs = {run for run in published if masked_run(run) == run}.union(*map(lake.revisions, TABLES))
    return [RunToVerify(run, run in published, reasons.get(run)) for run in sorted(runs)]


def _mark_unsettled(runs: Collection[RunId], listings: Listings) -> Listings:
    """The listings, changed so that the next ingest reads these runs' folders again."""
    return listings | {
        folder: replace(listing, digest="", changed=listing.listed)
        for folder, listing in listings.items()
        if run_of_folder(folder) in runs
    }


def _published_runs(lake: LakeStore) -> list[tuple[str, str, str | None]]:
    """The job, the build and the withdrawal of each run in the published snapshot, if that can be read."""
    if pointer := read_pointer(lake).pointer:
        with suppress(BrokenSnapshotError):
            return StoredSnapshot(pointer, SnapshotFiles(lake)).runs.select("job", "build", "withdrawn").rows()
    return []


def _is_snapshot_right(lake: LakeStore, settings: Settings, executor: Executor) -> bool:
    """True if the published snapshot equals one that is built from the runs alone."""
    pointer = read_pointer(lake).pointer
    if pointer is None or pointer.runs != revisions_digest(lake.revisions()):
        return False
    try:
        return StoredSnapshot(pointer, SnapshotFiles(lake)).equals(
            derive_snapshot(lake, None, settings, executor).stored
        )
    except BrokenSnapshotError:
        return False
