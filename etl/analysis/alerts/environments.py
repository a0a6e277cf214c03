"""What changed in the environment together with an alert's series."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.analysis.alerts.controls import Reactions
from benchlake.etl.analysis.alerts.watchlist import Watchlist
from benchlake.models.arrays import Positions
from benchlake.models.environments import (
    CPU,
    FEWEST_CHANGES_TO_VARY,
    HOST,
    EnvironmentChange,
    decode,
    differences,
    varying_keys,
)

# Enough runs to tell a lasting change from a fact that keeps changing.
RUNS_EACH_SIDE = 20
MOST_SHARED = 0.25
"""Where the two levels have more of their runs than this on the same value, machines merely take turns."""
# An alert's series ran on few machines, so this many of them, evenly spread, speak for all.
MOST_ASKED = 25
# Tests that are too noisy to tell have no say, but this share of all must be seen to move to blame the machine.
LEAST_SEEN = 1 / 3

Environment = Mapping[str, str]
_Runs = tuple[tuple[str | None, str | None], ...]
"""The stored environment and the hosts of some consecutive runs of a series."""


class LastingChange(NamedTuple):
    change: EnvironmentChange
    is_rare: bool
    """Whether the fact changes so seldom that it is unlikely to have met the step by chance."""


class Environments:
    """Finds the facts about the machine that changed with some series of a snapshot. The hosts count as one."""

    def __init__(self, watchlist: Watchlist) -> None:
        self._snapshot = watchlist.snapshot
        self._sites = watchlist.sites
        self._stored = watchlist.snapshot.results.select("environment", "hosts")
        self._known: dict[tuple[_Runs, _Runs, _Runs], list[LastingChange]] = {}

    @cached_property
    def ever_change(self) -> bool:
        return any(column.n_unique() > 1 for column in self._stored)

    def differences(self, changes: pl.DataFrame) -> list[LastingChange]:
        """The differences that most of these changes came with, the likeliest cause first."""
        if not self.ever_change:
            return []
        asked = changes.gather_every(-(-len(changes) // MOST_ASKED))
        found = Counter(each for runs in self._runs_around(asked) for each in self._lasting(*runs))
        votes = Counter(difference.change.key for difference in found.elements())
        commonest = {difference.change.key: difference for difference, _ in reversed(found.most_common())}
        agreed = [commonest[key] for key, count in votes.items() if count > len(asked) / 2]
        # A fact of which each test has its own value, such as a digest of its code, does not describe the machine.
        agreed = [each._replace(is_rare=found[each] > len(asked) / 2 and each.is_rare) for each in agreed]
        return sorted(agreed, key=lambda each: each.change.rank)

    def is_to_blame(self, change: EnvironmentChange, tests: Positions, reactions: Reactions) -> bool:
        """True for another CPU model, and for any other fact if most of what ran on those machines moved."""
        moved = np.zeros(len(reactions.steady), bool)
        moved[tests] = True
        others = self._sites.like(moved) & reactions.ran & ~moved
        shifted = moved.sum() + (others & (reactions.followed | reactions.opposed)).sum()
        is_most = shifted > (others & reactions.steady).sum() and shifted >= LEAST_SEEN * (moved | others).sum()
        return change.key == CPU or bool(is_most)

    def _runs_around(self, changes: pl.DataFrame) -> Iterator[tuple[_Runs, _Runs, _Runs]]:
        """For each change, the runs that are surely at the old level, those surely at the new, and all around it."""
        points = self._snapshot.points
        borders = self._borders
        starts, ends = points.bounds(changes["series_index"].to_numpy())
        for earliest, latest, start, end in zip(changes["earliest"], changes["latest"], starts, ends, strict=True):
            first = max(start, earliest - RUNS_EACH_SIDE)
            beyond = min(end, latest + RUNS_EACH_SIDE)
            low = max(first, borders[max(0, np.searchsorted(borders, earliest) - 1)])
            high = min(beyond, borders[np.searchsorted(borders, latest, "right")])
            runs = tuple(self._stored[points.results_at(np.arange(first, beyond))].rows())
            yield runs[low - first : earliest - first], runs[latest - first : high - first], runs

    def _lasting(self, old: _Runs, new: _Runs, around: _Runs) -> list[LastingChange]:
        key = (old, new, around)
        if key not in self._known:
            sides = ([facts for run in runs if (facts := _facts(*run))] for runs in key)
            self._known[key] = _lasting(*sides)
        return self._known[key]

    @cached_property
    def _borders(self) -> Positions:
        """The points at which a level or a change begins, in order, and the end of the last series."""
        snapshot = self._snapshot
        starts = pl.concat([snapshot.levels["start"], snapshot.changes["point_index"]]).to_numpy()
        return np.sort(np.append(starts, len(snapshot.points)), kind="stable")  # which merges the sorted parts


def likeliest_cause(found: Sequence[LastingChange]) -> EnvironmentChange | None:
    """The first of these differences that may lead a title."""
    return next((each.change for each in found if each.is_rare or each.change.key == CPU), None)


def _facts(environment: str | None, hosts: str | None) -> Environment:
    return {**({HOST: hosts} if hosts else {}), **decode(environment)}


def _lasting(before: list[Environment], after: list[Environment], around: list[Environment]) -> list[LastingChange]:
    """The differences at the step that hold for most runs on either side."""
    if not before or not after:
        return []
    varying = varying_keys([*before, *after])
    found = []
    for change in differences(before[-1], after[0]):
        values = [each[change.key] for each in around if change.key in each]
        is_rare = sum(one != other for one, other in pairwise(values)) < FEWEST_CHANGES_TO_VARY
        if change.key in varying or (shared := _shared(change.key, before, after)) > MOST_SHARED:
            continue
        # In a pool of runners, only a model that the old level never ran on is news, and only if models recur at all.
        if change.key == CPU and not is_rare and (shared or len(set(values)) > len(values) / 2):
            continue
        found.append(LastingChange(change, is_rare))
    return found


def _shared(key: str, before: Sequence[Environment], after: Sequence[Environment]) -> float:
    """The overlap between the two sides' values of one fact, from 0 (none in common) to 1."""
    old, new = (Counter(each[key] for each in side if key in each) for side in (before, after))
    return sum(min(old[value] / old.total(), new[value] / new.total()) for value in old)
