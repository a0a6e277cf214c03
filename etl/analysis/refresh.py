"""Bringing the snapshot in line with the lake, reading only the runs that differ."""

from functools import partial
from hashlib import blake2b

from benchlake.etl.analysis.alerts.assemble import Alerted, KnownCauses
from benchlake.etl.analysis.alerts.identity import ALERT_IDS
from benchlake.etl.analysis.build import build_snapshot
from benchlake.etl.analysis.facts import Facts, facts_except, read_facts
from benchlake.etl.lake.lake import Lake
from benchlake.etl.lake.layout import RunId
from benchlake.etl.snapshot.store import Pointer, analysis_digest, has_files, publish, read_pointer, read_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.storage.base import retry_conflicts
from benchlake.etl.workers.executors import Executor
from benchlake.models.settings import Settings

RUNS_PER_TASK = 40


def refresh_snapshot(lake: Lake, settings: Settings, executor: Executor, *, from_scratch: bool = False) -> list[str]:
    """Publish a new snapshot if one is due. Returns a line for each damaged run that had to be left out."""

    def attempt(_: int) -> list[str]:
        # The pointer is read before the listing, so a snapshot never replaces one of a later state of the lake.
        pointer, etag = read_pointer(lake)
        revisions = lake.revisions()
        if from_scratch:
            pointer = None
        made_from = (revisions_digest(revisions), analysis_digest(settings))
        if pointer and (pointer.runs, pointer.analysis) == made_from and pointer.is_whole and has_files(lake, pointer):
            return []
        (snapshot, new_ids), damaged = derive_snapshot(lake, pointer, revisions, settings, executor)
        ALERT_IDS.append(lake, new_ids)
        # A damaged run counts as seen, so that readers use the snapshot. Each ingest still reports it.
        runs = revisions_digest(revisions | _revisions_in(snapshot))
        publish(lake, snapshot, runs, settings, etag, is_whole=not damaged)
        return damaged

    return retry_conflicts(attempt)


def derive_snapshot(
    lake: Lake, pointer: Pointer | None, revisions: dict[RunId, str], settings: Settings, executor: Executor
) -> tuple[Alerted, list[str]]:
    """The snapshot of these runs, and a line for each damaged one that is left out."""
    parts, causes, damaged = current_facts(lake, pointer, revisions, settings, executor)
    return build_snapshot(lake, parts, settings, causes), damaged


def current_facts(
    lake: Lake, pointer: Pointer | None, revisions: dict[RunId, str], settings: Settings, executor: Executor
) -> tuple[list[Facts], KnownCauses | None, list[str]]:
    """The facts of these runs, from the pointer's snapshot where it has them; its causes; and the damaged runs."""
    # Renaming overwrites what a test's old name said of it, so other aliases need the runs themselves.
    previous = read_snapshot(lake, pointer) if pointer and pointer.aliases == settings.aliases else None
    known = _revisions_in(previous) if previous else {}
    changed = sorted(run for run, revision in revisions.items() if known.get(run) != revision)
    batches = [changed[at : at + RUNS_PER_TASK] for at in range(0, len(changed), RUNS_PER_TASK)]
    read = list(executor.map(partial(read_facts, lake), batches)) if len(batches) > 1 else [read_facts(lake, changed)]
    executor.dismiss()
    parts = [facts for facts, _ in read]
    damaged = [line for _, lines in read for line in lines]
    if previous is None:
        return parts, None, damaged
    parts.insert(0, facts_except(previous, [*changed, *(known.keys() - revisions.keys())]))
    return parts, KnownCauses(previous.change_nodes, previous.change_signals), damaged


def revisions_digest(revisions: dict[RunId, str]) -> str:
    return blake2b(repr(sorted(revisions.items())).encode(), digest_size=16).hexdigest()


def _revisions_in(snapshot: Snapshot) -> dict[RunId, str]:
    rows = snapshot.runs.select("job", "build", "revision").rows()
    return {RunId(job, build): revision for job, build, revision in rows}
