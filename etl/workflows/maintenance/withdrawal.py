"""Taking a bad run out of every query, and bringing it back."""

import difflib
from collections.abc import Mapping
from datetime import UTC, datetime

from benchlake.etl.analysis.refresh import refresh_snapshot
from benchlake.etl.lake.commit import RunWriter
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.migration import begin_migration
from benchlake.etl.lake.upkeep import tidy_lake
from benchlake.etl.lake.withdrawals import WITHDRAWALS, Withdrawal, recorded_withdrawals
from benchlake.etl.storage.base import retry_conflicts
from benchlake.etl.workers.executors import Executor
from benchlake.models.errors import DamagedLakeError, UsageError
from benchlake.models.redaction.redactor import redact
from benchlake.models.settings import Settings

# Finding the nearest name takes time that grows with the square of its length, and no stored name is this long.
_LONGEST_NAME_COMPARED = 300


def set_withdrawn(lake: LakeStore, settings: Settings, run: RunId, reason: str | None) -> bool:
    """Withdraw a run, or restore it if the reason is None. Returns whether that changed it."""
    if reason is not None and not (reason.strip() and reason.isprintable()):
        raise UsageError("--reason must be one line that says why the run is withdrawn")
    lake.require()
    _require_run(lake, run)
    begin_migration(lake)
    reason = reason and redact(reason)
    if recorded_withdrawals(lake).get(run) != reason:
        WITHDRAWALS.append(lake, [Withdrawal(*run, reason, datetime.now(UTC))])

    def attempt(_: int) -> bool:
        stored = lake.read_run(run)
        earlier = stored.manifest.withdrawn
        stored.manifest.withdrawn = reason
        # Written even without a change: an interrupted call may have left the measurements ahead of the results.
        RunWriter(lake, run, set(stored.results["result_id"])).commit(stored.results, stored.manifest, stored.revision)
        return earlier != reason

    has_changed = retry_conflicts(attempt)
    tidy_lake(lake, Executor())
    if damaged := refresh_snapshot(lake, settings, Executor()):
        raise DamagedLakeError(damaged[0])
    return has_changed


def record_missing(lake: LakeStore, withdrawn: Mapping[RunId, str]) -> None:
    """Add to the journal of withdrawals those that only their runs' results files know of."""

    def missing(records: list[Withdrawal]) -> list[Withdrawal]:
        known = {RunId(record.job, record.build) for record in records}
        return [Withdrawal(*run, redact(withdrawn[run]), datetime.now(UTC)) for run in withdrawn if run not in known]

    WITHDRAWALS.extend(lake, missing)


def _require_run(lake: LakeStore, run: RunId) -> None:
    """Raise UsageError, naming the nearest run, unless the lake has this one."""
    runs = lake.revisions()
    if run in runs:
        return
    jobs = difflib.get_close_matches(run.job[:_LONGEST_NAME_COMPARED], {each.job for each in runs}, n=1, cutoff=0)
    if not jobs:
        raise UsageError(f"{lake.url} has no runs yet")
    builds = [each.build for each in runs if each.job == jobs[0]]
    nearest = RunId(jobs[0], difflib.get_close_matches(run.build[:_LONGEST_NAME_COMPARED], builds, n=1, cutoff=0)[0])
    raise UsageError(f"the lake has no run {run}; the nearest is {nearest}")
