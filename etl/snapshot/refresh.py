"""Bringing the snapshot in line with the lake, reading only the runs that differ."""

from functools import partial
from hashlib import blake2b

from etl.alerts.assemble import KnownCauses
from etl.alerts.identity import ALERT_IDS
from etl.executors import Executor
from etl.lake.lake import Lake
from etl.lake.layout import RunId
from etl.snapshot.build import build_snapshot
from etl.snapshot.facts import facts_except, read_facts
from etl.snapshot.store import has_files, publish, read_pointer, read_snapshot
from etl.storage.base import retry_conflicts
from models.settings import Settings

RUNS_PER_TASK = 40


def refresh_snapshot(lake: Lake, settings: Settings, executor: Executor, *, from_scratch: bool = False) -> list[str]:
    """Publish a new snapshot if one is due. Returns a line for each damaged run that had to be left out."""

    def attempt(_: int) -> list[str]:
        # The pointer is read before the listing, so a snapshot never replaces one of a later state of the lake.
        pointer, etag = read_pointer(lake)
        revisions = lake.revisions()
        if pointer and not from_scratch and pointer.inputs == _digest(revisions, settings) and has_files(lake, pointer):
            return []
        # Renaming overwrites what a test's old name said of it, so other aliases need the runs themselves.
        is_reusable = pointer and not from_scratch and pointer.aliases == settings.aliases
        previous = read_snapshot(lake, pointer) if is_reusable else None
        known = _revisions_in(previous.runs.select("job", "build", "revision").rows()) if previous else {}
        changed = sorted(run for run, revision in revisions.items() if known.get(run) != revision)
        batches = [changed[at : at + RUNS_PER_TASK] for at in range(0, len(changed), RUNS_PER_TASK)]
        read = (
            list(executor.map(partial(read_facts, lake), batches)) if len(batches) > 1 else [read_facts(lake, changed)]
        )
        executor.dismiss()
        parts, damaged = [facts for facts, _ in read], [line for _, lines in read for line in lines]
        causes = KnownCauses(previous.change_nodes, previous.change_signals) if previous else None
        if previous:
            parts.insert(0, facts_except(previous, [*changed, *(known.keys() - revisions.keys())]))
        del previous, read
        snapshot, new_ids = build_snapshot(lake, parts, settings, causes)
        ALERT_IDS.append(lake, new_ids)
        inputs = _digest(_revisions_in(snapshot.runs.select("job", "build", "revision").rows()), settings)
        publish(lake, snapshot, inputs, settings.aliases, etag)
        return damaged

    return retry_conflicts(attempt)


def _revisions_in(rows: list[tuple[str, ...]]) -> dict[RunId, str]:
    return {RunId(job, build): revision for job, build, revision in rows}


def _digest(revisions: dict[RunId, str], settings: Settings) -> str:
    analysis = (settings.method, settings.least_alert_percent, settings.alerts, sorted(settings.aliases.items()))
    return blake2b(repr((sorted(revisions.items()), analysis)).encode(), digest_size=16).hexdigest()
