"""Which changes and ids each alert has after people's merges and splits."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.anchors import leaving_points, points_near
from benchlake.etl.triage.records import Merge, Split


@dataclass(eq=False)
class Part:
    """An alert from analysis or from a split. A merge keeps its parts apart, so that each can leave again as it was."""

    ids: list[str]
    points: set[int]
    """The `point_index` of each of its changes."""


Parts = list[Part]
"""One alert. Its id is the first of its first part."""


def regrouped(snapshot: Snapshot, edits: Sequence[Merge | Split]) -> list[Parts]:
    """All alerts after these edits, which are applied oldest first. Ids that no longer exist are ignored."""
    regrouping = _Regrouping(snapshot)
    for edit in edits:
        if isinstance(edit, Merge):
            regrouping.merge(edit.ids)
        else:
            regrouping.split(edit)
    return regrouping.alerts


def ids_of(parts: Parts) -> list[str]:
    return [name for part in parts for name in part.ids]


def points_of(parts: Parts) -> set[int]:
    return {point for part in parts for point in part.points}


class _Regrouping:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        points = dict(snapshot.changes.group_by("alert").agg("point_index").rows())
        self.alerts: list[Parts] = [
            [Part([name, *aliases], set(points[name]))] for name, aliases in snapshot.alerts["id", "aliases"].rows()
        ]

    def merge(self, ids: Sequence[str]) -> None:
        first, *others = self._alerts_with(ids) or [[]]
        for other in others:
            first.extend(other)
            self.alerts.remove(other)

    def split(self, split: Split) -> None:
        parents = self._alerts_with(split.ids)
        parts = [part for parent in parents for part in parent]
        named = [part for part in parts if not set(split.taken).isdisjoint(part.ids)]
        # Analysis may have joined a part that leaves to one that stays. Only the anchors tell those apart.
        whole = [part for part in named if set(split.staying_ids).isdisjoint(part.ids)]
        is_settled = split.only_parts and bool(whole) and whole == named
        leaving = set() if is_settled else leaving_points(self._snapshot, split, points_of(parts))
        leaving -= points_of(whole)
        if not whole and not leaving:
            return
        new_ids = [name for name in split.taken or [split.new_id] if name not in ids_of(whole)] if leaving else []
        new_alert = [Part(new_ids, set()), *whole] if new_ids else whole
        self._take(new_alert, leaving)
        self._rehome_empty_parts(split, new_alert)
        self.alerts.append(new_alert)

    def _take(self, new_alert: Parts, points: set[int]) -> None:
        """Take the new alert's parts and ids, and these changes, out of the other alerts."""
        new_ids = set(ids_of(new_alert))
        for alert in self.alerts:
            alert[:] = [part for part in alert if part not in new_alert]
            for part in alert:
                part.ids = [name for name in part.ids if name not in new_ids]
                part.points -= part.points & points
        new_alert[0].points |= points

    def _rehome_empty_parts(self, split: Split, new_alert: Parts) -> None:
        """Give the ids of each part that has no changes left to the part where its regression is now."""
        emptied = [(alert, part) for alert in self.alerts for part in alert if not part.points]
        for alert, part in reversed(emptied):
            is_first = part is alert[0]
            alert.remove(part)
            if heirs := [each for each in alert if each.points] or self._parts_that_stayed(split, part.ids):
                keeps_name = is_first or not alert
                heirs[0].ids = [*part.ids, *heirs[0].ids] if keeps_name else [*heirs[0].ids, *part.ids]
            else:  # Analysis has come to the same view, and made the changes that leave an alert of their own.
                new_alert[0].ids += part.ids
        self.alerts = [alert for alert in self.alerts if alert]

    def _parts_that_stayed(self, split: Split, ids: Collection[str]) -> Parts:
        """If these are the ids that stay: the parts to which analysis has moved what stayed, the fullest first."""
        if set(split.staying_ids).isdisjoint(ids):
            return []
        points = points_near(self._snapshot, split.direction, split.staying)
        holders = [part for alert in self.alerts for part in alert if not points.isdisjoint(part.points)]
        return sorted(holders, key=lambda part: -len(points & part.points))

    def _alerts_with(self, ids: Sequence[str]) -> list[Parts]:
        """The alerts that have these ids, each once and in their order."""
        places = {name: place for place, alert in enumerate(self.alerts) for name in ids_of(alert)}
        return [self.alerts[place] for place in dict.fromkeys(places[name] for name in ids if name in places)]
