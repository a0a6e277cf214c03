"""The record of what each target was told, and from that, which alerts are news to it."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

import msgspec
import polars as pl

from benchlake.etl.lake.journal import Journal
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.records import Split
from benchlake.etl.triage.recovery import RUNS_TO_REFUTE
from benchlake.etl.triage.triaged_alerts import TriagedAlert, TriagedAlerts

FRESH_PERIOD = timedelta(days=7)
"""An alert that began longer ago is not news by its age alone, so a first run on an old lake announces little."""
LONGEST_GAP = timedelta(days=9)
"""A weekly job's latest run is never older than this, so tests that have not run for longer have stopped."""
RUNS_TO_CONFIRM = 3
"""An alert with at most this many runs since it began can only just have been confirmed, however old it is."""
LONGEST_FIX_WAIT = RUNS_TO_REFUTE * LONGEST_GAP
"""A fix that was marked longer than this before a target's first call had failed by then, even in a weekly job."""
CLAIM_LIFETIME = timedelta(minutes=30)
"""After this, a process that claimed alerts and never recorded the outcome is taken to have died."""


class _LedgerEntry(msgspec.Struct, frozen=True, tag_field="kind"):
    target: str
    time: datetime


class LakeCheckpoint(_LedgerEntry, frozen=True, tag="look"):
    """How the lake stood at one call. It tells an alert that new runs confirmed from one that a backfill brought."""

    newest: datetime
    """When the newest run started."""
    old_runs: int
    """How many runs had started FRESH_PERIOD or more before `newest`."""
    confirmed: tuple[str, ...]
    """The ids of the confirmed alerts that no earlier checkpoint had."""


class Delivery(_LedgerEntry, frozen=True, tag="delivery"):
    """One step of an attempt to send alerts. The last record of an attempt gives its state."""

    attempt: str
    state: Literal["claimed", "sent", "failed"]
    keys: tuple[str, ...]
    """The `delivery_keys` of the alerts."""


LedgerRecord = LakeCheckpoint | Delivery
DELIVERIES: Journal[LedgerRecord] = Journal("deliveries", LedgerRecord)  # type: ignore[arg-type]


class TargetNews(NamedTuple):
    alerts: list[TriagedAlert]
    checkpoint: LakeCheckpoint | None
    """To be recorded. None if the lake is as it was at the last call."""


def delivery_keys(alert: TriagedAlert) -> list[str]:
    """The names under which an alert's delivery is recorded: its ids, with a `?` while it is unconfirmed.

    So an alert of which a target was warned is announced again when it is confirmed. A failed fix has names too.
    """
    return [*(name if alert.confirmed else f"{name}?" for name in alert.ids), *_failed_fix_keys(alert)]


def _failed_fix_keys(alert: TriagedAlert) -> list[str]:
    """The alert's ids with the time at which it was marked fixed, so that each fix that fails is announced once."""
    if alert.fix != "failed" or alert.fix_marked is None:
        return []
    return [f"{name}!{alert.fix_marked.isoformat()}" for name in alert.ids]


def find_news(
    snapshot: Snapshot,
    triaged: TriagedAlerts,
    candidates: Sequence[TriagedAlert],
    records: Sequence[LedgerRecord],
    target: str,
    now: datetime,
) -> TargetNews:
    """The candidates that are due to be announced to the target with this id."""
    own = [record for record in records if record.target == target]
    checkpoints = [record for record in own if isinstance(record, LakeCheckpoint)]
    told, owed = _told_and_owed([record for record in own if isinstance(record, Delivery)], now)
    told = _with_split_parts(told, triaged)
    seen = _with_split_parts({name for each in checkpoints for name in each.confirmed}, triaged)
    has_only_new_runs = bool(checkpoints) and _gained_only_new_runs(snapshot, checkpoints[-1])
    first_call = checkpoints[0].time if checkpoints else now

    def is_news(alert: TriagedAlert) -> bool:
        if alert.fix == "failed" and alert.fix_marked and first_call - alert.fix_marked <= LONGEST_FIX_WAIT:
            return told.isdisjoint(_failed_fix_keys(alert))
        if told.intersection([*delivery_keys(alert), *alert.ids]):
            return False
        is_owed = bool(owed.intersection(delivery_keys(alert)))
        # However long `notify` or `ingest` paused, the alert would have been fresh at some time since the first call.
        was_missed = bool(checkpoints) and checkpoints[0].time - alert.start_time <= FRESH_PERIOD
        is_newly_confirmed = alert.confirmed and has_only_new_runs and seen.isdisjoint(alert.ids)
        return is_owed or was_missed or is_newly_confirmed or _is_fresh(snapshot, triaged, alert, now)

    checkpoint = _current_checkpoint(snapshot, triaged, seen, target, now)
    if checkpoint and checkpoints and _is_unchanged(checkpoint, checkpoints[-1]):
        checkpoint = None
    return TargetNews(list(filter(is_news, candidates)), checkpoint)


def _told_and_owed(deliveries: Sequence[Delivery], now: datetime) -> tuple[set[str], set[str]]:
    """The keys that were sent or are being sent, and those whose delivery failed or was abandoned."""
    told: set[str] = set()
    owed: set[str] = set()
    last_of_attempt = {record.attempt: record for record in deliveries}
    for last in last_of_attempt.values():
        is_being_sent = last.state == "claimed" and now - last.time < CLAIM_LIFETIME
        if last.state == "sent" or is_being_sent:
            told.update(last.keys)
        else:
            owed.update(last.keys)
    return told, owed


def _with_split_parts(ids: set[str], triaged: TriagedAlerts) -> set[str]:
    """These ids, and those of the alerts that people split off them. One that was merged in keeps its own past."""
    found = set(ids)
    for record in triaged.records:
        if isinstance(record, Split) and not record.taken and found.intersection(record.ids):
            found.add(record.new_id)
    return found


def _is_fresh(snapshot: Snapshot, triaged: TriagedAlerts, alert: TriagedAlert, now: datetime) -> bool:
    """True if the alert began lately, or its tests run so seldom that their latest runs were needed to confirm it."""
    if now - alert.start_time <= FRESH_PERIOD:
        return True
    changes = triaged.changes_of(alert)
    _, ends = snapshot.points.bounds(changes["series_index"].to_numpy())
    runs_since_change = int((ends - changes["point_index"].to_numpy()).max())
    last_run: datetime = snapshot.results["start_time"][int(snapshot.points.results_at(ends - 1).max())]
    return runs_since_change <= RUNS_TO_CONFIRM and now - last_run <= LONGEST_GAP


def _gained_only_new_runs(snapshot: Snapshot, last: LakeCheckpoint) -> bool:
    """True if the lake was up to date at the last call, and has since gained new runs but no old ones."""
    was_up_to_date = last.time - last.newest <= LONGEST_GAP
    has_new_runs = _newest_start(snapshot) != last.newest
    return was_up_to_date and has_new_runs and _count_old_runs(snapshot, last.newest) <= last.old_runs


def _current_checkpoint(
    snapshot: Snapshot, triaged: TriagedAlerts, seen: set[str], target: str, now: datetime
) -> LakeCheckpoint | None:
    """How the lake stands, or None if it has no runs. `seen` has the ids that earlier checkpoints recorded."""
    if (newest := _newest_start(snapshot)) is None:
        return None
    confirmed = TriagedAlert.from_table(triaged.alerts.filter("confirmed"))
    unseen = tuple(name for alert in confirmed for name in alert.ids if name not in seen)
    return LakeCheckpoint(target, now, newest, _count_old_runs(snapshot, newest), unseen)


def _is_unchanged(checkpoint: LakeCheckpoint, last: LakeCheckpoint) -> bool:
    return checkpoint.newest == last.newest and checkpoint.old_runs == last.old_runs and not checkpoint.confirmed


def _newest_start(snapshot: Snapshot) -> datetime | None:
    newest: datetime | None = snapshot.runs.select(pl.col("start_time").max()).item()
    return newest


def _count_old_runs(snapshot: Snapshot, newest: datetime) -> int:
    return int((snapshot.runs["start_time"] <= newest - FRESH_PERIOD).sum())
