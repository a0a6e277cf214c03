"""Alert ids that outlive re-analysis. Each is anchored to some of its first series, and their first bad runs."""

from collections.abc import Container, Sequence
from datetime import datetime
from hashlib import blake2b
from itertools import zip_longest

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
    """The record of an id that was given out."""

    id: str
    direction: str
    created: datetime
    anchors: tuple[tuple[str, int], ...]
    """A digest of a series' key, and the second at which its first bad run started."""
    builds: tuple[str, ...] = ()
    """For each anchor, that run's build: runs that have only a date share their second."""


ALERT_IDS = Journal("alert_ids", AlertId)


def identify(
    watchlist: Watchlist, changes: pl.DataFrame, known: Sequence[AlertId], now: datetime
) -> tuple[dict[int, list[str]], list[AlertId]]:
    """For each `group` of these changes its ids, oldest first, and the records of the ids that are new.

    An id goes to the group that has the most of its anchors, in the same direction and within two runs.
    """
    members = _anchored(watchlist, changes)
    ids = _inherited_ids(watchlist.snapshot, members, known)
    taken = {record.id for record in known}
    new_records = []
    unnamed = members.filter(~pl.col("group").is_in(list(ids))).sort("evidence", "anchor", descending=[True, False])
    for own in unnamed.sort("group", maintain_order=True).partition_by("group"):
        record = _new_id(own.head(MOST_ANCHORS), taken, now)
        taken.add(record.id)
        ids[own["group"][0]] = [record.id]
        new_records.append(record)
    return ids, new_records


def _inherited_ids(snapshot: Snapshot, members: pl.DataFrame, known: Sequence[AlertId]) -> dict[int, list[str]]:
    """The known ids that each group takes over, oldest first. Of two equal claims, the nearer group's wins."""
    matches = _placed(snapshot, known).join(members, ["anchor", "direction"])
    matches = matches.filter(pl.col("was").is_between("earliest", "latest"))
    claims = matches.group_by("age", "group").agg(pl.len(), distance=(pl.col("was") - pl.col("place")).abs().mean())
    best_first = claims.sort("age", "len", "distance", "group", descending=[False, True, False, False])
    ids: dict[int, list[str]] = {}
    for age, group in best_first.unique("age", keep="first", maintain_order=True).select("age", "group").rows():
        ids.setdefault(group, []).append(known[age].id)
    return ids


def _new_id(changes: pl.DataFrame, taken: Container[str], now: datetime) -> AlertId:
    """An id such as `r3fa21c`. It is a digest of the first anchor, so two writers give an alert the same one."""
    anchors = tuple(changes.select("anchor", "second").rows())
    direction = changes["direction"][0]
    attempt = 0
    while (identifier := direction[0] + _digest(f"{anchors[0]}{attempt}", 3)) in taken:
        attempt += 1
    return AlertId(identifier, direction, now, anchors, tuple(changes["build"]))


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
            (age, record.direction, *anchor, build)
            for age, record in enumerate(known)
            for anchor, build in zip_longest(record.anchors, record.builds)
        ],
        {"age": pl.Int64, "direction": pl.String, "anchor": pl.String, "second": pl.Int64, "build": pl.String},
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
