"""Checking and repairing one run: the unit of work that a worker of `verify` gets."""

import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from hashlib import blake2b
from typing import NamedTuple

import polars as pl

from benchlake.etl.lake import parquet
from benchlake.etl.lake.commit import RunWriter
from benchlake.etl.lake.lake import LakeStore, StoredRun
from benchlake.etl.lake.layout import RunId, run_key
from benchlake.etl.lake.manifest import Manifest
from benchlake.etl.lake.measurements import flat_measurements
from benchlake.etl.lake.packs.committing import is_packed, write_results
from benchlake.etl.lake.prunings import read_pruned
from benchlake.etl.lake.result_ids import slot_of
from benchlake.etl.lake.schemas import PACKED_TABLES, RESULTS, ROW_ORDER, TABLES
from benchlake.etl.storage import Entry, Stored
from benchlake.etl.storage.base import retry_conflicts
from benchlake.etl.workflows.maintenance.cleaning import HAS_SECRET, cleaned_parquet
from benchlake.etl.workflows.maintenance.details import DetailFile, derive_costs, read_detail, same_costs
from benchlake.etl.workflows.maintenance.findings import ASIDE_FOLDER, FindingKind, LakeFinding, Loss
from benchlake.etl.workflows.maintenance.losses import Acceptance
from benchlake.etl.workflows.maintenance.renaming import NamePair, Renames
from benchlake.etl.workflows.maintenance.reparse import reparse
from benchlake.models.errors import ConflictError, DamagedLakeError, StorageError
from benchlake.models.times import from_microseconds

# Rows that lead their results file for less than this may be those of an ingest that is still at work.
WRITER_GRACE = timedelta(hours=1)
# The tables that cannot be derived, and the column of `results` that counts their rows.
COUNTED_IN = {"telemetry": "telemetry_samples", "histograms": "histograms"}


@dataclass(frozen=True)
class VerifyOptions:
    """The options of one `verify`."""

    now: datetime
    reparse: bool = False
    dry_run: bool = False
    acceptance: Acceptance | None = None
    """Given if the losses that are found are to be accepted."""

    def is_recent(self, entry: Entry) -> bool:
        """True if the ingest that wrote this file may still be at work."""
        return from_microseconds(entry.modified) > self.now - WRITER_GRACE


class RunToVerify(NamedTuple):
    """A run to check, with what the rest of the lake knows about it."""

    run: RunId
    was_published: bool = False
    """True if the snapshot has the run, so that a missing results file is a loss."""
    withdrawn: str | None = None
    """The reason for its withdrawal, as the records or the snapshot have it, for when the results file cannot say."""


@dataclass
class RunReport:
    """What checking one run found."""

    findings: list[LakeFinding] = field(default_factory=list)
    losses: list[Loss] = field(default_factory=list)
    is_checked: bool = False
    """False if the run may have losses that were not looked for."""
    withdrawn: str | None = None
    renamed: set[NamePair] = field(default_factory=set)
    """The tests and testbeds whose names held secrets."""
    profiles: set[str] = field(default_factory=set)
    """The digests of its results' profiles."""


def verify_run(lake: LakeStore, options: VerifyOptions, subject: RunToVerify) -> RunReport:
    """Check one run and repair what can be. It starts again if another writer changes the run meanwhile."""
    report = RunReport()

    def attempt(_: int) -> None:
        repair = _Repair(lake, options, subject)
        if repair.remove_secrets(report) and not options.dry_run:
            repair = _Repair(lake, options, subject)
        repair.carry_out(report)

    try:
        retry_conflicts(attempt)
    except StorageError as error:
        report.findings.append(LakeFinding("failed", lake.storage.url_of(run_key("results", subject.run)), str(error)))
    return report


def set_aside(lake: LakeStore, key: str, data: bytes) -> None:
    """Keep a copy of a file that is about to be replaced or deleted."""
    with suppress(ConflictError):  # the same bytes are there already
        lake.storage.write(f"{ASIDE_FOLDER}/{key}.{blake2b(data, digest_size=4).hexdigest()}", data, None)


class _Repair:
    """One attempt to repair a run. Everything is worked out first, then written by compare-and-swap."""

    def __init__(self, lake: LakeStore, options: VerifyOptions, subject: RunToVerify) -> None:
        self._lake = lake
        self._storage = lake.storage
        self._options = options
        self._subject = subject
        self._run = subject.run
        self._key = run_key("results", subject.run)
        self._findings: list[LakeFinding] = []
        self._losses: list[Loss] = []
        self._to_set_aside: dict[str, Stored] = {}
        """The files to copy to ASIDE_FOLDER, by key."""
        self._replacements: dict[str, bytes] = {}
        """The new content of detail files, by table."""
        self._location = lake.locate(self._run)
        self._is_damaged = False
        self._stored = self._read_results()
        self._is_packed = is_packed(lake.storage, self._run)
        elsewhere = PACKED_TABLES if self._is_packed else ("results",)
        self._details = {table: read_detail(lake, table, self._run) for table in TABLES if table not in elsewhere}
        self._result_ids = set(self._stored.results["result_id"])
        self._must_commit = False
        """True once the results or their manifest differ from the stored ones."""

    def remove_secrets(self, report: RunReport) -> bool:
        """Replace the files that hold any. Returns whether there were some, so that what was read is out of date."""
        files = {detail.key: detail.stored for detail in self._details.values()}
        files[self._key] = self._results_file()
        renames = Renames(self._stored)
        report.renamed |= renames.pairs
        has_secrets = False
        for key, stored in files.items():
            with suppress(DamagedLakeError):  # it is cleaned once it has been moved aside
                if stored and (cleaned := cleaned_parquet(stored.data, renames)):
                    if not self._options.dry_run:
                        self._replace(key, cleaned, stored.etag)
                    report.findings.append(LakeFinding("repaired", self._storage.url_of(key), HAS_SECRET))
                    has_secrets = True
        return has_secrets

    def carry_out(self, report: RunReport) -> None:
        """Check every file, write the repairs, and only then add to `report`, as an attempt may be repeated."""
        stored = self._stored
        report.profiles = set(stored.results["profile"].drop_nulls())
        details = self._details.values()
        is_missing = stored.revision is None and self._subject.was_published
        is_gone = self._is_damaged or is_missing
        if not is_gone and self._is_being_written():
            self._add_finding(
                "skipped", self._key, "an ingest is writing this run, or was stopped within the last hour"
            )
            report.findings += self._findings
            return
        if is_gone or stored.revision is None:
            if not is_gone and not any(each.counts or each.is_damaged for each in details):
                return
            # An empty run takes its place: that keeps the loss known, and a withdrawal in force.
            stored.manifest.withdrawn = self._subject.withdrawn
            self._must_commit = True
            self._to_set_aside |= {each.key: each.stored for each in details if each.stored}
        is_placeholder = not (self._result_ids or stored.manifest.sources or stored.manifest.emptied)
        if is_placeholder:
            cause = f"the results file was damaged or missing, and what was left belongs in {ASIDE_FOLDER}/"
            self._losses.append(Loss(self._key, cause, is_new=self._must_commit))
        pruned = self._pruned_results()
        lost = {table: self._check_counted(table, pruned if table == "telemetry" else set()) for table in COUNTED_IN}
        self._check_costs(lost["telemetry"] | pruned)
        results = self._reparsed(lost["histograms"]) if self._options.reparse else stored.results
        if not self._is_packed:
            self._check_measurements(results)
        if self._findings or self._losses:
            self._require_same_revision()
        if not self._options.dry_run and (self._replacements or self._must_commit):
            self._write(results)
        report.findings += self._findings
        report.losses = self._losses
        report.withdrawn = stored.manifest.withdrawn
        report.is_checked = True

    def _read_results(self) -> StoredRun:
        """The stored run. A damaged results file is noted to be set aside, and reads as an empty run."""
        try:
            return self._lake.read_run(self._run)
        except DamagedLakeError:
            location = self._location
            damaged = self._storage.read_optional(location.key) if location else None
            if location is None or self._lake.locate(self._run) != location:
                raise self._conflict_error() from None
            self._is_damaged = True
            if damaged:  # a pack's file may be missing, with its index still there
                self._to_set_aside[location.key] = damaged
            return StoredRun(pl.DataFrame(schema=RESULTS), Manifest(), location.revision)

    def _results_file(self) -> Stored | None:
        """The run's own results file, or for a packed run the one that it would have."""
        results, manifest, revision = self._stored
        if not self._is_packed:
            return self._storage.read_optional(self._key)
        return (
            Stored(parquet.encode([results.to_arrow()], RESULTS, manifest.to_footer()), revision) if revision else None
        )

    def _replace(self, key: str, data: bytes, etag: str) -> None:
        if key == self._key:
            write_results(self._storage, self._run, data, etag)
        else:
            self._storage.write(key, data, etag)

    def _is_being_written(self) -> bool:
        """True if a detail file has recent rows that are newer than the results file, as during an ingest."""
        if any(detail.is_damaged for detail in self._details.values()):
            return False  # no writer gets past a damaged file
        committed = {slot_of(identifier): identifier for identifier in self._result_ids}
        entries = (
            self._storage.stat(detail.key)
            for detail in self._details.values()
            if any(identifier > committed.get(slot_of(identifier), "") for identifier in detail.counts)
        )
        return any(entry and self._options.is_recent(entry) for entry in entries)

    def _pruned_results(self) -> set[str]:
        """The ids of the results whose telemetry `prune` dropped. None counts if the costs that it kept are lost."""
        rows = self._stored.results.filter(pl.col("telemetry_samples") > 0).select("result_id", "start_time").rows()
        absent = [
            (identifier, start) for identifier, start in rows if not self._details["telemetry"].counts[identifier]
        ]
        if not absent:
            return set()
        pruned = read_pruned(self._lake)
        if self._run in pruned.runs and pruned.runs[self._run].has_costs and not self._details["costs"].counts:
            return set()
        return {each for each, start in absent if pruned.took_telemetry(self._run, slot_of(each), start)}

    def _check_counted(self, table: str, pruned: set[str]) -> set[str]:
        """Compare a table's rows with the counts in `results`, and drop stray ones. Returns the ids that lack rows."""
        detail = self._details[table]
        lost = set()
        for identifier, key, count in self._stored.results.select("result_id", "source_key", COUNTED_IN[table]).rows():
            if detail.counts[identifier] != count and identifier not in pruned:
                lost.add(identifier)
                if (source := self._stored.manifest.sources.get(key)) and source.etag:
                    source.etag = ""  # the next ingest takes the raw file for changed, and reloads it
                    self._must_commit = True
        if lost:
            cause = f"the rows of {len(lost)} results are damaged or missing"
            self._losses.append(Loss(detail.key, cause, frozenset(lost), is_new=detail.is_damaged))
        if detail.stored and (detail.is_damaged or any(detail.counts[identifier] for identifier in lost)):
            self._to_set_aside[detail.key] = detail.stored
        strays = sum(count for identifier, count in detail.counts.items() if identifier not in self._result_ids)
        if strays or detail.is_damaged:
            cause = f"{strays} rows belong to no result" if strays else f"it is damaged, and belongs in {ASIDE_FOLDER}/"
            self._plan_replacement(detail, detail.groups(self._result_ids), cause)
        return lost

    def _check_costs(self, without_telemetry: set[str]) -> None:
        """Derive the costs again, and replace the file if it differs. Results without telemetry keep their costs."""
        detail = self._details["costs"]
        has_telemetry = ~pl.col("result_id").is_in(list(without_telemetry))
        derived = derive_costs(self._details["telemetry"], self._stored.results.filter(has_telemetry))
        expected = pl.concat([derived, detail.rows(without_telemetry)]).sort(ROW_ORDER, maintain_order=True)
        if detail.is_damaged or not same_costs(expected, detail.rows()):
            if detail.stored and not detail.is_damaged:  # the fault could also be in the telemetry
                self._to_set_aside[detail.key] = detail.stored
            self._plan_replacement(detail, [expected], "it does not agree with the run's telemetry")

    def _check_measurements(self, results: pl.DataFrame) -> None:
        """Replace the measurements file if it differs from `results`. That of a withdrawn run is empty."""
        detail = self._details["measurements"]
        expected = flat_measurements(results.with_columns(withdrawn=self._stored.manifest.withdrawn is not None))
        if detail.is_damaged or not expected.select(detail.schema.names()).equals(detail.rows()):
            self._plan_replacement(detail, [expected], "it does not agree with the run's results")

    def _reparsed(self, without_histograms: set[str]) -> pl.DataFrame:
        """The results as today's readers make them from their stored sources."""
        stored = self._stored.results
        results, refused = reparse(self._run, stored, self._details["histograms"].rows(), without_histograms)
        for line in refused:
            self._add_finding("skipped", self._key, line)
        if not results.equals(stored):
            self._must_commit = True
            self._add_finding("repaired", self._key, "its sources read differently now")
        return results

    def _plan_replacement(self, detail: DetailFile, groups: Iterable[pl.DataFrame], cause: str) -> None:
        tables = (group.rechunk().to_arrow() for group in groups if len(group))
        self._replacements[detail.table] = parquet.encode(tables, TABLES[detail.table])
        self._add_finding("repaired", detail.key, cause)

    def _write(self, results: pl.DataFrame) -> None:
        """Set files aside, replace the detail files, and commit. After a conflict, the replaced files are put back."""
        for key, (data, _) in self._to_set_aside.items():
            set_aside(self._lake, key, data)
        written: list[tuple[DetailFile, str]] = []
        try:
            for table, data in self._replacements.items():
                detail = self._details[table]
                written.append((detail, self._storage.write(detail.key, data, detail.stored and detail.stored.etag)))
            self._commit(results)
        except ConflictError:
            # Another writer is at work, and may count on rows that were just dropped.
            for detail, etag in written:
                if detail.stored and not detail.is_damaged:
                    with suppress(ConflictError):
                        self._storage.write(detail.key, detail.stored.data, etag)
            raise

    def _commit(self, results: pl.DataFrame) -> None:
        """Write the results file with a new revision, so that a writer that saw the old detail files starts again."""
        _, manifest, revision = self._stored
        if self._must_commit:
            RunWriter(self._lake, self._run, set(results["result_id"])).commit(results, manifest, revision)
        else:  # S3 gives the same bytes the same ETag, so the footer gets a random mark
            footer = manifest.to_footer() | {"benchlake.repair": secrets.token_hex(8)}
            write_results(self._storage, self._run, parquet.encode([results.to_arrow()], RESULTS, footer), revision)

    def _require_same_revision(self) -> None:
        """Raise ConflictError if the run changed since it was read, as the findings may then be a writer's work."""
        location = self._lake.locate(self._run)
        if location != self._location or (location.revision if location else None) != self._stored.revision:
            raise self._conflict_error()

    def _conflict_error(self) -> ConflictError:
        return ConflictError(f"{self._storage.url_of(self._key)}: another writer keeps replacing it; try again")

    def _add_finding(self, kind: FindingKind, key: str, cause: str) -> None:
        self._findings.append(LakeFinding(kind, self._storage.url_of(key), cause))
