"""Finding the changes of a split again, in a snapshot that has been analysed anew since."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import polars as pl

from benchlake.etl.analysis.alerts.identity import series_anchors
from benchlake.etl.snapshot.matching import select_changes
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.records import Anchor, Split
from benchlake.models.selection import Selection

SAME_CHANGE_SECONDS = 2.5 * 86400
"""A change that analysis has since put in another alert is still the one that was split off, within this time.

It covers a move by two daily runs.
"""


def anchors_of(snapshot: Snapshot, changes: pl.DataFrame) -> list[Anchor]:
    """What identifies each change in any later snapshot."""
    return list(zip(series_anchors(snapshot, changes), _start_seconds(snapshot, changes), strict=True))


def selected(snapshot: Snapshot, changes: pl.DataFrame, selection: Selection, test_ids: Sequence[str]) -> pl.DataFrame:
    """Those of these changes that the selection has. With `test_ids`, only those of exactly these tests."""
    if test_ids:
        tests = snapshot.series["test_id"].gather(changes["series_index"]).cast(pl.String)
        changes = changes.filter(tests.is_in(list(test_ids)))
    return changes.join(select_changes(snapshot, selection, unconfirmed=True), "point_index", "semi")


def leaving_points(snapshot: Snapshot, split: Split, parent_points: Collection[int]) -> set[int]:
    """The `point_index` of each change that the split takes. `parent_points` are those of the alert that is split."""
    own = snapshot.changes.filter(pl.col("point_index").is_in(list(parent_points)))
    recorded: dict[str, list[tuple[int, bool]]] = defaultdict(list)
    for is_leaving, anchors in ((True, split.anchors), (False, split.staying)):
        for series, second in anchors:
            recorded[series].append((second, is_leaving))
    joining = _points_joining(snapshot, split, own)
    leaving = set()
    unseen = set(split.anchors)
    for point, (series, second) in zip(own["point_index"], anchors_of(snapshot, own), strict=True):
        if series not in recorded:
            leaving |= {point} & joining
            continue
        # A series can have several changes in one alert. Each follows the nearest one that was recorded.
        nearest, is_leaving = min(recorded[series], key=lambda each: abs(each[0] - second))
        if is_leaving:
            leaving.add(point)
            unseen.discard((series, nearest))
    return leaving | (points_near(snapshot, split.direction, unseen) - set(parent_points))


def points_near(snapshot: Snapshot, direction: str, anchors: Collection[Anchor]) -> set[int]:
    """For each anchor, the nearest change of its series in any alert, if that is near enough to be the same one."""
    if not anchors:
        return set()
    seconds = [second for _, second in anchors]
    # An alert about a change of the machine has changes in both directions.
    is_in_like_alert = pl.col("alert").is_in(snapshot.alerts.filter(direction=direction)["id"].implode())
    alerted = snapshot.changes.drop_nulls("alert").filter((pl.col("direction") == direction) | is_in_like_alert)
    period = (min(seconds) - SAME_CHANGE_SECONDS, max(seconds) + SAME_CHANGE_SECONDS)
    near = alerted.filter(_start_seconds(snapshot, alerted).is_between(*period))
    candidates = defaultdict(list)
    for point, (series, second) in zip(near["point_index"], anchors_of(snapshot, near), strict=True):
        candidates[series].append((second, point))
    nearest = [
        min((abs(second - recorded), point) for second, point in candidates[series])
        for series, recorded in anchors
        if series in candidates
    ]
    return {point for distance, point in nearest if distance <= SAME_CHANGE_SECONDS}


def _points_joining(snapshot: Snapshot, split: Split, own: pl.DataFrame) -> set[int]:
    """The changes that the split's author would have selected. Series that came later go by this."""
    selection = Selection(split.filters, split.since, split.until)
    if selection == Selection() and not split.test_ids:
        return set()
    return set(selected(snapshot, own, selection, split.test_ids)["point_index"])


def _start_seconds(snapshot: Snapshot, changes: pl.DataFrame) -> pl.Series:
    return snapshot.results["start_time"].gather(changes["result_index"]).dt.epoch("s")
