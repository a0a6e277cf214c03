"""What each target was told, and from that what is news to it."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

import msgspec
import polars as pl

from benchlake.etl.lake.journal import Journal
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.board import Board, TriagedAlert
from benchlake.etl.triage.records import Split

FRESH = timedelta(days=7)
QUIET = timedelta(days=9)
"""A weekly job's latest run is never older than this."""
RUNS_TO_CONFIRM = 3
CLAIM_LASTS = timedelta(minutes=30)
"""After this, a process that claimed alerts and never said how it went is taken for dead."""


class _Record(msgspec.Struct, frozen=True, tag_field="kind", tag=str.lower):
    target: str
    time: datetime


class Look(_Record, frozen=True):
    """How the lake stood, to tell an alert that new runs confirmed from one that a backfill brought."""

    newest: datetime
    old_runs: int
    """How many runs had started FRESH or more before `newest`."""
    confirmed: tuple[str, ...]
    """The ids that no earlier look had."""


class Delivery(_Record, frozen=True):
    attempt: str
    state: Literal["claimed", "sent", "failed"]
    keys: tuple[str, ...]


DELIVERIES: Journal[Look | Delivery] = Journal("deliveries", Look | Delivery)  # type: ignore[arg-type]


class News(NamedTuple):
    alerts: list[TriagedAlert]
    look: Look | None
    """To be recorded, if the lake has changed since the last one."""


def keys_of(alert: TriagedAlert) -> list[str]:
    """A warning of an unconfirmed alert has keys of its own, and so does not use up the announcement."""
    return [name if alert.confirmed else f"{name}?" for name in alert.ids]


def find_news(
    snapshot: Snapshot,
    board: Board,
    candidates: Sequence[TriagedAlert],
    records: Sequence[Look | Delivery],
    target: str,
    now: datetime,
) -> News:
    own = [record for record in records if record.target == target]
    looks = [record for record in own if isinstance(record, Look)]
    told, owed = _outcomes([record for record in own if isinstance(record, Delivery)], now)
    known = {name for look in looks for name in look.confirmed}
    for split in (record for record in board.records if isinstance(record, Split)):
        for names in (told, known):
            names.update([split.new_id] if names.intersection(split.ids) else [])
    only_grew = bool(looks) and _only_grew(snapshot, looks[-1])

    def is_news(alert: TriagedAlert) -> bool:
        if told.intersection([*keys_of(alert), *alert.ids]):
            return False
        # However long `notify` or `ingest` paused, this would have been fresh at some time since the first look.
        is_missed = bool(looks) and looks[0].time - alert.start_time <= FRESH
        is_late = alert.confirmed and only_grew and known.isdisjoint(alert.ids)
        is_owed = bool(owed.intersection(keys_of(alert)))
        return is_owed or is_missed or is_late or _is_fresh(snapshot, board, alert, now)

    return News(list(filter(is_news, candidates)), _look(snapshot, board, looks, known, target, now))


def _outcomes(deliveries: Sequence[Delivery], now: datetime) -> tuple[set[str], set[str]]:
    """The keys that were sent or are being sent, and those whose delivery failed."""
    told: set[str] = set()
    owed: set[str] = set()
    for last in {record.attempt: record for record in deliveries}.values():
        is_told = last.state == "sent" or (last.state == "claimed" and now - last.time < CLAIM_LASTS)
        (told if is_told else owed).update(last.keys)
    return told, owed


def _is_fresh(snapshot: Snapshot, board: Board, alert: TriagedAlert, now: datetime) -> bool:
    """It began this week, or its tests run so seldom that their latest runs were needed to confirm it."""
    if now - alert.start_time <= FRESH:
        return True
    changes = board.changes_of(alert)
    _, ends = snapshot.points.bounds(changes["series_index"].to_numpy())
    last_run: datetime = snapshot.results["start_time"][int(snapshot.points.results_at(ends - 1).max())]
    return bool((ends - changes["point_index"].to_numpy()).max() <= RUNS_TO_CONFIRM) and now - last_run <= QUIET


def _only_grew(snapshot: Snapshot, look: Look) -> bool:
    """The lake was up to date at that look, and since then has gained new runs and no old ones."""
    has_new = _newest(snapshot) != look.newest
    return has_new and look.time - look.newest <= QUIET and _old_runs(snapshot, look.newest) <= look.old_runs


def _look(
    snapshot: Snapshot, board: Board, looks: Sequence[Look], known: set[str], target: str, now: datetime
) -> Look | None:
    if (newest := _newest(snapshot)) is None:
        return None
    ids = [name for alert in TriagedAlert.from_table(board.alerts.filter("confirmed")) for name in alert.ids]
    look = Look(target, now, newest, _old_runs(snapshot, newest), tuple(name for name in ids if name not in known))
    is_same = looks and (looks[-1].newest, looks[-1].old_runs) == (look.newest, look.old_runs) and not look.confirmed
    return None if is_same else look


def _newest(snapshot: Snapshot) -> datetime | None:
    newest: datetime | None = snapshot.runs.select(pl.col("start_time").max()).item()
    return newest


def _old_runs(snapshot: Snapshot, newest: datetime) -> int:
    return int((snapshot.runs["start_time"] <= newest - FRESH).sum())
