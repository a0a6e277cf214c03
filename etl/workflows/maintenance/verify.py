"""Checking a whole lake, and rebuilding what is derived."""

import logging
from collections.abc import Collection
from functools import partial
from typing import Literal

import msgspec
from msgspec.structs import replace

from benchlake.etl.analysis.build import build_snapshot
from benchlake.etl.analysis.facts import read_facts
from benchlake.etl.analysis.refresh import RUNS_PER_TASK, refresh_snapshot
from benchlake.etl.ingest.key_layout import Position
from benchlake.etl.ingest.listings import Listings, update_listings
from benchlake.etl.ingest.pipeline import Progress
from benchlake.etl.lake.lake import Lake
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.schemas import TABLES
from benchlake.etl.lake.withdrawals import recorded_withdrawals
from benchlake.etl.snapshot.store import POINTER_KEY, read_pointer, read_snapshot
from benchlake.etl.workers.executors import Executor
from benchlake.etl.workflows.maintenance.cleaning import clean_other_files, remove_tainted_snapshots
from benchlake.etl.workflows.maintenance.findings import Finding
from benchlake.etl.workflows.maintenance.losses import LossLedger
from benchlake.etl.workflows.maintenance.moving import masked_run, move_run
from benchlake.etl.workflows.maintenance.renaming import move_anchors, renamed_stream
from benchlake.etl.workflows.maintenance.repair import Options, RunReport, Subject, verify_run
from benchlake.etl.workflows.maintenance.withdrawal import record_missing
from benchlake.models.credentials import redact
from benchlake.models.settings import Settings

log = logging.getLogger(__name__)
_LEVELS = {"lost": logging.ERROR, "failed": logging.ERROR, "skipped": logging.WARNING}


class Verdict(msgspec.Struct):
    status: Literal["sound", "repaired", "lost", "failed"] = "sound"
    """In a dry run, what it would be."""
    dry_run: bool = False
    runs: int = 0
    findings: list[Finding] = []

    def add(self, finding: Finding) -> None:
        finding = replace(finding, url=redact(finding.url), cause=redact(finding.cause))
        label = "would repair" if self.dry_run and finding.kind == "repaired" else finding.kind
        log.log(_LEVELS.get(finding.kind, logging.INFO), "%s %s: %s", label, finding.url, finding.cause)
        self.findings.append(finding)
        if finding.kind != "skipped" and finding.kind != "accepted":
            self.status = max(self.status, finding.kind, key=("sound", "repaired", "lost", "failed").index)


def verify(
    lake: Lake,
    settings: Settings,
    executor: Executor,
    options: Options,
    progress: Progress = lambda stage, done, found: None,
) -> Verdict:
    lake.require()
    verdict = Verdict(dry_run=options.dry_run)
    misnamed = [run for run in sorted(lake.revisions()) if masked_run(run) != run]
    for run in misnamed:
        verdict.add(move_run(lake, run, dry_run=options.dry_run))
    subjects = _subjects(lake)
    verdict.runs = len(subjects)
    ledger = LossLedger(lake, options.now, options.acceptance)
    reports: dict[RunId, RunReport] = {}
    checked = executor.map(partial(verify_run, lake, options), subjects)
    for done, (subject, report) in enumerate(zip(subjects, checked, strict=True), 1):
        reports[subject.run] = report
        for finding in (*report.findings, *ledger.judge(report.losses)):
            verdict.add(finding)
        progress("Checking", done, len(subjects))
    if not options.dry_run:
        _record(lake, ledger, reports)
        renamed = {pair for report in reports.values() for pair in report.renamed}
        renamed |= {renamed_stream(run.job) for run in misnamed if redact(run.job) != run.job and not lake.has_run(run)}
        if renamed:
            move_anchors(lake, settings, renamed)
    for finding in clean_other_files(lake, dry_run=options.dry_run):  # first, as alerts' records name builds
        verdict.add(finding)
    progress("Analysing", 0, 0)
    if not _is_snapshot_right(lake, settings, executor):
        url = lake.storage.url_of(POINTER_KEY)
        for line in [] if options.dry_run else refresh_snapshot(lake, settings, executor, from_scratch=True):
            verdict.add(Finding("failed", url, line))
        verdict.add(Finding("repaired", url, "the snapshot does not agree with the runs"))
    for finding in remove_tainted_snapshots(lake, dry_run=options.dry_run):
        verdict.add(finding)
    return verdict


def _record(lake: Lake, ledger: LossLedger, reports: dict[RunId, RunReport]) -> None:
    """Write what the runs' reports mean for the lake's other files."""
    ledger.save(unchecked={run for run, report in reports.items() if not report.is_checked})
    record_missing(lake, {run: report.withdrawn for run, report in reports.items() if report.withdrawn})
    if wanting := {run for run, report in reports.items() if report.losses}:
        update_listings(lake, partial(_unsettled, wanting))


def _subjects(lake: Lake) -> list[Subject]:
    """Every run that has a file, or had one when the snapshot was made."""
    published = {}
    if snapshot := read_snapshot(lake, read_pointer(lake).pointer):
        rows = snapshot.runs.select("job", "build", "withdrawn").rows()
        published = {RunId(job, build): withdrawn for job, build, withdrawn in rows}
    reasons = published | recorded_withdrawals(lake)
    # A run with a secret in its name is gone because it was moved.
    runs = {run for run in published if masked_run(run) == run}.union(*map(lake.revisions, TABLES))
    return [Subject(run, run in published, reasons.get(run)) for run in sorted(runs)]


def _unsettled(runs: Collection[RunId], listings: Listings) -> Listings:
    return listings | {
        folder: replace(listing, digest="", changed=listing.listed)
        for folder, listing in listings.items()
        if Position(folder, "", "").run in runs
    }


def _is_snapshot_right(lake: Lake, settings: Settings, executor: Executor) -> bool:
    if (published := read_snapshot(lake, read_pointer(lake).pointer)) is None:
        return False
    revisions = lake.revisions()
    if sorted(published.runs["revision"]) != sorted(revisions.values()):
        return False
    runs = sorted(revisions)
    batches = [runs[at : at + RUNS_PER_TASK] for at in range(0, len(runs), RUNS_PER_TASK)] or [[]]
    parts = [facts for facts, _ in executor.map(partial(read_facts, lake), batches)]
    derived = build_snapshot(lake, parts, settings).snapshot
    return all(
        ours.select(sorted(ours.columns)).equals(theirs.select(sorted(theirs.columns)))
        for ours, theirs in zip(derived.stored_tables().values(), published.stored_tables().values(), strict=True)
    )
