"""The last stage of a snapshot: its changes become alerts, with causes and lasting ids."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.analysis.alerts.bystanders import Bystanders
from benchlake.etl.analysis.alerts.evidence import moderated_evidence
from benchlake.etl.analysis.alerts.identity import ALERT_IDS, AlertId, identify
from benchlake.etl.analysis.alerts.summary import Summariser
from benchlake.etl.analysis.alerts.undoing import with_undoing
from benchlake.etl.analysis.alerts.watchlist import Watchlist
from benchlake.etl.analysis.alerts.windows import Windows
from benchlake.etl.analysis.causes.graph_nodes import expectations, read_nodes, samples_around
from benchlake.etl.analysis.causes.signals import read_signals
from benchlake.etl.lake.lake import Lake
from benchlake.etl.snapshot.alerts import ALERTS
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.alerts.grouping import NO_SUSPECT, NO_TELEMETRY, Changes, Group, Lab, group_changes
from benchlake.models.causes.graph_nodes import lone_suspects


class Alerted(NamedTuple):
    snapshot: Snapshot
    new_ids: Sequence[AlertId]
    """To be recorded before the snapshot is published."""


class KnownCauses(NamedTuple):
    """An earlier snapshot's `change_nodes` and `change_signals`, which spare reading the same telemetry again."""

    nodes: pl.DataFrame
    signals: pl.DataFrame


def with_alerts(snapshot: Snapshot, lake: Lake, known: KnownCauses | None = None) -> Alerted:
    watched = _watched_changes(snapshot)
    if watched.is_empty():
        return Alerted(snapshot, [])
    samples = samples_around(snapshot, watched)
    digests = samples.select("row", "change").unique()
    watched = watched.drop("change").with_row_index("row").join(digests, "row", "left", maintain_order="left")
    nodes = read_nodes(lake, snapshot, samples, known.nodes if known else None)
    snapshot = replace(snapshot, change_nodes=nodes)
    watchlist = Watchlist(snapshot)
    groups = list(_groups(watchlist, watched))
    if not groups:
        return Alerted(replace(snapshot, change_nodes=nodes.clear()), [])
    members = pl.concat(rows.with_columns(group=pl.lit(number, pl.Int64)) for number, (_, rows) in enumerate(groups))
    ids, new_ids = identify(watchlist, members, ALERT_IDS.read(lake), datetime.now(UTC))

    alerted = samples.join(members, "change", "semi")
    snapshot = replace(snapshot, change_signals=read_signals(lake, snapshot, alerted, known.signals if known else None))
    summariser = Summariser(Watchlist(snapshot))
    alerts = [
        {"id": ids[number][0], "aliases": ids[number][1:], "confirmed": group.is_confirmed, "drift": group.is_drift}
        | summariser.summarise(rows, is_confirmed=group.is_confirmed, is_drift=group.is_drift)
        for number, (group, rows) in enumerate(groups)
    ]
    first_ids = {number: own[0] for number, own in ids.items()}
    labels = members.select(
        "point_index", "change", alert=pl.col("group").replace_strict(first_ids, return_dtype=pl.String)
    )
    changes = snapshot.changes.drop("alert", "change").join(labels, "point_index", "left", maintain_order="left")
    table = with_undoing(pl.DataFrame(alerts, ALERTS).sort("start_time", "id"), changes)
    nodes = nodes.join(labels, "change", "semi", maintain_order="left")
    return Alerted(replace(snapshot, changes=changes, alerts=table, change_nodes=nodes), new_ids)


def _watched_changes(snapshot: Snapshot) -> pl.DataFrame:
    rules = snapshot.series.select("watched", "least_change")[snapshot.changes["series_index"]]
    is_large = snapshot.changes["change_percent"].abs().fill_null(np.inf) >= rules["least_change"]
    changes = snapshot.changes.with_columns(evidence=moderated_evidence(snapshot, snapshot.changes))
    return changes.filter(rules["watched"] & is_large)


def _groups(watchlist: Watchlist, watched: pl.DataFrame) -> Iterator[tuple[Group, pl.DataFrame]]:
    snapshot = watchlist.snapshot
    windows = Windows(watchlist)
    bystanders = Bystanders(watchlist)
    named = lone_suspects(snapshot.change_nodes, expectations(snapshot, watched))
    suspects = named.select("change", suspect=pl.col("node").cast(pl.String).rank("dense").cast(pl.Int64))
    has_nodes = pl.col("change").is_in(snapshot.change_nodes["change"].unique().implode()).fill_null(False)
    described = watched.join(suspects, "change", "left", maintain_order="left").with_columns(
        *snapshot.series.select("stream", "test_index")[watched["series_index"]],
        pl.col("suspect").fill_null(pl.when(has_nodes).then(NO_SUSPECT).otherwise(NO_TELEMETRY)),
    )
    for part in described.sort("stream", "direction", maintain_order=True).partition_by("stream", "direction"):
        changes = Changes(
            series=part["series_index"].to_numpy().astype(np.intp),
            test=part["test_index"].to_numpy().astype(np.intp),
            likeliest=windows.likeliest(part),
            plausible=windows.plausible(part),
            nearby=windows.nearby(part),
            **{name: part[name].to_numpy() for name in ("evidence", "confirmed", "drift", "ramp", "suspect")},
        )
        lab = Lab(
            len(snapshot.tests),
            watchlist.traits,
            lambda rows, start, end, part=part: bystanders.at(part[rows], start, end).steady,  # type: ignore[misc]
            watchlist.search,
        )
        for group in group_changes(changes, lab):
            yield group, part.select(watched.columns)[group.rows]
