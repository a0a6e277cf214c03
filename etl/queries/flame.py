"""The call trees that flame graphs draw. Profiles are read from the lake on demand, and the last trees are kept."""

import weakref
from collections.abc import Callable, Hashable
from typing import NamedTuple

import polars as pl

from benchlake.etl.analysis.causes.of_changes import profiles_of
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.profiles import ProfileId, has_profile, read_profiles
from benchlake.etl.lake.prunings import read_pruned
from benchlake.etl.queries.bounded_cache import BoundedCache
from benchlake.etl.queries.comparisons.causes import cause_of_row, profiles_of_row
from benchlake.etl.queries.comparisons.engine import Comparison
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.causes.cause import Cause
from benchlake.models.causes.functions import ProfileSides
from benchlake.models.causes.functions.parts import cost_name
from benchlake.models.errors import BenchlakeError, DamagedLakeError
from benchlake.models.profiles.call_tree import CallTree

MOST_BYTES = 64 * 2**20
"""For each process that serves pages. Six runs of 10,000 stacks each take about a tenth of it."""
MOST_BYTES_OF_CAUSES = 8 * 2**20
_LOST = "a profile's file is missing from the lake; run `benchlake verify`"
_PRUNED = "`benchlake prune` has dropped the profile of an old run"


class PooledRuns(NamedTuple):
    tree: CallTree
    test_id: str
    cost: str
    """What the profiles weigh, such as `time` or `instructions`."""
    lost: int
    """How many of the cause's profiles the lake no longer has."""


def _size_of_cause(cause: Cause) -> int:
    return int(cause.breakdown.table.estimated_size()) if cause.breakdown else 0


_trees: BoundedCache[PooledRuns] = BoundedCache(MOST_BYTES, lambda pooled: pooled.tree.size_in_bytes)
_causes: BoundedCache[Cause] = BoundedCache(MOST_BYTES_OF_CAUSES, _size_of_cause)


def kept_cause_of_row(lake: LakeStore, comparison: Comparison, row: pl.DataFrame) -> Cause | None:
    """`cause_of_row`, which is kept if it has parts: each zoom draws the row again, and must not read its profiles.

    Raises a BenchlakeError if the evidence cannot be read.
    """
    key = (weakref.ref(comparison.snapshot), comparison.question, row["key"].item())
    cause = _causes.get(key) or cause_of_row(lake, comparison, row)
    if cause is None:
        _require_newest_profiles(lake, comparison, row)
    if cause and cause.breakdown:
        _causes.put(key, cause)
    return cause


def _require_newest_profiles(lake: LakeStore, comparison: Comparison, row: pl.DataFrame) -> None:
    """Raise a BenchlakeError if the file of either side's newest profile is gone."""
    for name, side in zip(("ref", "cmp"), comparison.sides, strict=True):
        indexes = side.values.filter(series_index=row[f"{name}_series"].item())["result_index"].sort()
        newest = comparison.snapshot.results.select("job", "profile")[indexes].drop_nulls().tail(1)
        if len(newest) and not has_profile(lake, ProfileId(*newest.row(0))):
            _require_unpruned(lake, newest)
            raise DamagedLakeError(_LOST)


def _require_unpruned(lake: LakeStore, results: pl.DataFrame) -> None:
    """Raise a BenchlakeError that says so if the profile of one of these results was pruned."""
    if read_pruned(lake).took_profile(results):
        raise BenchlakeError(_PRUNED)


def runs_of_changes(lake: LakeStore, snapshot: Snapshot, changes: pl.DataFrame, bottom_up: bool) -> PooledRuns:
    """The runs in which the cause of these rows of `snapshot.changes` was found."""
    key = ("changes", *changes["point_index"])
    return _pooled(snapshot, key, bottom_up, lambda: profiles_of(lake, snapshot, changes))


def runs_of_row(lake: LakeStore, comparison: Comparison, row: pl.DataFrame, bottom_up: bool) -> PooledRuns:
    """The runs in which the cause of one row of `comparison.rows` was found."""
    key = ("row", comparison.question, row["key"].item())
    return _pooled(comparison.snapshot, key, bottom_up, lambda: profiles_of_row(lake, comparison, row))


def run_of_result(lake: LakeStore, snapshot: Snapshot, result_index: int, bottom_up: bool) -> PooledRuns:
    """One result's own profile."""

    def read() -> ProfileSides:
        result = snapshot.results.slice(result_index, 1)
        if not (found := read_profiles(lake, result)):
            _require_unpruned(lake, result)
        return ProfileSides([], list(found.values()), None, result["test_id"].item())

    return _pooled(snapshot, ("result", result_index), bottom_up, read)


def _pooled(snapshot: Snapshot, key: Hashable, bottom_up: bool, read: Callable[[], ProfileSides | None]) -> PooledRuns:
    """The tree of what `read` returns, unless it is kept. Raises a BenchlakeError if the profiles cannot be read."""
    # Row numbers hold only within a snapshot. A weak reference lets a superseded one be freed.
    return _trees.get_or_compute((weakref.ref(snapshot), key, bottom_up), lambda: _pool(read(), bottom_up))


def _pool(sides: ProfileSides | None, bottom_up: bool) -> PooledRuns:
    if sides is None or not sides.after:
        raise DamagedLakeError(_LOST)
    tree = CallTree.pool(sides.before, sides.after, sides.cost_ratio or 1.0, bottom_up=bottom_up)
    return PooledRuns(tree, sides.test_id, cost_name(sides.after[0]), sides.lost)
