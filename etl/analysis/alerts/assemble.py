"""The last stage of a snapshot: its changes become alerts, with causes and lasting ids."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.analysis.alerts.evidence import moderated_evidence
from benchlake.etl.analysis.alerts.groups import alert_groups
from benchlake.etl.analysis.alerts.identity import ALERT_IDS, AlertId, identify
from benchlake.etl.analysis.alerts.summary import Summariser
from benchlake.etl.analysis.alerts.watchlist import Watchlist
from benchlake.etl.analysis.causes.kinds import CAUSE_KINDS, Evidence, gather_evidence, with_suspects
from benchlake.etl.analysis.causes.of_changes import expectations, samples_around
from benchlake.etl.analysis.seams import Ownership
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.alerts import Alert
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.snapshot.undoing import with_undoing
from benchlake.models.alerts.candidates import Group
from benchlake.models.arrays import Mask


class NewSnapshot(NamedTuple):
    snapshot: Snapshot
    new_ids: Sequence[AlertId]
    """To be recorded before the snapshot is published."""
    spare_evidence: Evidence
    """What was read for the changes that made no alert."""


def with_alerts(
    snapshot: Snapshot,
    lake: LakeStore,
    known: Evidence | None = None,
    ownership: Ownership | None = None,
    other_ids: Collection[str] = (),
    unrecorded: Sequence[AlertId] = (),
) -> NewSnapshot:
    """Fill `alerts` and `evidence`. `known` is an earlier snapshot's evidence, which is not read again.

    Of one window among several, only the changes in its `ownership` are kept. `other_ids` are those of earlier
    windows' alerts, and `unrecorded` their records that the lake does not have yet.
    """
    ownership = ownership or Ownership(snapshot)
    nothing = {kind.name: kind.schema.to_frame() for kind in CAUSE_KINDS}
    snapshot = replace(snapshot, evidence=nothing)
    watched = _watched_changes(snapshot, ownership.is_considered)
    if watched.is_empty():
        return NewSnapshot(replace(snapshot, changes=ownership.own_changes(snapshot.changes)), [], nothing)
    samples = samples_around(snapshot, watched)
    keys = samples.select("row", "change").unique()
    watched = watched.drop("change").with_row_index("row").join(keys, "row", "left", maintain_order="left")

    # Suspects steer the grouping. Other evidence is read afterwards, only for the changes that made an alert.
    evidence = gather_evidence(lake, snapshot, samples, known=known, only_with_suspects=True)
    watchlist = Watchlist(snapshot)
    watched = with_suspects(watched, evidence, expectations(snapshot, watched))
    groups = _own_groups(watchlist, watched, ownership)
    if len(orphans := ownership.orphans(watched)):
        groups += _own_groups(watchlist, orphans, ownership)
    if not groups:
        return NewSnapshot(
            replace(snapshot, changes=ownership.own_changes(snapshot.changes)), [], {**nothing, **evidence}
        )
    members = pl.concat(rows.with_columns(group=pl.lit(number, pl.Int64)) for number, (_, rows) in enumerate(groups))
    confirmed = {number for number, (group, _) in enumerate(groups) if group.is_confirmed}
    records = [*ALERT_IDS.read(lake), *unrecorded]
    identities, new_ids = identify(watchlist, members, confirmed, records, datetime.now(UTC), other_ids)
    ids = {number: identity.ids for number, identity in identities.items()}
    spare = nothing | {name: table.join(members, "change", "anti") for name, table in evidence.items()}
    evidence = gather_evidence(lake, snapshot, samples.join(members, "change", "semi"), known=known, done=evidence)

    snapshot = replace(snapshot, evidence=evidence)
    summariser = Summariser(Watchlist(snapshot))
    alerts = Alert.to_table(
        summariser.summarise(ids[number], rows, is_confirmed=group.is_confirmed, is_drift=group.is_drift)
        for number, (group, rows) in enumerate(groups)
    )
    alerts = alerts.with_columns(found=pl.Series([identities[number].found for number in range(len(groups))]))
    alert_id = pl.col("group").replace_strict({number: own[0] for number, own in ids.items()}, return_dtype=pl.String)
    labels = members.select("point_index", "change", alert=alert_id)
    changes = snapshot.changes.drop("alert", "change").join(labels, "point_index", "left", maintain_order="left")
    changes = ownership.own_changes(changes.select(snapshot.changes.columns))
    alerts = with_undoing(alerts.sort("start_time", "id"), changes)
    return NewSnapshot(replace(snapshot, changes=changes, alerts=alerts), new_ids, spare)


def _own_groups(watchlist: Watchlist, changes: pl.DataFrame, ownership: Ownership) -> list[tuple[Group, pl.DataFrame]]:
    """The groups of these changes that are this window's alerts, each with its changes."""
    return [
        (group, own)
        for group, rows in alert_groups(watchlist, changes)
        if len(own := ownership.own_members(rows, is_confirmed=group.is_confirmed))
    ]


def _watched_changes(snapshot: Snapshot, is_considered: Mask) -> pl.DataFrame:
    """The changes that are in a watched series and large enough for an alert, with their evidence moderated."""
    rules = snapshot.series.select("watched", "least_change")[snapshot.changes["series_index"]]
    is_large = snapshot.changes["change_percent"].abs().fill_null(np.inf) >= rules["least_change"]
    changes = snapshot.changes.with_columns(evidence=moderated_evidence(snapshot, snapshot.changes))
    return changes.filter(rules["watched"] & is_large & pl.Series(is_considered))
