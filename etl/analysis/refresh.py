"""Bringing the snapshot in line with the lake, reading only the runs that differ."""

import logging
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import polars as pl

from benchlake.etl.analysis.alerts.identity import ALERT_IDS, AlertId
from benchlake.etl.analysis.causes.kinds import CAUSE_KINDS
from benchlake.etl.analysis.eras import ChangedRuns, update_eras
from benchlake.etl.analysis.facts import Facts, facts_except, read_fact_parts
from benchlake.etl.analysis.windows import WindowAnalysis
from benchlake.etl.lake.commits import commits_digest, read_stored_commits
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.snapshot.files import BrokenSnapshotError, SnapshotFiles, part_of
from benchlake.etl.snapshot.pointer import SNAPSHOT_VERSION, Pointer, analysis_digest, digest_of, revisions_digest
from benchlake.etl.snapshot.store import has_files, publish, read_pointer
from benchlake.etl.snapshot.stored import StoredSnapshot
from benchlake.etl.storage.base import retry_conflicts
from benchlake.etl.workers.executors import Executor
from benchlake.models.settings import Settings

# Reading one run is too little work to be worth sending to a worker.
RUNS_PER_TASK = 40

log = logging.getLogger(__name__)


class Derived(NamedTuple):
    """A snapshot whose new parts are still in memory."""

    stored: StoredSnapshot
    new_ids: Sequence[AlertId]
    """To be recorded before it is published."""
    damaged: list[str]
    """A line for each damaged run that is left out."""


class SnapshotRefresh:
    """A refresh in two steps, so that commits can be stored between them. Making it reads the changed runs."""

    def __init__(
        self,
        lake: LakeStore,
        settings: Settings,
        executor: Executor,
        *,
        from_scratch: bool = False,
        written: Sequence[Facts] = (),
    ) -> None:
        """`written` has the facts of runs that the caller has just stored, which then need not be read."""
        self._lake = lake
        self._settings = settings
        self._executor = executor
        self._from_scratch = from_scratch
        self._changed: ChangedRuns | None = None
        """None if the published snapshot is up to date."""
        self._read(written)

    def publish(self) -> list[str]:
        """Analyse and publish a new snapshot if one is due. Returns a line for each damaged run that is left out."""
        return retry_conflicts(self._attempt)

    def measured_commits(self) -> set[str]:
        """Every commit that a result in the lake names."""
        changed = self._changed or self._changed_runs()
        tables = [part.results for part in changed.parts] + ([changed.previous.labels] if changed.previous else [])
        return {name for table in tables for name in table["commit"].unique().drop_nulls()}

    def _read(self, written: Sequence[Facts] = ()) -> None:
        # The pointer is read before the listing, so a snapshot never replaces one of a later state of the lake.
        self._published = read_pointer(self._lake)
        self._listing = self._lake.fingerprint()
        pointer = self._published.pointer
        self._pointer = pointer if pointer and not self._from_scratch and has_files(self._lake, pointer) else None
        self._changed = None if self._is_up_to_date() else self._changed_runs(written)

    def _changed_runs(self, written: Sequence[Facts] = ()) -> ChangedRuns:
        self._revisions = self._lake.revisions()
        return read_changed_runs(self._lake, self._pointer, self._revisions, self._settings, self._executor, written)

    def _is_up_to_date(self) -> bool:
        return (
            (pointer := self._pointer) is not None
            and pointer.listing == self._listing
            and pointer.analysis == analysis_digest(self._settings)
            and pointer.cause_kinds == _cause_kinds()
            and pointer.commits == commits_digest(self._lake)
            and pointer.is_whole
        )

    def _attempt(self, number: int) -> list[str]:
        if number > 0 or (self._changed is None and not self._is_up_to_date()):
            self._read()  # after a conflict, this starts from the other writer's snapshot
        if self._changed is None:
            return []
        stored, new_ids, damaged = _derive(
            self._lake, self._changed, self._revisions, self._listing, self._settings, self._executor
        )
        ALERT_IDS.append(self._lake, new_ids)
        publish(self._lake, stored.pointer, stored.files, self._published)
        return damaged


def refresh_snapshot(
    lake: LakeStore, settings: Settings, executor: Executor, *, from_scratch: bool = False
) -> list[str]:
    """Publish a new snapshot if one is due. Returns a line for each damaged run that had to be left out."""
    return SnapshotRefresh(lake, settings, executor, from_scratch=from_scratch).publish()


def derive_snapshot(lake: LakeStore, pointer: Pointer | None, settings: Settings, executor: Executor) -> Derived:
    """The snapshot of the lake as it is, with the parts of the pointer's that still hold. Nothing is written."""
    listing = lake.fingerprint()
    revisions = lake.revisions()
    changed = read_changed_runs(lake, pointer, revisions, settings, executor)
    return _derive(lake, changed, revisions, listing, settings, executor)


def recent_facts(
    lake: LakeStore, revisions: dict[RunId, str], settings: Settings, executor: Executor
) -> tuple[list[Facts], list[str]]:
    """The facts of these runs, but for old ones that the published snapshot's last window lacks; and the damaged."""
    previous, outdated, parts, damaged = read_changed_runs(
        lake, read_pointer(lake).pointer, revisions, settings, executor
    )
    if previous:
        try:
            parts.append(facts_except(previous.last_results(), outdated))
        except BrokenSnapshotError:
            _, _, parts, damaged = read_changed_runs(lake, None, revisions, settings, executor)
    return parts, damaged


def read_changed_runs(
    lake: LakeStore,
    pointer: Pointer | None,
    revisions: dict[RunId, str],
    settings: Settings,
    executor: Executor,
    written: Sequence[Facts] = (),
) -> ChangedRuns:
    """Read those of these runs that the pointer's snapshot does not have as they are now."""
    previous = _previous_snapshot(lake, pointer, settings)
    known = _revisions_in(previous.runs) if previous else {}
    changed = sorted(run for run, revision in revisions.items() if known.get(run) != revision)
    gone = known.keys() - revisions.keys()
    unread = {run: revisions[run] for run in changed}
    parts = []
    for facts in written:
        own = _revisions_in(facts.runs)
        if own.items() <= unread.items():  # or another writer has replaced or published one of them meanwhile
            parts.append(facts)
            for run in own:
                del unread[run]
    runs = list(unread)
    batches = [runs[at : at + RUNS_PER_TASK] for at in range(0, len(runs), RUNS_PER_TASK)]
    if len(batches) > 1:
        read = list(executor.map(partial(read_fact_parts, lake), batches))
    else:
        read = [read_fact_parts(lake, runs)] if runs or not parts else []
    parts += [facts for own, _ in read for facts in own]
    return ChangedRuns(previous, [*changed, *gone], parts, [line for _, lines in read for line in lines])


def _previous_snapshot(lake: LakeStore, pointer: Pointer | None, settings: Settings) -> StoredSnapshot | None:
    """The pointer's snapshot with its runs and labels read, unless it is of no use."""
    if pointer is None or pointer.aliases != settings.aliases:  # an era has its tests under their present names
        return None
    previous = StoredSnapshot(pointer, SnapshotFiles(lake))
    try:
        _ = previous.runs, previous.labels
    except BrokenSnapshotError as error:
        log.warning("the snapshot is being built again: %s", error)
        return None
    return previous


def _derive(
    lake: LakeStore,
    changed: ChangedRuns,
    revisions: dict[RunId, str],
    listing: str,
    settings: Settings,
    executor: Executor,
) -> Derived:
    previous = changed.previous.pointer if changed.previous else None
    files = SnapshotFiles(lake)
    stored_commits = commits_digest(lake)
    commits = read_stored_commits(lake)
    try:
        divided = update_eras(changed, settings, commits, files)
        analysis = WindowAnalysis(lake, settings, divided, commits, files, previous)
        analysis.run(digest_of(analysis_digest(settings), _cause_kinds()), executor)
    except BrokenSnapshotError as error:
        if previous is None:
            raise
        log.warning("the snapshot is being built again: %s", error)
        return derive_snapshot(lake, None, settings, executor)
    name = files.add(
        {
            "runs": divided.runs,
            "labels": divided.labels,
            "calibrations": divided.calibrations,
            "commits": commits.with_columns(files=pl.lit(None, commits.schema["files"])),
        }
    )
    counts = Counter(map(part_of, files.unwritten)) + Counter(previous.files if previous else {})
    pointer = Pointer(
        version=SNAPSHOT_VERSION,
        name=name,
        created=datetime.now(UTC),
        # A damaged run counts as seen, so that readers use the snapshot. Each ingest still reports it.
        runs=revisions_digest(revisions | _revisions_in(divided.runs)),
        listing=listing,
        analysis=analysis_digest(settings),
        commits=stored_commits,
        aliases=settings.aliases,
        trunk=settings.trunk,
        is_whole=not changed.damaged,
        cause_kinds=_cause_kinds(),
        eras=divided.eras,
        windows=tuple(analysis.windows),
        files={},
    )
    pointer.files.update({part: counts[part] for part in pointer.parts})
    return Derived(StoredSnapshot(pointer, files), analysis.new_ids, changed.damaged)


def _cause_kinds() -> tuple[str, ...]:
    return tuple(kind.name for kind in CAUSE_KINDS)


def _revisions_in(runs: pl.DataFrame) -> dict[RunId, str]:
    return {RunId(job, build): revision for job, build, revision in runs.select("job", "build", "revision").rows()}
