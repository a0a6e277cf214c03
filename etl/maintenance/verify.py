"""Checking a whole lake, and rebuilding what is derived."""

import logging
from collections.abc import Collection
from functools import partial
from typing import Literal

import msgspec
from msgspec.structs import replace

from etl.executors import Executor
from etl.ingest.key_layout import Position
from etl.ingest.listings import Listings, update_listings
from etl.ingest.pipeline import Progress
from etl.lake.lake import Lake
from etl.lake.layout import RunId
from etl.lake.schemas import TABLES
from etl.maintenance.repair import Finding, Options, Subject, verify_run
from etl.snapshot.build import build_snapshot
from etl.snapshot.facts import read_facts
from etl.snapshot.refresh import RUNS_PER_TASK, refresh_snapshot
from etl.snapshot.store import POINTER_KEY, read_pointer, read_snapshot
from models.settings import Settings

log = logging.getLogger(__name__)
_LEVELS = {"lost": logging.ERROR, "failed": logging.ERROR, "skipped": logging.WARNING, "repaired": logging.INFO}


class Verdict(msgspec.Struct):
    status: Literal["sound", "repaired", "lost", "failed"] = "sound"
    """In a dry run, what it would be."""
    dry_run: bool = False
    runs: int = 0
    findings: list[Finding] = []

    def add(self, finding: Finding) -> None:
        label = "would repair" if self.dry_run and finding.kind == "repaired" else finding.kind
        log.log(_LEVELS[finding.kind], "%s %s: %s", label, finding.url, finding.cause)
        self.findings.append(finding)
        if finding.kind != "skipped":
            self.status = max(self.status, finding.kind, key=("sound", "repaired", "lost", "failed").index)


def verify(
    lake: Lake,
    settings: Settings,
    executor: Executor,
    options: Options,
    progress: Progress = lambda stage, done, found: None,
) -> Verdict:
    lake.require()
    subjects = _subjects(lake)
    verdict, wanting = Verdict(dry_run=options.dry_run, runs=len(subjects)), set()
    checked = executor.map(partial(verify_run, lake, options), subjects)
    for done, (subject, findings) in enumerate(zip(subjects, checked, strict=True), 1):
        for finding in findings:
            verdict.add(finding)
            if finding.kind == "lost":
                wanting.add(subject.run)
        progress("Checking", done, len(subjects))
    if wanting and not options.dry_run:
        update_listings(lake, partial(_unsettled, wanting))
    progress("Analysing", 0, 0)
    if not _is_snapshot_right(lake, settings, executor):
        url = lake.storage.url_of(POINTER_KEY)
        for line in [] if options.dry_run else refresh_snapshot(lake, settings, executor, from_scratch=True):
            verdict.add(Finding("failed", url, line))
        verdict.add(Finding("repaired", url, "the snapshot does not agree with the runs"))
    return verdict


def _subjects(lake: Lake) -> list[Subject]:
    """Every run that has a file, or had one when the snapshot was made."""
    subjects = {}
    if snapshot := read_snapshot(lake, read_pointer(lake).pointer):
        for job, build, withdrawn in snapshot.runs.select("job", "build", "withdrawn").rows():
            subjects[RunId(job, build)] = Subject(RunId(job, build), was_published=True, withdrawn=withdrawn)
    runs = set(subjects).union(*map(lake.revisions, TABLES))
    return [subjects.get(run, Subject(run)) for run in sorted(runs)]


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
