"""What changed in the environment together with an alert's series."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np
import polars as pl

from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.environments import EnvironmentChange, decode, differences, varying_keys

# Enough runs to tell a lasting change from a fact that keeps changing.
RUNS_EACH_SIDE = 20
MOST_SHARED = 0.25
"""Where the two levels have more of their runs than this on the same value, machines merely take turns."""

Environment = Mapping[str, str]
EnvironmentTexts = tuple[str | None, ...]


def environment_changes(snapshot: Snapshot, changes: pl.DataFrame) -> list[EnvironmentChange]:
    """The differences that most of these changes came with."""
    if not snapshot.results["environment"].count():
        return []
    found = Counter(each for sides in _sides(snapshot, changes) for each in _lasting(*sides))
    votes = Counter(difference.key for difference in found.elements())
    commonest = {difference.key: difference for difference, _ in reversed(found.most_common())}
    return [commonest[key] for key, count in votes.items() if count > len(changes) / 2]


def _sides(snapshot: Snapshot, changes: pl.DataFrame) -> Iterator[tuple[EnvironmentTexts, EnvironmentTexts]]:
    """For each change, the environments at the old level and at the new, less the runs that may be of either."""
    starts = snapshot.levels["start"].to_numpy()
    steps = snapshot.changes["point_index"].to_numpy()
    borders = np.union1d(np.union1d(starts, steps), snapshot.points.bounds())
    for earliest, latest in changes.select("earliest", "latest").rows():
        low = max(borders[max(0, np.searchsorted(borders, earliest) - 1)], earliest - RUNS_EACH_SIDE)
        high = min(borders[np.searchsorted(borders, latest, "right")], latest + RUNS_EACH_SIDE)
        texts = tuple(snapshot.results["environment"].gather(snapshot.points.results_at(np.arange(low, high))))
        yield texts[: earliest - low], texts[latest - low :]


@lru_cache(maxsize=256)
def _lasting(old: EnvironmentTexts, new: EnvironmentTexts) -> list[EnvironmentChange]:
    """The differences at the step that hold for most runs on either side."""
    before, after = ([decode(text) for text in side if text] for side in (old, new))
    if not before or not after:
        return []
    varying = varying_keys([*before, *after])
    steady = [each for each in differences(before[-1], after[0]) if each.key not in varying]
    return [each for each in steady if _shared(each.key, before, after) <= MOST_SHARED]


def _shared(key: str, before: Sequence[Environment], after: Sequence[Environment]) -> float:
    """The overlap between the two sides' values of one fact, from 0 (none in common) to 1."""
    old, new = (Counter(each[key] for each in side if key in each) for side in (before, after))
    return sum(min(old[value] / old.total(), new[value] / new.total()) for value in old)
