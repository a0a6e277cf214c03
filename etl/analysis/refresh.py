"""Bringing the snapshot in line with the lake, reading only the runs that differ."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from benchlake.etl.analysis.alerts.assemble import NewSnapshot
from benchlake.etl.analysis.alerts.identity import ALERT_IDS
from benchlake.etl.analysis.build import build_snapshot
from benchlake.etl.analysis.causes.kinds import CAUSE_KINDS, Evidence
from benchlake.etl.analysis.facts import Facts, facts_except, read_fact_parts
from benchlake.etl.lake.commits import commits_digest
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.snapshot.store import (
    Pointer,
    analysis_digest,
    has_files,
    publish,
    read_pointer,
    read_snapshot,
    revisions_digest,
)
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.storage.base import retry_conflicts
from benchlake.etl.workers.executors import Executor
from benchlake.models.settings import Settings

# Reading one run is too little work to be worth sending to a worker.
RUNS_PER_TASK = 40


class _ChangedRuns(NamedTuple):
    """What has been read for a new snapshot: the previous one, and the runs that differ from it."""

    previous: Snapshot | None
    outdated: list[RunId]
    """The runs to leave out of the previous snapshot, as they have changed or gone."""
    parts: list[Facts]
    damaged: list[str]


class SnapshotRefresh:
    """A refresh in two steps. Making it reads the changed runs with the executor; `publish` needs no workers."""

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
        self._from_scratch = from_scratch
        self._changed: _ChangedRuns | None = None
        """None if the published snapshot is up to date."""
        self._read(executor, written)

    def publish(self) -> list[str]:
        """Analyse and publish a new snapshot if one is due. Returns a line for each damaged run that is left out."""
        return retry_conflicts(self._attempt)

    def measured_commits(self) -> set[str]:
        """Every commit that a result in the lake names."""
        previous = self._changed.previous if self._changed else read_snapshot(self._lake, self._pointer)
        parts = [previous, *(self._changed.parts if self._changed else ())]
        return {name for part in parts if part is not None for name in part.results["commit"].unique().drop_nulls()}

    def _read(self, executor: Executor, written: Sequence[Facts] = ()) -> None:
        # The pointer is read before the listing, so a snapshot never replaces one of a later state of the lake.
        pointer, self._pointer_etag = read_pointer(self._lake)
        self._pointer = pointer
        self._revisions = self._lake.revisions()
        if self._from_scratch:
            pointer = None
        if not (pointer and self._is_up_to_date(pointer)):
            self._changed = _read_changed_runs(self._lake, pointer, self._revisions, self._settings, executor, written)

    def _is_up_to_date(self, pointer: Pointer) -> bool:
        return (
            pointer.runs == revisions_digest(self._revisions)
            and pointer.analysis == analysis_digest(self._settings)
            and pointer.cause_kinds == tuple(kind.name for kind in CAUSE_KINDS)
            and pointer.commits == commits_digest(self._lake)
            and pointer.is_whole
            and has_files(self._lake, pointer)
        )

    def _attempt(self, number: int) -> list[str]:
        commits = commits_digest(self._lake)
        has_new_commits = self._changed is None and self._pointer is not None and self._pointer.commits != commits
        if number > 0 or has_new_commits:  # after a conflict, this starts from the other writer's snapshot
            self._read(Executor())
        if self._changed is None:
            return []
        parts, evidence, damaged = _all_facts(self._changed)
        self._changed = None  # frees the previous snapshot before the analysis
        snapshot, new_ids = build_snapshot(self._lake, parts, self._settings, evidence)
        ALERT_IDS.append(self._lake, new_ids)
        # A damaged run counts as seen, so that readers use the snapshot. Each ingest still reports it.
        runs = revisions_digest(self._revisions | _revisions_in(snapshot))
        publish(self._lake, snapshot, runs, self._settings, self._pointer_etag, is_whole=not damaged, commits=commits)
        return damaged


def refresh_snapshot(
    lake: LakeStore, settings: Settings, executor: Executor, *, from_scratch: bool = False
) -> list[str]:
    """Publish a new snapshot if one is due. Returns a line for each damaged run that had to be left out."""
    return SnapshotRefresh(lake, settings, executor, from_scratch=from_scratch).publish()


def derive_snapshot(
    lake: LakeStore, pointer: Pointer | None, revisions: dict[RunId, str], settings: Settings, executor: Executor
) -> tuple[NewSnapshot, list[str]]:
    """The snapshot of these runs, and a line for each damaged one that is left out."""
    parts, evidence, damaged = current_facts(lake, pointer, revisions, settings, executor)
    return build_snapshot(lake, parts, settings, evidence), damaged


def current_facts(
    lake: LakeStore, pointer: Pointer | None, revisions: dict[RunId, str], settings: Settings, executor: Executor
) -> tuple[list[Facts], Evidence | None, list[str]]:
    """The facts of these runs, from the pointer's snapshot where it has them; its evidence; and the damaged runs."""
    return _all_facts(_read_changed_runs(lake, pointer, revisions, settings, executor))


def _read_changed_runs(
    lake: LakeStore,
    pointer: Pointer | None,
    revisions: dict[RunId, str],
    settings: Settings,
    executor: Executor,
    written: Sequence[Facts] = (),
) -> _ChangedRuns:
    # Renaming overwrites what a test's old name said of it, so other aliases need the runs themselves.
    previous = read_snapshot(lake, pointer) if pointer and pointer.aliases == settings.aliases else None
    known = _revisions_in(previous) if previous else {}
    changed = sorted(run for run, revision in revisions.items() if known.get(run) != revision)
    gone = known.keys() - revisions.keys()
    unread = {run: revisions[run] for run in changed}
    parts = []
    for facts in written:
        own = _revisions_in(facts)
        if own.items() <= unread.items():  # or another writer has replaced or published one of them meanwhile
            parts.append(facts)
            for run in own:
                del unread[run]
    runs = list(unread)
    batches = [runs[at : at + RUNS_PER_TASK] for at in range(0, len(runs), RUNS_PER_TASK)]
    read = (
        list(executor.map(partial(read_fact_parts, lake), batches))
        if len(batches) > 1
        else [read_fact_parts(lake, runs)]
    )
    parts += [facts for own, _ in read for facts in own]
    damaged = [line for _, lines in read for line in lines]
    return _ChangedRuns(previous, [*changed, *gone], parts, damaged)


def _all_facts(changed: _ChangedRuns) -> tuple[list[Facts], Evidence | None, list[str]]:
    """Add what still holds of the previous snapshot to the facts of the changed runs."""
    previous = changed.previous
    if previous is None:
        return changed.parts, None, changed.damaged
    parts = [facts_except(previous, changed.outdated), *changed.parts]
    return parts, previous.evidence, changed.damaged


def _revisions_in(tables: Snapshot | Facts) -> dict[RunId, str]:
    rows = tables.runs.select("job", "build", "revision").rows()
    return {RunId(job, build): revision for job, build, revision in rows}
