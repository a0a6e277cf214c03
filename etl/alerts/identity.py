"""Alert ids that outlive re-analysis. Each is anchored to some of its first series, and their first bad runs."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from hashlib import blake2b

import msgspec
import polars as pl

from etl.alerts.watchlist import Watchlist
from etl.alerts.windows import RUNS_OF_SLACK, Windows
from etl.lake.journal import Journal
from etl.snapshot.respelling import stored_measure
from etl.snapshot.tables import Snapshot

MOST_ANCHORS = 40


class AlertId(msgspec.Struct, frozen=True):
    id: str
    direction: str
    created: datetime
    anchors: tuple[tuple[str, int], ...]
    """A digest of a series' key, and the second at which its first bad run started."""


ALERT_IDS = Journal("alert_ids", AlertId)


def identify(
    watchlist: Watchlist, changes: pl.DataFrame, known: Sequence[AlertId], now: datetime
) -> tuple[dict[int, list[str]], list[AlertId]]:
    """For each `group` of these changes its ids, oldest first, and the records of the ids that are new.

    An id goes to the group that has the most of its anchors, in the same direction and within two runs.
    """
    members = _anchored(watchlist, changes)
    anchors = pl.DataFrame(
        [(age, record.direction, *anchor) for age, record in enumerate(known) for anchor in record.anchors],
        {"age": pl.Int64, "direction": pl.String, "anchor": pl.String, "was": pl.Int64},
        orient="row",
    )
    matches = anchors.join(members, ["anchor", "direction"]).filter(pl.col("was").is_between("earliest", "latest"))
    ranked = matches.group_by("age", "group").agg(pl.len(), distance=(pl.col("was") - pl.col("second")).abs().mean())
    heirs = ranked.sort("age", "len", "distance", "group", descending=[False, True, False, False])
    ids: dict[int, list[str]] = {}
    for age, group in heirs.unique("age", keep="first", maintain_order=True).select("age", "group").rows():
        ids.setdefault(group, []).append(known[age].id)

    taken, new = Counter(record.id for record in known), []
    unnamed = members.filter(~pl.col("group").is_in(list(ids))).sort("evidence", "anchor", descending=[True, False])
    for own in unnamed.sort("group", maintain_order=True).partition_by("group"):
        held = tuple(own.select("anchor", "second").head(MOST_ANCHORS).rows())
        direction, attempt = own["direction"][0], 0
        while taken[identifier := direction[0] + _digest(f"{held[0]}{attempt}", 3)]:
            attempt += 1
        taken[identifier] += 1
        ids[own["group"][0]] = [identifier]
        new.append(AlertId(identifier, direction, now, held))
    return ids, new


def series_anchors(snapshot: Snapshot, changes: pl.DataFrame) -> list[str]:
    """Of the names that each series had at its change, so that an alias or a new spelling costs no alert its id."""
    series = snapshot.series.select("stream", "testbed", "test_id", "metric", "unit")[changes["series_index"]]
    keys = series.with_columns(test_id=snapshot.results["stored_test_id"].gather(changes["result_index"]))
    stored = snapshot.results["stored_measures"].gather(changes["result_index"])
    return [
        _digest("\0".join((*test, *stored_measure(measures, metric, unit))), 6)
        for (*test, metric, unit), measures in zip(keys.rows(), stored, strict=True)
    ]


def _anchored(watchlist: Watchlist, changes: pl.DataFrame) -> pl.DataFrame:
    windows, position = Windows(watchlist), pl.col("point_index")
    positions = changes.select(
        second=position,
        earliest=pl.when("drift").then("earliest").otherwise(position) - RUNS_OF_SLACK,
        latest=pl.when("drift").then("latest").otherwise(position) + RUNS_OF_SLACK,
    )
    seconds = {each.name: watchlist.run_seconds[windows.results_at(changes, each.to_numpy())] for each in positions}
    return changes.select("group", "evidence", pl.col("direction").cast(pl.String)).with_columns(
        *pl.DataFrame(seconds).cast(pl.Int64),
        anchor=pl.Series(series_anchors(watchlist.snapshot, changes), dtype=pl.String),
    )


def _digest(text: str, size: int) -> str:
    return blake2b(text.encode(), digest_size=size).hexdigest()
