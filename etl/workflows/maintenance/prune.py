"""Dropping old raw telemetry and profiles. No run's results change, so nothing is analysed or loaded again."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import msgspec
import polars as pl

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake import parquet
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId, run_of
from benchlake.etl.lake.migration import begin_migration
from benchlake.etl.lake.profiles import ProfileId, stored_profiles
from benchlake.etl.lake.prunings import PRUNINGS, PrunedRun, Pruning, read_pruned
from benchlake.etl.lake.result_ids import slot, slot_of
from benchlake.etl.lake.schemas import PROFILES_TABLE, TELEMETRY
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.snapshot.writers import is_being_written
from benchlake.etl.storage import Entry
from benchlake.etl.workers.executors import Executor
from benchlake.etl.workflows.maintenance.details import derive_costs, read_detail
from benchlake.etl.workflows.maintenance.repair import WRITER_GRACE
from benchlake.etl.workflows.maintenance.retention import keeps_profile, keeps_telemetry
from benchlake.models.errors import BenchlakeError, ConflictError, DamagedLakeError, MissingObjectError
from benchlake.models.settings import Settings
from benchlake.models.times import from_microseconds

log = logging.getLogger(__name__)


class PruneReport(msgspec.Struct):
    """What one `prune` dropped, or would drop in a dry run."""

    before: datetime
    dry_run: bool
    runs: int = 0
    """How many lost raw telemetry."""
    profiles: int = 0
    bytes: int = 0
    """For a file that keeps some of its rows, this is estimated from their number."""


class _OldRun(NamedTuple):
    """A run whose results all started before the age, as the snapshot has it."""

    run: RunId
    revision: str
    file: Entry
    """Its telemetry."""
    kept: frozenset[str]
    """The slots of the results that keep theirs."""


@dataclass(frozen=True)
class _Drop:
    """The telemetry to drop of one run."""

    run: RunId
    file: Entry
    result_ids: frozenset[str]
    share: float
    """Of the file's rows."""
    left: PrunedRun


def prune_lake(
    lake: LakeStore, settings: Settings, executor: Executor, before: datetime, *, dry_run: bool
) -> PruneReport:
    """Drop the raw telemetry and the profiles of results that started before a time, except those to be kept."""
    lake.require()
    if not dry_run and not all(map(lake.storage.may_delete, ("telemetry", PROFILES_TABLE))):
        raise BenchlakeError(
            f"this account may not delete under telemetry/ and profiles/ of {lake.url}; see docker/policies/ingest.json"
        )
    snapshot = load_snapshot(lake, settings)
    drops = []
    for plan in executor.map(partial(_plan_run, lake, before), _old_runs(lake, snapshot, before)):
        if isinstance(plan, str):
            log.warning("%s", plan)
        elif plan:
            drops.append(plan)
    profiles = _old_profiles(lake, snapshot, before)
    if not dry_run and (drops or profiles):
        begin_migration(lake)  # an older benchlake would take the dropped data for a loss
        _record(lake, before, drops, list(profiles))
        done = executor.map(partial(_drop_telemetry, lake), drops)
        drops = [drop for drop, is_done in zip(drops, done, strict=True) if is_done]
        deleted = lake.storage.overlap(partial(_delete_unless_replaced, lake), profiles.values())
        profiles = {each: file for (each, file), is_done in zip(profiles.items(), deleted, strict=True) if is_done}
    size = sum(drop.file.size * drop.share for drop in drops) + sum(file.size for file in profiles.values())
    return PruneReport(before, dry_run, len(drops), len(profiles), round(size))


def _old_runs(lake: LakeStore, snapshot: Snapshot, before: datetime) -> Iterator[_OldRun]:
    """The runs that have a telemetry file, and started before that time."""
    files = {run: entry for entry in lake.storage.walk("telemetry") if (run := run_of(entry.key))}
    kept = defaultdict(set)
    keeping = snapshot.results.filter(keeps_telemetry(snapshot), "has_telemetry")
    for index, test_id, testbed, *tree in keeping["run_index", "stored_test_id", "testbed", "side", "repeat"].rows():
        kept[index].add(slot(test_id, (testbed, *tree)))
    old = snapshot.runs.filter(pl.col("start_time") < before, pl.col("release").is_null())
    for index, job, build, revision in old["run_index", "job", "build", "revision"].rows():
        if file := files.get(run := RunId(job, build)):
            yield _OldRun(run, revision, file, frozenset(kept[index]))


def _plan_run(lake: LakeStore, before: datetime, old: _OldRun) -> _Drop | str | None:
    """What to drop of a run, if anything; or a line on why it is left as it is."""
    try:
        results, _, revision = lake.read_run(old.run, ["build", "test_id", "result_id", "start_time", "release"])
        if revision != old.revision:  # what it is evidence of is not known yet
            return None
        counts = lake.read_rows("telemetry", old.run, None, ["result_id"])["result_id"].value_counts()
        rows = dict(counts.rows())
        due = results.filter(pl.col("start_time") < before, pl.col("release").is_null())["result_id"]
        dropped = frozenset(each for each in due if each in rows and slot_of(each) not in old.kept)
        if not dropped:
            return None
        has_costs = not lake.read_rows("costs", old.run).is_empty()
        if not has_costs and len(derive_costs(read_detail(lake, "telemetry", old.run), results)):
            return f"{old.run} keeps its telemetry, as its node costs are missing; run `benchlake verify`"
    except DamagedLakeError as error:
        return f"{old.run} keeps its telemetry: {error}"
    left = PrunedRun(tuple(sorted(set(map(slot_of, rows)) - set(map(slot_of, dropped)))), has_costs)
    return _Drop(old.run, old.file, dropped, sum(rows[each] for each in dropped) / sum(rows.values()), left)


def _old_profiles(lake: LakeStore, snapshot: Snapshot, before: datetime) -> dict[ProfileId, Entry]:
    """The files of the profiles that only old results have, none of which keeps it."""
    if not (files := stored_profiles(lake)):
        return {}
    is_due = (snapshot.results["start_time"] < before) & ~keeps_profile(snapshot)
    verdicts = snapshot.results.select("job", "profile", is_due=is_due).drop_nulls().unique().rows()
    # The snapshot lacks the results of a withdrawn run, and of one that has changed since.
    described = snapshot.runs.filter(pl.col("withdrawn").is_null())["job", "build", "revision"].rows()
    known = {RunId(job, build): revision for job, build, revision in described}
    for run in (run for run, revision in lake.revisions().items() if known.get(run) != revision):
        results, manifest, _ = lake.read_run(run, ["profile", "start_time", "release"])
        for digest, start, release in results.drop_nulls("profile").rows():
            verdicts.append((run.job, digest, manifest.withdrawn is not None and start < before and release is None))
    due = {ProfileId(job, digest) for job, digest, _ in verdicts}
    due -= {ProfileId(job, digest) for job, digest, is_due in verdicts if not is_due}
    # A running ingest may have written an old profile again for a new result, which it has yet to commit.
    may_be_loading = lake.storage.is_remote or is_being_written(lake)
    newest = datetime.now(UTC) - WRITER_GRACE
    return {
        each: file
        for each, file in files.items()
        if each in due and not (may_be_loading and from_microseconds(file.modified) > newest)
    }


def _record(lake: LakeStore, before: datetime, drops: Sequence[_Drop], profiles: Sequence[ProfileId]) -> None:
    """Add to the journal what it does not have from an earlier, stopped `prune`."""
    known = read_pruned(lake)
    telemetry: Mapping[str, dict[str, PrunedRun]] = defaultdict(dict)
    digests = defaultdict(list)
    for drop in drops:
        if known.runs.get(drop.run) != drop.left or known.before[drop.run] < before:
            telemetry[drop.run.job][drop.run.build] = drop.left
    for job, digest in sorted(set(profiles) - known.profiles):
        digests[job].append(digest)
    now = datetime.now(UTC)
    jobs = sorted({*telemetry, *digests})
    PRUNINGS.append(lake, [Pruning(now, before, job, telemetry[job], tuple(digests[job])) for job in jobs])


def _drop_telemetry(lake: LakeStore, drop: _Drop) -> bool:
    """Delete the file, or write it again with the rest. Returns False if another writer has replaced it."""
    if drop.share == 1:
        return _delete_unless_replaced(lake, drop.file)
    key = drop.file.key
    with suppress(ConflictError, MissingObjectError):
        with lake.storage.open(key) as file, parquet.decoding(lake.storage.url_of(key)):
            is_dropped = pl.col("result_id").is_in(list(drop.result_ids))
            groups = (group.remove(is_dropped) for group in parquet.read_groups(file))
            data = parquet.encode((group.rechunk().to_arrow() for group in groups if len(group)), TELEMETRY)
        lake.storage.write(key, data, drop.file.etag)
        return True
    return False


def _delete_unless_replaced(lake: LakeStore, file: Entry) -> bool:
    current = lake.storage.stat(file.key)
    if is_same := current is not None and current.etag == file.etag:
        lake.storage.delete(file.key)
    return is_same
