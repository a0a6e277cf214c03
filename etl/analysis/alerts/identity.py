"""Alert ids that outlive re-analysis. Each is anchored to some of its first series, and their first bad runs."""

from collections.abc import Container, Sequence
from datetime import datetime
from hashlib import blake2b
from itertools import zip_longest
from typing import NamedTuple

import msgspec
import polars as pl

from benchlake.etl.analysis.alerts.summary import alert_direction, counted_changes
from benchlake.etl.analysis.alerts.timeline import RUNS_OF_SLACK, Timeline
from benchlake.etl.analysis.alerts.watchlist import Watchlist
from benchlake.etl.analysis.respelling import stored_measure
from benchlake.etl.lake.journal import Journal
from benchlake.etl.snapshot.tables import Snapshot

# Enough that an id outlives the loss of most of its series, while its record stays small.
MOST_ANCHORS = 40


class AlertId(msgspec.Struct, frozen=True):
    """The record of an id that was given out. It gets another when its alert is confirmed, or has moved or grown."""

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


class _Member(NamedTuple):
    """A change, as a record refers to it."""

    point_index: int
    direction: str
    anchor: str
    second: int
    build: str


def identify(
    watchlist: Watchlist,
    changes: pl.DataFrame,
    confirmed: Container[int],
    known: Sequence[AlertId],
    now: datetime,
    in_use: Container[str] = (),
) -> tuple[dict[int, Identity], list[AlertId]]:
    """The identity of each `group` of these changes, and the records that are new.

    `confirmed` has the numbers of the confirmed groups. The ids `in_use` belong to other alerts than these.
    """
    taken = {record.id for record in known}
    known = [record for record in known if record.id not in in_use]
    members = _anchored(watchlist, changes).sort("evidence", "anchor", descending=[True, False])
    matches = _matches(watchlist.snapshot, members, known)
    records = _inherited_records(matches, known)
    anchored = set(matches.filter("is_near").select("id", "point_index").rows())
    new_records = []
    for group, rows in sorted(members.select("group", *_Member._fields).rows_by_key("group").items()):
        clearest = list(map(_Member._make, rows))
        own = records.setdefault(group, [])
        directions = _outdated_ids(own, clearest, anchored) if group in confirmed else {}
        if not own:
            counted = counted_changes(members.filter(group=group), is_confirmed=group in confirmed)
            first = _anchors_for(alert_direction(counted), clearest)[0]
            directions = {_new_id(first, taken): first.direction}
            taken.update(directions)
        for name, direction in directions.items():
            chosen = _anchors_for(direction, clearest)
            anchors = tuple((each.anchor, each.second) for each in chosen)
            own.append(AlertId(name, direction, now, anchors, tuple(each.build for each in chosen), group in confirmed))
            new_records.append(own[-1])
    return {group: _identity(own) for group, own in records.items()}, new_records


def _outdated_ids(
    records: Sequence[AlertId], clearest: Sequence[_Member], anchored: Container[tuple[str, int]]
) -> dict[str, str]:
    """The ids of a confirmed alert that need a new record, with their directions.

    `anchored` has each id with the points that its records name.
    """
    confirmed = {record.id: record.direction for record in records if record.confirmed}
    if not confirmed:
        return {record.id: record.direction for record in records[:1]}

    def is_outdated(name: str) -> bool:
        wanted = _anchors_for(confirmed[name], clearest)
        return 2 * sum((name, each.point_index) in anchored for each in wanted) < len(wanted)

    return {name: direction for name, direction in confirmed.items() if is_outdated(name)}


def _anchors_for(direction: str, clearest: Sequence[_Member]) -> list[_Member]:
    return [each for each in clearest if each.direction == direction][:MOST_ANCHORS]


def _identity(records: Sequence[AlertId]) -> Identity:
    # Lists leave out unconfirmed alerts, so an alert counts as found anew when it is confirmed.
    dating = [record for record in records if record.confirmed] or records
    return Identity(list(dict.fromkeys(record.id for record in records)), min(record.created for record in dating))


def _matches(snapshot: Snapshot, members: pl.DataFrame, known: Sequence[AlertId]) -> pl.DataFrame:
    """Each recorded anchor with each change that may be the same one: it `is_near`, or could as well lie there."""
    was = pl.col("was")
    pairs = _placed(snapshot, known).join(members, ["anchor", "direction"])
    # An unconfirmed alert is often a lone outlier, which must not name a later step.
    is_plausible = pl.col("was_confirmed") & was.is_between("first_plausible", "last_plausible")
    return pairs.with_columns(is_near=was.is_between("earliest", "latest")).filter(pl.col("is_near") | is_plausible)


def _inherited_records(matches: pl.DataFrame, known: Sequence[AlertId]) -> dict[int, list[AlertId]]:
    """The records of the ids that each group takes over, oldest first.

    An id goes by its oldest record that still matches, to the group with the most of its anchors, or the nearer one.
    """
    distance = (pl.col("was") - pl.col("place")).abs().mean()
    claims = matches.group_by("id", "is_near", "age", "group").agg(pl.len(), distance=distance)
    ranked = claims.sort("is_near", "age", "len", "distance", "group", descending=[True, False, True, False, False])
    best = ranked.unique("id", keep="first")
    heirs = dict(best.select("id", "group").rows())
    records: dict[int, list[AlertId]] = {}
    for record in known:
        if record.id in heirs:
            records.setdefault(heirs[record.id], []).append(record)
    return records


def _new_id(first: _Member, taken: Container[str]) -> str:
    """An id such as `r3fa21c`. It is a digest of the first anchor, so two writers give an alert the same one."""
    attempt = 0
    while (identifier := first.direction[0] + _digest(f"{(first.anchor, first.second)}{attempt}", 3)) in taken:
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
            (age, record.id, record.confirmed, record.direction, *anchor, build)
            for age, record in enumerate(known)
            for anchor, build in zip_longest(record.anchors, record.builds)
        ],
        {"age": pl.Int64, "id": pl.String, "was_confirmed": pl.Boolean, "direction": pl.String}
        | {"anchor": pl.String, "second": pl.Int64, "build": pl.String},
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
    """Each change's anchor, its `place` in the history, and the `earliest` and `latest` that count as that place.

    `first_plausible` and `last_plausible` are wider, where noise leaves the place unsure.
    """
    timeline = Timeline(watchlist)
    position = pl.col("point_index")
    positions = changes.select(
        place=position,
        earliest=pl.when("drift").then("earliest").otherwise(position) - RUNS_OF_SLACK,
        latest=pl.when("drift").then("latest").otherwise(position) + RUNS_OF_SLACK,
        first_plausible=pl.col("earliest") - RUNS_OF_SLACK,
        last_plausible=pl.col("latest") + RUNS_OF_SLACK,
    )
    seconds = {each.name: watchlist.run_seconds[timeline.results_at(changes, each.to_numpy())] for each in positions}
    snapshot = watchlist.snapshot
    runs = snapshot.runs.select("start_time", "build")[snapshot.results["run_index"].gather(changes["result_index"])]
    return changes.select(
        "group", "point_index", "evidence", "confirmed", pl.col("direction").cast(pl.String)
    ).with_columns(
        *pl.DataFrame(seconds).with_columns(pl.col("earliest", "first_plausible").floor()),
        runs["build"].cast(pl.String),
        second=runs["start_time"].dt.epoch("s"),
        anchor=pl.Series(series_anchors(snapshot, changes), dtype=pl.String),
    )


def _digest(text: str, size: int) -> str:
    return blake2b(text.encode(), digest_size=size).hexdigest()
