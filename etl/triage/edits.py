"""People's merges and splits, replayed over the alerts that analysis found."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from benchlake.etl.analysis.alerts.identity import series_anchors
from benchlake.etl.analysis.alerts.summary import Summariser
from benchlake.etl.analysis.alerts.undoing import with_undoing
from benchlake.etl.analysis.alerts.watchlist import Watchlist
from benchlake.etl.snapshot.alerts import Alert
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.records import Merge, Split

SAME_CHANGE_SECONDS = 2.5 * 86400
"""A change that analysis has since put in another alert is still the one that was split off, within this time.

It covers a move by two daily runs.
"""


class EditedAlerts(NamedTuple):
    """The snapshot's tables of these names, after the merges and splits."""

    alerts: pl.DataFrame
    changes: pl.DataFrame


def with_edits(snapshot: Snapshot, edits: Sequence[Merge | Split]) -> EditedAlerts:
    """Apply the edits, oldest first. The last result is kept, so a change of status does not replay them."""
    if not edits or snapshot.alerts.is_empty():
        return EditedAlerts(snapshot.alerts, snapshot.changes)
    last = _last_edited(snapshot)
    key = tuple(edits)
    if (edited := last.get(key)) is None:
        editor = _AlertEditor(snapshot)
        for edit in edits:
            if isinstance(edit, Merge):
                editor.merge(edit.ids)
            else:
                editor.split(edit)
        edited = editor.result()
        last.clear()
        last[key] = edited
    return edited


def anchors_of(snapshot: Snapshot, changes: pl.DataFrame) -> list[tuple[str, int]]:
    """What identifies each change in any later snapshot: its series' anchor, and the second of its first result."""
    return list(zip(series_anchors(snapshot, changes), _start_seconds(snapshot, changes), strict=True))


def _start_seconds(snapshot: Snapshot, changes: pl.DataFrame) -> pl.Series:
    return snapshot.results["start_time"].gather(changes["result_index"]).dt.epoch("s")


@per_snapshot
def _last_edited(_: Snapshot) -> dict[tuple[Merge | Split, ...], EditedAlerts]:
    return {}


class _AlertEditor:
    """Applies edits to a copy of the snapshot's alerts and changes. Ids that no longer exist are ignored."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._changes = snapshot.changes
        self._alerts = {alert.id: alert for alert in Alert.from_table(snapshot.alerts)}
        self._touched: set[str] = set()

    def merge(self, ids: Sequence[str]) -> None:
        if len(parts := self._present_ids(ids)) < 2:
            return
        alerts = [self._alerts.pop(part) for part in parts]
        kept, *aliases = (name for alert in alerts for name in alert.ids)
        self._alerts[kept] = replace(
            alerts[0],
            aliases=aliases,
            confirmed=any(alert.confirmed for alert in alerts),
            drift=all(alert.drift for alert in alerts),
        )
        self._relabel(pl.col("alert").is_in(parts), kept)

    def split(self, split: Split) -> None:
        if (leaving := self._changes_leaving(split)).is_empty():
            return
        sources = leaving["alert"].unique().sort().to_list()
        self._alerts[split.new_id] = replace(self._alerts[sources[0]], id=split.new_id, aliases=[])
        self._relabel(pl.col("point_index").is_in(leaving["point_index"].implode()), split.new_id)
        self._touched.update(sources)
        # Analysis may have come to the same view, and made them an alert of their own.
        self.merge([split.new_id, *(name for name in sources if not (self._changes["alert"] == name).any())])

    def result(self) -> EditedAlerts:
        """The edited tables, with a new summary of each alert that gained or lost changes."""
        summariser = Summariser(Watchlist(self._snapshot))
        for name in self._touched & self._alerts.keys():
            alert = self._alerts[name]
            own = self._changes.filter(pl.col("alert") == name)
            self._alerts[name] = summariser.summarise(
                alert.ids,
                own,
                is_confirmed=alert.confirmed and own["confirmed"].any(),
                is_drift=alert.drift and own["drift"].any(),
            )
        table = Alert.to_table(self._alerts.values()).sort("start_time", "id")
        return EditedAlerts(with_undoing(table, self._changes), self._changes)

    def _changes_leaving(self, split: Split) -> pl.DataFrame:
        """The changes of the split's series that are in the alert that was split, or near their recorded time."""
        parents = self._present_ids(split.ids)
        wanted = dict(split.anchors)
        alerted = self._changes.filter(pl.col("alert").is_not_null(), pl.col("direction") == split.direction)
        earliest = min(wanted.values()) - SAME_CHANGE_SECONDS
        latest = max(wanted.values()) + SAME_CHANGE_SECONDS
        is_near = _start_seconds(self._snapshot, alerted).is_between(earliest, latest)
        near = alerted.filter(is_near | alerted["alert"].is_in(parents))
        is_leaving = [
            anchor in wanted and (alert in parents or abs(second - wanted[anchor]) <= SAME_CHANGE_SECONDS)
            for (anchor, second), alert in zip(anchors_of(self._snapshot, near), near["alert"], strict=True)
        ]
        return near.filter(pl.Series(is_leaving, dtype=pl.Boolean))

    def _present_ids(self, ids: Sequence[str]) -> list[str]:
        """The ids of the alerts that have or once had these ids, each once."""
        present = {name: own for own, alert in self._alerts.items() for name in alert.ids}
        return list(dict.fromkeys(present[name] for name in ids if name in present))

    def _relabel(self, rows: pl.Expr, name: str) -> None:
        """Move these rows of the changes to the alert with this id."""
        self._changes = self._changes.with_columns(alert=pl.when(rows).then(pl.lit(name)).otherwise("alert"))
        self._touched.add(name)
