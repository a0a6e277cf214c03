"""Alert ids that outlive re-analysis. Each is anchored to some of its first series, and their first bad runs."""

from collections.abc import Container, Sequence
from datetime import datetime
from hashlib import blake2b
from itertools import zip_longest
from typing import NamedTuple

import msgspec
import polars as pl

from benchlake.etl.analysis.alerts.timeline import RUNS_OF_SLACK, Timeline
from benchlake.etl.analysis.alerts.watchlist import Watchlist
from benchlake.etl.analysis.respelling import stored_measure
from benchlake.etl.lake.journal import Journal
from benchlake.etl.snapshot.tables import Snapshot

# Enough that an id outlives the loss of most of its series, while its record stays small.
MOST_ANCHORS = 40


class AlertId(msgspec.Struct, frozen=True):
    """The record of an id that was given out. One that was given to an unconfirmed alert gets a second if it lasts."""

    id: str
    direction: str
    created: datetime
    anchors: tuple[tuple[str, int], ...]
    """A digest of a series' key, and the second at which its first bad run started."""
    builds: tuple[str, ...] = ()
    """For each anchor, that run's build: runs that have only a date share their second."""
    confirmed: bool = True


class Identity(NamedTuple):
    """What the records say of an alert."""

    ids: list[str]
    """Oldest first."""
    found: datetime


ALERT_IDS = Journal("alert_ids", AlertId)


def identify(
    watchlist: Watchlist, changes: pl.DataFrame, confirmed: Container[int], known: Sequence[AlertId], now: datetime
) -> tuple[dict[int, Identity], list[AlertId]]:
    """The identity of each `group` of these changes, and the records that are new.

    `confirmed` has the numbers of the confirmed groups. An id goes to the group that has the most of its anchors, in
    the same direction and within two runs.
    """
    members = _anchored(watchlist, changes)
    records = _inherited_records(watchlist.snapshot, members, known)
    complete = [
        group for group, own in records.items() if group not in confirmed or any(each.confirmed for each in own)
    ]
    taken = {record.id for record in known}
    new_records = []
    others = members.filter(~pl.col("group").is_in(complete)).sort("evidence", "anchor", descending=[True, False])
    for rows in others.sort("group", maintain_order=True).partition_by("group"):
        group = rows["group"][0]
        own = records.setdefault(group, [])
        clearest = rows.head(MOST_ANCHORS)
        anchors = tuple(clearest.select("anchor", "second").rows())
        direction = rows["direction"][0]
        name = own[0].id if own else _new_id(direction, anchors[0], taken)
        taken.add(name)
        own.append(AlertId(name, direction, now, anchors, tuple(clearest["build"]), group in confirmed))
        new_records.append(own[-1])
    return {group: _identity(own) for group, own in records.items()}, new_records


def _identity(records: Sequence[AlertId]) -> Identity:
    # Lists leave out unconfirmed alerts, so an alert counts as found anew when it is confirmed.
    dating = [record for record in records if record.confirmed] or records
    return Identity(list(dict.fromkeys(record.id for record in records)), min(record.created for record in dating))


def _inherited_records(snapshot: Snapshot, members: pl.DataFrame, known: Sequence[AlertId]) -> dict[int, list[AlertId]]:
    """The records of the ids that each group takes over, oldest first. Of two equal claims, the nearer group's wins."""
    matches = _placed(snapshot, known).join(members, ["anchor", "direction"])
    matches = matches.filter(pl.col("was").is_between("earliest", "latest"))
    claims = matches.group_by("id", "group").agg(pl.len(), distance=(pl.col("was") - pl.col("place")).abs().mean())
    best = claims.sort("len", "distance", "group", descending=[True, False, False]).unique("id", keep="first")
    heirs = dict(best.select("id", "group").rows())
    records: dict[int, list[AlertId]] = {}
    for record in known:
        if record.id in heirs:
            records.setdefault(heirs[record.id], []).append(record)
    return records


def _new_id(direction: str, first_anchor: tuple[str, int], taken: Container[str]) -> str:
    """An id such as `r3fa21c`. It is a digest of the first anchor, so two writers give an alert the same one."""
    attempt = 0
    while (identifier := direction[0] + _digest(f"{first_anchor}{attempt}", 3)) in taken:
        attempt += 1
    return identifier


def series_anchors(snapshot: Snapshot, changes: pl.DataFrame) -> list[str]:
    """The anchor of each change's series."""
    return [anchor_of(key) for key in series_keys(snapshot, changes)]


def anchor_of(key: Sequence[str]) -> str:
    """A short digest of a series' key, by which records refer to the series."""
    return _digest("\0".join(key), 6)


def series_keys(snapshot: Snapshot, changes: pl.DataFrame) -> list[tuple[str, ...]]:
    """The names that each series had at its change, so that an alias or a new spelling costs no alert its id."""
    series = snapshot.series.select("stream", "testbed", "test_id", "metric", "unit")[changes["series_index"]]
    keys = series.with_columns(test_id=snapshot.results["stored_test_id"].gather(changes["result_index"]))
    stored = snapshot.results["stored_measures"].gather(changes["result_index"])
    return [
        (*test, *stored_measure(measures, metric, unit))
        for (*test, metric, unit), measures in zip(keys.rows(), stored, strict=True)
    ]


def _placed(snapshot: Snapshot, known: Sequence[AlertId]) -> pl.DataFrame:
    """The recorded anchors. `was` is where the run of each stands in the history now, which a backfill can change."""
    anchors = pl.DataFrame(
        [
            (record.id, record.direction, *anchor, build)
            for record in known
            for anchor, build in zip_longest(record.anchors, record.builds)
        ],
        {"id": pl.String, "direction": pl.String, "anchor": pl.String, "second": pl.Int64, "build": pl.String},
        orient="row",
    )
    moved = snapshot.runs.filter(pl.col("history_time") != pl.col("start_time")).select(
        second=pl.col("start_time").dt.epoch("s"),
        moved_build=pl.col("build").cast(pl.String),
        was=pl.col("history_time").dt.epoch("us") / 1e6,
    )
    by_build = anchors.join(moved, left_on=["second", "build"], right_on=["second", "moved_build"], how="left")
    by_second = anchors.filter(pl.col("build").is_null()).join(moved.drop("moved_build"), "second")
    found = pl.concat([by_build.with_columns(pl.coalesce("was", "second")), by_second])
    return found.drop("second", "build")


def _anchored(watchlist: Watchlist, changes: pl.DataFrame) -> pl.DataFrame:
    """Each change's anchor, its `place` in the history, and the `earliest` and `latest` that count as that place."""
    timeline = Timeline(watchlist)
    position = pl.col("point_index")
    positions = changes.select(
        place=position,
        earliest=pl.when("drift").then("earliest").otherwise(position) - RUNS_OF_SLACK,
        latest=pl.when("drift").then("latest").otherwise(position) + RUNS_OF_SLACK,
    )
    seconds = {each.name: watchlist.run_seconds[timeline.results_at(changes, each.to_numpy())] for each in positions}
    snapshot = watchlist.snapshot
    runs = snapshot.runs.select("start_time", "build")[snapshot.results["run_index"].gather(changes["result_index"])]
    return changes.select("group", "evidence", pl.col("direction").cast(pl.String)).with_columns(
        *pl.DataFrame(seconds).with_columns(pl.col("earliest").floor()),
        runs["build"].cast(pl.String),
        second=runs["start_time"].dt.epoch("s"),
        anchor=pl.Series(series_anchors(snapshot, changes), dtype=pl.String),
    )


def _digest(text: str, size: int) -> str:
    return blake2b(text.encode(), digest_size=size).hexdigest()
